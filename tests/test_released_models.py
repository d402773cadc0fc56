"""Models that a release saved must open in every later one, and give the answers that they gave then.

A commands model's confidence may change where its recogniser runs.

Never make these folders again. They are tiny, and hold no downloaded weights.
"""

import json

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from conftest import ROOT

import earwise
from earwise.core.graph import Graph
from earwise.core.settings import Encoder
from earwise.engine.folder import Folder
from earwise.engine.recognisers.whisper import _Tree

FOLDER = ROOT / "tests" / "released" / "format-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def test_commands():
    """This model barely tells its two best answers apart, so another trimming of the clip may swap them."""
    result, then = earwise.load(FOLDER / "commands").predict(FOLDER / "clip.flac"), ANSWERS["commands"]
    [same] = [
        other
        for other in result.alternatives[:2]
        if (other.intent, other.slots) == (then["intent"], then["slots"])
    ]
    assert same.confidence == pytest.approx(then["confidence"], rel=0.02)


def test_commands_with_a_second_pass_open_offline(monkeypatch):
    monkeypatch.setattr("earwise.core.hub.fetch", lambda *names: pytest.fail(f"{names} was fetched"))
    assert not earwise.load(FOLDER / "second-pass").predict(FOLDER / "clip.flac").understood
    model, then = earwise.load(FOLDER / "speech-finder", threshold=0), ANSWERS["speech-finder"]
    result = model.predict(FOLDER / "clip.flac")
    assert (result.intent, result.slots) == (then["intent"], then["slots"])


@pytest.mark.parametrize("name", ["second-pass", "speech-finder"])
def test_the_migrated_decoder_gives_the_log_probabilities_of_the_saved_one(name):
    saved, model = Folder(FOLDER / name), earwise.load(FOLDER / name)
    wording, whisper = json.loads(saved.read("wording.json")), model._recogniser
    tokens = tuple(token for word in ("set", "the", "volume") for token in wording["words"][word][-1])
    frames = np.random.default_rng(0).normal(size=(40, whisper.layout.width)).astype(np.float32)
    memory = Graph(saved.read("memory.onnx"), 1)(frames=frames[None])
    step = onnxruntime.InferenceSession(saved.read("decoder.onnx"))
    past, expected = np.zeros((1, *memory.shape[:3], 0, memory.shape[3]), np.float32), []
    for token in (*wording["first"], *tokens):
        inputs = np.array([token]), past, *memory.reshape(-1, *memory.shape[2:])
        feed = {port.name: value for port, value in zip(step.get_inputs(), inputs, strict=True)}
        [log_probs], added = step.run(None, feed)
        past = np.concatenate([past, added], axis=4)
        expected.append(log_probs)
    tree = _Tree(whisper, frames, len(tokens))
    tree.extend([tokens])
    found = tree.log_probs([tokens[:length] for length in range(len(tokens) + 1)])
    np.testing.assert_allclose(found, expected[-len(found) :], atol=0.02)


def test_a_migrated_model_loses_a_value_and_refuses_a_new_one():
    model = earwise.load(FOLDER / "second-pass")
    assert model.phrasebook.meanings("turn on the garden light")
    assert not model.with_lists({"room": ["PM2.5"]}).phrasebook.meanings("turn on the garden light")
    with pytest.raises(earwise.SettingsError, match="no recogniser that can hear new values"):
        model.with_lists({"room": ["attic"]})


def test_the_settings_of_a_model_with_a_speech_finder_are_still_accepted():
    saved = earwise.load(FOLDER / "speech-finder").folder.description.settings["encoder"]
    assert saved["speech_finder"] and Encoder.model_validate(saved).name == saved["name"]


@pytest.mark.parametrize("name", ["speech", "text"])
def test_conversations(name):
    turns = [
        earwise.Segment(speaker=speaker, text="thank you", audio=FOLDER / "clip.flac")
        for speaker in ("agent", "caller")
    ]
    for turn, then in zip(earwise.load(FOLDER / name).predict(turns=turns).turns, ANSWERS[name], strict=True):
        assert turn.scores == pytest.approx(then, abs=0.002)


@pytest.mark.parametrize("name", ANSWERS)
def test_the_weights_to_train_on_from_are_there(name):
    assert safetensors.numpy.load(earwise.load(FOLDER / name).folder.read("weights.safetensors"))


def test_a_released_model_gives_sentences_for_wyoming():
    for name, sentence in {"commands": "Volume level 3", "second-pass": "set the volume to 3"}.items():
        [meaning] = earwise.load(FOLDER / name).phrasebook.meanings(sentence)
        assert (meaning.intent, meaning.slots) == ("Volume", {"level": 3})
