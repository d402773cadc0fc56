"""The routes of a commands model."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from earwise.apps.server import bodies
from earwise.apps.server.queries import Threshold
from earwise.apps.server.service import Service
from earwise.audio import decoding
from earwise.commands.model import CommandModel
from earwise.commands.results import Command
from earwise.grammar.schema import Slot


def routes(service: Service, model: CommandModel) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/predict", response_model=Command, openapi_extra=bodies.documented({**bodies.AUDIO}))
    async def predict(request: Request, threshold: Threshold = None) -> JSONResponse:
        """Understand one command. The body is an audio file."""

        def work() -> Command:
            samples = decoding.read(body, max_seconds=service.limits.seconds)
            return model.predict(samples, decoding.SAMPLE_RATE, threshold=threshold)

        async with bodies.received(request, service) as body:
            return JSONResponse((await service.run(work)).to_dict())

    @router.get("/model")
    async def about() -> dict[str, Any]:
        """What the model can be asked."""
        return {
            **service.about(),
            "threshold": model.thresholds.default,
            "intents": [intent for intent in model.intents if intent],
            "slots": {
                slot.name: _values(slot) for slot in model.schema.slots[1:] if slot.name in model.slots
            },
            "examples": model.examples,
        }

    return router


def _values(slot: Slot) -> dict[str, Any]:
    ranges = [sorted([numbers.value(0), numbers.value(numbers.count - 1)]) for numbers in slot.ranges]
    return {"values": slot.values, "ranges": ranges}
