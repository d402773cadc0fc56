"""`earwise label`: what reaches the table, and what never does."""

import io
import os
import sys
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from conftest import RATE, write_table, write_wav
from fastapi.testclient import TestClient
from pages import TINY_MODELS, label_app, printed, running
from scipy.io import wavfile

import earwise
from earwise.core import destinations
from earwise.data import sources

TURNS = "conversation,speaker,text,acts\na,agent,hello,\na,caller,thank you,\nb,agent,goodbye,\n"


class Tab:
    """Does what the page does."""

    def __init__(self, client):
        self.client = client

    def next(self, queue="unlabelled", passed=()):
        return self.client.post("/v1/next", json={"queue": queue, "passed": passed}).json()["item"]

    def all(self, queue):
        items = []
        while item := self.next(queue, [item["id"] for item in items]):
            items.append(item)
        return items

    def save(self, item, **label):
        return self.client.put("/v1/label", json={"id": item["id"], "label": label, "seen": item["label"]})


@contextmanager
def labelling(table, model=None, key=None):
    with label_app(table, model, key=key) as app:
        yield Tab(TestClient(app, base_url="http://localhost"))


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "turns.csv").write_text(TURNS)
    return path


@pytest.fixture
def kept(tmp_path):
    """As the server keeps clips: the intent is empty, and the slots are its guess."""
    for name in "abc":
        write_wav(tmp_path / "clips" / f"{name}.wav", np.zeros(RATE))
    rows = [[f"clips/{name}.wav", "", "understood", "", "hall"] for name in "ab"]
    return write_table(tmp_path / "recordings.csv", [["path", "text", "notes", "intent", "room"], *rows])


@pytest.mark.parametrize(
    "saved",
    [
        "conversation,text,acts,Mine\na,hi,{},007\na,bye,,=1+1",
        '\ufeffconversation;text;acts;Mine\r\na;"two\r\nlines; ""hi""";{};1,50\r\n;;;\r\na;bye;;\r\n',
        "Calls of May\r\rconversation\ttext\tActs \t\ra\t  hé \t{}\t\ra\tbye\r",
        'acts,conversation,text\n{},"a","hi"\n"",a,bye\n',
    ],
)
def test_only_the_label_changes_in_the_file(table, saved):
    table.write_bytes(saved.format("").encode())
    table.chmod(0o640)
    with labelling(table) as tab:
        tab.save(tab.next(), acts=["greet", "ask"]).raise_for_status()
    assert table.read_bytes() == saved.format("greet|ask").encode()
    assert table.stat().st_mode & 0o777 == 0o640


def test_a_label_reads_back_as_given_and_is_no_formula(table):
    table.write_text("conversation,text\na,hi\na,bye\na,so\n")
    with labelling(table) as tab:
        assert "commas" in tab.save(tab.next(), acts=["a,b"]).json()["detail"]
        tab.save(tab.next(), acts=['=inform("a", b)']).raise_for_status()
        tab.save(tab.next(), acts=[]).raise_for_status()
    assert "'=inform" in table.read_text()
    [call] = sources.read([table]).calls
    assert [turn.acts for turn in call.turns] == [('=inform("a", b)',), (), None]


def test_suggestions_set_the_order_and_never_reach_the_table(table):
    model = earwise.load(TINY_MODELS / "text")
    margins = {
        given.text: min(abs(score - model.thresholds.default) for score in turn.scores.values())
        for call in sources.read([table]).calls
        for given, turn in zip(call.turns, model.predict(turns=call.turns).turns, strict=True)
    }
    least_sure_first = sorted(margins, key=margins.get)
    assert least_sure_first != list(margins)
    with labelling(table, model) as tab:
        items = tab.all("unlabelled")
        assert [item["text"] for item in items] == least_sure_first
        assert all(item["suggestion"] and not item["label"] for item in items)
        assert table.read_text() == TURNS
        tab.save(items[0], **items[0]["suggestion"]["label"]).raise_for_status()
        tab.save(items[2], acts=["unheard of"]).raise_for_status()
        assert [item["id"] for item in tab.all("labelled")] == [items[2]["id"], items[0]["id"]]


def test_a_second_tab_and_an_editor_lose_nothing(table):
    with labelling(table) as tab:
        hello, thanks, goodbye = tab.all("in-order")
        tab.save(hello, acts=["greet"]).raise_for_status()
        assert tab.save(hello, acts=["ask"]).status_code == 409
        edited = table.read_text().replace("acts\n", "acts\na,agent,new,mine\n").replace("goodbye", "so long")
        table.write_text(edited)
        assert tab.save(goodbye, acts=["leave"]).status_code == 410
        tab.save(thanks, acts=["thank"]).raise_for_status()
    assert table.read_text() == edited.replace("thank you,", "thank you,thank")
    assert "hello,greet\n" in edited


