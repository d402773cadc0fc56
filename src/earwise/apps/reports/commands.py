"""The figures of reports on commands."""

import heapq
from collections import Counter, defaultdict
from typing import Any, cast

import numpy as np

from earwise.apps.batch.jobs import Prediction
from earwise.commands.evaluate import CommandScores, is_right
from earwise.commands.model import CommandModel
from earwise.commands.results import Command
from earwise.core.labels import NO_INTENT, Meaning, fold

THRESHOLDS = np.linspace(0, 1, 51)
CLIPS_SHOWN, CONFUSIONS_SHOWN = 100, 30
PREDICTIONS_TEMPLATE, SCORES_TEMPLATE = "commands.html", "command-scores.html"


def closest(result: Command) -> Meaning | None:
    best = result if result.understood else next(iter(result.alternatives), None)
    return Meaning(best.intent or NO_INTENT, best.slots) if best else None


def has_results(scores: CommandScores) -> bool:
    return len(scores.clips) > len(scores.unreadable)


def analysis(scores: CommandScores) -> dict[str, Any]:
    rows = [
        (clip.truth is not None, (found := closest(clip.result)) is not None, clip.result.confidence)
        + (bool(clip.truth and found and clip.truth.key == found.key),)
        for clip in scores.clips
    ]
    is_command, has_answer, confidence, is_same = np.array(rows).reshape(-1, 4).T
    accepted = (confidence >= THRESHOLDS[:, None]) * has_answer
    curves = {}
    if scores.commands:
        curves["Exactly right"] = accepted @ is_same / scores.commands
        curves["Misunderstood"] = accepted @ (is_command - is_same) / scores.commands
    if scores.not_commands:
        curves["Other sounds accepted"] = accepted @ (1 - is_command) / scores.not_commands
    wrong = [clip for clip in scores.clips if not is_right(clip.truth, clip.result)]
    # A confident wrong answer does the most harm, then a command that was not even close.
    wrong.sort(key=lambda clip: -clip.result.confidence if clip.result.understood else clip.result.confidence)
    confusions = Counter(pair for clip in wrong for pair in _confusions(clip.truth, clip.result))
    return {
        "curves": curves,
        "confusions": confusions.most_common(CONFUSIONS_SHOWN),
        "worst": [(clip, closest(clip.result)) for clip in wrong[:CLIPS_SHOWN]],
    }


def _confusions(truth: Meaning | None, result: Command) -> list[tuple[str, object, object]]:
    """Each is a slot, its label and the answer."""
    found = closest(result) if result.understood else None
    if not truth or not found or truth.key[0] != found.key[0]:
        return [
            (
                "intent",
                truth.intent if truth else "not a command",
                found.intent if found else "not understood",
            )
        ]
    want, got = ({fold(name): value for name, value in meaning.slots.items()} for meaning in (truth, found))
    spelled = {fold(name): name for name in [*truth.slots, *found.slots]}
    pairs = ((name, want.get(key, "–"), got.get(key, "–")) for key, name in spelled.items())
    return [(name, label, answer) for name, label, answer in pairs if fold(label) != fold(answer)]


class Totals:
    """Totals over predictions, gathered as they come."""

    def __init__(self) -> None:
        self.confidences: list[float] = []
        self.intents: Counter[str] = Counter()
        self.values: dict[str, Counter[object]] = defaultdict(Counter)
        self._unsure: list[tuple[float, int, str, Command]] = []

    @classmethod
    def of(cls, _: CommandModel) -> "Totals":
        return cls()

    def add(self, prediction: Prediction) -> None:
        result = cast(Command, prediction.result)
        self.confidences.append(result.confidence)
        if result.understood:
            self.intents[result.intent or "understood"] += 1
        for name, value in result.slots.items():
            self.values[name][value] += 1
        heapq.heappush(
            self._unsure, (-abs(result.confidence - 0.5), -len(self.confidences), prediction.path, result)
        )
        if len(self._unsure) > CLIPS_SHOWN:
            heapq.heappop(self._unsure)

    def least_sure(self) -> list[tuple[str, Command, Meaning | None]]:
        return [(path, result, closest(result)) for *_, path, result in sorted(self._unsure, reverse=True)]

    def curves(self) -> dict[str, np.ndarray]:
        under = np.searchsorted(np.sort(self.confidences), THRESHOLDS)
        return {"Understood": 1 - under / max(len(self.confidences), 1)}
