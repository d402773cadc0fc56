"""An option in a query has its effect, or is refused."""

import json
from functools import cache

import pytest
from conftest import RATE, RELEASED, pcm
from fastapi.testclient import TestClient

import earwise
from earwise.apps.server import app
from earwise.apps.server.service import Limits, Service
from earwise.audio import decoding

CLIP = (RELEASED / "clip.flac").read_bytes()
TURN = {"speaker": "caller", "text": "thank you"}
BODIES = {"speech": CLIP, "text": json.dumps(TURN)}


@cache
def client(name):
    service = Service(earwise.load(RELEASED / name), Limits(megabytes=5, seconds=30, queue=8, open=64))
    return TestClient(app.create(service, None, is_local=True), base_url="http://localhost")


def turns_path(name, query=""):
    return f"/v1/conversations/{client(name).post(f'/v1/conversations?{query}').json()['id']}/turns"


def stream(name, query):
    return client(name).websocket_connect(f"ws://localhost/v1/stream?{query}")


@pytest.mark.parametrize("name", ["commands", "speech", "text"])
def test_every_route_refuses_an_unknown_option(name):
    paths = client(name).get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert ("post", "/v1/predict") in routes
    for method, path in [*routes, ("get", "/"), ("get", "/openapi.json")]:
        reply = client(name).request(method, f"{path}?treshold=0.9", content=CLIP)
        assert reply.status_code == 422 and "unknown option 'treshold'" in reply.json()["detail"], path


@pytest.mark.parametrize(
    "name, query, cause",
    [
        ("commands", "treshold=0.9", "Did you mean 'threshold'?"),
        ("commands", "threshold=0.9&threshold=0.1", "more than once"),
        ("commands", "threshold=", "threshold"),
        ("commands", "threshold=nan", "threshold"),
        ("commands", "speakers=agent,caller", "peakers"),
        ("speech", "speakers=agent&speakers=caller", "more than once"),
        ("commands", "intents=Volum", "Did you mean 'Volume'?"),
        ("commands", "intents=", "names none"),
        ("commands", "transcribe=perhaps", "transcribe"),
        ("speech", "intents=Yes", "intents"),
        ("speech", "transcribe=perhaps", "transcribe"),
        ("speech", "threshold=1.5", "threshold"),
        ("speech", "verbose", "unknown option 'verbose'"),
    ],
)
def test_requests_and_streams_refuse_the_same_options(name, query, cause):
    reply = client(name).post(f"/v1/predict?{query}", content=CLIP)
    assert reply.status_code == 422 and cause in reply.json()["detail"]
    with stream(name, query) as socket:
        assert cause in socket.receive_json()["detail"]


def test_a_text_model_refuses_speakers_that_it_would_ignore():
    reply = client("text").post("/v1/predict?speakers=agent,caller", json={"turns": [TURN]})
    assert reply.status_code == 422 and "reads text" in reply.text
    reply = client("text").post(f"{turns_path('text')}?speaker=agent", json=TURN)
    assert reply.status_code == 422 and "different speakers" in reply.text


@pytest.mark.parametrize(
    "name, body", [("speech", CLIP), ("text", json.dumps({"turns": [TURN]}))], ids=BODIES
)
def test_a_threshold_decides_the_acts_of_a_call_and_of_no_other(name, body):
    def first_turn(query):
        return client(name).post(f"/v1/predict?{query}", content=body).json()["turns"][0]

    usual = first_turn("")
    assert first_turn("threshold=1")["acts"] == []
    assert set(first_turn("threshold=0")["acts"]) == set(usual["scores"]) != set(usual["acts"])
    assert first_turn("") == usual


@pytest.mark.parametrize("name", BODIES)
def test_a_threshold_holds_for_one_live_turn_or_for_a_conversation(name):
    def has_every_act(url):
        turn = client(name).post(url, content=BODIES[name]).json()
        return set(turn["acts"]) == set(turn["scores"])

    usual, lenient = turns_path(name), turns_path(name, "threshold=0")
    urls = [f"{usual}?threshold=0", usual, f"{lenient}?threshold=1", lenient, usual]
    assert [has_every_act(url) for url in urls] == [True, False, False, True, False]


@pytest.mark.parametrize("name, key", [("commands", "understood"), ("speech", "acts")])
def test_a_threshold_decides_the_results_of_a_stream(name, key):
    def first_result(threshold):
        with stream(name, f"threshold={threshold}") as socket:
            socket.send_bytes(bytes(2 * RATE) + pcm(decoding.read(CLIP, max_seconds=30)).tobytes())
            socket.send_json({"type": "flush"})
            messages = iter(socket.receive_json, {"type": "done", "order": "flush"})
            return next(message for message in messages if message["type"] == "result")

    assert first_result(0)[key] and not first_result(1)[key]


@pytest.mark.parametrize("name", BODIES)
def test_a_turn_that_ends_before_it_starts_is_refused_and_forgotten(name):
    def add(path, query):
        return client(name).post(f"{path}?{query}", content=BODIES[name])

    path = turns_path(name)
    assert add(path, "start=5&end=2").status_code == 422
    assert add(path, "start=2&end=5").json() == add(turns_path(name), "start=2&end=5").json()
