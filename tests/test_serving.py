import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from conftest import RATE, pcm, say, serving, spaced, stereo_call, wav_bytes
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from earwise.apps.server import app
from earwise.apps.server.service import Limits, Service

TEXTS = ["turn on the garden light", "set the volume to three", "set the volume to one"]


@pytest.fixture(scope="module")
def url(command_model):
    with serving(command_model, "--max-mb", 1, "--max-seconds", 20, "--max-open", 2) as [url]:
        yield url


def stream(url, query="", **options):
    return connect(f"{url.replace('http', 'ws')}/v1/stream?{query}", proxy=None, **options)


def until_flushed(socket):
    socket.send('{"type": "flush"}')
    messages = iter(lambda: json.loads(socket.recv(30)), {"type": "done", "order": "flush"})
    return [message for message in messages if message["type"] == "result"]


def in_process(model, key=None, **limits):
    service = Service(model, Limits(**{"megabytes": 5, "seconds": 30, "queue": 8, "open": 2} | limits))
    transport = httpx.ASGITransport(app.create(service, key, is_local=True))
    return httpx.AsyncClient(transport=transport, base_url="http://localhost")


def test_many_clients_each_get_what_the_library_gives(url, command_model):
    clips = [wav_bytes(say(text, 1000)) for text in TEXTS]
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(32) as pool:
        replies = list(
            pool.map(lambda clip: client.post(f"{url}/v1/predict", content=clip).json(), clips * 16)
        )
    assert replies == [command_model.predict(clip).to_dict() for clip in clips] * 16
    assert 'earwise_requests_total{route="/v1/predict",status="200"} 48' in httpx.get(f"{url}/metrics").text


def test_the_server_describes_itself(url):
    assert url.startswith("http://127.0.0.1:")
    assert httpx.get(f"{url}/health").json() == {"status": "ok"}
    assert httpx.get(f"{url}/v1/model").json()["slots"]["level"]["ranges"] == [[1, 4]]
    described = httpx.get(f"{url}/openapi.json").json()["paths"]["/v1/predict"]["post"]
    assert "application/octet-stream" in described["requestBody"]["content"]


@pytest.mark.parametrize(
    "sent, status, cause",
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"junk" * 99}, 422, "cannot be decoded"),
        ({"content": wav_bytes(np.zeros(RATE))[:9_000]}, 422, "cut short"),
        ({"content": b"x", "params": {"threshold": 7}}, 422, "threshold"),
        ({"files": {"file": b"x"}}, 415, "not a form"),
        ({"content": bytes(1_100_000)}, 413, "1 MB"),
        ({"content": iter([bytes(600_000)] * 2)}, 413, "1 MB"),
        ({"content": wav_bytes(np.zeros(21 * 8_000), 8_000)}, 413, "20 s"),
        ({"content": b"x", "headers": {"Origin": "http://other.example"}}, 403, "other sites"),
        ({"content": b"x", "headers": {"Host": "other.example"}}, 403, "localhost"),
    ],
)
def test_refusals_name_their_cause(url, sent, status, cause):
    reply = httpx.post(f"{url}/v1/predict", **sent)
    assert reply.status_code == status and cause in reply.json()["detail"]


def test_a_websocket_gives_what_a_stream_gives(url, command_model):
    raw = pcm(spaced(1, TEXTS[0], 2, TEXTS[1])).tobytes()
    with stream(url, origin=url) as socket:
        for start in range(0, len(raw), 4_001):
            socket.send(raw[start : start + 4_001])
        expected = [{"type": "result"} | heard.to_dict() for heard in command_model.stream().listen([raw])]
        assert until_flushed(socket) == expected and len(expected) == 2


def test_websockets_are_guarded(url):
    with pytest.raises(InvalidStatus, match="403"), stream(url, origin="http://other.example"):
        pass
    with stream(url, "sample_rate=fast") as socket:
        assert "sample_rate" in socket.recv()
    with stream(url) as first, stream(url) as second:
        assert first.recv() == second.recv() == '{"type":"ready"}'
        with stream(url) as third:
            assert "limit of 2 open streams" in third.recv()
        first.send("hello")
        assert "is JSON" in first.recv()


