"""Serves the page for labelling or for searching, under the server's access rules."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from earwise.apps.server import access, listeners
from earwise.apps.server.app import PAGE, POLICY, answer_refusals

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 10


class Host:
    """It binds at once, so that a wrong address is told before a large table is read."""

    def __init__(self, host: str, port: int, allow_no_key: bool) -> None:
        self._key, self._is_local = access.key_for(host, allow_no_key), access.is_loopback(host)
        self._listener = listeners.bind(host, port)

    def close(self) -> None:
        self._listener.close()

    def serve(self, page: str, routes: APIRouter, title: str) -> None:
        """Until Ctrl+C. `page` is the name of an HTML file."""
        config = uvicorn.Config(
            create(page, routes, self._key, self._is_local),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        log.info("%s at http://%s", title, listeners.address(self._listener))
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._listener])


def create(page: str, routes: APIRouter, key: str | None, is_local: bool) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/")
    async def html() -> FileResponse:
        return FileResponse(PAGE / page, headers={"Content-Security-Policy": POLICY})

    @app.middleware("http")
    async def uncached(request: Request, reply: Callable[[Request], Awaitable[Response]]) -> Response:
        """What people said must not stay in the cache of a browser or a proxy."""
        response = await reply(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    async def guard(request: Request) -> None:
        access.check(request, key, is_local)

    app.include_router(routes, prefix="/v1", dependencies=[Depends(guard)])
    app.mount("/page", StaticFiles(directory=PAGE))
    answer_refusals(app)
    return app
