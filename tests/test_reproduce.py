import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from conftest import BRIEF, ROOT, say, write_table, write_wav
from scipy import stats
from sklearn.metrics import f1_score

from earwise.apps.papers import spoken
from earwise.apps.papers.correlation import Correlation
from earwise.apps.papers.figures import paired_difference, percent, tally
from earwise.apps.papers.reproduce import Design, reproduce
from earwise.apps.papers.scoring import f1_tallies
from earwise.apps.papers.tables import SIZES, catalogue
from earwise.core import settings
from earwise.data import sources

QUICK = {"training": BRIEF["training"], "synthesis": {"piper_share": 0, "test_voices": [], "sentences": 40}}
THREE_SLOTS = ROOT / "benchmarks" / "three-slots.yaml"
OWN_CODE = """
import torch

class Encoder(torch.nn.Linear):
    width = 7
    def forward(self, frames, mask):
        return super().forward(frames), mask

def encoder(features):
    return Encoder(features, 7)

def recogniser(clips):
    return ["The soup was cold."] * len(clips)
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """In the layout of Fluent Speech Commands."""
    root = tmp_path_factory.mktemp("corpus")
    (root / "data").mkdir()
    for split, speakers in {"train": range(4), "valid": [4], "test": [5]}.items():
        rows = [["", "path", "speakerId", "transcription", "action", "object", "location"]]
        for speaker in speakers:
            for action, thing in [("open", "door"), ("open", "window"), ("close", "door"), ("dim", "lamp")]:
                for place in ("none", "attic"):
                    text, path = (
                        f"{action} the {place} {thing}".replace("none", ""),
                        f"wavs/{split}{len(rows)}.wav",
                    )
                    write_wav(root / path, say(text, speaker))
                    rows.append([len(rows), path, speaker, text, action, thing, place])
        write_table(root / "data" / f"{split}_data.csv", rows)
    return root


@pytest.fixture(scope="module")
def few_dialogs(dialogs, tmp_path_factory):
    path = tmp_path_factory.mktemp("dialogs") / "turns.csv"
    path.write_text("\n".join(dialogs.read_text().splitlines()[:70]))
    return path


def runs(result):
    return [run for _, row_runs in result.rows.values() for run in row_runs]


def predictions(run):
    return list(map(json.loads, Path(run["folder"], "predictions.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("size", SIZES)
def test_no_two_rows_of_a_paper_are_the_same_system(size):
    known = catalogue()
    for names in (["II"], ["III"], ["IV"], ["pdse-default"], ["gold", "no-gold", "dropframe"]):
        rows = [(table, row) for table in map(known.table, names) for row in table.rows.values()]
        assert len({known.settings(*row, size).model_dump_json() for row in rows}) == len(rows)
        assert all(row.against in (None, *table.rows) for table, row in rows)


def test_the_tables_have_the_papers_rows():
    known = catalogue()
    published = {
        name for table in ("gold", "no-gold") for name, row in known.tables[table].rows.items() if row.paper
    }
    assert published == {
        f"{n}{kind}" for kind, last in {"T": 3, "C": 3, "E": 10}.items() for n in range(1, last + 1)
    }
    table = known.table("IV")
    shares = [
        known.settings(table, row, "full").pdse.fractions.get("object", 0) for row in table.rows.values()
    ]
    assert [int(552 * share) for share in shares] == [0, 552, 276, 138, 69]


def test_an_interval_is_the_paired_t_interval_where_only_seeds_or_only_speakers_vary():
    ours, theirs = np.random.default_rng(0).integers(100, size=(2, 6))
    expected = (ours - theirs).mean(), *stats.ttest_rel(ours, theirs).confidence_interval()
    seeds = ([tally([("Ann", "", errors, 100)]) for errors in row] for row in (ours, theirs))
    speakers = ([tally((str(n), "", errors, 100) for n, errors in enumerate(row))] for row in (ours, theirs))
    for tallies in (seeds, speakers):
        assert tuple(vars(paired_difference(*tallies)).values()) == pytest.approx(expected)


def test_tallies_of_calls_add_up_to_the_f1_of_all_turns():
    truth, found = np.random.default_rng(0).random((2, 40, 5)) < [0.05, 0.1, 0.2, 0.5, 0.7]
    labels, predicted = ([[str(act) for act in np.flatnonzero(row)] for row in x] for x in (truth, found))
    tallies = f1_tallies([str(turn % 7) for turn in range(40)], labels, predicted)
    for average in ("macro", "micro"):
        assert percent(tallies[f"{average}-F1"]) == pytest.approx(
            100 * f1_score(truth, found, average=average)
        )


def test_correlation_leaves_each_object_two_usual_actions_and_the_test_has_new_voices_and_every_pair():
    data, known = sources.read([THREE_SLOTS]), catalogue()
    table, correlation = known.table("II"), Correlation(data, 0.05)
    chosen = known.settings(table, table.rows["Baseline"], "tiny", {"synthesis": {"sentences": 600}})
    train, test = (
        spoken.for_training(data.grammar, chosen, True, correlation),
        spoken.for_testing(data.grammar, chosen, True),
    )
    usual = defaultdict(set)
    for example in train:
        if not correlation.is_rare(example.meaning):
            usual[example.meaning.slots["object"]].add(example.meaning.slots["action"])
    assert [len(actions) for actions in usual.values()] == [2] * 10
    assert len(train) == pytest.approx(600, rel=0.05)
    assert np.mean([correlation.is_rare(e.meaning) for e in train]) == pytest.approx(0.05, abs=0.01)
    assert len({(e.meaning.slots["object"], e.meaning.slots["action"]) for e in test}) == 60
    assert {e.sound.variant for e in train}.isdisjoint(e.sound.variant for e in test)


def test_a_table_prints_ours_beside_the_papers_and_keeps_its_runs(corpus, tmp_path, cli):
    (config := tmp_path / "brief.yaml").write_text(json.dumps(QUICK))
    options = "--size", "tiny", "--seeds", "2", "--rows", "Baseline,PDSE_A_O", "--config", config
    command = "reproduce", "II", corpus, *options, "-o", tmp_path / "runs"
    code, output, _ = cli(*command)
    assert code == 0 and all(text in output for text in ("PDSE_A_O - Baseline", "0.53", "±", "Parameters"))
    baseline, row = json.loads(cli(*command, "--json")[1])["rows"].values()
    errors = np.subtract(row["figures"]["in noise"], baseline["figures"]["in noise"])
    assert row["differences"]["in noise"]["mean"] == pytest.approx(errors.mean())
    for run in row["runs"]:
        found = predictions(run)
        assert len(found) == 8 and list(found[0]["found"]) == ["action", "object", "location"]
        assert run["figures"]["error rate"] == 100 * sum(not p["right"] for p in found) / 8
        saved = settings.resolve("default", Path(run["folder"], "settings.yaml"))
        assert (saved.seed, saved.trim_silence, saved.augmentation.copies) == (run["seed"], False, 0)
    assert len(list((tmp_path / "runs").iterdir())) == 4


def test_runs_resume_but_never_across_changed_settings_or_data(corpus, tmp_path):
    corpus = shutil.copytree(corpus, tmp_path / "corpus")

    def once(table="II", *configs, **design):
        options = {"design": Design(**design), "size": "tiny", "seeds": [0], "rows": ["Baseline"]}
        return runs(reproduce(table, [corpus], tmp_path / "runs", QUICK, *configs, **options))[0]

    first = once()
    assert once() == once("III") == first
    assert once("II", {"training": {"batch_size": 4}})["folder"] != first["folder"]
    assert once(rare_share=0.1)["folder"] != first["folder"]
    write_wav(corpus / "wavs" / "test1.wav", say("open the door", 99))
    assert once()["folder"] != first["folder"]


def test_a_commands_file_is_spoken_and_its_rare_pairs_are_scored_apart(tmp_path):
    options = {"design": Design(rare_share=0.05), "size": "tiny", "seeds": [0], "rows": ["PDSE_A_O"]}
    config = {"augmentation": {"copies": 0}}
    [run] = runs(reproduce("II", [THREE_SLOTS], tmp_path, QUICK, config, **options))
    clips = {name: sum(group[""][1] for group in counts.values()) for name, counts in run["tallies"].items()}
    assert run["synthetic_voices"] and set(run["tallies"]["error rate"]) == set(spoken.TEST_VARIANTS)
    assert 0 < clips["rare pairs"] < clips["error rate"] == clips["probe"] == len(predictions(run))
    assert clips["rare pairs in noise"] == 4 * clips["rare pairs"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["II", THREE_SLOTS, "--folds", "2"], "needs recordings or calls"),
        (["II", THREE_SLOTS, "--folds", "2", "--test", THREE_SLOTS], "cannot go with --test"),
        (["gold", "calls", "--folds", "99"], "too few for 99 folds"),
        (["gold", "calls", "--rare", "0.1"], "about calls"),
    ],
)
def test_a_design_that_cannot_run_is_explained(arguments, message, few_dialogs, tmp_path, cli):
    code, _, messages = cli(
        "reproduce", *(few_dialogs if a == "calls" else a for a in arguments), "-o", tmp_path
    )
    assert code and message in messages


def test_cross_validation_tests_each_turn_once(few_dialogs, tmp_path):
    options = {"design": Design(folds=2), "size": "tiny", "seeds": [0], "rows": ["2T"]}
    result = reproduce("gold", [few_dialogs], tmp_path, QUICK, **options)
    calls = sources.read([few_dialogs]).calls
    tested = [prediction["turn"] for run in runs(result) for prediction in predictions(run)]
    assert sorted(tested) == sorted(turn.place for call in calls for turn in call.labelled)
    assert [set(counts) for counts in result.tallies("2T", "macro-F1")] == [{call.key for call in calls}]


def test_the_second_papers_speech_rows_run(few_dialogs, tmp_path):
    config = QUICK | {"language": "en", "augmentation": {"copies": 0}}
    lstm, tuned = runs(
        reproduce("gold", [few_dialogs], tmp_path, config, size="tiny", seeds=[0], rows=["1E", "6E"])
    )
    assert lstm["synthetic_voices"] and 10e6 > tuned["parameters"] > 1e6 > lstm["parameters"]


def test_a_researcher_brings_their_own_encoder_and_recogniser(few_dialogs, tmp_path, monkeypatch):
    (tmp_path / "my_lab.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    plugins = {"encoder": {"name": "my_lab:encoder"}, "text": {"recogniser": "my_lab:recogniser"}}
    longer = {"training": {"min_steps": 100}, "conversation": {"history": 0}, "augmentation": {"copies": 0}}
    options = {"size": "tiny", "seeds": [0], "rows": ["3T", "2C", "2E"]}
    text, cascade, speech = runs(
        reproduce("gold", [few_dialogs], tmp_path, QUICK, plugins, longer, **options)
    )
    assert cascade["figures"]["micro-F1"] < text["figures"]["micro-F1"] - 20
    assert speech["parameters"] < 100_000
