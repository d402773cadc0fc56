"""What a search needs of a recogniser, and the transcript that it gives when nothing holds it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from earwise.engine.recognisers.vocabulary import Tokens, Vocabulary


class Decoding(ABC):
    """One clip in a recogniser. A prefix is the tokens of a sentence so far."""

    max_tokens: int

    @abstractmethod
    def __contains__(self, prefix: Tokens) -> bool:
        """Whether `extend` has computed the prefix."""

    @abstractmethod
    def extend(self, prefixes: Iterable[Tokens]) -> None:
        """Compute these prefixes and all shorter ones. Many at once cost less than each alone."""

    @abstractmethod
    def log_probs(self, prefixes: Sequence[Tokens]) -> list[np.ndarray]:
        """For each computed prefix, the log-probability of every token coming next: [vocabulary]."""

    def quick_log_probs(self, prefix: Tokens, tokens: np.ndarray) -> np.ndarray:
        """The same for some tokens only. To save time, it may overrate them all by one amount."""
        return self.log_probs([prefix])[0][tokens]

    @cached_property
    def letter_log_probs(self) -> np.ndarray | None:
        """[frames, letters.LABELS], if the recogniser has a CTC head that spells the clip."""
        return None


class Recogniser(ABC):
    """Safe to share between threads."""

    vocabulary: Vocabulary
    is_peaked = False  # whether it gives another spelling of a word as little probability as another word

    @abstractmethod
    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        """`frames` are the output of the slot decoders' encoder for the `samples`, if the model has one."""

    def expecting(self, word_groups: Iterable[list[str]]) -> Recogniser:
        """A recogniser that expects these words, the first groups above all, if this kind can."""
        return self


def greedy_tokens(decoding: Decoding, vocabulary: Vocabulary) -> Tokens:
    """The likeliest token at each step."""
    tokens: Tokens = ()
    while len(tokens) < decoding.max_tokens:
        decoding.extend([tokens])
        log_probs = decoding.log_probs([tokens])[0]
        token = int((log_probs + vocabulary.suppression).argmax())
        if token == vocabulary.end:
            break
        tokens += (token,)
    return tokens
