"""The part of a model that never trains. Training runs this same code, and caches what it gives."""

from collections.abc import Sequence

import numpy as np

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import filterbanks, log_mel
from earwise.core.graph import Graph
from earwise.engine.description import Features, TextFeatures

WINDOW_SECONDS = 30  # All that Whisper's positions cover.
FEWEST_SAMPLES = SAMPLE_RATE // 5


class Frontend:
    def __init__(self, features: Features, encoder: Graph | None) -> None:
        self.features, self.encoder = features, encoder

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """[samples] -> [frames, width], for sound of any length."""
        if len(samples) < FEWEST_SAMPLES:
            samples = np.pad(samples, (0, FEWEST_SAMPLES - len(samples)))
        return np.concatenate([self._encode(piece) for piece in activity.split(samples, WINDOW_SECONDS)])

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        features = (log_mel if self.features.kind == "log-mel" else filterbanks)(samples, self.features.bands)
        return self.encoder(features=features[None])[0] if self.encoder else features


class TextFrontend:
    def __init__(self, features: TextFeatures, encoder: Graph, tokenizer: bytes) -> None:
        from tokenizers import Tokenizer  # Speech models start sooner without it.

        self.features, self.encoder = features, encoder
        self.tokenizer = Tokenizer.from_buffer(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.first, self.separator = self.tokenizer.encode("").ids

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The texts of the turns so far -> [tokens, width] for the last, and any that are joined to it."""
        *earlier, current = (
            [*self.tokenizer.encode(text, add_special_tokens=False).ids, self.separator]
            for text in texts[-1 - self.features.joined_turns :]
        )
        room = self.features.most - 1
        tokens = [token for turn in [*earlier, current] for token in turn][-max(room, len(current)) :]
        pieces = ([self.first, *tokens[start : start + room]] for start in range(0, len(tokens), room))
        return np.concatenate([self.encoder(tokens=np.array([piece]))[0] for piece in pieces])
