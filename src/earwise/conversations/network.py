"""The second paper's hierarchical model: one vector for each turn, then an encoder over the turns so far."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.conversations.trained_tagger import RELATIONS
from earwise.core.settings import Block, Conversation
from earwise.engine.training.conformer import (
    ConformerBlock,
    FeatureDropout,
    SelfAttention,
    feed_forward,
    max_pool,
    mean_pool,
    stack_frames,
)


def drop_frame(frames: Tensor, l: int) -> Tensor:  # noqa: E741
    """DropFrame: of more than `l` frames [time, width], keep `l` at random, in their order."""
    return frames[torch.randperm(len(frames))[:l].sort().values] if 0 < l < len(frames) else frames


def l_euc(u_s: Tensor, u_t: Tensor) -> Tensor:
    """The mean distance between each turn's speech and text vectors, both [batch, width]."""
    return torch.linalg.vector_norm(u_s - u_t, dim=1).mean()


def l_con(u_s: Tensor, u_t: Tensor, temperature: float, wording: Tensor) -> Tensor:
    """The symmetric contrastive loss. Turns of one `wording` [batch] are not each other's negatives."""
    s = F.normalize(u_s.float(), dim=1) @ F.normalize(u_t.float(), dim=1).T / temperature
    diagonal = torch.arange(len(s), device=s.device)
    s = s.masked_fill((wording[:, None] == wording) & (diagonal[:, None] != diagonal), -torch.inf)
    return (F.cross_entropy(s, diagonal) + F.cross_entropy(s.T, diagonal)) / 2


class UtteranceEncoder(nn.Module):
    """Speech frames or text tokens [batch, time, width] -> u [batch, width].

    `encoder` is whatever part of the speech or text encoder trains.
    """

    def __init__(self, encoder: nn.Module, width: int, size: Conversation, is_speech: bool) -> None:
        super().__init__()
        self.encoder, self.stacked = encoder, size.stacked_frames if is_speech else 1
        self.feature_dropout = FeatureDropout(size.feature_dropout)
        self.project = nn.Sequential(nn.Linear(self.stacked * width, size.width), nn.LayerNorm(size.width))
        self.blocks = nn.ModuleList(
            ConformerBlock(size, Block()) for _ in range(size.utterance_blocks if is_speech else 0)
        )
        self.output = nn.Sequential(
            nn.Dropout(size.dropout), nn.Linear(2 * size.width, size.width), nn.LayerNorm(size.width)
        )

    def forward(self, frames: Tensor, mask: Tensor | None = None) -> Tensor:
        frames, mask = self.encoder(frames, mask)
        frames, mask = stack_frames(frames, mask, self.stacked)
        frames = self.project(self.feature_dropout(frames))
        for block in self.blocks:
            frames = block(frames, mask)
        return self.output(torch.cat([mean_pool(frames, mask), max_pool(frames, mask)], dim=1))


class TransformerLayer(nn.Module):
    def __init__(self, size: Conversation) -> None:
        super().__init__()
        self.attention, self.feed_forward = SelfAttention(size), feed_forward(size)
        self.dropout = nn.Dropout(size.dropout)

    def forward(self, turns: Tensor) -> Tensor:
        turns = turns + self.dropout(self.attention(turns, None))
        return turns + self.dropout(self.feed_forward(turns))


class ConversationEncoder(nn.Module):
    """Reads a window of turns that ends with the current one, so no later turn can reach it."""

    def __init__(self, size: Conversation, roles: int, acts: int) -> None:
        super().__init__()
        self.roles, self.relations = nn.Embedding(roles + 1, size.width), nn.Embedding(RELATIONS, size.width)
        self.history_dropout = size.history_dropout
        self.positions = nn.Parameter(torch.randn(size.history + 1, size.width))
        has_lstm = size.encoder == "lstm" and size.layers
        self.lstm = nn.LSTM(size.width, size.width, size.layers, batch_first=True) if has_lstm else None
        self.transformer = nn.Sequential(
            *(TransformerLayer(size) for _ in range(0 if has_lstm else size.layers))
        )
        self.classifier = nn.Sequential(
            nn.LayerNorm(size.width), nn.Dropout(size.dropout), nn.Linear(size.width, acts)
        )

    def forward(self, turns: Tensor, roles: Tensor, relations: Tensor) -> Tensor:
        """[batch, history + 1, width] and two of [batch, history + 1] -> logits [batch, acts]."""
        if self.training:
            turns = turns * F.pad(
                torch.rand_like(turns[:, 1:, :1]) >= self.history_dropout, (0, 0, 0, 1), value=True
            )
        turns = turns + (self.roles(roles) + self.relations(relations) + self.positions) / 2
        turns = turns + self.lstm(turns)[0] if self.lstm else self.transformer(turns)
        return self.classifier(turns[:, -1])


