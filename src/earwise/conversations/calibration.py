"""Fits a threshold for each act on validation calls."""

from collections.abc import Sequence

import numpy as np

from earwise.conversations.evaluate import macro_f1, micro_f1

FEWEST_EXAMPLES = 10  # An act with fewer examples keeps the default threshold.
WORTHWHILE_GAIN = 0.005


def tune_thresholds(
    scores: np.ndarray, truth: np.ndarray, calls: Sequence[str], default: float
) -> np.ndarray | None:
    """A threshold for each act, if those chosen on either half of the calls do better on the other half.

    `scores` and `truth` are [turns, acts], and `calls` names each turn's call.
    """
    candidates = np.array(sorted(np.arange(0.1, 0.85, 0.05).round(2), key=lambda value: abs(value - default)))

    def best(rows: np.ndarray) -> np.ndarray:
        found = scores[rows] >= candidates[:, None, None]
        f1 = (found & truth[rows]).sum(axis=1) / (found.sum(axis=1) + truth[rows].sum(axis=0)).clip(1)
        return np.where(truth[rows].sum(axis=0) >= FEWEST_EXAMPLES, candidates[f1.argmax(axis=0)], default)

    def quality(found: np.ndarray) -> float:
        return (macro_f1(truth, found) + micro_f1(truth, found)) / 2

    is_odd = np.unique(calls, return_inverse=True)[1] % 2 == 1
    crossed = scores >= np.where(is_odd[:, None], best(~is_odd), best(is_odd))
    helps = quality(crossed) > quality(scores >= default) + WORTHWHILE_GAIN
    return best(np.ones(len(scores), bool)) if helps else None
