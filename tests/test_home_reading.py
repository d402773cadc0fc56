"""Reading a Home Assistant into a home file, against a mock of its WebSocket API on loopback."""

import json
import logging
import threading
from types import SimpleNamespace

import pytest
from websockets.sync.server import serve

import earwise
from earwise.apps.home.connection import TOKEN_VARIABLE, Address, connected
from earwise.apps.home.follower import Follower
from earwise.apps.home.home_file import HomeFile
from earwise.core.documents import read_yaml

TOKEN = "the-secret-token"


def asking(*sentences):
    answers = [{"id": "any", "sentences": list(sentences)}]
    return {"service": "assist_satellite.ask_question", "data": {"answers": answers}}


@pytest.fixture
def assistant(monkeypatch):
    """It answers as a release does that has no computed names, and lacks the commands that are not here."""
    attributes = {"friendly_name": "No", "supported_features": 4}
    results = {
        "get_config": {"state": "RUNNING", "language": "no"},
        "conversation/prepare": None,
        "get_states": [
            {"entity_id": name, "attributes": attributes} for name in ("cover.a", "lock.hidden", "script.b")
        ],
        "homeassistant/expose_entity/list": {"exposed_entities": {"cover.a": {"conversation": True}}},
        "config/entity_registry/get_entries": {"cover.a": {"aliases": ["007"]}},
        "config/device_registry/list": [],
        "config/area_registry/list": [{"name": "Kjøkken", "aliases": []}],
        "config/floor_registry/list": [],
        "script/config": {"config": {"sequence": [{"parallel": [asking("ja", "{{ other }}")]}]}},
    }

    def answer(websocket):
        websocket.send(json.dumps({"type": "auth_required"}))
        is_right = json.loads(websocket.recv())["access_token"] == TOKEN
        websocket.send(json.dumps({"type": "auth_ok" if is_right else "auth_invalid"}))
        for message in websocket:
            kind = json.loads(message)["type"]
            reply = {"success": kind in results, "result": results.get(kind)}
            websocket.send(json.dumps({"type": "result", "error": {"code": "unknown_command"}, **reply}))

    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    with serve(answer, "127.0.0.1", 0, logger=logging.Logger("mock")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.socket.getsockname()[1]}", results=results)


def test_a_home_is_read_and_its_token_is_nowhere(assistant, cli, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    code, output, messages = cli("home", assistant.url, "-o", path := tmp_path / "home.yaml")
    assert code == 0 and TOKEN not in output + messages + caplog.text + path.read_text(encoding="utf-8")
    assert read_yaml(path) == {
        "language": "no",
        "devices": {"cover": [{"name": "No", "aliases": ["007"], "features": ["position"]}]},
        "areas": ["Kjøkken"],
        "floors": [],
        "sentence_triggers": [],
        "answers": ["ja"],
    }


def test_a_failed_reading_names_its_cause_and_writes_nothing(assistant, cli, tmp_path, monkeypatch):
    def cause(url=assistant.url):
        code, _, message = cli("home", url, "-o", tmp_path / "home.yaml")
        assert code == 1 and not list(tmp_path.iterdir())
        return " ".join(message.split())

    assert "hunter2" not in cause(assistant.url.replace("//", "//ann:hunter2@"))
    assistant.results["get_states"] = 5
    assert "not as expected" in cause()
    assistant.results["get_config"]["state"] = "STARTING"
    assert "is starting" in cause()
    monkeypatch.setenv(TOKEN_VARIABLE, "another")
    assert "refused the token" in cause()
    monkeypatch.delenv(TOKEN_VARIABLE)
    assert f"Set {TOKEN_VARIABLE}" in cause()


def test_a_server_starts_on_its_last_home_while_home_assistant_is_down(assistant, tmp_path):
    Follower(assistant.url, path := tmp_path / "home.yaml").read_once()
    before, assistant.results["get_config"]["state"] = path.read_bytes(), "STARTING"
    Follower(assistant.url, path).prepare()
    assert path.read_bytes() == before


def test_a_quiet_connection_has_no_timeout(assistant):
    with connected(Address.of(assistant.url)) as connection:
        assert connection._websocket.socket.gettimeout() is None


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_users_settings_are_kept_and_win(tmp_path, newline):
    (path := tmp_path / "home.yaml").write_text("# Mine\nlanguage: de")
    assert HomeFile(path).write({"language": "en", "areas": ["Hall"]})
    path.write_text(path.read_text(), encoding="utf-8-sig", newline=newline)
    assert not HomeFile(path).write({"language": "en", "areas": ["Hall"]})
    assert HomeFile(path).write({"language": "en", "areas": ["Attic"]})
    assert read_yaml(path) == {"language": "de", "areas": ["Attic"]} and "# Mine" in path.read_text()


def test_nothing_that_the_user_wrote_is_overwritten(tmp_path):
    HomeFile(path := tmp_path / "home.yaml").write({"areas": ["Hall"]})
    path.write_text(path.read_text() + "- Attic\n")
    with pytest.raises(earwise.SettingsError, match="that edit would be lost"):
        HomeFile(path)
    for text, cause in [("intents: {}", "is no home file"), ("language:", "language has no value")]:
        path.write_text(text)
        with pytest.raises(earwise.SettingsError, match=cause):
            HomeFile(path)
