"""One confidence from all the evidence for a meaning, whether the model was built or trained."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earwise.commands.transcript_match import TranscriptScores
from earwise.engine.description import RecogniserLayout, Verdict, WhisperLayout

FITTED = Path(__file__).with_name("verdicts.json")  # tools/fit_verdict.py makes it.
# The slot decoders learn from synthetic voices, so they can be far too sure of a real one.
SLOT_LOG_ODDS_RANGE = -10, 4
SHORTFALL_WEIGHT = 3  # in log-odds, for each unit by which the mean log-probability is under its threshold


@dataclass(frozen=True)
class TokenScores:
    """How the recogniser rates a sentence. The arrays have an entry for each token, and one for the end."""

    log_probs: np.ndarray
    best_log_probs: np.ndarray  # of the token that it would have chosen freely
    words: np.ndarray  # the number of the word that the token is a part of
    is_value: np.ndarray  # whether that word is from a list, and not the sentence's own
    log_share: float  # of the sentence's meaning, among those that the search found and their rivals


@dataclass(frozen=True)
class LetterScores:
    """How well the letter head agrees with a sentence."""

    frame_costs: np.ndarray
    written: int  # letters in the sentence
    heard: int  # letters that it would have spelled freely


@dataclass(frozen=True)
class Evidence:
    tokens: TokenScores | None = None  # if the recogniser was asked
    letters: LetterScores | None = None  # if that has a letter head
    slot_log_odds: float | None = None  # if there are slot decoders, and they were taught the meaning
    transcript: TranscriptScores | None = None  # if the recogniser is peaked


def fitted_for(layout: RecogniserLayout) -> Verdict:
    is_adapted = isinstance(layout, WhisperLayout) and layout.is_adapted
    return Verdict(**json.loads(FITTED.read_bytes())["adapted-whisper" if is_adapted else layout.kind])


def features(evidence: Evidence) -> dict[str, float]:
    """A near miss is right but for one word, so the worst token, word and frame count by themselves."""
    tokens, letters = evidence.tokens, evidence.letters
    assert tokens
    log_ratios = tokens.log_probs - tokens.best_log_probs
    values = {
        "mean_log_prob": tokens.log_probs.mean(),
        "worst_log_ratio": log_ratios.min(),
        "worst_word_log_prob": np.bincount(tokens.words, tokens.log_probs).min(),
        "worst_value_log_ratio": np.bincount(tokens.words, log_ratios * tokens.is_value).min(),
        "end_log_prob": tokens.log_probs[-1],
        "log_length": math.log(len(tokens.log_probs)),
        "log_share": tokens.log_share,
    }
    if letters:
        values |= {
            "cost_per_letter": letters.frame_costs.sum() / max(letters.written, 1),
            "worst_frame_cost": letters.frame_costs.max(),
            "inverse_letters_heard": 1 / (1 + letters.heard),
        }
    if transcript := evidence.transcript:
        mismatches = np.array([(0, 0), *transcript.mismatches])
        values |= {
            "letter_error_rate": min(mismatches.max(axis=1).sum() / max(transcript.written, 1), 1),
            "log_letters_left_out": math.log1p((mismatches[:, 0] - mismatches[:, 1]).max()),
        }
    return {name: float(value) for name, value in values.items()}


def confidence(verdict: Verdict | None, evidence: Evidence) -> float:
    log_odds = evidence.slot_log_odds or 0.0
    if verdict and evidence.tokens:
        values = features(evidence)
        log_odds = verdict.slot_weight * np.clip(log_odds, *SLOT_LOG_ODDS_RANGE)
        log_odds += verdict.bias + sum(weight * values[name] for name, weight in verdict.weights.items())
        if verdict.log_prob_threshold is not None:
            log_odds -= SHORTFALL_WEIGHT * max(verdict.log_prob_threshold - values["mean_log_prob"], 0)
    return float(0.5 + 0.5 * np.tanh(log_odds / 2))
