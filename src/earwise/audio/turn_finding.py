"""Finds the turns of a raw call, by the level of each channel against its own noise floor."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earwise.audio import activity, decoding
from earwise.audio.features import FRAME_RATE
from earwise.audio.segments import Segment
from earwise.core.errors import AudioError

log = logging.getLogger(__name__)

MAX_SECONDS = 24 * 3600
SAME_SOUND = 0.9  # Channels that correlate more than this hold the same voices.
ABOVE_FLOOR_DB = 10
BELOW_SPEECH_DB = 25
BELOW_OTHER_DB = 18  # What is this far under the other speaker is their echo.
SILENT_DB = -50  # about -75 dB of full scale
FLOOR_FRAMES = 10 * FRAME_RATE
PAUSE_FRAMES = 60  # A longer pause ends a turn.
MONO_PAUSE_FRAMES = 50  # On one channel, a pause is the only sign of a new speaker.
SHORTEST_FRAMES = 14
MARGIN_FRAMES = 12
LONGEST_FRAMES = 120 * FRAME_RATE


@dataclass(frozen=True)
class Track:
    """One channel, or several that sound alike."""

    audio: decoding.Audio
    channel: int | None
    levels: np.ndarray  # in dB, every 10 ms


def find(
    recordings: Sequence[decoding.Audio],
    sample_rate: int | None = None,
    speakers: Sequence[str] | None = None,
    max_seconds: float = MAX_SECONDS,
) -> list[Segment]:
    """The turns of one call, in order. `speakers` names each channel, or each of several recordings."""
    mixed = len(recordings) > 1
    tracks = [track for audio in recordings for track in _tracks(audio, sample_rate, mixed, max_seconds)]
    name, kind = decoding.path_of(recordings[0]) or "audio", "file" if len(recordings) > 1 else "channel"
    if speakers and len(tracks) == 1 < len(speakers):
        log.warning("%s is mono, so who speaks is unknown.", name)
        speakers = None
    if speakers and len(speakers) != len(tracks):
        raise AudioError(f"{name}: {len(speakers)} speakers are named for {len(tracks)} {kind}s.")
    active = _active(tracks)
    is_shared = not speakers and sum(flags.any() for flags in active) < 2
    turns = [
        Segment(
            start / FRAME_RATE,
            end / FRAME_RATE,
            speakers[index] if speakers else None if is_shared else f"{kind} {index}",
            track.channel,
            audio=track.audio,
        )
        for index, (track, flags) in enumerate(zip(tracks, active, strict=True))
        for start, end in _spans(flags, track.levels, MONO_PAUSE_FRAMES if is_shared else PAUSE_FRAMES)
    ]
    return sorted(turns, key=lambda turn: turn.start or 0)


def is_mono(audio: decoding.Audio) -> bool:
    return len(next(decoding.chunks(audio))) == 1 or len(_tracks(audio, None, False, MAX_SECONDS)) == 1


def _tracks(audio: decoding.Audio, sample_rate: int | None, mixed: bool, max_seconds: float) -> list[Track]:
    powers, products = [], np.zeros(1)
    for chunk in decoding.chunks(audio, sample_rate, max_seconds=max_seconds):
        chunk = chunk - chunk.mean(axis=1, keepdims=True)
        powers.append(np.array([activity.band_power(channel) for channel in chunk]))
        products = products + np.einsum("as,bs->ab", chunk, chunk)
    power, scale = np.pad(np.concatenate(powers, axis=1), ((0, 0), (0, 1))), np.sqrt(products.diagonal())
    if mixed or (products >= SAME_SOUND * np.outer(scale, scale) + 1e-12).all() or len(power) == 1:
        return [Track(audio, None, activity.levels_db(power.mean(axis=0)))]
    return [Track(audio, n, activity.levels_db(row)) for n, row in enumerate(power)]


def _active(tracks: list[Track]) -> list[np.ndarray]:
    """Whether each frame of each track is its own speaker's speech."""
    loud, relative = [], []
    for track in tracks:
        above = track.levels > np.maximum(_floor(track.levels) + ABOVE_FLOOR_DB, SILENT_DB)
        speech_db = np.percentile(track.levels[above], 90) if above.any() else np.inf
        relative.append(track.levels - speech_db)
        loud.append(above & (relative[-1] > -BELOW_SPEECH_DB))
    for index, flags in enumerate(loud):
        for other in set(range(len(tracks))) - {index}:
            shared = min(len(flags), len(relative[other]))
            flags[:shared] &= relative[index][:shared] > relative[other][:shared] - BELOW_OTHER_DB
    return loud


def _floor(levels: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(levels), FLOOR_FRAMES)
    floors = [np.percentile(levels[max(at - FLOOR_FRAMES, 0) : at + 2 * FLOOR_FRAMES], 5) for at in starts]
    return np.interp(np.arange(len(levels)), starts + FLOOR_FRAMES / 2, floors)


def _spans(active: np.ndarray, levels: np.ndarray, pause: int) -> Iterator[tuple[int, int]]:
    frames = np.flatnonzero(active)
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > pause) + 1):
        if len(run) < SHORTEST_FRAMES:
            continue
        start, end = max(int(run[0]) - MARGIN_FRAMES, 0), min(int(run[-1]) + MARGIN_FRAMES, len(active) - 1)
        while end - start > LONGEST_FRAMES:
            half = start + LONGEST_FRAMES // 2
            cut = half + int(levels[half : start + LONGEST_FRAMES - FRAME_RATE].argmin())
            yield start, cut
            start = cut
        yield start, end
