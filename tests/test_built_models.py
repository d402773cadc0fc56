"""Commands models that are built with no training."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import RATE
from grammars import WILDCARD, numbers, say_clearly, write_commands

import earwise

SENTENCES = {
    "Add": "add {item} to my list",
    "Restock": "add {staple} to my list",
    "Timer": "set a timer for {minutes} minutes [called {name}]",
    "Done": "{task} is finished",
    "Send": "send {item} to {name}",
    "Call": "call {contact}",
    "Heat": "set the temperature to {degrees} degrees",
}
LISTS = dict.fromkeys(["item", "name", "task"], WILDCARD) | {
    "staple": ["milk"],
    "contact": [],
    "minutes": numbers(1, 60),
    "degrees": numbers(-20, 30, fractions="halves"),
}
SPOKEN = {
    "add green apples to my list": ("Add", {"item": "green apples"}),
    "add milk to my list": ("Restock", {"staple": "milk"}),
    "set a timer for twelve minutes": ("Timer", {"minutes": 12}),
    "set a timer for twelve minutes called coffee": ("Timer", {"minutes": 12, "name": "coffee"}),
    "the painting is finished": ("Done", {"task": "the painting"}),
    "send flowers to my mother": ("Send", {"item": "flowers", "name": "my mother"}),
    "set the temperature to minus five degrees": ("Heat", {"degrees": -5}),
    "set the temperature to twenty one point five degrees": ("Heat", {"degrees": 21.5}),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    return earwise.build(write_commands(folder, SENTENCES, LISTS), folder / "model")


def meaning(model, text, **options):
    result = model.predict(say_clearly(text), RATE, **options)
    return result.intent, {name: v.lower() if isinstance(v, str) else v for name, v in result.slots.items()}


@pytest.mark.parametrize("text", SPOKEN)
def test_listed_values_numbers_and_free_text_are_understood(model, text):
    assert meaning(model, text) == SPOKEN[text]


def test_threads_may_share_a_saved_model_that_needs_no_download(model, monkeypatch):
    clips = [say_clearly(text) for text in SPOKEN]
    monkeypatch.setattr("earwise.core.hub.fetch", lambda *names: pytest.fail(f"{names} was fetched"))
    fresh = earwise.load(model.folder.path)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda clip: fresh.predict(clip, RATE), clips))
    assert together == [model.predict(clip, RATE) for clip in clips]


def test_an_empty_list_is_filled_in_a_new_model(model):
    filled = model.with_lists(
        {"contact": ["Mary-Jane", "Michael Johnson", *(f"Guest {n}" for n in range(200))]}
    )
    assert meaning(filled, "call Michael Johnson") == ("Call", {"contact": "michael johnson"})
    assert meaning(filled, "call Mary Jane") == ("Call", {"contact": "mary-jane"})
    assert meaning(filled, "call the police") == meaning(model, "call Mary Jane") == (None, {})


def test_only_the_intents_that_are_asked_for_are_understood(model):
    assert meaning(model, "add milk to my list", intents=["add"]) == ("Add", {"item": "milk"})
    for intents in (["Heat"], []):
        assert meaning(model, "add milk to my list", intents=intents) == (None, {})
    with pytest.raises(earwise.SettingsError, match="Did you mean 'Timer'"):
        meaning(model, "add milk to my list", intents=["Timr"])


def test_other_speech_is_rejected_and_has_text_on_request(model):
    clip = say_clearly(text := "my uncle keeps bees on the roof")
    plain, transcribed = model.predict(clip, RATE), model.predict(clip, RATE, transcribe=True)
    assert not plain.understood and plain.text is None and text in transcribed.text.lower()


@pytest.mark.parametrize("seconds", [0.2, 1, 8])
def test_noise_is_no_command(model, seconds):
    assert not model.predict(np.random.default_rng(0).normal(0, 0.1, int(seconds * RATE)), RATE).understood


def test_rhinos_built_in_slots_are_understood(tmp_path):
    (path := tmp_path / "context.yaml").write_text("""
context:
  expressions:
    lift: ["take me to the $pv.TwoDigitOrdinal:floor floor"]
    dim: ["set the brightness to $pv.Percent:level"]
    board: ["take me to section $pv.Alphabetic:letter $pv.SingleDigitInteger:number"]
""")
    model = earwise.load(path)
    assert meaning(model, "take me to the twenty first floor") == ("lift", {"floor": 21})
    assert meaning(model, "set the brightness to forty percent") == ("dim", {"level": 40})
    assert meaning(model, "take me to section K seven") == ("board", {"letter": "k", "number": 7})
