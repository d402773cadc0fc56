"""`earwise search`, on the command line and as the page calls it."""

import io
import json

import numpy as np
import pytest
from conftest import RATE, stereo_call, write_wav
from fastapi.testclient import TestClient
from pages import TINY_MODELS, search_app
from scipy.io import wavfile

from earwise.apps.search.words import Words, folded

CALLS = {
    "a": (
        "lost card",
        True,
        [("agent", "greeting", "Good morning."), ("caller", "request", "I lost my card")],
    ),
    "b": ("refund", False, [("caller", "request", "My card is lost"), ("agent", "ask", "Which café?")]),
    "c": (None, True, [("agent", "ask", "Lost?"), ("caller", "answer", "My cardigan.\x1b[2J")]),
}


def line(name, reason, is_greeted, said):
    turns = [
        {"speaker": speaker, "start": start, "end": start + 1, "acts": [act], "text": text}
        for start, (speaker, act, text) in enumerate(said)
    ]
    call = {"path": f"{name}.wav", "turns": turns, "reason": reason, "checks": {"greeted": is_greeted}}
    return json.dumps(call) + "\n"


@pytest.fixture
def results(tmp_path):
    (path := tmp_path / "results.jsonl").write_text(
        "".join(line(name, *call) for name, call in CALLS.items())
    )
    return path


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (["lost", "CARD"], "a1 b0"),
        (["lost my card"], "a1"),
        (["card*"], "a1 b0 c1"),
        (["cafe"], "b1"),
        (["morning", "card"], ""),
        (["lost", "--speaker", "Agent"], "c0"),
        (["--act", "request", "--reason", "lost_card"], "a1"),
        (["--act", "request", "--speaker", "agent"], ""),
        (["--reason", "none"], "c"),
        (["--failed", "greeted"], "b"),
        (["card", "--failed", "any"], "b0"),
    ],
)
def test_every_condition_must_hold(results, cli, query, expected):
    calls = map(json.loads, cli("search", results, *query, "--json")[1].splitlines())
    found = [c["conversation"][0] + "".join(f"{hit['start']:g}" for hit in c["hits"]) for c in calls]
    assert found == expected.split()


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("strasse", "Die Straße, ja", ["Straße"]),
        ("don't", "I DON’T know", ["DON’T"]),
        ("信用卡", "我的信用卡丢了", ["信用卡"]),
        ("كتب", "هو كَتَبَ", ["كَتَبَ"]),
        ("a.*(", "banana", []),
    ],
)
def test_words_are_marked_as_they_were_written(query, text, marked):
    assert Words(query).are_in(folded(text)) == bool(marked)
    assert [part for part, is_found in Words(query).parts(text) if is_found] == marked


def test_faults_are_named_and_text_stays_text(results, cli):
    assert "greeting" in cli("search", results, "--act", "greting")[2]
    assert "\x1b" not in (printed := cli("search", results, "cardigan")[1]) and "cardigan" in printed
    results.write_text(results.read_text() + '{"path": "d.wav", "tur')
    assert "2 of 3 calls match" in cli("search", results, "card")[2]
    results.write_text('{"path": "order.wav", "intent": "Order"}\n')
    assert "not the result of a call" in cli("search", results, "card")[2]


def test_a_table_gives_reasons_and_checks_on_its_rows_for_calls(tmp_path, cli):
    (table := tmp_path / "results.csv").write_text(
        "conversation;acts;text;row;reason;check:Greeted\n"
        "a;ask;;call;refund;FALSE\na;ask;why;turn;;\nb;ask;;call;;True\nb;ask;when;turn;;\n"
    )
    found = cli("search", table, "--act", "ask", "--failed", "greeted")[1]
    assert found == "a; refund; failed: Greeted\n  [ask]  why\n"
    table.write_text(table.read_text().replace("FALSE", "FALSCH"))
    assert "line 2: 'FALSCH'" in cli("search", table, "why")[2]


def test_a_hit_is_heard_and_new_calls_are_found(results):
    write_wav(results.with_name("b.wav"), ramp := np.linspace(0, 0.9, 2 * RATE))
    client = TestClient(search_app(results), base_url="http://localhost")

    def sounds():
        calls = client.get("/v1/search", params={"act": "ask"}).json()["calls"]
        return [client.get("/v1/sound", params={"id": call["turns"][0]["id"]}) for call in calls]

    present, missing = sounds()
    np.testing.assert_allclose(wavfile.read(io.BytesIO(present.content))[1] / 2**15, ramp[RATE:], atol=1e-3)
    assert "no file c.wav" in missing.json()["detail"]
    results.write_text(line("new", *CALLS["c"]) + results.read_text())
    assert len(sounds()) == 3
    assert client.get(present.url).status_code == 410


@pytest.mark.parametrize("name", ["results.jsonl", "results.csv"])
def test_what_predict_writes_can_be_searched(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "calls" / "1.wav", stereo_call([(0, "how can I help"), (1, "a table please")])[0])
    (tmp_path / "out").mkdir()
    cli("predict", TINY_MODELS / "speech", "calls", "--speakers", "agent,caller", "-o", f"out/{name}")
    monkeypatch.chdir(TINY_MODELS)
    client = TestClient(search_app(tmp_path / "out" / name), base_url="http://localhost")
    [call] = client.get("/v1/search", params={"speaker": "caller"}).json()["calls"]
    [hit] = call["turns"]
    assert hit["start"] > 2 and client.get("/v1/sound", params={"id": hit["id"]}).is_success
    assert "--transcribe" in client.get("/v1/search", params={"words": "table"}).json()["detail"]
