"""The transcript that a Wyoming client gets for speech that is no command."""

import asyncio
import logging
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event, async_write_event

from earwise.apps.server import log_lines, wyoming_events
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.service import Refusal

log = logging.getLogger(__name__)

# Home Assistant ends the pipeline in silence on an empty transcript or an error. This text reaches the agent,
# which says in the speaker's language that it did not understand. It has no word that could match a sentence.
NOT_UNDERSTOOD = "..."
PASSED_BY = "earwise_passed_by"  # In a request's context: the servers that have passed the clip on.
CHUNK_FRAMES = 2**14

Address = tuple[str, int]


@dataclass(frozen=True)
class Fallback:
    target: Literal["sorry", "empty", "text"] | Address = "sorry"
    timeout_seconds: float = 30  # for the other server's transcript
    _name: str = field(default_factory=lambda: secrets.token_hex(8))

    async def answer(
        self, attempt: Attempt, audio: AudioChunk, request: Transcribe
    ) -> tuple[str, str | None]:
        """The transcript for a rejected clip of speech, and a remark for the log."""
        if isinstance(self.target, tuple):
            text = await self._pass_on(self.target, audio, request)
            return (text, "passed on") if text else (NOT_UNDERSTOOD, "passed on, with no transcript")
        if self.target == "text" and (text := attempt.result.text):
            # The same recogniser has just doubted this command, and its text would get round the threshold.
            if await asyncio.to_thread(attempt.model.phrasebook.meanings, text):
                return NOT_UNDERSTOOD, "its text is withheld, as it reads as a command"
            return text, "returned as text"
        return "" if self.target == "empty" else NOT_UNDERSTOOD, None

    async def _pass_on(self, address: Address, audio: AudioChunk, request: Transcribe) -> str | None:
        context: dict[str, Any] = request.context or {}
        passed_by = context.get(PASSED_BY, [])
        try:
            if self._name in passed_by:
                raise ConnectionError("it leads back to this server")
            context = context | {PASSED_BY: [*passed_by, self._name]}
            # The request's model is left out, since it names one of this server.
            events = [Transcribe(language=request.language, context=context).event(), *_events(audio)]
            async with asyncio.timeout(self.timeout_seconds):
                return await _transcript(address, events)
        except TimeoutError:
            cause = f"no transcript came within {self.timeout_seconds:g} s"
        except (OSError, UnicodeError, Refusal) as error:
            cause = str(error).removesuffix(".")
        except (asyncio.IncompleteReadError, *wyoming_events.MALFORMED):
            cause = "its reply is malformed"
        log.warning("The fallback at %s, port %d, failed: %s.", *address, log_lines.escaped(cause))
        return None


def _events(audio: AudioChunk) -> Iterable[Event]:
    layout, step = (audio.rate, audio.width, audio.channels), CHUNK_FRAMES * audio.width * audio.channels
    yield AudioStart(*layout).event()
    for start in range(0, len(audio.audio), step):
        yield AudioChunk(*layout, audio.audio[start : start + step]).event()
    yield AudioStop().event()


async def _transcript(address: Address, events: Iterable[Event]) -> str:
    reader, writer = await asyncio.open_connection(*address)
    try:
        for event in events:
            await async_write_event(event, writer)
        while reply := await wyoming_events.read(reader):  # A server may first stream parts of the text.
            if reply.type == "transcript":
                return reply.data["text"].encode(errors="replace").decode().strip()
            if reply.type == "error":
                raise ConnectionError(f"it answered {log_lines.quoted(str(reply.data.get('text')))}")
        raise ConnectionError("it closed the connection with no transcript")
    finally:
        writer.transport.abort()  # Closing would wait for ever on a server that has stopped reading.
