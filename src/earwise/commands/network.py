"""The first paper's slot model (Fig. 2), for any number of slots."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.core.labels import fold
from earwise.core.settings import Block, Slots
from earwise.engine.training.conformer import ConformerBlock, FeatureDropout, max_pool, stack_frames
from earwise.grammar.schema import FIRST_VALUE, IGNORED, Schema, Slot


def _phrases(slot: Slot) -> list[list[str]]:
    """The distinct words of each value."""
    return [list(dict.fromkeys(fold(value).split())) for value in slot.values]


def _shared_words(slot: Slot) -> list[str]:
    counts = Counter(word for phrase in _phrases(slot) for word in phrase)
    return [word for word, count in counts.items() if count > 1]


def output_labels(slot: Slot) -> list[Hashable]:
    """What each row of a `Classifier`'s linear layer stands for, comparable between two models."""
    number_rows = sum(slot.part_sizes) - FIRST_VALUE - len(slot.values)
    return [
        *range(FIRST_VALUE),
        *(("value", fold(value)) for value in slot.values),
        *(("number", frozenset(slot.ranges), row) for row in range(number_rows)),
        *(("word", word) for word in _shared_words(slot)),
    ]


class Classifier(nn.Module):
    """Embeddings [batch, width] -> the logits of all of a slot's parts, end to end.

    A value's logit adds one for each word that it shares with other values, so that what "kitchen lamp"
    teaches also helps "kitchen fan".
    """

    word_index: Tensor

    def __init__(self, width: int, slot: Slot) -> None:
        super().__init__()
        shared = {word: index for index, word in enumerate(_shared_words(slot), start=1)}
        self.size = sum(slot.part_sizes)
        self.linear = nn.Linear(width, self.size + len(shared))
        rows = [[shared[word] for word in phrase if word in shared] for phrase in _phrases(slot)]
        word_index = torch.zeros(self.size, max(map(len, rows), default=0), dtype=torch.long)  # 0 is no word
        for index, row in enumerate(rows):
            word_index[FIRST_VALUE + index, : len(row)] = torch.tensor(row)
        self.register_buffer("word_index", word_index, persistent=False)

    def forward(self, embedding: Tensor) -> Tensor:
        logits = self.linear(embedding)
        if not self.word_index.numel():
            return logits
        return logits[:, : self.size] + F.pad(logits[:, self.size :], (1, 0))[:, self.word_index].sum(dim=2)


class SlotDecoder(nn.Module):
    def __init__(self, slot: Slot, size: Slots, block: Block) -> None:
        super().__init__()
        self.block = ConformerBlock(size, block)
        self.classifier = nn.Sequential(
            nn.LayerNorm(size.width),
            nn.Linear(size.width, 2 * size.width),
            nn.SiLU(),
            Classifier(2 * size.width, slot),
        )


class SlotModel(nn.Module):
    """`encoder` is whatever part of the speech encoder trains. It gives frames that are `width` wide.

    Where there is one intent and nothing to reject, as in the paper, the intent needs no decoder.
    """

    def __init__(
        self,
        encoder: nn.Module,
        width: int,
        schema: Schema,
        size: Slots,
        decodes_intent: bool = True,
        draft_labels: int = 0,
    ) -> None:
        super().__init__()
        self.size, self.encoder, self.decodes_intent = size, encoder, decodes_intent
        self.slots = schema.slots if decodes_intent else schema.slots[1:]
        self.feature_dropout = FeatureDropout(size.feature_dropout)
        self.project = nn.Sequential()
        if (size.stacked_frames, width) != (1, size.width):
            self.project.extend(
                [nn.Linear(size.stacked_frames * width, size.width), nn.LayerNorm(size.width)]
            )
        self.shared = nn.ModuleList(ConformerBlock(size, size.shared) for _ in range(size.shared_blocks))
        stride = size.decoder_stride
        self.shorten = nn.Linear(stride * size.width, size.width) if stride > 1 else nn.Identity()
        usual = [size.intent_decoder] * decodes_intent + [size.decoder] * len(schema.slots[1:])
        self.decoders = nn.ModuleList(
            SlotDecoder(slot, size, size.decoders.get(slot.name, block))
            for slot, block in zip(self.slots, usual, strict=True)
        )
        self.draft = nn.Linear(size.width, draft_labels) if draft_labels else None  # a CTC head

    def embed(self, frames: Tensor, mask: Tensor | None) -> list[Tensor]:
        """One embedding [batch, width] for each of `slots`."""
        return self.pool(*self.share(frames, mask))

    def share(self, frames: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The frames that all decoders read, and their mask."""
        frames, mask = self.encoder(frames, mask)
        frames, mask = stack_frames(frames, mask, self.size.stacked_frames)
        frames = self.project(self.feature_dropout(frames))
        if self.training and self.size.frame_masking:
            frames = frames * (torch.rand_like(frames[..., :1]) >= self.size.frame_masking)
        for block in self.shared:
            frames = block(frames, mask)
        frames, mask = stack_frames(frames, mask, self.size.decoder_stride)
        return self.shorten(frames), mask

    def pool(self, frames: Tensor, mask: Tensor | None) -> list[Tensor]:
        return [max_pool(decoder.get_submodule("block")(frames, mask), mask) for decoder in self.decoders]

    def classify(self, embeddings: list[Tensor]) -> list[Tensor]:
        return [d.get_submodule("classifier")(e) for d, e in zip(self.decoders, embeddings, strict=True)]

    def forward(self, frames: Tensor, mask: Tensor | None = None) -> Any:
        """The logits of every part of every slot of the schema, end to end, then those of any CTC head."""
        shared, mask = self.share(frames, mask)
        logits = torch.cat(self.classify(self.pool(shared, mask)), dim=1)
        if not self.decodes_intent:
            logits = F.pad(F.pad(logits, (1, 0)), (FIRST_VALUE, 0), value=-100)
        return (logits, self.draft(shared)) if self.draft else logits


def cross_entropy(logits: Tensor, targets: Tensor, slot: Slot, smoothing: float = 0) -> Tensor:
    """Summed over a slot's parts, and averaged over the batch. `targets` is [batch, parts]."""
    parts = zip(logits.split(slot.part_sizes, dim=1), targets.unbind(dim=1), strict=True)
    losses = [
        F.cross_entropy(x, y, ignore_index=IGNORED, reduction="sum", label_smoothing=smoothing)
        for x, y in parts
    ]
    return torch.stack(losses).sum() / len(targets)
