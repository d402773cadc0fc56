"""Routes that only the served page uses. They are no part of the public interface."""

import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse

from earwise.apps.server import bodies, playback
from earwise.apps.server.calls import Name
from earwise.apps.server.service import Refusal, Service
from earwise.audio import decoding, turn_finding
from earwise.core import progress
from earwise.core.labels import names

SENT_BYTES = 2**18  # at a time

Sizes = Annotated[str, Query(pattern=r"^[0-9]{1,12}(,[0-9]{1,12}){0,7}$")]


def routes(service: Service) -> APIRouter:
    router, max_seconds = APIRouter(prefix="/v1/page", include_in_schema=False), service.limits.seconds

    # A dependency ends after the reply, so the WAV holds a place in the queue for as long as it is on disk.
    async def converted(request: Request) -> AsyncIterator[IO[bytes]]:
        async with bodies.received(request, service) as body:
            with TemporaryFile() as wav:
                chunks = (chunk.mean(axis=0) for chunk in decoding.chunks(body, max_seconds=max_seconds))
                await service.run(partial(playback.write_wav, wav, chunks))
                wav.seek(0)
                yield wav

    @router.post("/wav")
    async def as_wav(wav: Annotated[IO[bytes], Depends(converted)]) -> StreamingResponse:
        """For a file that the browser cannot play."""
        return StreamingResponse(iter(partial(wav.read, SENT_BYTES), b""), media_type=playback.MEDIA_TYPE)

    async def call(request: Request, sizes: Sizes, speakers: Name = None) -> dict[str, Any]:
        """A call, with the model's warnings. The body is its files one after another, of `sizes` bytes."""

        def work() -> dict[str, Any]:
            files = [body.read(int(size)) for size in sizes.split(",")]
            with _warnings_of_this_thread() as warnings:
                result = service.model.predict(files, speakers=names(speakers), max_seconds=max_seconds)
            is_mono = len(files) == 1 and turn_finding.is_mono(files[0])
            return result.to_dict() | {"is_mono": is_mono, "warnings": warnings}

        async with bodies.received(request, service) as body:
            if sum(map(int, sizes.split(","))) != (length := body.seek(0, os.SEEK_END)):
                raise Refusal(422, f"The sizes do not add up to the body's {length} bytes.")
            body.seek(0)
            return await service.run(work)

    if service.job == "conversations":
        router.post("/call")(call)
    return router


@contextmanager
def _warnings_of_this_thread() -> Iterator[list[str]]:
    warnings, thread = [], threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                warnings.append(record.getMessage())

    progress.log.addHandler(collector := Collector(logging.WARNING))
    try:
        yield warnings
    finally:
        progress.log.removeHandler(collector)
