"""Accepts connections, and keeps those that ask for nothing from crowding out the others.

uvicorn has no deadline for headers, and asyncio accepts connections until the process runs out of files.
"""

import asyncio
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earwise.apps.server.service import Limits

SPARE_CONNECTIONS = 1_024  # These are beside the requests and streams that the limits allow.
RESERVED_FILES = 32
ACCEPT_RETRY_SECONDS = 0.1


class Connection:
    """It is closed once it has gone `wait_seconds` with no request in progress."""

    def __init__(self, client: socket.socket, wait_seconds: float, flush_seconds: float) -> None:
        self._client, self._wait_seconds, self._flush_seconds = client, wait_seconds, flush_seconds
        self._loop = asyncio.get_running_loop()
        self.transport: asyncio.Transport | None = None
        self.requests = 0  # With pipelining, one can start before the one before it has returned.
        self._wait()

    @property
    def is_open(self) -> bool:
        return self._client.fileno() != -1

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.requests += 1
        self._deadline.cancel()
        try:
            yield
        finally:
            self.requests -= 1
            if not self.requests:
                self._wait()

    def abort(self) -> None:
        if self.transport and self.is_open:
            self.transport.abort()

    def _wait(self) -> None:
        self.waiting_since = self._loop.time()
        self._deadline = self._loop.call_later(self._wait_seconds, self._close)

    def _close(self) -> None:
        if self.transport and self.is_open:
            self.transport.close()  # This first sends the rest of a reply, which the client may never read.
            self._deadline = self._loop.call_later(self._flush_seconds, self.abort)


class Connections:
    """All listeners share one of these, since they share the files of the process."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._accepted = limits, set[Connection]()
        # A connection needs one file, and a second if its body waits on disk.
        wanted_files = 2 * (limits.queue + limits.open + SPARE_CONNECTIONS) + RESERVED_FILES
        self._capacity = max(1, (_allow_files(wanted_files) - RESERVED_FILES) // 2)

    async def accept(
        self, listener: socket.socket, protocol: Callable[[Connection], asyncio.Protocol], wait_seconds: float
    ) -> None:
        """Runs until it is cancelled, and then closes the listener."""
        loop = asyncio.get_running_loop()
        with listener:
            listener.setblocking(False)
            while True:
                try:
                    client, _ = await loop.sock_accept(listener)
                    connection = Connection(client, wait_seconds, self._limits.idle_seconds)
                    factory = partial(protocol, connection)
                    connection.transport, _ = await loop.connect_accepted_socket(factory, client)
                except OSError:  # The client has left already, or the system is out of files or memory.
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                else:
                    self._add(connection)

    async def abort(self) -> None:
        for connection in self._accepted:
            connection.abort()
        await asyncio.sleep(0)  # Protocols learn of it in the loop's next round.

    def _add(self, connection: Connection) -> None:
        """Past the capacity, the connection that has waited longest is dropped."""
        self._accepted.add(connection)
        if len(self._accepted) > self._capacity:
            self._accepted = {accepted for accepted in self._accepted if accepted.is_open}
        if len(self._accepted) > self._capacity:
            waiting = (accepted for accepted in self._accepted if not accepted.requests)
            dropped = min(waiting, key=lambda accepted: accepted.waiting_since, default=connection)
            dropped.abort()
            self._accepted.remove(dropped)


def tracked(app: ASGIApp, limits: Limits) -> ASGIApp:
    """Marks the `Connection` in a scope's state as in use, and drops it if its client stops reading."""

    async def tracking(scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]

        async def sending(message: Message) -> None:
            deadline = asyncio.get_running_loop().call_later(limits.idle_seconds, connection.abort)
            try:
                await send(message)
            finally:
                deadline.cancel()

        # Only shutdown cancels a request, and uvicorn would log that as a crash.
        with connection.in_use(), suppress(asyncio.CancelledError):
            await app(scope, receive, sending)

    return tracking


def _allow_files(wanted: int) -> int:
    """Raises the process's limit on open files if need be, and gives how many of `wanted` it allows."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except OSError, ValueError:  # macOS has a ceiling below the hard limit.
            return soft
    return allowed
