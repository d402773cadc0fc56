"""Whisper as four ONNX graphs. They depend on the pretrained weights alone, and on no grammar.

Weights have the names that Transformers gives them, without "model.".
"""

from collections.abc import Sequence

import numpy as np

from earwise.engine.graph_builder import CONTRIB, FLOAT, GraphBuilder, Weights


def encoder(weights: Weights, heads: int, layers: int, has_final_norm: bool, int8: bool) -> bytes:
    """`features` [1, time, bands] -> frames [1, time / 2, width], through the first `layers` layers."""
    graph = GraphBuilder(int8)
    x = graph.input("features", np.float32, [1, "time", weights["encoder.conv1.weight"].shape[1]])
    for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        # As a matrix product, a convolution gets ONNX Runtime's fast int8 kernels.
        weight = weights[f"{name}.weight"].transpose(0, 2, 1)
        x = graph.linear(
            _neighbours(graph, x, stride), weight.reshape(len(weight), -1), weights[f"{name}.bias"]
        )
        x = graph.gelu(x)
    length = graph.op("Shape", x, start=1, end=2)
    x = graph.op(
        "Add", x, graph.op("Slice", weights["encoder.embed_positions.weight"], np.array([0]), length)
    )
    for name in (f"encoder.layers.{index}" for index in range(layers)):
        normed = graph.layer_norm(x, weights, f"{name}.self_attn_layer_norm")
        packed = graph.linear(normed, *_joined(weights, [f"{name}.self_attn.{part}_proj" for part in "qkv"]))
        query_key_value = graph.node("Split", packed, count=3, axis=2, num_outputs=3)
        mixed = graph.op("MultiHeadAttention", *query_key_value, domain=CONTRIB, num_heads=heads)
        x = graph.op("Add", x, graph.linear(mixed, *_joined(weights, [f"{name}.self_attn.out_proj"])))
        inner = graph.linear(
            graph.layer_norm(x, weights, f"{name}.final_layer_norm"), *_joined(weights, [f"{name}.fc1"])
        )
        x = graph.op("Add", x, graph.linear(graph.gelu(inner), *_joined(weights, [f"{name}.fc2"])))
    return graph.serialise(graph.layer_norm(x, weights, "encoder.layer_norm") if has_final_norm else x)


