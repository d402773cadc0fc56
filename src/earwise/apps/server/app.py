"""The web application: its guards, its errors, the page, and the routes that both jobs have."""

from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket, WebSocketException
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earwise.apps.server import access, calls, commands, page_routes, queries, sockets
from earwise.apps.server.service import Refusal, Service
from earwise.core.errors import EarwiseError, TooLong

PAGE = Path(__file__).with_name("page")
POLICY = "default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

JOBS: dict[str, Any] = {"commands": commands, "conversations": calls}  # Each has routes and default limits.

_REFUSALS = {
    401: "The key is missing or wrong",
    403: "The request comes from another site",
    413: "The body is too large, or the audio too long",
    "4XX": "The input is unusable, and `detail` says why",
    503: "The queue is full",
}


def create(service: Service, key: str | None, is_local: bool) -> ASGIApp:
    async def guard(connection: HTTPConnection) -> None:
        try:
            access.check(connection, key, is_local)
        except Refusal as refusal:
            if isinstance(connection, WebSocket):
                raise WebSocketException(sockets.BAD_INPUT, str(refusal)) from None
            raise

    # FastAPI's own pages of documentation load scripts from other sites.
    app = FastAPI(title="Earwise", version=metadata.version("earwise"), openapi_url=None)
    responses: dict = {status: {"description": text} for status, text in _REFUSALS.items()}
    public = APIRouter(dependencies=[Depends(queries.check_route)])
    guarded = APIRouter(dependencies=[Depends(guard), Depends(queries.check_route)], responses=responses)
    guarded.include_router(JOBS[service.job].routes(service))
    guarded.include_router(page_routes.routes(service))

    @guarded.websocket("/v1/stream")
    async def stream(socket: WebSocket) -> None:
        await sockets.listen(socket, service)

    @guarded.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's format."""
        return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)

    @public.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @public.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": POLICY})

    @public.get("/openapi.json", include_in_schema=False)
    async def openapi() -> JSONResponse:
        return JSONResponse(app.openapi())

    app.include_router(public)
    app.include_router(guarded)
    app.mount("/page", StaticFiles(directory=PAGE))
    for kind in (Refusal, EarwiseError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    if key:
        scheme = {"key": {"type": "http", "scheme": "bearer"}}
        app.openapi().setdefault("components", {})["securitySchemes"] = scheme
        app.openapi()["security"] = [{"key": []}]
    return _counted(app, service)


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    status = error.status if isinstance(error, Refusal) else 413 if isinstance(error, TooLong) else 422
    cause = str(error)
    if isinstance(error, RequestValidationError):
        cause = "{loc[1]}: {msg}.".format(**error.errors()[0])
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    return JSONResponse({"detail": cause}, status, headers.get(status))


def _counted(app: ASGIApp, service: Service) -> ASGIApp:
    async def counting(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":  # By route, since callers can make up any path.
                service.requests.labels(getattr(scope.get("route"), "path", "other"), message["status"]).inc()
            await send(message)

        await app(scope, receive, sending)

    return counting
