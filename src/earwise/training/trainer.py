"""The training loop of both jobs."""

import copy
import itertools
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import send_to_device
from torch import Tensor, nn

from earwise.draws import generator
from earwise.errors import EarwiseError, SettingsError
from earwise.progress import track
from earwise.settings import Settings

log = logging.getLogger(__name__)

WARM_UP = 0.05  # of the steps
MAX_GRADIENT_NORM = 1.0
BATCHES_SORTED_TOGETHER = 12


@dataclass(frozen=True)
class Data:
    lengths: Sequence[int]  # of each item, so that a batch can hold items of like length
    collate: Callable[[Sequence[int]], tuple[Any, ...]]  # item numbers -> the objective's arguments

    def batches(self, size: int, rng: np.random.Generator) -> list[list[int]]:
        order, batches = rng.permutation(len(self.lengths)).tolist(), []
        for start in range(0, len(order), size * BATCHES_SORTED_TOGETHER):
            pool = sorted(order[start : start + size * BATCHES_SORTED_TOGETHER], key=self.lengths.__getitem__)
            batches += [part.tolist() for part in np.array_split(pool, math.ceil(len(pool) / size))]
        return [batches[index] for index in rng.permutation(len(batches))]


@dataclass(frozen=True)
class Outcome:
    steps: int
    planned_steps: int
    kept_step: int
    device: str


def uses_gpu(device: str) -> bool:
    if device == "cuda" and not torch.cuda.is_available():
        raise SettingsError("--device cuda: PyTorch sees no GPU here. Use --device auto.")
    return device != "cpu" and torch.cuda.is_available()


def fit(
    objective: nn.Module,
    train: Data,
    valid: Data,
    settings: Settings,
    pretrained: Sequence[nn.Parameter] = (),
    clipped_apart: Sequence[nn.Parameter] = (),
) -> Outcome:
    """Minimise what `objective` returns, and leave it on the CPU with the weights that validated best."""
    plan, on_gpu = settings.training, uses_gpu(settings.device)
    AcceleratorState._reset_state(reset_partial_state=True)  # It would keep the device of an earlier run.
    accelerator = Accelerator(cpu=not on_gpu, mixed_precision=_precision() if on_gpu else "no")
    planned = max(plan.min_steps, math.ceil(plan.epochs * len(train.lengths) / plan.batch_size))
    optimizer = _optimizer(objective.to(accelerator.device), pretrained, settings)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate(step, planned))
    running, optimizer = accelerator.prepare(objective, optimizer)
    together = [parameter for parameter in objective.parameters() if parameter not in set(clipped_apart)]
    epochs = (train.batches(plan.batch_size, generator(settings.seed, epoch)) for epoch in itertools.count())
    batches = itertools.islice(itertools.chain.from_iterable(epochs), planned)
    checks = {round(planned * (index + 1) / plan.checks) for index in range(plan.checks)}
    best_loss, best_step, best_weights, misses, step = math.inf, 0, None, 0, 0
    for step, batch in enumerate(track(batches, "Training", planned), start=1):
        running.train()
        accelerator.backward(running(*send_to_device(train.collate(batch), accelerator.device)))
        accelerator.unscale_gradients()
        for parameters in filter(None, (together, clipped_apart)):
            nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step in checks and valid.lengths:
            loss = _validate(objective, valid, plan.batch_size, accelerator.device)
            log.debug("Step %d: validation loss %.4f", step, loss)
            misses += 1
            if loss < best_loss:
                best_loss, best_step, best_weights, misses = (
                    loss,
                    step,
                    copy.deepcopy(objective.state_dict()),
                    0,
                )
            if misses >= plan.patience:
                break
    if best_weights:
        objective.load_state_dict(best_weights)
    accelerator.unwrap_model(running, keep_fp32_wrapper=False).cpu().eval()
    if not all(parameter.isfinite().all() for parameter in objective.parameters()):
        raise EarwiseError("Training diverged. Lower training.learning_rate.")
    return Outcome(step, planned, best_step or step, accelerator.device.type)


def pad(clips: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Clips [time, width] -> frames [batch, time, width] and their mask."""
    lengths = torch.tensor([len(clip) for clip in clips])
    frames = nn.utils.rnn.pad_sequence([torch.from_numpy(clip) for clip in clips], batch_first=True).float()
    return frames, torch.arange(frames.shape[1]) < lengths[:, None]


def _precision() -> str:
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def _rate(step: int, planned: int) -> float:
    return min((step + 1) / (WARM_UP * planned), (planned - step) / (0.7 * planned), 1)


def _optimizer(
    objective: nn.Module, pretrained: Sequence[nn.Parameter], settings: Settings
) -> torch.optim.AdamW:
    plan, slow = settings.training, set(pretrained)
    fresh = [parameter for parameter in objective.parameters() if parameter not in slow]
    groups: list[dict[str, Any]] = [
        {
            "params": [parameter for parameter in fresh if parameter.ndim > 1],
            "weight_decay": plan.weight_decay,
        },
        {"params": [parameter for parameter in fresh if parameter.ndim <= 1]},
        {"params": list(pretrained), "lr": plan.encoder_learning_rate},
    ]
    return torch.optim.AdamW(groups, lr=plan.learning_rate, betas=(0.9, 0.98), weight_decay=0, fused=True)


@torch.no_grad()
def _validate(objective: nn.Module, valid: Data, batch_size: int, device: torch.device) -> float:
    objective.eval()
    batches = valid.batches(batch_size, generator("validation"))
    total = sum(len(batch) * objective(*send_to_device(valid.collate(batch), device)) for batch in batches)
    return float(total) / len(valid.lengths)
