"""Puts a listed name in place of the recogniser's own spelling of it: "EcoBee" for "Ekobi".

A foreign name is written with the vowels of the speaker's language, and so surely that no search reaches the
grammar's spelling.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from earwise.commands.transcript_match import sounds
from earwise.grammar import tree
from earwise.grammar.spelling import spell

SHORTEST_OUTLINE = 5  # Shorter words, such as "Maria" and "Mario", often differ only in their vowels.


class Respeller:
    def __init__(self, grammar: tree.Grammar) -> None:
        self._language, self._names = grammar.language, defaultdict[str, set[str]](set)
        self._known = {word.lower() for word in tree.written_words(tree.nodes(grammar.bodies))}
        for word in tree.written_words(tree.nodes(grammar.blanks)):
            if len(outline := self._outline(word)) >= SHORTEST_OUTLINE:
                self._names[outline].add(word.lower())

    def respelled(self, text: str) -> Iterator[str]:
        """The text with a name for one unknown word, or for the first part of one."""
        words = spell(text).split()
        for index, word in enumerate(words):
            for end in () if word in self._known else range(len(word), SHORTEST_OUTLINE - 1, -1):
                names = self._names.get(self._outline(word[:end]), set())
                if len(names) == 1 and (end == len(word) or word[end:] in self._known):
                    yield " ".join([*words[:index], *names, *word[end:].split(), *words[index + 1 :]])

    def _outline(self, word: str) -> str:
        """Its consonants, and where its vowels are."""
        return re.sub("[aeiou]+", "a", sounds([word.lower()], self._language))
