"""Writes ONNX graphs from weights in NumPy arrays, so that pretrained models run without PyTorch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 9
CONTRIB = "com.microsoft"  # ONNX Runtime's own operators
FLOAT = TensorProto.FLOAT
INT8_ACTIVATIONS = 4  # an accuracy level of MatMulNBits
BLOCK = 128  # weights that share a scale in `linear_for_few_rows`

Weights = Mapping[str, np.ndarray]
Operand = str | np.ndarray  # the name of a value in the graph, or a constant
Shape = Sequence[int | str]


class GraphBuilder:
    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []

    def input(self, name: str, dtype: type, shape: Shape) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        self._constants.append(numpy_helper.from_array(operand, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def node(self, operator: str, *operands: Operand, count: int, **attributes: Any) -> list[str]:
        """Add an operator that has `count` outputs. An empty name skips an optional operand."""
        outputs = [f"{operator}{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(
            helper.make_node(operator, list(map(self.constant, operands)), outputs, **attributes)
        )
        return outputs

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.node(operator, *operands, count=1, **attributes)[0]

    def reshape(self, x: str, *shape: int) -> str:
        """0 keeps the size of an axis, and -1 takes what is left."""
        return self.op("Reshape", x, np.array(shape))

    def layer_norm(self, x: str, weights: Weights, name: str) -> str:
        return self.op("LayerNormalization", x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x, domain=CONTRIB)

    def matrix(self, weight: np.ndarray) -> list[str]:
        """A weight [outputs, inputs] as constants: its transpose and, with int8, each output's scale."""
        if not self.int8:
            return [self.constant(np.ascontiguousarray(weight.T))]
        # Seven-bit weights cannot overflow on processors without VNNI, so all machines agree.
        integers, scales = quantise(weight, 63)
        return [self.constant(np.ascontiguousarray(integers.T)), self.constant(scales[:, 0])]

    def product(self, x: str, matrix: list[str], bias: np.ndarray | None = None) -> str:
        if self.int8:
            return self.op(
                "DynamicQuantizeMatMul", x, *matrix, "", "" if bias is None else bias, domain=CONTRIB
            )
        product = self.op("MatMul", x, *matrix)
        return product if bias is None else self.op("Add", product, bias)

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray | None = None) -> str:
        """x @ weight.T + bias. With int8, all of x shares one scale, which is fastest for many rows."""
        return self.product(x, self.matrix(weight), bias)

    def linear_for_few_rows(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """The same, with a scale for each block of a row, so that an outlier spoils only its own block."""
        if not self.int8 or weight.shape[1] % BLOCK:
            return self.linear(x, weight, bias)
        integers, scales = quantise(weight.reshape(len(weight), -1, BLOCK), 127)
        operands = (
            integers.view(np.uint8) ^ np.uint8(128),
            scales[..., 0],
            "",
            "",
            bias,
        )  # Zero is stored as 128.
        sizes = {"N": weight.shape[0], "K": weight.shape[1], "bits": 8, "block_size": BLOCK}
        return self.op("MatMulNBits", x, *operands, domain=CONTRIB, accuracy_level=INT8_ACTIVATIONS, **sizes)

    def serialise(self, *outputs: str) -> bytes:
        values = [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "earwise", self._inputs, values, self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
        )


def quantise(weight: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers from -largest to largest, and a scale for each vector along the last axis."""
    scales = np.maximum(np.abs(weight).max(axis=-1, keepdims=True), 1e-12) / np.float32(largest)
    return np.rint(weight / scales).astype(np.int8), scales.astype(np.float32)
