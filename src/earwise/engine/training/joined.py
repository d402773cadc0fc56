"""A text encoder that reads earlier turns joined to the current one, and gives the current turn's tokens.

Pooled over all tokens, a turn's vector could hardly tell which of the turns said a word. The frozen graph
therefore marks the current turn in an extra channel, which the tuned layers turn into their output's mask.
"""

import torch
from torch import Tensor, nn

from earwise.engine.training.whisper import Layers


class Marking(nn.Module):
    """Tokens [1, length] -> frames [1, length, width + 1]. Each turn ends with `separator`."""

    def __init__(self, frozen: nn.Module, separator: int) -> None:
        super().__init__()
        self.frozen, self.separator = frozen, separator

    def forward(self, tokens: Tensor) -> Tensor:
        ends = (tokens == self.separator).float()
        ends_to_come = ends.sum(dim=1, keepdim=True) - ends.cumsum(dim=1) + ends
        return torch.cat([self.frozen(tokens), (ends_to_come <= 1).float()[..., None]], dim=2)


class CurrentTurn(Layers):
    """Attends to all turns: [batch, time, width + 1] -> [batch, time, width]. Padding is never marked."""

    def forward(self, frames: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().forward(frames[..., :-1], mask)[0], frames[..., -1] > 0
