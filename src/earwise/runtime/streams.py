"""Live audio in, and results with their times out."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from earwise.audio import decoding
from earwise.audio.decoding import MAX_CHANNELS, SAMPLE_RATE
from earwise.audio.endpoints import BLOCK_RATE, BLOCK_SAMPLES, Detector, Span, measure
from earwise.audio.turn_finding import BELOW_OTHER_DB
from earwise.errors import SettingsError
from earwise.runtime.results import Command, Heard, Turn

Result = TypeVar("Result")
Chunk = np.ndarray | bytes

MAX_PAUSE_SECONDS = 10
COMMAND_PAUSE_SECONDS, TURN_PAUSE_SECONDS = 1.2, 0.7
SECOND_CHANCE = 2  # Speech that is not understood may go on after a pause this many times as long.
BETWEEN_COMMANDS_BLOCKS = 12  # the shortest pause at which speech is tried as two commands
LONGEST_COMMAND_SECONDS, LONGEST_TURN_SECONDS = 28, 120
COMMAND_MARGIN_SECONDS, TURN_MARGIN_SECONDS = 1.2, 0.2  # for the weak sounds at either end


class Stream(ABC, Generic[Result]):
    """Results do not depend on how the audio is cut into chunks. A stream belongs to one thread at a time."""

    def __init__(
        self, sample_rate: int, channels: int, tracks: int, pause: float, margin: float, longest: float
    ) -> None:
        if not 1 <= channels <= MAX_CHANNELS:
            raise SettingsError(f"A stream has 1 to {MAX_CHANNELS} channels, not {channels}.")
        if not 0.1 <= pause <= MAX_PAUSE_SECONDS:
            raise SettingsError(f"The pause is between 0.1 and {MAX_PAUSE_SECONDS} s, not {pause}.")
        with decoding.explained("stream"):
            self._resampler = decoding.Resampler(sample_rate)
        self.channels, self.paused, self._tracks = channels, False, tracks
        margin = min(margin, pause)  # More would reach into the speech before.
        self._pause, self._margin, self._longest = (round(s * BLOCK_RATE) for s in (pause, margin, longest))
        self._odd_bytes, self._rest = b"", np.zeros((tracks, 0), np.float32)
        self._now = 0  # in blocks
        self._past: deque[np.ndarray] = deque(maxlen=self._margin + self._longest + self._pause)
        self._detectors = [Detector() for _ in range(tracks)]

    @property
    def in_speech(self) -> bool:
        """Whether speech has started and its end has not yet been found."""
        return any(detector.span for detector in self._detectors)

    def feed(self, chunk: Chunk, sample_rate: int | None = None) -> list[Result]:
        """Take an array, [samples] or [samples, channels], or 16-bit little-endian bytes.

        Gives the results that it completes. A `sample_rate` holds from this chunk on.
        """
        with decoding.explained("stream"):
            samples, blocks = self._floats(chunk), []
            if sample_rate not in (None, self._resampler.sample_rate):
                earlier, self._resampler = self._resampler, decoding.Resampler(sample_rate)
                blocks += earlier(None)
            blocks += self._resampler(samples)
        return [result for block in blocks for result in self._take(block)]

    def listen(self, chunks: Iterable[Chunk]) -> Iterator[Result]:
        """Feed every chunk, and flush at the end."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.flush()

    def flush(self) -> list[Result]:
        """End the speech in progress here, without waiting for a pause."""
        results = []
        for track, detector in enumerate(self._detectors):
            results += self._ended(track, detector.span, is_final=True) if detector.span else []
            detector.span = None
        results += self._given_up()
        self._past.clear()
        return results

    def pause(self) -> list[Result]:
        """Flush, then drop all audio until `resume`. The clock runs on."""
        self.paused = True
        return self.flush()

    def resume(self) -> None:
        self.paused = False

    def reset(self) -> None:
        """Forget what has been said so far, with no result. The clock runs on."""
        self._past.clear()
        self._detectors = [Detector() for _ in self._detectors]

    def _floats(self, chunk: Chunk) -> np.ndarray:
        if isinstance(chunk, bytes | bytearray | memoryview):
            raw = self._odd_bytes + bytes(chunk)
            whole = len(raw) - len(raw) % (2 * self.channels)
            chunk, self._odd_bytes = np.frombuffer(raw[:whole], "<i2").reshape(-1, self.channels), raw[whole:]
        samples = decoding.as_floats(np.asarray(chunk))
        decoding.check_finite(samples)
        if len(samples) == self._tracks:
            return samples
        if self._tracks > 1:
            raise ValueError(f"{self._tracks} speakers are named, and the audio has {len(samples)} channels")
        return samples.mean(axis=0, keepdims=True)

    def _take(self, samples: np.ndarray) -> Iterator[Result]:
        samples = np.concatenate([self._rest, samples], axis=1)
        count = samples.shape[1] // BLOCK_SAMPLES
        blocks = (
            samples[:, : count * BLOCK_SAMPLES].reshape(self._tracks, count, BLOCK_SAMPLES).swapaxes(0, 1)
        )
        self._rest = samples[:, count * BLOCK_SAMPLES :].copy()
        if self.paused or not count:
            self._now += count
            return
        levels, needed = measure(blocks)
        needed[levels < levels.max(axis=1, keepdims=True) - BELOW_OTHER_DB] = np.inf
        for block, own_levels, own_needed in zip(blocks, levels.tolist(), needed.tolist(), strict=True):
            self._past.append(block.copy())
            self._now += 1
            for track, detector in enumerate(self._detectors):
                detector.step(self._now - 1, own_levels[track], own_needed[track])
                if not (span := detector.span):
                    yield from self._quiet()
                elif self._now - span.end >= self._pause or self._now - span.start >= self._longest:
                    detector.span = None
                    yield from self._ended(track, span, is_final=False)

    def _cut(self, track: int, start: int, end: int) -> np.ndarray:
        first = self._now - len(self._past)
        blocks = islice(self._past, max(start - first, 0), max(end - first, 0))
        return np.concatenate([np.zeros(1, np.float32), *(block[track] for block in blocks)])

    @abstractmethod
    def _ended(self, track: int, span: Span, is_final: bool) -> list[Result]: ...

    def _quiet(self) -> list[Result]:
        """Called for each block outside speech."""
        return []

    def _given_up(self) -> list[Result]:
        """Any result that was held back in case more speech would change it."""
        return []


