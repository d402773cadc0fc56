import csv
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import BRIEF, FROM_SCRATCH, RATE, SMALL, WORDS, say, write_table, write_wav
from learning import learned_network
from scipy.io import wavfile
from scipy.special import expit

import earwise
from earwise.commands.calibration import calibrate
from earwise.core.cache import Cache
from earwise.engine import folder
from earwise.engine.training import export

SPOKEN = {
    "turn on the garden light": ("Switch", {"state": "on", "room": "garden"}),
    "turn off the Küche light": ("Switch", {"state": "off", "room": "Küche"}),
    "turn off the lounge light": ("Switch", {"state": "off", "room": "PM2.5"}),
    "set the volume to three": ("Volume", {"level": 3}),
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("clips") / "volume.wav", say("set the volume to three", 7))


def test_a_grammar_alone_teaches_intents_values_and_numbers(command_model):
    results = [
        (command_model.predict(say(text, seed), RATE), SPOKEN[text]) for text in SPOKEN for seed in range(6)
    ]
    assert np.mean([(result.intent, result.slots) == expected for result, expected in results]) >= 0.85
    assert all(type(result.slots.get("level", 0)) is int for result, _ in results)


def test_other_speech_noise_and_silence_are_not_understood(command_model):
    rng = np.random.default_rng(0)
    sounds = [say("the weather was cold all through the winter"), say("good morning"), np.zeros(RATE)]
    for sound in [*sounds, rng.normal(0, 0.1, 3 * RATE), np.sin(np.arange(2 * RATE) / 5), np.ones(5)]:
        result = command_model.predict(sound, RATE)
        assert (result.understood, result.intent, result.slots) == (False, None, {})


def test_a_command_is_found_after_long_silence_and_when_quiet(command_model):
    samples = np.pad(say("set the volume to three", 7), (40 * RATE, RATE)) * 0.03 + 0.1
    assert command_model.predict(samples, RATE).slots == {"level": 3}


def test_thresholds_can_be_set_everywhere(command_model, clip, cli):
    path = command_model.folder.path
    refused = command_model.predict(clip, threshold=1)
    assert not refused.understood and refused.alternatives[0].slots == {"level": 3}
    assert command_model.predict(clip, thresholds={"switch": 1}).understood
    strict = earwise.load(path, thresholds={"Volume": 1})
    assert not strict.predict(clip).understood and not strict.predict(clip, threshold=0.1).understood
    assert "not understood" in cli("predict", path, clip, "--threshold", "Volume=1")[1]
    assert "Did you mean 'Volume'" in cli("predict", path, clip, "--threshold", "Volum=1")[2]


def test_slot_decoders_alone_keep_to_the_intents_and_lists_that_are_asked_for(command_model, clip):
    assert not command_model.has_recogniser
    assert command_model.predict(clip, intents=["volume"]).slots == {"level": 3}
    assert not command_model.predict(clip, intents=["Switch"]).understood
    fewer, garden = command_model.with_lists({"room": ["Küche"]}), say("turn on the garden light")
    assert command_model.predict(garden, RATE).understood and not fewer.predict(garden, RATE).understood
    with pytest.raises(earwise.SettingsError, match="no recogniser that can hear new values in room"):
        command_model.with_lists({"room": ["attic"]})


def test_a_second_pass_needs_a_commands_file(word_folder, tmp_path):
    with pytest.raises(earwise.SettingsError, match="needs a commands file"):
        earwise.train(word_folder, tmp_path / "model", config={"second_pass": 0.9})


def test_calibration_tames_an_overconfident_network():
    rng = np.random.default_rng(0)
    odds = rng.normal(2, 4, 4000)
    right = rng.random(4000) < 1 / (1 + np.exp(-odds / 2))
    fitted = calibrate(-np.logaddexp(0, -odds), right)
    assert expit(fitted.slope * 2 + fitted.bias) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)


