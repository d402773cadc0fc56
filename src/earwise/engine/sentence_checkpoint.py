"""Turns a pretrained sentence encoder into the files of a model folder."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from earwise.core import hub
from earwise.core.errors import SettingsError
from earwise.core.settings import primary
from earwise.engine.graph_builder import CONTRIB, FLOAT, GraphBuilder, quantise
from earwise.engine.recognisers.checkpoint import cached, compact_tokenizer, read_json
from earwise.engine.sentence_encoder import GRAPH, MOST_TOKENS, TOKENIZER, SentenceEncoder

REVISION = 1  # Raise it with any change to the graph.
ENGLISH, MULTILINGUAL = (
    f"sentence-transformers/{name}" for name in ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)


def default_name(language: str | None) -> str:
    return ENGLISH if primary(language or "") == "en" else MULTILINGUAL


def encoder(name: str, int8: bool) -> SentenceEncoder:
    paths = files(name, int8)
    return SentenceEncoder(paths[GRAPH], paths[TOKENIZER].read_bytes(), threads=1)


def files(name: str, int8: bool) -> dict[str, Path]:
    """By role."""
    config = read_json(name, "config.json")
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise SettingsError(f"'{name}' is a {config.get('model_type')} model. To build, a BERT is needed.")
    path = hub.fetch(name, hub.WEIGHTS)
    key = "sentence encoder", REVISION, hub.version(path.parent), int8
    return {
        GRAPH: cached((*key, GRAPH), lambda: _graph(path, config, int8)),
        TOKENIZER: cached((*key, TOKENIZER), lambda: compact_tokenizer(name)),
    }


def _graph(path: Path, config: dict[str, Any], int8: bool) -> bytes:
    """`tokens` [batch, length] -> states [batch, length, width]"""
    weights = {
        name.removeprefix("bert."): weight.astype(np.float32)
        for name, weight in safetensors.numpy.load_file(path).items()
    }
    graph = GraphBuilder(int8)

    def linear(x: str, *names: str) -> str:
        # Each row is quantised alone, so a text's vector does not depend on the others in its batch.
        weight, bias = (
            np.concatenate([weights[f"{n}.{part}"] for n in names]) for part in ("weight", "bias")
        )
        return graph.linear_for_few_rows(x, weight, bias)

    def added_and_normed(x: str, change: str, name: str) -> str:
        operands = graph.op("Add", x, change), weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.op("LayerNormalization", *operands, epsilon=config["layer_norm_eps"])

    tokens, table = graph.input("tokens", np.int64, ["batch", "length"]), "embeddings.word_embeddings.weight"
    if int8:
        integers, scales = (graph.op("Gather", part, tokens) for part in quantise(weights[table], 127))
        x = graph.op("Mul", graph.op("Cast", integers, to=FLOAT), scales)
    else:
        x = graph.op("Gather", weights[table], tokens)
    positions = (
        weights["embeddings.position_embeddings.weight"][:MOST_TOKENS]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    used = graph.op("Slice", positions, np.array([0]), graph.op("Shape", tokens, start=1))
    x = added_and_normed(x, used, "embeddings.LayerNorm")
    for name in (f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])):
        packed = linear(x, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        query_key_value = graph.node("Split", packed, count=3, axis=2, num_outputs=3)
        mixed = graph.op(
            "MultiHeadAttention", *query_key_value, domain=CONTRIB, num_heads=config["num_attention_heads"]
        )
        attended = linear(mixed, f"{name}.attention.output.dense")
        x = added_and_normed(x, attended, f"{name}.attention.output.LayerNorm")
        inner = graph.gelu(linear(x, f"{name}.intermediate.dense"))
        x = added_and_normed(x, linear(inner, f"{name}.output.dense"), f"{name}.output.LayerNorm")
    return graph.serialise(x)
