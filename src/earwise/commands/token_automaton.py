"""A grammar in a recogniser's tokens: which can come next, and what each makes of the sentence so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from earwise.engine.recognisers.vocabulary import Tokens, Vocabulary
from earwise.grammar import reading as readings
from earwise.grammar.automaton import Automaton, Place
from earwise.grammar.reading import Reading
from earwise.grammar.spelling import spell
from earwise.grammar.tree import nodes, written_words

PLACES_KEPT = 5_000
LONGEST_ACRONYM = 4
UNFINISHED_CHARACTER = "\N{REPLACEMENT CHARACTER}"  # A token may hold only some of a character's bytes.


class Path(NamedTuple):
    reading: Reading
    unread: Tokens = ()  # the tokens so far of an unfinished word or, in free text, of an unfinished character
    is_free: bool = False  # whether those are of free text


class _Branch(NamedTuple):
    """The tokens that can follow the first tokens of a word."""

    tokens: np.ndarray
    words: dict[int, str]  # for the tokens that finish one, as it is written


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
        if path.unread in branches and (word := branches[path.unread].words.get(token)):
            spelled.append((word, spell(word) + " "))
        if not path.unread:
            if text := self.vocabulary.numerals.get(token):
                spelled.append((text, text))
            elif text := self.vocabulary.hesitations.get(token):
                spelled.append((text, " "))
            elif text := self.vocabulary.punctuation.get(token):
                spelled += [(text, " "), (text, text)]  # It parts two words, or is a number's sign or point.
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
            elif (
                reading.open_from < len(reading.text)
                or not reading.text
                or not (text[:1].isascii() and text[:1].isalnum())
            ):
                yield Path(
                    reading._replace(text=reading.text + text)
                )  # It cannot start in the middle of a word.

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
        words: dict[Tokens, dict[int, str]] = defaultdict(dict)
        for word in set(self.automaton.words(place)):
            for text, tokens in self._spellings(word):
                words[tokens[:-1]][tokens[-1]] = text
                for length, token in enumerate(tokens):
                    following[tokens[:length]].add(token)
        return {begun: _Branch(np.array(list(tokens)), words[begun]) for begun, tokens in following.items()}

    def _find_spellings(self, word: str) -> list[tuple[str, Tokens]]:
        forms = [word, word.capitalize(), *self._written.get(word, [])] + [word.upper()] * (
            len(word) <= LONGEST_ACRONYM
        )
        forms = [form for form in dict.fromkeys(forms) if spell(form).strip() == word]
        return [(text, tokens) for text, tokens in self.vocabulary.spellings(forms) if tokens]

    @cached_property
    def _written(self) -> dict[str, list[str]]:
        """The grammar's own capitals, as in "iPhone"."""
        found = defaultdict(list)
        for word in written_words(nodes(self.automaton.grammar.bodies)):
            if word[1:] != word[1:].lower():
                found[word.lower()].append(word)
        return found
