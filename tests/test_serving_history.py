"""The log's line for each command, and the clips that the server keeps on request."""

import csv
import logging
import os
import stat
from contextlib import suppress

import numpy as np
import pytest
from conftest import RATE, ROOT, pcm, wav_bytes
from fastapi.testclient import TestClient
from grammars import WILDCARD, say_clearly, write_commands

import earwise
from earwise.apps.server import app
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.history import History
from earwise.apps.server.kept_clips import KeptClips
from earwise.apps.server.service import Limits, Service
from earwise.audio import decoding
from earwise.commands.results import Command
from earwise.data import sources

SENTENCES = {"Add": "add {item} to my list", "Call": "call {contact}"}
LISTS = {"item": WILDCARD, "contact": ["Michael Johnson"]}
ADD, CALL = "add green apples to my list", "call Michael Johnson"
RELEASED = ROOT / "tests" / "released" / "format-1"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_commands(tmp_path_factory.mktemp("history"), SENTENCES, LISTS)


@pytest.fixture(scope="module")
def model(source):
    """It rejects every Add, since no confidence reaches 1."""
    return earwise.load(source, thresholds={"Add": 1, "Call": 0})


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("earwise"), "propagate", True)
    caplog.set_level(logging.INFO, "earwise")
    return lambda: [record.getMessage() for record in caplog.records if ".server." in record.name]


def client_of(model, *history):
    service = Service(model, Limits(megabytes=5, seconds=60, queue=8, open=8), history=History(*history))
    return TestClient(app.create(service, None, is_local=True), base_url="http://localhost")


def post(client, samples, **query):
    return client.post("/v1/predict", content=wav_bytes(samples), params=query).json()


def streamed(client, *messages, query=""):
    with client.websocket_connect(f"ws://localhost/v1/stream{query}") as socket:
        for message in messages:
            socket.send_bytes(message)
        socket.send_json({"type": "flush"})
        replies = iter(socket.receive_json, {"type": "done", "order": "flush"})
        return [reply for reply in replies if reply["type"] == "result"]


def understood(model, **slots):
    """An attempt with no recognition."""
    return Attempt("http", model, Command(None, True, "Add", slots, 0.9, [], text="add"), np.zeros(160))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_by_default_a_rejected_clip_shows_what_was_heard_what_came_closest_and_why(model, lines):
    client = client_of(model)
    post(client, say_clearly(CALL))
    assert post(client, say_clearly(ADD))["text"] is None
    post(client, np.zeros(RATE))
    call, add, silence = map(str.lower, lines())
    assert call.startswith("http: understood call contact='michael johnson' (")
    assert "heard: 'call michael johnson" in call
    assert add.startswith("http: rejected: the confidence")
    assert f"under the threshold 1; closest: add item='green apples'; heard: '{ADD}" in add
    assert silence == "http: rejected: no speech was found"
    assert 'earwise_commands_total{understood="false"} 2.0' in client.get("/metrics").text


@pytest.mark.parametrize(("detail", "count"), [("commands", 0), ("transcripts", 2)])
def test_what_a_stream_rejects_is_logged_without_its_words_unless_they_are_asked_for(
    model, lines, detail, count
):
    [result] = streamed(client_of(model, detail), pcm(say_clearly(ADD)).tobytes())
    [line] = lines()
    assert result["text"] is None and "closest: Add" in line and line.lower().count("green apples") == count


def test_speech_that_is_too_long_for_a_command_is_named(model, lines):
    post(client_of(model, "private"), np.tile(say_clearly(ADD)[4_000:-4_000], 25))
    assert lines() == ["http: rejected: the speech is longer than 30 s"]


def test_text_cannot_forge_a_line_or_steer_a_terminal(model, lines):
    hostile = "a\nhttp: understood Call\x1b[2J\x9b\u2028\u202e\ud800"
    History().add(understood(model, **{hostile: hostile}))
    History("transcripts").add_text("wyoming intent", hostile + "x" * 9_999, "no sentence fits")
    History("off").add(understood(model))
    assert [line.isprintable() and len(line) < 500 for line in lines()] == [True, True]


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot tell that a pipe is full")
def test_a_log_that_nobody_reads_is_skipped_until_it_has_room(model, lines, monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with (
        os.fdopen(reading, "rb", 0) as reader,
        os.fdopen(writing, "w") as pipe,
        monkeypatch.context() as patch,
    ):
        patch.setattr("sys.stderr", pipe)
        with suppress(BlockingIOError):
            while True:
                os.write(writing, bytes(4_096))
        History().add(understood(model, item="dropped"))
        reader.read(2**20)
        History().add(understood(model, item="written"))
    assert ["written" in line for line in lines()] == [True]


def test_kept_clips_are_private_and_train_only_once_they_are_labelled(model, source, tmp_path, lines):
    client = client_of(model, "private", KeptClips(folder := tmp_path / "kept", 9))
    for samples in (say_clearly(CALL), say_clearly(ADD), np.zeros(RATE)):
        post(client, samples)
    call, add = rows_of(table := folder / "recordings.csv")
    assert (call["intent"], call["contact"], add["intent"], add["item"]) == ("", "Michael Johnson", "", "")
    assert "apples" in add["text"] and "closest: Add" in add["notes"] and "apples" not in str(lines())
    assert lines()[0].endswith(f"kept as {call['path']}")
    assert np.allclose(decoding.read(folder / call["path"], max_seconds=9), say_clearly(CALL), atol=1e-4)
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]} == {0o600, 0o700}

    with pytest.raises(earwise.SourceError, match="line 2: the intent is empty"):
        sources.read([source, table])
    with table.open("w", newline="") as file:
        (writer := csv.DictWriter(file, list(call))).writeheader()
        writer.writerows([call | {"intent": "Call"}, add | {"intent": "not-a-command"}])
    meanings = [str(recording.meaning) for recording in sources.read([source, table]).recordings]
    assert meanings == ["Call contact='Michael Johnson'", "None"]


