"""PyTorch modules as ONNX graphs and weight files."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx
import safetensors.torch
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

OPSET = 20
LARGE_BYTES = 8_000_000  # A smaller graph gains too little from int8 to risk any accuracy.


def to_onnx(
    module: nn.Module, free: Sequence[Sequence[int]] | None = None, **examples: Tensor | list[Tensor]
) -> bytes:
    """The inputs take the names of the examples, with a number for each of a list.

    `free` gives the axes of each example that can have any size. By default, that is its second.
    """
    names, shapes = [], []
    for (name, example), axes in zip(examples.items(), free or [[1]] * len(examples), strict=True):
        shape = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        names += [name] if isinstance(example, Tensor) else [f"{name}{n}" for n in range(len(example))]
        shapes.append(shape if isinstance(example, Tensor) else [shape] * len(example))
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            tuple(examples.values()),
            input_names=names,
            dynamic_shapes=shapes,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes where each operation came from, with the paths of this machine.
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
    ):
        del part.metadata_props[:]
    del model.graph.value_info[:]
    return model.SerializeToString()


def to_int8(graph: bytes, tables: bool = False) -> bytes:
    """`tables` also shrinks the word embeddings of a text encoder."""
    operations = ["MatMul", "Gather"] if tables else ["MatMul"]
    with tempfile.TemporaryDirectory() as folder, _quiet():
        path = Path(folder, "graph.onnx")
        # Seven-bit weights cannot overflow on processors without VNNI, so all machines agree.
        quantize_dynamic(onnx.load_from_string(graph), path, operations, per_channel=True, reduce_range=True)
        return path.read_bytes()


def to_safetensors(weights: dict[str, Tensor]) -> bytes:
    """Tensors are cloned, because safetensors refuses LSTMs' shared storage and channels-last layouts."""
    plain = torch.contiguous_format
    return safetensors.torch.save(
        {name: tensor.clone(memory_format=plain) for name, tensor in weights.items()}
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is of no use to Earwise's users."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    placeholder = logging.NullHandler()  # Without a handler, the quantiser configures the program's logging.
    logging.root.addHandler(placeholder)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(placeholder)
        logging.disable(before)
