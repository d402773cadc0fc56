"""What the page for labelling asks of its server."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from earwise.apps.labelling.labels import Label
from earwise.apps.labelling.session import Session
from earwise.apps.labelling.worklist import Queue
from earwise.apps.server import playback
from earwise.apps.server.service import Refusal
from earwise.core.documents import Record
from earwise.core.errors import explain

MAX_BODY_BYTES = 2**23


class _Next(Record):
    queue: Queue = "unlabelled"
    passed: list[str] = []  # the ids of the rows that this tab has skipped or reviewed


class _Change(Record):
    id: str
    label: Label | None = None
    seen: Label | None = None


def routes(session: Session) -> APIRouter:
    router = APIRouter()
    router.get("/table")(session.about)
    router.get("/item")(session.item)

    @router.post("/next")
    async def next_item(request: Request) -> dict[str, Any]:
        wanted = await _read(request, _Next)
        return await run_in_threadpool(session.next, wanted.queue, wanted.passed)

    @router.put("/label", status_code=204)
    async def save(request: Request) -> None:
        change = await _read(request, _Change)
        await run_in_threadpool(session.save, change.id, change.label, change.seen)

    @router.get("/sound")
    def sound(id: str) -> Response:
        return playback.of_segment(session.segment(id))

    return router


async def _read[R: Record](request: Request, kind: type[R]) -> R:
    """FastAPI would read a body of any size, and before it checks the key."""
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise Refusal(413, f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MB.")
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise Refusal(422, explain(error)) from None
