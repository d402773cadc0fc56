"""What the server records of each command: a line in the log, and on request the clip."""

import logging
import select
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from earwise.apps.server import log_lines
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.kept_clips import KeptClips
from earwise.commands.results import Command
from earwise.core.labels import Meaning

log = logging.getLogger(__name__)

Detail = Literal["commands", "transcripts", "private", "off"]


@dataclass(frozen=True)
class History:
    detail: Detail = "commands"
    clips: KeptClips | None = None

    def needs_transcripts(self, route: str) -> bool:
        """Whether it has a use for the words of a rejected clip, which take a second decoding."""
        return self._logs_rejected_words(route) or self.clips is not None

    def _logs_rejected_words(self, route: str) -> bool:
        """A clip was said to the assistant, but a stream hears all the talk in a room."""
        return self.detail == "transcripts" or (self.detail == "commands" and route != "stream")

    def add(self, attempt: Attempt, remark: str | None = None) -> None:
        path = self.clips.keep(attempt) if self.clips else None
        if self.detail != "off":
            line = log_lines.of_attempt(attempt, self._logs_rejected_words(attempt.route))
            _write(attempt.route, "; ".join(filter(None, [line, remark, path and f"kept as {path}"])))

    def add_text(self, route: str, text: str, found: Meaning | str) -> None:
        """`found` is what a written command means, or the reason why it means nothing."""
        if self.detail != "off":
            _write(route, log_lines.of_text(text, found, self._logs_rejected_words(route)))


def as_requested[C: Command](result: C, transcribe: bool) -> C:
    """A transcript that was made only for the history does not go to the client."""
    return result if result.understood or transcribe else replace(result, text=None)


def _write(route: str, line: str) -> None:
    if not _is_log_full():
        log.info("%s: %s", route, log_lines.escaped(line))


def _is_log_full() -> bool:
    """A program that starts the server may read its pipe only for the port, and writing would then hang."""
    with suppress(OSError, ValueError, TypeError):  # Windows cannot tell, and there may be no real file.
        return not select.select([], [sys.stderr], [], 0)[1]
    return False
