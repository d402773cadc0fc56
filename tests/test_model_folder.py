"""A model folder that is saved by several at once, read meanwhile, or edited by hand."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import RELEASED

import earwise
from earwise.apps.batch import jobs, workers
from earwise.engine import folder

CLIP = RELEASED / "clip.flac"


def save(name, path):
    source = folder.Folder(RELEASED / name)
    folder.write(path, source.description, {role: source.read(role) for role in source.description.files})


def test_writers_at_once_leave_a_whole_model_and_readers_always_get_one(tmp_path):
    names = ["commands", "second-pass", "speech"]
    save(names[0], tmp_path)
    with ThreadPoolExecutor(len(names)) as pool:
        saves = [pool.submit(save, name, tmp_path) for name in names * 15]
        while not all(saving.done() for saving in saves):
            opened = folder.Folder(tmp_path)
            assert all(opened.read(role) is not None for role in opened.description.files)
    assert not any(saving.exception() for saving in saves)
    earwise.load(tmp_path)  # A migrated model has other files in memory than in its folder.
    files = folder.Folder(tmp_path).description.files.values()
    assert {path.name for path in tmp_path.iterdir()} - {folder.LOCK} == {folder.DESCRIPTION, *files}


def test_a_save_in_the_middle_of_a_load_gives_the_new_model(tmp_path, monkeypatch):
    save("commands", tmp_path)
    parse = folder._parse

    def parse_then_replace(*arguments):
        monkeypatch.undo()
        save("speech", tmp_path)
        return parse(*arguments)

    monkeypatch.setattr(folder, "_parse", parse_then_replace)
    assert isinstance(earwise.load(tmp_path), earwise.ConversationModel)


def test_a_batch_keeps_its_model_when_the_folder_is_replaced(tmp_path, monkeypatch):
    save("commands", tmp_path)
    model, planned = earwise.load(tmp_path), [jobs.Job((str(CLIP),))] * 20
    save("second-pass", tmp_path)
    monkeypatch.setattr(workers, "WORTH_A_PROCESS_BYTES", 1)
    outcomes = workers.on_this_machine(model, planned, processes=2, threads=1)
    assert [outcome.result for outcome in outcomes] == [model.predict(CLIP)] * 20
    assert "slots.e0099d5a6c6a.onnx" in model.folder.runtime_contents()  # which a cluster is sent


def edited(name, path, keys, value):
    shutil.copytree(RELEASED / name, path, dirs_exist_ok=True)
    parent = document = json.loads((path / folder.DESCRIPTION).read_text())
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    (path / folder.DESCRIPTION).write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("name", "keys", "value", "cause"),
    [
        ("commands", ["threshold"], 50, "threshold: 50 is not between 0 and 1"),
        ("commands", ["threshold"], True, "threshold: Input should be a valid number"),
        ("commands", ["treshold"], 0.9, "Did you mean 'threshold'"),
        ("commands", ["thresholds"], {"Volum": 0.9}, "Did you mean 'Volume'"),
        ("commands", ["earwise_format"], "1", "earwise_format: Input should be a valid integer"),
        ("commands", ["job", "calibration", "slope"], float("nan"), "slope: nan is not a finite"),
        ("commands", ["job", "second_pass"], 0.9, "names no file for wording.json"),
        ("commands", ["job", "labels", "slots", 1, "values"], ["on"], "combinations > item 1"),
        ("commands", ["job", "labels", "slots", 1, "values"], ["on", "off", "dim"], "in job > labels"),
        ("commands", ["job", "labels", "slots", 3, "ranges", 0, "stop"], 10**12, "level: a range is"),
        ("commands", ["features", "bands"], 40, "in features"),
        ("commands", ["files", "slots.onnx"], "../slots.onnx", "files > slots.onnx"),
        ("speech", ["job", "acts"], ["yes", "no"], "in job > acts"),
        ("speech", ["job", "acts", 0], "Thanks", "'thanks' is there 2 times"),
        ("speech", ["job", "roles"], ["agent", "caller", "manager"], "in job > roles"),
        ("speech", ["job", "history"], 4, "in job > history"),
        ("text", ["features", "most"], 512, "in features > most"),
    ],
)
def test_a_wrong_edit_is_named_at_load(tmp_path, name, keys, value, cause):
    with pytest.raises(earwise.ModelError, match=f"earwise.json.*{cause}"):
        earwise.load(edited(name, tmp_path, keys, value))


def places(node, keys=()):
    """Of a list, only the last item."""
    children = node.items() if isinstance(node, dict) else list(enumerate(node))[-1:]
    for key, child in children:
        yield (*keys, key)
        if isinstance(child, dict | list) and key != "settings":
            yield from places(child, (*keys, key))


@pytest.mark.parametrize("name", ["commands", "speech", "text"])
def test_any_edit_is_refused_at_load_or_leaves_a_model_that_predicts(tmp_path, name):
    turns = [earwise.Segment(speaker=role, text="yes " * 99, audio=CLIP) for role in ("agent", "caller")]
    for keys in places(json.loads((RELEASED / name / folder.DESCRIPTION).read_text())):
        for value in (None, -1, 0, 3, 10**12, "x", [], {}):
            try:
                model = earwise.load(edited(name, tmp_path, keys, value))
            except earwise.ModelError:
                continue
            assert (model.predict(CLIP) if name == "commands" else model.predict(turns=turns)).to_dict()