def test_one_bad_file_does_not_stop_a_batch(command_model, clip, cli, tmp_path):
    (tmp_path / "junk.wav").write_text("junk" * 100)
    inputs = [clip, tmp_path / "junk.wav", tmp_path / "missing.wav", clip]
    code, output, messages = cli("predict", command_model.folder.path, *inputs, "--json")
    lines = [json.loads(line) for line in output.splitlines()]
    assert code == 1 and [line["path"] for line in lines] == list(map(str, inputs))
    assert list(lines[0]) == ["path", "understood", "intent", "slots", "confidence", "alternatives", "text"]
    assert lines[3] == lines[0] and "cannot be decoded" in lines[1]["error"] and messages.count("Error:") == 2


def test_csv_has_a_column_for_each_slot(command_model, clip, cli):
    [row] = csv.DictReader(cli("predict", command_model.folder.path, clip.parent, "--csv")[1].splitlines())
    assert (row["intent"], row["level"], row["room"]) == ("Volume", "3", "")


def test_threads_may_share_a_model(command_model):
    clips = [say(text) for text in SPOKEN] * 4
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda samples: command_model.predict(samples, RATE), clips))
    assert together == [command_model.predict(samples, RATE) for samples in clips]


def test_a_wav_file_and_its_samples_give_one_result(command_model, clip):
    rate, samples = wavfile.read(clip)
    assert command_model.predict(samples, rate) == command_model.predict(clip.read_bytes())


