"""Partial disentangled slot embeddings (first paper, section III). Used in training only."""

import numpy as np
import torch
from sklearn.metrics import adjusted_mutual_info_score
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from earwise.commands.network import SlotModel, cross_entropy
from earwise.core.settings import Pdse
from earwise.grammar.schema import ABSENT, FIRST_VALUE, IGNORED, Slot


class Disentangler(nn.Module):
    """The two extra classifiers of one decoder. They read e_D, the first `size` numbers of its embedding.

    `y_other` holds the other slot's targets in all training commands. Only the classes among them count as
    categories. A clip of another class, such as the intent "not a command", has no adversarial loss.
    """

    is_category: Tensor

    def __init__(self, size: int, slot: Slot, other: Slot, y_other: Tensor) -> None:
        super().__init__()
        self.size, self.slot, self.other = size, slot, other
        self.c_sp = nn.Linear(size, sum(slot.part_sizes))
        self.c_adv = nn.Sequential(nn.Linear(size, size), nn.SiLU(), nn.Linear(size, sum(other.part_sizes)))
        seen = [torch.isin(torch.arange(n), y) for n, y in zip(other.part_sizes, y_other.T, strict=True)]
        self.register_buffer("is_category", torch.cat(seen), persistent=False)

    def l_sp(self, embedding: Tensor, y: Tensor) -> Tensor:
        """Equation 2: e_D predicts its own slot. `embedding` is [batch, width], `y` is [batch, parts]."""
        return cross_entropy(self.c_sp(embedding[:, : self.size]), y, self.slot)

    def l_adv_a(self, embedding: Tensor, y_other: Tensor) -> Tensor:
        """Equations 3 and 4: C_adv learns the other slot from e_D. The gradient reaches C_adv alone."""
        logits = self._of_categories(self.c_adv(embedding[:, : self.size].detach()))
        return cross_entropy(logits, self._known(y_other), self.other)

    def l_adv_e(self, embedding: Tensor, y_other: Tensor) -> Tensor:
        """Equation 5: KL(Q_avg || P_adv). The gradient reaches everything before C_adv, and not C_adv."""
        fixed = {name: parameter.detach() for name, parameter in self.c_adv.named_parameters()}
        logits = self._of_categories(functional_call(self.c_adv, fixed, embedding[:, : self.size]))
        sizes, kl = self.other.part_sizes, []
        for part, is_category in zip(logits.split(sizes, dim=1), self.is_category.split(sizes), strict=True):
            q_avg = is_category / is_category.sum().clamp(min=1)
            kl.append((torch.xlogy(q_avg, q_avg) - q_avg * F.log_softmax(part, dim=1)).sum(dim=1))
        return (torch.stack(kl, dim=1) * (self._known(y_other) != IGNORED)).sum() / len(y_other)

    def _known(self, y_other: Tensor) -> Tensor:
        """The targets [batch, parts], with IGNORED in place of those that are no category."""
        parts = zip(self.is_category.split(self.other.part_sizes), y_other.clamp(min=0).T, strict=True)
        return y_other.where(torch.stack([is_category[y] for is_category, y in parts], dim=1), IGNORED)

    def _of_categories(self, logits: Tensor) -> Tensor:
        return logits.float().masked_fill(~self.is_category, -1e4)


class SlotObjective(nn.Module):
    """A slot model with its training loss. `targets` are those of the training set: [clips, parts]."""

    def __init__(self, model: SlotModel, settings: Pdse, targets: Tensor) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        slots, y = model.slots, self.by_slot(targets[targets[:, 0] != ABSENT])
        adversaries = choose_adversaries(slots, [part.numpy() for part in y], settings.adversaries)
        self.pairs: list[tuple[int, int, Disentangler]] = []
        for index, other in adversaries.items():
            if size := int(model.size.width * settings.fractions.get(slots[index].name, settings.fraction)):
                self.pairs.append((index, other, Disentangler(size, slots[index], slots[other], y[other])))
        self.disentanglers = nn.ModuleList(disentangler for _, _, disentangler in self.pairs)

    def by_slot(self, targets: Tensor) -> tuple[Tensor, ...]:
        sizes = [len(slot.part_sizes) for slot in self.model.slots]
        return targets[:, -sum(sizes) :].split(sizes, dim=1)

    def clipped_apart(self) -> list[nn.Parameter]:
        """C_adv's parameters. If they were clipped with the rest, their gradient would scale the others'."""
        return [parameter for _, _, pair in self.pairs for parameter in pair.c_adv.parameters()]

    def forward(self, frames: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
        return self.of_embeddings(self.model.embed(frames, mask), targets)

    def of_embeddings(self, e: list[Tensor], targets: Tensor) -> Tensor:
        """Equation 6 in training, and equation 1 alone in validation."""
        y = self.by_slot(targets)
        outputs = zip(self.model.classify(e), y, self.model.slots, strict=True)
        smoothing = self.model.size.label_smoothing
        total = torch.stack([cross_entropy(*output, smoothing) for output in outputs]).sum()
        for index, other, pair in self.pairs if self.training else []:
            total = total + self.settings.l_sp * pair.l_sp(e[index], y[index])
            total = total + self.settings.l_adv_a * pair.l_adv_a(e[index], y[other])
            total = total + self.settings.l_adv_e * pair.l_adv_e(e[index], y[other])
        return total


def choose_adversaries(slots: list[Slot], y: list[np.ndarray], named: dict[str, str]) -> dict[int, int]:
    """Pair each slot with the one of highest mutual information, as the paper pairs action and object.

    `y` holds each slot's targets in the commands: [clips, parts]. Slots that never vary, or are never
    filled together, are not paired.
    """
    rows = np.random.default_rng(0).permutation(len(y[0]))[:4_000]
    labels = [np.unique(targets[rows], axis=0, return_inverse=True)[1] for targets in y]
    filled = [targets[rows, 0] >= FIRST_VALUE for targets in y]
    varying, adversaries = [index for index, label in enumerate(labels) if label.any()], {}
    for index in varying:
        if others := [other for other in varying if other != index and (filled[index] & filled[other]).any()]:
            scores = [adjusted_mutual_info_score(labels[index], labels[other]) for other in others]
            adversaries[index] = others[int(np.argmax(scores))]
    index_of = {slot.name: index for index, slot in enumerate(slots)}
    return adversaries | {index_of[name]: index_of[other] for name, other in named.items()}
