"""Binds the addresses, and serves until stopped."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from earwise.apps.server import access, app
from earwise.apps.server.fallback import Fallback
from earwise.apps.server.history import Detail, History
from earwise.apps.server.kept_clips import KeptClips
from earwise.apps.server.server import Server
from earwise.apps.server.service import Service
from earwise.core.errors import SettingsError

log = logging.getLogger(__name__)

WYOMING_PORT = 10_300
DEFAULT_MAX_CLIPS = 500


def serve(
    service: Service,
    host: str,
    port: int,
    wyoming_uri: str | None,
    allow_no_key: bool,
    fallback: Fallback,
    announce: bool,
) -> None:
    key, is_local = os.environ.get(access.KEY_VARIABLE, "").strip() or None, access.is_loopback(host)
    if not (key or is_local or allow_no_key):
        raise SettingsError(
            f"Other machines can reach '{host}'. Set {access.KEY_VARIABLE} to a secret, or add --no-key."
        )
    if wyoming_uri and service.job != "commands":
        raise SettingsError("--wyoming is for commands, and this is a model of conversations.")
    if fallback.target == "text" and service.model.scorer.transcribe([]) is None:
        raise SettingsError(
            f"--fallback text: {service.model.folder.path} has no recogniser that writes free text. "
            "Serve a built model, or name another server."
        )
    assistant = _bound(*wyoming_address(wyoming_uri)) if wyoming_uri else None
    web = _bound(host, port)
    server = Server(app.create(service, key, is_local), service, web, assistant, fallback, announce)
    if assistant:
        log.info("Wyoming: tcp://%s", _address(assistant))
        if not service.model.has_grammar:
            log.warning("The model has no grammar, so it gives labels, which Home Assistant cannot read.")
        if not access.is_loopback(assistant.getsockname()[0]):
            log.warning("Wyoming has no authentication. Whoever reaches that address can use it.")
    if clips := service.history.clips:
        log.warning(
            "What is said to this server is recorded in %s, up to %d clips.", clips.folder, clips.max_clips
        )
    # Python waits for busy workers as it exits. Ctrl+C then ends the process, with no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    log.info("Serving %s at http://%s", service.model.folder.path, _address(web))
    asyncio.run(server.serve())


def chosen_history(job: str, detail: Detail, clips_folder: Path | None, max_clips: int | None) -> History:
    if job != "commands" and (clips_folder or detail == "transcripts"):
        raise SettingsError(
            "--keep-clips and --log transcripts are for commands, and this is a model of calls."
        )
    if max_clips and not clips_folder:
        raise SettingsError("--max-clips needs --keep-clips FOLDER.")
    return History(detail, KeptClips(clips_folder, max_clips or DEFAULT_MAX_CLIPS) if clips_folder else None)


def chosen_fallback(choice: str | None, wyoming_uri: str | None) -> Fallback:
    if choice is not None and not wyoming_uri:
        raise SettingsError("--fallback needs --wyoming. Over HTTP, ask for ?transcribe=true.")
    match choice:
        case None:
            return Fallback()
        case "sorry" | "empty" | "text":
            return Fallback(choice)
    # Speech goes to that address, so a mistyped word must not be taken for the name of a host.
    if not choice.startswith("tcp://"):
        raise SettingsError(
            f"--fallback {choice}: expected sorry, empty, text, or an address such as tcp://whisper:{WYOMING_PORT}."
        )
    return Fallback(wyoming_address(choice, "--fallback"))


def wyoming_address(uri: str, option: str = "--wyoming") -> tuple[str, int]:
    """With no host, as in tcp://:10300 or 10300, it is loopback."""
    with suppress(ValueError):
        parts = urlsplit(uri if "://" in uri else f"tcp://{':' * uri.isdigit()}{uri}")
        if parts.scheme == "tcp":
            return parts.hostname or "127.0.0.1", WYOMING_PORT if parts.port is None else parts.port
    raise SettingsError(f"{option} {uri}: expected an address such as tcp://127.0.0.1:{WYOMING_PORT}.")


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1_024)
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # asyncio turns off Nagle's delay only on sockets whose protocol is stated.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
