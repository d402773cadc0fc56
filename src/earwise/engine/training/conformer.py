"""The Conformer block (first paper, Fig. 1). Frames are [batch, time, width]; masks are [batch, time], True
where there is a frame. A mask of None stands for a single clip with no padding.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.core.settings import Block, Blocks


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


def mean_pool(frames: Tensor, mask: Tensor | None) -> Tensor:
    """[batch, time, width] -> [batch, width]"""
    if mask is None:
        return frames.mean(dim=1)
    return zero_padding(frames, mask).sum(dim=1) / mask.sum(dim=1, keepdim=True)


class FeatureDropout(nn.Dropout):
    """Drops channels for a whole clip, so that no decision rests on a few of the encoder's features."""

    def forward(self, input: Tensor) -> Tensor:
        return input * super().forward(torch.ones_like(input[:, :1])) if self.training and self.p else input


class RelativePositions(nn.Module):
    """The terms that Transformer-XL adds to attention scores, for how far a key lies from its query."""

    def __init__(self, size: Blocks) -> None:
        super().__init__()
        self.project = nn.Linear(size.width, size.width, bias=False)
        self.u, self.v = (nn.Parameter(torch.zeros(size.heads, 1, size.width // size.heads)) for _ in "uv")

    def forward(self, query: Tensor) -> Tensor:
        """[batch, heads, time, head width] -> [batch, heads, time, time]"""
        batch, heads, time, head_width = query.shape
        width, device = heads * head_width, query.device
        rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
        angles = torch.arange(1 - time, time, device=device)[:, None] * rates
        codes = self.project(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
        by_distance = (query + self.v) @ codes.unflatten(1, (heads, -1)).permute(1, 2, 0)
        steps = torch.arange(time, device=device)
        distances = (steps[:, None] - steps + time - 1).expand(batch, heads, -1, -1)
        return by_distance.gather(3, distances) / head_width**0.5


class SelfAttention(nn.Module):
    def __init__(self, size: Blocks) -> None:
        super().__init__()
        self.heads = size.heads
        self.norm = nn.LayerNorm(size.width)
        self.query_key_value = nn.Linear(size.width, 3 * size.width)
        self.positions = RelativePositions(size) if size.relative_positions else None
        self.output = nn.Linear(size.width, size.width)

    def forward(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        projected = self.query_key_value(self.norm(frames)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        bias = None if mask is None else mask[:, None, None]
        if self.positions:
            scores = self.positions(query)
            bias = scores if bias is None else scores.masked_fill(~bias, -torch.inf)
            query = query + self.positions.u.to(query.dtype)
        mixed = F.scaled_dot_product_attention(query, key, value, bias)
        return self.output(torch.cat(mixed.unbind(dim=1), dim=2))


class Convolution(nn.Module):
    def __init__(self, size: Blocks, kernel: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.expand = nn.Linear(size.width, 2 * size.width)
        self.depthwise = nn.Conv2d(
            size.width, size.width, (1, kernel), padding=(0, kernel // 2), groups=size.width
        ).to(memory_format=torch.channels_last)
        self.depthwise_norm = (nn.BatchNorm1d if size.batch_norm else nn.LayerNorm)(size.width)
        self.output = nn.Linear(size.width, size.width)

    def forward(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        gated = zero_padding(F.glu(self.expand(self.norm(frames))), mask)
        # A 2-D convolution in channels-last layout needs no transposed copy, and has a faster CPU kernel.
        image = gated[:, None].permute(0, 3, 1, 2)
        # On CPUs, the bfloat16 kernel hangs on some shapes.
        with torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext():
            mixed = self.depthwise(image.float()).permute(0, 2, 3, 1)[:, 0]
        return self.output(F.silu(self._normalise(mixed, mask)))

    def _normalise(self, frames: Tensor, mask: Tensor | None) -> Tensor:
        if isinstance(self.depthwise_norm, nn.LayerNorm):
            return self.depthwise_norm(frames)
        if mask is None or not self.training:
            return self.depthwise_norm(frames.flatten(0, 1)).view(frames.shape)
        # Padding must not count in the batch's statistics.
        return frames.masked_scatter(mask[..., None], self.depthwise_norm(frames[mask]).to(frames.dtype))


class ConformerBlock(nn.Module):
    """Without attention, this is the paper's CNN block."""

    def __init__(self, size: Blocks, block: Block) -> None:
        super().__init__()
        self.first_half, self.second_half = feed_forward(size), feed_forward(size)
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


def feed_forward(size: Blocks) -> nn.Module:
    inner = size.width * size.feed_forward_ratio
    return nn.Sequential(
        nn.LayerNorm(size.width), nn.Linear(size.width, inner), nn.SiLU(), nn.Linear(inner, size.width)
    )
