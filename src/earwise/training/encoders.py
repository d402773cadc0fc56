"""The speech encoder that the settings name, as its frozen part and the part that trains."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from earwise.cache import Cache
from earwise.models import whisper
from earwise.runtime.description import Features
from earwise.settings import Settings
from earwise.training import export

REVISION = 1  # Raise it with any change to the exported graph, to features or to trimming.


@dataclass(frozen=True)
class SpeechEncoder:
    """The frozen part is exported first and the rest learns from its output, so int8 holds no surprise for it."""

    features: Features
    frozen: Path  # an ONNX graph in the cache
    trained: nn.Module  # (frames, mask) -> (frames, mask)
    width: int


def build(settings: Settings) -> SpeechEncoder:
    name = settings.encoder.name or whisper.default_name(settings.language)
    folder, config = whisper.checkpoint(name, settings.language)
    frozen, tuned = whisper.load(folder, settings.encoder)

    def write(path: Path) -> None:
        graph = export.to_onnx(frozen, features=torch.zeros(1, 301, config.num_mel_bins))
        path.write_bytes(export.to_int8(graph) if settings.int8 else graph)

    weights = (folder / "model.safetensors").resolve()
    version = str(weights), weights.stat().st_size, weights.stat().st_mtime_ns
    graph = Cache().file((REVISION, version, settings.encoder, settings.int8), write)
    return SpeechEncoder(Features(bands=config.num_mel_bins), graph, tuned, config.d_model)
