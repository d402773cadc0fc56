"""The two papers' speech encoders, which learn from filterbanks: (frames, mask) -> (frames, mask)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import rnn

from earwise.core.settings import Block, Blocks
from earwise.engine.training.conformer import ConformerBlock, mean_pool, stack_frames

VARIANCE_FLOOR = 0.01
LSTM_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"


class ConformerEncoder(nn.Module):
    """First paper, Fig. 2: convolutional subsampling by four, linear, dropout and Conformer blocks."""

    def __init__(self, features: int, size: Blocks, layers: int = 2, channels: int | None = None) -> None:
        super().__init__()
        self.width, channels = size.width, channels or size.width
        self.subsampling = nn.ModuleList(
            nn.Conv2d(before, channels, 3, stride=2, padding=(1, 0)) for before in (1, channels)
        ).to(memory_format=torch.channels_last)
        self.linear = nn.Linear(channels * (((features - 1) // 2 - 1) // 2), size.width)
        self.dropout = nn.Dropout(size.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(size, Block(attention=True)) for _ in range(layers))

    def forward(self, frames: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
        image = frames[:, None]  # [batch, channels, time, frequency]
        for convolution in self.subsampling:
            image = convolution(image if mask is None else image * mask[:, None, :, None]).relu_()
            mask = None if mask is None else mask[:, ::2]
        frames = self.dropout(self.linear(image.permute(0, 2, 3, 1).flatten(2)))
        for block in self.blocks:
            frames = block(frames, mask)
        return frames, mask


def cmvn(frames: Tensor, mask: Tensor | None) -> Tensor:
    """Give each feature mean 0 and variance 1 over its clip. Raw log energies would drown their deltas."""
    centred = frames - mean_pool(frames, mask)[:, None]
    return centred / (mean_pool(centred.square(), mask)[:, None] + VARIANCE_FLOOR).sqrt()


class LstmEncoder(nn.Module):
    """Second paper: an RNN-T's transcription network, a bidirectional LSTM on pairs of frames."""

    def __init__(self, features: int, size: Blocks, layers: int = 6) -> None:
        super().__init__()
        self.width = size.width
        self.norm = nn.LayerNorm(features)
        dropout = size.dropout if layers > 1 else 0
        self.lstm = nn.LSTM(
            2 * features, size.width // 2, layers, batch_first=True, bidirectional=True, dropout=dropout
        )

    def forward(self, frames: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
        frames, mask = stack_frames(self.norm(cmvn(frames, mask)), mask, 2)
        if mask is None:
            return self._as_onnx(frames) if torch.onnx.is_in_onnx_export() else self.lstm(frames)[0], None
        if frames.is_cpu:
            return self._unpacked(frames, mask), mask
        packed = rnn.pack_padded_sequence(
            frames, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False
        )
        return rnn.pad_packed_sequence(self.lstm(packed)[0], True, total_length=mask.shape[1])[0], mask

    def _unpacked(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Runs each direction apart with the padding last, as packed sequences have no fast CPU kernel."""
        steps, lstm = torch.arange(mask.shape[1]), self.lstm
        reversed_steps = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - steps, steps)[..., None]
        start = [frames.new_zeros(1, len(frames), lstm.hidden_size)] * 2

        def reverse(x: Tensor) -> Tensor:
            return x.gather(1, reversed_steps.expand_as(x))

        def run(x: Tensor, suffix: str) -> Tensor:
            weights = tuple(lstm.get_parameter(name + suffix) for name in LSTM_WEIGHTS)
            return torch.lstm(
                x, start, weights, True, 1, 0, train=self.training, bidirectional=False, batch_first=True
            )[0]  # with biases, one layer and no dropout

        for layer in range(lstm.num_layers):
            frames = F.dropout(frames, lstm.dropout, self.training and layer > 0)
            backward = reverse(run(reverse(frames), f"_l{layer}_reverse"))
            frames = torch.cat([run(frames, f"_l{layer}"), backward], dim=2)
        return frames

    def _as_onnx(self, frames: Tensor) -> Tensor:
        """PyTorch's exporter would unroll the LSTM for one length, so this names ONNX's own operation."""

        def weights(name: str) -> Tensor:
            both = torch.stack([self.lstm.get_parameter(name + way) for way in ("", "_reverse")])
            entry, forget, cell, output = both.chunk(4, dim=1)
            return torch.cat([entry, output, forget, cell], dim=1)  # ONNX's order of gates

        size = self.lstm.hidden_size
        for layer in range(self.lstm.num_layers):
            w, r, *b = (weights(f"{name}_l{layer}") for name in LSTM_WEIGHTS)
            frames = torch.onnx.ops.symbolic(
                "LSTM",
                (frames.transpose(0, 1), w, r, torch.cat(b, dim=1)),
                {"hidden_size": size, "direction": "bidirectional"},
                dtype=frames.dtype,
                shape=(frames.shape[1], 2, 1, size),
            ).flatten(1)[None]
        return frames
