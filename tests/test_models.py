import math

import numpy as np
import pytest
import torch
import transformers
from conftest import say
from torch.nn import functional as F
from transformers.models.wav2vec2_conformer import modeling_wav2vec2_conformer as reference

from earwise.commands.network import SlotModel
from earwise.commands.pdse import SlotObjective
from earwise.conversations import network
from earwise.core import settings
from earwise.core.graph import Graph
from earwise.core.labels import Meaning
from earwise.data.synthesis.augmentation import babble, mix
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers.pretrained import WhisperCheckpoint
from earwise.engine.training import bert, encoders, export, scratch, trainer, whisper
from earwise.engine.training.conformer import ConformerBlock
from earwise.grammar import combinations

MEANINGS = [
    Meaning("", {"action": action, "object": thing, "location": place})
    for action, thing in [("open", "door"), ("open", "box"), ("close", "door"), ("dim", "lamp")]
    for place in ("hall", "attic")
] * 4
SCHEMA = combinations.schema(combinations.of_recordings(MEANINGS))
TARGETS = torch.tensor([SCHEMA.targets(meaning) for meaning in MEANINGS])
PAPER = settings.Blocks(width=16, heads=2, batch_norm=True, relative_positions=True)
ENCODERS = {
    "frozen": lambda: (whisper.Layers(torch.nn.ModuleList(), torch.nn.Identity()), 12),
    "conformer": lambda: (scratch.ConformerEncoder(12, PAPER), 16),
    "lstm": lambda: (scratch.LstmEncoder(12, PAPER, 2), 16),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def slot_model(encoder="frozen"):
    size = settings.Slots(width=16, heads=2, frame_masking=0, feature_dropout=0)
    return SlotModel(*ENCODERS[encoder](), SCHEMA, size, decodes_intent=False)


def reached(loss, module):
    names, parameters = zip(*module.named_parameters(), strict=True)
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True, retain_graph=True)
    return {name for name, gradient in zip(names, gradients, strict=True) if gradient is not None}


def test_each_pdse_loss_reaches_exactly_what_the_paper_names():
    pdse = settings.Pdse(fraction=0, fractions={"object": 0.25})
    objective = SlotObjective(slot_model("conformer"), pdse, TARGETS)
    [(index, other, pair)] = objective.pairs
    assert (objective.model.slots[other].name, pair.size) == ("action", 4)
    e, y = objective.model.embed(torch.randn(len(TARGETS), 40, 12), None)[index], objective.by_slot(TARGETS)

    def named(*starts):
        return {name for name, _ in objective.named_parameters() if name.startswith(starts)}

    shared = ("encoder.", "project.", "shared.", "shorten.", f"decoders.{index}.block.")
    before = named(*(f"model.{start}" for start in shared))
    assert reached(pair.l_sp(e, y[index]), objective) == before | named("disentanglers.0.c_sp")
    assert reached(pair.l_adv_a(e, y[other]), objective) == named("disentanglers.0.c_adv")
    assert reached(pair.l_adv_e(e, y[other]), objective) == before
    [gradient] = torch.autograd.grad(pair.l_sp(e, y[index]) + pair.l_adv_e(e, y[other]), e)
    assert gradient[:, :4].all() and not gradient[:, 4:].any()
    assert set(objective.clipped_apart()) == set(pair.c_adv.parameters())


def test_the_total_loss_is_equation_6():
    objective = SlotObjective(slot_model(), settings.resolve("pdse").pdse, TARGETS)
    objective.model.size = objective.model.size.model_copy(update={"label_smoothing": 0})
    frames = torch.randn(len(TARGETS), 20, 12)
    e, y = objective.model.embed(frames, None), TARGETS[:, 1:].T
    expected = sum(
        F.cross_entropy(x, target) for x, target in zip(objective.model.classify(e), y, strict=True)
    )
    assert sorted(pair.size for *_, pair in objective.pairs) == [4, 8]
    for index, other, pair in objective.pairs:
        e_d = e[index][:, : pair.size]
        p_adv = pair.c_adv(e_d)[:, 2:].softmax(dim=1)  # over the slot's three values
        l_adv_a = F.nll_loss(p_adv.log(), y[other] - 2)
        l_adv_e = (torch.log(1 / 3 / p_adv) / 3).sum(dim=1).mean()
        expected = expected + 0.1 * F.cross_entropy(pair.c_sp(e_d), y[index]) + 0.1 * (l_adv_a + l_adv_e)
    assert objective(frames, None, TARGETS).item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("adversaries", [{}, {"room": "intent", "level": "intent", "intent": "room"}])
