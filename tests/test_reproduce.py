import json
import shutil
from pathlib import Path

import pytest
from conftest import BRIEF, say, write_table, write_wav

from earwise.apps.papers.reproduce import reproduce
from earwise.apps.papers.tables import SIZES, catalogue
from earwise.core import settings

QUICK = {"training": BRIEF["training"], "synthesis": {"piper_share": 0, "test_voices": [], "sentences": 45}}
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


@pytest.mark.parametrize("size", SIZES)
def test_every_row_is_a_configuration_of_its_own(size):
    known = catalogue()
    for table in known.tables.values():
        assert len({known.settings(row, size).model_dump_json() for row in table.rows.values()}) == len(
            table.rows
        )
    published = {
        name for table in ("gold", "no-gold") for name, row in known.tables[table].rows.items() if row.paper
    }
    assert published == {
        f"{n}{kind}" for kind, last in {"T": 3, "C": 3, "E": 10}.items() for n in range(1, last + 1)
    }
    fractions = [
        known.settings(row, "full").pdse.fractions["object"] for row in known.tables["IV"].rows.values()
    ]
    assert [int(552 * fraction) for fraction in fractions] == [552, 276, 138, 69]


def test_a_table_prints_ours_beside_the_papers_and_keeps_its_runs(corpus, tmp_path, cli):
    command = "reproduce", "II", corpus, "--size", "tiny", "--seeds", "2", "-o", tmp_path
    code, output, _ = cli(*command)
    assert code == 0 and all(text in output for text in ("PDSE_A_O", "0.53", "±", "Parameters"))
    for run in json.loads(cli(*command, "--json")[1])["rows"]["PDSE_O"]["runs"]:
        predictions = list(map(json.loads, Path(run["folder"], "predictions.jsonl").read_text().splitlines()))
        assert len(predictions) == 8 and list(predictions[0]["found"]) == ["action", "object", "location"]
        assert run["figures"]["error rate"] == 100 * sum(not p["right"] for p in predictions) / 8
        saved = settings.resolve("default", Path(run["folder"], "settings.yaml"))
        assert (saved.seed, saved.trim_silence, saved.augmentation.copies) == (run["seed"], False, 0)
    assert len(list(tmp_path.iterdir())) == 6


def test_runs_resume_but_never_across_changed_settings_or_data(corpus, tmp_path):
    corpus = shutil.copytree(corpus, tmp_path / "corpus")

    def once(table="II", *configs):
        return runs(
            reproduce(
                table, [corpus], tmp_path / "runs", QUICK, *configs, size="tiny", seeds=[0], rows=["Baseline"]
            )
        )[0]

    first = once()
    assert once() == once("III") == first
    assert once("II", {"training": {"batch_size": 4}})["folder"] != first["folder"]
    write_wav(corpus / "wavs" / "test1.wav", say("open the door", 99))
    assert once()["folder"] != first["folder"]


def test_any_commands_source_serves(grammar_file, tmp_path):
    [run] = runs(reproduce("II", [grammar_file], tmp_path, QUICK, size="tiny", seeds=[0], rows=["PDSE_A_O"]))
    assert run["synthetic_voices"] and 0 <= run["figures"]["probe"] <= 100


def test_the_second_papers_kinds_of_row_run(few_dialogs, tmp_path):
    config = QUICK | {"language": "en"}
    gold = reproduce(
        "gold", [few_dialogs], tmp_path, config, size="tiny", seeds=[0], rows=["2T", "1C", "1E", "6E"]
    )
    assert [run["synthetic_voices"] for run in runs(gold)] == [False, True, True, True]
    assert runs(gold)[0]["parameters"] > 10e6 > runs(gold)[3]["parameters"] > runs(gold)[2]["parameters"]


def test_a_researcher_brings_their_own_encoder_and_recogniser(few_dialogs, tmp_path, monkeypatch):
    (tmp_path / "my_lab.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    plugins = {"encoder": {"name": "my_lab:encoder"}, "text": {"recogniser": "my_lab:recogniser"}}
    longer = {"training": {"min_steps": 150}, "conversation": {"history": 0}}
    result = reproduce(
        "gold",
        [few_dialogs],
        tmp_path,
        QUICK,
        plugins,
        longer,
        size="tiny",
        seeds=[0],
        rows=["3T", "2C", "2E"],
    )
    text, cascade, speech = runs(result)
    assert cascade["figures"]["micro-F1"] < text["figures"]["micro-F1"] - 20
    assert speech["parameters"] < 100_000
