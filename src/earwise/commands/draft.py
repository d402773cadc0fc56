"""Trains the CTC head that drafts a command's words, so that the recogniser can check them in one pass."""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from earwise.commands.examples import Example
from earwise.commands.pdse import SlotObjective
from earwise.commands.slot_decoders import BLANK, FIRST_WORD, UNKNOWN_WORD
from earwise.data.synthesis.voices import Speech
from earwise.grammar.schema import IGNORED

WEIGHT = 0.1  # of the CTC loss of a clip, beside the slots' cross entropies
FEWEST_USES, MOST_WORDS = 3, 2_000


def vocabulary(examples: Sequence[Example]) -> list[str]:
    counts = Counter(word for example in examples if example.is_command for word in _words(example))
    return sorted(word for word, count in counts.most_common(MOST_WORDS) if count >= FEWEST_USES)


def targets(examples: Sequence[Example], words: list[str]) -> Tensor:
    """The labels of each example's words [examples, most words], padded with IGNORED."""
    labels = {word: label for label, word in enumerate(words, start=FIRST_WORD)}
    rows = [[labels.get(word, UNKNOWN_WORD) for word in _words(example)] for example in examples]
    width = max(map(len, rows), default=0) + 1
    return torch.tensor([row + [IGNORED] * (width - len(row)) for row in rows], dtype=torch.long)


class DraftingObjective(SlotObjective):
    def forward(self, frames: Tensor, mask: Tensor, targets: Tensor, words: Tensor) -> Tensor:  # type: ignore[override]
        shared, shared_mask = self.model.share(frames, mask)
        loss = self.of_embeddings(self.model.pool(shared, shared_mask), targets)
        if not self.training:
            return loss
        assert self.model.draft and shared_mask is not None
        log_probs, lengths = self.model.draft(shared).float().log_softmax(2), (words != IGNORED).sum(dim=1)
        ctc = F.ctc_loss(
            log_probs.transpose(0, 1),
            words.clamp(min=0),
            shared_mask.sum(dim=1),
            lengths,
            BLANK,
            "none",
            True,
        )
        return loss + WEIGHT * (ctc * (lengths > 0)).mean()  # The words of a recording are unknown.


def _words(example: Example) -> list[str]:
    return re.findall(r"[\w']+", example.sound.text) if isinstance(example.sound, Speech) else []
