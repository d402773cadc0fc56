"""The turns of a live call."""

from collections.abc import Callable, Sequence

import numpy as np

from earwise.audio import detector, hold, spans, turn_finding
from earwise.audio.segments import Segment
from earwise.audio.spans import Span
from earwise.conversations.conversation import Conversation
from earwise.conversations.results import Turn
from earwise.core.errors import SettingsError
from earwise.engine.streams import Stream, to_seconds

PAUSE_SECONDS, LONGEST_SECONDS = 0.7, 120
MARGIN_SECONDS = 0.1  # for the weak sounds at either end
LEVEL_MEMORY = 0.9  # of a speaker's level, from one turn to the next


class CallStream(Stream[Turn]):
    """With `speakers`, each channel is one of them. Without, the channels are mixed."""

    def __init__(
        self,
        begin: Callable[[], Conversation],
        sample_rate: int,
        channels: int | None,
        pause: float | None,
        speakers: Sequence[str] | None,
    ) -> None:
        self._speakers: Sequence[str | None] = speakers or [None]
        tracks, pause = len(self._speakers), PAUSE_SECONDS if pause is None else pause
        if speakers and channels not in (None, tracks):
            raise SettingsError(f"{tracks} speakers are named for {channels} channels.")
        channels = tracks if channels is None else channels
        super().__init__(sample_rate, channels, tracks, pause, MARGIN_SECONDS, LONGEST_SECONDS)
        self._begin, self.conversation = begin, begin()  # It has the reason and the checks so far.
        self._speech_db: dict[int, float] = {}  # by track

    def reset(self) -> None:
        """Start a new call. The clock runs on."""
        super().reset()
        self.conversation, self._speech_db = self._begin(), {}

    def _ended(self, track: int, span: Span, is_final: bool) -> list[Turn]:
        if span.peak < turn_finding.LEAST_PEAK:
            return []
        power = detector.spectra(self._cut(track, span.start, span.end))
        levels = detector.levels_db(power)
        level = float(np.percentile(levels, 90)) if len(levels) else turn_finding.SILENT_DB
        usual = self._speech_db.get(track, level)
        # Unlike a file, a stream cannot know the speaker's level in advance, so it follows every sound.
        self._speech_db[track] = LEVEL_MEMORY * usual + (1 - LEVEL_MEMORY) * level
        if level < usual - turn_finding.BELOW_SPEECH_DB:
            return []
        parts = [(0, span.end - span.start)]
        if len(power) >= hold.SHORTEST_BLOCKS:
            [scores], [steadiness] = detector.scores_of(power[None], True), hold.Steadiness(1)(power[None])
            if (is_hold := hold.find(steadiness, levels, scores, turn_finding.SILENT_DB)).any():
                rest = spans.find(np.where(is_hold, -np.inf, scores), self._pause)
                parts = [(part.start, part.end) for part in rest if part.peak >= hold.CLEAR_SPEECH]
        turns = (self._add(track, span.start + start, span.start + end) for start, end in parts)
        return [turn for turn in turns if turn]

    def _add(self, track: int, start: int, end: int) -> Turn | None:
        turn = Segment(to_seconds(start), to_seconds(end), self._speakers[track])
        return self.conversation.add_if_speech(
            turn, self._cut(track, start - self._margin, end + self._margin)
        )
