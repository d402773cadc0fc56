"""Commands in live audio."""

from collections.abc import Collection
from dataclasses import replace
from typing import Protocol

import numpy as np

from earwise.audio.activity import MARGIN_BLOCKS
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.detector import BLOCK_RATE
from earwise.audio.spans import Span
from earwise.commands.results import Command, Heard
from earwise.core.labels import fold, letters
from earwise.engine.streams import Stream, to_seconds
from earwise.grammar.near_misses import has_negation
from earwise.grammar.phrasebook import Phrasebook

PAUSE_SECONDS, LONGEST_SECONDS = 1.2, 28
MARGIN_SECONDS = 1.2  # for the weak sounds at either end
SECOND_CHANCE = 2  # Speech that is not understood may go on after a pause this many times as long.
SURELY_SPEECH = 4.5  # The log-odds that sound must reach to be reported as not understood.
EARLY_PAUSE_BLOCKS = 7  # after which a sentence that cannot go on is answered
BETWEEN_COMMANDS_BLOCKS = 4  # the shortest pause at which speech is tried as two commands
LONGEST_NEGATION_SECONDS = 1


class Listener(Protocol):
    """What a stream needs of its model."""

    intents: list[str]
    phrasebook: Phrasebook

    def predict(
        self, audio: np.ndarray, sample_rate: int, /, *, intents: Collection[str] | None, transcribe: bool
    ) -> Command: ...

    def checked_intents(self, intents: Collection[str] | None) -> frozenset[str] | None: ...


class CommandStream(Stream[Heard]):
    """`model` and `intents` may be assigned while the stream is open, and hold from its next result."""

    def __init__(
        self,
        model: Listener,
        sample_rate: int,
        channels: int,
        pause: float | None,
        intents: Collection[str] | None = None,
        transcribe: bool = False,
    ) -> None:
        self._answers_early = pause is None
        pause = PAUSE_SECONDS if pause is None else pause
        super().__init__(sample_rate, channels, 1, pause, MARGIN_SECONDS, LONGEST_SECONDS)
        self.model, self._intents, self._transcribe = model, model.checked_intents(intents), transcribe
        self._held: tuple[Span, Heard] | None = None
        self._unfinished: Heard | None = None  # the last sentence that was understood but could go on
        self._answered_until = -self._pause  # the block up to which an early answer took the audio

    @property
    def intents(self) -> frozenset[str] | None:
        """The only intents that are understood, or None for all."""
        return self._intents

    @intents.setter
    def intents(self, names: Collection[str] | None) -> None:
        self._intents = self.model.checked_intents(names)

    def reset(self) -> None:
        super().reset()
        self._held = None

    def _is_over(self, span: Span) -> bool:
        """A clatter does not restart the pause. It would delay the answer, and join the next command."""
        is_quiet = self._scored - span.end >= min(self._pause, 2 * MARGIN_BLOCKS)
        return is_quiet and self._scored - (span.likely_end or span.end) >= self._pause

    def _paused(self, span: Span) -> list[Heard]:
        """A sentence that the grammar cannot continue needs no long pause to show that it is over."""
        if not self._answers_early or self._held or self._scored - span.end != EARLY_PAUSE_BLOCKS:
            return []
        if self._sound_resumes():
            return []
        heard = self._hear(span.start, span.end)
        if not heard.understood or not (text := heard.text):
            return []
        earlier = self._unfinished
        if earlier and (earlier.start, earlier.text) == (heard.start, text):
            # The sound since then has added no word, so it counts as a part of the pause.
            if to_seconds(self._scored - self._pause) < earlier.end:
                return []
            heard = replace(heard, end=earlier.end)
        elif self.model.phrasebook.can_go_on(text, self._wanted()):
            self._unfinished = heard
            return []
        self._answered_until = self._scored
        return [heard]

    def _ended(self, track: int, span: Span, is_final: bool) -> list[Heard]:
        """What follows a piece that was not understood is tried as its second half, and then alone."""
        if self._held and span.end - self._held[0].start < self._longest:
            joined = self._hear(self._held[0].start, span.end)
            if joined.understood or (span.peak >= SURELY_SPEECH and self._may_negate(self._held[0])):
                self._held = None
                return [joined]
        alone = self._hear(span.start, span.end)
        if not alone.understood and (span.peak < SURELY_SPEECH or self._says_nothing(span)):
            return []
        if alone.understood and self._held and self._may_negate(self._held[0]):
            return self._given_up()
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

    def _may_negate(self, span: Span) -> bool:
        """Whether speech is a "don't", whose pause must not free the command after it."""
        text = self._hear(span.start, span.end, transcribe=True).text
        if text is None:  # The model has no recogniser to tell.
            return span.end - span.start <= LONGEST_NEGATION_SECONDS * BLOCK_RATE
        return has_negation(text, self.model.phrasebook.grammar.language)

    def _says_nothing(self, span: Span) -> bool:
        """Whether a sound has no words, or is only the "please" of a command that was answered early."""
        if (text := self._hear(span.start, span.end, transcribe=True).text) is None:
            return False
        is_afterword = span.start - self._answered_until < self._pause
        skip_words = self.model.phrasebook.grammar.skip_words if is_afterword else ()
        return letters(text) in ("", *map(letters, skip_words))

    def _as_two(self, span: Span) -> list[Heard]:
        """Noise or haste can join two commands. Both must be understood, or a "don't" could be cut off."""
        if len(span.gap) < BETWEEN_COMMANDS_BLOCKS:
            return []
        first = self._hear(span.start, span.gap.start, after=len(span.gap) // 2)
        second = self._hear(span.gap.stop, span.end, before=len(span.gap) // 2) if first.understood else first
        return [first, second] if second.understood else []

    def _wanted(self) -> frozenset[str] | None:
        """A newer model may lack some of the stream's intents."""
        known = set(map(fold, self.model.intents))
        return self._intents and self.model.checked_intents(
            [name for name in self._intents if fold(name) in known]
        )

    def _hear(self, start: int, end: int, before: int = 0, after: int = 0, transcribe: bool = False) -> Heard:
        first = max(start - (before or self._margin), self._answered_until)
        samples, transcribe = (
            self._cut(0, first, end + (after or self._margin)),
            transcribe or self._transcribe,
        )
        command = self.model.predict(samples, SAMPLE_RATE, intents=self._wanted(), transcribe=transcribe)
        return Heard(**vars(command), start=to_seconds(start), end=to_seconds(end))
