"""The routes of a conversations model."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from earwise.audio import decoding
from earwise.audio.segments import MAX_TURN_SECONDS, Segment
from earwise.documents import Record
from earwise.labels import names
from earwise.runtime.conversations import Conversation, ConversationModel
from earwise.runtime.results import Call, Turn
from earwise.serving import bodies
from earwise.serving.service import Refusal, Service

MAX_NAME_CHARACTERS = 200
MAX_WRITTEN_TURNS = 5_000

Name = Annotated[str | None, Query(max_length=MAX_NAME_CHARACTERS)]
Time = Annotated[float | None, Query(ge=0, allow_inf_nan=False)]


class WrittenTurn(Record):
    text: str
    speaker: str | None = Field(None, max_length=MAX_NAME_CHARACTERS)


class WrittenCall(Record):
    turns: list[WrittenTurn] = Field(max_length=MAX_WRITTEN_TURNS)


@dataclass
class _Open:
    conversation: Conversation
    used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Turns take effect in the order they came.


def routes(service: Service, model: ConversationModel) -> APIRouter:
    router, limits = APIRouter(prefix="/v1"), service.limits
    conversations: dict[str, _Open] = {}
    service.gauge("open_conversations").set_function(lambda: len(conversations))

    def body_of(example: dict[str, Any]) -> dict[str, Any]:
        written = {"application/json": {"schema": {"type": "object"}, "example": example}}
        return bodies.documented({**(written if model.reads_text else bodies.AUDIO)})

    def forget_idle() -> None:
        oldest = time.monotonic() - limits.conversation_idle_seconds
        for name in [name for name, own in conversations.items() if own.used < oldest]:
            del conversations[name]

    def named(name: str) -> _Open:
        forget_idle()
        if name not in conversations:
            raise Refusal(404, "There is no such conversation. It may have been closed, or idle too long.")
        return conversations[name]

    @router.post("/predict", openapi_extra=body_of({"turns": [{"speaker": "caller", "text": "Hello"}]}))
    async def predict(request: Request, speakers: Name = None) -> Call:
        """The acts of every turn of a call. `speakers` names its channels, as in `agent,caller`."""

        def work() -> Call:
            if model.reads_text:
                turns = bodies.as_json(body, WrittenCall).turns
                return model.predict(turns=[Segment(speaker=own.speaker, text=own.text) for own in turns])
            return model.predict(body, speakers=names(speakers), max_seconds=limits.seconds)

        async with bodies.received(request, service) as body:
            return await service.run(work)

    @router.post("/conversations", status_code=201)
    async def open_conversation() -> dict[str, str]:
        """Start a live conversation, to add turns to."""
        forget_idle()
        if len(conversations) >= limits.open:
            raise Refusal(429, f"The limit of {limits.open} open conversations is reached.")
        conversations[name := secrets.token_urlsafe(16)] = _Open(model.open())
        return {"id": name}

    @router.post("/conversations/{id}/turns", openapi_extra=body_of({"speaker": "caller", "text": "Hello"}))
    async def add_turn(
        request: Request, id: str, speaker: Name = None, start: Time = None, end: Time = None
    ) -> Turn:
        """The acts of the next turn, given those before it."""

        def work() -> Turn:
            if model.reads_text:
                turn = bodies.as_json(body, WrittenTurn)
                return own.conversation.add(
                    text=turn.text, speaker=turn.speaker or speaker, start=start, end=end
                )
            samples = decoding.read(body, max_seconds=min(limits.seconds, MAX_TURN_SECONDS))
            return own.conversation.add(samples, decoding.SAMPLE_RATE, speaker=speaker, start=start, end=end)

        own = named(id)
        async with bodies.received(request, service) as body, own.lock:
            own.used = time.monotonic()
            return await service.run(work)

    @router.delete("/conversations/{id}", status_code=204)
    async def close_conversation(id: str) -> None:
        named(id)
        del conversations[id]

    @router.get("/model")
    async def about() -> dict[str, Any]:
        """What the model can tell."""
        return {
            **service.about(),
            "acts": model.acts,
            "roles": model.roles,
            "reads_text": model.reads_text,
        }

    return router
