"""Turns a commands model of format 1 into one of today's, in memory and with no network.

Its encoder and slot decoders stay as they are. Its grammar is rewritten, and the weights of its Whisper
decoder, which was cut down to that grammar, are taken out of their graphs and put into today's.
"""

import json
from functools import cache
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import numpy_helper

from earwise.commands import verdict
from earwise.core.labels import DEVICE_SLOT, Numbers, plain
from earwise.engine.description import FORMAT, Commands, Features, WhisperLayout
from earwise.engine.folder import Folder
from earwise.engine.recognisers import whisper_graphs
from earwise.grammar import storage, tree
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.schema import Schema

_KEPT = ("encoder.onnx", "slots.onnx", "weights.safetensors", "trained-on.txt")
_PAUSES = (",", ".", "-", " uh", " um", " Uh", " Um")  # in the order of the tokens in wording.json
_GROUPS = {"sequence": tree.Sequence, "permutation": tree.Permutation, "choice": tree.Choice}
_PRODUCTS = (
    "self_attn.qkv",
    "self_attn.out_proj",
    "encoder_attn.q_proj",
    "encoder_attn.out_proj",
    "fc1",
    "fc2",
)
_NORMS = ("self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm")

Linear = tuple[np.ndarray, np.ndarray]  # a weight [outputs, inputs] and its bias


def from_format_1(folder: Folder) -> Folder:
    about, job = folder.description, folder.description.job
    assert isinstance(job, Commands) and job.labels and isinstance(about.features, Features)
    needed = [role for role in _KEPT if folder.has(role) or (role.endswith(".onnx") and role in about.files)]
    files, changes = {role: folder.read(role) for role in needed}, dict[str, Any]()
    if "wording.json" in about.files or job.second_pass:
        wording = json.loads(folder.read("wording.json"))
        files["grammar.json"] = storage.to_json(
            _grammar(wording["parts"], job.labels, about.language or "en")
        )
    if job.second_pass:
        layout, graphs = _recogniser(folder, wording, about.features.bands)
        files, changes = files | graphs, {"recogniser": layout, "verdict": verdict.fitted_for(layout)}
    update = {"earwise_format": FORMAT, "job": job.model_copy(update=changes)}
    return Folder.unsaved(folder.path, about.model_copy(update=update), files)


def _grammar(parts: list[dict[str, Any]], schema: Schema, language: str) -> tree.Grammar:
    """A blank was a choice of sequences, each of some words and then the value that they give."""

    def items(position: int) -> list[int]:
        return list(parts[position].get("items", []))

    def fill(position: int) -> list[Any] | None:
        last = parts[items(position)[-1]] if items(position) else {}
        return last["fills"][0] if last.get("kind") == "value" else None

    @cache
    def node(position: int) -> tree.Node:
        if (kind := parts[position]["kind"]) == "text":
            return tree.Text(parts[position].get("text", ""))
        fills = [filled for item in items(position) if (filled := fill(item))]
        if kind == "choice" and fills:
            slot = schema.slots[fills[0][0]]
            entries = [
                tree.Entry(value, node(items(item)[0]))
                for item, (_, value) in zip(items(position), fills, strict=True)
            ]
            ranges = (found for numbers in slot.ranges if (found := _as_range(entries, numbers, language)))
            return tree.Blank(slot.name, next(ranges, tuple(entries)), list_name=slot.name)
        return _GROUPS[kind](tuple(map(node, items(position))))

    def template(position: int) -> tree.Template:
        *_, body, _, end = items(position)
        (_, intent), *fixed = parts[end]["fills"]
        return tree.Template(
            intent,
            node(body),
            "the model's grammar",
            {schema.slots[slot].name: value for slot, value in fixed},
        )

    skipped, sentences = items(len(parts) - 1)
    skip_words = tuple(text for item in items(skipped) if (text := parts[item].get("text")))
    is_home = any(slot.name == DEVICE_SLOT for slot in schema.slots)
    return tree.Grammar(language, tuple(map(template, items(sentences))), skip_words, is_home)


def _as_range(entries: list[tree.Entry], numbers: Numbers, language: str) -> tuple[tree.Range] | None:
    """A range was saved as a list, in which each number was a choice of its digits and its words."""
    if [entry.value for entry in entries] != list(map(numbers.value, range(numbers.count))):
        return None
    wordings = [
        {item.text for item in tree.children(entry.spoken) if isinstance(item, tree.Text)}
        for entry in entries
    ]
    if any(str(plain(numbers.spoken(index))) not in texts for index, texts in enumerate(wordings)):
        return None
    first = numbers.spoken(0)
    is_ordinal = len(wordings[0]) > 1 and spoken_forms(first, language)[0] not in wordings[0]
    return (tree.Range(numbers, is_ordinal),)


