"""The speech and text encoders that the settings name, each as its frozen part and the part that trains."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from earwise.core import hub, plugins
from earwise.core.cache import Cache
from earwise.core.errors import SettingsError
from earwise.core.settings import Encoder, Pretrained, Settings
from earwise.engine import sentence_checkpoint
from earwise.engine.description import Features, TextFeatures
from earwise.engine.recognisers import pretrained
from earwise.engine.training import bert, export, joined, scratch, whisper

REVISION = 2  # Raise it with any change to the exported graph or to features.
FILTERBANKS = Features(kind="filterbanks", bands=36)


@dataclass(frozen=True)
class SplitEncoder:
    """An encoder cut into a frozen ONNX graph and the PyTorch layers after it, which train.

    The graph is quantised before training, so the layers learn from the frames that they get at run time.
    """

    features: Features | TextFeatures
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


def speech(settings: Settings) -> SplitEncoder:
    options, name = settings.encoder, pretrained.full_name(settings.encoder.name, settings.language)
    if make := _maker(name, options):
        width = 3 * FILTERBANKS.bands
        module = make(width)
        if not isinstance(getattr(module, "width", None), int):
            raise SettingsError(f"{name} must return a torch module with the `width` of its output.")
        parts = SplitEncoder(FILTERBANKS, module, width, getattr(module, "width", 0), bool(options.weights))
    else:
        is_whole = not (options.layers or options.tuned_layers)
        checkpoint = pretrained.WhisperCheckpoint(
            name, settings.language, options.noise_adapter and is_whole, settings.int8
        )
        config = checkpoint.config
        layers = min(options.layers or config["encoder_layers"], config["encoder_layers"])
        frozen_layers = max(layers - options.tuned_layers, 0)
        graph = checkpoint.encoder(frozen_layers, has_final_norm=not options.tuned_layers)
        tuned, frozen_parameters = whisper.tuned_part(
            checkpoint.folder, frozen_layers, layers, bool(options.tuned_layers)
        )
        features, width = Features(bands=config["num_mel_bins"]), config["d_model"]
        parts = SplitEncoder(features, tuned, width, width, True, {"encoder.onnx": graph}, frozen_parameters)
        if checkpoint.is_adapted:  # The adapter removes much noise, so augmentation adds louder noise.
            parts = replace(parts, noise_ratio_db=(-4, 24))
    return parts


def text(settings: Settings) -> SplitEncoder:
    options = settings.text
    folder, config = bert.checkpoint(options.name or sentence_checkpoint.default_name(settings.language))
    frozen: nn.Module
    frozen, tuned = bert.load(folder, options)
    key, input_width = _key(folder, options), config.hidden_size
    if options.joined_turns:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        frozen = joined.Marking(frozen, separator=tokenizer.encode("").ids[-1])
        tuned, key, input_width = (
            joined.CurrentTurn(tuned.layers, tuned.norm),
            (*key, "joined"),
            input_width + 1,
        )
    graph = _graph(frozen, key, settings.int8, tokens=torch.full((1, 11), 5))
    # RoBERTa spends two positions on padding.
    features = TextFeatures(most=config.max_position_embeddings - 2, joined_turns=options.joined_turns)
    files = {"encoder.onnx": graph, "tokenizer.json": folder / "tokenizer.json"}
    return SplitEncoder(features, tuned, input_width, config.hidden_size, True, files, count(frozen))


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
