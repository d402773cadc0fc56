"""What is in a call besides speech, and who speaks on a shared channel."""

from dataclasses import astuple

import hold_sounds
import numpy as np
import pytest
from conftest import RATE, ROOT, say, stereo_call

import earwise
from earwise.audio.voiceprints import Voiceprint
from earwise.conversations.casting import Cast

ROLES = ["agent", "caller"]
SECONDS = 14


@pytest.fixture(scope="module")
def model():
    return earwise.load(ROOT / "tests" / "released" / "format-1" / "speech")


@pytest.mark.parametrize("kind", [*hold_sounds.RINGING, 1, 2, 3])
def test_music_and_ringing_are_hold_and_no_turn(model, kind):
    is_music = isinstance(kind, int)
    sound = (
        hold_sounds.music(SECONDS, np.random.default_rng(kind))
        if is_music
        else hold_sounds.ringing(SECONDS, kind)
    )
    before, after = (
        stereo_call([(0, "please hold the line")])[0],
        stereo_call([(1, "are you still there")])[0],
    )
    audio = np.concatenate([before, np.outer(0.05 * sound, [1, 0]).astype(np.float32), after])
    call = model.predict(audio, RATE, speakers=ROLES)
    assert [turn.speaker for turn in call.turns] == ROLES
    assert SECONDS - 4.5 < call.times.hold < SECONDS + 0.5  # The pause after the last ring is silence.
    for turn, times in zip(call.turns, call.times.speakers.values(), strict=True):
        assert times.talk == pytest.approx(turn.end - turn.start, abs=0.02)
        assert sum(astuple(times)) == pytest.approx(len(audio) / RATE, abs=0.1)
    assert [turn.speaker for turn in model.stream(speakers=ROLES).listen([audio])] == ROLES


def test_talk_is_never_hold(model):
    talk = np.concatenate([say("we are sorry to keep you waiting so long", seed) for seed in range(4)])
    assert model.predict(talk, RATE).times.hold == 0


def test_a_voice_carries_its_role_to_turns_whose_words_tell_nothing():
    texts = ["one moment please", "yes that is right", "I see what you mean", "very well then"]
    sides = [0, 1, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0]
    prints = [Voiceprint.of(say(texts[number % 4], seed=side)) for number, side in enumerate(sides)]
    evidence = np.zeros((len(sides), 2))
    evidence[0, 0] = evidence[1, 1] = 4
    found = Cast(ROLES, infers=True).of_call([None] * len(sides), evidence, prints)
    assert found == [ROLES[side] for side in sides]
