import json
import os
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from conftest import BRIEF, SMALL, write_table
from learning import learned_network

import earwise
from earwise.core import settings
from earwise.core.cache import Cache
from earwise.engine.training import devices, trainer

EXACT = {
    "slots": {"frame_masking": 0, "feature_dropout": 0},
    "training": {"mixed_precision": False, "min_steps": 10},
    "int8": False,
}
TINY = {"width": 32, "heads": 2, "feed_forward_ratio": 1}


class Line(torch.nn.Linear):
    def __init__(self, dies_at=None):
        torch.manual_seed(0)
        super().__init__(4, 1)
        self.calls, self.dies_at = 0, dies_at

    def forward(self, x, y):
        self.calls += self.training
        if self.calls == self.dies_at:
            raise KeyboardInterrupt
        return (super().forward(torch.nn.functional.dropout(x, 0.2, self.training)) - y).square().mean()


def fit(model, slope=1, **training):
    x = torch.randn(64, 4, generator=torch.Generator().manual_seed(0))
    plan = {"min_steps": 60, "batch_size": 8, "checkpoint_seconds": 0, "learning_rate": 0.05} | training
    chosen = settings.resolve("default", {"training": plan})

    def data(factor):
        return trainer.Data(
            [1] * 64, lambda batch: (x[batch], factor * x[batch].sum(1, keepdim=True)), factor
        )

    return trainer.fit(model, data(1), data(slope), chosen, devices.start(chosen))


def weights(path):
    return safetensors.torch.load(earwise.load(path).folder.read("weights.safetensors"))


def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does():
    fit(unbroken := Line())
    with pytest.raises(KeyboardInterrupt):
        fit(Line(dies_at=41))
    fit(changed := Line(), weight_decay=0.1)
    fit(resumed := Line())
    assert (changed.calls, resumed.calls) == (60, 20)
    assert torch.equal(resumed.weight, unbroken.weight)


def test_training_stops_early_and_keeps_its_best_weights():
    outcome = fit(model := Line(), slope=-1, patience=2, checks=10)
    assert (outcome.kept_step, outcome.steps) == (6, 18) and model.weight.mean() < 0.4


def test_two_processes_learn_what_one_does(word_folder, tmp_path):
    (tmp_path / "settings.yaml").write_text(json.dumps(settings.overlay(BRIEF, EXACT)))
    one = learned_network([word_folder], tmp_path / "settings.yaml", {"device": "cpu"}).state_dict()
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    arguments = [
        "train",
        word_folder,
        "-o",
        "two",
        "--config",
        "settings.yaml",
        "--language",
        "en",
        "--device",
        "cpu",
    ]
    subprocess.run(
        [*launcher, "--nproc-per-node", "2", "-m", "earwise", *arguments], cwd=tmp_path, check=True
    )
    two = weights(tmp_path / "two")
    differences = torch.cat([(one[name] - two[name]).abs().flatten() for name in one])
    # Ten steps move a weight by about 0.005. Adam turns rounding noise into a step where a gradient is zero.
    assert differences.quantile(0.99) < 1e-4


def test_the_papers_model_learns_from_scratch_and_can_start_another(word_folder, tmp_path):
    shape = {"encoder": {"layers": 1, "size": TINY}, "slots": TINY, "augmentation": {"copies": 0}}
    # The few validation clips would pick an early checkpoint by chance, so only the last step is checked.
    plan = {"min_steps": 200, "learning_rate": 0.003, "batch_size": 16, "checks": 1}
    config = {"synthesis": BRIEF["synthesis"], "training": plan, "language": "en", **shape}
    model = earwise.train(word_folder, tmp_path / "first", preset="pdse", config=config)
    assert "encoder.onnx" not in model.folder.description.files
    assert earwise.evaluate(model, word_folder, split="train").accuracy > 0.7
    start = {
        "encoder": {"weights": str(tmp_path / "first")},
        "training": {"min_steps": 1, "epochs": 0.01, "encoder_learning_rate": 0},
    }
    second = learned_network([word_folder], config, start, preset="pdse")
    name = "encoder.linear.weight"
    assert torch.equal(weights(tmp_path / "first")[name], second.state_dict()[name])


def test_a_tuned_encoder_learns_from_the_turns_that_are_joined_to_one(tmp_path):
    rows = [["conversation", "speaker", "text", "acts"]]
    for thing in ("noon", "seven", "Friday", "tomorrow", "ten", "Sunday"):
        for start, act, reply in (("How about", "offer", "accept"), ("Did you say", "check", "confirm")):
            call = f"{act} {thing}"
            rows += [[call, "caller", "Can I reserve a table?", "request"]]
            rows += [[call, "agent", f"{start} {thing}?", act], [call, "caller", "Yes.", reply]]
    tuned = {
        "text": {"tuned_layers": 1, "joined_turns": 2},
        "conversation": {"history": 0},
        "training": {"min_steps": 60},
    }
    table, config = write_table(tmp_path / "turns.csv", rows), settings.overlay(SMALL, tuned)
    model = earwise.train(table, tmp_path / "text", preset="hier-t", config=config, language="en")
    for before, expected in (("How about eight?", ["accept"]), ("Did you say Monday?", ["confirm"])):
        live = model.open()
        live.add(text="Can I reserve a table?", speaker="caller")
        live.add(text=before, speaker="agent")
        assert live.add(text="Yes.", speaker="caller").acts == expected
    assert any(".encoder.layers.0." in name for name in weights(tmp_path / "text"))


def test_pruning_drops_the_oldest_entries_and_a_failed_write_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setenv("EARWISE_CACHE", str(tmp_path))
    cache = Cache()
    for age, key in enumerate("abc"):
        os.utime(cache.file(key, lambda path: path.write_bytes(bytes(100))), (0, 1000 - age))
    with pytest.raises(ZeroDivisionError):
        cache.file("d", lambda path: path.write_bytes(b"half") / 0)
    cache.prune(max_bytes=250)
    assert {path for *_, path in cache.entries()} == {cache.path("a"), cache.path("b")}


@pytest.mark.parametrize("name", settings.presets())
def test_every_preset_prints_settings_that_load_again(name, cli, tmp_path):
    (tmp_path / "settings.yaml").write_text(cli("presets", name)[1])
    job = settings.jobs_of(name)[0]
    assert settings.resolve("default", tmp_path / "settings.yaml", job=job) == settings.resolve(name)
    assert name in cli("presets")[1]


def test_scoring_takes_defaults_for_the_settings_that_a_model_lacks():
    assert settings.for_scoring({}) == settings.Settings()
    edited = {
        "text": {"cascade": True, "recogniser": "os:getcwd", "from_a_later_release": 1},
        "synthesis": None,
    }
    assert settings.for_scoring(edited) == settings.Settings(text=settings.Text(cascade=True))


@pytest.mark.parametrize("edited", [{"text": "none"}, {"text": {"cascade": "often"}}, {"language": ["en"]}])
def test_scoring_names_a_saved_setting_of_the_wrong_type(edited):
    with pytest.raises(earwise.ModelError, match=f"The model's settings.*{next(iter(edited))}"):
        settings.for_scoring(edited)
