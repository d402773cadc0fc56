"""Whether a text is a sentence of the grammar, so that no command is taught as a counter-example."""

import re
from functools import cache, lru_cache

from earwise.grammar.tree import Blank, Choice, Entry, Grammar, Node, Permutation, Range, Text
from earwise.labels import letters

_letters_of = cache(letters)


@lru_cache(1_024)
def _sorted_out(blank: Blank) -> tuple[set[str], list[Entry | Range]]:
    """The letters of the entries that are plain text, to look up in a long list, and the other entries."""
    texts = {e: e.spoken.text for e in blank.entries if isinstance(e, Entry) and isinstance(e.spoken, Text)}
    return set(map(letters, texts.values())), [entry for entry in blank.entries if entry not in texts]


def matches(grammar: Grammar, text: str) -> bool:
    """Case, spaces and punctuation are ignored, and any number fits any range."""
    for word in sorted(grammar.skip_words, key=len, reverse=True):
        without = re.sub(rf"\b{re.escape(word)}\b", " ", text, flags=re.IGNORECASE)
        if without != text and matches(grammar, without):
            return True
    said = letters(text)

    @cache
    def ends(node: Node, start: int) -> frozenset[int]:
        """Where `node` can end if it starts at `start`."""
        if isinstance(node, Text):
            own = _letters_of(node.text)
            return frozenset([start + len(own)] if said.startswith(own, start) else [])
        if isinstance(node, Blank):
            digits = len(said) - start - len(said[start:].lstrip("0123456789"))
            number = frozenset(range(start + 1, start + digits + 1))
            texts, others = _sorted_out(node)
            options = (ends(e.spoken, start) if isinstance(e, Entry) else number for e in others)
            return frozenset(end for end in range(start, len(said) + 1) if said[start:end] in texts).union(
                *options
            )
        if isinstance(node, Choice):
            return frozenset().union(*(ends(item, start) for item in node.items))
        return in_turn(node.items, start, isinstance(node, Permutation))

    @cache
    def in_turn(items: tuple[Node, ...], start: int, any_order: bool) -> frozenset[int]:
        if not items:
            return frozenset([start])
        return frozenset(
            end
            for first in range(len(items) if any_order else 1)
            for middle in ends(items[first], start)
            for end in in_turn(items[:first] + items[first + 1 :], middle, any_order)
        )

    return any(len(said) in ends(template.body, 0) for template in grammar.templates)
