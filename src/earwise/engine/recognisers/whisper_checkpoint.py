"""Turns a pretrained Whisper into the files of a model folder."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from earwise.audio.features import FRAME_RATE
from earwise.core import hub
from earwise.core.errors import SettingsError, choices
from earwise.core.graph import Graph
from earwise.core.settings import primary
from earwise.engine.description import WhisperLayout
from earwise.engine.graph_builder import Weights
from earwise.engine.recognisers import whisper_graphs
from earwise.engine.recognisers.checkpoint import Pretrained, cached, compact_tokenizer, read_json

REVISION = 1  # Raise it with any change to the graphs.
WHISPER_SIZES = ("tiny", "base", "small")
ENGLISH_VOCABULARY = 51_864  # The multilingual Whispers have more tokens.
ADAPTED, ADAPTER = "openai/whisper-tiny.en", Path(__file__).with_name("whisper-adapter.safetensors")
LETTER_HEAD = Path(__file__).with_name("letter-head.onnx")  # tools/train_letter_head.py makes it.
COMMON_TOKENS = 6_000  # Whisper's first tokens are its commonest.
SILENT_LEVEL, SILENT_FRAMES = -0.6, 50  # the log-mel features of padding, and a second of it


def full_name(name: str | None, language: str | None) -> str:
    """A size, such as "base", stands for OpenAI's Whisper of that size that suits the language."""
    if name and name not in WHISPER_SIZES:
        return name
    return f"openai/whisper-{name or WHISPER_SIZES[0]}" + ".en" * (primary(language or "") == "en")


def language_code(language: str) -> str:
    """As Whisper names it."""
    return {"nb": "no", "jv": "jw", "fil": "tl"}.get(primary(language), primary(language))


class WhisperCheckpoint:
    """A Whisper model that is known to suit the language."""

    def __init__(self, name: str, language: str | None, adapts: bool = False, int8: bool = True) -> None:
        self.name, self.language, self.int8 = name, language, int8
        self.is_adapted, self.config = adapts and name == ADAPTED, read_json(name, "config.json")
        if self.config.get("model_type") != "whisper":
            raise SettingsError(
                f"'{name}' is a {self.config.get('model_type')} model, where a Whisper is needed."
            )
        self.is_multilingual = self.config["vocab_size"] != ENGLISH_VOCABULARY
        if language and language_code(language) != "en":
            if not self.is_multilingual:
                raise SettingsError(f"'{name}' knows only English, and the language is '{language}'.")
            self._language_token(language)
        self.folder = hub.fetch(name, hub.WEIGHTS).parent
        self._weights = cache(self._read_weights)

    def encoder(self, layers: int | None = None, has_final_norm: bool = True) -> Path:
        """The graph of the encoder's first layers, or of all."""
        count, heads = (
            self.config["encoder_layers"] if layers is None else layers,
            self.config["encoder_attention_heads"],
        )
        return self._cached(
            ("encoder", count, has_final_norm),
            lambda: whisper_graphs.encoder(self._weights(), heads, count, has_final_norm, self.int8),
        )

    def recogniser(self) -> Pretrained:
        generation, (heads, layers) = read_json(self.name, "generation_config.json"), self._decoder_size
        task = []
        if self.is_multilingual:
            task = [self._language_token(self.language or "en"), generation["task_to_id"]["transcribe"]]
        layout = WhisperLayout(
            layers=layers,
            heads=heads,
            width=self.config["d_model"],
            bands=self.config["num_mel_bins"],
            vocabulary_size=self.config["vocab_size"],
            start=[generation["decoder_start_token_id"], *task, generation["no_timestamps_token_id"]],
            end=generation["eos_token_id"],
            start_of_prompt=generation["prev_sot_token_id"],
            suppressed=generation["suppress_tokens"],
            is_adapted=self.is_adapted,
        )
        makers: dict[str, Callable[[], bytes]] = {
            "memory.onnx": self._memory,
            "decoder.onnx": lambda: whisper_graphs.decoder(
                self._weights(), heads, layers, COMMON_TOKENS, self.int8
            ),
            "vocabulary.onnx": lambda: whisper_graphs.vocabulary(
                self._weights()["decoder.embed_tokens.weight"], self.int8
            ),
            "tokenizer.json": lambda: compact_tokenizer(self.name),
        }
        files = {role: self._cached(role, make) for role, make in makers.items()}
        if self.is_adapted:
            files["letters.onnx"] = LETTER_HEAD
        return Pretrained(layout, {"recogniser-encoder.onnx": self.encoder(), **files})

    @property
    def _decoder_size(self) -> tuple[int, int]:
        return self.config["decoder_attention_heads"], self.config["decoder_layers"]

    def _language_token(self, language: str) -> int:
        tokens = read_json(self.name, "generation_config.json")["lang_to_id"]
        known = {name.strip("<|>"): token for name, token in tokens.items()}
        if (code := language_code(language)) not in known:
            raise SettingsError(
                f"'{language}' is not the code of a language that Whisper knows. {choices(code, known)}"
            )
        return int(known[code])

    def _memory(self) -> bytes:
        weights, (heads, layers) = self._weights(), self._decoder_size
        if (silence := weights.get("silence")) is None:
            padding = np.full((1, 30 * FRAME_RATE, self.config["num_mel_bins"]), SILENT_LEVEL, np.float32)
            silence = Graph(self.encoder(), threads=1)(features=padding)[0, -SILENT_FRAMES:]
        weight, bias = whisper_graphs.cross_projection(weights, layers)
        return whisper_graphs.memory(weight, bias, silence @ weight.T + bias, heads, self.int8)

    def _cached(self, part: object, make: Callable[[], bytes]) -> Path:
        adapter = self.is_adapted and _adapter_hash()
        key = REVISION, hub.version(self.folder), adapter, self.int8, part
        return cached(key, make)

    def _read_weights(self) -> Weights:
        weights = {
            name.removeprefix("model."): weight for name, weight in _floats(self.folder / hub.WEIGHTS).items()
        }
        if self.is_adapted:  # A change of low rank to each matrix: tools/adapt_whisper.py makes it.
            factors = _floats(ADAPTER)
            weights["silence"] = factors["silence"]
            for name in (name.removesuffix(".left") for name in factors if name.endswith(".left")):
                weight, change = weights[f"{name}.weight"], factors[f"{name}.left"] @ factors[f"{name}.right"]
                is_convolution = weight.ndim == 3
                weight += change.reshape(len(weight), 3, -1).transpose(0, 2, 1) if is_convolution else change
        return weights


def letter_head_files(int8: bool) -> dict[str, Path]:
    """For a recogniser that has no letter head of its own."""
    encoder = WhisperCheckpoint(ADAPTED, "en", adapts=True, int8=int8).encoder()
    return {"recogniser-encoder.onnx": encoder, "letters.onnx": LETTER_HEAD}


def _floats(path: Path) -> dict[str, np.ndarray]:
    return {name: weight.astype(np.float32) for name, weight in safetensors.numpy.load_file(path).items()}


@cache
def _adapter_hash() -> int:
    return zlib.crc32(ADAPTER.read_bytes())
