"""Partial disentangled slot embeddings (first paper, section III). Used in training only."""

import numpy as np
import torch
from sklearn.metrics import adjusted_mutual_info_score
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from earwise.labels import FIRST_VALUE, IGNORED, Schema, Slot
from earwise.models.slots import SlotModel, cross_entropy
from earwise.settings import Pdse


class Disentangler(nn.Module):
    """The two extra classifiers of one decoder. They read e_D, the first `size` dimensions of its embedding."""

    def __init__(self, size: int, slot: Slot, other: Slot) -> None:
        super().__init__()
        self.size, self.slot, self.other = size, slot, other
        self.c_sp = nn.Linear(size, sum(slot.part_sizes))
        self.c_adv = nn.Sequential(nn.Linear(size, size), nn.SiLU(), nn.Linear(size, sum(other.part_sizes)))

    def l_sp(self, embedding: Tensor, y: Tensor) -> Tensor:
        """Equation 2: e_D predicts its own slot. `embedding` is [batch, width], `y` is [batch, parts]."""
        return cross_entropy(self.c_sp(embedding[:, : self.size]), y, self.slot)

    def l_adv_a(self, embedding: Tensor, y_other: Tensor) -> Tensor:
        """Equations 3 and 4: C_adv learns the other slot from e_D. The gradient reaches C_adv alone."""
        return cross_entropy(self.c_adv(embedding[:, : self.size].detach()), y_other, self.other)

    def l_adv_e(self, embedding: Tensor, y_other: Tensor) -> Tensor:
        """Equation 5: KL(Q_avg || P_adv). The gradient reaches everything before C_adv, and not C_adv."""
        fixed = {name: parameter.detach() for name, parameter in self.c_adv.named_parameters()}
        logits = functional_call(self.c_adv, fixed, embedding[:, : self.size])
        parts = logits.float().split(self.other.part_sizes, dim=1)
        kl = torch.stack(
            [-F.log_softmax(part, dim=1).mean(dim=1) - np.log(part.shape[1]) for part in parts], 1
        )
        return (kl * (y_other != IGNORED)).sum() / len(kl)


class SlotObjective(nn.Module):
    """A slot model with its training loss. `adversaries` maps a slot's index to that of the slot it must forget."""

    def __init__(self, model: SlotModel, schema: Schema, settings: Pdse, adversaries: dict[int, int]) -> None:
        super().__init__()
        self.model, self.slots, self.settings = model, schema.slots, settings
        self.pairs: list[tuple[int, int, Disentangler]] = []
        for own, other in adversaries.items():
            if size := int(
                model.size.width * settings.fractions.get(self.slots[own].name, settings.fraction)
            ):
                self.pairs.append((own, other, Disentangler(size, self.slots[own], self.slots[other])))
        self.disentanglers = nn.ModuleList(disentangler for _, _, disentangler in self.pairs)

    def clipped_apart(self) -> list[nn.Parameter]:
        """Clipped with the rest, C_adv's gradient would change the size of everyone's step."""
        return [parameter for _, _, pair in self.pairs for parameter in pair.c_adv.parameters()]

    def forward(self, frames: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
        """Equation 6 in training, and equation 1 alone in validation."""
        y = targets.split([len(slot.part_sizes) for slot in self.slots], dim=1)
        e = self.model.embed(frames, mask)
        outputs = zip(self.model.classify(e), y, self.slots, strict=True)
        total = torch.stack(
            [cross_entropy(*output, self.model.size.label_smoothing) for output in outputs]
        ).sum()
        for own, other, pair in self.pairs if self.training else []:
            total = total + self.settings.l_sp * pair.l_sp(e[own], y[own])
            total = total + self.settings.l_adv_a * pair.l_adv_a(e[own], y[other])
            total = total + self.settings.l_adv_e * pair.l_adv_e(e[own], y[other])
        return total


def choose_adversaries(schema: Schema, targets: np.ndarray, named: dict[str, str]) -> dict[int, int]:
    """Pair each slot with the one that tells most about it, as the paper pairs action and object.

    `targets` is [commands, parts]. Slots that never vary, or are never filled together, are not paired.
    """
    firsts = np.cumsum([0] + [len(slot.part_sizes) for slot in schema.slots])
    labels = {}
    for index in range(len(schema.slots)):
        distinct, label = np.unique(
            targets[:, firsts[index] : firsts[index + 1]], axis=0, return_inverse=True
        )
        if len(distinct) > 1:
            labels[index] = label
    filled = targets[:, firsts[:-1]] >= FIRST_VALUE
    adversaries = {}
    for own in labels:
        others = [other for other in labels if other != own and (filled[:, own] & filled[:, other]).any()]
        if others:
            scores = [
                adjusted_mutual_info_score(labels[own][:2_000], labels[other][:2_000]) for other in others
            ]
            adversaries[own] = others[int(np.argmax(scores))]
    index_of = {slot.name: index for index, slot in enumerate(schema.slots)}
    return adversaries | {index_of[own]: index_of[other] for own, other in named.items()}
