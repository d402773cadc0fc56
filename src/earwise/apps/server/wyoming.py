"""A commands model as a Wyoming service, for speech to text and for intents."""

import asyncio
import math
from contextlib import closing, suppress
from importlib import metadata
from typing import Any, cast

import numpy as np
from wyoming import info
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.intent import Entity, Intent, NotRecognized

from earwise.apps.server.connections import Connection
from earwise.apps.server.service import Refusal, Service
from earwise.commands.model import CommandModel
from earwise.core.errors import AudioError, EarwiseError, TooLong
from earwise.core.labels import FROM_CONTEXT, NO_INTENT, Meaning

MAX_EVENT_BYTES = 4 * 2**20
MAX_TEXT_CHARACTERS = 2_000


class _Bounded:
    """The protocol lets a client state any length."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > MAX_EVENT_BYTES:
            raise Refusal(413, f"An event is over the limit of {MAX_EVENT_BYTES:,} bytes.")
        return await self._reader.readexactly(count)


async def connected(
    service: Service[CommandModel],
    connection: Connection,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    client, bounded = _Client(service), cast(asyncio.StreamReader, _Bounded(reader))

    async def read() -> Event | None:
        return await asyncio.wait_for(async_read_event(bounded), service.limits.idle_seconds)

    async def write(event: Event) -> None:
        await asyncio.wait_for(async_write_event(event, writer), service.limits.idle_seconds)

    with closing(writer), suppress(OSError, asyncio.IncompleteReadError):  # A timeout is an OSError too.
        try:
            # A client counts as a stream from its first whole event, so that silent ones keep nobody out.
            if not (event := await read()):
                return
            with service.streams.acquired(), connection.in_use():
                while event:
                    if reply := await client.answer(event):
                        await write(reply)
                    event = await read()
        except (Refusal, EarwiseError) as error:
            await write(Error(str(error)).event())
        except (KeyError, TypeError, AttributeError) as error:  # how the package meets a malformed event
            await write(Error(f"The event is malformed: {error!r}.").event())


class _Client:
    def __init__(self, service: Service[CommandModel]) -> None:
        self._service = service
        self._audio, self._format = bytearray(), (0, 0, 0)

    async def answer(self, event: Event) -> Event | None:
        model = self._service.model  # Each event gets the newest, so a client follows edits and new lists.
        match event.type:
            case "describe":
                return _describe(model).event()
            case "audio-start":
                self._audio.clear()
            case "audio-chunk":
                self._add(AudioChunk.from_event(event))
            case "audio-stop":
                audio, self._audio = self._audio, bytearray()
                text = await self._transcribe(model, audio) if audio else ""
                return Transcript(text, language=model.folder.description.language).event()
            case "transcript" | "recognize":  # Home Assistant sends the first; the protocol names the second.
                text, context = event.data["text"], event.data.get("context") or {}
                return await self._service.run(lambda: self._recognise(model, text, context))
        return None

    def _add(self, chunk: AudioChunk) -> None:
        layout, limits = (chunk.rate, chunk.width, chunk.channels), self._service.limits
        if chunk.width not in (1, 2, 4) or min(layout) < 1 or (self._audio and layout != self._format):
            raise AudioError("The chunks of a clip must share one format, with 1, 2 or 4 bytes a sample.")
        self._audio += chunk.audio
        self._format = layout
        if len(self._audio) > min(limits.seconds * math.prod(layout), limits.megabytes * 1e6):
            raise TooLong(f"The audio is over the limit of {limits.seconds:g} s or {limits.megabytes:g} MB.")

    async def _transcribe(self, model: CommandModel, audio: bytearray) -> str:
        rate, width, channels = self._format
        frames = len(audio) // (width * channels)
        samples = np.frombuffer(audio, f"<i{width}", frames * channels).reshape(frames, channels)
        result = await self._service.run(lambda: model.predict(samples, rate))
        if not result.understood:
            return ""
        meaning = Meaning(result.intent or NO_INTENT, result.slots)
        wanted = meaning.with_response(result.response)
        # Recordings can teach a meaning that the grammar has no sentence for.
        return await self._service.run(lambda: model.phrasebook.sentence(wanted)) or str(meaning)

    def _recognise(self, model: CommandModel, text: str, context: dict[str, Any]) -> Event:
        is_short = len(text) <= MAX_TEXT_CHARACTERS
        meanings = model.phrasebook.meanings(text) if is_short else []
        meanings = [meaning.with_response(None) for meaning in meanings]
        if len({meaning.key for meaning in meanings}) != 1:
            return NotRecognized(context=context).event()
        entities = []
        for name, value in meanings[0].slots.items():
            # Without its area, "the lights in here" would switch every light.
            if value == FROM_CONTEXT and context.get(name) is None:
                return NotRecognized(f"I do not know which {name} you mean.", context).event()
            entities.append(Entity(name, context[name] if value == FROM_CONTEXT else value))
        return Intent(meanings[0].intent, entities, context=context).event()


def _describe(model: CommandModel) -> info.Info:
    about: dict[str, Any] = {
        "attribution": info.Attribution("Earwise", ""),
        "installed": True,
        "description": "Voice commands, straight from speech",
        "version": metadata.version("earwise"),
    }
    # With no language, Home Assistant would offer the service in no pipeline.
    about_model: dict[str, Any] = about | {
        "name": model.folder.path.resolve().name,
        "languages": [model.folder.description.language or "en"],
    }
    return info.Info(
        asr=[info.AsrProgram("Earwise", **about, models=[info.AsrModel(**about_model)])],
        intent=[info.IntentProgram("Earwise", **about, models=[info.IntentModel(**about_model)])],
    )
