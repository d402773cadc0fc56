"""Tells the speaker's words from noise and from other people's murmur, so that only they are encoded."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.engine.frontend import FINDER_STRIDE

WEIGHTS = Path(__file__).with_name("speech-finder.safetensors")  # tools/train_speech_finder.py makes them.
BANDS, WIDTH = 80, 64
REACHES = (1, 2, 4, 8, 1)  # in steps of FINDER_STRIDE frames


class SpeechFinder(nn.Module):
    """Log-mel features [batch, steps, FINDER_STRIDE, bands] -> the log-odds of speech [batch, steps]."""

    def __init__(self) -> None:
        super().__init__()
        first = nn.Linear(FINDER_STRIDE * 2 * BANDS, WIDTH)
        self.layers = nn.Sequential(first, *map(_Block, REACHES), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1))

    def forward(self, features: Tensor) -> Tensor:
        under_peak = features - features.amax((1, 2, 3), keepdim=True) + 0.8
        over_usual = features - features.mean((1, 2), keepdim=True)
        return self.layers(3 * torch.cat([under_peak, over_usual], dim=3).flatten(2))[..., 0]


class _Block(nn.Module):
    """A step sees two others, and the whole clip, which shows who is nearest to the microphone."""

    def __init__(self, reach: int) -> None:
        super().__init__()
        self.reach, self.norm = reach, nn.LayerNorm(WIDTH)
        self.near, self.whole, self.out = (nn.Linear(count * WIDTH, WIDTH) for count in (3, 2, 1))

    def forward(self, steps: Tensor) -> Tensor:
        own = self.norm(steps)
        padded, span = F.pad(own, (0, 0, self.reach, self.reach)), 2 * self.reach
        near = self.near(torch.cat([padded[:, :-span], own, padded[:, span:]], dim=2))
        whole = self.whole(torch.cat([own.mean(1), own.amax(1)], dim=1))
        return steps + self.out(F.relu(near + whole[:, None]))


def load() -> SpeechFinder:
    finder = SpeechFinder()
    finder.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    return finder
