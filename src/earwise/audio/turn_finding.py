"""Finds the turns of a raw call, by the voice activity of each channel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from earwise.audio import decoding, detector, hold, segments, spans
from earwise.audio.detector import BLOCK_RATE, BLOCK_SAMPLES
from earwise.audio.segments import Segment
from earwise.audio.voiceprints import Comparer, Voiceprint
from earwise.core.errors import AudioError

MAX_SECONDS = 24 * 3600
SAME_SOUND = 0.9  # Channels that correlate more than this hold the same voices.
BELOW_SPEECH_DB = 25  # What is this far under a channel's speaker is someone else in the room.
BELOW_OTHER_DB = 18  # What is this far under the other speaker is their echo.
SILENT_DB = -40  # about -80 dB of full scale
PAUSE_BLOCKS = 20  # 0.64 s, which ends a turn
CHANGE_PAUSE_BLOCKS = 4  # 0.13 s. On one channel, a turn also ends at such a pause if the voice changes.
OTHER_VOICE = -2.0  # in log-odds of the same voice
LEAST_PEAK = 4.0  # in log-odds. A sound that never scores this high is a noise.
MARGIN_BLOCKS = 3
LONGEST_BLOCKS = round(120 * BLOCK_RATE)


@dataclass(frozen=True)
class Track:
    """One channel, or several that sound alike."""

    audio: decoding.Audio
    channel: int | None
    levels: np.ndarray  # in dB, for each block
    scores: np.ndarray  # the log-odds of speech, for each block
    steadiness: np.ndarray  # [blocks, hold.LAGS]


@dataclass(frozen=True)
class Scan:
    """What a call holds, before any model has heard it."""

    turns: list[Segment]  # in order. On a channel that the speakers share, they have no speaker.
    voiceprints: list[Voiceprint] | None  # of each turn, on a shared channel
    is_hold: np.ndarray  # for each block, on any channel


def find(
    recordings: Sequence[decoding.Audio],
    sample_rate: int | None = None,
    speakers: Sequence[str] | None = None,
    max_seconds: float = MAX_SECONDS,
) -> list[Segment]:
    """The turns of one call, in order."""
    return scan(recordings, sample_rate, speakers, max_seconds).turns


def scan(
    recordings: Sequence[decoding.Audio],
    sample_rate: int | None = None,
    speakers: Sequence[str] | None = None,
    max_seconds: float = MAX_SECONDS,
) -> Scan:
    """`speakers` names each channel, or each of several recordings."""
    mixed = len(recordings) > 1
    tracks = [track for audio in recordings for track in _tracks(audio, sample_rate, mixed, max_seconds)]
    name, kind = decoding.path_of(recordings[0]) or "audio", "file" if len(recordings) > 1 else "channel"
    if speakers and len(tracks) == 1 < len(speakers):
        speakers = None
    if speakers and len(speakers) != len(tracks):
        raise AudioError(f"{name}: {len(speakers)} speakers are named for {len(tracks)} {kind}s.")
    holds = _holds(tracks)
    scores = _speaker_scores(tracks, holds)
    is_hold = np.zeros(max(map(len, holds)), bool)
    for row in holds:
        is_hold[: len(row)] |= row
    found = [[span for span in spans.find(row, PAUSE_BLOCKS) if span.peak >= LEAST_PEAK] for row in scores]
    speaking = [index for index, row in enumerate(found) if row]
    if not speakers and len(speaking) == 1:
        [index] = speaking
        return Scan(*_by_voice(tracks[index], scores[index], found[index], sample_rate), is_hold)
    turns = [
        _segment(track, start, end, speakers[index] if speakers else f"{kind} {index}")
        for index, (track, row) in enumerate(zip(tracks, found, strict=True))
        for span in row
        for start, end in _bounded(span.start - MARGIN_BLOCKS, span.end + MARGIN_BLOCKS, track.levels)
    ]
    return Scan(sorted(turns, key=lambda turn: turn.start or 0), None, is_hold)


def is_mono(audio: decoding.Audio) -> bool:
    return len(next(decoding.chunks(audio))) == 1 or len(_tracks(audio, None, False, MAX_SECONDS)) == 1


def _tracks(audio: decoding.Audio, sample_rate: int | None, mixed: bool, max_seconds: float) -> list[Track]:
    """The mix of the channels is followed beside them, since only the end shows whether they sound alike."""
    levels, scores, steadiness, products = [], [], [], np.zeros(1)
    followers: tuple[detector.Detector, hold.Steadiness] | None = None
    for chunk in _whole_blocks(decoding.chunks(audio, sample_rate, max_seconds=max_seconds)):
        products = products + np.einsum("as,bs->ab", chunk, chunk)
        power = detector.spectra(chunk)
        mix = power.mean(axis=0, keepdims=True)
        power = mix if mixed or len(power) == 1 else np.concatenate([mix, power])
        followers = followers or (detector.Detector(len(power)), hold.Steadiness(len(power)))
        levels.append(detector.levels_db(power))
        scores.append(followers[0](power))
        steadiness.append(followers[1](power))
    late = detector.LOOKAHEAD_BLOCKS
    rows = zip(
        np.concatenate(levels, axis=1)[:, :-late],
        np.concatenate(scores, axis=1)[:, late:],
        np.concatenate(steadiness, axis=1)[:, :-late],
        strict=True,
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


def _speech_db(track: Track, is_candidate: np.ndarray) -> float:
    is_speech = is_candidate & (track.levels > SILENT_DB)
    return float(np.percentile(track.levels[is_speech], 90)) if is_speech.any() else np.inf


def _holds(tracks: list[Track]) -> list[np.ndarray]:
    """Music far under the quieter speaker is only a background."""
    speech_db = min(_speech_db(track, track.scores > hold.CLEAR_SPEECH) for track in tracks)
    least_db = max(speech_db - BELOW_SPEECH_DB if speech_db < np.inf else -np.inf, SILENT_DB)
    return [hold.find(track.steadiness, track.levels, track.scores, least_db) for track in tracks]


def _speaker_scores(tracks: list[Track], holds: list[np.ndarray]) -> list[np.ndarray]:
    """The scores of each track, with those of hold music, of echoes and of distant voices ruled out."""
    relative, scores = [], []
    for track, is_hold in zip(tracks, holds, strict=True):
        speech_db = _speech_db(track, (track.scores > spans.THRESHOLD) & ~is_hold)
        relative.append(np.where(is_hold, -np.inf, track.levels - speech_db))
        scores.append(np.where(relative[-1] > -BELOW_SPEECH_DB, track.scores, -np.inf))
    for index, row in enumerate(scores):
        for other in set(range(len(tracks))) - {index}:
            shared = min(len(row), len(relative[other]))
            row[:shared][relative[index][:shared] < relative[other][:shared] - BELOW_OTHER_DB] = -np.inf
    return scores


def _by_voice(
    track: Track, scores: np.ndarray, found: list[spans.Span], sample_rate: int | None
) -> tuple[list[Segment], list[Voiceprint]]:
    """Cuts the speech of a shared channel at every short pause, and joins the pieces of one voice."""
    pieces = [
        bounds
        for span in found
        for part in spans.find(scores[span.start : span.end], CHANGE_PAUSE_BLOCKS)
        for bounds in _bounded(span.start + part.start, span.start + part.end, track.levels)
    ]
    heard = segments.cut([_segment(track, *bounds) for bounds in pieces], sample_rate)
    prints = [voice for _, voice in sorted((index, Voiceprint.of(samples)) for index, samples in heard)]
    compare, joined, voices = Comparer(prints), pieces[:1], prints[:1]
    for (start, end), voice in zip(pieces[1:], prints[1:], strict=True):
        is_near = start - joined[-1][1] < PAUSE_BLOCKS and end - joined[-1][0] <= LONGEST_BLOCKS
        if is_near and compare(voice, voices[-1:])[0] > OTHER_VOICE:
            joined[-1], voices[-1] = (joined[-1][0], end), voices[-1] + voice
        else:
            joined.append((start, end))
            voices.append(voice)
    # A margin reaches at most halfway to the next turn.
    limits = [0, *((before[1] + after[0]) // 2 for before, after in pairwise(joined)), len(scores)]
    turns = [
        _segment(track, max(start - MARGIN_BLOCKS, first), min(end + MARGIN_BLOCKS, last))
        for (start, end), (first, last) in zip(joined, pairwise(limits), strict=True)
    ]
    return turns, voices


def _bounded(start: int, end: int, levels: np.ndarray) -> Iterator[tuple[int, int]]:
    """The stretch within the track, cut at its quietest moments if it is too long for one turn."""
    start, end = max(start, 0), min(end, len(levels))
    while end - start > LONGEST_BLOCKS:
        half = start + LONGEST_BLOCKS // 2
        cut = half + int(levels[half : start + LONGEST_BLOCKS - round(BLOCK_RATE)].argmin())
        yield start, cut
        start = cut
    yield start, end


def _segment(track: Track, start: int, end: int, speaker: str | None = None) -> Segment:
    seconds = round(start / BLOCK_RATE, 3), round(end / BLOCK_RATE, 3)
    return Segment(*seconds, speaker, track.channel, audio=track.audio)
