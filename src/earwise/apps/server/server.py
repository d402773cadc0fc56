"""Runs HTTP and Wyoming on one event loop, and stops them together."""

import asyncio
import signal
import socket
from contextlib import suppress
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from earwise.apps.server import access, announcing, wyoming
from earwise.apps.server.connections import Connection, Connections, tracked
from earwise.apps.server.fallback import Fallback
from earwise.apps.server.service import Service
from earwise.apps.server.sockets import MAX_MESSAGE_BYTES


class Server(uvicorn.Server):
    """uvicorn gets no listeners, because `Connections` accepts for it."""

    def __init__(
        self,
        app: ASGIApp,
        service: Service,
        web: socket.socket,
        assistant: socket.socket | None = None,
        fallback: Fallback | None = None,
        announce: bool = False,
    ) -> None:
        config = uvicorn.Config(
            tracked(app, service.limits),
            log_level="warning",
            lifespan="off",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        super().__init__(config)
        self._service, self._web, self._assistant = service, web, assistant
        self._fallback, self._announce = fallback or Fallback(), announce
        self._connections = Connections(service.limits)
        self._wyoming_clients: set[asyncio.Task[None]] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        limits, accept = self._service.limits, self._connections.accept
        self._accepting = [asyncio.create_task(accept(self._web, self._http, limits.header_seconds))]
        if self._assistant:
            accepting = accept(self._assistant, self._wyoming, limits.idle_seconds)
            self._accepting.append(asyncio.create_task(accepting))
            host, port = self._assistant.getsockname()[:2]
            if self._announce and not access.is_loopback(host):
                self._accepting.append(asyncio.create_task(announcing.announce(host, port)))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await _cancel(*self._accepting)
        with suppress(TimeoutError):
            await asyncio.wait_for(super().shutdown(), self._service.limits.shutdown_seconds)
        await self._connections.abort()
        await _cancel(*self.server_state.tasks, *self._wyoming_clients)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn raises each signal again once it has stopped, which for Ctrl+C is an exception."""
        if sig == signal.SIGINT:
            self.force_exit, self.should_exit = self.should_exit, True
        else:
            super().handle_exit(sig, frame)

    def _http(self, connection: Connection) -> asyncio.Protocol:
        state = {"connection": connection}
        return AutoHTTPProtocol(self.config, self.server_state, state)  # type: ignore[call-arg]

    def _wyoming(self, connection: Connection) -> asyncio.Protocol:
        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            # Given a coroutine, Python 3.11 would start the task itself, and log its cancellation as a crash.
            serving = wyoming.connected(self._service, self._fallback, connection, reader, writer)
            client = asyncio.create_task(serving)
            self._wyoming_clients.add(client)
            client.add_done_callback(self._wyoming_clients.discard)

        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), connected)


async def _cancel(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
