"""One confidence from all the evidence for a meaning, whether the model was built or trained."""

from dataclasses import dataclass

import numpy as np

from earwise.engine.description import Verdict


@dataclass(frozen=True)
class Recognised:
    """How the recogniser rates a sentence of the grammar. Arrays have an entry for each token, and for the end."""

    log_probs: np.ndarray
    best_log_probs: np.ndarray  # of the token that it would have chosen freely
    noisiness: float  # of the clip, from 0 to 1


def fitted_for(layout: object) -> Verdict:
    return Verdict(bias=0, weights={})


def features(recognised: Recognised) -> dict[str, float]:
    log_probs = recognised.log_probs
    return {"log_prob": float(log_probs.sum())}


def confidence(verdict: Verdict, recognised: Recognised | None, slot_log_odds: float | None) -> float:
    if recognised is None:
        assert slot_log_odds is not None
        return sigmoid(slot_log_odds)
    return sigmoid(4 + features(recognised)["log_prob"])


def sigmoid(log_odds: float) -> float:
    return float(0.5 + 0.5 * np.tanh(log_odds / 2))
