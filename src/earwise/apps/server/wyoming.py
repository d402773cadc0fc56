"""A commands model as a Wyoming service, for speech to text and for intents."""

import asyncio
import math
from contextlib import closing, suppress
from importlib import metadata
from typing import Any

import numpy as np
from wyoming import info
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk
from wyoming.error import Error
from wyoming.event import Event, async_write_event

from earwise.apps.server import intent_service, wyoming_events
from earwise.apps.server.attempts import Attempt, meaning_of
from earwise.apps.server.connections import Connection
from earwise.apps.server.fallback import Fallback
from earwise.apps.server.service import Refusal, Service
from earwise.audio import decoding
from earwise.commands.model import CommandModel
from earwise.core.errors import AudioError, EarwiseError, TooLong


async def connected(
    service: Service[CommandModel],
    fallback: Fallback,
    connection: Connection,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    client = _Client(service, fallback)

    async def read() -> Event | None:
        return await asyncio.wait_for(wyoming_events.read(reader), service.limits.idle_seconds)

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
        except wyoming_events.MALFORMED as error:
            await write(Error(f"The event is malformed: {error!r}.").event())


class _Client:
    def __init__(self, service: Service[CommandModel], fallback: Fallback) -> None:
        self._service, self._fallback, self._request = service, fallback, Transcribe()
        self._audio, self._format = bytearray(), (0, 0, 0)

    async def answer(self, event: Event) -> Event | None:
        model = self._service.model  # Each event gets the newest, so a client follows edits and new lists.
        match event.type:
            case "describe":
                return _describe(model).event()
            case "transcribe":
                self._request = Transcribe(
                    language=event.data.get("language"), context=event.data.get("context")
                )
            case "audio-start":
                self._audio.clear()
            case "audio-chunk":
                self._add(AudioChunk.from_event(event))
            case "audio-stop":
                audio, request = AudioChunk(*self._format, bytes(self._audio)), self._request
                self._audio, self._request = bytearray(), Transcribe()
                text = await self._transcribe(model, audio, request) if audio.audio else ""
                return Transcript(text, language=model.folder.description.language).event()
            case "transcript" | "recognize":  # Home Assistant sends the first; the protocol names the second.
                text, context = event.data["text"], event.data.get("context") or {}
                history = self._service.history
                return await self._service.run(
                    lambda: intent_service.answer(model.phrasebook, text, context, history)
                )
        return None

    def _add(self, chunk: AudioChunk) -> None:
        layout, limits = (chunk.rate, chunk.width, chunk.channels), self._service.limits
        if chunk.width not in (1, 2, 4) or min(layout) < 1 or (self._audio and layout != self._format):
            raise AudioError("The chunks of a clip must share one format, with 1, 2 or 4 bytes a sample.")
        self._audio += chunk.audio
        self._format = layout
        if len(self._audio) > min(limits.seconds * math.prod(layout), limits.megabytes * 1e6):
            raise TooLong(f"The audio is over the limit of {limits.seconds:g} s or {limits.megabytes:g} MB.")

    async def _transcribe(self, model: CommandModel, audio: AudioChunk, request: Transcribe) -> str:
        service = self._service
        transcribe = service.history.needs_transcripts("wyoming") or self._fallback.target == "text"

        def hear() -> tuple[Attempt, str | None]:
            attempt = _attempt(model, audio, transcribe)
            if attempt.result.understood:
                return attempt, _sentence(attempt)
            # Nobody needs an answer after a false wake word, and a recogniser makes up words for noise.
            return attempt, None if attempt.has_speech else ""

        (attempt, text), remark = await service.run(hear), None
        if text is None:
            text, remark = await self._fallback.answer(attempt, audio, request)
        await service.run(lambda: service.record(attempt, remark))
        return text


def _attempt(model: CommandModel, audio: AudioChunk, transcribe: bool) -> Attempt:
    count = len(audio.audio) // (audio.width * audio.channels)
    frames = np.frombuffer(audio.audio, f"<i{audio.width}", count * audio.channels)
    samples = decoding.read(
        frames.reshape(count, audio.channels), audio.rate, max_seconds=decoding.MAX_CLIP_SECONDS
    )
    result = model.predict(samples, decoding.SAMPLE_RATE, transcribe=transcribe)
    return Attempt("wyoming", model, result, samples)


def _sentence(attempt: Attempt) -> str:
    """Recordings can teach a meaning that the grammar has no sentence for, which is then given as labels."""
    meaning = meaning_of(attempt.result)
    wanted = meaning.with_response(attempt.result.response)
    return attempt.model.phrasebook.sentence(wanted, attempt.result.text) or str(meaning)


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
