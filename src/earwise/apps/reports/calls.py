"""The figures of reports on calls."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import numpy as np

from earwise.apps.batch.jobs import Origin, Prediction
from earwise.apps.reports.attachments import zipped_csv
from earwise.apps.reports.commands import CLIPS_SHOWN, CONFUSIONS_SHOWN, THRESHOLDS
from earwise.audio.segments import Segment
from earwise.conversations.evaluate import ActScores, macro_f1, micro_f1, table
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, Turn
from earwise.core.labels import fold

TIMELINES_SHOWN, TIMELINE_TURNS = 40, 4_000  # The second is for all timelines together.
ROWS_SHOWN, SPEAKERS_SHOWN = 500, 6
PREDICTIONS_TEMPLATE, SCORES_TEMPLATE = "calls.html", "call-scores.html"


@dataclass(frozen=True)
class Timeline:
    name: str
    audio: Sequence[str | Segment]  # what its player plays
    length: float  # in seconds, or in turns where they have no times in one recording
    is_timed: bool
    lanes: dict[str, list[tuple[float, float, Turn]]]


class Totals:
    """Totals over calls, gathered as they come."""

    def __init__(self, acts: Sequence[str]) -> None:
        self.acts, self.turns, self.seconds = list(acts), 0, 0.0
        self.rows: list[list[Any]] = []  # a call's name, its turns, and its count of each act
        self.by_speaker: dict[str, Counter[str]] = defaultdict(Counter)
        self.timelines: list[Timeline] = []
        self._drawn_turns = 0

    @classmethod
    def of(cls, model: ConversationModel) -> "Totals":
        return cls(model.acts)

    def add(self, prediction: Prediction) -> None:
        call = cast(Call, prediction.result)
        name, counts = prediction.conversation or prediction.path, Counter[str]()
        for turn in call.turns:
            counts.update(turn.acts)
            self.by_speaker[turn.speaker or ""].update(turn.acts)
            self.seconds += turn.end - (turn.start or 0) if turn.end else 0
        self.turns += len(call.turns)
        self.rows.append([name, len(call.turns), *(counts[act] for act in self.acts)])
        if (
            len(self.timelines) < TIMELINES_SHOWN
            and 0 < len(call.turns) <= TIMELINE_TURNS - self._drawn_turns
        ):
            self._drawn_turns += len(call.turns)
            self.timelines.append(_timeline(name, call, prediction))

    @property
    def speakers(self) -> list[str]:
        """Where they are few enough to be roles."""
        return sorted(filter(None, self.by_speaker)) if len(self.by_speaker) <= SPEAKERS_SHOWN else []

    def by_act(self) -> list[tuple[str, int, int]]:
        """Each act, its turns and its calls, the commonest first."""
        counts = np.array([row[2:] for row in self.rows], int).reshape(-1, len(self.acts))
        totals = zip(self.acts, counts.sum(axis=0).tolist(), (counts > 0).sum(axis=0).tolist(), strict=True)
        return sorted(totals, key=lambda total: -total[1])

    def shown_rows(self) -> list[list[Any]]:
        return self.rows[:ROWS_SHOWN]

    def all_rows(self) -> str:
        return zipped_csv("acts-per-call.csv", [["call", "turns", *self.acts], *self.rows])


def _timeline(name: str, call: Call, prediction: Prediction) -> Timeline:
    is_timed, lanes = all(turn.end for turn in call.turns), defaultdict(list)
    for number, turn in enumerate(call.turns):
        start, end = (turn.start or 0, turn.end or 0) if is_timed else (number, number + 0.9)
        lanes[turn.speaker or ""].append((start, end, turn))
    length = max(end for lane in lanes.values() for _, end, _ in lane)
    # Of a table's call only the turns are played, since its files may hold other calls too.
    turns = [
        Segment(turn.start, turn.end, channel=origin.channel, audio=origin.path)
        for turn, origin in zip(call.turns, prediction.origins, strict=False)
        if is_timed and origin.path
    ]
    return Timeline(name, prediction.recordings or turns, length, is_timed, dict(sorted(lanes.items())))


def has_results(scores: ActScores) -> bool:
    return any(call.turns for _, call in scores.predictions)


def analysis(scores: ActScores) -> dict[str, Any]:
    known = next((list(call.turns[0].scores) for _, call in scores.predictions if call.turns), [])
    acts = list({fold(act): act for act in [*scores.acts, *known]}.values())
    totals, columns, pairs = Totals(known), {fold(act): index for index, act in enumerate(acts)}, []
    for labelled, call in scores.predictions:
        if call.turns:
            totals.add(Prediction(labelled.name, call, origins=tuple(map(Origin.of, labelled.turns))))
        found = call.turns or [Turn(None, None, None, [], {})] * len(labelled.turns)
        pairs += [
            (label, turn) for label, turn in zip(labelled.turns, found, strict=True) if label.acts is not None
        ]
    truth, given = (
        table([label.acts or () for label, _ in pairs], acts),
        table([t.acts for _, t in pairs], acts),
    )
    chances, positions = np.full(truth.shape, -1.0), [columns[fold(act)] for act in known]
    for row, (_, turn) in zip(chances, pairs, strict=True):
        row[positions] = list(turn.scores.values()) or -1
    missed, extra, names = truth & ~given, given & ~truth, np.array([*acts, "–"])
    confusions: Counter[tuple[str, str]] = Counter()
    wrong = np.flatnonzero((missed | extra).any(axis=1))
    for row in wrong:
        sides = (
            names[np.flatnonzero(side[row]) if side[row].any() else [-1]].tolist() for side in (missed, extra)
        )
        confusions.update(product(*sides))
    harm = (np.abs(truth - chances.clip(0)) * (missed | extra)).sum(axis=1)
    return {
        "totals": totals,
        "curves": {
            title: np.array([figure(truth, chances >= threshold) for threshold in THRESHOLDS])
            for title, figure in (("Micro-F1", micro_f1), ("Macro-F1", macro_f1))
        },
        "confusions": confusions.most_common(CONFUSIONS_SHOWN),
        "worst": [pairs[row] for row in heapq.nlargest(CLIPS_SHOWN, wrong, key=harm.__getitem__)],
    }
