"""Turns a pretrained Parakeet, with a CTC head or a transducer, into the files of a model folder."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from earwise.core import hub
from earwise.core.errors import SettingsError
from earwise.core.settings import primary
from earwise.engine.description import CtcLayout, TransducerLayout
from earwise.engine.recognisers import parakeet, parakeet_graphs
from earwise.engine.recognisers.checkpoint import Pretrained, cached, compact_tokenizer, read_json

CTC, TRANSDUCER = MODEL_TYPES = "parakeet_ctc", "parakeet_tdt"
MULTILINGUAL = "nvidia/parakeet-tdt-0.6b-v3"
LANGUAGES = (
    *("bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it"),
    *("lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"),
)
ENGLISH_VOCABULARY = 1_025  # The multilingual Parakeet has more tokens.
REVISION = 1  # Raise it with any change to the graphs.
BLOCKS_PER_GRAPH = 2


def recogniser(name: str, language: str, int8: bool) -> Pretrained:
    config = read_json(name, "config.json")
    if primary(language) != "en" and config["vocab_size"] <= ENGLISH_VOCABULARY:
        raise SettingsError(f"'{name}' knows only English, and the language is '{language}'.")
    if primary(language) not in LANGUAGES:
        raise SettingsError(f"'{name}' does not know the language '{language}'. Name a Whisper instead.")
    architecture, path = _architecture(name, config["encoder_config"]), hub.fetch(name, hub.WEIGHTS)
    blocks = range(architecture.blocks)
    parts = [blocks[start : start + BLOCKS_PER_GRAPH] for start in blocks[::BLOCKS_PER_GRAPH]]
    sizes = {"graphs": len(parts), "bands": architecture.bands, "vocabulary_size": config["vocab_size"]}
    key, weights = (config["model_type"], REVISION, hub.version(path.parent), int8), _LazyWeights(path)
    files = {"tokenizer.json": cached((*key, "tokenizer"), partial(compact_tokenizer, name))}
    layout: CtcLayout | TransducerLayout
    if config["model_type"] == CTC:
        layout = CtcLayout(**sizes, blank=config["pad_token_id"])
    else:
        layers, durations = config["num_decoder_layers"], config["durations"]
        layout = TransducerLayout(**sizes, blank=config["blank_token_id"], layers=layers, durations=durations)
        makers = {
            "predictor.onnx": partial(parakeet_graphs.predictor, weights, layers, int8),
            "joint.onnx": partial(parakeet_graphs.joint, weights, layout.vocabulary_size, int8),
        }
        files |= {role: cached((*key, role), make) for role, make in makers.items()}
    for role, part in zip(parakeet.roles(layout), parts, strict=True):
        make = partial(parakeet_graphs.part, weights, architecture, part, int8)
        files[role] = cached((*key, part.start, part.stop), make)
    return Pretrained(layout, files)


def _architecture(name: str, encoder: dict[str, Any]) -> parakeet_graphs.Architecture:
    assumed = {
        "hidden_act": "silu",
        "subsampler_hidden_act": "relu",
        "subsampling_conv_stride": 2,
        "num_key_value_heads": encoder["num_attention_heads"],
    }
    for setting, value in assumed.items():
        if encoder.get(setting, value) != value:
            raise SettingsError(f"'{name}' has {setting} {encoder[setting]}, and Earwise runs only {value}.")
    return parakeet_graphs.Architecture(
        bands=encoder["num_mel_bins"],
        width=encoder["hidden_size"],
        heads=encoder["num_attention_heads"],
        blocks=encoder["num_hidden_layers"],
        halvings=encoder["subsampling_factor"].bit_length() - 1,
        scales_input=encoder["scale_input"],
    )


class _LazyWeights(Mapping[str, np.ndarray]):
    """Opens the file anew for each weight, since all that is read of a mapped file stays in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with safe_open(path, "numpy") as file:
            self._names = set(file.keys())

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        with safe_open(self._path, "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
