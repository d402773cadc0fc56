"""The audio inside a report. Where there can be none, the report says why."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from earwise.apps.reports.listings import data_url
from earwise.audio import decoding, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.segments import Segment
from earwise.core.errors import AudioError, TooLong

AUDIO_SECONDS = 3_600  # in one report, which is about 10 MB
BIT_RATE = 16_000
OPUS_OPTIONS = {"compression_level": "3"}  # It encodes twice as fast as the default of 10.
PAUSE_SECONDS = 0.5  # between turns that have no times in one recording
MARGIN_SECONDS = 0.3  # that are silenced on either side of a turn, whose times may be a little off

IS_MASKED = "it holds a masked number"
HAS_NO_FILE = "the source gives only text"
IS_LOST = "its file cannot be read from here"
IS_FULL = "a report holds at most an hour of audio"


@dataclass(frozen=True)
class Sound:
    """What one player plays: files that are mixed, or turns, or synthesised samples."""

    files: Sequence[str] = ()
    turns: Sequence[Segment] = ()
    synthesised: Path | None = None
    start: float | None = None  # The time in the call at which it starts. If None, turns follow each other.
    silenced: Sequence[tuple[float, float]] = ()  # times in the call
    is_checked: bool = True  # whether all of it has text, in which numbers were looked for
    absence: str | None = None  # why there is nothing to play


class Player(NamedTuple):
    url: str | None
    absence: str | None = None


class Recorder:
    """Encodes sounds as Opus until the report is full, and counts those that it leaves out."""

    def __init__(self) -> None:
        self.absences: Counter[str] = Counter()
        self.asked = self.unchecked = 0  # counts of sounds
        self._seconds_left = float(AUDIO_SECONDS)

    def __call__(self, sound: Sound) -> Player:
        self.asked += 1
        try:
            pieces = [] if sound.absence else self._pieces(sound)
        except TooLong:
            return self._absent(IS_FULL)
        except AudioError, OSError:
            return self._absent(IS_LOST)
        if not pieces:
            return self._absent(sound.absence or HAS_NO_FILE)
        samples = _mixed(pieces, sound)
        self._seconds_left -= len(samples) / SAMPLE_RATE
        self.unchecked += not sound.is_checked
        return Player(data_url("audio/ogg", _opus(samples)))

    def _absent(self, reason: str) -> Player:
        self.absences[reason] += 1
        return Player(None, reason)

    def _pieces(self, sound: Sound) -> list[tuple[float, np.ndarray]]:
        """Samples, each with the second of the player at which they start."""
        if sound.synthesised:
            samples = np.load(sound.synthesised)
            self._check_room(len(samples) / SAMPLE_RATE)
            return [(0, samples)]
        if sound.start is not None:  # A call that cannot fit is not decoded.
            self._check_room(max((turn.end or 0 for turn in sound.turns), default=0) - sound.start)
        if sound.files:
            return [(0, decoding.read(file, max_seconds=self._seconds_left)) for file in sound.files]
        if sound.start is None:
            return self._in_sequence(sound.turns)
        cut = segments.cut(sound.turns)
        return [((sound.turns[index].start or 0) - sound.start, samples) for index, samples in cut]

    def _in_sequence(self, turns: Sequence[Segment]) -> list[tuple[float, np.ndarray]]:
        by_index, seconds = {}, 0.0
        for index, samples in segments.cut(turns):
            self._check_room(seconds := seconds + len(samples) / SAMPLE_RATE + PAUSE_SECONDS)
            by_index[index] = samples
        pieces, seconds = [], 0.0
        for _, samples in sorted(by_index.items()):
            pieces.append((seconds, samples))
            seconds += len(samples) / SAMPLE_RATE + PAUSE_SECONDS
        return pieces

    def _check_room(self, seconds: float) -> None:
        if seconds > self._seconds_left:
            raise TooLong


def _mixed(pieces: list[tuple[float, np.ndarray]], sound: Sound) -> np.ndarray:
    def position(seconds: float) -> int:
        return max(round(seconds * SAMPLE_RATE), 0)

    mix = np.zeros(max(position(start) + len(samples) for start, samples in pieces), np.float32)
    for start, samples in pieces:
        mix[position(start) :][: len(samples)] += samples
    # Every speaker is silenced, since one channel often carries an echo of the other.
    origin = sound.start or 0
    for start, end in sound.silenced:
        mix[position(start - origin - MARGIN_SECONDS) : position(end - origin + MARGIN_SECONDS)] = 0
    mix /= max(float(mix.max()), -float(mix.min()), 1.0)
    return mix


def _opus(samples: np.ndarray) -> bytes:
    packed = io.BytesIO()
    with av.open(packed, "w", format="ogg") as container:
        track = container.add_stream(
            "libopus", SAMPLE_RATE, layout="mono", bit_rate=BIT_RATE, options=OPUS_OPTIONS
        )
        for block in (decoding.as_frame(samples[None], SAMPLE_RATE), None):
            container.mux(track.encode(block))
    return packed.getvalue()
