"""`encoder.weights`: training goes on from a saved model, or says why it cannot."""

import shutil

import pytest
import safetensors.torch
import torch
from conftest import BRIEF, GRAMMAR, RATE, TEXT_ONLY, say

import earwise
from earwise.conversations.network import Hierarchy, UtteranceEncoder
from earwise.conversations.warm_start import load_hierarchy
from earwise.core import settings
from earwise.engine.training import encoders, warm_start

# One step at these rates changes nothing, so all that a model then knows came from its start.
STANDING_STILL = {"min_steps": 1, "learning_rate": 1e-9, "muon_learning_rate": 0, "validation_share": 0}


def starting_from(model, **changes):
    start = {"encoder": {"weights": str(model.folder.path)}, "training": STANDING_STILL, "language": "en"}
    return settings.overlay(settings.overlay(BRIEF, start), changes)


def test_commands_are_still_understood_after_slots_and_values_are_added(command_model, tmp_path):
    alarm = 'intents:\n  Alarm:\n    data:\n      - sentences: ["sound the {bell}"]\n'
    grammar = GRAMMAR.replace("intents:\n", alarm).replace("[Küche,", "[attic, back attic, Küche,")
    (tmp_path / "more.yaml").write_text(grammar + "  bell: {values: [gong, horn]}\n", encoding="utf-8")
    model = earwise.train(tmp_path / "more.yaml", tmp_path / "model", config=starting_from(command_model))
    assert model.intents[0] == "Alarm" and model.slots[0] == "bell"
    for text, meaning in {
        "turn on the garden light": ("Switch", {"state": "on", "room": "garden"}),
        "turn off the Küche light": ("Switch", {"state": "off", "room": "Küche"}),
        "set the volume to three": ("Volume", {"level": 3}),
    }.items():
        result = model.predict(say(text, 7), RATE, threshold=0)
        assert (result.intent, result.slots) == meaning


def test_an_ensemble_trains_on_in_place_and_remembers_its_calls(text_model, dialogs, tmp_path):
    start = earwise.load(shutil.copytree(text_model.folder.path, tmp_path / "model"))
    rows = [row for row in dialogs.read_text().splitlines()[:30] if "accept" not in row]
    (tmp_path / "few.csv").write_text("\n".join(rows))
    config = TEXT_ONLY | {
        "encoder": {"weights": str(start.folder.path)},
        "training": STANDING_STILL | {"epochs": 0.01},
    }
    model = earwise.train(tmp_path / "few.csv", start.folder.path, preset="hier-t", config=config)
    before, after = (m.open().add(text="Thanks, bye", speaker="caller").scores for m in (text_model, model))
    assert "accept" in before.keys() - after.keys()  # So every other act has moved up a row.
    assert after == pytest.approx({act: before[act] for act in after}, abs=0.01)
    assert model.folder.trained_on() >= text_model.folder.trained_on()


def test_a_frozen_speech_model_starts_a_tuned_one_with_another_role(call_model):
    config = starting_from(call_model, encoder={"tuned_layers": 1})
    chosen = settings.resolve("default", config, job="conversations")
    split = encoders.speech(chosen)
    source = warm_start.load_encoder(chosen, "conversations", {"speech": split})
    roles, size = ["adviser", *call_model.roles], chosen.conversation
    utterance = {"speech": UtteranceEncoder(split.trained, split.width, size, is_speech=True)}
    network = Hierarchy(utterance, size, len(roles), len(call_model.acts))
    load_hierarchy(network, 0, call_model.acts, roles, source)
    loaded = network.state_dict()
    loaded["conversation.roles.weight"] = loaded["conversation.roles.weight"][[0, 2, 3]]
    for name, tensor in safetensors.torch.load(call_model.folder.read("weights.safetensors")).items():
        name = name.replace("utterance.0.", "utterance.speech.").replace("conversation.0.", "conversation.")
        assert torch.equal(loaded[name], tensor), name


@pytest.mark.parametrize(
    ("start", "changes", "cause"),
    [
        ("command_model", {"slots": {"width": 32}}, "slots.width is 64, and this run's is 32"),
        ("command_model", {"encoder": {"name": "lstm"}}, "name is whisper-tiny.en, and this run's is lstm"),
        ("command_model", {"encoder": {"layers": 1}}, "encoder.layers is 2, and this run's is 1"),
        ("call_model", {}, "it is a model of conversations"),
        ("text_model", {}, "this run has no text encoder"),
    ],
)
@pytest.mark.usefixtures("command_model", "call_model", "text_model")
def test_a_model_of_which_nothing_fits_is_refused(start, changes, cause, grammar_file, tmp_path, request):
    config = starting_from(request.getfixturevalue(start), **changes)
    with pytest.raises(earwise.SettingsError, match=cause):
        earwise.train(grammar_file, tmp_path / "model", config=config)


def test_a_file_is_loaded_whole_or_refused(tmp_path):
    def load(**encoder):
        config = {"language": "en", "encoder": {"layers": 2, "weights": str(path), **encoder}}
        split = encoders.speech(chosen := settings.resolve("default", config))
        warm_start.load_encoder(chosen, "commands", {"speech": split})
        return split.trained.state_dict()

    path = tmp_path / "lstm.safetensors"
    with pytest.raises(earwise.SettingsError, match="No such file"):
        load(name="lstm")
    lstm = encoders.speech(settings.resolve("default", {"encoder": {"name": "lstm", "layers": 2}})).trained
    safetensors.torch.save_file(lstm.state_dict(), path)
    torch.testing.assert_close(load(name="lstm"), lstm.state_dict())
    with pytest.raises(earwise.SettingsError, match="Missing key"):
        load(name="lstm", layers=3)
    with pytest.raises(earwise.SettingsError, match="encoder is frozen"):
        load()
