"""What encoders hear: Whisper's or Parakeet's log-mel features, or filterbanks in Kaldi's manner."""

from functools import cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earwise.audio.decoding import SAMPLE_RATE

WINDOW_SAMPLES = 400  # 25 ms
HOP_SAMPLES = 160  # 10 ms
FRAME_RATE = SAMPLE_RATE // HOP_SAMPLES  # frames a second

_HANN = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
_POVEY = (np.hanning(WINDOW_SAMPLES) ** 0.85).astype(np.float32)
_SYMMETRIC_HANN = np.hanning(WINDOW_SAMPLES).astype(np.float32)
_PADDED_FFT = 512
_PRE_EMPHASIS = 0.97


def power_spectrum(samples: np.ndarray) -> np.ndarray:
    """[samples] -> [frames, frequencies]"""
    return power_of(_centred_frames(samples, "reflect"), _HANN)


def power_of(frames: np.ndarray, taper: np.ndarray, fft_size: int | None = None) -> np.ndarray:
    """Scaled and scaled back, since NumPy's unscaled transform of float32 is much slower."""
    fft_size = fft_size or len(taper)
    spectrum = np.fft.rfft(frames * (taper * fft_size), fft_size, norm="forward")
    return spectrum.real**2 + spectrum.imag**2


def log_mel(samples: np.ndarray, bands: int) -> np.ndarray:
    """[samples] -> [frames, bands]"""
    logs = np.log10(np.maximum(_filtered(power_spectrum(samples), _mel_filters(bands)), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


def normalised_log_mel(samples: np.ndarray, bands: int) -> np.ndarray:
    """Parakeet's features, in which each band has mean 0 and variance 1: [samples] -> [frames, bands]."""
    emphasised = samples - _PRE_EMPHASIS * np.pad(samples[:-1], (1, 0))
    power = power_of(_centred_frames(emphasised, "constant"), _SYMMETRIC_HANN, _PADDED_FFT)
    # In float32, the mean of a silent band has a rounding error, which the division would magnify.
    logs = np.log(_filtered(power, _mel_filters(bands, _PADDED_FFT)) + 2**-24, dtype=np.float64)
    return ((logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5)).astype(np.float32)


def filterbanks(samples: np.ndarray, bands: int) -> np.ndarray:
    """Log energies, their deltas and their delta-deltas, not normalised: [samples] -> [frames, 3 * bands]."""
    frames = sliding_window_view(samples * 2**15, WINDOW_SAMPLES)[::HOP_SAMPLES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - _PRE_EMPHASIS * np.pad(frames[:, :-1], ((0, 0), (1, 0)), mode="edge")
    power = np.abs(np.fft.rfft(frames * _POVEY, _PADDED_FFT)) ** 2
    logs = np.log(np.maximum(_filtered(power, _kaldi_filters(bands)), np.finfo(np.float32).eps))
    deltas = _deltas(logs)
    return np.hstack([logs, deltas, _deltas(deltas)])


def _centred_frames(samples: np.ndarray, padding: Literal["constant", "reflect"]) -> np.ndarray:
    padded = np.pad(samples, WINDOW_SAMPLES // 2, mode=padding)
    return sliding_window_view(padded, WINDOW_SAMPLES)[:-HOP_SAMPLES:HOP_SAMPLES]


def _filtered(power: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """`power @ filters`, eight frames at a time. For a larger product, BLAS keeps every core spinning."""
    blocks = np.pad(power, ((0, -len(power) % 8), (0, 0))).reshape(-1, 8, power.shape[1])
    return (blocks @ filters).reshape(-1, filters.shape[1])[: len(power)]


def _deltas(values: np.ndarray) -> np.ndarray:
    """The slope of a line through five frames."""
    padded = np.pad(values, ((2, 2), (0, 0)), mode="edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@cache
def _mel_filters(bands: int, fft_size: int = WINDOW_SAMPLES) -> np.ndarray:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mel)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(log_step * (mels - 15)))
    triangles = _triangles(np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE), edges)
    return (triangles * 2 / (edges[2:] - edges[:-2])).astype(np.float32)


@cache
def _kaldi_filters(bands: int) -> np.ndarray:
    """Triangles of equal height on HTK's mel scale, from 20 Hz."""
    mels = np.log1p(np.fft.rfftfreq(_PADDED_FFT, 1 / SAMPLE_RATE) / 700)
    return _triangles(mels, np.linspace(np.log1p(20 / 700), mels[-1], bands + 2)).astype(np.float32)


def _triangles(bins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[bins, bands]"""
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    return np.minimum((bins[:, None] - low) / (centre - low), (high - bins[:, None]) / (high - centre)).clip(
        0
    )
