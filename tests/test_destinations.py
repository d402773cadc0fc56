"""No command loses a file of the user's, and each refuses a bad destination before it starts to work."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import RELEASED
from filelock import FileLock


@pytest.fixture
def predict(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.flac", "b.flac"):
        shutil.copy(RELEASED / "clip.flac", name)
    return lambda *arguments: cli("predict", RELEASED / "commands", *arguments)


@pytest.mark.parametrize("was_killed", [False, True])
@pytest.mark.parametrize("text", ["precious", "path,intent\na.flac,Volume\n", "{header}\nc.flac,True\n"])
def test_a_leftover_journal_gives_no_right_to_another_file(predict, tmp_path, text, was_killed):
    predict("a.flac", "-o", output := tmp_path / "u.csv")
    if was_killed:
        with closing(sqlite3.connect(".u.csv.journal")) as journal, journal:
            journal.execute("UPDATE runs SET is_finished = 0")
    output.write_text(text := text.format(header=output.read_text().splitlines()[0]))
    code, _, messages = predict("a.flac", "-o", output)
    assert code == 1 and "left alone" in messages and output.read_text() == text


def test_added_notes_are_kept_and_a_cut_output_is_completed(predict, tmp_path):
    predict("a.flac", "b.flac", "-o", output := tmp_path / "u.csv")
    whole = output.read_text()
    output.write_text(whole + "checked")
    assert "left alone" in predict("a.flac", "-o", output)[2]
    output.write_text(whole[:-9])
    assert predict("b.flac", "-o", output)[0] == 0 and output.read_text() == whole


def test_a_result_that_failed_does_not_come_back(predict, tmp_path):
    predict("a.flac", "-o", output := tmp_path / "u.jsonl")
    (tmp_path / "a.flac").write_text("junk")
    assert predict("a.flac", "-o", output)[0] == 1
    predict("b.flac", "-o", output)
    assert [json.loads(line)["path"] for line in output.read_text().splitlines()] == ["b.flac"]


@pytest.mark.parametrize(
    "damage", [lambda _: b"junk" * 999, lambda old: old[:5000], lambda old: old.replace(b'{"path', b"ZZZZZZ")]
)
def test_a_damaged_journal_costs_no_output_and_is_cured_by_deleting_it(predict, tmp_path, damage):
    predict("a.flac", "-o", output := tmp_path / "u.csv")
    journal, whole = tmp_path / ".u.csv.journal", output.read_text()
    journal.write_bytes(damage(journal.read_bytes()))
    assert "journal is damaged" in predict("a.flac", "-o", output)[2] and output.read_text() == whole
    output.unlink()
    assert predict("a.flac", "-o", output)[0] == 0 and output.read_text() == whole


def test_a_second_run_at_the_same_time_is_refused(predict):
    with FileLock(".u.csv.journal-lock"):
        assert "another run" in predict("a.flac", "-o", "u.csv")[2]


def test_a_report_is_replaced_only_by_one_with_results(predict, cli, tmp_path):
    predict("a.flac", "--report", report := tmp_path / "r.html")
    good = report.read_text()
    (tmp_path / "junk.wav").write_text("junk")
    (tmp_path / "test.csv").write_text("path,intent\njunk.wav,Volume\n")
    assert predict("a.falc", "--report", report)[0] == 1
    assert "left as it was" in cli("evaluate", RELEASED / "commands", "test.csv", "--report", report)[2]
    assert report.read_text() == good
    assert predict("b.flac", "--report", report)[0] == 0 and "b.flac" in report.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict nothing a.flac -o r.html --report folder.html/../r.html", "another output"),
        ("predict nothing a.flac -o r.html --report link.html", "another output"),
        ("predict nothing a.flac -o a.flac", "also an input"),
        ("predict nothing a.flac -o nowhere/u.csv", "no folder"),
        ("predict nothing a.flac -o folder.html", "it is a folder"),
        ("predict nothing a.flac --report index.html", "left alone"),
        ("evaluate nothing test.csv --report folder.html", "it is a folder"),
        (f"evaluate nothing test.csv --report {'r' * 300}.html", "too long"),
        ("turns . -o a.flac/turns.csv", "no folder"),
        ("turns . -o link.html", "left alone"),
        ("train nothing.csv -o link.html", "not a folder"),
        ("reproduce II nothing.csv -o a.flac/runs", "not a folder"),
    ],
    ids=lambda value: value[:60],
)
def test_a_bad_destination_is_refused_first(predict, cli, tmp_path, arguments, cause):
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "index.html").write_text("<h1>My site</h1>")
    (tmp_path / "link.html").symlink_to("r.html")
    before = set(tmp_path.iterdir())
    code, _, messages = cli(*arguments.split())
    assert code == 1 and cause in messages and set(tmp_path.iterdir()) == before
