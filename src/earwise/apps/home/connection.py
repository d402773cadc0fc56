"""Home Assistant's WebSocket API."""

import json
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from earwise.core.errors import EarwiseError, SettingsError

TOKEN_VARIABLE = "EARWISE_HOME_ASSISTANT_TOKEN"
CONNECT_SECONDS, REPLY_SECONDS = 10, 60
MAX_MESSAGE_BYTES = 256 * 2**20  # One message holds the states of all entities.

# At the debug level the library logs each frame, and one frame holds the token.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class Unreachable(EarwiseError):
    """Home Assistant cannot be read now, but may be later."""


class TokenRefused(SettingsError):
    """To try again would not help, and Home Assistant may ban an address that does."""


class CommandFailed(Unreachable):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Address:
    url: str  # as the user gave it
    websocket_url: str
    host: str
    port: int
    token: str = field(repr=False)

    @classmethod
    def of(cls, url: str) -> Address:
        """The token comes from the environment. A bad URL is not repeated, since it may hold a secret."""
        with suppress(ValueError):
            parts = urlsplit(url)
            is_secure, is_plain = parts.scheme in ("https", "wss"), parts.scheme in ("http", "ws")
            has_extras = "@" in parts.netloc or parts.query or parts.fragment
            if (is_secure or is_plain) and parts.hostname and not has_extras:
                path = parts.path.rstrip("/")
                path += "" if path.endswith("/websocket") else "/api/websocket"
                websocket_url = f"{'wss' if is_secure else 'ws'}://{parts.netloc}{path}"
                return cls(
                    url, websocket_url, parts.hostname, parts.port or (443 if is_secure else 80), _token()
                )
        raise SettingsError(
            "Give Home Assistant's address as in http://homeassistant.local:8123, with no password or query."
        )


def _token() -> str:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    raise SettingsError(
        f"Set {TOKEN_VARIABLE} to an administrator's long-lived access token. "
        "Home Assistant makes one in your profile, under Security."
    )


class Connection:
    """For one thread, though another may close it."""

    def __init__(self, address: Address, websocket: ClientConnection) -> None:
        self.url, self._websocket, self.close = address.url, websocket, websocket.close
        self._last_id, self._has_event = 0, False

    def log_in(self, token: str) -> None:
        if self._receive(CONNECT_SECONDS)["type"] != "auth_required":
            raise Unreachable(f"{self.url} does not answer as Home Assistant does.")
        self._websocket.send(json.dumps({"type": "auth", "access_token": token}))
        if self._receive(CONNECT_SECONDS)["type"] != "auth_ok":
            raise TokenRefused(f"{self.url} refused the token in {TOKEN_VARIABLE}. Make a new one.")

    def ask(self, command: str, **arguments: Any) -> Any:
        self._last_id += 1
        self._websocket.send(json.dumps({"id": self._last_id, "type": command, **arguments}))
        while (reply := self._receive(REPLY_SECONDS))["type"] != "result":
            self._has_event = True
        if reply["success"]:
            return reply["result"]
        if (code := reply["error"]["code"]) == "unauthorized":
            raise TokenRefused(f"{self.url} needs an administrator's token in {TOKEN_VARIABLE}.")
        raise CommandFailed(f"{self.url} answered {command} with the error '{code}'.", code)

    def had_event(self, wait_seconds: float) -> bool:
        """Whether an event came since the last call, or comes within the time."""
        had_one, self._has_event = self._has_event, False
        try:
            return had_one or bool(self._receive(wait_seconds))
        except TimeoutError:
            return False

    def _receive(self, wait_seconds: float) -> dict[str, Any]:
        return json.loads(self._websocket.recv(wait_seconds))


@contextmanager
def connected(address: Address) -> Iterator[Connection]:
    try:
        # Given a socket, the library uses no proxy and follows no redirect, so only this host gets the token.
        with socket.create_connection((address.host, address.port), CONNECT_SECONDS) as stream:
            stream.settimeout(None)  # The library would take a quiet spell for a broken connection.
            url = address.websocket_url
            with connect(url, sock=stream, logger=_SILENT, max_size=MAX_MESSAGE_BYTES) as websocket:
                connection = Connection(address, websocket)
                connection.log_in(address.token)
                yield connection
    except (OSError, WebSocketException, ValueError, LookupError, TypeError, AttributeError) as error:
        is_malformed = isinstance(error, json.JSONDecodeError | LookupError | TypeError | AttributeError)
        cause = f"its answer is not as expected ({error!r})" if is_malformed else str(error) or "timed out"
        cause = cause.replace(address.token, "the token")
        raise Unreachable(f"Cannot read Home Assistant at {address.url}: {cause}.") from None
