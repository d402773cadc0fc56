"""One confidence from all the evidence for a meaning, whether the model was built or trained."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earwise.engine.description import RecogniserLayout, Verdict, WhisperLayout

FITTED = Path(__file__).with_name("verdicts.json")  # tools/fit_verdict.py makes it.


@dataclass(frozen=True)
class TokenScores:
    """How the recogniser rates a sentence. The arrays have an entry for each token, and one for the end."""

    log_probs: np.ndarray
    best_log_probs: np.ndarray  # of the token that it would have chosen freely


@dataclass(frozen=True)
class Evidence:
    tokens: TokenScores | None = None  # if the recogniser was asked
    slot_log_odds: float | None = None  # if there are slot decoders, and they were taught the meaning


def fitted_for(layout: RecogniserLayout) -> Verdict:
    is_adapted = isinstance(layout, WhisperLayout) and layout.is_adapted
    return Verdict(**json.loads(FITTED.read_bytes())["adapted-whisper" if is_adapted else layout.kind])


def features(tokens: TokenScores) -> dict[str, float]:
    return {"log_prob": float(tokens.log_probs.sum())}


def confidence(verdict: Verdict | None, evidence: Evidence) -> float:
    log_odds = evidence.slot_log_odds or 0.0
    if verdict and evidence.tokens:
        values = features(evidence.tokens)
        log_odds = verdict.bias + sum(weight * values[name] for name, weight in verdict.weights.items())
    return float(0.5 + 0.5 * np.tanh(log_odds / 2))
