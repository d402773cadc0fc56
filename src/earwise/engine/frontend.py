"""The part of a model that never trains. Training runs this same code, and caches what it gives."""

from collections.abc import Iterator, Sequence

import numpy as np

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import filterbanks, log_mel
from earwise.engine.description import Features, TextFeatures
from earwise.engine.graph import Graph

WINDOW_SECONDS = 30  # All that Whisper's positions cover.
FEWEST_SAMPLES = SAMPLE_RATE // 5

FINDER_STRIDE = 4  # frames a step
SPEECH_STEPS, MARGIN_STEPS = 2, 10  # on either side: over which speech must hold, and which are kept with it


class Frontend:
    def __init__(self, features: Features, encoder: Graph | None, finder: Graph | None = None) -> None:
        self.features, self.encoder, self._finder = features, encoder, finder

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """[samples] -> [frames, width], for sound of any length."""
        return np.concatenate([self._encode(features) for features in self._pieces(samples)])

    def may_be_speech(self, samples: np.ndarray) -> bool:
        return not self._finder or any(self._speech(features).any() for features in self._pieces(samples))

    def _pieces(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        if len(samples) < FEWEST_SAMPLES:
            samples = np.pad(samples, (0, FEWEST_SAMPLES - len(samples)))
        for piece in activity.split(samples, WINDOW_SECONDS):
            yield (log_mel if self.features.kind == "log-mel" else filterbanks)(piece, self.features.bands)

    def _encode(self, features: np.ndarray) -> np.ndarray:
        """Where no speech is found, the voice may only be strange to the finder, so all is kept."""
        if self._finder and (speech := self._speech(features)).any():
            features = features[speech]
        return self.encoder(features=features[None])[0] if self.encoder else features

    def _speech(self, features: np.ndarray) -> np.ndarray:
        """Whether each frame is of the speaker's words, or near them."""
        assert self._finder
        steps = features[: len(features) // FINDER_STRIDE * FINDER_STRIDE]
        log_odds = self._finder(features=steps.reshape(1, -1, FINDER_STRIDE, steps.shape[1]))[0]
        is_near = activity.moving_sum(activity.moving_sum(log_odds, SPEECH_STEPS) > 0, MARGIN_STEPS) > 0
        return is_near.take(np.arange(len(features)) // FINDER_STRIDE, mode="clip")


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
