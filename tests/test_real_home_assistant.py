"""From audio to a service call and the spoken answer, in a real Home Assistant on loopback."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from conftest import RATE, pcm
from grammars import say_clearly
from websockets.sync.client import connect

from earwise.apps.home.follower import Follower
from earwise.core.documents import read_yaml
from earwise.core.labels import FROM_CONTEXT
from earwise.data import sources
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.reading import VERBATIM_INTENT
from earwise.grammar.sampling import sample_of_intents

PYTHON = os.environ.get("EARWISE_TEST_HOME_ASSISTANT")
pytestmark = pytest.mark.skipif(
    not PYTHON,
    reason="Home Assistant is not installed. Set EARWISE_TEST_HOME_ASSISTANT to what "
    ".ci/install-home-assistant prints.",
)


class HomeAssistant:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.folder, self.port = folder, free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        script, token_file = Path(__file__).with_name("real_home_assistant.py"), self.folder / "token"
        command = [PYTHON, "-I", script, self.folder, str(self.port), token_file]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "Ready\n"
        self.token = token_file.read_text()

    def stop(self):
        self.process.terminate()
        self.process.communicate()

    def http(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = httpx.request(method, self.url + path, headers=headers, json=body or None, trust_env=False)
        return reply.raise_for_status()

    @contextmanager
    def command(self, kind, **arguments):
        with connect(f"ws://127.0.0.1:{self.port}/api/websocket", proxy=None) as websocket:
            for message in (
                {"type": "auth", "access_token": self.token},
                {"id": 1, "type": kind, **arguments},
            ):
                websocket.recv(30)
                websocket.send(json.dumps(message))
            assert (reply := json.loads(websocket.recv(30)))["success"], reply
            yield reply["result"], websocket

    def ask(self, kind, **arguments):
        with self.command(kind, **arguments) as (result, _):
            return result

    def add_earwise(self, port):
        flow = self.http("POST", "/api/config/config_entries/flow", handler="wyoming").json()["flow_id"]
        self.http("POST", f"/api/config/config_entries/flow/{flow}", host="127.0.0.1", port=port)
        self.pipeline = self.ask(
            "assist_pipeline/pipeline/create",
            name="Earwise",
            conversation_engine="conversation.home_assistant",
            stt_engine="stt.earwise",
            tts_engine="tts.voice",
            **dict.fromkeys(["language", "conversation_language", "stt_language", "tts_language"], "en"),
            **dict.fromkeys(["tts_voice", "wake_word_entity", "wake_word_id"]),
        )["id"]

    def answer_to(self, speech):
        """What the assistant says aloud."""
        audio, events = pcm(say_clearly(speech)).tobytes(), {}
        stages = {"start_stage": "stt", "end_stage": "tts", "input": {"sample_rate": RATE, "no_vad": True}}
        with self.command("assist_pipeline/run", pipeline=self.pipeline, **stages) as (_, websocket):
            while "run-end" not in events:
                event = json.loads(websocket.recv(60))["event"]
                events[event["type"]] = event["data"]
                if event["type"] == "run-start":
                    handler = bytes([event["data"]["runner_data"]["stt_binary_handler_id"]])
                    websocket.send(handler + audio)
                    websocket.send(handler)
        assert "tts-end" in events, events
        return self.http("GET", events["tts-end"]["tts_output"]["url"]).text

    def answer_of_earwises_agent(self, text):
        reply = self.ask("conversation/process", text=text, agent_id="conversation.earwise")
        return reply["response"]["speech"]["plain"]["speech"]

    def state(self, entity_id):
        return self.http("GET", f"/api/states/{entity_id}").json()


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    assistant = HomeAssistant(tmp_path_factory.mktemp("assistant"))
    assistant.start()
    yield assistant
    assistant.stop()


@contextmanager
def running(token, *arguments):
    """Gives a function that waits for a line of the log, and returns the log so far."""
    command, lines = [sys.executable, "-m", "earwise", *map(str, arguments)], []
    environment = os.environ | {"EARWISE_HOME_ASSISTANT_TOKEN": token}

    def wait_for(words):
        for line in process.stderr:
            lines.append(line)
            if words in line:
                return "".join(lines)
        pytest.fail(f"'{words}' is not in: {''.join(lines)}")

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        watchdog = threading.Timer(300, process.kill)  # A line that never comes fails the test.
        watchdog.start()
        try:
            yield wait_for
        finally:
            watchdog.cancel()
            process.terminate()
        log = "".join(lines) + process.stderr.read()
        assert token not in log and "Traceback" not in log


def test_a_home_is_read_with_the_names_that_assist_knows(assistant, tmp_path):
    with running("a-wrong-token", "home", assistant.url, "-o", path := tmp_path / "home.yaml") as wait_for:
        wait_for("refused the token")
    with running(assistant.token, "home", assistant.url, "-o", path) as wait_for:
        wait_for("Devices: 3")
    home = read_yaml(path)
    assert re.fullmatch(r"20\d\d\.\d+\.\d+", home.pop("intents_version"))
    assert home == {
        "language": "en",
        "devices": {
            "light": [
                {"name": "Desk lamp", "features": ["brightness", "color", "color_temperature"]},
                {"name": "Lamp {left} [2|3]", "aliases": ["reading light"], "features": []},
            ],
            "todo": ["Shopping list"],
        },
        "areas": [{"name": "Living room", "aliases": ["lounge"]}],
        "floors": ["Upstairs"],
        "sentence_triggers": ["(start|finish) the party"],
        "answers": ["no", "yes [please]"],
    }


def test_returned_sentences_match_under_its_own_templates(assistant, tmp_path, monkeypatch, caplog):
    """Italian templates change much from one release to the next."""
    monkeypatch.setattr(logging.getLogger("earwise"), "propagate", True)
    monkeypatch.setenv("EARWISE_HOME_ASSISTANT_TOKEN", assistant.token)
    Follower(assistant.url, path := tmp_path / "home.yaml", "it").read_once()
    phrasebook = Phrasebook(grammar := sources.read([path]).grammar)
    if "cannot be downloaded" in caplog.text:
        pytest.skip("Home Assistant's version of the templates cannot be downloaded.")
    meanings = {
        phrasebook.sentence(meaning, sentence.spoken): meaning
        for sentence in sample_of_intents(grammar, 3)
        for meaning in phrasebook.meanings(sentence.spoken)[:1]
        if FROM_CONTEXT not in meaning.slots.values() and meaning.intent != VERBATIM_INTENT
    }
    reply = assistant.ask("conversation/agent/homeassistant/debug", sentences=list(meanings), language="it")
    found = [result and result["match"] and result["intent"]["name"] for result in reply["results"]]
    assert dict(zip(meanings, found, strict=True)) == {text: m.intent for text, m in meanings.items()}
    assert len(meanings) > 50


def test_speech_is_acted_on_and_answered_while_the_home_changes(assistant, tmp_path):
    options = ["--follow", assistant.url, "--port", 0, "--wyoming", 0]
    with running(assistant.token, "serve", tmp_path / "home.yaml", *options) as wait_for:
        assistant.add_earwise(int(re.search(r"tcp://127.0.0.1:(\d+)", wait_for("Serving"))[1]))
        assert "Sorry" in assistant.answer_to("the weather was cold all winter")
        assert assistant.state("light.odd")["state"] == "off"
        assert assistant.answer_to("turn on the reading light") == "Turned on the light"
        assert assistant.state("light.odd")["state"] == "on"
        assert assistant.answer_to("put coffee on my shopping list").lower() == "added coffee"
        [item] = assistant.ask("todo/item/list", entity_id="todo.shopping_list")["items"]
        assert item["summary"].lower() == "coffee"
        assert assistant.answer_to("finish the party") == "You said finish the party"
        assert assistant.answer_of_earwises_agent("turn on the desk lamp") == "Turned on the light"
        assert assistant.state("light.desk")["state"] == "on"
        assert "Sorry" in assistant.answer_of_earwises_agent("turn on the moon")

        assistant.ask("config/entity_registry/update", entity_id="light.desk", name="candle")
        wait_for("Reloaded")
        assert assistant.answer_to("set the desk candle to red") == "Color set"
        assert assistant.state("light.desk")["attributes"]["rgb_color"] == [255, 0, 0]

        assistant.stop()
        wait_for("The last good model stays")
        assistant.start()
        assert assistant.answer_to("finish the party") == "You said finish the party"
        assistant.ask("config/area_registry/create", name="Garden")
        wait_for("Reloaded")
    assert "Garden" in read_yaml(tmp_path / "home.yaml")["areas"]
