"""The bodies of requests, read within the limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from fastapi import Request
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from earwise.apps.server.service import Refusal, Service
from earwise.core.documents import Record
from earwise.core.errors import explain

IN_MEMORY_BYTES = 2**20  # A larger body waits on disk, so that a full queue costs little memory.
MAX_JSON_BYTES = 2**20
MIN_BYTES_PER_SECOND = 500  # A body that trickles in would hold its place in the queue for ever.

AUDIO = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@asynccontextmanager
async def received(request: Request, service: Service) -> AsyncIterator[BinaryIO]:
    """Holds a place in the queue from the first byte to the reply."""
    limits = service.limits
    too_large = Refusal(413, f"The body is over the limit of {limits.megabytes:g} MB.")
    if int(request.headers.get("content-length", 0)) > limits.megabytes * 1e6:
        raise too_large
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.")
    with service.queue.acquired(), SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
        clock = asyncio.get_running_loop().time
        begun = clock()
        try:
            async with asyncio.timeout(limits.idle_seconds) as timeout:
                async for part in request.stream():
                    if body.tell() + len(part) > limits.megabytes * 1e6:
                        raise too_large
                    body.write(part)
                    due = min(clock(), begun + body.tell() / MIN_BYTES_PER_SECOND)
                    timeout.reschedule(due + limits.idle_seconds)
        except TimeoutError, ClientDisconnect:
            raise Refusal(408, "The body stopped arriving, or came too slowly.") from None
        except OSError as error:
            raise Refusal(503, f"The body cannot be stored: {error.strerror}.") from None
        body.seek(0)
        yield cast(BinaryIO, body)


def json_bytes(body: BinaryIO) -> bytes:
    if len(content := body.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
        raise Refusal(413, "The JSON is over the limit of 1 MB.")
    return content


def as_json[R: Record](body: BinaryIO, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(json_bytes(body))
    except ValidationError as error:
        raise Refusal(422, f"This model reads text, sent as JSON. {explain(error)}") from None


def documented(content: dict[str, object]) -> dict[str, object]:
    """For OpenAPI, which cannot see a body that is read by hand."""
    return {"requestBody": {"required": True, "content": content}}
