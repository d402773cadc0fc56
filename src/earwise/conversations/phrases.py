"""Cuts a turn into overlapping phrases, so that one which does three things matches three examples."""

import re
from dataclasses import dataclass

import numpy as np

from earwise.core.labels import fold

STRIDES = {4: 1, 6: 2, 9: 2, 13: 3}  # by the length of the phrase, both in words
EDGE_WORDS = 2, 3  # So few words are a phrase only at either end of a sentence, as in "bye now".
LONGEST_SENTENCE = 30  # in words. A shorter one is also a phrase.

_NOT_SPEECH = re.compile(r"\[[^\]]*\]|<[^>]*>")  # as transcribers write it: [noise], <unk>
_SENTENCE_END = re.compile(
    r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bMrs)[.?!]+(?:\s|$)|[\u3002\uff01\uff1f\u061f\u0964]"
)
_PUNCTUATION = re.compile(r"[,.;:?!\"()\u00a1\u00bf\u2026\u201c\u201d\u3001\u3002\uff01\uff0c\uff1f]")
_HESITATIONS = frozenset({"uh", "uhm", "erm"})


@dataclass(frozen=True)
class Phrases:
    texts: list[str]
    bounds: np.ndarray  # [phrases, 2]: the number of each one's first word, and of the word after its last

    def best_by_word(self, values: np.ndarray) -> np.ndarray:
        """The highest values of the phrases that hold each word: [phrases, n] -> [words, n]."""
        best = np.full((self.bounds.max(), values.shape[1]), -np.inf)
        for row, (start, end) in zip(values, self.bounds, strict=True):
            best[start:end] = np.maximum(best[start:end], row)
        return best


def words_of(text: str) -> list[str]:
    """Recognisers differ in case, punctuation and hesitations, so these are left out."""
    plain = _PUNCTUATION.sub(" ", without_markers(fold(text)).replace("\u2019", "'"))
    return [word for word in plain.split() if word not in _HESITATIONS and any(map(str.isalnum, word))]


def without_markers(text: str) -> str:
    return _NOT_SPEECH.sub(" ", text).strip()


def sentences_of(text: str) -> list[list[str]]:
    return [words for words in map(words_of, _SENTENCE_END.split(text)) if words]


def find(text: str) -> Phrases:
    """No phrase runs from one sentence into the next."""
    words: list[str] = []
    bounds = []
    for sentence in sentences_of(text):
        first, end = len(words), len(words) + len(sentence)
        words += sentence
        bounds += [(first, end)] * (len(sentence) <= LONGEST_SENTENCE)
        for length in EDGE_WORDS:
            bounds += [(first, first + length), (end - length, end)] * (len(sentence) > length)
        for length, stride in STRIDES.items():
            starts = [*range(first, end - length, stride), end - length] if length < len(sentence) else []
            bounds += [(start, start + length) for start in starts]
    return Phrases(
        [" ".join(words[start:end]) for start, end in bounds], np.array(bounds, int).reshape(-1, 2)
    )
