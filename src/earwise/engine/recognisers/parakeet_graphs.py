"""Parakeet, a FastConformer with a CTC head or a transducer, as a chain of ONNX graphs.

Writing or opening a graph takes several times its size in memory, so each holds only a few blocks.
Weights have the names that Transformers gives them.
"""

from dataclasses import dataclass

import numpy as np

from earwise.engine.graph_builder import CONTRIB, FLOAT, GraphBuilder, Weights

BATCH_NORM_EPSILON = 1e-5
LEAST_PEAK = 1e-6  # of a frame that is divided by its peak
LONGEST_WAVELENGTH = 10_000  # of the positional encoding, in frames over 2 pi


@dataclass(frozen=True)
class Architecture:
    bands: int
    width: int
    heads: int
    blocks: int
    halvings: int  # of the frame rate, by the subsampling
    scales_input: bool


def part(weights: Weights, architecture: Architecture, blocks: range, int8: bool) -> bytes:
    """`inputs` [1, time, width] -> the same shape, through these Conformer blocks.

    The part with the first block takes features [1, time, bands] instead, and the part with the last gives
    CTC's log-probabilities [1, time, vocabulary], or the frames that a transducer's joint network takes.
    """
    graph, is_first = _Writer(weights, architecture, int8), blocks.start == 0
    x = graph.input("inputs", np.float32, [1, "time", architecture.bands if is_first else architecture.width])
    if is_first:
        x = graph.subsampling(x, "encoder.subsampling")
    positions = graph.relative_positions(x)
    for index in blocks:
        x = graph.block(x, positions, f"encoder.layers.{index}")
    if blocks.stop == architecture.blocks:
        x = graph.head(x)
    return graph.serialise(x)


def predictor(weights: Weights, layers: int, int8: bool) -> bytes:
    """One step of a transducer's LSTM.

    `tokens` [rows], `states` [rows, 2 * layers, width] -> predictions [rows, width] and the new states.
    """
    graph, table = GraphBuilder(int8), weights["decoder.embedding.weight"]
    tokens = graph.input("tokens", np.int64, ["rows"])
    states = graph.input("states", np.float32, ["rows", 2 * layers, table.shape[1]])
    x, new_states = graph.op("Gather", table, tokens), []
    for layer in range(layers):
        hidden, cell = (graph.op("Gather", states, np.array(2 * layer + n), axis=1) for n in range(2))
        weight, bias = (
            [weights[f"decoder.lstm.{kind}_{source}_l{layer}"] for source in ("ih", "hh")]
            for kind in ("weight", "bias")
        )
        gates = graph.linear_for_few_rows(
            graph.op("Concat", x, hidden, axis=1), np.hstack(weight), np.add(*bias)
        )
        i, f, g, o = graph.node("Split", gates, count=4, axis=1, num_outputs=4)
        added = graph.op("Mul", graph.op("Sigmoid", i), graph.op("Tanh", g))
        cell = graph.op("Add", graph.op("Mul", graph.op("Sigmoid", f), cell), added)
        x = graph.op("Mul", graph.op("Sigmoid", o), graph.op("Tanh", cell))
        new_states += [x, cell]
    projector = (weights[f"decoder.decoder_projector.{kind}"] for kind in ("weight", "bias"))
    stacked = graph.reshape(graph.op("Concat", *new_states, axis=1), 0, 2 * layers, -1)
    return graph.serialise(graph.linear_for_few_rows(x, *projector), stacked)


def joint(weights: Weights, vocabulary_size: int, int8: bool) -> bytes:
    """`inputs` [rows, width], each a frame plus a prediction -> probabilities of tokens, and of durations."""
    graph, weight = GraphBuilder(int8), weights["joint.head.weight"]
    x = graph.op("Relu", graph.input("inputs", np.float32, ["rows", weight.shape[1]]))
    logits = graph.linear(x, weight, weights["joint.head.bias"])
    sizes = np.array([vocabulary_size, len(weight) - vocabulary_size])
    return graph.serialise(
        *(graph.op("Softmax", part) for part in graph.node("Split", logits, sizes, count=2, axis=1))
    )