class CommandStream(Stream[Heard]):
    def __init__(
        self,
        predict: Callable[[np.ndarray, int], Command],
        may_be_speech: Callable[[np.ndarray], bool],
        sample_rate: int,
        channels: int,
        pause: float | None,
    ) -> None:
        pause = COMMAND_PAUSE_SECONDS if pause is None else pause
        super().__init__(sample_rate, channels, 1, pause, COMMAND_MARGIN_SECONDS, LONGEST_COMMAND_SECONDS)
        self._predict, self._may_be_speech = predict, may_be_speech
        self._held: tuple[Span, Heard] | None = None

    def reset(self) -> None:
        super().reset()
        self._held = None

    def _ended(self, track: int, span: Span, is_final: bool) -> list[Heard]:
        """What follows a piece that was not understood is tried as its second half, and then alone."""
        if self._held and span.end - self._held[0].start < self._longest:
            joined = self._hear(self._held[0].start, span.end)
            if joined.understood:
                self._held = None
                return [joined]
        alone = self._hear(span.start, span.end)
        if not alone.understood and not self._may_be_speech(self._around(span.start, span.end)):
            return []
        earlier = self._given_up()
        if not alone.understood and (both := self._as_two(span)):
            return [*earlier, *both]
        if alone.understood or is_final:
            return [*earlier, alone]
        self._held = span, alone
        return earlier

    def _quiet(self) -> list[Heard]:
        is_over = self._held and self._now - self._held[0].end >= SECOND_CHANCE * self._pause
        return self._given_up() if is_over else []

    def _given_up(self) -> list[Heard]:
        held, self._held = self._held, None
        return [held[1]] if held else []

    def _as_two(self, span: Span) -> list[Heard]:
        """Noise or haste can join two commands. Both must be understood, or a "don't" could be cut off."""
        if len(span.gap) < BETWEEN_COMMANDS_BLOCKS:
            return []
        first = self._hear(span.start, span.gap.start, after=len(span.gap) // 2)
        second = self._hear(span.gap.stop, span.end, before=len(span.gap) // 2) if first.understood else first
        return [first, second] if second.understood else []

    def _around(self, start: int, end: int, before: int = 0, after: int = 0) -> np.ndarray:
        return self._cut(0, start - (before or self._margin), end + (after or self._margin))

    def _hear(self, start: int, end: int, before: int = 0, after: int = 0) -> Heard:
        command = self._predict(self._around(start, end, before, after), SAMPLE_RATE)
        return Heard(**vars(command), start=_seconds(start), end=_seconds(end))


class CallStream(Stream[Turn]):
    """With `speakers`, each channel is one of them. Without, the channels are mixed."""

    def __init__(
        self,
        begin: Callable[[], Callable[..., Turn]],  # Opens a conversation, and gives what adds a turn to it.
        sample_rate: int,
        channels: int | None,
        pause: float | None,
        speakers: Sequence[str] | None,
    ) -> None:
        self._speakers: Sequence[str | None] = speakers or [None]
        tracks, pause = len(self._speakers), TURN_PAUSE_SECONDS if pause is None else pause
        if speakers and channels not in (None, tracks):
            raise SettingsError(f"{tracks} speakers are named for {channels} channels.")
        channels = tracks if channels is None else channels
        super().__init__(sample_rate, channels, tracks, pause, TURN_MARGIN_SECONDS, LONGEST_TURN_SECONDS)
        self._begin, self._add = begin, begin()

    def reset(self) -> None:
        """Start a new call. The clock runs on."""
        super().reset()
        self._add = self._begin()

    def _ended(self, track: int, span: Span, is_final: bool) -> list[Turn]:
        samples, speaker = (
            self._cut(track, span.start - self._margin, span.end + self._margin),
            self._speakers[track],
        )
        start, end = _seconds(span.start), _seconds(span.end)
        return [self._add(samples, SAMPLE_RATE, speaker=speaker, start=start, end=end)]


def _seconds(block: int) -> float:
    return round(block / BLOCK_RATE, 3)
