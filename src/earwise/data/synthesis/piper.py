"""Piper's neural voices."""

import json
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from piper_tts.phoneme_ids import phonemes_to_ids
from piper_tts.phonemize_espeak import EspeakPhonemizer

from earwise.audio import decoding
from earwise.core import hub
from earwise.core.errors import SettingsError
from earwise.core.graph import Graph
from earwise.data.synthesis import pronunciation

# Trained on public-domain recordings.
ENGLISH_VOICES = tuple(f"en_US-{name}-medium" for name in ("ljspeech", "john", "kristin", "norman", "bryce"))
ENGLISH_TEST_VOICE = "en_GB-cori-high"

_MAX_FRAMES = 8192  # 95 s


def files(voice: str) -> tuple[Path, Path]:
    """The graph and settings of a voice, given as a local .onnx file or by its name on the hub."""
    if voice.endswith(".onnx"):
        folder, name = str(Path(voice).parent), Path(voice).name
    elif voice.count("-") == 2:
        locale, speaker, quality = voice.split("-")
        folder, name = (
            "rhasspy/piper-voices",
            f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{voice}.onnx",
        )
    else:
        raise SettingsError(
            f"'{voice}' is neither a Piper voice, such as {ENGLISH_VOICES[0]}, nor an .onnx file."
        )
    return hub.fetch(folder, name), hub.fetch(folder, f"{name}.json")


def speak(text: str, voice: str, accent: str, varied: bool, rng: np.random.Generator) -> np.ndarray:
    graph, settings, noise_inputs = _load(voice)
    phonemes = " ".join("".join(sentence) for sentence in _phonemizer().phonemize(accent, text))
    if settings["espeak"]["voice"].startswith("en") and not accent.startswith("en"):
        phonemes = phonemes.translate(pronunciation.TO_ENGLISH)
    if varied:
        phonemes = pronunciation.with_slips(phonemes, rng)
    known = settings["phoneme_id_map"]
    ids = phonemes_to_ids([phoneme for phoneme in phonemes if phoneme in known], known)
    variation, length, rhythm = rng.uniform([0.4, 0.75, 0.4], [0.9, 1.1, 1.0])
    inputs = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([variation, length, rhythm], np.float32),
    }
    if settings["num_speakers"] > 1:
        inputs["sid"] = rng.integers(settings["num_speakers"], size=1)
    for name in noise_inputs:
        inputs[name] = _noise()[None, :, rng.integers(_MAX_FRAMES) :][:, :, :_MAX_FRAMES]
    samples = graph(**inputs).ravel()
    return decoding.read(samples, settings["audio"]["sample_rate"], max_seconds=np.inf)


@cache
def _phonemizer() -> EspeakPhonemizer:
    return EspeakPhonemizer()


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((192, 2 * _MAX_FRAMES), np.float32)


@lru_cache(maxsize=1)
def _load(voice: str) -> tuple[Graph, dict, list[str]]:
    graph_path, settings_path = files(voice)
    model = onnx.load(graph_path)
    noise_inputs = _take_noise_as_input(model.graph)
    return Graph(model.SerializeToString(), threads=1), json.loads(settings_path.read_bytes()), noise_inputs


def _take_noise_as_input(graph: onnx.GraphProto) -> list[str]:
    """Replace the graph's random operators, which cannot be seeded, with slices of a noise input."""
    names = []
    graph.initializer.append(helper.make_tensor("noise_origin", onnx.TensorProto.INT64, [3], [0, 0, 0]))
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type == "RandomNormalLike":
            name = f"noise_{index}"
            names.append(name)
            graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, None]))
            shape = helper.make_node("Shape", [node.input[0]], [f"{name}_shape"])
            node.CopyFrom(
                helper.make_node("Slice", [name, "noise_origin", f"{name}_shape"], [node.output[0]])
            )
            graph.node.insert(index, shape)
    return names
