"""Words outside the grammar that sound like one of its own, and mean something else: "fifty" for "fifteen".

The verdict forgives a word that the recogniser spelled in another way, since accents and noise cause that.
It must not forgive these, so their probability counts as that of a rival meaning.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from earwise.commands.letter_check import LetterCheck
from earwise.core.labels import Value
from earwise.core.settings import primary
from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Tokens, Vocabulary
from earwise.grammar.near_misses import negating_words, opposites
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.spelling import LARGEST_IN_DIGITS, spell

WORDS_KEPT = 5_000
LEAST_SHARE = 1e-6  # so that its logarithm is finite
LIKELY_TOKEN_PROB = 0.03  # After a token this likely, the recogniser is asked what would follow.
LETTER_WEIGHT, MOST_LETTER_LOG_ODDS = 0.3, 3  # of the letter head's preference for a number over its rival


class Fork(NamedTuple):
    """Where rivals part from a word."""

    tokens: np.ndarray  # with which they part
    endings: dict[int, dict[Tokens, str]]  # for each of those, the rest of each rival, and its word


Forks = dict[int, Fork]  # by a position in the word's tokens


class Rivals:
    def __init__(self, vocabulary: Vocabulary, language: str) -> None:
        self._vocabulary, self._language = vocabulary, primary(language)
        self._forks = lru_cache(WORDS_KEPT)(self._find_forks)
        self._spellings = lru_cache(WORDS_KEPT)(self._find_spellings)

    def log_share_of_words(
        self,
        decoding: Decoding,
        text: str,
        tokens: Tokens,
        is_judged: np.ndarray,
        letters: LetterCheck | None,
    ) -> float:
        """The log-probability that no word is a rival. Between two numbers, the letter head has a say too."""
        forks_by_spelling = {
            spelling: forks for word in spell(text).split() for spelling, forks in self._forks(word).items()
        }
        share = 1.0
        for start in np.flatnonzero(is_judged).tolist():
            longest_first = (tokens[start:end] for end in range(len(tokens) - 1, start, -1))
            spelling = next((found for found in longest_first if found in forks_by_spelling), ())
            for offset, fork in forks_by_spelling.get(spelling, {}).items():
                chances = _chances(fork, decoding, tokens[: start + offset], tokens[start + offset])
                rest = max(1 - sum(chances.values()), LEAST_SHARE)
                if letters:
                    for rival in chances.keys() & self._numbers.keys():
                        chances[rival] *= self._letter_odds(letters, tokens[:start], spelling, rival)
                share *= rest / (rest + sum(chances.values()))
        return math.log(max(share, LEAST_SHARE))

    def log_share_of_values(self, values: Iterable[Value], tokens: Tokens, rows: list[np.ndarray]) -> float:
        """The log-probability that no unlisted word was said for a value: "bathroom" for "bedroom".

        Only a value that is one token counts, since the recogniser surely knows how to write that. Right
        values are misheard at times, though seldom with confidence, so the probability is squared.
        """
        if not self._vocabulary.is_open:
            return 0.0
        share, words = 1.0, {spell(value).strip() for value in values if isinstance(value, str)}
        for word in filter(str.isalpha, words):
            spellings = self._spellings(word)  # The first is in lower case.
            if not spellings or len(spellings[0]) > 1:
                continue
            for row in (row for token, row in zip(tokens, rows, strict=True) if (token,) in spellings):
                heard = spell(self._vocabulary.text((int(row.argmax()),))).strip()
                if not (word.startswith(heard) or heard.startswith(word)):
                    share *= 1 - math.exp(2 * row.max())
        return math.log(max(share, LEAST_SHARE))

    def log_share_of_start(self, decoding: Decoding, first_token: int) -> float:
        """The log-probability that no other word comes first. A short "don't" may be heard as "then"."""
        [row] = decoding.log_probs([()])
        others = [
            token
            for token in np.flatnonzero(
                row + self._vocabulary.suppression > math.log(LIKELY_TOKEN_PROB)
            ).tolist()
            if token not in (first_token, self._vocabulary.end, *self._vocabulary.hesitations)
        ]
        decoding.extend((token,) for token in others)
        chance = sum(
            math.exp(row[token]) * _chance_of_ending(decoding, (token,), (first_token,)) for token in others
        )
        return math.log(max(1 - chance, LEAST_SHARE))

    def _letter_odds(self, letters: LetterCheck, before: Tokens, word: Tokens, rival: str) -> float:
        """The factor by which the letter head raises the chance of a rival."""
        start, end = (len(self._vocabulary.text(tokens)) for tokens in (before, before + word))
        log_odds = -LETTER_WEIGHT * letters.margin_over(start, end, rival)
        return math.exp(np.clip(log_odds, -MOST_LETTER_LOG_ODDS, MOST_LETTER_LOG_ODDS))

    def _find_forks(self, word: str) -> dict[Tokens, Forks]:
        """For each way to write the word, the tokens at which its rivals would part from it."""
        words = [*negating_words(self._language), *opposites(word, self._language)]
        if number := self._numbers.get(word):
            words += [other for other, start in self._numbers.items() if start != number]
        rivals = {spelling: other for other in words if other != word for spelling in self._spellings(other)}
        spellings, found = self._spellings(word), {}
        for spelling in spellings:
            forks: dict[int, dict[int, dict[Tokens, str]]] = defaultdict(lambda: defaultdict(dict))
            for rival, other in rivals.items():
                shared = len(commonprefix([spelling, rival]))
                # A piece that starts this word in another case, too, is no sign of a rival.
                is_same_word = any(variant[: shared + 1] == rival[: shared + 1] for variant in spellings)
                if shared < len(rival) and not is_same_word:
                    forks[shared][rival[shared]][rival[shared + 1 :]] = other
            found[spelling] = {
                offset: Fork(np.array(list(ways)), dict(ways)) for offset, ways in forks.items()
            }
        return found

    def _find_spellings(self, word: str) -> list[Tokens]:
        spellings = self._vocabulary.spellings([word, word.capitalize()])
        return [tokens for text, tokens in spellings if tokens and text.startswith(" ")]

    @cached_property
    def _numbers(self) -> dict[str, str]:
        """For each one-word number, the word with which it starts: "21" is no rival of "twenty"."""
        found: dict[str, str] = {}
        for number in range(LARGEST_IN_DIGITS + 1):
            forms = [spell(form).split() for form in [*spoken_forms(number, self._language), str(number)]]
            found |= {words[0]: forms[0][0] for words in forms if len(words) == 1}
        return found


def _chances(fork: Fork, decoding: Decoding, prefix: Tokens, chosen: int) -> dict[str, float]:
    """The chance of each likely rival after the prefix, and under "" that of all the others.

    A likely token is followed up, since "w" need not start "won't".
    """
    [row], tokens = decoding.log_probs([prefix]), fork.tokens[fork.tokens != chosen]
    by_token = np.exp(row[tokens])
    chances = defaultdict(float, {"": float(by_token[by_token <= LIKELY_TOKEN_PROB].sum())})
    for token in tokens[by_token > LIKELY_TOKEN_PROB].tolist():
        for ending, rival in fork.endings[token].items():
            if chance := _chance_of_ending(decoding, (*prefix, token), ending):
                chances[rival] += math.exp(row[token]) * chance
    return chances


def _chance_of_ending(decoding: Decoding, prefix: Tokens, ending: Tokens) -> float:
    chance = 1.0
    for length in range(len(ending)):
        if chance < LIKELY_TOKEN_PROB or len(prefix) + length >= decoding.max_tokens:
            return 0.0
        decoding.extend([prefix + ending[:length]])
        chance *= math.exp(decoding.quick_log_probs(prefix + ending[:length], np.array([ending[length]]))[0])
    return chance
