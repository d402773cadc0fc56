"""The alignment of a sentence's letters with the frames, against a search of every alignment."""

from itertools import groupby, product

import numpy as np
import pytest

from earwise.engine.recognisers import letters
from earwise.grammar.numbers import in_english_words


def spelling(text):
    """A head that is sure of one character in each frame, where "-" is the blank."""
    labels = [letters.BLANK if character == "-" else letters.labels_of(character)[0] for character in text]
    return np.where(np.eye(letters.LABELS)[labels], 0, -10).astype(np.float32)


@pytest.mark.parametrize("text", ["", "a", "ab", "aa", "aba", "bba"])
def test_the_cost_is_that_of_the_best_alignment(text):
    log_probs, labels = np.random.default_rng(0).normal(size=(6, letters.LABELS)), letters.labels_of(text)
    best = max(
        log_probs[range(6), path].sum()
        for path in product(range(3), repeat=6)
        if [label for label, _ in groupby(path) if label != letters.BLANK] == labels.tolist()
    )
    assert letters.frame_costs(log_probs, labels).sum() == pytest.approx(log_probs.max(axis=1).sum() - best)


def test_speech_that_the_sentence_leaves_out_costs_where_it_is_said():
    costs = letters.frame_costs(spelling("un-lo-ck-"), letters.labels_of("Lock!"))
    assert costs.tolist() == [10, 10, 0, 0, 0, 0, 0, 0, 0]


def test_free_text_takes_any_frames_in_its_own_place_only():
    labels = letters.labels_of("add " + 4 * letters.FREE_TEXT)
    assert letters.frame_costs(spelling("ad-d-milk-"), labels).sum() == 0
    assert letters.frame_costs(spelling("no-ad-d-milk-"), labels).sum() == 20


def test_a_sentence_that_is_too_long_for_the_clip_is_impossible():
    assert letters.frame_costs(spelling("ab"), letters.labels_of("abc")).min() == letters.MOST_COST


def test_a_letter_that_is_held_is_heard_once():
    assert letters.count_heard(spelling("-aadd-d--")) == 3


def test_digits_are_spelled_as_they_are_said():
    assert in_english_words("Dim to 40%, or 2.5") == "Dim to forty percent, or two point five"
