"""What reports say, and that it agrees with the results."""

import re
import shlex
from dataclasses import replace
from datetime import datetime

import pytest
from reporting import (
    HOSTILE,
    RELEASED,
    attached,
    call_scores,
    checked_call,
    command,
    command_scores,
    downloaded,
    downloaded_rows,
    is_inert,
    predicted,
    rows_of,
    scored,
    section,
    text_of,
    turn,
)

import earwise
from earwise.apps.batch.jobs import Prediction
from earwise.apps.cli.options import thresholds
from earwise.core.labels import Meaning

ON, OFF = (Meaning("Switch", {"state": state, "room": "garden"}) for state in ("on", "off"))
LOUD = Meaning("Volume", {"level": 4})


@pytest.fixture(scope="module")
def commands():
    return earwise.load(RELEASED / "commands")


@pytest.fixture(scope="module")
def calls():
    return earwise.load(RELEASED / "speech")


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


def test_each_row_of_the_threshold_table_is_what_its_options_give(report):
    cases = [(ON, ON, 0.97), (ON, ON, 0.9995), (LOUD, LOUD, 0.35), (LOUD, LOUD, 0.96), (None, LOUD, 0.7)]
    model = earwise.load(RELEASED / "commands", threshold=0.953, thresholds={"Switch": 0.999})
    page = scored(command_scores(model, cases), model, report)
    part = section(page, "Accuracy against")
    assert "in use: 0.953" in part and "default" not in part and "<b>50.0%</b>exactly right" in page
    assert ["--threshold 0.953 (in use)", "50.0%", "0.0%", "50.0%", "0.0%"] in rows_of(part)
    own = shlex.split(text_of(re.search("<code>.*?</code>", part)[0]))[1]
    for option, right, _, _, others in rows_of(part):
        given = thresholds([option.split()[1], own])
        model.thresholds = model.thresholds.changed(given["threshold"], given["thresholds"])
        scores = command_scores(model, cases)
        assert (right, others) == (f"{scores.accuracy:.1%}", f"{scores.false_accepts:.1%}")


def test_the_threshold_table_of_predictions_agrees_with_the_headline(report):
    model = earwise.load(RELEASED / "commands", thresholds={"Switch": 0.999})
    results = [
        command(model, ON, 0.9),
        command(model, LOUD, 0.9),
        earwise.Command(None, False, None, {}, 0, []),
    ]
    page = predicted([Prediction("a.wav", result) for result in results], model, report)
    rows = dict(rows_of(section(page, "Clips understood")))
    assert (
        rows["--threshold 0.5 (in use)"] == rows["--threshold 0"] == "33.3%" and "<b>1</b>understood" in page
    )


def test_thresholds_that_training_chose_are_not_drawn_as_one(report):
    model = earwise.load(RELEASED / "speech")
    model.thresholds = replace(model.thresholds, tuned={"thanks": 0.1})
    scores = call_scores(model, [(("thanks",), {"thanks": 0.2}), (("offer",), {"offer": 0.9})])
    part = section(scored(scores, model, report), "F1 against")
    rows = {option: micro_f1 for option, micro_f1, *_ in rows_of(part)}
    assert (rows["As trained (in use)"], rows["--threshold 0.35"]) == ("100.0%", "66.7%")
    assert scores.micro_f1 == 1 and "marker" not in part
    assert rows_of(part)[-1] == ["--threshold 1", "0.0%", "0.0%", "–", "0.0%"]


def test_a_slot_is_scored_on_the_clips_that_it_counts(commands, report):
    extra = Meaning("Switch", ON.slots | {"level": 1})
    cases = [(ON, ON, 0.9)] * 7 + [(ON, extra, 0.9), (LOUD, LOUD, 0.9), (LOUD, LOUD, 0.1), (LOUD, ON, 0.9)]
    page = scored(command_scores(commands, cases), commands, report)
    assert rows_of(section(page, "Slots"))[0] == ["level", "33.3%", "3", "50.0%", "2"]
    assert [row[0] for row in rows_of(section(page, "Intents"))] == ["Volume", "Switch"]


