"""Real browsers, and servers in this process for them to open."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest
import uvicorn
from conftest import ROOT
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from earwise.apps.labelling import routes as label_routes
from earwise.apps.labelling.session import Session
from earwise.apps.search import routes as search_routes
from earwise.apps.search.archive import Archive
from earwise.apps.server import hosting

TINY_MODELS = ROOT / "tests" / "released" / "format-1"
FIREFOX_SETTINGS = {
    "media.navigator.streams.fake": True,  # The microphone is a tone.
    "media.navigator.permission.disabled": True,
    "network.dns.disabled": True,  # It then reaches none of its maker's services.
    "network.proxy.type": 0,
    "dom.ipc.processPrelaunch.enabled": False,
}

expect.set_options(timeout=30_000)


@contextmanager
def label_app(table, model=None, names=(), key=None):
    with closing(Session(table, model, names)) as session:
        yield hosting.create("label.html", label_routes.routes(session), key, is_local=True)


def search_app(results):
    return hosting.create("search.html", search_routes.routes(Archive(results)), None, is_local=True)


@contextmanager
def hosted(app, port=0):
    """Gives the URL. Requests wait in the socket's backlog until the server has started."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def installed(name, *commands):
    for command in commands:
        if path := shutil.which(command):
            return path
    return pytest.skip(f"{name} is not installed")


@contextmanager
def chromium(microphone):
    """`microphone` is a WAV file, which plays from its start whenever a page listens."""
    program = installed("Chromium", "chromium", "chromium-browser")
    options = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}%noloop",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=options) as browser,
    ):
        yield browser


@contextmanager
def opened(page, url):
    """The page must load nothing from elsewhere, and raise no error in its scripts."""
    requested, errors = [], []
    listeners = {"request": lambda sent: requested.append(sent.url), "pageerror": lambda e: errors.append(e)}
    for event, listener in listeners.items():
        page.on(event, listener)
    page.goto(url)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert all(address.removeprefix("blob:").startswith(url) for address in requested) and not errors


class Firefox:
    """Playwright needs its own build of Firefox, so this speaks WebDriver BiDi to the system's."""

    def __init__(self, connection):
        self._connection = connection
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def open(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def find(self, selector, text=""):
        """Waits for an element that is shown and holds the text."""
        script = """async (selector, text) => {
          const fits = (node) => node.checkVisibility() && node.textContent.includes(text);
          for (let tries = 0; tries < 300; tries++) {
            const node = [...document.querySelectorAll(selector)].find(fits);
            if (node) return node;
            await new Promise((resolve) => setTimeout(resolve, 100));
          }
          throw new Error(`No ${selector} with "${text}" in: ${document.body.innerText}`);
        }"""
        call = {"expression": f"({script})(...{json.dumps([selector, text])})", "awaitPromise": True}
        reply = self._send("script.evaluate", target={"context": self._tab}, **call)
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return {"sharedId": reply["result"]["sharedId"]}

    def click(self, selector):
        origin = {"type": "element", "element": self.find(selector)}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, text):
        keys = text.replace("\n", "\ue007")  # WebDriver's code for Enter
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def choose(self, selector, path):
        locator = {"type": "css", "value": selector}
        [node] = self._send("browsingContext.locateNodes", context=self._tab, locator=locator)["nodes"]
        self._send("input.setFiles", context=self._tab, element=node, files=[str(path)])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _send(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._connection.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def printed(process, pattern):
    """Waits for the process to print a match."""
    lines = []
    for line in process.stderr:
        if found := re.search(pattern, line):
            return found[0]
        lines.append(line)
    return pytest.fail("".join(lines))


@contextmanager
def firefox(folder):
    program, profile = installed("Firefox", "firefox-esr", "firefox"), folder / "profile"
    profile.mkdir()
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_SETTINGS.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(folder), "PULSE_SERVER": f"unix:{folder}/sound"}
    with running(command, env=environment) as process:
        address = printed(process, r"ws://\S+")
        with connect(f"{address}/session", proxy=None, open_timeout=120) as connection:
            yield Firefox(connection)


@contextmanager
def sound_output(folder):
    """It discards the sound of that folder's Firefox. With no output, Firefox processes no audio."""
    command = [installed("PulseAudio", "pulseaudio"), "-n", "--exit-idle-time=-1", "--log-level=info"]
    command += ["--realtime=no", "--high-priority=no", "--log-target=stderr", "-L", "module-null-sink"]
    command += ["-L", f"module-native-protocol-unix socket={folder}/sound"]
    with running(command, env={"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}) as process:
        printed(process, "startup complete")
        yield
