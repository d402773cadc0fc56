"""A commands file in place of a model: on the command line, in the server, and while it is edited."""

import asyncio
import csv
import json
import queue
import subprocess
import sys
from functools import cache
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from conftest import RATE, RELEASED, pcm, say, serving, spaced, wav_bytes, write_wav
from fastapi.testclient import TestClient
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event

import earwise
from earwise.apps.batch import jobs, workers
from earwise.apps.live.model import LiveModel
from earwise.apps.live.watcher import Watcher
from earwise.apps.server import app
from earwise.apps.server.service import Limits, Service

COMMANDS = """
language: en
intents:
  Call: {data: [{sentences: ["call {contact} on the phone"]}]}
  Light: {data: [{sentences: ["turn on the {room} light"]}]}
  Add: {data: [{sentences: ["add {item} to my list"]}]}
lists:
  contact: {values: [Michael]}
  room: {values: [garden]}
  item: {wildcard: true}
"""
EDITED = COMMANDS.replace("Light:", "Lamp:")
LIGHT, CALL, ADD = "turn on the garden light", "call Jessica on the phone", "add bananas to my list"
ANY_CONFIDENCE = ["--threshold", "0"]  # These tests are about which meaning comes first.


@cache
def clip(text):
    return wav_bytes(say(text, 1000))


@cache
def samples(text):
    return pcm(spaced(0.5, text, 0.3)).tobytes()


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "commands.yaml").write_text(COMMANDS)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("built") / "commands.yaml").write_text(COMMANDS)
    return earwise.load(path, threshold=0)


@pytest.fixture(scope="module")
def edited_model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("built") / "commands.yaml").write_text(EDITED)
    return earwise.load(path, threshold=0)


@pytest.fixture
def service(model):
    return Service(model, Limits(megabytes=5, seconds=30, queue=8, open=8))


@pytest.fixture
def client(service):
    return TestClient(app.create(service, None, is_local=True), base_url="http://localhost")


def flushed(socket):
    socket.send_json({"type": "flush"})
    replies = iter(socket.receive_json, {"type": "done", "order": "flush"})
    [result] = [reply for reply in replies if reply["type"] == "result"]
    return result


def test_build_saves_a_model_with_its_thresholds(source, cli, tmp_path):
    code, _, message = cli("build", source, "-o", tmp_path / "model", "--threshold", "Call=0.9")
    assert code == 0 and "Saved" in message and "Downloading" not in message
    built = earwise.load(tmp_path / "model", threshold=0)
    assert built.thresholds.of("Call") == 0.9 and built.predict(clip(LIGHT)).slots == {"room": "garden"}


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--preset", "quick"], "a build trains nothing"),
        (["--preset", "acurate"], "Did you mean 'accurate'?"),
        (["--language", "de"], "one language"),
    ],
)
def test_every_command_passes_on_the_options_of_a_build(source, cli, options, cause):
    for verb, *rest in (
        ["build", "-o", source.with_name("m")],
        ["predict", "a"],
        ["evaluate", "a"],
        ["listen"],
        ["serve"],
    ):
        code, _, message = cli(verb, source, *rest, *options)
        assert code == 1 and cause in message, verb


def test_options_that_would_have_no_effect_are_refused(cli):
    audio = RELEASED / "clip.flac"
    assert "finished model" in cli("predict", RELEASED / "commands", audio, "--preset", "accurate")[2]
    assert "for commands" in cli("predict", RELEASED / "speech", audio, "--intents", "Yes")[2]
    assert "for commands" in cli("listen", RELEASED / "speech", "-", "--intents", "Yes")[2]


def test_predict_shows_what_was_heard(source, cli, tmp_path):
    audio = write_wav(tmp_path / "a.wav", say(LIGHT, 1000))
    rejecting = ["--threshold", "1"]
    assert "heard" not in cli("predict", source, audio, *rejecting)[1]
    output = cli("predict", source, audio, *rejecting, "--transcribe", "--report", tmp_path / "r.html")[1]
    assert "not understood" in output and "garden light" in output.partition("heard: ")[2].lower()
    assert "garden light" in (tmp_path / "r.html").read_text().lower()


def test_text_in_csv_is_no_formula_and_hides_no_slot(source, cli, monkeypatch):
    source.write_text(COMMANDS.replace("item", "text"))
    result = earwise.Command("a.wav", True, "Add", {"text": "=1+1"}, 0.9, [], text="=2+2")
    monkeypatch.setattr(earwise.CommandModel, "predict", lambda *_, **__: result)
    [row] = csv.DictReader(cli("predict", source, "a.wav", "--csv")[1].splitlines())
    assert (row["text"], row["heard:text"]) == ("'=1+1", "'=2+2")


