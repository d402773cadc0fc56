"""Finds hold music and ringing. Their partials stay in place, whereas those of a voice glide."""

import numpy as np

from earwise.audio.detector import BLOCK_RATE

LAGS = 2, 47  # in blocks: within a note, and well past it
STEADY = 0.42  # The mean correlation of the partials at the short lag, from which a sound is tonal.
UNCHANGING = 0.93  # A tonal sound that correlates this share as much at the long lag is a hum.
CLEAR_SPEECH = 5.0  # in log-odds. The detector may take music for speech, but seldom this surely.
CLEAR_BLOCKS, CLEAR_SHARE = 3, 0.2  # A run of speech with this much clear speech in it is never hold.
# Between two stretches of music, though, sound this short is music too, unless it is surely speech.
INTERLUDE_BLOCKS, SURE_SPEECH = round(2 * BLOCK_RATE), 7.0
WINDOW_BLOCKS = round(2 * BLOCK_RATE)
BELOW_PEAK_DB = 20  # What is this far under the loudest sound nearby is a gap between sounds.
LONGEST_GAP_BLOCKS = round(4.5 * BLOCK_RATE)  # between two rings
SHORTEST_BLOCKS = round(1.5 * BLOCK_RATE)  # of tonal sound in a hold

_BANDS = slice(3, 50)  # 160 to 3,200 Hz
_RANGE_DB, _SMOOTHED_BANDS = 35, 5


class Steadiness:
    """Follows one or more tracks as they go on."""

    def __init__(self, tracks: int) -> None:
        self._past = np.zeros((tracks, max(LAGS), _BANDS.stop - _BANDS.start), np.float32)

    def __call__(self, power: np.ndarray) -> np.ndarray:
        """[tracks, blocks, BANDS] -> each block's correlation with earlier ones [tracks, blocks, LAGS]."""
        bands = 10 * np.log10(power[..., _BANDS] + 1e-12)
        bands = np.maximum(bands, bands.max(axis=2, keepdims=True, initial=-np.inf) - _RANGE_DB)
        padded, count = np.pad(bands, ((0, 0), (0, 0), (_SMOOTHED_BANDS // 2,) * 2), "edge"), bands.shape[2]
        partials = bands - sum(padded[..., n : n + count] for n in range(_SMOOTHED_BANDS)) / _SMOOTHED_BANDS
        partials /= np.linalg.norm(partials, axis=2, keepdims=True) + 1e-3
        joined = np.concatenate([self._past, partials], axis=1)
        self._past = joined[:, -max(LAGS) :]
        earlier = (joined[:, max(LAGS) - lag : -lag] for lag in LAGS)
        return np.stack([(partials * past).sum(axis=2) for past in earlier], axis=2).astype(np.float16)


def find(steadiness: np.ndarray, levels: np.ndarray, scores: np.ndarray, least_db: float) -> np.ndarray:
    """Whether each block of a track is on hold. What is under `least_db` is only a background."""
    is_speech = np.zeros(len(scores), bool)
    if len(scores) < SHORTEST_BLOCKS:
        return is_speech
    for start, end in runs(scores > 0):
        is_clear = scores[start:end] > CLEAR_SPEECH
        is_speech[start:end] = is_clear.sum() >= CLEAR_BLOCKS and is_clear.mean() >= CLEAR_SHARE
    is_sound = ~is_speech & (levels > np.maximum(_moving_max(levels) - BELOW_PEAK_DB, least_db))
    short, long = (steadiness[:, n] * (is_sound & np.roll(is_sound, lag)) for n, lag in enumerate(LAGS))
    is_tonal = is_sound & (_moving_sum(short) > STEADY * _moving_sum(is_sound))
    is_bridged = is_tonal.copy()
    for start, end in runs(~is_tonal):
        is_inside = start > 0 and end < len(scores)
        is_pause = end - start < LONGEST_GAP_BLOCKS and not is_speech[start:end].any()
        is_interlude = end - start < INTERLUDE_BLOCKS and scores[start:end].max() < SURE_SPEECH
        is_bridged[start:end] = is_inside and (is_pause or is_interlude)
    is_hold = np.zeros(len(scores), bool)
    for start, end in runs(is_bridged):
        later = slice(start + LAGS[1], end)
        changes = long[later].sum(dtype=float) <= UNCHANGING * short[later].sum(dtype=float)
        is_hold[start:end] = changes and is_tonal[start:end].sum() >= SHORTEST_BLOCKS
    return is_hold


def runs(flags: np.ndarray) -> list[list[int]]:
    """The start and end of each stretch of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _moving_sum(values: np.ndarray) -> np.ndarray:
    reach = WINDOW_BLOCKS // 2
    return np.convolve(values, np.ones(2 * reach + 1, np.float32))[reach : reach + len(values)]


def _moving_max(levels: np.ndarray) -> np.ndarray:
    reach = WINDOW_BLOCKS // 2
    return np.lib.stride_tricks.sliding_window_view(np.pad(levels, reach, "edge"), 2 * reach + 1).max(axis=1)
