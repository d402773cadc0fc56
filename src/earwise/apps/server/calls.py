"""The routes of a conversations model."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import JSONResponse
from pydantic import Field

from earwise.apps.server import bodies
from earwise.apps.server.queries import Threshold, with_threshold
from earwise.apps.server.service import Refusal, Service
from earwise.audio import decoding
from earwise.audio.segments import MAX_TURN_SECONDS, Segment
from earwise.conversations.conversation import Conversation
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, Turn
from earwise.core.documents import Record
from earwise.core.labels import names
from earwise.engine.thresholds import Thresholds

DEFAULT_MEGABYTES, DEFAULT_SECONDS = 500, 14_400  # of one request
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
class _OpenConversation:
    model: ConversationModel  # This copy holds the thresholds of the turn in progress.
    conversation: Conversation
    thresholds: Thresholds  # A turn that gives no threshold gets these.
    used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Turns take effect in the order they came.


def routes(service: Service[ConversationModel]) -> APIRouter:
    router, limits, model = APIRouter(prefix="/v1"), service.limits, service.model
    conversations: dict[str, _OpenConversation] = {}
    service.gauge("open_conversations").set_function(lambda: len(conversations))

    def body_of(example: dict[str, Any]) -> dict[str, Any]:
        written = {"application/json": {"schema": {"type": "object"}, "example": example}}
        return bodies.documented({**(written if model.reads_text else bodies.AUDIO)})

    def forget_idle() -> None:
        oldest = time.monotonic() - limits.conversation_idle_seconds
        for name in [name for name, live in conversations.items() if live.used < oldest]:
            del conversations[name]

    def named(name: str) -> _OpenConversation:
        forget_idle()
        if name not in conversations:
            raise Refusal(404, "There is no such conversation. It may have been closed, or idle too long.")
        return conversations[name]

    written_turn = {"speaker": "caller", "text": "Hello"}

    @router.post("/predict", response_model=Call, openapi_extra=body_of({"turns": [written_turn]}))
    async def predict(
        request: Request, speakers: Name = None, threshold: Threshold = None, transcribe: bool = False
    ) -> JSONResponse:
        """The acts of every turn of a call, with its reason and checks.

        `speakers` names its channels, as in `agent,caller`. With `transcribe`, every turn has its `text`.
        """
        if model.reads_text and speakers is not None:
            raise Refusal(
                422, "speakers names channels, and this model reads text. Give each turn a speaker."
            )
        predict = with_threshold(model, threshold).predict

        def work() -> Call:
            if model.reads_text:
                turns = bodies.as_json(body, WrittenCall).turns
                return predict(turns=[Segment(speaker=turn.speaker, text=turn.text) for turn in turns])
            return predict(body, speakers=names(speakers), max_seconds=limits.seconds, transcribe=transcribe)

        async with bodies.received(request, service) as body:
            return JSONResponse((await service.run(work)).to_dict())

    @router.post("/conversations", status_code=201)
    async def open_conversation(threshold: Threshold = None) -> dict[str, str]:
        """Start a live conversation, to add turns to."""
        forget_idle()
        if len(conversations) >= limits.open:
            raise Refusal(429, f"The limit of {limits.open} open conversations is reached.")
        copied = with_threshold(model, threshold)
        conversations[name := secrets.token_urlsafe(16)] = _OpenConversation(
            copied, copied.open(), copied.thresholds
        )
        return {"id": name}

    @router.post("/conversations/{id}/turns", response_model=Turn, openapi_extra=body_of(written_turn))
    async def add_turn(
        request: Request,
        id: str,
        speaker: Name = None,
        start: Time = None,
        end: Time = None,
        threshold: Threshold = None,
    ) -> JSONResponse:
        """The acts of the next turn, given those before it."""

        def work() -> Turn:
            live.model.thresholds = live.thresholds.changed(threshold, None)
            if model.reads_text:
                turn = bodies.as_json(body, WrittenTurn)
                if speaker and turn.speaker and speaker != turn.speaker:
                    raise Refusal(422, "The query and the body name different speakers. Give one of them.")
                return live.conversation.add(
                    text=turn.text, speaker=turn.speaker or speaker, start=start, end=end
                )
            samples = decoding.read(body, max_seconds=min(limits.seconds, MAX_TURN_SECONDS))
            return live.conversation.add(samples, decoding.SAMPLE_RATE, speaker=speaker, start=start, end=end)

        live = named(id)
        async with bodies.received(request, service) as body, live.lock:
            live.used = time.monotonic()
            return JSONResponse((await service.run(work)).to_dict())

    @router.get("/conversations/{id}")
    async def findings(id: str) -> dict[str, Any]:
        """The call's reason and checks, going by its turns so far."""
        live = named(id)
        async with live.lock:
            return {"reason": live.conversation.reason, "checks": live.conversation.checks}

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
            "reasons": model.reasons,
            "checks": model.checks,
            "reads_text": model.reads_text,
        }

    return router
