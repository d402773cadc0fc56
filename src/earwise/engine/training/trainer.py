"""The training loop of both jobs."""

import copy
import io
import itertools
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list, send_to_device
from torch import Tensor, nn
from torch.optim import Optimizer

from earwise.core.cache import Cache
from earwise.core.errors import EarwiseError
from earwise.core.progress import track
from earwise.core.seeding import generator, stable_hash
from earwise.core.settings import Settings
from earwise.engine.training.optimizers import build_optimizers

log = logging.getLogger(__name__)

WARM_UP = 0.05  # of the steps
MAX_GRADIENT_NORM = 1.0
BATCHES_SORTED_TOGETHER = 12


@dataclass(frozen=True)
class Data:
    lengths: Sequence[int]  # of each item, so that a batch can hold items of like length
    collate: Callable[[Sequence[int]], tuple[Any, ...]]  # item numbers -> the objective's arguments
    key: int  # changes with any change to the items

    def batches(self, size: int, rng: np.random.Generator) -> list[list[int]]:
        order, batches = rng.permutation(len(self.lengths)).tolist(), []
        for start in range(0, len(order), size * BATCHES_SORTED_TOGETHER):
            pool = sorted(order[start : start + size * BATCHES_SORTED_TOGETHER], key=self.lengths.__getitem__)
            batches += [part.tolist() for part in np.array_split(pool, math.ceil(len(pool) / size))]
        return [batches[index] for index in rng.permutation(len(batches))]


@dataclass
class TrainingState:
    """How far a run has got. It is saved in checkpoints, and `fit` returns the final one."""

    planned_steps: int
    device: str
    steps: int = 0
    kept_step: int = 0
    best_loss: float = math.inf
    misses: int = 0  # validations since the best one
    seconds: float = 0


def fit(
    objective: nn.Module,
    train: Data,
    valid: Data,
    settings: Settings,
    accelerator: Accelerator,
    pretrained: Sequence[nn.Parameter] = (),
    clipped_apart: Sequence[nn.Parameter] = (),
) -> TrainingState:
    """Minimise what `objective` returns, and leave it on the CPU with the weights that validated best.

    Every step's batch and random draws follow from the seed and the step's number, so a resumed run ends
    where an unbroken one would.
    """
    plan = settings.training
    planned = max(plan.min_steps, math.ceil(plan.epochs * len(train.lengths) / plan.batch_size))
    checkpoint = _Checkpoint(objective, (train.key, valid.key, settings), accelerator)
    optimizers = build_optimizers(objective.to(accelerator.device), pretrained, plan)
    rates = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
    running = accelerator.prepare(objective)
    state, best = checkpoint.restore(optimizers) or (TrainingState(planned, accelerator.device.type), None)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    apart = set(clipped_apart)
    together = [parameter for parameter in objective.parameters() if parameter not in apart]
    epochs = (train.batches(plan.batch_size, generator(settings.seed, epoch)) for epoch in itertools.count())
    batches = itertools.islice(itertools.chain.from_iterable(epochs), state.steps, planned)
    checks = {round(planned * (index + 1) / plan.checks) for index in range(plan.checks)}
    started, saved_at = time.monotonic() - state.seconds, time.monotonic()
    running.train()
    for batch in track(batches, "Training", planned - state.steps):
        torch.manual_seed(stable_hash(settings.seed, state.steps, accelerator.process_index))
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate * _schedule(state.steps, planned)
        accelerator.backward(_share_of_loss(running, train, batch, accelerator))
        for parameters in filter(None, (together, clipped_apart)):
            nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        for optimizer in optimizers:
            with accelerator.autocast():  # Muon's matrix products use mixed precision too.
                optimizer.step()
            optimizer.zero_grad()
        state.steps += 1
        if state.steps in checks and valid.lengths:
            loss = _validate(objective, valid, plan.batch_size, accelerator)
            log.debug("Step %d: validation loss %.4f", state.steps, loss)
            state.misses += 1
            if loss < state.best_loss:
                state.best_loss, state.kept_step, state.misses = loss, state.steps, 0
                best = copy.deepcopy(objective.state_dict())
        state.seconds = time.monotonic() - started
        if state.misses >= plan.patience:
            break
        if time.monotonic() - saved_at >= plan.checkpoint_seconds:
            checkpoint.save(optimizers, state, best)
            saved_at = time.monotonic()
    checkpoint.discard()
    objective.load_state_dict(best or objective.state_dict())
    accelerator.unwrap_model(running, keep_fp32_wrapper=False).cpu().eval()
    if not all(parameter.isfinite().all() for parameter in objective.parameters()):
        raise EarwiseError("Training diverged. Lower training.learning_rate.")
    state.kept_step = state.kept_step or state.steps
    return state


