import csv
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from conftest import BRIEF, RATE, say, stereo_call, write_table, write_wav
from scipy.signal import resample_poly
from sklearn.metrics import f1_score

import earwise
from earwise import Segment
from earwise.api.loading import load
from earwise.conversations import evaluate, train
from earwise.conversations.batches import stretches_of
from earwise.conversations.calibration import tune_thresholds
from earwise.core import settings
from earwise.data import sources
from earwise.engine import folder
from earwise.engine.training import run

ROLES = ["agent", "caller"]
CALL = [
    (0, "Good afternoon, how can I help?", {"greeting", "question"}),
    (1, "I would like to book a table.", {"request"}),
    (0, "For how many people?", {"question"}),
    (1, "There are four of us.", {"answer"}),
    (0, "I can offer you seven thirty.", {"offer"}),
    (1, "Yes, please.", {"accept"}),
    (0, "Just to check, a table for four?", {"check"}),
    (1, "Yes, please.", {"confirm"}),
]


@pytest.fixture(scope="module")
def audio():
    return stereo_call([turn[:2] for turn in CALL])[0]


@pytest.fixture(scope="module")
def given():
    times = stereo_call([turn[:2] for turn in CALL])[1]
    return [Segment(start, end, ROLES[channel], channel, text) for start, end, channel, text in times]


@pytest.fixture(scope="module")
def recording(audio, tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("recordings") / "call.wav", resample_poly(audio, 1, 2), 8000)


def micro_f1(turns):
    return evaluate.compare([turn[2] for turn in CALL], [turn.acts for turn in turns], 1).micro_f1


def test_chat_logs_teach_a_speech_model_that_hears_raw_calls(call_model, recording):
    call = call_model.predict(recording, speakers=ROLES)
    assert [turn.speaker for turn in call.turns] == ROLES * 4 and micro_f1(call.turns) >= 0.75
    assert call_model.roles == ROLES
    assert not any(name.startswith("tokenizer") for name in call_model.folder.description.files)


def test_mono_and_one_file_for_each_speaker(call_model, audio):
    mono = call_model.predict(np.stack([audio.sum(axis=1)] * 2, axis=1), RATE).turns
    assert [turn.speaker for turn in mono] == ROLES * 4 and micro_f1(mono) >= 0.6
    stereo = call_model.predict(audio, RATE, speakers=ROLES)
    assert call_model.predict(list(audio.T), RATE, speakers=ROLES) == stereo


def test_history_tells_one_yes_from_another(text_model, given):
    turns = text_model.predict(turns=given).turns
    assert (turns[5].acts, turns[7].acts) == (["accept"], ["confirm"])


def test_without_history_a_turn_stands_alone(dialogs, given, tmp_path):
    model = earwise.train(dialogs, tmp_path / "model", preset="hier-t", config=BRIEF, history=0)
    turns = model.predict(turns=given).turns
    assert turns[5].scores == turns[7].scores != turns[3].scores


def test_live_turns_match_the_whole_file(call_model, text_model, audio, given):
    live, written = call_model.open(), text_model.open()
    whole = zip(
        call_model.predict(audio, RATE, turns=given).turns, text_model.predict(turns=given).turns, strict=True
    )
    for turn, (heard, read) in zip(given, whole, strict=True):
        samples = audio[round(turn.start * RATE) : round(turn.end * RATE), turn.channel]
        facts = {"speaker": turn.speaker, "start": turn.start, "end": turn.end}
        assert live.add(samples, RATE, **facts) == heard
        assert written.add(text=turn.text, **facts) == read


def test_a_turn_sees_its_history_and_nothing_else(text_model, given):
    size, long = text_model.history, given * 3
    usual = text_model.predict(turns=long).turns
    changed = text_model.predict(
        turns=[*long[:5], replace(long[5], text="The soup was cold."), *long[6:]]
    ).turns
    assert [a == b for a, b in zip(usual, changed, strict=True)] == [
        not 5 <= n <= 5 + size for n in range(24)
    ]


def test_the_end_of_a_long_turn_is_heard(call_model, text_model):
    filler = np.tile(say("one moment"), 50)
    assert len(filler) > 35 * RATE
    ends = ("thank you very much", "the soup was cold")
    heard = [call_model.open().add(np.concatenate([filler, say(end)]), RATE).scores for end in ends]
    read = [text_model.open().add(text="one moment " * 600 + end).scores for end in ends]
    assert heard[0]["thanks"] > heard[1]["thanks"] and read[0]["thanks"] > read[1]["thanks"]


