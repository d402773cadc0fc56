"""The turns of a live call."""

from collections.abc import Callable, Sequence

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.spans import Span
from earwise.conversations.results import Turn
from earwise.core.errors import SettingsError
from earwise.engine.streams import Stream, to_seconds

PAUSE_SECONDS, LONGEST_SECONDS = 0.7, 120
MARGIN_SECONDS = 0.2  # for the weak sounds at either end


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
        tracks, pause = len(self._speakers), PAUSE_SECONDS if pause is None else pause
        if speakers and channels not in (None, tracks):
            raise SettingsError(f"{tracks} speakers are named for {channels} channels.")
        channels = tracks if channels is None else channels
        super().__init__(sample_rate, channels, tracks, pause, MARGIN_SECONDS, LONGEST_SECONDS)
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
        start, end = to_seconds(span.start), to_seconds(span.end)
        return [self._add(samples, SAMPLE_RATE, speaker=speaker, start=start, end=end)]
