"""Adds the commands of a stream to the history, with their audio if clips are kept."""

import math
from typing import cast

import numpy as np

from earwise.api.streaming import StreamOptions
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.history import as_requested
from earwise.apps.server.service import Service
from earwise.audio import decoding
from earwise.commands.model import CommandModel
from earwise.commands.results import Heard
from earwise.commands.stream import LONGEST_SECONDS, SECOND_CHANCE, CommandStream
from earwise.engine.streams import MAX_PAUSE_SECONDS

MARGIN_SECONDS = 0.3
# A rejected command is held back for a while, and then for as long as the speech that follows it.
KEPT_SECONDS = 2 * LONGEST_SECONDS + (SECOND_CHANCE + 1) * MAX_PAUSE_SECONDS


class StreamHistory:
    """A stream gives the times of a command and not its samples, so the recent ones are kept here."""

    def __init__(self, service: Service, stream: CommandStream, options: StreamOptions) -> None:
        self._service, self._stream, self._options = service, stream, options
        self._frame_bytes = 2 * stream.channels
        affordable_frames = int(service.limits.megabytes * 1e6) // self._frame_bytes
        self._kept_frames = min(KEPT_SECONDS * options.sample_rate, affordable_frames)
        self._recent, self._dropped_frames = bytearray(), 0

    def add(self, chunk: bytes | None, results: list[Heard]) -> list[Heard]:
        """Takes what the stream was just fed and what it gave. Gives the results as the client gets them."""
        keeps_clips = self._service.history.clips is not None
        if chunk and keeps_clips:
            self._recent += bytes(len(chunk)) if self._stream.paused else chunk
        for result in results:
            samples = self._cut(result) if keeps_clips else None
            self._service.record(Attempt("stream", cast(CommandModel, self._stream.model), result, samples))
        spare_frames = len(self._recent) // self._frame_bytes - self._kept_frames
        if spare_frames > 0:
            del self._recent[: spare_frames * self._frame_bytes]
            self._dropped_frames += spare_frames
        return [as_requested(result, self._options.transcribe) for result in results]

    def _cut(self, result: Heard) -> np.ndarray | None:
        rate, count = self._options.sample_rate, len(self._recent) // self._frame_bytes
        first, last = (
            min(max(round(seconds * rate) - self._dropped_frames, 0), count) * self._frame_bytes
            for seconds in (result.start - MARGIN_SECONDS, result.end + MARGIN_SECONDS)
        )
        frames = np.frombuffer(self._recent[first:last], "<i2").reshape(-1, self._stream.channels)
        return decoding.read(frames, rate, max_seconds=math.inf) if len(frames) else None