def test_a_copied_model_runs_without_the_train_extra(command_model, call_model, text_model, clip, tmp_path):
    for name, model in {"commands": command_model, "calls": call_model, "texts": text_model}.items():
        shutil.copytree(
            model.folder.path, tmp_path / name, ignore=shutil.ignore_patterns("weights*", "trained*")
        )
    (tmp_path / "turns.csv").write_text("conversation,text\n1,Hello\n")
    program = f"""
import sys
sys.modules.update(dict.fromkeys("torch transformers scipy sklearn hassil onnx piper platformdirs".split()))
import earwise.apps.cli
assert earwise.load("commands").predict({str(clip)!r}).slots == {{"level": 3}}
assert earwise.load("calls").predict({str(clip)!r}).turns
assert earwise.load("texts").open().add(text="Thanks, bye").acts
earwise.train("turns.csv", "new")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert 'pip install "earwise[train]"' in done.stderr.splitlines()[-1]


def test_accuracy_counts_rejections_and_extra_slots_as_errors(command_model, clip, cli, tmp_path):
    silence = write_wav(tmp_path / "silence.wav", np.zeros(RATE))
    rows = [[clip, "Volume", 3], [clip, "Volume", ""], [silence, "Volume", 3], [clip, "volume", "3.0"]]
    table = write_table(
        tmp_path / "test.csv", [["path", "intent", "level"], *rows, [clip, "not-a-command", ""]]
    )
    scores = json.loads(cli("evaluate", command_model.folder.path, table, "--json")[1])
    assert (scores["accuracy"], scores["rejected"], scores["false_accepts"]) == (0.5, 1, 1)
    assert scores["slots"]["level"]["recall"] == pytest.approx(2 / 3) and not scores["synthetic_voices"]


def test_figures_from_a_grammar_are_labelled_synthetic(command_model, grammar_file, cli, monkeypatch):
    monkeypatch.setattr("earwise.commands.evaluate.SYNTHETIC_SENTENCES", 10)
    assert "(synthetic voices)" in cli("evaluate", command_model.folder.path, grammar_file)[1].splitlines()[0]


def test_recordings_train_a_model_that_knows_what_it_heard(word_folder, tmp_path, cli):
    # The words and the counter-examples are all eSpeak NG's. With many of the latter, a new voice is refused.
    config = SMALL | {
        "synthesis": BRIEF["synthesis"] | {"scrambled": 0},
        "augmentation": {"copies": 4},
        "training": {"min_steps": 100, "epochs": 1, "checks": 1},
    }
    (tmp_path / "small.yaml").write_text(json.dumps(config))
    noise = write_wav(tmp_path / "noise" / "fan.wav", np.random.default_rng(0).normal(0, 0.1, RATE)).parent
    model = tmp_path / "model"
    code, _, messages = cli(
        "train", word_folder, "-o", model, "--config", tmp_path / "small.yaml", "--noise", noise
    )
    assert code == 0 and "Validating on speakers that training does not hear" in messages
    loaded = earwise.load(model)
    assert loaded.intents == list(WORDS) and loaded.folder.description.language is None
    tested, flattered = (
        earwise.evaluate(loaded, word_folder),
        earwise.evaluate(loaded, word_folder, split="train"),
    )
    assert (tested.commands, tested.seen_in_training, flattered.seen_in_training) == (12, 0, 30)
    assert tested.accuracy >= 0.9


def test_a_seed_gives_one_network_from_the_cache_and_from_any_number_of_workers(
    grammar_file, word_folder, tmp_path, monkeypatch
):
    def learn(seed, cache, workers=1):
        monkeypatch.setenv("EARWISE_CACHE", str(tmp_path / cache))
        monkeypatch.setattr("joblib.cpu_count", lambda: workers)
        network = learned_network([grammar_file, word_folder], FROM_SCRATCH, {"seed": seed})
        assert set(network.slots[0].values) == {"Switch", "Volume", *WORDS}
        return export.to_safetensors(network.state_dict()), len(Cache().entries())

    first = learn(1, "first")
    assert learn(1, "first") == first == learn(1, "second", workers=2)
    assert learn(2, "first")[0] != first[0]


def test_a_folder_that_is_not_a_model_is_never_replaced(grammar_file, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for output in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(earwise.ModelError, match="left alone"):
            earwise.train(grammar_file, output)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize("files_written", range(3))
def test_an_interrupted_write_leaves_the_old_model_whole(
    command_model, clip, tmp_path, monkeypatch, files_written
):
    path, budget = shutil.copytree(command_model.folder.path, tmp_path / "model"), iter(range(files_written))

    def fsync(handle):
        if next(budget, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(earwise.ModelError, match="No space left"):
        folder.write(path, command_model.folder.description, {"encoder.onnx": b"new", "slots.onnx": b"newer"})
    assert earwise.load(path).predict(clip) == command_model.predict(clip)


def test_damaged_and_newer_models_are_named_as_such(command_model, tmp_path):
    path = shutil.copytree(command_model.folder.path, tmp_path / "model")
    next(path.glob("slots.*")).write_bytes(b"half")
    with pytest.raises(earwise.ModelError, match="is damaged"):
        earwise.load(path)
    (path / "earwise.json").write_text('{"earwise_format": 99}')
    with pytest.raises(earwise.ModelError, match="newer Earwise"):
        earwise.load(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset", "quik"], "Did you mean 'quick'"),
        (["--preset", "hier-t"], "is for conversations"),
        (["--history", "3"], "--history is for conversations"),
        (["--language", "de"], "a model has one language"),
        (["--noise", "nowhere"], "nowhere: there is no such folder"),
        (["--threshold", "2"], "threshold"),
        (["nothing.csv"], "nothing.csv: there is no such file"),
    ],
)
def test_bad_options_get_one_message(grammar_file, tmp_path, cli, options, cause):
    code, _, messages = cli("train", grammar_file, "-o", tmp_path / "model", *options)
    assert code == 1 and cause in messages and len(messages.splitlines()) == 1
    assert not (tmp_path / "model").exists()


def test_bad_training_data_is_refused(clip, tmp_path):
    (tmp_path / "junk.wav").write_text("junk" * 100)
    (tmp_path / "mute.yaml").write_text("language: yo\nintents: {A: {data: [{sentences: [bawo]}]}}")
    one_class = write_table(tmp_path / "one.csv", [["path", "intent"], [clip, "a"], [clip, "A "]])
    broken = write_table(tmp_path / "broken.csv", [["path", "intent"], [clip, "a"], ["junk.wav", "b"]])
    causes = {
        one_class: "only one class",
        broken: "line 3.*cannot be decoded",
        tmp_path / "mute.yaml": "no synthetic voice",
    }
    for source, cause in causes.items():
        with pytest.raises(earwise.SourceError, match=cause):
            earwise.train(source, tmp_path / "model")
