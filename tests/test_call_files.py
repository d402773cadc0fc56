"""Every command takes the same files for one call."""

import base64
import csv
import json
import re

import numpy as np
import pytest
from conftest import RATE, ROOT, stereo_call, write_table, write_wav

import earwise
from earwise.audio import call_files, decoding

MODEL = ROOT / "tests" / "released" / "format-1" / "speech"
ROLES, NAMED = ["agent", "caller"], ("--speakers", "agent,caller")


@pytest.fixture(scope="module")
def call():
    return stereo_call([(0, "how can I help you"), (1, "a table for two")])


@pytest.fixture
def files(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in (17, 18):
        for channel, role in enumerate(ROLES):
            write_wav(tmp_path / "calls" / role / f"{number}.wav", call[0][:, channel])
    return [f"calls/{role}/{number}.wav" for role in ROLES for number in (17, 18)]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{}/17.wav", "17"),
        ("17/{}.wav", "17"),
        ("17_{}.wav", "17"),
        ("{}-17.wav", "17"),
        ("{0}/17.{0}.wav", "agent/17"),
        ("agent 7/17 {}.wav", "agent 7/17"),
    ],
)
def test_files_that_differ_only_in_a_speaker_are_one_call(tmp_path, pattern, name):
    agent, caller = (str(tmp_path / pattern.format(role)) for role in ("agent", "CALLER"))
    assert call_files.gather([caller, agent], ROLES, [tmp_path]) == [
        call_files.RawCall(name, (agent, caller), ROLES)
    ]


def test_a_file_with_no_partner_is_a_call_of_its_own_name(call, tmp_path):
    folder, mono = tmp_path / "agent", call[0][:, 0]
    sounds = {"1.wav": mono, "1_caller.wav": mono, "2_agent.wav": call[0], "agent_smith.wav": mono}
    paths = [str(write_wav(folder / name, sound)) for name, sound in sounds.items()]
    assert [(found.name, found.speakers) for found in call_files.gather(paths, ROLES, [folder])] == [
        ("1", ROLES),
        ("1_caller.wav", ["caller"]),
        ("2_agent", ROLES),
        ("agent_smith", ROLES),
    ]


def test_a_folder_a_list_and_a_wildcard_give_the_same_calls(files, cli, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(files))
    expected = earwise.load(MODEL).predict(files[::2], speakers=ROLES).turns
    for inputs in (["calls"], ["calls/caller", "calls/agent"], ["list.txt"], files):
        calls = list(map(json.loads, cli("predict", MODEL, *inputs, *NAMED, "--json")[1].splitlines()))
        assert [found["conversation"] for found in calls] == ["17", "18"]
        assert calls[0]["turns"] == [
            turn.to_dict() | {"path": path} for turn, path in zip(expected, files[::2], strict=True)
        ]


def test_a_resumed_run_holds_each_call_once_and_whole(files, cli, tmp_path):
    def rows(*options):
        assert cli("predict", MODEL, "calls", "-o", "acts.csv", *options)[0] == 0
        table = csv.DictReader((tmp_path / "acts.csv").read_text().splitlines())
        return [(row["conversation"], row["path"]) for row in table]

    expected = [(name, f"calls/{role}/{name}.wav") for name in ("17", "18") for role in ROLES]
    assert list(dict.fromkeys(rows())) == list(zip(files, files, strict=True))
    assert rows(*NAMED) == expected
    (tmp_path / files[0]).unlink()
    assert sorted(rows(*NAMED)) == expected


@pytest.fixture
def table(files, call, tmp_path):
    rows = [[17, ROLES[side], files[2 * side], *times, text, "thanks"] for *times, side, text in call[1]]
    header = ["conversation", "speaker", "path", "start", "end", "text", "acts"]
    return write_table(tmp_path / "turns.csv", [header, *rows]).name


def test_each_turn_of_a_table_keeps_its_file_and_text(table, files, call, cli):
    expected = [(files[2 * side], text) for *_, side, text in call[1]]
    rows = csv.DictReader(cli("predict", MODEL, table, *NAMED, "--csv")[1].splitlines())
    for turns in (rows, json.loads(cli("predict", MODEL, table, "--json")[1])["turns"]):
        assert [(turn["path"], turn["text"]) for turn in turns] == expected


@pytest.mark.parametrize("command", ["predict calls --speakers agent,caller", "predict", "evaluate"])
def test_the_player_of_a_call_holds_both_speakers(table, call, cli, tmp_path, command):
    verb, *inputs = command.split()
    cli(verb, MODEL, *(inputs or [table]), "--report", "r.html", "--report-audio")
    timelines = (tmp_path / "r.html").read_text().split("Timelines of")[1]
    encoded = re.search(r'data:audio/ogg;base64,([^"]+)', timelines)[1]
    sound = decoding.read(base64.b64decode(encoded), max_seconds=60)
    first = 0 if inputs else call[1][0][0]
    for start, end, *_ in call[1]:
        assert np.std(sound[round((start - first) * RATE) : round((end - first) * RATE)]) > 0.01


@pytest.mark.parametrize(("start", "end"), [(5, 2), (-1, 2), (float("nan"), None), (0, float("inf"))])
def test_a_turn_with_impossible_times_is_refused_and_leaves_no_history(start, end):
    model = earwise.load(MODEL.with_name("text"))
    live = model.open()
    with pytest.raises(earwise.SourceError, match="start"):
        live.add(text="no", start=start, end=end)
    with pytest.raises(earwise.SourceError, match="Turn 1: .*start"):
        model.predict(turns=[earwise.Segment(start, end, text="no")])
    assert live.add(text="yes") == model.open().add(text="yes")
