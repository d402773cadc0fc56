"""Stretches of recordings, cut in one pass over each file, so that memory does not grow with its length."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earwise.audio import decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.errors import AudioError

MAX_TURN_SECONDS = 600
OVERRUN_SECONDS = 0.5  # Times get rounded, so an end may lie this far past the end of its file.


@dataclass(frozen=True)
class Segment:
    """One turn of a conversation: where to hear it, or what was said. Times are in seconds."""

    start: float | None = None  # By default, that of the recording.
    end: float | None = None
    speaker: str | None = None
    channel: int | None = None  # Counted from 0. By default, all channels are mixed.
    text: str | None = None
    audio: decoding.Audio | None = None
    place: str | None = None  # where the user wrote it, for messages

    def problem(self) -> str | None:
        start, end = self.start or 0, self.end
        if not 0 <= start < math.inf:
            return f"it starts at {start:g} s, outside the recording"
        if end is not None and not end > start:
            return f"it ends at {end:g} s, which is not after its start at {start:g} s"
        if end is not None and end - start > MAX_TURN_SECONDS:
            return f"it lasts {end - start:g} s, and the limit is {MAX_TURN_SECONDS}. Times are in seconds"
        return None


def is_placeholder(speaker: str) -> bool:
    """Whether the name is one that turn finding gives, such as "channel 0", and so says nothing of a role."""
    return bool(re.fullmatch(r"(channel|file) \d+", speaker.strip(), re.IGNORECASE))


def cut(segments: Sequence[Segment], sample_rate: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """The number and samples of each segment, in the order in which they are decoded."""
    by_recording: dict[object, list[int]] = {}
    for index, segment in enumerate(segments):
        if problem := segment.problem() or (segment.audio is None and "it has no audio"):
            raise _refusal(segments, index, problem)
        by_recording.setdefault(decoding.path_of(segment.audio) or id(segment.audio), []).append(index)
    for indexes in by_recording.values():
        yield from _cut_recording(segments, indexes, sample_rate)


def _cut_recording(
    segments: Sequence[Segment], indexes: list[int], sample_rate: int | None
) -> Iterator[tuple[int, np.ndarray]]:
    waiting = deque(sorted(indexes, key=lambda index: segments[index].start or 0))
    begun: dict[int, list[np.ndarray]] = {}
    position, audio = 0, segments[indexes[0]].audio
    assert audio is not None
    for chunk in decoding.chunks(audio, sample_rate, segments[indexes[0]].place):
        while waiting and _bounds(segments[waiting[0]])[0] < position + chunk.shape[1]:
            begun[waiting.popleft()] = []
        for index in list(begun):
            segment = segments[index]
            if segment.channel not in (None, *range(len(chunk))):
                cause = f"there is no channel {segment.channel}. The audio has {len(chunk)}, counted from 0"
                raise _refusal(segments, index, cause)
            first, last = _bounds(segment)
            part = chunk[:, max(first - position, 0) : last - position]
            begun[index].append(part.mean(axis=0) if segment.channel is None else part[segment.channel])
            if last <= position + chunk.shape[1]:
                if segment.end is None:
                    raise _refusal(segments, index, f"it lasts over the limit of {MAX_TURN_SECONDS} s")
                yield index, np.concatenate(begun.pop(index))
        position += chunk.shape[1]
        if not waiting and not begun:
            return
    seconds = position / SAMPLE_RATE
    for index in [*begun, *waiting]:
        time = segments[index].end if index in begun else segments[index].start
        if index not in begun or (time or 0) > seconds + OVERRUN_SECONDS:
            raise _refusal(segments, index, f"{time:g} s is past the end of the audio, at {seconds:.2f} s")
        yield index, np.concatenate(begun[index])


def _bounds(segment: Segment) -> tuple[int, int]:
    first = round((segment.start or 0) * SAMPLE_RATE)
    if segment.end is None:
        return first, first + MAX_TURN_SECONDS * SAMPLE_RATE + 1
    return first, max(round(segment.end * SAMPLE_RATE), first + 1)


def _refusal(segments: Sequence[Segment], index: int, cause: str) -> AudioError:
    return AudioError(f"{segments[index].place or f'Turn {index + 1}'}: {cause}.")
