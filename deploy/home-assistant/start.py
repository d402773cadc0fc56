"""The add-on's entry script. It tells Home Assistant where Wyoming will be, and becomes `earwise serve`."""

import json
import os
import socket
import sys
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

SUPERVISOR = "http://supervisor"
OPTIONS = Path("/data/options.json")
CONFIG = Path("/config")  # The user sees it under addon_configs.
WYOMING_PORT = 10_300
TIMEOUT_SECONDS = 10


def command(options: dict[str, Any]) -> list[str]:
    """The web page stays on the container's loopback, and zeroconf would not get out of the container."""
    arguments = ["earwise", "serve", str(CONFIG / "home.yaml"), f"--follow={SUPERVISOR}/core"]
    arguments += [f"--wyoming=tcp://0.0.0.0:{WYOMING_PORT}", "--no-announce"]
    names = ["preset", "fallback", "log", "threshold"]
    if options.get("keep_clips"):
        arguments.append(f"--keep-clips={CONFIG / 'kept'}")
        names.append("max_clips")
    given = [name for name in names if options.get(name) is not None]
    return arguments + [f"--{name.replace('_', '-')}={options[name]}" for name in given]


def offer_to_home_assistant(token: str) -> None:
    """Home Assistant connects only when the user accepts the offer, so the server need not be up yet."""
    uri = f"tcp://{socket.gethostname()}:{WYOMING_PORT}"
    request = urllib.request.Request(
        f"{SUPERVISOR}/discovery",
        json.dumps({"service": "wyoming", "config": {"uri": uri}}).encode(),
        {"Content-Type": "application/json"},
    )
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        without_proxy.open(request, timeout=TIMEOUT_SECONDS).close()
    except (OSError, HTTPException) as error:
        print(f"Warning: Discovery failed ({error}). Add the Wyoming integration at {uri}.", file=sys.stderr)


def main() -> None:
    if not (token := os.environ.get("SUPERVISOR_TOKEN")):
        sys.exit("Error: SUPERVISOR_TOKEN is not set. This script runs only as a Home Assistant add-on.")
    arguments = command(json.loads(OPTIONS.read_text(encoding="utf-8")))
    offer_to_home_assistant(token)
    os.execvpe(arguments[0], arguments, os.environ | {"EARWISE_HOME_ASSISTANT_TOKEN": token})


if __name__ == "__main__":
    main()
