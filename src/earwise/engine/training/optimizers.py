"""AdamW, with Muon for the weight matrices that start from scratch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from earwise.core.settings import Training

MOMENTUM = 0.95
SMALLEST_SIDE = 32  # A matrix with a shorter side is left to AdamW.
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan et al., 2024
_ADAM_SIZED = 0.2  # The root mean square of a typical AdamW update.


def build_optimizers(
    model: nn.Module, pretrained: Sequence[nn.Parameter], plan: Training
) -> list[torch.optim.Optimizer]:
    slow = set(pretrained)
    linear = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
    matrices = [
        p for p in linear if p not in slow and min(p.shape) >= SMALLEST_SIDE and plan.muon_learning_rate
    ]
    taken = slow | set(matrices)
    rest = [parameter for parameter in model.parameters() if parameter not in taken]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in rest if p.ndim > 1], "weight_decay": plan.weight_decay},
        {"params": [p for p in rest if p.ndim <= 1]},
        {"params": list(pretrained), "lr": plan.encoder_learning_rate},
    ]
    adam = torch.optim.AdamW(groups, lr=plan.learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)
    return [adam, Muon(matrices, plan.muon_learning_rate, plan.weight_decay)] if matrices else [adam]


class Muon(torch.optim.Optimizer):
    """SGD with orthogonalised momentum. torch.optim.Muon forces bfloat16, which most CPUs only emulate."""

    def __init__(self, matrices: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__(
            [{"params": same_shape} for same_shape in by_shape.values()], {"lr": rate, "decay": weight_decay}
        )

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = group["params"]
            gradients = torch.stack([torch.zeros_like(p) if p.grad is None else p.grad for p in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            updates = orthogonal(gradients.add(momentum.mul_(MOMENTUM).add_(gradients), alpha=MOMENTUM))
            size = group["lr"] * _ADAM_SIZED * max(matrices[0].shape) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["decay"]).sub_(update, alpha=size)


def orthogonal(matrices: Tensor) -> Tensor:
    """Move the singular values of [count, rows, columns] close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
