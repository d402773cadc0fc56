"""The speech and text encoders that the settings name, each as its frozen part and the part that trains."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from earwise.core import hub, plugins
from earwise.core.cache import Cache
from earwise.core.errors import SettingsError
from earwise.core.seeding import stable_hash
from earwise.core.settings import Encoder, Pretrained, Settings
from earwise.engine.description import Features, Tokens
from earwise.engine.training import bert, export, scratch, whisper

REVISION = 2  # Raise it with any change to the exported graph or to features.
FILTERBANKS = Features(kind="filterbanks", bands=36)


@dataclass(frozen=True)
class Parts:
    """The frozen part is exported first and the rest learns from its output, so int8 is no surprise to it."""

    features: Features | Tokens
    trained: nn.Module  # (frames, mask) -> (frames, mask)
    input_width: int
    width: int
    is_pretrained: bool
    files: dict[str, Path] = field(default_factory=dict)  # that the frozen part needs, by role
    frozen_parameters: int = 0
    noise_ratio_db: tuple[float, float] = (0, 30)

    @property
    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.trained.parameters()) if self.is_pretrained else []


def speech(settings: Settings) -> Parts:
    own, name = settings.encoder, whisper.full_name(settings.encoder.name, settings.language)
    if make := _maker(name, own):
        width = 3 * FILTERBANKS.bands
        module = make(width)
        if not isinstance(getattr(module, "width", None), int):
            raise SettingsError(f"{name} must return a torch module with the `width` of its output.")
        parts = Parts(FILTERBANKS, module, width, getattr(module, "width", 0), bool(own.weights))
    else:
        folder, config = whisper.checkpoint(name, settings.language)
        frozen, tuned = whisper.load(folder, own)
        key, example = _key(folder, own), torch.zeros(1, 301, config.num_mel_bins)
        is_adapted = own.noise_adapter and name == whisper.ADAPTED and not (own.layers or own.tuned_layers)
        if is_adapted:
            whisper.adapt_to_noise(frozen)
            key = *key, stable_hash(whisper.ADAPTER.read_bytes())
        graph = _graph(frozen, key, settings.int8, features=example)
        features = Features(bands=config.num_mel_bins)
        parts = Parts(
            features, tuned, config.d_model, config.d_model, True, {"encoder.onnx": graph}, count(frozen)
        )
        if is_adapted:  # It hides much of the usual noise from the layers that learn.
            parts = replace(parts, noise_ratio_db=(-4, 24))
    return parts


def text(settings: Settings) -> Parts:
    own = settings.text
    folder, config = bert.checkpoint(own.name or bert.default_name(settings.language))
    frozen, tuned = bert.load(folder, own)
    graph = _graph(frozen, _key(folder, own), settings.int8, tokens=torch.full((1, 11), 5))
    # RoBERTa spends two positions on padding.
    features = Tokens(most=config.max_position_embeddings - 2, joined_turns=own.joined_turns)
    files = {"encoder.onnx": graph, "tokenizer.json": folder / "tokenizer.json"}
    return Parts(features, tuned, config.hidden_size, config.hidden_size, True, files, count(frozen))


def is_whisper(settings: Encoder) -> bool:
    return not (settings.name and _maker(settings.name, settings))


def count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _maker(name: str, settings: Encoder) -> Callable[[int], nn.Module] | None:
    layers = {"layers": settings.layers} if settings.layers else {}
    if name == "conformer":
        return partial(scratch.ConformerEncoder, size=settings.size, channels=settings.channels, **layers)
    if name == "lstm":
        return partial(scratch.LstmEncoder, size=settings.size, **layers)
    return plugins.function(name)


def _key(folder: Path, cut: Pretrained) -> tuple[object, ...]:
    return REVISION, hub.version(folder), cut.layers, cut.tuned_layers


def _graph(frozen: nn.Module, key: tuple[object, ...], int8: bool, **example: Tensor) -> Path:
    def write(path: Path) -> None:
        graph = export.to_onnx(frozen, None, **example)
        path.write_bytes(export.to_int8(graph, tables="tokens" in example) if int8 else graph)

    return Cache().file((*key, int8), write)