def pad(clips: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Clips [time, width] -> frames [batch, time, width] and their mask."""
    lengths = torch.tensor([len(clip) for clip in clips])
    # Kernels are compiled for each shape, so there should be few shapes.
    frames = torch.zeros(len(clips), math.ceil(lengths.max() / 8) * 8, clips[0].shape[1])
    for row, clip in zip(frames, clips, strict=True):
        row[: len(clip)] = clip
    return frames, torch.arange(frames.shape[1]) < lengths[:, None]


class _Checkpoint:
    """A cache entry keyed by the run's data, settings and first weights, so only that run resumes from it."""

    def __init__(self, objective: nn.Module, key: object, accelerator: Accelerator) -> None:
        first = b"".join(p.detach().flatten()[:8].numpy().tobytes() for p in objective.parameters())
        self.objective, self.accelerator, self.key = objective, accelerator, ("checkpoint", key, first)

    def restore(self, optimizers: list[Optimizer]) -> tuple[TrainingState, dict[str, Tensor] | None] | None:
        path = Cache().path(self.key)
        is_here = self.accelerator.is_main_process and path.is_file()
        [saved] = broadcast_object_list([torch.load(path, "cpu", weights_only=True) if is_here else None])
        if saved is None:
            return None
        self.objective.load_state_dict(saved["weights"])
        for optimizer, optimizer_state in zip(optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer_state)
        log.info("Resuming an interrupted run at step %d.", saved["outcome"]["steps"])
        return TrainingState(**saved["outcome"]), saved["best"]

    def save(self, optimizers: list[Optimizer], state: TrainingState, best: dict[str, Tensor] | None) -> None:
        if self.accelerator.is_main_process:
            optimizer_states = [optimizer.state_dict() for optimizer in optimizers]
            saved = {"weights": self.objective.state_dict(), "optimizers": optimizer_states}
            # Serialise in memory, because torch.save's error would not say that the disk is full.
            torch.save(saved | {"outcome": vars(state), "best": best}, content := io.BytesIO())
            Cache().put(self.key, lambda path: path.write_bytes(content.getbuffer()))

    def discard(self) -> None:
        Cache().path(self.key).unlink(missing_ok=True)


def _share_of_loss(objective: nn.Module, data: Data, batch: list[int], accelerator: Accelerator) -> Tensor:
    """Each process takes a part of the batch. The mean of their results is the loss of the whole."""
    share = batch[accelerator.process_index :: accelerator.num_processes]
    loss = objective(*send_to_device(data.collate(share or batch[:1]), accelerator.device))
    return loss * (len(share) * accelerator.num_processes / len(batch))


def _schedule(step: int, planned: int) -> float:
    return min((step + 1) / (WARM_UP * planned), (planned - step) / (0.7 * planned), 1)


@torch.no_grad()
def _validate(objective: nn.Module, valid: Data, batch_size: int, accelerator: Accelerator) -> float:
    objective.eval()
    batches = valid.batches(batch_size, generator("validation"))
    total = torch.stack(
        [len(batch) * _share_of_loss(objective, valid, batch, accelerator) for batch in batches]
    )
    objective.train()
    return float(accelerator.reduce(total.sum(), "mean")) / len(valid.lengths)
