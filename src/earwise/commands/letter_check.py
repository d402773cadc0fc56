"""What the letter head makes of a sentence, and of the same sentence with another word in it."""

import numpy as np

from earwise.commands.verdict import LetterScores
from earwise.engine.recognisers import letters
from earwise.grammar.numbers import in_english_words
from earwise.grammar.reading import Reading


class LetterCheck:
    def __init__(self, reading: Reading, log_probs: np.ndarray) -> None:
        self._text, self._log_probs = reading.text, log_probs
        for start, end in reading.free_spans:
            self._text = self._text[:start] + letters.FREE_TEXT * (end - start) + self._text[end:]
        labels = _labels(self._text)
        costs = letters.frame_costs(log_probs, labels)
        self.scores = LetterScores(costs, len(labels), letters.count_heard(log_probs))

    def margin_over(self, start: int, end: int, word: str) -> float:
        """The log-likelihood that the sentence loses with this word in place of its characters there."""
        labels = _labels(f"{self._text[:start]} {word}{self._text[end:]}")
        return float(letters.frame_costs(self._log_probs, labels).sum() - self.scores.frame_costs.sum())


def _labels(text: str) -> np.ndarray:
    return letters.labels_of(in_english_words(text))
