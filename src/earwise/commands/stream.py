"""Commands in live audio."""

from collections.abc import Callable

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.spans import Span
from earwise.commands.results import Command, Heard
from earwise.engine.streams import Stream, to_seconds

PAUSE_SECONDS, LONGEST_SECONDS = 1.2, 28
MARGIN_SECONDS = 1.2  # for the weak sounds at either end
SECOND_CHANCE = 2  # Speech that is not understood may go on after a pause this many times as long.
SURELY_SPEECH = 4.5  # The log-odds that sound must reach to be reported as not understood.
BETWEEN_COMMANDS_BLOCKS = 12  # the shortest pause at which speech is tried as two commands


class CommandStream(Stream[Heard]):
    def __init__(
        self,
        predict: Callable[[np.ndarray, int], Command],
        sample_rate: int,
        channels: int,
        pause: float | None,
    ) -> None:
        pause = PAUSE_SECONDS if pause is None else pause
        super().__init__(sample_rate, channels, 1, pause, MARGIN_SECONDS, LONGEST_SECONDS)
        self._predict = predict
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
        if not alone.understood and span.peak < SURELY_SPEECH:
            return []
        earlier = self._given_up()
        if not alone.understood and (both := self._as_two(span)):
            return [*earlier, *both]
        if alone.understood or is_final:
            return [*earlier, alone]
        self._held = span, alone
        return earlier

    def _quiet(self) -> list[Heard]:
        is_over = self._held and self._scored - self._held[0].end >= SECOND_CHANCE * self._pause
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

    def _hear(self, start: int, end: int, before: int = 0, after: int = 0) -> Heard:
        samples = self._cut(0, start - (before or self._margin), end + (after or self._margin))
        command = self._predict(samples, SAMPLE_RATE)
        return Heard(**vars(command), start=to_seconds(start), end=to_seconds(end))
