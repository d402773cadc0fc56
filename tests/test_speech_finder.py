import numpy as np
import pytest
from conftest import RATE, say

from earwise.core.graph import Graph
from earwise.data.synthesis.augmentation import babble, mix
from earwise.engine.description import Features
from earwise.engine.frontend import Frontend


@pytest.fixture(scope="module")
def frontend(command_model):
    """With no encoder, it gives the frames that it keeps, a hundred a second."""
    return Frontend(Features(bands=80), None, Graph(command_model.folder.read("finder.onnx"), 1))


@pytest.fixture(scope="module")
def speech():
    return say("the quick brown fox jumps over the lazy dog", 1000)


def test_the_murmur_around_a_speaker_is_left_out(frontend, speech):
    talk = [say("many people were talking in the room at once", seed) for seed in range(6)]
    padded = np.pad(speech, 3 * RATE)
    kept = frontend(mix(padded, babble(talk, 6, len(padded), np.random.default_rng(0)), 12))
    assert 0 < len(kept) / 100 - len(speech) / RATE < 2


def test_a_voice_that_drops_is_kept(frontend, speech):
    assert len(frontend(np.concatenate([speech, speech / 6]))) / 100 > 2 * len(speech) / RATE - 0.3


def test_a_sound_with_no_speech_is_kept_whole(frontend, speech):
    hiss = np.random.default_rng(0).normal(0, 0.1, 2 * RATE).astype(np.float32)
    assert frontend.may_be_speech(speech) and not frontend.may_be_speech(hiss)
    assert len(frontend(hiss)) == 200