def test_a_label_that_cannot_be_written_is_not_counted(table, monkeypatch):
    def fill_the_disk(_):
        raise OSError(28, "No space left on device")

    with labelling(table) as tab:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_the_disk)
            assert "not saved" in tab.save(item := tab.next(), acts=["greet"]).json()["detail"]
        assert tab.next() == item and table.read_text() == TURNS and [*table.parent.iterdir()] == [table]


def test_a_killed_server_has_saved_and_frees_the_table(table, cli):
    command = [sys.executable, "-m", "earwise", "label", table.parent, "--port", "0"]
    with (
        running(command) as server,
        httpx.Client(base_url=printed(server, r"http://\S+"), timeout=60) as client,
    ):
        assert "being labelled already" in cli("label", table, "--port", 0)[2]
        Tab(client).save(Tab(client).next(), acts=["greet"]).raise_for_status()
        server.kill()
    assert table.read_text() == TURNS.replace("hello,", "hello,greet")
    assert "EARWISE_API_KEY" in cli("label", table, "--host", "0.0.0.0")[2]


def test_the_access_rules_are_those_of_the_server(table):
    with labelling(table) as tab:
        for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert tab.client.post("/v1/next", json={}, headers=headers).status_code == 403
    with labelling(table, key="s3cret") as tab:
        for method, route in [
            ("GET", "table"),
            ("GET", "item"),
            ("GET", "sound"),
            ("POST", "next"),
            ("PUT", "label"),
        ]:
            assert tab.client.request(method, f"/v1/{route}").status_code == 401
        reply = tab.client.get("/v1/table", headers={"X-API-Key": "s3cret"})
        assert reply.is_success and reply.headers["Cache-Control"] == "no-store"


def test_a_turn_is_cut_from_its_channel_and_a_missing_file_stops_no_other(tmp_path):
    ramp = np.linspace(0, 0.9, 3 * RATE)
    write_wav(tmp_path / "call.wav", np.stack([-ramp, ramp], axis=1))
    rows = [["a", "gone.wav", 0, 0, 1], ["b", "call.wav", 1, 1, 2]]
    table = write_table(tmp_path / "turns.csv", [["conversation", "path", "channel", "start", "end"], *rows])
    with labelling(table) as tab:
        gone, heard = tab.all("in-order")
        assert "there is no file" in gone["problem"] and not gone["has_sound"]
        _, samples = wavfile.read(io.BytesIO(tab.client.get("/v1/sound", params={"id": heard["id"]}).content))
    np.testing.assert_allclose(samples / 2**15, ramp[RATE : 2 * RATE], atol=1e-3)


def test_a_row_that_the_server_adds_during_a_save_is_kept(kept, monkeypatch):
    def replace_after_a_row_is_added(path, content):
        with path.open("ab") as file:
            file.write(b"clips/c.wav,,,,\r\n")
        monkeypatch.undo()
        destinations.replace_file(path, content)

    with labelling(kept) as tab:
        monkeypatch.setattr(destinations, "replace_file", replace_after_a_row_is_added)
        tab.save(tab.next(), intent="Light", slots={"room": "attic"}).raise_for_status()
        assert [item["title"] for item in tab.all("in-order")] == ["clips/b.wav", "clips/c.wav"]
    assert kept.read_text().splitlines()[1] == "clips/a.wav,,understood,Light,attic"


def test_only_confirmed_clips_are_exported(kept, cli):
    with labelling(kept) as tab:
        tab.save(tab.next(), intent="Light", slots={"room": "attic"}).raise_for_status()
    assert cli("label", kept.parent, "--export", output := kept.with_name("labelled.csv"))[0] == 0
    [recording] = sources.read([output]).recordings
    assert (recording.path.name, str(recording.meaning)) == ("a.wav", "Light room='attic'")
    assert "left alone" in cli("label", kept, "--export", output)[2]


def test_predictions_and_a_model_of_the_other_job_are_refused(table, cli):
    assert "a model of commands" in cli("label", table, "--port", 0, "-m", TINY_MODELS / "commands")[2]
    table.write_text("conversation,text,acts,score:greet\na,hi,greet,0.9\n")
    assert "would pass for labels" in cli("label", table, "--port", 0)[2]
