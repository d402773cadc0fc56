"""The files under deploy/, as far as they can be run with no container engine and no Supervisor."""

import importlib.util
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import typer
import yaml
from conftest import ROOT

from earwise.apps import cli
from earwise.apps.home.connection import TOKEN_VARIABLE

ADD_ON, SYSTEMD = ROOT / "deploy" / "home-assistant", ROOT / "deploy" / "systemd"
DEFINITION = yaml.safe_load((ADD_ON / "config.yaml").read_text())


def parsed(arguments):
    """The options as `earwise serve` reads them. An unknown one is an error."""
    return typer.main.get_command(cli.app).commands["serve"].make_context("serve", arguments).params


@pytest.fixture
def supervisor():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response_only(seen.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        seen = SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=[], status=200)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield seen
        server.shutdown()


@pytest.fixture
def start(supervisor, tmp_path, monkeypatch):
    """Runs the entry script, and gives the options and environment of the program that it becomes."""
    specification = importlib.util.spec_from_file_location("start", ADD_ON / "start.py")
    specification.loader.exec_module(script := importlib.util.module_from_spec(specification))
    script.SUPERVISOR, script.OPTIONS, calls = supervisor.url, tmp_path / "options.json", []
    monkeypatch.setenv("SUPERVISOR_TOKEN", "secret")
    monkeypatch.setattr("os.execvpe", lambda *call: calls.append(call))

    def run(**options):
        script.OPTIONS.write_text(json.dumps(DEFINITION["options"] | options))
        script.main()
        program, arguments, environment = calls.pop()
        assert [program, "serve"] == arguments[:2] and "secret" not in str(arguments)
        return parsed(arguments[2:]), environment

    return run


def test_the_add_on_follows_its_home_through_the_supervisor_and_keeps_nothing(start, supervisor):
    options, environment = start(max_clips=9)
    assert options["follow"] == f"{supervisor.url}/core" and environment[TOKEN_VARIABLE] == "secret"
    assert (options["fallback"], options["log"], options["host"]) == ("sorry", "commands", "127.0.0.1")
    assert options["keep_clips"] is options["max_clips"] is None
    [(path, authorization, body)] = supervisor.requests
    assert (path, authorization, [body["service"]]) == (
        "/discovery",
        "Bearer secret",
        DEFINITION["discovery"],
    )
    port = options["wyoming"].rpartition(":")[2]
    assert body["config"]["uri"].endswith(f":{port}") and DEFINITION["ports"] == {f"{port}/tcp": None}


def test_every_option_of_the_add_on_reaches_the_server(start):
    given = {"preset": "accurate", "fallback": "tcp://core-whisper:10300", "log": "off", "max_clips": 9}
    assert {*given, "keep_clips", "threshold"} == set(DEFINITION["schema"])
    options, _ = start(**given, keep_clips=True, threshold=0)
    assert given.items() <= options.items() and options["keep_clips"] and list(options["threshold"]) == ["0"]


def test_the_add_on_starts_when_discovery_fails_and_not_without_a_token(
    start, supervisor, capsys, monkeypatch
):
    supervisor.status = 403
    start()
    assert "Add the Wyoming integration at tcp://" in capsys.readouterr().err
    monkeypatch.delenv("SUPERVISOR_TOKEN")
    with pytest.raises(SystemExit, match="only as a Home Assistant add-on"):
        start()


def test_the_add_on_has_the_version_of_the_package():
    assert DEFINITION["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_units_arguments_are_those_of_serve_and_stay_on_loopback():
    variables = dict(re.findall(r"^(\w+)=(.*)", (SYSTEMD / "earwise.env").read_text(), re.MULTILINE))
    options = parsed(shlex.split(variables["EARWISE_ARGUMENTS"]))
    assert options["wyoming"].startswith("tcp://127.0.0.1:") and variables[TOKEN_VARIABLE] == ""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    text = (SYSTEMD / "earwise.service").read_text()
    (unit := tmp_path / "earwise.service").write_text(
        text.replace("/opt/earwise/bin/earwise", sys.executable)
    )
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
