"""Calls with no labels: models that are built from an acts file, and taught by one."""

import csv
import json
import logging
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from conftest import BRIEF, RATE, ROOT, say, write_table, write_wav

import earwise
from earwise import Segment
from earwise.conversations import teaching, turn_head
from earwise.conversations.batches import Batcher, Stretch
from earwise.core import settings
from earwise.data import sources
from earwise.engine.training.clips import Frames
from earwise.engine.transcriber import without_loops

STARTER = ROOT / "examples" / "calls" / "acts.yaml"
SMALL_RECOGNISER = {"text": {"recogniser": "tiny"}}
ROLES = ["agent", "caller"]
GREETING, OFFER, NEED, MORE, CLOSING = 0, 2, 3, 5, 7
CALL = [
    (0, "Thank you for calling City Water, you are speaking with Joan."),
    (1, "Hello, my name is Paul Green."),
    (0, "How may I help you this morning?"),
    (1, "I would like to pay my water bill, please."),
    (0, "Your payment has gone through."),
    (0, "Would you like any other help today?"),
    (1, "No, that is all, thank you."),
    (0, "Thank you for calling, have a lovely evening."),
]
ACTS = """
acts:
  greeting: {speaker: agent, examples: ["Good morning, this is the bank."]}
  thanks: Thank you.
reasons:
  pay: I want to pay my bill.
checks:
  greeted: greeting
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return earwise.build(STARTER, tmp_path_factory.mktemp("built") / "model", config=SMALL_RECOGNISER)


@pytest.fixture(scope="module")
def audio():
    """Each side keeps its voice."""
    turns = (np.outer(np.pad(say(text, 1000 + side), (RATE, 0)), np.eye(2)[side]) for side, text in CALL)
    return np.concatenate([*turns, np.zeros((RATE, 2))]).astype(np.float32)


def written(script, speakers=ROLES):
    return [Segment(speaker=speakers[side], text=text) for side, text in script]


def failed(call):
    return [name for name, passes in call.checks.items() if not passes]


@pytest.mark.parametrize(
    ("cut", "check"),
    [
        (GREETING, "greeted"),
        (OFFER, "offered help"),
        (MORE, "offered more help"),
        (CLOSING, "closed politely"),
    ],
)
def test_a_duty_that_is_left_out_fails_its_check_alone(model, cut, check):
    assert failed(model.predict(turns=written(CALL))) == []
    assert failed(model.predict(turns=written(CALL[:cut] + CALL[cut + 1 :]))) == [check]


def test_the_caller_cannot_do_the_agents_duty(model):
    assert failed(model.predict(turns=written([*CALL[:CLOSING], (1, CALL[CLOSING][1])]))) == [
        "closed politely"
    ]


@pytest.mark.parametrize(
    ("need", "reason"),
    [
        (CALL[NEED][1], "pay a bill"),
        ("Somebody has taken my debit card.", "lost card"),
        ("I want to know whether you sell garden gnomes.", None),
    ],
)
def test_a_call_has_the_reason_that_fits_or_none(model, need, reason):
    assert model.predict(turns=written([*CALL[:NEED], (1, need), *CALL[MORE:]])).reason == reason


def test_roles_are_inferred_and_swapped_ones_are_reported(model, caplog):
    with caplog.at_level(logging.WARNING, "earwise"):
        call = model.predict(turns=written(CALL, ["channel 1", "channel 0"]))
        assert [turn.speaker for turn in call.turns] == [ROLES[side] for side, _ in CALL]
        named = model.predict(turns=written(CALL, ["Joan", "Paul"]))
        assert named.turns[0].speaker == "Joan" and not failed(named) and "swapped" not in caplog.text
        assert failed(model.predict(turns=written(CALL, ROLES[::-1])))
    assert "'caller' sounds like the agent" in caplog.text


def test_a_live_conversation_knows_its_reason_and_checks_so_far(model):
    live, states = model.open(), []
    for turn in written(CALL):
        live.add(text=turn.text, speaker=turn.speaker)
        states.append((live.reason, sum(live.checks.values())))
    assert [states[n] for n in (GREETING, NEED, CLOSING)] == [(None, 1), ("pay a bill", 2), ("pay a bill", 4)]


def test_a_mono_recording_gets_roles_text_and_a_row_of_its_own(model, audio, cli, tmp_path):
    path = write_wav(tmp_path / "call.wav", audio.sum(axis=1))
    assert cli("predict", model.folder.path, path, "-o", tmp_path / "both.csv")[0] == 0
    call, *turns = csv.DictReader((tmp_path / "both.csv").read_text().splitlines())
    assert (call["row"], call["reason"], call["check:greeted"]) == ("call", "pay a bill", "True")
    assert [speaker for speaker, _ in groupby(turn["speaker"] for turn in turns)] == [*ROLES * 3, "agent"]
    assert any("bill" in turn["text"] for turn in turns) and {turn["row"] for turn in turns} == {"turn"}
    talk = sum(float(turn["end"]) - float(turn["start"]) for turn in turns if turn["speaker"] == "caller")
    assert float(call["talk:caller"]) == pytest.approx(talk, abs=0.02)
    [read] = sources.read([tmp_path / "both.csv"]).calls
    assert (read.reason, len(read.turns)) == ("pay a bill", len(turns))


def test_scoring_counts_the_calls_that_get_their_reason(model, tmp_path):
    labels = [("Pay_a_bill", CALL[NEED][1]), ("no-reason", "Nice weather."), ("cancel", CALL[NEED][1])]
    rows = [[number, text, "request", reason] for number, (reason, text) in enumerate(labels)]
    table = write_table(tmp_path / "t.csv", [["conversation", "text", "acts", "reason"], *rows])
    assert earwise.evaluate(model, table).reason_accuracy == pytest.approx(2 / 3)


def test_the_command_line_prints_the_findings(model, cli, tmp_path):
    rows = [[17, ROLES[side], text] for side, text in CALL[1:]]
    command = (
        "predict",
        model.folder.path,
        write_table(tmp_path / "t.csv", [["conversation", "speaker", "text"], *rows]),
    )
    call = json.loads(cli(*command, "--json")[1])
    assert (call["reason"], call["checks"]["greeted"], call["turns"][0]["text"]) == (
        "pay a bill",
        False,
        CALL[1][1],
    )
    assert "Reason: pay a bill" in (text := cli(*command)[1]) and "Failed: greeted" in text
    [row] = csv.DictReader(cli(*command, "--csv", "--rows", "calls")[1].splitlines())
    assert row["check:greeted"] == "False" and "speaker" not in row
    assert "no such choice" in cli(*command, "--csv", "--rows", "call")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("greeted: greeting", "greeted: greting", "there is no act 'greting'"),
        ("greeted: greeting", "greeted: {act: greeting, speaker: caller}", "could never pass"),
        ("thanks: Thank you.", "thanks: []", "acts > thanks: it has no examples"),
        ("thanks: Thank you.", "Greeting: Hi.", "are one name"),
        ("examples:", "exemples:", "exemples"),
    ],
)
def test_a_mistake_in_an_acts_file_is_named(tmp_path, old, new, message):
    (path := tmp_path / "acts.yaml").write_text(ACTS.replace(old, new))
    with pytest.raises(earwise.SourceError, match=message):
        earwise.build(path)


@pytest.mark.parametrize(
    ("heard", "kept"),
    [
        ("Thank you. Thank you. Thank you. Thank you. Thank", "Thank you."),
        ("so what is the what is the what is the amount today then", "so what is the amount today then"),
        ("Bye bye, it is 5 5 5 1 2 1 2", "Bye bye, it is 5 5 5 1 2 1 2"),
    ],
)
def test_a_recognisers_loops_are_cut_and_peoples_repeats_are_kept(heard, kept):
    assert without_loops(heard) == kept


@pytest.fixture
def acts(tmp_path):
    (path := tmp_path / "acts.yaml").write_text(ACTS)
    return path


def test_labels_outrank_the_teachers_guesses(acts, tmp_path):
    rows = [
        ["conversation", "speaker", "text", "acts", "reason"],
        [1, "Joan", "Good morning, this is the bank.", "welcome", ""],
        [1, "Paul", "Thank you.", "no-act", "praise"],
        [1, "Paul", "That is kind.", "thanks", ""],
        [2, "caller", "I need to pay a bill.", "", ""],
        [2, "caller", "Thank you.", "", ""],
    ]
    chosen = settings.resolve("hier-t", SMALL_RECOGNISER, {"language": "en"})
    first, second = teaching.label(sources.read([acts, write_table(tmp_path / "t.csv", rows)]), chosen)[
        0
    ].calls
    assert [turn.acts for turn in first.turns] == [("welcome", "greeting"), (), ("thanks",)]
    assert (first.reason, second.reason, first.turns[0].speaker) == ("praise", "pay", "agent")
    np.save(tmp_path / "frames.npy", np.zeros((1, 2), np.float32))
    frames = {"text": [[Frames.at(tmp_path / "frames.npy")]] * 3}
    batcher = Batcher(chosen.conversation, ["greeting", "thanks", "welcome"], ROLES, ["text"])
    batch = batcher([Stretch(first, [1], frames), Stretch(second, [1], frames)])
    assert batch.acts.tolist() == [[0, 0, 0], [0, 1, 0]] and batch.weights.tolist() == [
        [0.5, 1, 1],
        [0.5, 0.5, 0],
    ]


def test_an_acts_file_may_add_only_checks_to_labelled_turns(tmp_path):
    (acts := tmp_path / "checks.yaml").write_text("checks: {greeted: {speaker: agent, act: Welcome}}")
    rows = [["conversation", "speaker", "text", "acts"], [1, "agent", "Hello.", "welcome"]]
    data = sources.read([acts, write_table(tmp_path / "t.csv", rows)])
    labelled, spoken = teaching.label(data, settings.resolve("hier-t", SMALL_RECOGNISER, {"language": "en"}))
    assert labelled.calls == data.calls and not spoken and data.acts_file.checks["greeted"].act == "welcome"


def test_the_turn_that_gives_a_reason_is_found_from_the_calls_label(tmp_path):
    needs = {"card": "I have lost my debit card.", "move": "We are moving to a new house next week."}
    rows = [
        [name, text, name] for name, need in needs.items() for text in (CALL[0][1], need, CALL[CLOSING][1])
    ]
    calls = sources.read([write_table(tmp_path / "t.csv", [["conversation", "text", "reason"], *rows])]).calls
    calls.append(replace(calls[0], reason=None))
    shares = turn_head.reason_shares(calls, settings.resolve("hier-t", {"language": "en"}))
    assert (np.array(shares) >= turn_head.GIVES).tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 0]]


def test_recordings_with_no_labels_teach_a_model_that_needs_no_transcript(acts, audio, tmp_path):
    with pytest.raises(earwise.SourceError, match="earwise build"):
        earwise.train(acts, tmp_path / "model")
    write_wav(tmp_path / "calls" / "call.wav", audio)
    config = BRIEF | {"text": BRIEF["text"] | SMALL_RECOGNISER["text"], "training": {"min_steps": 60}}
    model = earwise.train([acts, tmp_path / "calls"], tmp_path / "model", config=config)
    call = model.predict(audio[:, ::-1], RATE)
    assert [turn.speaker for turn in call.turns] == [ROLES[side] for side, _ in CALL]
    assert (call.reason, call.checks, call.turns[0].text) == ("pay", {"greeted": True}, None)
    late = model.predict(audio[round(call.turns[MORE - 1].end * RATE) :], RATE, transcribe=True)
    assert (late.reason, late.checks) == (None, {"greeted": False}) and "help" in late.turns[0].text
    assert "decoder.onnx" not in model.folder.description.files
