"""Live audio in, and results with their times out."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from earwise.audio import decoding, detector
from earwise.audio.decoding import MAX_CHANNELS
from earwise.audio.detector import BLOCK_RATE, BLOCK_SAMPLES, LOOKAHEAD_BLOCKS, Detector
from earwise.audio.spans import Span, Tracker
from earwise.audio.turn_finding import BELOW_OTHER_DB
from earwise.core.errors import SettingsError

Chunk = np.ndarray | bytes

MAX_PAUSE_SECONDS = 10
RESUMING_DB, RECENT_BLOCKS = 12, 3  # Sound resumes where it is so much louder than the last blocks.
# For each block. The detector's score outlasts a short pause, so the levels that tell an echo must too.
RELEASE_DB = 3


class Stream[Result](ABC):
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
        kept_blocks = self._margin + self._longest + self._pause + LOOKAHEAD_BLOCKS
        self._past: deque[np.ndarray] = deque(maxlen=kept_blocks)
        self._unscored: deque[list[float]] = deque()  # the levels of the blocks within the look-ahead
        self._peaks = [-np.inf] * tracks  # the level of each track, which falls no faster than RELEASE_DB
        self._detector, self._trackers = Detector(tracks), [Tracker() for _ in range(tracks)]

    @property
    def in_speech(self) -> bool:
        """Whether speech has started and its end has not yet been found."""
        return any(tracker.span for tracker in self._trackers)

    @property
    def _scored(self) -> int:
        """The clock of the detector's scores, in blocks."""
        return self._now - len(self._unscored)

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
        for track, tracker in enumerate(self._trackers):
            if span := tracker.take():
                if span.end == self._scored:  # It was still going on.
                    span.end = self._now
                results += self._ended(track, span, is_final=True)
        results += self._given_up()
        self._forget_speech()
        return results

    def pause(self) -> list[Result]:
        """Flush, then drop all audio until `resume`. The clock runs on."""
        self.paused = True
        return self.flush()

    def resume(self) -> None:
        self.paused = False

    def reset(self) -> None:
        """Forget what has been said so far, with no result. The clock runs on."""
        self._forget_speech()
        self._detector = Detector(self._tracks)

    def _forget_speech(self) -> None:
        self._past.clear()
        self._unscored.clear()
        self._peaks = [-np.inf] * self._tracks
        self._trackers = [Tracker() for _ in self._trackers]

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
        for block in blocks:  # One at a time, so that not even rounding depends on the chunks.
            yield from self._step(block.copy())

    def _step(self, block: np.ndarray) -> Iterator[Result]:
        power = detector.spectra(block)
        scores = self._detector(power)[:, 0].tolist()
        self._past.append(block)
        self._unscored.append(detector.levels_db(power)[:, 0].tolist())
        self._now += 1
        if len(self._unscored) <= LOOKAHEAD_BLOCKS:
            return
        levels, scored = self._unscored.popleft(), self._scored
        self._peaks = [max(level, peak - RELEASE_DB) for level, peak in zip(levels, self._peaks, strict=True)]
        for track, tracker in enumerate(self._trackers):
            is_echo = self._peaks[track] < max(self._peaks) - BELOW_OTHER_DB
            tracker.step(scored - 1, -np.inf if is_echo else scores[track])
            if not (span := tracker.span):
                yield from self._quiet()
            elif self._is_over(span) or scored - span.start >= self._longest:
                tracker.take()
                yield from self._ended(track, span, is_final=False)
            elif early := self._paused(span):
                tracker.take()
                yield from early

    def _sound_resumes(self) -> bool:
        """Whether the first track is already louder again in the blocks that wait for their scores."""
        start = len(self._past) - len(self._unscored)
        pause = np.concatenate(
            [block[0] for block in islice(self._past, max(start - RECENT_BLOCKS, 0), start)]
        )
        quiet = detector.levels_db(detector.spectra(pause)).mean()
        return bool(max(levels[0] for levels in self._unscored) > quiet + RESUMING_DB)

    def _cut(self, track: int, start: int, end: int) -> np.ndarray:
        first = self._now - len(self._past)
        blocks = islice(self._past, max(start - first, 0), max(end - first, 0))
        return np.concatenate([np.zeros(1, np.float32), *(block[track] for block in blocks)])

    @abstractmethod
    def _ended(self, track: int, span: Span, is_final: bool) -> list[Result]: ...

    def _is_over(self, span: Span) -> bool:
        return self._scored - span.end >= self._pause

    def _paused(self, span: Span) -> list[Result]:
        """Called for each block of a span before its pause is over. A result ends the span."""
        return []

    def _quiet(self) -> list[Result]:
        """Called for each block outside speech."""
        return []

    def _given_up(self) -> list[Result]:
        """Any result that was held back in case more speech would change it."""
        return []


def to_seconds(block: int) -> float:
    return round(block / BLOCK_RATE, 3)
