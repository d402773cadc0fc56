"""Voice activity, judged by speech-band energy against the recording's own noise floor."""

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import FRAME_RATE, HOP_SAMPLES, WINDOW_SAMPLES, power_of

SILENT_PEAK = 1e-4  # -80 dB of full scale: the last bits of 16-bit audio
ABOVE_FLOOR_DB = 8
BELOW_PEAK_DB = 30
ALWAYS_ACTIVE_DB = 10  # below the peak, so that a clip of nothing but speech is kept whole
MARGIN_FRAMES = FRAME_RATE // 4
PEAK = 0.5
RANGE_DB = 20, 35  # of a noisy clip and of a quiet one

_BAND = slice(2, 36)  # 200 to 3,500 Hz, in the 100 Hz bins of one hop
_TAPER = np.hanning(HOP_SAMPLES).astype(np.float32)


def band_power(samples: np.ndarray) -> np.ndarray:
    """Power in the speech band of every whole 10 ms: [samples] -> [frames]."""
    hops = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    return power_of(hops, _TAPER)[:, _BAND].sum(axis=1)


def levels_db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(moving_sum(power, 2) + 1e-12)


def trim(samples: np.ndarray) -> np.ndarray:
    """Keep the sound and a margin around it, at a standard level. Silence gives an empty array."""
    if len(samples) < 2 * WINDOW_SAMPLES or np.ptp(samples) < 2 * SILENT_PEAK:
        return samples[:0]
    samples = normalise(samples)
    levels = levels_db(band_power(samples))
    in_order = np.sort(levels)
    floor, peak = in_order[len(levels) * 15 // 100], _peak(in_order)
    threshold = min(max(floor + ABOVE_FLOOR_DB, peak - BELOW_PEAK_DB), peak - ALWAYS_ACTIVE_DB)
    keep = moving_sum(levels > threshold, MARGIN_FRAMES) > 0
    return samples[: len(keep) * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)[keep].ravel()


def noisiness(samples: np.ndarray) -> float:
    """From 0 where the quiet moments lie far under the speech, to 1 where they barely do."""
    levels = np.sort(levels_db(band_power(samples)))
    return float(np.interp(_peak(levels) - levels[len(levels) // 10], RANGE_DB, (1, 0)))


def _peak(sorted_levels: np.ndarray) -> float:
    """A click is louder than speech but brief, so this is the level held for a tenth of a second."""
    return sorted_levels[-min(len(sorted_levels), FRAME_RATE // 10)]


def normalise(samples: np.ndarray) -> np.ndarray:
    """Remove any DC offset, and bring the peak to a standard level."""
    centred = samples - samples.mean()
    return centred * np.float32(PEAK / max(np.abs(centred).max(), SILENT_PEAK))


def split(samples: np.ndarray, max_seconds: float) -> list[np.ndarray]:
    """Cut sound at its quietest moments, into pieces of at most `max_seconds`."""
    pieces, most = [], int(max_seconds * SAMPLE_RATE)
    while len(samples) > most:
        start, end = most // 3, most - most // 10
        power = band_power(samples[start:end])
        loudness = moving_sum(power, MARGIN_FRAMES) / moving_sum(np.ones(len(power)), MARGIN_FRAMES)
        cut = start + int(loudness.argmin()) * HOP_SAMPLES
        pieces.append(samples[:cut])
        samples = samples[cut:]
    return [*pieces, samples]


def moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(values, np.ones(2 * reach + 1))[reach : reach + len(values)]
