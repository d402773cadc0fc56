"""Prepares a clip for a model: keeps its speech, sets its level, and cuts it into pieces that fit."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earwise.audio import detector, spans
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.detector import BLOCK_RATE, BLOCK_SAMPLES
from earwise.audio.features import FRAME_RATE, HOP_SAMPLES, WINDOW_SAMPLES, power_of

REVISION = 1  # Raise it with any change to trimming or to the detector, so that frames are made again.
SILENT_PEAK = 1e-4  # -80 dB of full scale: the last bits of 16-bit audio
MARGIN_BLOCKS = 7  # 0.22 s, for the weak sounds at either end of speech
NEAR_BLOCKS = round(1.2 * BLOCK_RATE)
LOUD_DB = 15  # Where no speech is found, what lies within this of the loudest block is kept,
MOST_LOUD_BLOCKS = round(8 * BLOCK_RATE)  # up to this length, with the margins.
QUIET_FRAMES = FRAME_RATE // 4  # on either side of a cut
PEAK = 0.5

_BAND = slice(2, 36)  # 200 to 3,500 Hz, in the 100 Hz bins of one hop
_TAPER = np.hanning(HOP_SAMPLES).astype(np.float32)


def _band_power(samples: np.ndarray) -> np.ndarray:
    """Power in the speech band of every whole 10 ms: [samples] -> [frames]."""
    hops = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    return power_of(hops, _TAPER)[:, _BAND].sum(axis=1)


def trim(samples: np.ndarray) -> np.ndarray:
    """Keep the speech and a margin around it, at a standard level. Silence gives an empty array.

    Where no speech is found, the voice may only be strange to the detector, so the loudest sound is kept.
    """
    if len(samples) < 2 * WINDOW_SAMPLES or (swing := np.ptp(samples)) < 2 * SILENT_PEAK:
        return samples[:0]
    power = detector.spectra(samples) / swing**2
    keep = np.zeros(len(power), bool)
    found = spans.find(detector.scores_of(power[None], is_one_clip=True)[0], 2 * MARGIN_BLOCKS)
    for span in _near_likely_speech(found):
        keep[max(span.start - MARGIN_BLOCKS, 0) : span.end + MARGIN_BLOCKS] = True
    if not keep.any():
        keep = _loud_blocks(detector.levels_db(power))
    return normalise(samples[np.append(keep, keep[-1]).repeat(BLOCK_SAMPLES)[: len(samples)]])


def _near_likely_speech(found: list[spans.Span]) -> list[spans.Span]:
    """A doubtful span beside likely speech may be a soft word. Far from it, it is the background."""
    likely = [span for span in found if span.peak >= spans.LIKELY_SPEECH] or found
    return [
        span
        for span in found
        if any(max(span.start - other.end, other.start - span.end) < NEAR_BLOCKS for other in likely)
    ]


def _loud_blocks(levels: np.ndarray) -> np.ndarray:
    nearby = sliding_window_view(np.pad(levels, MARGIN_BLOCKS, mode="edge"), 2 * MARGIN_BLOCKS + 1).max(
        axis=1
    )
    keep = nearby > levels.max() - LOUD_DB
    keep[np.argsort(-nearby, kind="stable")[MOST_LOUD_BLOCKS:]] = False
    return keep


def normalise(samples: np.ndarray) -> np.ndarray:
    """Remove any DC offset, and bring the peak to a standard level."""
    centred = samples - samples.mean()
    return centred * np.float32(PEAK / max(np.abs(centred).max(), SILENT_PEAK))


def split(samples: np.ndarray, max_seconds: float) -> list[np.ndarray]:
    """Cut sound at its quietest moments, into pieces of at most `max_seconds`."""
    pieces, most = [], int(max_seconds * SAMPLE_RATE)
    while len(samples) > most:
        start, end = most // 3, most - most // 10
        power = _band_power(samples[start:end])
        loudness = _moving_sum(power, QUIET_FRAMES) / _moving_sum(np.ones(len(power)), QUIET_FRAMES)
        cut = start + int(loudness.argmin()) * HOP_SAMPLES
        pieces.append(samples[:cut])
        samples = samples[cut:]
    return [*pieces, samples]


def _moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(values, np.ones(2 * reach + 1))[reach : reach + len(values)]
