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
from earwise.grammar.near_misses import has_negation
from earwise.grammar.phrasebook import Phrasebook

log = logging.getLogger(__name__)

# Home Assistant ends the pipeline in silence on an empty transcript or an error. This text reaches the agent,
# which says in the speaker's language that it did not understand. It has no word that could match a sentence.
NOT_UNDERSTOOD = "..."
PASSED_BY = "earwise_passed_by"  # In a request's context: the servers that have passed the clip on.
CHUNK_FRAMES = 2**14
MAX_COMMAND_WORDS, MAX_NEGATION_WORDS = 30, 3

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
        phrasebook = attempt.model.phrasebook
        if isinstance(self.target, tuple):
            text, remark = await self._pass_on(self.target, audio, request), "passed on"
        elif self.target == "text":
            text, remark = attempt.result.text, "returned as text"
            # The same recogniser has just doubted this command, and its text would get round the threshold.
            if text and await asyncio.to_thread(phrasebook.meanings, text):
                return NOT_UNDERSTOOD, "its text is withheld, as it reads as a command"
        else:
            return "" if self.target == "empty" else NOT_UNDERSTOOD, None
        if not text:
            return NOT_UNDERSTOOD, "the fallback gave no text"
        if await asyncio.to_thread(_is_negated_command, text, phrasebook):
            return NOT_UNDERSTOOD, "its text is withheld, as it reads as a negated command"
        return text, remark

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


def _is_negated_command(text: str, phrasebook: Phrasebook) -> bool:
    """Home Assistant's agent skips words that it does not know, so "don't turn on the lamp" turns it on."""
    words, language = text.split(), phrasebook.grammar.language
    if len(words) > MAX_COMMAND_WORDS or not has_negation(text, language):
        return False
    remainders = (
        " ".join(words[:start] + words[start + count :])
        for start in range(len(words))
        for count in range(1, MAX_NEGATION_WORDS + 1)
    )
    return any(phrasebook.meanings(rest) for rest in remainders if not has_negation(rest, language))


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