class WindowBatch(NamedTuple):
    """Each turn's frames appear once, however many windows hold the turn."""

    # For "speech" and "text": groups of (frames, mask) of like length, and where each turn is among them.
    inputs: dict[str, tuple[list[tuple[Tensor, Tensor]], Tensor]]
    windows: Tensor  # [batch, history + 1] turn numbers, and -1 before the call began
    roles: Tensor
    relations: Tensor
    wording: Tensor  # [batch]
    acts: Tensor  # [batch, acts], 0 or 1
    weights: Tensor | None = None  # [batch, acts], of each target in the loss


class Hierarchy(nn.Module):
    """HIER-S, HIER-T or HIER-ST, by which utterance encoders it has, with its training loss."""

    def __init__(
        self, utterance: dict[str, UtteranceEncoder], size: Conversation, roles: int, acts: int
    ) -> None:
        super().__init__()
        self.size, self.utterance = size, nn.ModuleDict(utterance)
        self.conversation = ConversationEncoder(size, roles, acts)

    def windows(self, batch: WindowBatch, kind: str) -> Tensor:
        """[batch, history + 1, width]"""
        groups, places = batch.inputs[kind]
        u = torch.cat([self.utterance[kind](*group) for group in groups])[places]
        return F.pad(u, (0, 0, 0, 1))[batch.windows]

    def logits(self, batch: WindowBatch, kind: str) -> Tensor:
        return self.conversation(self.windows(batch, kind), batch.roles, batch.relations).float()

    def forward(self, batch: WindowBatch) -> Tensor:
        """The loss. Validation uses squared error, because cross entropy rises long before F1 peaks."""
        if not self.training:
            [kind] = batch.inputs
            errors = (self.logits(batch, kind).sigmoid() - batch.acts).square()
            return (errors if batch.weights is None else errors * batch.weights).sum(dim=1).mean()
        u = {kind: self.windows(batch, kind) for kind in batch.inputs}
        logits = (self.conversation(turns, batch.roles, batch.relations).float() for turns in u.values())
        losses = [
            F.binary_cross_entropy_with_logits(x, batch.acts, batch.weights, reduction="sum") for x in logits
        ]
        total = torch.stack(losses).sum() / len(batch.acts)
        if len(u) == 2:
            # The text vector is detached, so that the tying losses move only the speech encoder.
            u_s, u_t = u["speech"][:, -1], u["text"][:, -1].detach()
            total = total + self.size.l_euc * l_euc(u_s, u_t)
            total = total + self.size.l_con * l_con(u_s, u_t, self.size.temperature, batch.wording)
        return total


class JointUtterance(nn.ModuleList):
    """The utterance encoders of an ensemble, with their vectors end to end."""

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([member(frames) for member in self], dim=1)


class WithHead(nn.Module):
    """A turn's vector, and the logits of the turn head."""

    def __init__(self, utterance: JointUtterance, head: nn.Module) -> None:
        super().__init__()
        self.utterance, self.head = utterance, head

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.utterance(frames), self.head(frames)


class JointConversation(nn.ModuleList):
    """The conversation encoders of an ensemble, each on its own part of the vectors."""

    def forward(self, turns: Tensor, roles: Tensor, relations: Tensor) -> Tensor:
        parts = zip(self, turns.chunk(len(self), dim=2), strict=True)
        return torch.stack([member(vectors, roles, relations) for member, vectors in parts]).mean(dim=0)