class _Writer(GraphBuilder):
    def __init__(self, weights: Weights, architecture: Architecture, int8: bool) -> None:
        super().__init__(int8)
        self._weights, self._architecture = weights, architecture
        self._is_ctc = "ctc_head.weight" in weights

    def subsampling(self, features: str, name: str) -> str:
        """[1, time, bands] -> [1, time / 2 ** halvings, width]"""
        x = self.op("Unsqueeze", features, np.array([1]))
        x = self.op("Relu", self._convolution(x, *self._parameters(f"{name}.layers.0"), stride=2, groups=1))
        for depthwise in range(2, 3 * self._architecture.halvings - 1, 3):
            weight, bias = self._parameters(f"{name}.layers.{depthwise}")
            x = self._convolution(x, weight, bias, stride=2, groups=len(weight))
            x = self.op("Relu", self.op("Conv", x, *self._parameters(f"{name}.layers.{depthwise + 1}")))
        x = self.reshape(self.op("Transpose", x, perm=[0, 2, 1, 3]), 0, 0, -1)
        scale = self._architecture.width**0.5 if self._architecture.scales_input else 1
        return self.dense(x, f"{name}.linear", scale)

    def relative_positions(self, x: str) -> tuple[str, str]:
        """The encodings [1, 2 * time - 1, width] of the distances from time - 1 down to 1 - time.

        With them comes the index of each query's distance from each key: [1, heads, time, time].
        """
        width, one, last_axis = self._architecture.width, np.array(1), np.array([-1])
        time = self.op("Squeeze", self.op("Shape", x, start=1, end=2))
        last = self.op("Sub", time, one)
        distances = self.op("Cast", self.op("Range", last, self.op("Neg", time), np.array(-1)), to=FLOAT)
        frequencies = (LONGEST_WAVELENGTH ** -(np.arange(0, width, 2) / width)).astype(np.float32)
        angles = self.op("Mul", self.reshape(distances, -1, 1, 1), frequencies[:, None])
        encodings = self.op("Concat", self.op("Sin", angles), self.op("Cos", angles), axis=2)
        keys = self.op("Range", np.array(0), time, one)
        indices = self.op("Sub", self.op("Add", keys, last), self.op("Unsqueeze", keys, last_axis))
        for_each_head = self.op("Expand", indices, np.array([1, self._architecture.heads, 1, 1]))
        return self.reshape(encodings, 1, -1, width), for_each_head

    def block(self, x: str, positions: tuple[str, str], name: str) -> str:
        def normed(part: str) -> str:
            return self.layer_norm(x, self._weights, f"{name}.norm_{part}")

        x = self.op("Add", x, self._half_feed_forward(normed("feed_forward1"), f"{name}.feed_forward1"))
        x = self.op("Add", x, self._attention(normed("self_att"), *positions, f"{name}.self_attn"))
        x = self.op("Add", x, self._convolution_module(normed("conv"), f"{name}.conv"))
        x = self.op("Add", x, self._half_feed_forward(normed("feed_forward2"), f"{name}.feed_forward2"))
        return normed("out")

    def head(self, x: str) -> str:
        if self._is_ctc:
            return self.op("LogSoftmax", self.dense(x, "ctc_head"))
        return self.dense(x, "encoder_projector")

    def dense(self, x: str, name: str, scale: float = 1) -> str:
        """A linear layer or a pointwise convolution, times `scale`."""
        weight, bias = self._parameters(name)
        weight = weight.reshape(len(weight), -1)
        if self._is_ctc or not self.int8:
            return self.linear_for_few_rows(x, weight * scale, bias * scale)
        # A scale for each frame is less exact than one for each block, and twice as fast without VNNI.
        peaks = self.op("ReduceMax", self.op("Abs", x), np.array([-1]))
        peaks = self.op("Max", peaks, np.array(LEAST_PEAK, np.float32))
        product = self.op("Mul", self.linear(self.op("Div", x, peaks), weight * scale), peaks)
        return self.op("Add", product, bias * scale)

    def _half_feed_forward(self, x: str, name: str) -> str:
        return self.dense(self._silu(self.dense(x, f"{name}.linear1")), f"{name}.linear2", 0.5)

    def _attention(self, x: str, encodings: str, indices: str, name: str) -> str:
        """As in Transformer-XL: score = ((query + u) . key + (query + v) . position) / sqrt(head width)."""
        heads, width = self._architecture.heads, self._architecture.width
        query, key, value = (self.dense(x, f"{name}.{part}_proj") for part in "qkv")
        with_u, with_v = (
            self.op("Add", query, self._weights[f"{name}.bias_{part}"].ravel()) for part in "uv"
        )
        positions = self.dense(encodings, f"{name}.relative_k_proj", (width // heads) ** -0.5)
        by_distance = self.op(
            "MatMul",
            self.op("Transpose", self.reshape(with_v, 0, 0, heads, -1), perm=[0, 2, 1, 3]),
            self.op("Transpose", self.reshape(positions, 0, 0, heads, -1), perm=[0, 2, 3, 1]),
        )
        by_key = self.op("GatherElements", by_distance, indices, axis=3)
        mixed = self.op(
            "MultiHeadAttention", with_u, key, value, "", "", by_key, domain=CONTRIB, num_heads=heads
        )
        return self.dense(mixed, f"{name}.o_proj")

    def _convolution_module(self, x: str, name: str) -> str:
        values, gates = self.node(
            "Split", self.dense(x, f"{name}.pointwise_conv1"), count=2, axis=2, num_outputs=2
        )
        x = self.op("Transpose", self.op("Mul", values, self.op("Sigmoid", gates)), perm=[0, 2, 1])
        # The batch normalisation is folded into the convolution before it.
        weight, bias = self._parameters(f"{name}.depthwise_conv")
        gain, shift = self._parameters(f"{name}.norm")
        gain = gain / np.sqrt(self._weights[f"{name}.norm.running_var"] + BATCH_NORM_EPSILON)
        bias = (bias - self._weights[f"{name}.norm.running_mean"]) * gain + shift
        x = self._convolution(x, weight * gain[:, None, None], bias, stride=1, groups=len(weight))
        return self.dense(self._silu(self.op("Transpose", x, perm=[0, 2, 1])), f"{name}.pointwise_conv2")

    def _convolution(self, x: str, weight: np.ndarray, bias: np.ndarray, stride: int, groups: int) -> str:
        kernel = weight.shape[2:]
        pads = [size // 2 for size in kernel] * 2
        return self.op("Conv", x, weight, bias, group=groups, pads=pads, strides=[stride] * len(kernel))

    def _silu(self, x: str) -> str:
        return self.op("Mul", x, self.op("Sigmoid", x))

    def _parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        weight = self._weights[f"{name}.weight"]
        return weight, self._weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
