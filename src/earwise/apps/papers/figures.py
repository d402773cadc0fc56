"""Figures as counts for each speaker or call, so that folds can be pooled and two rows compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

# Speaker or call -> column -> (numerator, denominator). A figure is the mean of its columns' ratios:
# an error rate has one column, and macro-F1 has one for each act.
Tally = dict[str, dict[str, tuple[int, int]]]

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    mean: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return f"{self.mean:+.2f}" + ("" if self.low is None else f" ({self.low:+.2f} to {self.high:+.2f})")


def tally(counts: Iterable[tuple[str, str, int, int]]) -> Tally:
    """Add up (group, column, numerator, denominator)."""
    found: Tally = {}
    for group, column, numerator, denominator in counts:
        before = found.setdefault(group, {}).get(column, (0, 0))
        found[group][column] = before[0] + int(numerator), before[1] + int(denominator)
    return found


def percent(counts: Tally) -> float | None:
    return float(_ratio(_as_array(counts).sum(axis=0))) if counts else None


def paired_difference(ours: Sequence[Tally], theirs: Sequence[Tally]) -> Difference:
    """The mean over seeds of ours minus theirs, with an interval for other seeds and other test groups.

    The variance is that of the mean over seeds plus the jackknife's over groups, and the degrees of freedom
    are Welch and Satterthwaite's. With one seed, the interval covers the choice of test groups alone.
    """
    by_seed, without_a_group = [], []
    for pair in zip(ours, theirs, strict=True):
        first, second = map(_as_array, pair)
        by_seed.append(_ratio(first.sum(axis=0)) - _ratio(second.sum(axis=0)))
        without_a_group.append(_ratio(first.sum(axis=0) - first) - _ratio(second.sum(axis=0) - second))
    mean, seeds, groups = float(np.mean(by_seed)), len(by_seed), len(ours[0])
    terms = []  # (variance, degrees of freedom)
    if seeds > 1:
        terms.append((np.var(by_seed, ddof=1) / seeds, seeds - 1))
    if groups > 1:
        terms.append((np.var(np.mean(without_a_group, axis=0)) * (groups - 1), groups - 1))
    if not (variance := sum(term for term, _ in terms)):
        return Difference(mean, None, None)
    freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)
    low, high = stats.t.interval(CONFIDENCE, freedom, mean, variance**0.5)
    return Difference(mean, float(low), float(high))


def _as_array(counts: Tally) -> np.ndarray:
    """[groups, columns, 2]"""
    columns = sorted(set().union(*counts.values()))
    return np.array([[counts[group].get(column, (0, 0)) for column in columns] for group in sorted(counts)])


def _ratio(totals: np.ndarray) -> np.ndarray:
    """[..., columns, 2] -> [...], in per cent. A column with nothing in it is left out of the mean."""
    ratios = totals[..., 0] / np.maximum(totals[..., 1], 1)
    return 100 * ratios.sum(axis=-1) / np.maximum(np.count_nonzero(totals[..., 1], axis=-1), 1)
