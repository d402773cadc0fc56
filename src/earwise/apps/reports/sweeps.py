"""Figures against the threshold, as they would be with `--threshold P` in place of the one in use."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earwise.engine.thresholds import Thresholds

STEPS = (0, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 1)

Shares = Mapping[str, float | None]  # by title; None where there is nothing to count


@dataclass(frozen=True)
class Sweep:
    thresholds: Thresholds
    rows: dict[float, Shares]  # the figures at each threshold
    in_use: Shares

    @property
    def own_options(self) -> list[str]:
        """The options of the labels that keep a threshold of their own."""
        named = self.thresholds.by_label.items()
        return [f"--threshold {shlex.quote(f'{label}={value}')}" for label, value in named]


def sweep(thresholds: Thresholds, labels: Sequence[str], figures: Callable[[np.ndarray], Shares]) -> Sweep:
    """`figures` is given the threshold of each of the labels."""

    def at(limits: Thresholds) -> Shares:
        return figures(np.array([limits.of(label) for label in labels], float))

    steps = sorted({*STEPS, thresholds.default})
    return Sweep(thresholds, {step: at(thresholds.changed(step, None)) for step in steps}, at(thresholds))
