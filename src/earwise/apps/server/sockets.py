"""Streams over a WebSocket: 16-bit samples and orders come in, and JSON goes out."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from earwise.api.loading import open_stream
from earwise.apps.server import queries
from earwise.apps.server.service import Refusal, Service
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.documents import Record, validate
from earwise.core.errors import EarwiseError, SettingsError, explain
from earwise.core.labels import names
from earwise.engine.streams import Stream

PROTOCOL = "earwise"
MAX_MESSAGE_BYTES = 2**20
BAD_INPUT, TRY_LATER = 1008, 1013  # codes of closing


class _Options(Record):
    sample_rate: int = SAMPLE_RATE
    channels: int | None = None
    speakers: str | None = None
    pause_seconds: float | None = None
    threshold: float | None = None


class _Order(Record):
    type: Literal["flush", "pause", "resume", "reset"]


async def listen(socket: WebSocket, service: Service) -> None:
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            with service.streams.one():
                queries.check(socket, _Options.model_fields)
                query = validate(_Options, dict(socket.query_params), "The query", SettingsError)
                model = queries.with_threshold(service.model, query.threshold)
                options = query.sample_rate, query.channels, names(query.speakers), query.pause_seconds
                await _relay(socket, open_stream(model, *options), service)
        except (Refusal, EarwiseError) as error:
            await socket.send_json({"type": "error", "detail": str(error)})
            await socket.close(TRY_LATER if isinstance(error, Refusal) else BAD_INPUT)


async def _relay(socket: WebSocket, stream: Stream[Any], service: Service) -> None:
    """The next message is read when the last is done, which holds back a client that sends too fast."""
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
        order = _order(message["text"]) if message.get("bytes") is None else None
        work = getattr(stream, order) if order else partial(stream.feed, message["bytes"])
        for result in await service.run(work) or []:
            await socket.send_json({"type": "result"} | result.to_dict())
        if stream.in_speech != was_speaking:
            await socket.send_json({"type": "speech", "active": stream.in_speech})
        if order:
            await socket.send_json({"type": "done", "order": order})


def _order(text: str) -> str:
    try:
        return _Order.model_validate_json(text).type
    except ValidationError as error:
        raise SettingsError(f'A text message is JSON such as {{"type": "flush"}}. {explain(error)}') from None
