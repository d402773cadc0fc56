"""Log-mel features, as Whisper computes them."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earwise.audio.decoding import SAMPLE_RATE

WINDOW_SAMPLES = 400  # 25 ms
HOP_SAMPLES = 160  # 10 ms
FRAME_RATE = SAMPLE_RATE // HOP_SAMPLES  # frames a second

_HANN = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)


def power_spectrum(samples: np.ndarray) -> np.ndarray:
    """[samples] -> [frames, frequencies]"""
    padded = np.pad(samples, WINDOW_SAMPLES // 2, mode="reflect")
    spectrum = np.fft.rfft(sliding_window_view(padded, WINDOW_SAMPLES)[:-HOP_SAMPLES:HOP_SAMPLES] * _HANN)
    return spectrum.real**2 + spectrum.imag**2


def log_mel(samples: np.ndarray, bands: int) -> np.ndarray:
    """[samples] -> [frames, bands]"""
    logs = np.log10(np.maximum(power_spectrum(samples) @ _mel_filters(bands), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@cache
def _mel_filters(bands: int) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mel): [frequencies, bands]."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(log_step * (mels - 15)))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(0)
    return (triangles * 2 / (high - low)).astype(np.float32)
