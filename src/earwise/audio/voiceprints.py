"""Tells whether two stretches of one recording are in the same voice, by their mean cepstra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earwise.audio import detector
from earwise.audio.detector import BLOCK_SAMPLES

BELOW_PEAK_DB = 20  # Quieter blocks hold more of the room than of the voice.
# Where each wider band starts among the detector's, and where the last ends: 62 to 4,000 Hz.
_EDGES = np.array([0, 2, 4, 6, 8, 10, 12, 15, 18, 22, 26, 30, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54])
_COUNT = len(_EDGES) - 1
_COSINES = np.sqrt(2 / _COUNT) * np.cos(
    np.pi * np.outer(np.arange(_COUNT) + 0.5, np.arange(1, _COUNT)) / _COUNT
)
# A logistic model of "the same voice", from the logarithms of the distance and of its expected noise.
_BIAS, _DISTANCE_WEIGHT, _NOISE_WEIGHT = 18.8, 3.8, 5.6
_NOISE_FLOOR = 0.1  # A voice varies between its turns, however long they are.


@dataclass(frozen=True)
class Voiceprint:
    """Sums over the loud blocks of some speech, so the prints of two stretches add up."""

    blocks: int
    total: np.ndarray  # [cepstra]
    scatter: np.ndarray  # [cepstra, cepstra], about the mean of each stretch

    @classmethod
    def of(cls, samples: np.ndarray) -> Voiceprint:
        power = detector.spectra(np.pad(samples, (0, max(BLOCK_SAMPLES - len(samples), 0))))
        levels = detector.levels_db(power)
        loud = power[levels > levels.max() - BELOW_PEAK_DB]
        bands = np.add.reduceat(loud, _EDGES, axis=1)[:, :-1]
        cepstra = np.einsum("tb,bc->tc", 10 * np.log10(bands + 1e-8 * bands.max() + 1e-20), _COSINES)
        centred = (cepstra - cepstra.mean(axis=0)).astype(np.float32)
        return cls(len(cepstra), cepstra.sum(axis=0), np.einsum("ta,tb->ab", centred, centred))

    def __add__(self, other: Voiceprint) -> Voiceprint:
        return Voiceprint(self.blocks + other.blocks, self.total + other.total, self.scatter + other.scatter)


class Comparer:
    """Measures distances against how much the sound varies within the stretches of this recording."""

    def __init__(self, prints: Sequence[Voiceprint]) -> None:
        pooled = sum(prints[1:], prints[0])
        covariance = pooled.scatter / pooled.blocks + (0.1 + 100 / pooled.blocks) * np.eye(len(pooled.total))
        self._whitening = np.linalg.cholesky(np.linalg.inv(covariance))

    def __call__(self, one: Voiceprint, others: Sequence[Voiceprint]) -> np.ndarray:
        """The log-odds that each of the others is in the same voice as the one."""
        blocks = np.array([other.blocks for other in others])
        means = np.array([other.total for other in others]) / blocks[:, None]
        distances = np.square((means - one.total / one.blocks) @ self._whitening).sum(axis=1)
        noise = 1 / blocks + 1 / one.blocks + _NOISE_FLOOR
        return _BIAS - _DISTANCE_WEIGHT * np.log(distances + 1e-3) + _NOISE_WEIGHT * np.log(noise)
