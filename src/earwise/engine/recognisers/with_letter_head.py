"""Gives a recogniser the letter head of the adapted Whisper, as a second opinion.

The head has learned household sounds, and Parakeet alone would take many of them for "yes" or "no".
"""

import numpy as np

from earwise.core.graph import Graph
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers.interface import Decoding, Recogniser

LETTER_HEAD_BANDS = 80  # of the features that its encoder hears


class WithLetterHead(Recogniser):
    """`frontend` is the adapted Whisper's encoder."""

    def __init__(self, recogniser: Recogniser, frontend: Frontend, letter_head: Graph) -> None:
        self._recogniser, self._frontend, self._letter_head = recogniser, frontend, letter_head
        self.vocabulary = recogniser.vocabulary

    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        decoding = self._recogniser.start(samples, frames)
        decoding.letter_log_probs = self._letter_head(frames=self._frontend(samples)[None])[0]
        return decoding
