"""A trained commands model that has a recogniser beside its slot decoders."""

import pytest
from conftest import RATE, SMALL, say, write_table, write_wav
from grammars import WILDCARD, say_clearly, write_commands

import earwise

SENTENCES = {"Add": "add {item} to my list", "Light": "turn {state} the {room} light"}
LISTS = {"item": WILDCARD, "state": ["on", "off"], "room": ["kitchen", "garden"]}
CORRECTED = {
    "what a wonderful morning": ("Greet", {}),  # a meaning that the commands file lacks
    "it is too dark for cooking": ("Light", {"state": "on", "room": "kitchen"}),  # a wording that it lacks
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It has heard eSpeak NG alone, so a neural voice is strange to its slot decoders."""
    folder, rows = tmp_path_factory.mktemp("trained"), [["path", "intent", "state", "room"]]
    for text, (intent, slots) in CORRECTED.items():
        for seed in range(6):
            clip = write_wav(folder / f"{intent}-{seed}.wav", say(text, seed))
            rows.append([clip.name, intent, slots.get("state", ""), slots.get("room", "")])
    sources = [write_commands(folder, SENTENCES, LISTS), write_table(folder / "corrected.csv", rows)]
    synthesis = SMALL["synthesis"] | {"sentences": 120, "other_speech": 30, "noises": 10}
    config = SMALL | {"encoder": {"name": "tiny"}, "synthesis": synthesis}
    return earwise.train(sources, folder / "model", config=config)


def meaning(model, samples, **options):
    result = model.predict(samples, RATE, **options)
    return result.intent, result.slots


def test_a_strange_voice_and_free_text_are_understood(model):
    assert meaning(model, say_clearly("turn off the garden light")) == (
        "Light",
        {"state": "off", "room": "garden"},
    )
    assert meaning(model, say_clearly("add green apples to my list")) == ("Add", {"item": "green apples"})
    assert meaning(model, say_clearly("the weather was cold all winter")) == (None, {})


def test_a_value_that_training_never_heard_is_understood(model):
    clip, changed = (
        say_clearly("turn on the library light"),
        model.with_lists({"room": ["kitchen", "library"]}),
    )
    assert meaning(changed, clip) == ("Light", {"state": "on", "room": "library"})
    assert meaning(model, clip) == (None, {})


@pytest.mark.parametrize("speak", [say, say_clearly])
def test_a_value_that_was_taken_away_is_rejected(model, speak):
    clip = speak("turn off the garden light")
    assert meaning(model, clip)[0] == "Light"
    assert meaning(model.with_lists({"room": ["kitchen"]}), clip) == (None, {})


def test_only_the_intents_that_are_asked_for_are_understood(model):
    clip = say_clearly("turn off the garden light")
    assert meaning(model, clip, intents=["Light"])[0] == "Light"
    assert meaning(model, clip, intents=["Add", "Greet"]) == (None, {})


@pytest.mark.parametrize("text", CORRECTED)
def test_a_corrected_recording_is_understood_without_a_sentence_for_it(model, text):
    assert model.has_recogniser and meaning(model, say(text, 0)) == CORRECTED[text]


def test_a_corrected_recording_does_not_bring_back_a_value_that_was_taken_away(model):
    changed = model.with_lists({"room": ["garden"]})
    assert meaning(changed, say("turn on the kitchen light")) == (None, {})