def test_the_clip_of_a_stream_is_its_command_after_old_audio_is_dropped(model, tmp_path, monkeypatch):
    monkeypatch.setattr("earwise.apps.server.stream_history.KEPT_SECONDS", 4)
    audio = pcm(np.concatenate([np.zeros(6 * RATE), say_clearly(CALL)])).repeat(4).tobytes()
    messages = [audio[start : start + 50_001] for start in range(0, len(audio), 50_001)]
    client = client_of(model, "off", KeptClips(tmp_path, 9))
    [result] = streamed(client, *messages, query="?sample_rate=32000&channels=2")
    [row] = rows_of(tmp_path / "recordings.csv")
    samples = decoding.read(tmp_path / row["path"], max_seconds=result["end"] - result["start"] + 0.7)
    assert np.square(samples).sum() == pytest.approx(np.square(say_clearly(CALL)).sum(), rel=0.2)
    assert model.predict(samples, RATE).slots == {"contact": "Michael Johnson"}


def test_a_full_folder_loses_nothing_and_takes_clips_again_when_there_is_room(model, tmp_path, lines):
    first, second = (KeptClips(tmp_path, 2).keep(understood(model)) for _ in range(2))
    before, clips = (tmp_path / "recordings.csv").read_bytes(), KeptClips(tmp_path, 2)
    assert [clips.keep(understood(model)) for _ in range(2)] == [None, None]
    assert (tmp_path / "recordings.csv").read_bytes() == before and (tmp_path / second).exists()
    assert ["limit of 2" in line for line in lines()] == [True]
    (tmp_path / first).unlink()
    assert clips.keep(understood(model))


@pytest.mark.parametrize(
    ("edited", "grows"),
    [
        (b"Intent,speaker,item,contact,notes,text,path\r\nAdd,ann,tea,,,,clips/a.wav", True),
        (b"path;text;notes;intent;item;contact\r\nclips/a.wav;;;Add;tea;\r\n", False),
        (b"path,text,notes,intent,item,contact\r\nclips/a.wav,,,Add,th\xe9,\r\n", False),
        (b"path,text,notes,intent,contact\r\nclips/a.wav,,,Call,Bo\r\n", False),
    ],
    ids=["rearranged", "semicolons", "another encoding", "a slot is missing"],
)
def test_a_table_that_the_user_has_saved_keeps_every_byte(model, tmp_path, edited, grows):
    (table := tmp_path / "recordings.csv").write_bytes(edited)
    path = KeptClips(tmp_path, 9).keep(understood(model, item="milk"))
    assert table.read_bytes().startswith(edited) and (table.read_bytes() != edited) == grows
    row = rows_of(table if grows else tmp_path / "recordings-2.csv")[-1]
    assert (row["path"], row["item"]) == (path, "milk")


def test_text_stays_text_in_a_spreadsheet(model, tmp_path):
    KeptClips(tmp_path, 9).keep(understood(model, item="=1+1", contact=-5))
    [row] = rows_of(tmp_path / "recordings.csv")
    assert (row["item"], row["contact"]) == ("'=1+1", "-5")


def test_a_clip_that_cannot_be_saved_is_one_warning_and_leaves_no_file(model, tmp_path, lines, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(KeptClips, "_append", fail)
    clips = KeptClips(tmp_path, 9)
    assert [clips.keep(understood(model)) for _ in range(2)] == [None, None]
    assert ["No space" in line for line in lines()] == [True] and not list(tmp_path.rglob("*.wav"))


def test_options_that_cannot_work_are_refused(cli, tmp_path):
    (tmp_path / "file").touch()
    calls = next(path.parent for path in RELEASED.glob("*/earwise.json") if '"acts"' in path.read_text())
    for model, options, cause in [
        (RELEASED / "commands", ["--max-clips", 5], "needs --keep-clips"),
        (RELEASED / "commands", ["--keep-clips", tmp_path / "file"], "is not a folder"),
        (calls, ["--keep-clips", tmp_path / "kept"], "are for commands"),
    ]:
        code, _, message = cli("serve", model, "--port", 0, *options)
        assert code == 1 and cause in message
    assert not (tmp_path / "kept").exists()
