"""Finds where speech starts and ends in live audio, from the past alone.

Loudness is not enough: in a kitchen, something clatters every second. So sound that is not voiced must be
far louder to count.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE

BLOCK_SAMPLES = 512
BLOCK_RATE = SAMPLE_RATE / BLOCK_SAMPLES  # blocks a second

FLOOR_BLOCKS = 250  # 8 s
FLOOR_SHARE = 0.25  # of the recent blocks lie under the floor
LEARNING_BLOCKS = 16  # Until then, what looks like the floor may be speech.
VOICED_ABOVE_FLOOR_DB, UNVOICED_ABOVE_FLOOR_DB = 7, 25
BELOW_SPEAKER_DB = 30  # What is this far under the speaker is someone else, or the room.
SILENT_DB = -45  # about -85 dB of full scale
VOICED = 0.3  # The correlation of a sound with itself, one period later.
TONE = 0.99  # A beep has this share of its power at one frequency.
RUN_BLOCKS = 3  # of speech in a row

_BAND = slice(3, 48)  # 90 to 1,500 Hz, where a voice has its strong harmonics
_PERIODS = slice(SAMPLE_RATE // 420, SAMPLE_RATE // 65)
_TAPER = np.hanning(BLOCK_SAMPLES).astype(np.float32)
_TAPER_CORRELATION = np.fft.irfft(np.abs(np.fft.rfft(_TAPER)) ** 2)


def measure(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The level in dB of each of [..., BLOCK_SAMPLES], and how far above the floor speech would be."""
    magnitudes = np.abs(np.fft.rfft((blocks - blocks.mean(axis=-1, keepdims=True)) * _TAPER))[..., _BAND]
    power = magnitudes**2
    total = power.sum(axis=-1) + 1e-12
    padded = np.zeros((*power.shape[:-1], BLOCK_SAMPLES // 2 + 1), np.float32)
    padded[..., _BAND] = magnitudes  # With the power, one loud harmonic would be enough.
    correlation = np.fft.irfft(padded) / np.maximum(_TAPER_CORRELATION / _TAPER_CORRELATION[0], 0.6)
    is_periodic = correlation[..., _PERIODS].max(axis=-1) > VOICED * correlation[..., 0]
    is_tone = (power[..., :-2] + power[..., 1:-1] + power[..., 2:]).max(axis=-1) > TONE * total
    needed = np.where(is_periodic, VOICED_ABOVE_FLOOR_DB, UNVOICED_ABOVE_FLOOR_DB)
    return 10 * np.log10(total), np.where(is_tone, np.inf, needed)


@dataclass
class Span:
    """Speech, in blocks from the start of the stream."""

    start: int
    end: int
    peak_db: float
    gap: range = range(0)  # its longest pause


class Detector:
    """Follows one channel. `span` grows while speech goes on, until whoever uses it sets it to None."""

    def __init__(self) -> None:
        self.span: Span | None = None
        self._levels: deque[float] = deque(maxlen=FLOOR_BLOCKS)
        self._run: deque[float] = deque(maxlen=RUN_BLOCKS)

    def step(self, block: int, level: float, needed_db: float) -> None:
        self._levels.append(level)
        if level < self._least(needed_db):
            self._run.clear()
            return
        self._run.append(level)
        if len(self._run) == RUN_BLOCKS:
            self.span = self.span or Span(block + 1 - RUN_BLOCKS, block, level)
            self.span.gap = max(self.span.gap, range(self.span.end, block + 1 - RUN_BLOCKS), key=len)
            self.span.end, self.span.peak_db = block + 1, max(self.span.peak_db, min(self._run))

    def _least(self, needed_db: float) -> float:
        least = max(SILENT_DB, self.span.peak_db - BELOW_SPEAKER_DB) if self.span else SILENT_DB
        if len(self._levels) < LEARNING_BLOCKS and needed_db == VOICED_ABOVE_FLOOR_DB:
            return least
        return max(least, sorted(self._levels)[int(FLOOR_SHARE * len(self._levels))] + needed_db)