def test_only_what_is_wrong_in_an_answer_is_marked(commands, report):
    cases = [(ON, OFF, 0.9), (ON, Meaning("Switch", {"state": "ON"}), 0.8)]
    page = scored(command_scores(commands, cases), commands, report)
    marks = re.findall("<mark>(.*?)</mark>", section(page, "Worst errors"))
    assert list(map(text_of, marks)) == ["state=off", "no room"]


def test_a_weak_rare_intent_outlasts_the_cuts(commands, report):
    cases = [(Meaning("Volume", {"level": level}), LOUD, 0.99) for level in range(5, 155)] * 2
    cases += [(LOUD, LOUD, 0.9)] * 50 + [(ON, OFF, 0.6)]
    page = scored(command_scores(commands, cases), commands, report)
    errors, confusions = section(page, "Worst errors"), section(page, "Confusions")
    assert "Showing 100 of 301 errors" in errors and "Switch" in rows_of(errors)[0][1]
    assert "Showing 60 of 151" in confusions and ["state", "on", "off", "100.0%", "1 of 1"] in rows_of(
        confusions
    )
    assert len(downloaded_rows(confusions)) == 151


def test_a_weak_rare_act_comes_first(calls, report):
    cases = [(("offer",), {"offer": 0.9})] * 300 + [(("offer",), {"request": 0.99})] * 150
    cases += [(("request",), {"request": 0.9})] * 50 + [(("thanks",), {"thanks": 0.3})]
    page = scored(call_scores(calls, cases), calls, report)
    assert rows_of(section(page, "Acts,"))[0] == ["thanks", "0.0%", "0.0%", "1", "–", "0"]
    assert rows_of(section(page, "Confusions")) == [
        ["thanks", "(none)", "100.0%", "1 of 1"],
        ["offer", "request", "33.3%", "150 of 450"],
    ]
    errors = section(page, "Worst errors")
    assert "Showing 100 of 151" in errors and rows_of(errors)[0][1] == "thanks 0.30"


def test_cut_values_and_failures_can_be_downloaded(commands, report):
    results = [command(commands, Meaning("Volume", {"level": level}), 0.9) for level in range(120)]
    failures = [Prediction("a", error=f"{number}.wav: empty") for number in range(101)]
    page = predicted([Prediction("a.wav", result) for result in results] + failures, commands, report)
    for title, notice, total in [("Predicted values", "50 of 120", 120), ("Could not", "100 of 101", 101)]:
        assert notice in section(page, title) and len(downloaded_rows(section(page, title))) == total
    assert "100 of 120" in section(page, "Least sure")


def test_a_calls_report_opens_with_the_checks(calls, report):
    turns = [turn(calls, 0, {"greeting": 0.9, "question": 0.8}, "Hello, how can I help?")]
    made = [
        checked_call("fine", turns, "pay bill"),
        checked_call("curt", turns, "pay bill", ["thanked"]),
        checked_call("mute", [], None, ["greeted", "thanked"]),
    ]
    page = predicted(made, calls, report)
    assert re.findall("<h2>([A-Za-z]+)", page)[:3] == ["Checks", "Reasons", "Calls"]
    assert rows_of(section(page, "Checks")) == [
        ["thanked", "33.3%", "1", "2"],
        ["greeted", "66.7%", "2", "1"],
    ]
    assert rows_of(section(page, "Reasons")) == [
        ["pay bill", "66.7%", "2", "1"],
        ["(none fits)", "33.3%", "1", "1"],
    ]
    failing = text_of(section(page, "Calls that fail"))
    assert failing.endswith("thanked: 2 calls curt pay bill mute greeted: 1 call mute")
    assert rows_of(section(page, "Talk"))[0] == ["agent", "1:45", "1:00", "2:15"]
    assert "1:00 is hold" in page and "1:30 is silence" in page
    drawn = text_of(section(page, "Timelines"))
    assert re.search(r"curt fails thanked .* hold 0:20.* help\? \d greeting \d question mute .* fine", drawn)


