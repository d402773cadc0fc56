"""The shipped default must not act on what was not said. The voice is synthetic."""

import numpy as np
import pytest
from conftest import RATE, spaced
from grammars import numbers, say_clearly, write_commands

import earwise
from earwise.engine import streams

SENTENCES = {
    "Lock": "lock the (front|back) door",
    "Lights": "turn {state} the {room} lights [please]",
    "Colour": "set the {room} lights to {colour}",
    "Timer": "set a timer for {minutes} minutes",
    "Stop": "stop",
}
LISTS = {
    "state": ["on", "off"],
    "room": ["kitchen", "bedroom", "office"],
    "colour": ["red", "blue"],
    "minutes": numbers(1, 20),
}
COMMANDS = {
    "lock the front door": ("Lock", {}),
    "turn on the kitchen lights": ("Lights", {"state": "on", "room": "kitchen"}),
    "set the bedroom lights to red": ("Colour", {"room": "bedroom", "colour": "red"}),
    "set a timer for fifteen minutes": ("Timer", {"minutes": 15}),
}
NEAR_MISSES = [
    "unlock the front door",
    "don't lock the front door",
    "is the front door locked",
    "are the kitchen lights on",
    "set the bathroom lights to red",
    "set the bedroom lights to green",
    "set a timer for forty minutes",
    "set a timer for twenty five minutes",
    "stop the five minute timer",
    "turn off all the lights except in the office",
    "turn on the kitchen lights, no wait, cancel that",
    "turn on the kitchen lights tomorrow",
    "lock the front door and turn off the office lights",
]
OTHER_VOICE = "en_US-ljspeech-medium"
LOCK, TIMER = "lock the front door", "set a timer for fifteen minutes"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return earwise.load(write_commands(tmp_path_factory.mktemp("guards"), SENTENCES, LISTS))


def intents(results):
    return [result.intent for result in results]


@pytest.mark.parametrize("text", COMMANDS)
def test_a_command_is_understood(model, text):
    result = model.predict(say_clearly(text), RATE)
    assert (result.intent, result.slots) == COMMANDS[text]


@pytest.mark.parametrize("text", NEAR_MISSES)
def test_a_near_miss_is_rejected(model, text):
    assert not model.predict(say_clearly(text), RATE).understood


def test_fifty_is_not_taken_for_fifteen(model):
    """The usual voice says the two almost alike."""
    assert not model.predict(say_clearly("set a timer for fifty minutes", OTHER_VOICE), RATE).understood
    assert model.predict(say_clearly(TIMER, OTHER_VOICE), RATE).slots == {"minutes": 15}


@pytest.mark.parametrize("pause", [0.2, 3])
@pytest.mark.parametrize("other", [TIMER, "my uncle keeps bees", "don't"])
def test_a_clip_is_not_answered_by_a_part_of_it(model, other, pause):
    for first, second in ((LOCK, other), (other, LOCK)):
        assert not model.predict(spaced(say_clearly(first), pause, say_clearly(second)), RATE).understood


@pytest.mark.parametrize("pause", [0.1, 0.6, 2])
def test_a_stream_gives_both_of_two_commands(model, pause):
    found = model.stream().feed(spaced(1, say_clearly(LOCK), pause, say_clearly(TIMER), 3))
    assert intents(found) == ["Lock", "Timer"]


@pytest.mark.parametrize("pause", [0.3, 1.4])
@pytest.mark.parametrize("negation", ["don't", "do not"])
def test_a_pause_does_not_free_a_command_from_its_negation(model, negation, pause):
    speech = say_clearly(negation, OTHER_VOICE)  # The usual voice garbles a word said alone.
    found = list(model.stream().listen([spaced(1, speech, pause, say_clearly(LOCK), 3)]))
    assert intents(found) == [None]


def seconds_until_answered(stream, text):
    audio = spaced(1, say_clearly(text), 3)
    for start in range(0, len(audio), 320):
        for result in stream.feed(audio[start : start + 320]):
            assert result.understood
            return (start + 320) / RATE - result.end
    pytest.fail("There was no answer.")


def test_only_a_sentence_that_cannot_go_on_is_answered_early(model):
    assert seconds_until_answered(model.stream(), LOCK) < 0.4
    assert seconds_until_answered(model.stream(), "turn on the kitchen lights") > 1.2
    assert seconds_until_answered(model.stream(pause_seconds=1), LOCK) > 1


@pytest.mark.parametrize("score", [1, 6])
def test_a_clatter_after_a_command_does_not_join_it_to_the_next(model, monkeypatch, score):
    """The stream's detector is made to take every second for a faint or for a sure sound of speech."""

    class Fooled(streams.Detector):
        blocks = 0

        def __call__(self, power):
            self.blocks += 1
            scores = super().__call__(power)
            return np.maximum(scores, score) if self.blocks > 60 and self.blocks % 32 < 6 else scores

    monkeypatch.setattr(streams, "Detector", Fooled)
    first, stream = spaced(1, say_clearly("turn on the kitchen lights"), 3), model.stream()
    assert intents(stream.feed(first)) == ["Lights"]
    assert intents(stream.listen([spaced(say_clearly(LOCK), 1)])) == ["Lock"]
    # The clatter goes on alone, and has no words to report.
    assert not list(stream.listen([np.random.default_rng(0).normal(0, 0.01, 6 * RATE)]))


def test_a_stream_is_quiet_in_plain_noise(model):
    noise = np.random.default_rng(0).normal(0, 0.05, 60 * RATE).astype(np.float32)
    assert not list(model.stream().listen([noise * (1.2 + np.sin(np.arange(len(noise)) / RATE))]))
