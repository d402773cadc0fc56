"""Whisper's decoder at run time, against Transformers' own."""

import numpy as np
import pytest
import torch
import transformers

from earwise.core.graph import Graph
from earwise.engine.recognisers.vocabulary import Tokenized
from earwise.engine.recognisers.whisper import Whisper, _Tree
from earwise.engine.recognisers.whisper_checkpoint import WhisperCheckpoint
from earwise.engine.training.pretrained import load_pretrained

RARE_TOKEN = 40_000


@pytest.fixture(scope="module")
def decoders():
    """Earwise's and Transformers', with the frames of silence that the former appends to a clip."""
    checkpoint = WhisperCheckpoint("openai/whisper-tiny.en", "en", int8=False)
    made = checkpoint.recogniser()
    layout, files = made.layout, made.files
    vocabulary = Tokenized(files["tokenizer.json"].read_bytes(), layout.vocabulary_size, layout.end)
    graphs = (Graph(files[role], 1) for role in ("memory.onnx", "decoder.onnx", "vocabulary.onnx"))
    reference = load_pretrained(transformers.WhisperModel, checkpoint.folder)
    with torch.no_grad():
        silence = reference.encoder(torch.full((1, 80, 3_000), -0.6))[0][:, -50:]
    return Whisper(layout, vocabulary, None, True, *graphs), reference.decoder, silence


@pytest.mark.parametrize("words", [[], ["kitchen"]], ids=["no prompt", "prompt"])
@torch.no_grad()
def test_each_branch_of_a_tree_gets_what_transformers_gives_it_alone(decoders, words):
    whisper, reference, silence = decoders
    whisper, start = whisper.expecting([words]), tuple(whisper.layout.start)
    frames = np.random.default_rng(0).normal(size=(30, 384)).astype(np.float32)
    branches = [(257, 3797, 318), (257, RARE_TOKEN, 318, 13), (262,)]
    tree = _Tree(whisper, frames, 10)
    tree.extend([branches[0][:2]])  # Some of it comes from the cache.
    tree.extend(branches)
    for branch in branches:
        prompt = (whisper.layout.start_of_prompt, *whisper.vocabulary.encode(" kitchen")) if words else ()
        heard = torch.cat([torch.from_numpy(frames)[None], silence], dim=1)
        states = reference(torch.tensor([prompt + start + branch]), None, heard)[0][:, len(prompt) :]
        expected = (states[0, len(start) - 1 :] @ reference.embed_tokens.weight.T).log_softmax(1).numpy()
        found = tree.log_probs([branch[:length] for length in range(len(branch) + 1)])
        np.testing.assert_allclose(found, expected, atol=0.02)
        tokens = np.array([13, 257, RARE_TOKEN])
        overrated = tree.quick_log_probs(branch, tokens) - expected[-1, tokens]
        assert overrated.min() > -0.02 and np.ptp(overrated) < 0.02
