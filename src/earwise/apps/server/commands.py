"""The routes of a commands model."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from earwise.apps import intent_names
from earwise.apps.server import bodies, lists
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.history import as_requested
from earwise.apps.server.queries import Threshold, with_threshold
from earwise.apps.server.service import Service
from earwise.audio import decoding
from earwise.commands.model import CommandModel
from earwise.commands.results import Command

DEFAULT_MEGABYTES, DEFAULT_SECONDS = 25, 120  # of one request


def routes(service: Service[CommandModel]) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/predict", response_model=Command, openapi_extra=bodies.documented({**bodies.AUDIO}))
    async def predict(
        request: Request, threshold: Threshold = None, intents: str | None = None, transcribe: bool = False
    ) -> JSONResponse:
        """Understand one command. The body is an audio file.

        Only `intents` are understood, if they are given, as in `Yes,No`. With `transcribe`, a clip that is
        not understood has its `text` too.
        """
        model = with_threshold(service.model, threshold)
        wanted = model.checked_intents(intent_names.parse(intents))

        def work() -> Command:
            samples = decoding.read(body, max_seconds=service.limits.seconds)
            needs_text = transcribe or service.history.needs_transcripts("http")
            result = model.predict(samples, decoding.SAMPLE_RATE, intents=wanted, transcribe=needs_text)
            service.record(Attempt("http", model, result, samples))
            return as_requested(result, transcribe)

        async with bodies.received(request, service) as body:
            return JSONResponse((await service.run(work)).to_dict())

    # A large schema takes a while, and FastAPI runs a function that is not async off the event loop.
    @router.get("/model")
    def about() -> dict[str, Any]:
        """What the model can be asked."""
        snapshot = service.live.current
        model = snapshot.model
        slots = (slot for slot in model.schema.slots[1:] if slot.name in model.slots)
        return {
            **service.about(),
            "threshold": model.thresholds.default,
            "intents": [intent for intent in model.intents if intent],
            "slots": {slot.name: lists.described_values(slot.values, slot.ranges) for slot in slots},
            "lists": lists.described(snapshot, model.lists),
            "examples": model.examples,
        }

    router.include_router(lists.routes(service))
    return router