def test_what_is_not_a_command_has_no_adversarial_loss(adversaries):
    meanings = [Meaning("Light", {"room": "hall"}), Meaning("Heat", {"room": "attic", "level": 21})] * 2
    schema = combinations.schema(combinations.of_recordings(meanings))
    targets = torch.tensor([schema.targets(meaning) for meaning in [*meanings, None, None]])
    model = SlotModel(*ENCODERS["frozen"](), schema, slot_model().size)
    objective = SlotObjective(model, settings.Pdse(adversaries=adversaries), targets)
    frames = torch.randn(len(targets), 20, 12)
    e, y = model.embed(frames, None), objective.by_slot(targets)
    against_intent = [(index, pair) for index, other, pair in objective.pairs if other == 0]
    assert against_intent
    for index, pair in against_intent:
        p_adv = pair.c_adv(e[index][:4, : pair.size])[:, 2:].softmax(dim=1)  # 4 commands, over 2 intents
        l_adv_a = F.nll_loss(p_adv.log(), y[0][:4, 0] - 2, reduction="sum") / len(targets)
        l_adv_e = (torch.log(1 / 2 / p_adv) / 2).sum() / len(targets)
        torch.testing.assert_close(pair.l_adv_a(e[index], y[0]), l_adv_a)
        torch.testing.assert_close(pair.l_adv_e(e[index], y[0]), l_adv_e)
    assert objective(frames, None, targets) < 10


def test_the_conformer_block_matches_an_independent_implementation():
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=16,
        num_attention_heads=2,
        intermediate_size=32,
        hidden_act="swish",
        conv_depthwise_kernel_size=11,
    )
    config._attn_implementation = "eager"
    theirs = reference.Wav2Vec2ConformerEncoderLayer(config).eval()
    for tensor in theirs.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape) + 0.5 if tensor.ndim == 1 else torch.randn(tensor.shape) / 3)
    attention, convolution = theirs.self_attn, theirs.conv_module
    ours = ConformerBlock(PAPER, settings.Block(attention=True)).eval()
    copied = {"attention.norm": theirs.self_attn_layer_norm, "norm": theirs.final_layer_norm}
    copied |= {"attention.output": attention.linear_out, "attention.positions.project": attention.linear_pos}
    copied |= {
        "convolution.norm": convolution.layer_norm,
        "convolution.depthwise_norm": convolution.batch_norm,
    }
    for half, name in (("first_half", "ffn1"), ("second_half", "ffn2")):
        for index, part in ((0, "_layer_norm"), (1, ".intermediate_dense"), (3, ".output_dense")):
            copied[f"{half}.{index}"] = theirs.get_submodule(name + part)
    state = {
        f"{name}.{key}": value for name, part in copied.items() for key, value in part.state_dict().items()
    }
    for kind in ("weight", "bias"):
        parts = [attention.get_parameter(f"linear_{letter}.{kind}") for letter in "qkv"]
        state[f"attention.query_key_value.{kind}"] = torch.cat(parts)
    state |= {f"attention.positions.{name}": getattr(attention, f"pos_bias_{name}")[:, None] for name in "uv"}
    for name, their_name in (
        ("expand", "pointwise_conv1"),
        ("depthwise", "depthwise_conv"),
        ("output", "pointwise_conv2"),
    ):
        layer = ours.convolution.get_submodule(name)
        state[f"convolution.{name}.weight"] = convolution.get_submodule(their_name).weight.view(
            layer.weight.shape
        )
        state[f"convolution.{name}.bias"] = torch.zeros_like(layer.bias)
    ours.load_state_dict(state)
    frames = torch.randn(2, 23, 16)
    positions = reference.Wav2Vec2ConformerRelPositionalEmbedding(config)(frames)
    expected = theirs(frames, relative_position_embeddings=positions)
    torch.testing.assert_close(
        ours(frames, None), expected[0] if isinstance(expected, tuple) else expected, atol=1e-4, rtol=1e-4
    )


def test_the_paper_presets_have_the_papers_shape():
    chosen = settings.resolve("pdse")
    with torch.device("meta"):
        model = SlotModel(
            scratch.ConformerEncoder(108, chosen.encoder.size), 552, SCHEMA, chosen.slots, False
        )
        lstm = settings.resolve("hier-lstm").encoder
        parameters = sum(p.numel() for p in scratch.LstmEncoder(108, lstm.size, lstm.layers).parameters())
    blocks = [*model.encoder.blocks, *(decoder.block for decoder in model.decoders)]
    shapes = [
        (block.attention and block.attention.heads, block.convolution.depthwise.kernel_size[1])
        for block in blocks
    ]
    assert shapes == [(8, 11), (8, 11), (8, 11), (None, 31), (8, 11)]
    assert not [*model.project.parameters(), *model.shared.parameters(), *model.shorten.parameters()]
    assert round(parameters / 1e6) == 54


