"""Makes the CTC head that Earwise ships for the adapted Whisper: python tools/train_letter_head.py DATA

It spells what the frozen encoder hears, and learns from the same speech as the adapter. Run it again after
tools/adapt_whisper.py, and then run tools/fit_verdict.py.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from adapt_whisper import BANDS, BATCH_LENGTHS, Batches
from torch import nn
from torch.nn import functional as F

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import progress, settings
from earwise.core.cores import cores
from earwise.core.graph import Graph
from earwise.core.seeding import generator, one_of
from earwise.engine.recognisers import letters, whisper_checkpoint
from earwise.engine.training import export, optimizers

BATCHES, BATCH_SECONDS, EPOCHS = 900, 64, 6
ENCODER_WIDTH, WIDTH, BLOCKS = 384, 192, 4


class LetterHead(nn.Module):
    """Frames [batch, time, width] -> log-probabilities [batch, time / 2, labels].

    It sees a third of a second either way, so it learns spelling and little of which words follow which.
    """

    def __init__(self):
        super().__init__()
        self.project, self.dropout = nn.Linear(2 * ENCODER_WIDTH, WIDTH), nn.Dropout(0.1)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(BLOCKS + 1))
        self.mixers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in range(BLOCKS))
        self.output = nn.Linear(WIDTH, letters.LABELS)

    def forward(self, frames):
        pairs = F.pad(frames, (0, 0, 0, 1)).unfold(1, 2, 2).transpose(2, 3).flatten(2)
        x = self.project(self.dropout(pairs))
        for norm, mixer, reach in zip(self.norms, self.mixers, (1, 2, 4, 1), strict=False):
            padded = F.pad(norm(x), (0, 0, reach, reach))
            neighbours = torch.cat(
                [padded[:, : -2 * reach], padded[:, reach:-reach], padded[:, 2 * reach :]], dim=2
            )
            x = x + F.gelu(mixer(neighbours))
        return self.output(self.norms[-1](x)).float().log_softmax(2)


def encoded_batches(data):
    source = Batches(data)
    encoder = Graph(
        whisper_checkpoint.WhisperCheckpoint(whisper_checkpoint.ADAPTED, "en", adapts=True).encoder(), 1
    )

    def batch(number):
        rng = generator("letters", number)
        seconds = one_of(BATCH_LENGTHS, rng)
        clips = [source.clip(int(seconds * SAMPLE_RATE), rng) for _ in range(int(BATCH_SECONDS / seconds))]
        frames = [
            encoder(features=log_mel(noisy.astype(np.float32), BANDS)[None].astype(np.float32))
            for *_, noisy in clips
        ]
        labels = [letters.labels_of(" ".join(words)) for words, *_ in clips]
        return (
            torch.from_numpy(np.concatenate(frames)).bfloat16(),
            torch.from_numpy(np.concatenate(labels)),
            list(map(len, labels)),
        )

    with ThreadPoolExecutor(cores()) as pool:
        return list(progress.track(pool.map(batch, range(BATCHES)), "Encoding", BATCHES))


def main(data):
    progress.show_messages()
    torch.manual_seed(0)
    batches, head, steps, recent = encoded_batches(data), LetterHead(), BATCHES * EPOCHS, []
    chosen = optimizers.build_optimizers(
        head, [], settings.Training(learning_rate=2e-3, muon_learning_rate=4e-3)
    )
    rates = [(group, group["lr"]) for optimizer in chosen for group in optimizer.param_groups]
    for step in progress.track(range(steps), "Training", steps):
        frames, labels, lengths = one_of(batches, generator("letter batch", step))
        with torch.autocast("cpu", torch.bfloat16):
            log_probs = head(frames * (torch.rand(len(frames), 1, ENCODER_WIDTH) > 0.1) / 0.9).transpose(0, 1)
        loss = F.ctc_loss(
            log_probs, labels, [len(log_probs)] * len(frames), lengths, letters.BLANK, "sum", True
        ) / sum(lengths)
        loss.backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1)
        for group, rate in rates:
            group["lr"] = rate * min((step + 1) / 50, (1 - step / steps) / 0.7, 1)
        for optimizer in chosen:
            with torch.autocast("cpu", torch.bfloat16):
                optimizer.step()
            optimizer.zero_grad()
        recent.append(loss.item())
        if (step + 1) % BATCHES == 0:
            progress.log.info("CTC loss for a letter: %.3f", np.mean(recent[-BATCHES:]))
    graph = export.to_onnx(head, frames=torch.zeros(1, 101, ENCODER_WIDTH))
    whisper_checkpoint.LETTER_HEAD.write_bytes(export.to_int8(graph))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
