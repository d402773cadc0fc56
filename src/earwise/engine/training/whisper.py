"""The layers of Whisper's encoder that train. The frozen ones before them run as an ONNX graph."""

from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

from earwise.engine.training.pretrained import load_pretrained


class Layers(nn.Module):
    """A run of the encoder's layers: [batch, time, width] -> [batch, time, width]."""

    def __init__(self, layers: nn.ModuleList, norm: nn.Module) -> None:
        super().__init__()
        self.layers, self.norm = layers, norm

    def forward(self, frames: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
        bias = None if mask is None else torch.where(mask, 0, -torch.inf)[:, None, None].to(frames.dtype)
        for layer in self.layers:
            frames = layer(frames, bias)
        return self.norm(frames), mask


def tuned_part(folder: Path, first: int, end: int, has_final_norm: bool) -> tuple[Layers, int]:
    """The encoder's layers from `first` up to `end`, and the number of parameters that come before them."""
    encoder = load_pretrained(transformers.WhisperModel, folder).encoder
    tuned = Layers(encoder.layers[first:end], encoder.layer_norm if has_final_norm else nn.Identity())
    used = set(encoder.parameters()) - set(encoder.layers[end:].parameters()) - set(tuned.parameters())
    return tuned, sum(parameter.numel() for parameter in used)
