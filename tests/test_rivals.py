"""The share that rival words leave to a sentence, where the test says what is heard."""

import math

import numpy as np
import pytest

from earwise.commands.letter_check import LetterCheck
from earwise.commands.rivals import Rivals
from earwise.core import hub
from earwise.engine.recognisers import letters
from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Tokenized
from earwise.grammar.reading import Reading

SIZE, END = 51_864, 50_256


class Undecided(Decoding):
    """It gives each of some transcripts its chance."""

    max_tokens = 40

    def __init__(self, chances):
        self.chances = chances

    def __contains__(self, prefix):
        return True

    def extend(self, prefixes):
        pass

    def log_probs(self, prefixes):
        rows = np.full((len(prefixes), SIZE), 1e-30)
        for row, prefix in zip(rows, prefixes, strict=True):
            for tokens, chance in self.chances.items():
                if tokens[: len(prefix)] == prefix:
                    row[(*tokens, END)[len(prefix)]] += chance
        return list(np.log(rows / rows.sum(axis=1, keepdims=True)))


@pytest.fixture(scope="module")
def share():
    vocabulary = Tokenized(hub.fetch("openai/whisper-tiny.en", "tokenizer.json").read_bytes(), SIZE, END)

    def of(sentence, other, spelled=None):
        """The recogniser gives the sentence 40% and the other 60%. The letter head is sure of `spelled`."""
        text, check = f" {sentence}", None
        if spelled:
            labels = np.stack([letters.labels_of(spelled), 0 * letters.labels_of(spelled)], axis=1).ravel()
            check = LetterCheck(Reading(None, text), np.where(np.eye(letters.LABELS)[labels], 0, -5))
        tokens = vocabulary.encode(text)
        decoding = Undecided({tokens: 0.4, vocabulary.encode(f" {other}"): 0.6})
        is_judged = np.ones(len(tokens) + 1, bool)
        return math.exp(
            Rivals(vocabulary, "en").log_share_of_words(decoding, text, (*tokens, END), is_judged, check)
        )

    return of


@pytest.mark.parametrize(
    ("sentence", "other", "expected"),
    [
        ("wait fifteen days", "wait fifty days", 0.4),
        ("turn it on", "turn it off", 0.4),
        ("mute the radio", "unmute the radio", 0.4),
        ("then increase it", "then decrease it", 0.4),
        ("mute the radio", "unmask the radio", 1),  # It only starts like "unmute".
        ("make coffee", "make toffee", 1),
    ],
)
def test_only_a_word_that_turns_the_meaning_is_a_rival(share, sentence, other, expected):
    assert share(sentence, other) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("number", ["fifteen", "15"])
def test_the_letter_head_tips_the_choice_between_two_numbers(share, number):
    sentence, other = f"wait fifteen or {number} days", "wait fifteen or fifty days"
    assert share(sentence, other, spelled="wait fifteen or fifteen days") > 0.8
    assert share(sentence, other, spelled=other) < 0.1