def test_memory_does_not_follow_the_length_of_a_call(call_model, audio, tmp_path):
    long = np.zeros((20 * 60 * 8000, 2), np.float32)
    long[-len(audio) // 2 :] = resample_poly(audio, 1, 2)[: len(long[-len(audio) // 2 :])]
    path = write_wav(tmp_path / "long.wav", long, 8000)
    tracemalloc.start()
    turns = call_model.predict(path).turns
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(turns) == len(CALL) and turns[0].start > 19 * 60 and peak < 30e6  # The samples are 154 MB.


def test_the_command_line_prints_tables_json_and_csv(call_model, recording, audio, cli, tmp_path):
    model, named = call_model.folder.path, ("--speakers", "agent,caller")
    call = json.loads(cli("predict", model, recording, *named, "--json")[1])
    assert list(call) == ["path", "turns", "reason", "checks", "times"]
    assert list(call["turns"][0]) == ["speaker", "start", "end", "acts", "scores"]
    rows = list(csv.DictReader(cli("predict", model, recording, *named, "--csv")[1].splitlines()))
    assert [(row["speaker"], row["acts"]) for row in rows] == [
        (t["speaker"], "|".join(t["acts"])) for t in call["turns"]
    ]
    assert "Talk: agent" in cli("predict", model, recording)[1]
    files = [write_wav(tmp_path / f"{number}.wav", audio[:, number]) for number in (0, 1)]
    assert len(json.loads(cli("predict", model, *files, *named, "--json")[1])["turns"]) == len(CALL)
    assert len(cli("predict", model, *files, "--json")[1].splitlines()) == 2
    assert len(cli("predict", model, recording, recording, *named, "--json")[1].splitlines()) == 2
    code, _, messages = cli("predict", model, recording, "--speakers", "a,b,c")
    assert code == 1 and "3 speakers are named for 2 channels" in messages


def test_given_times_are_used_and_bad_ones_name_their_row(call_model, recording, cli, tmp_path):
    header = ["conversation", "path", "start", "end", "channel", "acts"]
    rows = [["late", recording, 1, 999 / 2, 0, "offer"], ["fine", recording, 1.25, 2.5, 0, "haggle"]]
    table = write_table(tmp_path / "turns.csv", [header, *rows, ["fine", recording, 3, 5, 1, ""]])
    code, output, messages = cli("predict", call_model.folder.path, table, "--json")
    late, fine = map(json.loads, output.splitlines())
    assert code == 1 and "line 2 (call late): 499.5 s is past the end" in late["error"]
    assert [(turn["start"], turn["end"]) for turn in fine["turns"]] == [(1.25, 2.5), (3, 5)]
    code, output, messages = cli("evaluate", call_model.folder.path, table, "--json")
    scores = json.loads(output)
    assert code == 1 and "line 3 (call fine): training never saw the act 'haggle'" in messages
    assert (scores["turns"], scores["unlabelled_turns"], scores["acts"]["haggle"]["recall"]) == (2, 1, 0)


def test_each_model_says_what_it_cannot_take(text_model, command_model, recording, dialogs):
    with pytest.raises(earwise.SourceError, match="predicts from text"):
        text_model.predict(recording)
    with pytest.raises(earwise.SourceError, match="holds conversations"):
        earwise.evaluate(command_model, dialogs)


def test_scoring_says_what_was_trained_on_and_what_was_voiced(call_model, dialogs, tmp_path):
    (tmp_path / "few.csv").write_text("\n".join(dialogs.read_text().splitlines()[:200]))
    scores = earwise.evaluate(call_model, tmp_path / "few.csv")
    assert scores.synthetic_voices and "synthetic" in scores.headline() and scores.micro_f1 > 0.8
    assert scores.seen_in_training >= scores.calls - 1


def test_f1_is_scikit_learns():
    truth, found = np.random.default_rng(0).random((2, 50, 6)) < 0.3
    assert evaluate.micro_f1(truth, found) == pytest.approx(f1_score(truth, found, average="micro"))
    assert evaluate.macro_f1(truth, found) == pytest.approx(f1_score(truth, found, average="macro"))


def test_thresholds_are_kept_only_where_they_help():
    rng = np.random.default_rng(0)
    truth, calls = rng.random((400, 2)) < 0.3, [str(n // 10) for n in range(400)]
    scores = np.where(truth, 0.9, 0.05) + rng.uniform(0, 0.05, truth.shape)
    assert tune_thresholds(scores, truth, calls, 0.4) is None
    timid = tune_thresholds(scores * [1, 0.25], truth, calls, 0.4)
    assert timid[0] == 0.4 and timid[1] < 0.225


@pytest.mark.parametrize("encoder", ["transformer", "lstm"])
def test_the_exported_model_agrees_and_each_turn_is_encoded_once(dialogs, tmp_path, encoder):
    chosen = settings.resolve("hier-t", BRIEF, {"conversation": {"encoder": encoder, "members": 2}})
    with run.started(chosen) as accelerator:
        learned = train.learn(sources.read([dialogs]), chosen, accelerator)
    folder.write(tmp_path / "model", *train.package(learned))
    [stretch] = stretches_of(learned.heard[:1], learned.encoders, learned.settings)
    counts = []
    learned.members[0].utterance["text"].register_forward_hook(
        lambda module, inputs, u: counts.append(len(u))
    )
    expected = learned.scores([stretch])
    turns = load(tmp_path / "model").predict(turns=stretch.call.turns).turns
    np.testing.assert_allclose([list(turn.scores.values()) for turn in turns], expected, atol=2e-3)
    assert sum(counts) == len(turns)


def test_raw_calls_become_a_table_that_trains_once_it_is_labelled(audio, cli, tmp_path):
    write_wav(tmp_path / "calls" / "=stereo.wav", audio)
    for number, role in enumerate(ROLES):
        write_wav(tmp_path / "calls" / role / "apart.wav", audio[RATE // 2 :, number])
    command = (
        "turns",
        tmp_path / "calls",
        "--speakers",
        "agent,caller",
        "--language",
        "en",
        "--recogniser",
        "tiny",
    )
    assert cli(*command)[0] == 0
    table = tmp_path / "calls" / "turns.csv"
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [row["conversation"] for row in rows] == ["'=stereo"] * 8 + ["apart"] * 8
    assert [row["speaker"] for row in rows] == ROLES * 8 and {row["acts"] for row in rows} == {""}
    assert sum("table" in row["text"] for row in rows) >= 2
    assert "left alone" in cli(*command)[2]
    with pytest.raises(earwise.SourceError, match="Fill in the 'acts' column"):
        earwise.train(table, tmp_path / "model")
    for row, (_, _, acts) in zip(rows[2:], (CALL * 2)[2:], strict=True):
        row.update(acts="|".join(acts), text="")
    write_table(table, [list(rows[0]), *(row.values() for row in rows)])
    calls = sources.read([table]).calls
    assert [len(call.labelled) for call in calls] == [6, 8] and calls[0].name == "=stereo"
