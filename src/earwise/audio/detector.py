"""The voice activity detector: a small recurrent network that scores each block of 32 ms.

It hears levels only relative to the sound so far, so the gain of a recording does not change its scores.
"""

from functools import cache
from pathlib import Path

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import power_of
from earwise.core.graph import Graph

GRAPH = Path(__file__).with_name("detector.onnx")  # tools/train_detector.py makes it.

BLOCK_SAMPLES = 512
BLOCK_RATE = SAMPLE_RATE / BLOCK_SAMPLES  # blocks a second
LOOKAHEAD_BLOCKS = 4  # A block is scored once this many more have been heard.
BANDS, HIDDEN = 64, 64
SILENT_DB = -45  # about -85 dB of full scale

# In bins of 31.25 Hz. Up to 1 kHz each bin is a band, so that the harmonics of a voice show.
BAND_EDGES = np.concatenate([np.arange(2, 34), np.geomspace(34, 244, 33).round()]).astype(int)
_SPEECH_BANDS = slice(4, 52)  # 190 to 3,600 Hz
_TAPER = np.hanning(BLOCK_SAMPLES + 1)[:-1].astype(np.float32)  # Periodic, so no DC offset reaches a band.
_PEAK_DECAY_DB = 1 / BLOCK_RATE  # for each block
_RANGE_DB = 70  # Bands further under the peak all sound alike.
_MEAN_BLOCKS = 96  # the time constant of the mean spectrum
_FFT_BLOCKS = 48  # at a time. Larger arrays take fresh pages from the system, which doubles the time.
_MOST_BLOCKS = 1024  # at a time, so that the weights of the running mean stay within float32


def spectra(samples: np.ndarray) -> np.ndarray:
    """The power in each band of each whole block: [..., samples] -> [..., blocks, BANDS]."""
    count = samples.shape[-1] // BLOCK_SAMPLES
    blocks = samples[..., : count * BLOCK_SAMPLES].reshape(*samples.shape[:-1], count, BLOCK_SAMPLES)
    power = np.empty((*blocks.shape[:-1], BANDS), np.float32)
    for start in range(0, count, _FFT_BLOCKS):
        part = np.s_[..., start : start + _FFT_BLOCKS, :]
        power[part] = np.add.reduceat(power_of(blocks[part], _TAPER), BAND_EDGES, axis=-1)[..., :-1]
    return power


def levels_db(power: np.ndarray) -> np.ndarray:
    """[..., BANDS] -> [...]"""
    return _decibels(power[..., _SPEECH_BANDS].sum(axis=-1))


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-12)


class Normaliser:
    """Gives each band relative to the recent peak level, and to the recent mean of that band."""

    def __init__(self, whole_clip: np.ndarray | None = None) -> None:
        """With the spectra of a whole clip, it starts from that clip's peak and mean."""
        self._peak: np.ndarray = np.full(1, SILENT_DB, np.float32)
        self._sum: np.ndarray = np.zeros(1, np.float32)
        self._weight: np.ndarray = np.zeros(1, np.float32)
        if whole_clip is not None:
            self._peak = levels_db(whole_clip).max(axis=1, keepdims=True)
            bands = np.maximum(_decibels(whole_clip), self._peak[..., None] - _RANGE_DB)
            self._weight = np.full(1, _MEAN_BLOCKS, np.float32)
            self._sum = bands.mean(axis=1, keepdims=True) * self._weight

    def __call__(self, power: np.ndarray) -> np.ndarray:
        """[tracks, blocks, BANDS] -> [tracks, blocks, 2 * BANDS]"""
        steps = np.arange(1, power.shape[1] + 1, dtype=np.float32)
        decay, growth = steps * _PEAK_DECAY_DB, np.exp(steps / _MEAN_BLOCKS)[:, None]
        peaks = np.maximum(np.maximum.accumulate(levels_db(power) + decay, axis=1), self._peak) - decay
        peaks = np.maximum(peaks, SILENT_DB)
        bands = np.maximum(_decibels(power), peaks[..., None] - _RANGE_DB)
        sums = self._sum + (bands * growth).cumsum(axis=1)
        weights = self._weight + growth.cumsum(axis=0)
        self._peak = peaks[:, -1:]
        self._sum, self._weight = sums[:, -1:] / growth[-1], weights[-1] / growth[-1]
        return np.concatenate([(bands - peaks[..., None] + 35) / 15, (bands - sums / weights) / 10], axis=2)


class Detector:
    """Follows one or more tracks as they go on."""

    def __init__(self, tracks: int, whole_clip: np.ndarray | None = None) -> None:
        self._normaliser = Normaliser(whole_clip)
        self._hidden = self._cell = np.zeros((1, tracks, HIDDEN), np.float32)

    def __call__(self, power: np.ndarray) -> np.ndarray:
        """[tracks, blocks, BANDS] -> the log-odds of speech [tracks, blocks], LOOKAHEAD_BLOCKS late."""
        scores = np.empty(power.shape[:2], np.float32)
        for start in range(0, power.shape[1], _MOST_BLOCKS):
            part = slice(start, start + _MOST_BLOCKS)
            scores[:, part], self._hidden, self._cell = _graph().outputs(
                features=self._normaliser(power[:, part]), hidden=self._hidden, cell=self._cell
            )
        return scores


def scores_of(power: np.ndarray, is_one_clip: bool) -> np.ndarray:
    """The log-odds of speech in each block of a whole recording: [tracks, blocks, BANDS] -> [tracks, blocks].

    A clip has one scene, so its later levels show that a murmur at its start is not the speaker.
    """
    silence = np.zeros((len(power), LOOKAHEAD_BLOCKS, BANDS), np.float32)
    detector = Detector(len(power), power if is_one_clip else None)
    return detector(np.concatenate([power, silence], axis=1))[:, LOOKAHEAD_BLOCKS:]


@cache
def _graph() -> Graph:
    return Graph(GRAPH, threads=1)