def test_a_journal_resumes_only_with_the_same_file_and_intents(source, cli, tmp_path):
    audio, output = write_wav(tmp_path / "a.wav", say(LIGHT, 1000)), tmp_path / "out.jsonl"
    run = ["predict", source, audio, "-o", output, *ANY_CONFIDENCE]
    subprocess.run([sys.executable, "-m", "earwise", *run, "--intents", "Call,Add"], check=True)
    assert json.loads(output.read_text())["intent"] != "Light"
    assert "done already" in cli(*run, "--intents", "Add,Call")[2]
    assert "--intents" in cli(*run)[2]
    source.write_text(EDITED)
    assert "another model" in cli(*run, "--intents", "Call,Add")[2]


def test_workers_run_the_model_that_was_built_whatever_the_file_holds_now(source, tmp_path, monkeypatch):
    built, audio = earwise.load(source, threshold=0), write_wav(tmp_path / "a.wav", say(LIGHT, 1000))
    expected = built.predict(audio)
    source.write_text("broken: [")
    monkeypatch.setattr(built, "predict", None)  # This process must not do the work.
    monkeypatch.setattr(workers, "WORTH_A_PROCESS_BYTES", 1)
    monkeypatch.setattr(workers, "GROUP_JOBS", 1)
    predictions = workers.on_this_machine(built, [jobs.Job((str(audio),))] * 2, processes=2, threads=1)
    assert [prediction.result for prediction in predictions] == [expected] * 2


def test_a_watcher_takes_whole_edits_and_names_a_broken_one_once(source, caplog):
    def load():
        if (text := source.read_text()) not in (COMMANDS, EDITED):
            raise earwise.SourceError("It is broken.")
        return text

    def poll(times):
        for _ in range(times):
            watcher.poll(rebuilt.append)

    watcher, rebuilt = Watcher(source, load), []
    source.write_text("")  # An editor truncates, or moves the file away, and then writes.
    poll(1)
    source.unlink()
    poll(1)
    source.write_text(EDITED)
    poll(4)
    assert rebuilt == [EDITED] and "last good model" not in caplog.text
    source.write_text("intents: [")
    poll(4)
    assert rebuilt == [EDITED] and caplog.text.count("It is broken.") == 1
    (saved := source.with_name("new")).write_text(COMMANDS)
    saved.replace(source)
    poll(2)
    assert rebuilt == [EDITED, COMMANDS]


def test_a_model_built_from_a_file_that_changed_meanwhile_is_dropped(source):
    def load():
        text = source.read_text()
        source.write_text(EDITED)
        return text

    watcher, rebuilt = Watcher(source, load), queue.Queue()
    source.write_text(EDITED[:50])
    with watcher.running(rebuilt.put):
        assert rebuilt.get(timeout=30) == EDITED


def test_lists_are_replaced_read_and_reset(client):
    def called():
        return client.post("/v1/predict?intents=Call", content=clip(CALL)).json()["slots"].get("contact")

    names = ["David", {"in": "(Jessica|Jess)", "out": "jessica-7"}]
    assert client.put("/v1/lists/contact", json=names).json()["values"] == names
    assert called() == "jessica-7"
    assert client.put("/v1/lists", json={"room": {"values": ["hall"]}}).json().keys() == {"room"}
    about = client.get("/v1/model").json()
    assert about["slots"]["contact"]["values"] == ["David", "jessica-7"]
    assert about["slots"]["item"] == {"values": [], "ranges": [], "free_text": True}
    assert about["lists"] == client.get("/v1/lists").json() and about["lists"]["item"]["free_text"]
    assert client.delete("/v1/lists/contact").json()["values"] == ["Michael"] and called() != "jessica-7"
    assert client.get("/v1/lists/room").json()["replaced"]
    assert client.delete("/v1/lists").json()["room"]["values"] == ["garden"]


@pytest.mark.parametrize(
    "path, body, status, cause",
    [
        ("/contacts", "[]", 404, "Did you mean 'contact'?"),
        ("", '{"room": ["hall"], "contacts": []}', 422, "no list 'contacts'"),
        ("", '{"room": ["hall"], "contact": ["?"]}', 422, "must have a word"),
        ("", '["Ann"]', 422, "by name"),
        ("/contact", '"Ann"', 422, "must be an array"),
        ("/contact", "[null]", 422, "no null"),
        ("/contact", '[["Ann"]]', 422, "value 1"),
        ("/contact", "[NaN]", 422, "not JSON"),
        ("/contact", "[1e999]", 422, "not JSON"),
        ("/contact", "Ann, Bo", 422, "not JSON"),
        pytest.param("/contact", json.dumps(["Ann"] * 200_000), 413, "1 MB", id="large"),
    ],
)
def test_a_refused_change_of_lists_changes_nothing(client, path, body, status, cause):
    before, reply = client.get("/v1/model").json(), client.put(f"/v1/lists{path}", content=body)
    assert reply.status_code == status and cause in reply.json()["detail"]
    assert client.get("/v1/model").json() == before


