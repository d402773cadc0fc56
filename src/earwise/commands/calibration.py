"""Fits the slot decoders' confidence on validation clips."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from earwise.commands.slot_decoders import log_odds
from earwise.engine.description import Calibration

PRIOR_WEIGHT = 2.0  # An L2 pull towards slope 1 and bias 0, for when validation has few errors.


def calibrate(log_probabilities: Sequence[float], correct: Sequence[bool]) -> Calibration:
    """Platt scaling, on the best meaning of each validation clip."""
    odds = np.array([log_odds(log_p) for log_p in log_probabilities])
    signs = np.where(correct, 1, -1)

    def cost(line: np.ndarray) -> float:
        slope, bias = line
        return np.logaddexp(0, -signs * (slope * odds + bias)).sum() + PRIOR_WEIGHT * (
            (slope - 1) ** 2 + bias**2
        )

    slope, bias = minimize(cost, [1.0, 0.0], bounds=[(0.2, 5), (-5, 5)]).x
    return Calibration(slope=slope, bias=bias)
