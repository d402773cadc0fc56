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

PLACES_KEPT = 5_000
LONGEST_ACRONYM = 4
UNFINISHED_CHARACTER = "\N{REPLACEMENT CHARACTER}"  # A token may hold only some of a character's bytes.


class Path(NamedTuple):
    reading: Reading
    unread: Tokens = ()  # the tokens of an unfinished word or, in free text, of an unfinished character
    is_free: bool = False  # whether those are of free text


class _Branch(NamedTuple):
    """The tokens that can follow the first tokens of a word."""

    tokens: np.ndarray
    words: dict[int, list[tuple[str, str]]]  # for the tokens that finish one: as written, and in the grammar


class TokenAutomaton:
    """Words take the tokens that the tokenizer would give them. Numerals and punctuation are read as text."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self.automaton, self.vocabulary = automaton, vocabulary
        self._spellings = cache(self._find_spellings)
        self._branches = lru_cache(PLACES_KEPT)(self._find_branches)
        self._candidates = lru_cache(PLACES_KEPT)(self._find_candidates)

    def candidates(self, paths: Iterable[Path]) -> np.ndarray:
        """The tokens worth trying outside free text. Numerals among them may turn out not to fit."""
        closed = ((path.reading.closed(), path.unread) for path in paths if not path.is_free)
        return self._candidates(frozenset((reading.place, unread) for reading, unread in closed if reading))

    def tokens_of(self, word: str) -> Tokens:
        """The likeliest tokens of a word, in the case in which it is given."""
        spellings = self._spellings(spell(word).strip())
        return next((tokens for text, tokens in spellings if text == f" {word}"), ())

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
        branches, tokens = self._branches(reading.place), (*path.unread, token)
        if tokens in branches:
            yield Path(reading, tokens)
        spelled: list[tuple[str, str]] = []
        for written, word in branches[path.unread].words.get(token, []) if path.unread in branches else []:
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
        vocabulary, tokens = self.vocabulary, [np.zeros(0, np.int64)]
        for place, unread in positions:
            if branch := self._branches(place).get(unread):
                tokens.append(branch.tokens)
            if not unread:
                numerals = vocabulary.numerals if self.automaton.takes_digits(place) else {}
                tokens.append(
                    np.array([vocabulary.end, *vocabulary.punctuation, *vocabulary.hesitations, *numerals])
                )
        return np.unique(np.concatenate(tokens))

    def _find_branches(self, place: Place) -> dict[Tokens, _Branch]:
        following: dict[Tokens, set[int]] = defaultdict(set)
        words: dict[Tokens, dict[int, list[tuple[str, str]]]] = defaultdict(dict)
        spellings = [(word, self._spellings(word)) for word in sorted(self.automaton.words(place))]
        takes_digits = self.automaton.takes_digits(place)
        spellings += [
            (spell(word).strip(), [(f" {word}", tokens) for tokens in ways])
            for word, ways in self.vocabulary.words_with_digits.items()
            if takes_digits or not word[0].isdigit()
        ]
        for word, ways in spellings:
            for text, tokens in ways:
                words[tokens[:-1]].setdefault(tokens[-1], []).append((text, word))
                for length, token in enumerate(tokens):
                    following[tokens[:length]].add(token)
        return {begun: _Branch(np.array(list(tokens)), words[begun]) for begun, tokens in following.items()}

    def _find_spellings(self, word: str) -> list[tuple[str, Tokens]]:
        forms = [word, word.capitalize(), *self._written.get(word, [])]
        if len(word) <= LONGEST_ACRONYM and word.upper().lower() == word:
            forms.append(word.upper())
        if word == "%":
            forms += ["%.", "%,"]  # Each is one token of Whisper's.
        if not word.isascii() and primary(self.automaton.grammar.language) == "en":
            forms += [without_accents(form) for form in forms]
        spellings = self.vocabulary.spellings(list(dict.fromkeys(forms)))
        return [(text, tokens) for text, tokens in spellings if tokens]

    @cached_property
    def _written(self) -> dict[str, list[str]]:
        """The grammar's own capitals, as in "iPhone"."""
        found = defaultdict(list)
        for word in written_words(nodes(self.automaton.grammar.bodies)):
            if word[1:] != word[1:].lower():
                found[word.lower()].append(word)
        return found
