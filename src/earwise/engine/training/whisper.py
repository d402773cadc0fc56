"""Whisper's encoder, run at the clip's own length and cut into a frozen part and a tuned part."""

from pathlib import Path

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.core import hub
from earwise.core.errors import SettingsError, choices
from earwise.core.settings import Encoder, primary

SIZES = ("tiny", "base", "small")
ADAPTED, ADAPTER = "openai/whisper-tiny.en", Path(__file__).with_name("noise-adapter.safetensors")
ENGLISH_VOCABULARY = 51_864  # The multilingual models have more tokens.


def full_name(name: str | None, language: str | None) -> str:
    """A size, such as "base", stands for OpenAI's model of that size that suits the language."""
    if name and name not in SIZES:
        return name
    return f"openai/whisper-{name or SIZES[0]}" + ".en" * (primary(language or "") == "en")


def language_code(language: str) -> str:
    return {"nb": "no", "jv": "jw", "fil": "tl"}.get(primary(language), primary(language))


def checkpoint(name: str, language: str | None) -> tuple[Path, transformers.PretrainedConfig]:
    """The folder and configuration of a Whisper model, once it is known to suit the language."""
    folder = hub.fetch(name, "config.json").parent
    config = transformers.AutoConfig.from_pretrained(folder)
    if config.model_type != "whisper":
        raise SettingsError(f"'{name}' is a {config.model_type} model, where a Whisper is needed.")
    if language:
        known = transformers.models.whisper.tokenization_whisper.LANGUAGES
        code = language_code(language)
        if code not in known:
            by_name = {full_name: short for short, full_name in known.items()}
            hint = f"Did you mean '{by_name[code]}'?" if code in by_name else choices(code, known)
            raise SettingsError(f"'{language}' is not the code of a language that the encoder knows. {hint}")
        if code != "en" and config.vocab_size == ENGLISH_VOCABULARY:
            raise SettingsError(f"'{name}' knows only English, and the language is '{language}'.")
    hub.fetch(name, "model.safetensors")
    return folder, config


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


class Frozen(nn.Module):
    """Log-mel features [1, time, bands] -> frames [1, time / 2, width]."""

    def __init__(self, encoder: nn.Module, layers: Layers) -> None:
        super().__init__()
        self.first = _as_linear(encoder.get_submodule("conv1"))
        self.second = _as_linear(encoder.get_submodule("conv2"))
        self.positions = encoder.get_parameter("embed_positions.weight")
        self.layers = layers

    def forward(self, features: Tensor) -> Tensor:
        frames = F.gelu(self.first(_neighbours(features, stride=1)))
        frames = F.gelu(self.second(_neighbours(frames, stride=2)))
        return self.layers(frames + self.positions[: frames.shape[1]], None)[0]


def load(folder: Path, settings: Encoder) -> tuple[Frozen, Layers]:
    encoder = hub.pretrained(transformers.WhisperModel, folder).encoder
    layers = encoder.layers[: settings.layers]
    cut = max(len(layers) - settings.tuned_layers, 0)
    norms = (
        (nn.Identity(), encoder.layer_norm) if settings.tuned_layers else (encoder.layer_norm, nn.Identity())
    )
    return Frozen(encoder, Layers(layers[:cut], norms[0])), Layers(layers[cut:], norms[1])


@torch.no_grad()
def adapt_to_noise(encoder: Frozen) -> None:
    """Add a change of low rank to each weight matrix. tools/adapt_encoder.py tells how it was learned."""
    factors = safetensors.torch.load_file(ADAPTER)
    for name, module in encoder.named_modules():
        if isinstance(module, nn.Linear):
            module.weight += factors[f"{name}.left"].float() @ factors[f"{name}.right"].float()


def _neighbours(frames: Tensor, stride: int) -> Tensor:
    """Each frame beside the one before and the one after."""
    padded = F.pad(frames, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]], dim=2)


def _as_linear(convolution: nn.Module) -> nn.Linear:
    """The same arithmetic as a matrix product, which ONNX Runtime has fast int8 kernels for."""
    weight = convolution.get_parameter("weight").detach().transpose(1, 2).flatten(1)
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": convolution.get_parameter("bias")})
    return linear