@pytest.mark.parametrize("encoder", ENCODERS)
def test_padding_batching_and_export_change_no_output(encoder):
    model, clips = slot_model(encoder).eval(), [torch.randn(length, 12) for length in (21, 50, 64)]
    frames, mask = trainer.pad(clips)
    together = model(frames.masked_fill(~mask[..., None], 9), mask).detach()
    graph = Graph(export.to_onnx(model, frames=torch.zeros(1, 101, 12)), 1)
    for clip, expected in zip(clips, together, strict=True):
        torch.testing.assert_close(model(clip[None])[0], expected, atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(graph(frames=clip[None].numpy())[0], expected, atol=1e-4)


def test_padding_does_not_count_in_batch_statistics():
    block = ConformerBlock(PAPER, settings.Block(attention=True))
    frames = torch.randn(2, 10, 16)
    padded = block(F.pad(frames, (0, 0, 0, 30), value=5), (torch.arange(40) < 10).expand(2, -1))
    torch.testing.assert_close(padded[:, :10], block(frames, None), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_whispers_onnx_encoder_equals_that_of_transformers_whole_or_cut_in_two():
    checkpoint = WhisperCheckpoint("openai/whisper-tiny.en", "en", int8=False)
    features = torch.randn(1, 3000, 80) / 3
    model = transformers.WhisperModel.from_pretrained(checkpoint.folder)
    expected = model.encoder(features.mT).last_hidden_state

    def encoded(graph):
        return torch.from_numpy(Graph(graph, 1)(features=features.numpy()))

    torch.testing.assert_close(encoded(checkpoint.encoder()), expected, atol=2e-3, rtol=1e-3)
    tuned, _ = whisper.tuned_part(checkpoint.folder, 3, 4, has_final_norm=True)
    found, _ = tuned(encoded(checkpoint.encoder(3, has_final_norm=False)), None)
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_bert_cut_in_two_is_still_bert():
    folder, _ = bert.checkpoint(bert.ENGLISH)
    frozen, tuned = bert.load(folder, settings.Text(tuned_layers=2))
    tokens = torch.tensor([[101, 7592, 2088, 102]])
    found, _ = tuned(*trainer.pad([frozen(tokens)[0]]))
    expected = transformers.AutoModel.from_pretrained(folder)(tokens).last_hidden_state
    torch.testing.assert_close(found[:, :4], expected, atol=1e-4, rtol=1e-4)


def test_the_tying_losses_are_the_posters():
    u_s, u_t = torch.randn(4, 8), torch.randn(4, 8)
    assert network.l_euc(u_s, u_t).item() == pytest.approx(
        np.mean(list(map(math.dist, u_s, u_t, strict=True)))
    )
    s = torch.tensor([[F.cosine_similarity(a, b, dim=0) for b in u_t] for a in u_s]).exp()
    expected = -(torch.log(s.diag() / s.sum(dim=1)) + torch.log(s.diag() / s.sum(dim=0))).sum() / 8
    assert network.l_con(u_s, u_t, 1, torch.arange(4)).item() == pytest.approx(expected.item())
    assert network.l_con(u_s, u_t, 1, torch.zeros(4)).item() == 0


def test_drop_frame_keeps_l_frames_in_order():
    frames = torch.arange(100.0)[:, None]
    kept = network.drop_frame(frames, 30)[:, 0]
    assert (
        len(kept) == 30
        and (kept.diff() > 0).all()
        and not torch.equal(kept, network.drop_frame(frames, 30)[:, 0])
    )
    assert network.drop_frame(frames, 100) is frames and network.drop_frame(frames, 0) is frames


def test_the_noise_adapter_brings_noisy_speech_closer_to_clean():
    speech = say("the quick brown fox jumps over the lazy dog", 1000)
    talk = [say("many people were talking in the room at once", seed) for seed in range(5)]
    noisy = mix(speech, babble(talk, 5, len(speech), np.random.default_rng(0)), 9)

    def encoded(samples, is_adapted):
        chosen = settings.resolve("default", {"language": "en", "encoder": {"noise_adapter": is_adapted}})
        encoder = encoders.speech(chosen)
        return Frontend(encoder.features, Graph(encoder.files["encoder.onnx"], 1))(samples)

    clean = encoded(speech, False)
    adapted, stock = (np.abs(encoded(noisy, is_adapted) - clean).mean() for is_adapted in (True, False))
    assert adapted < 0.95 * stock
