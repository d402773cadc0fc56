"""Models that a release saved must open in every later one, and give the answers that they gave then.

Never make these folders again. They are tiny, and hold no downloaded weights.
"""

import json

import pytest
import safetensors.numpy
from conftest import ROOT

import earwise
from earwise.core.settings import Encoder

FOLDER = ROOT / "tests" / "released" / "format-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ["commands", "second-pass", "speech-finder"])
def test_commands(name):
    result, then = earwise.load(FOLDER / name, threshold=0).predict(FOLDER / "clip.flac"), ANSWERS[name]
    assert (result.intent, result.slots) == (then["intent"], then["slots"])
    assert result.confidence == pytest.approx(then["confidence"], abs=2e-4, rel=0.02)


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