def test_a_key_guards_all_but_health_and_the_page(command_model):
    with serving(command_model, key="s3cret") as [url]:
        for path, status in {"/health": 200, "/": 200, "/metrics": 401, "/v1/model": 401}.items():
            assert httpx.get(url + path, headers={"Authorization": "Bearer wrong"}).status_code == status
        assert httpx.post(f"{url}/v1/predict", content=b"x").status_code == 401
        key = {"Authorization": "Bearer s3cret"}
        assert httpx.get(f"{url}/v1/model", headers=key).status_code == 200
        with pytest.raises(InvalidStatus, match="403"), stream(url):
            pass
        with stream(url, additional_headers=key) as socket:
            assert "ready" in socket.recv()


def test_other_addresses_need_a_key_and_a_taken_port_is_named(command_model, cli, monkeypatch):
    monkeypatch.delenv("EARWISE_API_KEY", raising=False)
    code, _, message = cli("serve", command_model.folder.path, "--host", "0.0.0.0")
    assert code == 1 and "EARWISE_API_KEY" in message
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cli("serve", command_model.folder.path, "--port", taken.getsockname()[1])[2]


def test_a_full_queue_is_refused_while_work_leaves_the_loop_free(command_model, monkeypatch):
    begun, release, predict = threading.Event(), threading.Event(), command_model.predict

    def slowly(*arguments, **options):
        begun.set()
        assert release.wait(30)
        return predict(*arguments, **options)

    async def run():
        client, clip = in_process(command_model, queue=1), wav_bytes(np.zeros(RATE))
        first = asyncio.create_task(client.post("/v1/predict", content=clip))
        await asyncio.to_thread(begun.wait)
        replies = [await client.get("/health"), await client.post("/v1/predict", content=clip)]
        release.set()
        return [reply.status_code for reply in [*replies, await first]]

    monkeypatch.setattr(command_model, "predict", slowly)
    assert asyncio.run(run()) == [200, 503, 200]


def test_calls_and_live_conversations(call_model):
    audio, turns = stereo_call([(0, "how can I help you"), (1, "a table for two please")])
    clips = [
        wav_bytes(audio[int(start * RATE) : int(end * RATE), channel]) for start, end, channel, _ in turns
    ]

    async def run():
        client, live = in_process(call_model), call_model.open()
        reply = await client.post("/v1/predict?speakers=agent,caller", content=wav_bytes(audio))
        assert reply.json() == call_model.predict(wav_bytes(audio), speakers=["agent", "caller"]).to_dict()
        opened = [await client.post("/v1/conversations") for _ in range(3)]
        assert [reply.status_code for reply in opened] == [201, 201, 429]
        path = f"/v1/conversations/{opened[0].json()['id']}"
        for clip, speaker in zip(clips, ["agent", "caller"], strict=True):
            reply = await client.post(f"{path}/turns?speaker={speaker}", content=clip)
            assert reply.json() == live.add(clip, speaker=speaker).to_dict()
        assert (await client.delete(path)).status_code == 204
        assert (await client.post(f"{path}/turns", content=clips[0])).status_code == 404
        assert (await client.post("/v1/predict", content=wav_bytes(np.zeros(31 * RATE)))).status_code == 413
        forgetful = in_process(call_model, conversation_idle_seconds=0)
        assert [(await forgetful.post("/v1/conversations")).status_code for _ in range(3)] == [201] * 3

    asyncio.run(run())


def test_a_text_model_takes_json(text_model):
    async def run():
        client, turn = in_process(text_model), {"speaker": "caller", "text": "Thank you"}
        reply = await client.post("/v1/predict", json={"turns": [turn]})
        assert reply.json()["turns"] == [text_model.open().add(**turn).to_dict()]
        reply = await client.post("/v1/predict", content=wav_bytes(np.zeros(99)))
        assert reply.status_code == 422 and "reads text" in reply.text

    asyncio.run(run())
