import base64
import csv
import io
import re
import zipfile

import numpy as np
import pytest
from conftest import say, stereo_call, write_table, write_wav

import earwise
from earwise.apps import reports
from earwise.apps.batch.jobs import Prediction
from earwise.apps.reports import calls, commands
from earwise.audio import decoding

HOSTILE = "=1+1<script>alert(1)"


def attached(page, kind):
    return [
        base64.b64decode(content.replace("&#43;", "+"))
        for content in re.findall(rf'data:{kind};base64,([^"]+)', page)
    ]


def is_inert(page):
    return "<script" not in page and not re.search(r'(src|href)="(?!data:)', page)


@pytest.fixture
def labelled(tmp_path):
    write_wav(tmp_path / f"{HOSTILE}.wav", say("set the volume to three", 1000))
    write_wav(tmp_path / "one.wav", say("set the volume to one", 1000))
    rows = [[f"{HOSTILE}.wav", "Volume", 4], ["one.wav", "Volume", 1], ["one.wav", "not-a-command", ""]]
    return write_table(tmp_path / "test.csv", [["path", "intent", "level"], *rows])


def test_the_analysis_of_commands_agrees_with_the_scores(command_model, labelled):
    scores = earwise.evaluate(command_model, labelled)
    found = commands.analysis(scores)
    assert found["curves"]["Exactly right"][25] == scores.accuracy == 0.5
    assert found["curves"]["Other sounds accepted"][[25, 50]].tolist() == [1, 0]
    assert dict(found["confusions"]) == {("level", 4, 3): 1, ("intent", "not a command", "Volume"): 1}


@pytest.mark.parametrize("verb", ["evaluate", "predict"])
def test_a_report_keeps_names_as_text_and_holds_audio_only_when_asked(command_model, labelled, cli, verb):
    report = labelled.with_name("report.html")
    assert cli(verb, command_model.folder.path, labelled, "--report", report)[0] == 0
    page = report.read_text()
    assert is_inert(page) and "&lt;script&gt;alert(1).wav" in page and not attached(page, "audio/ogg")
    cli(verb, command_model.folder.path, labelled, "--report", report, "--report-audio")
    heard = [command_model.predict(content).slots for content in attached(report.read_text(), "audio/ogg")]
    assert {"level": 3} in heard


def test_the_analysis_of_calls_agrees_with_the_scores(text_model, dialogs, cli, tmp_path):
    strict = earwise.load(text_model.folder.path, threshold=0.02)
    scores = earwise.evaluate(strict, dialogs, split="all")
    found = calls.analysis(scores)
    assert found["curves"]["Micro-F1"][1] == pytest.approx(scores.micro_f1)
    assert found["worst"] and all(set(label.acts) != set(turn.acts) for label, turn in found["worst"])
    assert (
        cli(
            "evaluate", text_model.folder.path, dialogs, "--threshold", 0.02, "--report", tmp_path / "r.html"
        )[0]
        == 0
    )
    assert "Worst errors" in (tmp_path / "r.html").read_text()


def test_a_report_on_calls_lists_bad_files_and_can_play(call_model, cli, tmp_path):
    audio, _ = stereo_call([(0, "how can I help you"), (1, "a table for two")])
    write_wav(tmp_path / "call.wav", audio)
    (tmp_path / "bad.wav").touch()
    cli("predict", call_model.folder.path, tmp_path, "--report", tmp_path / "r.html", "--report-audio")
    page = (tmp_path / "r.html").read_text()
    assert page.count('class="lane"') == 2 and "bad.wav: the file is empty" in page
    [sound] = attached(page, "audio/ogg")
    assert len(decoding.read(sound, max_seconds=60)) == pytest.approx(len(audio), abs=800)


def test_a_report_on_20_000_calls_is_small_and_has_every_count(call_model, tmp_path):
    rng, scores = np.random.default_rng(0), dict.fromkeys(call_model.acts, 0.5)
    turns = [earwise.Turn("agent", n, n + 0.8, [rng.choice(call_model.acts)], scores) for n in range(200)]
    made = [earwise.Call(None, turns[rng.integers(150) :][:30]) for _ in range(20_000)]
    predictions = (Prediction(f"{HOSTILE}{number}", call) for number, call in enumerate(made))
    assert len(list(reports.of_predictions(predictions, call_model, tmp_path / "r.html", False))) == 20_000
    page = (tmp_path / "r.html").read_text()
    assert is_inert(page) and len(page) < 1_000_000
    text = (
        zipfile.ZipFile(io.BytesIO(attached(page, "application/zip")[0])).read("acts-per-call.csv").decode()
    )
    header, *rows = csv.reader(text.splitlines())
    assert len(rows) == 20_000 and rows[-1][0] == f"'{HOSTILE}19999"
    assert rows[-1][2:] == [str(sum(act in turn.acts for turn in made[-1].turns)) for act in header[2:]]


def test_a_report_cannot_replace_a_table(command_model, labelled, cli):
    assert (
        "must end in .html" in cli("evaluate", command_model.folder.path, labelled, "--report", labelled)[2]
    )
