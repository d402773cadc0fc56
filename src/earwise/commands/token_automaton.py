"""A grammar in a recogniser's tokens: which can come next, and what each makes of the sentence so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from earwise.core.settings import primary
from earwise.engine.recognisers.vocabulary import MINUS_SIGN, Tokens, Vocabulary
from earwise.grammar import reading as readings
from earwise.grammar.automaton import Automaton, Place
from earwise.grammar.reading import Reading
from earwise.grammar.spelling import spell, splits_a_word, without_accents
from earwise.grammar.tree import nodes, written_words

PLACES_KEPT, BRANCHES_KEPT = 5_000, 10_000
LONGEST_ACRONYM = 4
UNFINISHED_CHARACTER = "\N{REPLACEMENT CHARACTER}"  # A token may hold only some of a character's bytes.


class Path(NamedTuple):
    reading: Reading
    unread: Tokens = ()  # the tokens of an unfinished word or, in free text, of an unfinished character
    is_free: bool = False  # whether those are of free text


class _Spelling(NamedTuple):
    tokens: Tokens
    written: str
    word: str  # as the grammar has it


class _Branch(NamedTuple):
    """The spellings that begin with some tokens, by the token that comes next."""

    finished: dict[int, list[_Spelling]]  # with that token
    unfinished: dict[int, list[_Spelling]]


class TokenAutomaton:
    """Words take the tokens that the tokenizer would give them. Numerals and punctuation are read as text."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self.automaton, self.vocabulary = automaton, vocabulary
        self._spellings = cache(self._find_spellings)
        self._branch = lru_cache(BRANCHES_KEPT)(self._find_branch)
        self._candidates = lru_cache(PLACES_KEPT)(self._find_candidates)

    def candidates(self, paths: Iterable[Path]) -> np.ndarray:
        """The tokens worth trying outside free text. Numerals among them may turn out not to fit."""
        closed = ((path.reading.closed(), path.unread) for path in paths if not path.is_free)
        return self._candidates(frozenset((reading.place, unread) for reading, unread in closed if reading))

    def tokens_of(self, word: str) -> Tokens:
        """The likeliest tokens of a word, in the case in which it is given."""
        spellings = self._spellings(spell(word).strip())
        return next((tokens for tokens, text, _ in spellings if text == f" {word}"), ())

    def takes_free_text(self, paths: Iterable[Path]) -> bool:
        between_words = (path.reading for path in paths if path.is_free or not path.unread)
        return any(
            any(True for _ in readings.in_free_text(self.automaton, reading)) for reading in between_words
        )

    def finished(self, paths: Iterable[Path]) -> list[Reading]:
        return [
            done
            for path in paths
            if not path.unread
            for done in readings.finished(self.automaton, path.reading)
        ]

    def after(self, path: Path, token: int) -> Iterator[Path]:
        if not path.is_free:
            yield from self._after_grammar_token(path, token)
        if path.is_free or not path.unread:
            yield from self._after_free_token(path, token)

    def _after_grammar_token(self, path: Path, token: int) -> Iterator[Path]:
        if not (reading := path.reading.closed()):
            return
        branch = self._branch(reading.place, path.unread)
        if token in branch.unfinished:
            yield Path(reading, (*path.unread, token))
        spelled: list[tuple[str, str]] = []
        for _, written, word in branch.finished.get(token, []):
            spelled.append((written, " " * written.startswith(" ") + f"{word} "))
        if not path.unread:
            if text := self.vocabulary.numerals.get(token):
                spelled.append((text, text))
            elif text := self.vocabulary.hesitations.get(token):
                spelled.append((text, " "))
            elif text := self.vocabulary.punctuation.get(token):
                spelled.append((text, text))  # a number's sign or point
                if text != MINUS_SIGN:  # If that could part two words, -5 would be read as 5.
                    spelled.append((text, " "))
        for text, characters in spelled:
            yield from map(Path, readings.as_grammar(self.automaton, reading, text, characters))

    def _after_free_token(self, path: Path, token: int) -> Iterator[Path]:
        tokens = (*path.unread, token)
        for reading in (
            [path.reading] if path.is_free else readings.in_free_text(self.automaton, path.reading)
        ):
            text = self.vocabulary.text(tokens)
            if text.endswith(UNFINISHED_CHARACTER):
                yield Path(reading, tokens, is_free=True)
            elif reading.open_from < len(reading.text) or not splits_a_word(reading.text, text):
                yield Path(reading._replace(text=reading.text + text))

    def _find_candidates(self, positions: frozenset[tuple[Place, Tokens]]) -> np.ndarray:
        vocabulary, tokens = self.vocabulary, set[int]()
        for place, unread in positions:
            tokens.update(*self._branch(place, unread))
            if not unread:
                numerals = vocabulary.numerals if self.automaton.takes_digits(place) else {}
                tokens.update([vocabulary.end], vocabulary.punctuation, vocabulary.hesitations, numerals)
        return np.array(sorted(tokens), np.int64)

    def _find_branch(self, place: Place, begun: Tokens) -> _Branch:
        branch, length = _Branch({}, {}), len(begun)
        for spelling in (
            self._branch(place, begun[:-1]).unfinished.get(begun[-1], []) if begun else self._at(place)
        ):
            by_token = branch.unfinished if spelling.tokens[length + 1 :] else branch.finished
            by_token.setdefault(spelling.tokens[length], []).append(spelling)
        return branch

    def _at(self, place: Place) -> Iterator[_Spelling]:
        """Of the words that can come next."""
        for word in sorted(self.automaton.words(place)):
            yield from self._spellings(word)
        for word, ways in self.vocabulary.words_with_digits.items():
            if not word[0].isdigit() or self.automaton.takes_digits(place):
                yield from (_Spelling(tokens, f" {word}", spell(word).strip()) for tokens in ways)

    def _find_spellings(self, word: str) -> list[_Spelling]:
        forms = [word, word.capitalize(), *self._written.get(word, [])]
        if len(word) <= LONGEST_ACRONYM and word.upper().lower() == word:
            forms.append(word.upper())
        if word == "%":
            forms += ["%.", "%,"]  # Each is one token of Whisper's.
        if not word.isascii() and primary(self.automaton.grammar.language) == "en":
            forms += [without_accents(form) for form in forms]
        spellings = self.vocabulary.spellings(list(dict.fromkeys(forms)))
        return [_Spelling(tokens, text, word) for text, tokens in spellings if tokens]

    @cached_property
    def _written(self) -> dict[str, list[str]]:
        """The grammar's own capitals, as in "iPhone"."""
        found = defaultdict(list)
        for word in written_words(nodes(self.automaton.grammar.bodies)):
            if word[1:] != word[1:].lower():
                found[word.lower()].append(word)
        return found
