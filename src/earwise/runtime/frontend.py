"""The part of a model that never trains. Training runs this same code, and caches what it gives."""

import numpy as np

from earwise.audio import activity
from earwise.audio.features import log_mel
from earwise.runtime.description import Features
from earwise.runtime.graph import Graph

WINDOW_SECONDS = 30  # All that Whisper's positions cover.


class Frontend:
    def __init__(self, features: Features, encoder: Graph) -> None:
        self.features, self.encoder = features, encoder

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """[samples] -> [frames, width], for sound of any length."""
        return np.concatenate([self._encode(piece) for piece in activity.split(samples, WINDOW_SECONDS)])

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        return self.encoder(features=log_mel(samples, self.features.bands)[None])[0]
