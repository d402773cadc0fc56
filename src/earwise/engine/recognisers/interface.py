"""What a search needs of a recogniser, and the transcript that it gives when nothing holds it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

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


class Recogniser(ABC):
    """Safe to share between threads."""

    vocabulary: Vocabulary

    @abstractmethod
    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        """`frames` are the output of the model's Whisper encoder for the `samples`, if it has one."""

    def expecting(self, sentences: Iterable[str]) -> "Recogniser":
        """A recogniser that expects words like those of the first sentences, if this kind can."""
        return self


def greedy_tokens(decoding: Decoding, vocabulary: Vocabulary) -> Tokens:
    """The likeliest token at each step, up to the end of the sentence or the start of a loop."""
    tokens: Tokens = ()
    while len(tokens) < decoding.max_tokens:
        decoding.extend([tokens])
        log_probs = decoding.log_probs([tokens])[0]
        token = int((log_probs + vocabulary.suppression).argmax())
        if token == vocabulary.end:
            break
        tokens += (token,)
    return tokens
