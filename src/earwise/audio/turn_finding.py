"""Finds the turns of a raw call, by the voice activity of each channel."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earwise.audio import decoding, detector, spans
from earwise.audio.detector import BLOCK_RATE, BLOCK_SAMPLES
from earwise.audio.segments import Segment
from earwise.core.errors import AudioError

log = logging.getLogger(__name__)

MAX_SECONDS = 24 * 3600
SAME_SOUND = 0.9  # Channels that correlate more than this hold the same voices.
BELOW_SPEECH_DB = 25  # What is this far under a channel's speaker is someone else in the room.
BELOW_OTHER_DB = 18  # What is this far under the other speaker is their echo.
SILENT_DB = -40  # about -80 dB of full scale
PAUSE_BLOCKS = 20  # 0.64 s, which ends a turn
MONO_PAUSE_BLOCKS = 17  # On one channel, a pause is the only sign of a new speaker.
MARGIN_BLOCKS = 3
LONGEST_BLOCKS = round(120 * BLOCK_RATE)


@dataclass(frozen=True)
class Track:
    """One channel, or several that sound alike."""

    audio: decoding.Audio
    channel: int | None
    levels: np.ndarray  # in dB, for each block
    scores: np.ndarray  # the log-odds of speech, for each block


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
    scores = _speaker_scores(tracks)
    is_shared = not speakers and sum(bool(spans.find(row, PAUSE_BLOCKS)) for row in scores) < 2
    turns = [
        Segment(
            round(start / BLOCK_RATE, 3),
            round(end / BLOCK_RATE, 3),
            speakers[index] if speakers else None if is_shared else f"{kind} {index}",
            track.channel,
            audio=track.audio,
        )
        for index, (track, row) in enumerate(zip(tracks, scores, strict=True))
        for start, end in _turns(row, track.levels, MONO_PAUSE_BLOCKS if is_shared else PAUSE_BLOCKS)
    ]
    return sorted(turns, key=lambda turn: turn.start or 0)


def is_mono(audio: decoding.Audio) -> bool:
    return len(next(decoding.chunks(audio))) == 1 or len(_tracks(audio, None, False, MAX_SECONDS)) == 1


def _tracks(audio: decoding.Audio, sample_rate: int | None, mixed: bool, max_seconds: float) -> list[Track]:
    """The mix of the channels is followed beside them, since only the end shows whether they sound alike."""
    levels, scores, products = [], [], np.zeros(1)
    follower: detector.Detector | None = None
    for chunk in _whole_blocks(decoding.chunks(audio, sample_rate, max_seconds=max_seconds)):
        products = products + np.einsum("as,bs->ab", chunk, chunk)
        power = detector.spectra(chunk)
        mix = power.mean(axis=0, keepdims=True)
        power = mix if mixed or len(power) == 1 else np.concatenate([mix, power])
        follower = follower or detector.Detector(len(power))
        levels.append(detector.levels_db(power))
        scores.append(follower(power))
    late = detector.LOOKAHEAD_BLOCKS
    rows = zip(
        np.concatenate(levels, axis=1)[:, :-late], np.concatenate(scores, axis=1)[:, late:], strict=True
    )
    together, *apart = (Track(audio, n - 1 if n else None, *row) for n, row in enumerate(rows))
    scale = np.sqrt(products.diagonal())
    sound_alike = (products >= SAME_SOUND * np.outer(scale, scale) + 1e-12).all()
    return apart if apart and not sound_alike else [together]


def _whole_blocks(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The chunks with no DC offset, cut at the ends of blocks, and then silence for the look-ahead."""
    rest = None
    for chunk in chunks:
        chunk = chunk - chunk.mean(axis=1, keepdims=True)
        chunk = chunk if rest is None else np.concatenate([rest, chunk], axis=1)
        whole, rest = np.split(chunk, [chunk.shape[1] // BLOCK_SAMPLES * BLOCK_SAMPLES], axis=1)
        yield whole
    assert rest is not None
    yield np.pad(rest, ((0, 0), (0, detector.LOOKAHEAD_BLOCKS * BLOCK_SAMPLES)))


def _speaker_scores(tracks: list[Track]) -> list[np.ndarray]:
    """The scores of each track, with those of echoes and of distant voices ruled out."""
    relative, scores = [], []
    for track in tracks:
        is_speech = (track.scores > spans.THRESHOLD) & (track.levels > SILENT_DB)
        speech_db = np.percentile(track.levels[is_speech], 90) if is_speech.any() else np.inf
        relative.append(track.levels - speech_db)
        scores.append(np.where(relative[-1] > -BELOW_SPEECH_DB, track.scores, -np.inf))
    for index, row in enumerate(scores):
        for other in set(range(len(tracks))) - {index}:
            shared = min(len(row), len(relative[other]))
            row[:shared][relative[index][:shared] < relative[other][:shared] - BELOW_OTHER_DB] = -np.inf
    return scores


def _turns(scores: np.ndarray, levels: np.ndarray, pause_blocks: int) -> Iterator[tuple[int, int]]:
    for span in spans.find(scores, pause_blocks):
        start, end = max(span.start - MARGIN_BLOCKS, 0), min(span.end + MARGIN_BLOCKS, len(scores))
        while end - start > LONGEST_BLOCKS:
            half = start + LONGEST_BLOCKS // 2
            cut = half + int(levels[half : start + LONGEST_BLOCKS - round(BLOCK_RATE)].argmin())
            yield start, cut
            start = cut
        yield start, end