def test_a_report_on_20_000_calls_is_small_and_loses_no_call(calls, report):
    turns = [turn(calls, n, {calls.acts[n * n % 14]: 0.9}, "I would like to pay my bill") for n in range(60)]
    made = [
        checked_call(f"{HOSTILE} call {n}", turns[n % 45 :][:15], "pay", ["thanked"]) for n in range(19_999)
    ]
    page = predicted([*made, checked_call("last", turns, None, ["greeted"])], calls, report)
    assert is_inert(page) and len(page) < 1_500_000
    assert "100 of 19,999" in section(page, "Calls that fail") and "500 of 20,000" in section(
        page, "Each call"
    )
    assert "40 of 20,000" in section(page, "Timelines") and 'id="call-20000"' in page
    rows = downloaded_rows(section(page, "Each call"))
    assert len(rows) == 20_000 and rows[0]["call"] == f"'{HOSTILE} call 0"
    assert (rows[-1]["check:greeted"], rows[-1]["hold"], rows[-1]["talk:caller"]) == ("False", "20", "15")
    assert all(rows[-1][f"predicted:{act}"] == str(sum(act in t.acts for t in turns)) for act in calls.acts)


def test_a_very_long_call_or_turn_is_cut_with_notice(calls, report):
    turns = [turn(calls, 0, {}, "so " * 500), *[turn(calls, 1, {})] * 4_000]
    page = predicted([checked_call("long", turns)], calls, report)
    assert "4,000 of 4,001 turns" in page and "500 more characters" in page


@pytest.mark.parametrize("is_masked", [True, False])
def test_no_part_of_a_report_holds_a_long_number_unless_asked(commands, calls, report, is_masked):
    number, dial = "4155550134", Meaning("Volume", {"level": "4155550134"})
    spread = Meaning("Volume", {"first": "41555", "second": "50134"})
    turns = [replace(turn(calls, 0, {}, f"It is {number}."), speaker=number)]
    failure = Prediction("a", error=f"{number}.wav: the file is empty.")
    options = {"is_masked": is_masked, "sources": [f"{number}.csv"]}
    heard = [
        Prediction(number, command(commands, meaning, 0.9, f"dial {number}")) for meaning in (dial, spread)
    ]
    pages = [
        predicted(
            [checked_call(f"{number}.wav", turns, None, ["greeted"]), failure], calls, report, **options
        ),
        scored(call_scores(calls, [(("offer",), {})], f"It is {number}."), calls, report, **options),
        predicted(heard, commands, report, **options),
        scored(
            command_scores(commands, [(dial, LOUD, 0.9), (LOUD, spread, 0.9)], number),
            commands,
            report,
            **options,
        ),
    ]
    for page in pages:
        tables = downloaded(page).decode() if attached(page, "application/zip") else ""
        assert ("41555" in page + tables) != is_masked and ("not masked" in page) != is_masked


@pytest.mark.parametrize("verb", ["evaluate", "predict"])
def test_a_report_names_its_source_and_date_and_keeps_names_as_text(cli, report, verb):
    report.with_name(f"{HOSTILE} 5550134.flac").symlink_to(RELEASED / "clip.flac")
    (table := report.with_name("test.csv")).write_text(f"path,intent\n{HOSTILE} 5550134.flac,Switch\n")
    assert cli(verb, RELEASED / "commands", table, "--report", report)[0] == 0
    page = report.read_text()
    assert is_inert(page) and "&lt;script&gt;" in page and not attached(page, "audio/ogg")
    written = datetime.fromisoformat(re.search('datetime="(.*?)"', page)[1])
    assert f"on <b><bdi>{table}" in page and written.timestamp() == pytest.approx(
        report.stat().st_mtime, abs=600
    )
    cli(verb, RELEASED / "commands", table, "--report", report, "--report-unmasked")
    assert "5550134" not in page and "5550134" in report.read_text()


def test_a_report_cannot_replace_a_table(cli, tmp_path):
    table = tmp_path / "test.csv"
    assert "must end in .html" in cli("evaluate", RELEASED / "commands", table, "--report", table)[2]
