"""What the built and the trained model share: each turn is encoded alone, then scored in its context."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Encoded:
    """What a model makes of a turn before it knows who speaks, or what came before."""

    content: Any  # for the tagger's own context
    roles: np.ndarray  # the log-likelihood of each role
    text: str | None = None
    is_noise: bool = False  # A turn that voice activity found is then dropped.


class Logits(NamedTuple):
    acts: np.ndarray
    reasons: np.ndarray  # that this turn gives each reason


class Context(ABC):
    """The turns of one call so far, as far as the next turn can see them."""

    @abstractmethod
    def add(self, encoded: Encoded, speaker: str | None, role: str | None) -> Logits: ...


class Tagger(ABC):
    """Safe to share between threads."""

    hears: bool  # whether it takes speech
    reads: bool  # whether it takes text
    tells_roles: bool  # whether `Encoded.roles` says anything
    joined_turns = 0  # the earlier turns that `read` is given

    @abstractmethod
    def hear(self, samples: np.ndarray) -> Encoded: ...

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Encoded:
        """The last of the texts is the turn's."""

    @abstractmethod
    def context(self) -> Context: ...
