"""Each preset trains on a GPU at its full size, and its export gives the same answers on the CPU."""

import numpy as np
import pytest
import torch
from conftest import SMALL

import earwise
from earwise.api.training import JOBS
from earwise.conversations import completion
from earwise.conversations.batches import stretches_of
from earwise.core import settings
from earwise.core.graph import Graph

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")

SHORT = {
    "int8": False,
    "synthesis": SMALL["synthesis"],
    "augmentation": {"copies": 1},
    "conversation": {"members": 1, "trial": False},
    "training": {"min_steps": 200, "epochs": 1, "checks": 2},
}


@pytest.fixture
def train(monkeypatch, tmp_path):
    """Gives the exported model, and the network that it was made from."""

    def run(source, job, preset):
        kept = []
        monkeypatch.setattr(JOBS[job], "summarise", lambda model, learned, sources: kept.append(learned))
        model = earwise.train(source, tmp_path / "model", preset=preset, config=SHORT, device="cuda")
        assert kept[0].outcome.device == "cuda"
        return model, kept[0]

    return run


@pytest.mark.parametrize("preset", ["default", "pdse-baseline", "pdse-object", "pdse"])
def test_commands(preset, grammar_file, train, record_property):
    model, learned = train(grammar_file, "commands", preset)
    graph, network = Graph(model.folder.read("slots.onnx"), threads=1), learned.network.cuda()
    gaps = []
    for item in learned.held_out[:20]:
        frames = item.frames.load().astype(np.float32)[None]
        logits = network(torch.from_numpy(frames).cuda())
        logits = logits[0] if network.draft else logits
        gaps.append(np.abs(graph(frames=frames) - logits.numpy(force=True)).max())
    record_property("largest gap in logits", max(gaps))
    assert max(gaps) < 0.02


@pytest.mark.parametrize("preset", ["default", "hier-t", "hier-lstm"])
def test_conversations(preset, dialogs, train, record_property):
    model, learned = train(dialogs, "conversations", preset)
    calls, kind = learned.heard[:3], learned.kind
    if kind == "speech":
        calls = completion.with_audio(calls, learned.settings)
    plain = learned.settings.model_copy(update={"augmentation": settings.Augmentation(copies=0)})
    on_gpu = learned.scores(stretches_of(calls, {kind: learned.encoders[kind]}, plain), "cuda")
    turns = [turn for call in calls for turn in model.predict(turns=call.turns, sample_rate=16_000).turns]
    on_cpu = np.array([[turn.scores[act] for act in learned.batcher.acts] for turn in turns])
    record_property("largest gap in scores", gap := np.abs(on_cpu - on_gpu).max())
    assert on_gpu.std(axis=0).max() > 0.05 and gap < 0.02