def test_lists_are_behind_the_key(service):
    client = TestClient(app.create(service, "s3cret", is_local=True), base_url="http://localhost")
    for method in ("GET", "PUT", "DELETE"):
        for path in ("/v1/lists", "/v1/lists/contact"):
            assert client.request(method, path, json=["Ann"]).status_code == 401


def test_a_list_that_was_set_waits_while_the_file_lacks_it(model, source, caplog):
    live = LiveModel(model)
    live.set_lists({"contact": ["Jessica"]})
    source.write_text(COMMANDS.replace("contact", "person"))
    live.replace(earwise.load(source))
    assert "'contact'" in caplog.text and not live.current.model.phrasebook.meanings(CALL)
    live.replace(model)
    assert live.current.model.phrasebook.meanings(CALL)


def test_a_request_can_ask_for_the_text_of_a_rejected_clip(client):
    assert client.post("/v1/predict?threshold=1", content=clip(LIGHT)).json()["text"] is None
    reply = client.post("/v1/predict?threshold=1&transcribe=true", content=clip(LIGHT)).json()
    assert not reply["understood"] and "garden" in reply["text"].lower()


def test_a_dialog_changes_the_intents_of_its_socket(client):
    with client.websocket_connect("ws://localhost/v1/stream?intents=Call") as socket:
        socket.send_bytes(samples(LIGHT))
        assert flushed(socket)["intent"] != "Light"
        for intents, is_heard in [(["Light"], True), ([], False), (None, True)]:
            socket.send_json({"type": "intents", "intents": intents})
            socket.send_bytes(samples(LIGHT))
            assert (flushed(socket)["intent"] == "Light") == is_heard
        socket.send_json({"type": "intents", "intents": ["Lihgt"]})
        assert "Did you mean 'Light'?" in socket.receive_json()["detail"]


def test_a_socket_follows_a_new_model_in_the_middle_of_a_command(client, service, edited_model):
    half = len(samples(LIGHT)) // 2
    with client.websocket_connect("ws://localhost/v1/stream?transcribe=true") as socket:
        socket.send_bytes(samples(LIGHT)[:half])
        assert [socket.receive_json()["type"] for _ in range(2)] == ["ready", "speech"]
        service.live.replace(edited_model)
        socket.send_bytes(samples(LIGHT)[half:])
        [expected] = edited_model.stream(transcribe=True).listen([samples(LIGHT)])
        assert flushed(socket) == {"type": "result"} | expected.to_dict() and expected.intent == "Lamp"


def test_a_stream_keeps_its_intents_when_a_change_is_refused_or_its_model_loses_one(model, edited_model):
    stream = model.stream(intents=["Light", "Add"])
    with pytest.raises(earwise.SettingsError, match="no intent 'Lamp'"):
        stream.intents = ["Lamp"]
    stream.model = edited_model
    [light], [add] = (list(stream.listen([samples(text)])) for text in (LIGHT, ADD))
    assert light.intent != "Lamp" and add.intent == "Add"


def test_listen_follows_an_edit(source):
    command = [sys.executable, "-m", "earwise", "listen", source, "-", "--json", *ANY_CONFIDENCE]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as listener:
        listener.stdin.write(pcm(spaced(0.5, LIGHT, 3)).tobytes())
        listener.stdin.flush()
        assert json.loads(listener.stdout.readline())["intent"] == "Light"
        source.write_text(EDITED)
        assert b"Reloaded" in listener.stderr.readline()
        assert json.loads(listener.communicate(samples(LIGHT))[0])["intent"] == "Lamp"


def test_serve_follows_an_edit_with_its_threshold_its_lists_and_its_wyoming_clients(source):
    async def transcript(assistant, text):
        await assistant.write_event(AudioChunk(RATE, 2, 1, samples(text)).event())
        await assistant.write_event(AudioStop().event())
        return (await assistant.read_event()).data["text"]

    async def run(url, wyoming):
        async with AsyncTcpClient(wyoming.hostname, wyoming.port) as assistant:
            assert (await transcript(assistant, ADD)).lower() == ADD
            httpx.put(f"{url}/v1/lists/contact", json=["Jessica"])
            source.write_text(EDITED)
            while "Lamp" not in (about := httpx.get(f"{url}/v1/model").json())["intents"]:
                await asyncio.sleep(0.1)
            assert about["threshold"] == 0 and await transcript(assistant, CALL) == CALL
            await assistant.write_event(Event("recognize", {"text": LIGHT}))
            assert (await assistant.read_event()).data["name"] == "Lamp"

    unbuilt = SimpleNamespace(folder=SimpleNamespace(path=source))
    with serving(unbuilt, "--wyoming", 0, *ANY_CONFIDENCE) as [url, wyoming]:
        asyncio.run(asyncio.wait_for(run(url, urlsplit(wyoming)), 60))