def cross_projection(weights: Weights, layers: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight and bias that give the keys and values of every decoder layer from a frame."""
    names = [f"decoder.layers.{index}.encoder_attn.{part}_proj" for index in range(layers) for part in "kv"]
    return _joined(weights, names)


def memory(weight: np.ndarray, bias: np.ndarray, silence: np.ndarray, heads: int, int8: bool) -> bytes:
    """`frames` [1, time, width] -> keys and values to attend to [2 * layers, heads, time, head width].

    Whisper expects silence after the speech, so the projected frames of `silence` are appended.
    """
    graph, width = GraphBuilder(int8), weight.shape[1]
    projected = graph.linear(graph.input("frames", np.float32, [1, "time", width]), weight, bias)
    padded = graph.op("Concat", projected, silence[None], axis=1)
    by_head = graph.reshape(padded, -1, len(weight) // width, heads, width // heads)
    return graph.serialise(graph.op("Transpose", by_head, perm=[1, 2, 0, 3]))


def decoder(weights: Weights, heads: int, layers: int, common_tokens: int, int8: bool) -> bytes:
    """One pass over any tree of tokens.

    Inputs: the tokens' `embeddings` [1, new, width] and `positions` [1, new]; `mask` [1, 1, new, past + new],
    which is added to the scores of self-attention; and `past0`, ... and `memory0`, ..., each layer's keys and
    then its values, as [1, heads, length, head width].

    Outputs: the final states [1, new, width], the logits of the first `common_tokens` of the vocabulary, and
    each `past` with the new tokens appended.
    """
    graph, common = GraphBuilder(int8), weights["decoder.embed_tokens.weight"][:common_tokens]
    width = common.shape[1]
    x = graph.input("embeddings", np.float32, [1, "new", width])
    positions = graph.input("positions", np.int64, [1, "new"])
    mask = graph.input("mask", np.float32, [1, 1, "new", "total"])
    past, cross = (
        [
            graph.input(f"{name}{index}", np.float32, [1, heads, name, width // heads])
            for index in range(2 * layers)
        ]
        for name in ("past", "memory")
    )
    x, present = (
        graph.op("Add", x, graph.op("Gather", weights["decoder.embed_positions.weight"], positions)),
        [],
    )

    def linear(inputs: str, *names: str) -> str:
        return graph.linear_for_few_rows(inputs, *_joined(weights, names))

    for index, name in enumerate(f"decoder.layers.{index}" for index in range(layers)):
        normed = graph.layer_norm(x, weights, f"{name}.self_attn_layer_norm")
        packed = linear(normed, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        operands = *graph.node("Split", packed, count=3, axis=2, num_outputs=3), "", "", mask
        mixed, *grown = graph.node(
            "MultiHeadAttention",
            *operands,
            *past[2 * index : 2 * index + 2],
            count=3,
            domain=CONTRIB,
            num_heads=heads,
        )
        present += grown
        x = graph.op("Add", x, linear(mixed, f"{name}.self_attn.out_proj"))
        query = linear(
            graph.layer_norm(x, weights, f"{name}.encoder_attn_layer_norm"), f"{name}.encoder_attn.q_proj"
        )
        mixed = graph.op(
            "MultiHeadAttention", query, *cross[2 * index : 2 * index + 2], domain=CONTRIB, num_heads=heads
        )
        x = graph.op("Add", x, linear(mixed, f"{name}.encoder_attn.out_proj"))
        inner = linear(graph.layer_norm(x, weights, f"{name}.final_layer_norm"), f"{name}.fc1")
        x = graph.op("Add", x, linear(graph.gelu(inner), f"{name}.fc2"))
    states = graph.layer_norm(x, weights, "decoder.layer_norm")
    return graph.serialise(states, graph.linear(states, common), *present)


def vocabulary(table: np.ndarray, int8: bool) -> bytes:
    """Both uses of the embeddings, which are too large to store twice. Either input may be empty.

    `states` [rows, width] -> log-probabilities [rows, vocabulary]
    `tokens` [count] -> embeddings [count, width].
    """
    graph = GraphBuilder(int8)
    states = graph.input("states", np.float32, ["rows", table.shape[1]])
    tokens, matrix = graph.input("tokens", np.int64, ["count"]), graph.matrix(table)
    columns = graph.op("Cast", graph.op("Gather", matrix[0], tokens, axis=1), to=FLOAT)
    if int8:
        columns = graph.op("Mul", columns, graph.op("Gather", matrix[1], tokens))
    return graph.serialise(
        graph.op("LogSoftmax", graph.product(states, matrix)), graph.op("Transpose", columns)
    )


def _neighbours(graph: GraphBuilder, x: str, stride: int) -> str:
    """Each frame beside the one before and the one after."""
    padded, axis, step = graph.op("Pad", x, np.array([0, 1, 0, 0, 1, 0])), np.array([1]), np.array([stride])
    ends = (-2, -1, np.iinfo(np.int64).max)
    shifted = (
        graph.op("Slice", padded, np.array([start]), np.array([end]), axis, step)
        for start, end in enumerate(ends)
    )
    return graph.op("Concat", *shifted, axis=2)


def _joined(weights: Weights, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The weight and bias of one product in place of several. Whisper's keys have no bias."""
    matrices = [weights[f"{name}.weight"] for name in names]
    biases = [weights.get(f"{name}.bias", np.zeros(len(matrices[0]), np.float32)) for name in names]
    return np.concatenate(matrices), np.concatenate(biases)
