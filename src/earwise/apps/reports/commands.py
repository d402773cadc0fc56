"""The figures of a report on what a commands model predicted."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from earwise.apps.batch.jobs import Prediction
from earwise.apps.reports.clips import clip_row, closest, shown_values
from earwise.apps.reports.listings import Listing
from earwise.apps.reports.locations import Locations
from earwise.apps.reports.masking import Masker
from earwise.apps.reports.players import IS_LOST, Sound
from earwise.apps.reports.sweeps import sweep
from earwise.commands.model import CommandModel
from earwise.commands.results import Command
from earwise.core.labels import NO_INTENT

CLIPS_SHOWN, VALUES_SHOWN = 100, 50


class Totals:
    """Totals over predictions, gathered as they come."""

    template = "commands.html"

    def __init__(self, model: CommandModel, masker: Masker) -> None:
        self._thresholds, self._masker = model.thresholds, masker
        self._closest: list[tuple[str, float]] = []
        self._intents: Counter[str] = Counter()
        self._values: dict[str, Counter[str]] = defaultdict(Counter)
        self._unsure: list[tuple[float, int, str, Command]] = []

    def add(self, prediction: Prediction, number: int) -> None:
        result = cast(Command, prediction.result)
        self._closest.append(intent_and_score(result))
        if result.understood:
            self._intents[result.intent or "understood"] += 1
        for name, value in shown_values(result.slots, self._masker).items():
            self._values[name][value] += 1
        heapq.heappush(self._unsure, (-abs(result.confidence - 0.5), -number, prediction.path, result))
        if len(self._unsure) > CLIPS_SHOWN:
            heapq.heappop(self._unsure)

    def figures(self, locations: Locations) -> dict[str, Any]:
        intents, scores = [intent for intent, _ in self._closest], np.array([s for _, s in self._closest])
        least_sure = []
        for _, negated_number, path, result in sorted(self._unsure, reverse=True):
            file = locations.of(path, -negated_number)
            sound = Sound([file], is_checked=bool(result.text)) if file else Sound(absence=IS_LOST)
            name = self._masker.numbered_name(path, -negated_number)
            least_sure.append(clip_row(name, result, sound, self._masker))
        return {
            "clips": len(scores),
            "understood": self._intents.total(),
            "intents": _counted(self._intents, "intent"),
            "slots": {slot: _counted(counts, "value") for slot, counts in sorted(self._values.items())},
            "sweep": sweep(
                self._thresholds,
                intents,
                lambda limits: {"Understood": (scores >= limits).sum() / max(len(scores), 1)},
            ),
            "least_sure": Listing(least_sure, len(scores)),
        }


def intent_and_score(result: Command) -> tuple[str, float]:
    """Of the closest meaning. A clip that has none passes no threshold."""
    found = closest(result)
    return (found.intent, result.confidence) if found else (NO_INTENT, -1)


def _counted(counts: Counter[str], column: str) -> Listing[Sequence[object]]:
    return Listing.first(counts.most_common(), VALUES_SHOWN, f"{column}s.csv", [column, "predicted"])
