"""The Conformer block (first paper, Fig. 1). Frames are [batch, time, width]; masks are [batch, time], True
where there is a frame. A mask of None stands for a single clip with no padding.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.settings import Block, Blocks


def zero_padding(frames: Tensor, mask: Tensor | None) -> Tensor:
    return frames if mask is None else frames * mask[..., None]


def stack_frames(frames: Tensor, mask: Tensor | None, count: int) -> tuple[Tensor, Tensor | None]:
    """[batch, time, width] -> [batch, time / count, count * width]"""
    if count == 1:
        return frames, mask
    padded = F.pad(zero_padding(frames, mask), (0, 0, 0, count - 1))
    stacked = padded.unfold(1, count, count).transpose(2, 3).flatten(2)
    return stacked, None if mask is None else mask[:, ::count]


def max_pool(frames: Tensor, mask: Tensor | None) -> Tensor:
    """[batch, time, width] -> [batch, width]"""
    return (frames if mask is None else frames.masked_fill(~mask[..., None], -torch.inf)).max(dim=1).values


class SelfAttention(nn.Module):
    def __init__(self, size: Blocks) -> None:
        super().__init__()
        self.heads = size.heads
        self.norm = nn.LayerNorm(size.width)
        self.query_key_value = nn.Linear(size.width, 3 * size.width)
        self.output = nn.Linear(size.width, size.width)

    def forward(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        projected = self.query_key_value(self.norm(frames)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(
            query, key, value, None if mask is None else mask[:, None, None]
        )
        return self.output(mixed.transpose(1, 2).flatten(2))


class Convolution(nn.Module):
    def __init__(self, size: Blocks, kernel: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.expand = nn.Linear(size.width, 2 * size.width)
        self.depthwise = nn.Conv2d(
            size.width, size.width, (1, kernel), padding=(0, kernel // 2), groups=size.width
        )
        self.depthwise_norm = nn.LayerNorm(size.width)
        self.output = nn.Linear(size.width, size.width)

    def forward(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        gated = zero_padding(F.glu(self.expand(self.norm(frames))), mask)
        # Seen as an image with channels last, the frames need no copy and take the CPU's fast kernel.
        mixed = self.depthwise(gated[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return self.output(F.silu(self.depthwise_norm(mixed)))


class ConformerBlock(nn.Module):
    """Without attention, this is the paper's CNN block."""

    def __init__(self, size: Blocks, block: Block) -> None:
        super().__init__()
        self.first_half, self.second_half = _feed_forward(size), _feed_forward(size)
        self.attention = SelfAttention(size) if block.attention else None
        self.convolution = Convolution(size, block.kernel)
        self.dropout = nn.Dropout(size.dropout)
        self.norm = nn.LayerNorm(size.width)

    def forward(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        frames = frames.add(self.dropout(self.first_half(frames)), alpha=0.5)
        if self.attention:
            frames = frames + self.dropout(self.attention(frames, mask))
        frames = frames + self.dropout(self.convolution(frames, mask))
        return self.norm(frames.add(self.dropout(self.second_half(frames)), alpha=0.5))


def _feed_forward(size: Blocks) -> nn.Module:
    inner = size.width * size.feed_forward_ratio
    return nn.Sequential(
        nn.LayerNorm(size.width), nn.Linear(size.width, inner), nn.SiLU(), nn.Linear(inner, size.width)
    )
