"""Streams over a WebSocket: 16-bit samples and orders come in, and JSON goes out."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from earwise.api.streaming import StreamOptions, open_stream
from earwise.apps import intent_names
from earwise.apps.server import queries
from earwise.apps.server.service import Refusal, Service
from earwise.apps.server.stream_history import StreamHistory
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.documents import Record, validate
from earwise.core.errors import EarwiseError, SettingsError, explain
from earwise.core.labels import names

PROTOCOL = "earwise"
MAX_MESSAGE_BYTES = 2**20
BAD_INPUT, TRY_LATER = 1008, 1013  # codes of closing


class _Options(Record):
    sample_rate: int = SAMPLE_RATE
    channels: int | None = None
    speakers: str | None = None
    pause_seconds: float | None = None
    threshold: float | None = None
    intents: str | None = None
    transcribe: bool = False

    def for_stream(self) -> StreamOptions:
        return StreamOptions(
            sample_rate=self.sample_rate,
            channels=self.channels,
            pause_seconds=self.pause_seconds,
            speakers=names(self.speakers),
            intents=intent_names.parse(self.intents),
            transcribe=self.transcribe,
        )


class _Order(Record):
    type: Literal["flush", "pause", "resume", "reset", "intents"]
    intents: list[str] | None = None  # With none, every intent is understood again.


async def listen(socket: WebSocket, service: Service) -> None:
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            with service.streams.acquired():
                queries.check(socket, _Options.model_fields)
                query = validate(_Options, dict(socket.query_params), "The query", SettingsError)
                await _relay(socket, query, service)
        except (Refusal, EarwiseError) as error:
            await socket.send_json({"type": "error", "detail": str(error)})
            await socket.close(TRY_LATER if isinstance(error, Refusal) else BAD_INPUT)


async def _relay(socket: WebSocket, query: _Options, service: Service) -> None:
    """The next message is read when the last is done, which holds back a client that sends too fast."""
    model, options = service.model, query.for_stream()
    transcribe = options.transcribe or service.history.needs_transcripts("stream")
    stream = open_stream(
        queries.with_threshold(model, query.threshold), replace(options, transcribe=transcribe)
    )
    history = StreamHistory(service, stream, options) if service.job == "commands" else None

    def work(order: _Order | None, chunk: bytes | None) -> list[Any]:
        results = (_obey(stream, order) if order else stream.feed(chunk)) or []
        return history.add(chunk, results) if history else results

    await socket.send_json({"type": "ready"})
    while True:
        try:
            async with asyncio.timeout(service.limits.idle_seconds):
                message = await socket.receive()
        except TimeoutError:
            raise Refusal(408, f"Nothing came for {service.limits.idle_seconds:g} s.") from None
        if message["type"] == "websocket.disconnect":
            return
        was_speaking = stream.in_speech
        if service.model is not model:  # Only the model is swapped, so the audio that has come is kept.
            model = service.model
            stream.model = queries.with_threshold(model, query.threshold)
        order = _order(message["text"]) if message.get("bytes") is None else None
        for result in await service.run(partial(work, order, message.get("bytes"))):
            await socket.send_json({"type": "result"} | result.to_dict())
        if stream.in_speech != was_speaking:
            await socket.send_json({"type": "speech", "active": stream.in_speech})
        if order:
            await socket.send_json({"type": "done", "order": order.type})


def _obey(stream: Any, order: _Order) -> list[Any] | None:
    if not hasattr(stream, order.type):
        raise SettingsError(f"The order '{order.type}' is for commands, and this is a model of calls.")
    if order.type == "intents":
        stream.intents = order.intents
        return None
    if order.intents is not None:
        raise SettingsError(f"The order '{order.type}' takes no intents. Send them in the order 'intents'.")
    return getattr(stream, order.type)()


def _order(text: str) -> _Order:
    try:
        return _Order.model_validate_json(text)
    except ValidationError as error:
        raise SettingsError(f'A text message is JSON such as {{"type": "flush"}}. {explain(error)}') from None
