"""A small network that tells, from one turn alone, whether it is noise, who speaks, and why they call.

It is trained apart, so the paper's model and its losses are unchanged.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional as F

from earwise.conversations import build, matching, phrases
from earwise.conversations.batches import Stretch, in_groups
from earwise.conversations.network import drop_frame
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources import acts_file
from earwise.data.sources.turns import NO_REASON, LabelledCall
from earwise.engine import sentence_checkpoint
from earwise.engine.sentence_encoder import SentenceEncoder, unit
from earwise.engine.training import trainer
from earwise.engine.training.clips import Frames
from earwise.engine.training.conformer import FeatureDropout, max_pool, stack_frames

UNKNOWN = -100  # as a target, which PyTorch's cross entropy skips
WIDTH, STACKED_FRAMES, DROPOUT = 256, 4, 0.3
BATCH_TURNS, MOST_FRAMES, MOST_STEPS = 32, 1_500, 3_000
ROLE_SMOOTHING = 0.1
# Shares of the best turn's score. From the first, a turn may give the reason. From the second, it must.
HINTS, GIVES = 0.35, 0.6
FAINT_TOPIC = 0.1  # A reason's calls that differ less than this from all calls have no clear topic.
REASON_SHARE = 0.3  # The turns that give a reason are repeated until they are this share of all.


class TurnHead(nn.Module):
    """Frames [batch, time, width] -> logits [batch, 1 + roles + reasons].

    The first is that of noise. A reason's logit is against no reason.
    """

    def __init__(self, width: int, roles: Sequence[str], reasons: Sequence[str], is_speech: bool) -> None:
        super().__init__()
        self.roles, self.reasons, self.stacked = (
            list(roles),
            list(reasons),
            STACKED_FRAMES if is_speech else 1,
        )
        self.normalise = nn.LayerNorm(width, elementwise_affine=False)
        self.project = nn.Sequential(
            FeatureDropout(DROPOUT), nn.Linear(self.stacked * width, WIDTH), nn.GELU()
        )
        self.classifier = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(WIDTH, 1 + len(roles) + len(reasons)))

    def forward(self, frames: Tensor, mask: Tensor | None = None) -> Tensor:
        frames, mask = stack_frames(self.normalise(frames), mask, self.stacked)
        return self.classifier(max_pool(self.project(frames), mask))


class _Loss(nn.Module):
    def __init__(self, head: TurnHead) -> None:
        super().__init__()
        self.head = head

    def forward(
        self,
        groups: list[tuple[Tensor, Tensor]],
        places: Tensor,
        noise: Tensor,
        roles: Tensor,
        reasons: Tensor,
    ) -> Tensor:
        """`noise` and `roles` are [batch]. `reasons` [batch, 1 + reasons] allows no reason, and each."""
        logits = torch.cat([self.head(*group) for group in groups])[places].float()
        of_noise, of_roles, of_reasons = logits.split(
            [1, len(self.head.roles), len(self.head.reasons)], dim=1
        )
        log_probs = F.pad(of_reasons, (1, 0)).log_softmax(dim=1)
        loss = -log_probs.masked_fill(~reasons, -torch.inf).logsumexp(dim=1).sum()
        loss = loss + F.cross_entropy(F.pad(of_noise, (1, 0)), noise, reduction="sum")
        if self.head.roles:
            loss = loss + F.cross_entropy(of_roles, roles, reduction="sum", label_smoothing=ROLE_SMOOTHING)
        return loss / len(logits)


@dataclass(frozen=True)
class _Item:
    versions: list[Frames]
    noise: int
    role: int
    reasons: tuple[bool, ...]  # whether the turn may give no reason, and whether it may give each


def learn(
    stretches: Sequence[Stretch],
    noises: Sequence[list[Frames]],
    kind: str,
    roles: list[str],
    reasons: list[str],
    settings: Settings,
    accelerator: Accelerator,
) -> TurnHead:
    frames = {id(stretch.call): stretch.frames[kind] for stretch in stretches}
    calls = list({id(stretch.call): stretch.call for stretch in stretches}.values())
    items = [_Item(versions, 1, UNKNOWN, (True, *[False] * len(reasons))) for versions in noises]
    for call, shares in zip(calls, reason_shares(calls, settings), strict=True):
        for turn, versions, share in zip(call.turns, frames[id(call)], shares, strict=True):
            may_give = [not call.reason or (call.reason == name and share >= HINTS) for name in reasons]
            role = roles.index(turn.speaker) if turn.speaker in roles else UNKNOWN
            noise = 0 if turn.text is None or phrases.words_of(turn.text) else UNKNOWN
            items.append(_Item(versions, noise, role, (share < GIVES, *may_give)))
    giving = [item for item in items if not item.reasons[0]]
    items += giving * max(round(REASON_SHARE * len(items) / max(len(giving), 1)) - 1, 0)

    def collate(batch: Sequence[int]) -> tuple[object, ...]:
        chosen = [items[index] for index in batch]
        versions = (item.versions[int(torch.randint(len(item.versions), ()))] for item in chosen)
        turns = in_groups([drop_frame(torch.from_numpy(v.load()), MOST_FRAMES) for v in versions])
        targets = zip(*((item.noise, item.role, item.reasons) for item in chosen), strict=True)
        return *turns, *map(torch.tensor, targets)

    epochs = min(settings.training.epochs, MOST_STEPS * BATCH_TURNS / len(items))
    plan = settings.training.model_copy(
        update={"batch_size": BATCH_TURNS, "epochs": epochs, "muon_learning_rate": 0}
    )
    torch.manual_seed(settings.seed)
    head = TurnHead(items[0].versions[0].load().shape[1], roles, reasons, kind == "speech")
    data = trainer.Data([0] * len(items), collate, stable_hash(items)), trainer.Data([], collate, 0)
    trainer.fit(_Loss(head), *data, settings.model_copy(update={"training": plan}), accelerator)
    return head


def reason_shares(calls: Sequence[LabelledCall], settings: Settings) -> list[list[float]]:
    """How well each turn says why its call was made, as a share of the best turn's score.

    A label or a guess is for the whole call. The text that gives a reason sets the calls of that reason apart
    from the others, and it may sound like a need.
    """
    shares = {id(call): [0.0] * len(call.turns) for call in calls}
    if not (known := [call for call in calls if call.reason not in (None, NO_REASON)]):
        return [shares[id(call)] for call in calls]
    encoder = sentence_checkpoint.encoder(sentence_checkpoint.default_name(settings.language), settings.int8)
    need = unit(encoder(acts_file.read([build.EVERYDAY]).acts[matching.NEED].examples).mean(axis=0))
    vectors = {id(call): _vectors(call, encoder) for call in known}
    by_reason = defaultdict(list)
    for call in known:
        by_reason[call.reason].append(vectors[id(call)].mean(axis=0))
    usual = np.concatenate(list(vectors.values())).mean(axis=0)
    topics = {reason: np.mean(means, axis=0) - usual for reason, means in by_reason.items()}
    for call in known:
        topic = topics[call.reason]
        scores = vectors[id(call)] @ (topic / max(np.linalg.norm(topic), FAINT_TOPIC) + need / 2)
        shares[id(call)] = (scores / scores.max() if scores.max() > 0 else scores == scores.max()).tolist()
    return [shares[id(call)] for call in calls]


def _vectors(call: LabelledCall, encoder: SentenceEncoder) -> np.ndarray:
    """A turn with no words has the zero vector."""
    texts = [" ".join(phrases.words_of(turn.text or "")) for turn in call.turns]
    return encoder(texts) * np.array([[bool(text)] for text in texts])
