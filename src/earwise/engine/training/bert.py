"""A text encoder of the BERT family, cut into a frozen part and a tuned part."""

from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

from earwise.core import hub
from earwise.core.errors import SettingsError
from earwise.core.settings import Text
from earwise.engine.training.pretrained import load_pretrained
from earwise.engine.training.whisper import Layers


class Frozen(nn.Module):
    """Tokens [1, length] -> frames [1, length, width]."""

    def __init__(self, embeddings: nn.Module, layers: Layers) -> None:
        super().__init__()
        self.embeddings, self.layers = embeddings, layers

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layers(self.embeddings(tokens, token_type_ids=torch.zeros_like(tokens)), None)[0]


def checkpoint(name: str) -> tuple[Path, transformers.PretrainedConfig]:
    folder = hub.fetch(name, "config.json").parent
    config = transformers.AutoConfig.from_pretrained(folder)
    if config.model_type not in ("bert", "roberta", "xlm-roberta"):
        raise SettingsError(
            f"'{name}' is a {config.model_type} model. text.name must be a BERT or a RoBERTa."
        )
    hub.fetch(name, "tokenizer.json")
    hub.fetch(name, "model.safetensors")
    return folder, config


def load(folder: Path, settings: Text) -> tuple[Frozen, Layers]:
    model = load_pretrained(transformers.AutoModel, folder, add_pooling_layer=False)
    layers = model.encoder.layer[: settings.layers]
    cut = max(len(layers) - settings.tuned_layers, 0)
    return Frozen(model.embeddings, Layers(layers[:cut], nn.Identity())), Layers(layers[cut:], nn.Identity())
