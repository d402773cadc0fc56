"""Serves the page for labelling or for searching, under the server's access rules."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from earwise.apps.server import access
from earwise.apps.server.app import PAGE, POLICY, _refuse
from earwise.apps.server.running import _address, _bound
from earwise.apps.server.service import Refusal
from earwise.core.errors import EarwiseError, SettingsError

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 10


class Host:
    """It binds at once, so that a wrong address is told before a large table is read."""

    def __init__(self, host: str, port: int, allow_no_key: bool) -> None:
        self._key = os.environ.get(access.KEY_VARIABLE, "").strip() or None
        self._is_local = access.is_loopback(host)
        if not (self._key or self._is_local or allow_no_key):
            raise SettingsError(
                f"Other machines can reach '{host}'. Set {access.KEY_VARIABLE} to a secret, or add --no-key."
            )
        self._listener = _bound(host, port)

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
        log.info("%s at http://%s", title, _address(self._listener))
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
    for kind in (Refusal, EarwiseError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app
