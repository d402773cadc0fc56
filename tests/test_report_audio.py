"""With --report-audio, each item plays or says why it does not, and masked numbers are not heard."""

import numpy as np
import pytest
from conftest import GRAMMAR, RATE, stereo_call, write_table, write_wav
from reporting import RELEASED, attached, command, command_scores, predicted, rows_of, scored, section, turn

import earwise
from earwise.apps.batch.jobs import Prediction
from earwise.apps.reports import players
from earwise.audio import decoding
from earwise.core.labels import Meaning

SPEECH, COMMANDS = RELEASED / "speech", RELEASED / "commands"
AUDIO = ("--report", "r.html", "--report-audio")


@pytest.fixture(autouse=True)
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "r.html").read_text


def tone(seconds):
    return 0.3 * np.sin(0.2 * np.arange(round(seconds * RATE)))


def sounds(part):
    return [decoding.read(content, max_seconds=60) for content in attached(part, "audio/ogg")]


def lengths(part):
    return [round(len(sound) / RATE, 1) for sound in sounds(part)]


def is_heard(sound, start, end):
    return np.abs(sound[round(start * RATE) : round(end * RATE)]).max() > 0.01


def test_the_sentences_of_a_commands_file_play(cli, page, tmp_path, monkeypatch):
    monkeypatch.setattr("earwise.commands.evaluate.SYNTHETIC_SENTENCES", 3)
    (tmp_path / "commands.yaml").write_text(GRAMMAR, encoding="utf-8")
    cli("evaluate", COMMANDS, "commands.yaml", "--threshold", 1, *AUDIO)
    errors = section(page(), "Worst errors")
    assert sum(is_heard(sound, 0, 1) for sound in sounds(errors)) == len(rows_of(errors)) > 0


def test_a_report_with_no_errors_says_why_it_has_no_audio(tmp_path):
    model, meaning = earwise.load(COMMANDS), Meaning("Volume", {"level": 1})
    page = scored(
        command_scores(model, [(meaning, meaning, 0.9)]), model, tmp_path / "r.html", with_audio=True
    )
    assert "no audio, because it lists no error" in page


@pytest.mark.parametrize("verb", ["predict", "evaluate"])
@pytest.mark.parametrize("is_timed", [False, True])
def test_turns_with_a_file_each_play_one_after_another(cli, page, tmp_path, verb, is_timed):
    rows = [
        ["call", write_wav(tmp_path / f"{seconds}.wav", tone(seconds)), seconds if is_timed else "", "thanks"]
        for seconds in (1, 2)
    ]
    cli(
        verb,
        SPEECH,
        write_table(tmp_path / "t.csv", [["conversation", "path", "end", "acts"], *rows]),
        *AUDIO,
    )
    [sound] = sounds(section(page(), "Timelines"))
    assert [is_heard(sound, *span) for span in [(0, 1), (1.1, 1.4), (3, 3.5)]] == [True, False, True]


def test_a_table_of_text_says_why_it_has_no_audio(cli, page, tmp_path):
    table = write_table(tmp_path / "t.csv", [["conversation", "text"], ["call", "hello"]])
    messages = cli("predict", RELEASED / "text", table, *AUDIO)[2]
    assert players.HAS_NO_FILE in page() and players.HAS_NO_FILE in " ".join(messages.split())


@pytest.mark.parametrize(("model", "source"), [(COMMANDS, "a.wav"), (SPEECH, "a.wav"), (SPEECH, "t.csv")])
def test_a_run_resumed_from_another_folder_plays_its_own_files(
    cli, page, tmp_path, monkeypatch, model, source
):
    write_wav(tmp_path / "first" / "a.wav", tone(1))
    write_wav(tmp_path / "a.wav", tone(2))
    write_table(tmp_path / "first" / "t.csv", [["conversation", "path"], ["call", "a.wav"]])
    monkeypatch.chdir("first")
    cli("predict", model, source, "-o", "../out.jsonl")
    monkeypatch.chdir("..")
    cli("predict", model, "a.wav", "-o", "out.jsonl", *AUDIO)
    assert lengths(page()) == [2] and players.IS_LOST in page() and "1 result of earlier runs" in page()
    cli("predict", model, "a.wav", f"first/{source}", "-o", "out.jsonl", *AUDIO)
    assert sorted(lengths(page())) == [1, 2] and "No audio" not in page()


@pytest.mark.parametrize("is_masked", [True, False])
def test_turns_with_a_masked_number_are_silenced(tmp_path, is_masked):
    model, path = earwise.load(SPEECH), str(write_wav(tmp_path / "a.wav", tone(8)))
    texts = ["Your number?", "four one five", "five five five", "Thanks."]
    call = earwise.Call(path, [turn(model, index, {}, text) for index, text in enumerate(texts)])
    made = [Prediction(path, call, recordings=(path,))]
    page = predicted(made, model, tmp_path / "r.html", with_audio=True, is_masked=is_masked)
    [sound] = sounds(page)
    assert [is_heard(sound, t.start, t.end) for t in call.turns] == [True, not is_masked, not is_masked, True]
    assert "can still be heard" not in page


def test_a_wrong_turn_is_not_played_if_it_is_part_of_a_number(cli, page, tmp_path):
    path = write_wav(tmp_path / "a.wav", tone(6))
    rows = [["call", path, 2 * n, 2 * n + 1, text, "thanks"] for n, text in enumerate(["hi", "415", "555"])]
    table = write_table(tmp_path / "t.csv", [["conversation", "path", "start", "end", "text", "acts"], *rows])
    cli("evaluate", SPEECH, table, "--threshold", 1, *AUDIO)
    assert lengths(page()) == [1, 1] and section(page(), "Worst errors").count(players.IS_MASKED) == 2


def test_a_command_with_a_long_number_or_past_the_limit_is_not_played(tmp_path, monkeypatch):
    monkeypatch.setattr(players, "AUDIO_SECONDS", 1.5)
    model, path = earwise.load(COMMANDS), str(write_wav(tmp_path / "a.wav", tone(1)))
    made = [Prediction(path, command(model, Meaning("Volume", {"level": n}), 0.9)) for n in (5550134, 1, 2)]
    page = predicted(made, model, tmp_path / "r.html", with_audio=True)
    assert lengths(page) == [1] and players.IS_MASKED in page and players.IS_FULL in page


def test_a_call_with_no_text_plays_with_a_warning_and_bad_files_are_listed(cli, page, tmp_path):
    audio, _ = stereo_call([(0, "how can I help you"), (1, "a table for two")])
    write_wav(tmp_path / "call.wav", audio)
    (tmp_path / "bad.wav").touch()
    messages = " ".join(cli("predict", SPEECH, tmp_path, *AUDIO)[2].split())
    assert page().count('class="lane"') == 2 and "bad.wav: the file is empty" in page()
    assert lengths(page()) == [round(len(audio) / RATE, 1)]
    assert "can still be heard" in page() and "can still be heard" in messages
