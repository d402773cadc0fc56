"""Who may call the server."""

import hmac
import ipaddress
import os
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from earwise.apps.server.service import Refusal
from earwise.core.errors import SettingsError

KEY_VARIABLE = "EARWISE_API_KEY"
KEY_PROTOCOL = "key."  # A browser cannot set a WebSocket's headers, so it offers the key, in hex, after this.


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def key_for(host: str, allow_no_key: bool) -> str | None:
    """The key in the environment. A server that listens beyond loopback needs one."""
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not (key or is_loopback(host) or allow_no_key):
        raise SettingsError(
            f"Other machines can reach '{host}'. Set {KEY_VARIABLE} to a secret, or add --no-key."
        )
    return key


def check(connection: HTTPConnection, key: str | None, is_local: bool) -> None:
    """`is_local`: the server listens on loopback."""
    host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
    if origin is not None and origin.partition("://")[2].lower() != host.lower():
        raise Refusal(403, "Pages of other sites may not call this server.")
    if key is None:
        # Any site can point a name of its own at 127.0.0.1, and would then pass for this one.
        if is_local and not is_loopback(_name(host)):
            raise Refusal(403, f"Call this server as localhost. Behind a proxy, set {KEY_VARIABLE}.")
    elif not any(hmac.compare_digest(offered, key.encode()) for offered in _offered_keys(connection)):
        raise Refusal(401, "Send the server's key, as 'Authorization: Bearer KEY'.")


def _name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _offered_keys(connection: HTTPConnection) -> list[bytes]:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    texts = [token.strip() if scheme.lower() == "bearer" else "", connection.headers.get("x-api-key", "")]
    keys = [text.encode("latin-1") for text in texts]
    for protocol in connection.scope.get("subprotocols", []):
        with suppress(ValueError):
            keys.append(bytes.fromhex(protocol.removeprefix(KEY_PROTOCOL)))
    return keys