def _recogniser(
    folder: Folder, wording: dict[str, Any], bands: int
) -> tuple[WhisperLayout, dict[str, bytes]]:
    decoder, memory = (_OldGraph(folder.read(role)) for role in ("decoder.onnx", "memory.onnx"))
    (*products, (table, _)), norms = decoder.linears(), decoder.norms()
    layers, weights = len(products) // len(_PRODUCTS), {"decoder.embed_tokens.weight": table}
    named = {"decoder.layer_norm": norms[-1]}
    for index in range(layers):
        found = dict(zip(_PRODUCTS, products[index * len(_PRODUCTS) :], strict=False))
        parts = zip(*(np.split(array, 3) for array in found.pop("self_attn.qkv")), strict=True)
        found |= {f"self_attn.{name}_proj": part for name, part in zip("qkv", parts, strict=True)}
        found |= zip(_NORMS, norms[index * len(_NORMS) :], strict=False)
        named |= {f"decoder.layers.{index}.{name}": pair for name, pair in found.items()}
    for name, (weight, bias) in named.items():
        weights |= {f"{name}.weight": weight, f"{name}.bias": bias}
    prompts = [
        (decoder.constants[f"layers.{n}.prompt_keys"], decoder.constants[f"layers.{n}.prompt_values"].mT)
        for n in range(layers)
    ]
    past = np.array([part[None] for pair in prompts for part in pair])
    heads, prompt_length = past.shape[2:4]
    weights["decoder.embed_positions.weight"] = np.pad(
        decoder.constants["positions"], ((prompt_length, 0), (0, 0))
    )
    layout = WhisperLayout(
        layers=layers,
        heads=heads,
        width=table.shape[1],
        bands=bands,
        vocabulary_size=len(table),
        start=wording["first"],
        end=wording["ends"][-1],
    )
    marks = dict(zip((*_PAUSES, ".", "?", "!"), [*wording["pauses"], *wording["ends"][:-1]], strict=True))
    words = wording["words"] | {mark: [[token]] for mark, token in marks.items()}
    return layout, {
        "memory.onnx": whisper_graphs.memory(
            *memory.linears()[0], memory.constants["silence"], heads, decoder.is_int8
        ),
        "decoder.onnx": whisper_graphs.decoder(weights, heads, layers, len(table), decoder.is_int8),
        "vocabulary.onnx": whisper_graphs.vocabulary(table, decoder.is_int8),
        "prompt.safetensors": safetensors.numpy.save({"past": np.ascontiguousarray(past)}),
        "words.json": json.dumps(words).encode(),
    }


class _OldGraph:
    """Weights are found by the order of their operators, since the exporter merged and renamed some."""

    def __init__(self, content: bytes) -> None:
        graph = onnx.load_from_string(content).graph
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._nodes = list(graph.node)
        self._users = {name: node for node in reversed(self._nodes) for name in node.input}
        self.is_int8 = any(node.op_type == "MatMulInteger" for node in self._nodes)

    def norms(self) -> list[Linear]:
        nodes = (node for node in self._nodes if node.op_type == "LayerNormalization")
        return [
            (self.constants[node.input[1]], self._optional(node, 2, len(self.constants[node.input[1]])))
            for node in nodes
        ]

    def linears(self) -> list[Linear]:
        return [self._linear(node) for node in self._nodes if node.op_type in ("Gemm", "MatMulInteger")]

    def _linear(self, node: onnx.NodeProto) -> Linear:
        weight = self.constants[node.input[1]]
        if node.op_type == "Gemm":
            return weight, self._optional(node, 2, len(weight))
        weight = (weight * self.constants[node.input[1].removesuffix("quantized") + "scale"]).T
        # The product is cast and scaled, and then any bias is added.
        scaled = self._users[self._users[node.output[0]].output[0]].output[0]
        following = self._users.get(scaled)
        is_biased = following and following.op_type == "Add" and following.input[1] in self.constants
        return weight, self.constants[following.input[1]] if following and is_biased else np.zeros(
            len(weight), np.float32
        )

    def _optional(self, node: onnx.NodeProto, index: int, size: int) -> np.ndarray:
        """The exporter leaves out a bias of zeros."""
        return self.constants[node.input[index]] if node.input[index:] else np.zeros(size, np.float32)
