"""Whisper's decoder, as the two graphs of the second pass. It is exported as it is, and never trains."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Memory(nn.Module):
    """Frames [1, time, width] -> what every layer attends to: [layers, 2, heads, head width, time].

    Whisper expects silence after the speech, so the frames of `silence` are added.
    """

    silence: Tensor

    def __init__(self, decoder: Any, silence: Tensor) -> None:
        super().__init__()
        own = [layer.encoder_attn for layer in decoder.layers]
        self.shape = len(own), 2, own[0].num_heads, own[0].head_dim
        self.project = _joined([part for attention in own for part in (attention.k_proj, attention.v_proj)])
        self.register_buffer("silence", self.project(silence[0]).detach())

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([self.project(frames[0]), self.silence]).T.unflatten(0, self.shape)


class Step(nn.Module):
    """One more token for each hypothesis of a beam.

    The vocabulary is cut down to `outputs`, and only the first `inputs` of them can be fed back. `prompt`
    holds the keys and values of the text before: [layers, 2, heads, tokens, head width].
    """

    def __init__(self, decoder: Any, outputs: list[int], inputs: int, prompt: Tensor) -> None:
        super().__init__()
        table = decoder.embed_tokens.weight.detach()[outputs]
        self.words = nn.Embedding.from_pretrained(table[:inputs].clone())
        self.positions = nn.Parameter(decoder.embed_positions.weight.detach()[prompt.shape[3] :].clone())
        self.layers = nn.ModuleList(map(_Layer, decoder.layers, prompt))
        self.norm = decoder.layer_norm
        self.output = nn.Linear(table.shape[1], len(table), bias=False)
        self.output.load_state_dict({"weight": table})

    def forward(self, tokens: Tensor, past: Tensor, memory: list[Tensor]) -> tuple[Tensor, Tensor]:
        """`tokens` is [beam], and `past` is [beam, layers, 2, heads, steps, head width]. `memory` is that of
        `Memory`, cut into each layer's keys and values, which a graph would copy to cut.

        Gives the next token's log-probabilities [beam, outputs], and this step's part of `past`.
        """
        x, added = self.words(tokens) + self.positions[past.shape[4]], []
        for index, layer in enumerate(self.layers):
            x, own = layer(x, past[:, index], *memory[2 * index : 2 * index + 2])
            added.append(own)
        return F.log_softmax(self.output(self.norm(x)), dim=1), torch.stack(added, dim=1)


class _Layer(nn.Module):
    def __init__(self, layer: Any, prompt: Tensor) -> None:
        super().__init__()
        self.layer, own = layer, layer.self_attn
        self.query_key_value = _joined([own.q_proj, own.k_proj, own.v_proj])
        self.prompt_keys, self.prompt_values = (
            nn.Parameter(prompt[0]),
            nn.Parameter(prompt[1].mT.contiguous()),
        )

    def forward(self, x: Tensor, past: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt stands on the left of its products, where quantisation leaves it alone."""
        layer, (heads, prompted, width) = self.layer, self.prompt_keys.shape
        own = self.query_key_value(layer.self_attn_layer_norm(x)).unflatten(1, (3, heads, 1, -1))
        query, (own_keys, own_values) = own[:, 0] / width**0.5, torch.cat([past, own[:, 1:]], dim=3).unbind(1)
        to_prompt = (self.prompt_keys @ query[:, :, 0].permute(1, 2, 0)).permute(2, 0, 1)
        weights = torch.cat([to_prompt, (query @ own_keys.mT)[:, :, 0]], dim=2).softmax(2)
        from_prompt = (self.prompt_values @ weights[..., :prompted].permute(1, 2, 0)).permute(2, 0, 1)
        said = from_prompt + (weights[:, :, None, prompted:] @ own_values)[:, :, 0]
        x = x + layer.self_attn.out_proj(said.flatten(1))
        query = layer.encoder_attn.q_proj(layer.encoder_attn_layer_norm(x)).unflatten(1, (heads, -1))
        heard = values @ (query.transpose(0, 1) / width**0.5 @ keys).softmax(2).mT
        x = x + layer.encoder_attn.out_proj(heard.flatten(0, 1).T)
        return x + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(x)))), own[:, 1:]


def _joined(parts: list[nn.Linear]) -> nn.Linear:
    """One product in place of several. Whisper's keys have no bias."""
    weight = torch.cat([part.weight for part in parts])
    bias = torch.cat([torch.zeros(len(p.weight)) if p.bias is None else p.bias for p in parts])
    linear = nn.Linear(weight.shape[1], len(weight))
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear
