"""The figures of a report on how well a calls model does."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from earwise.apps.batch.jobs import Origin, Prediction
from earwise.apps.reports.calls import Totals
from earwise.apps.reports.listings import (
    ERRORS_SHOWN,
    Confusion,
    Listing,
    confusion_listing,
    in_rotation,
    weakest_first,
)
from earwise.apps.reports.locations import Locations
from earwise.apps.reports.masking import Masker
from earwise.apps.reports.sweeps import Shares, sweep
from earwise.apps.reports.timelines import ShownTurn, timeline
from earwise.conversations.evaluate import ActScores, macro_f1, micro_f1, table
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, Turn
from earwise.core.labels import fold
from earwise.data.sources.turns import LabelledCall

TEMPLATE = "call-scores.html"
NO_ACT = "(none)"


class WrongTurn(NamedTuple):
    place: str
    turn: ShownTurn
    label: list[tuple[str, float | None, bool]]  # each act, its score, and whether it is an error
    answer: list[tuple[str, float | None, bool]]


def has_results(scores: ActScores) -> bool:
    return any(call.turns for _, call in scores.predictions)


def analysis(scores: ActScores, model: ConversationModel, masker: Masker) -> dict[str, Any]:
    acts = list({fold(act): act for act in [*scores.acts, *model.acts]}.values())
    totals, places, labels, answers = Totals(model, masker), [], [], []
    for number, (labelled, call) in enumerate(scores.predictions, start=1):
        if call.turns:
            totals.add(_prediction(labelled, call), number)
        for index, (label, answer) in enumerate(zip(labelled.turns, _turns(labelled, call), strict=True)):
            if label.acts is not None:
                places.append((number, index))
                labels.append(label.acts)
                answers.append(answer)
    # Each is [labelled turns, acts]. The figures go through them act by act, hence the order in memory.
    truth, given = (np.asfortranarray(table(side, acts)) for side in (labels, [t.acts for t in answers]))
    chances = np.array([[turn.scores.get(act, -1) for turn in answers] for act in acts], float).T

    @cache
    def shown_turns(number: int) -> list[ShownTurn]:
        return timeline(_prediction(*scores.predictions[number - 1]), number, masker, Locations()).turns

    def wrong_turn(row: int) -> WrongTurn:
        (number, index), is_wrong = places[row], truth[row] ^ given[row]
        label, answer = (
            [
                (acts[act], answers[row].scores.get(acts[act]), is_wrong[act])
                for act in np.flatnonzero(side[row])
            ]
            for side in (truth, given)
        )
        place = masker.name(scores.predictions[number - 1][0].turns[index].place or "")
        return WrongTurn(place, shown_turns(number)[index], label, answer)

    predicted = dict(zip(map(fold, acts), given.sum(axis=0).tolist(), strict=True))
    figures = {act: row | {"predicted": predicted[fold(act)]} for act, row in scores.acts.items()}
    return totals.figures(Locations()) | {
        "act_figures": weakest_first(figures, "f1"),
        "sweep": sweep(model.thresholds, acts, lambda limits: _figures(truth, chances >= limits)),
        "confusions": _confusions(truth, given, acts),
        "worst": Listing(
            list(map(wrong_turn, _worst(truth, given, chances))), (truth ^ given).any(axis=1).sum()
        ),
    }


def _turns(labelled: LabelledCall, call: Call) -> list[Turn]:
    """The turns of a call that could not be read have no acts."""
    return call.turns or [Turn(turn.speaker, turn.start, turn.end, [], {}) for turn in labelled.turns]


def _prediction(labelled: LabelledCall, call: Call) -> Prediction:
    whole = call if call.turns else Call(None, _turns(labelled, call))
    return Prediction(labelled.name, whole, origins=tuple(map(Origin.of, labelled.turns)))


def _figures(truth: np.ndarray, found: np.ndarray) -> Shares:
    right, predicted, labelled = map(np.count_nonzero, (truth & found, found, truth))
    return {
        "Micro-F1": micro_f1(truth, found),
        "Macro-F1": macro_f1(truth, found),
        "Precision": right / predicted if predicted else None,
        "Recall": right / labelled if labelled else None,
    }


def _worst(truth: np.ndarray, given: np.ndarray, chances: np.ndarray) -> list[int]:
    """The rows of each act's most confident errors, starting with the weakest act's."""
    groups = []
    for act in sorted(range(truth.shape[1]), key=lambda act: micro_f1(truth[:, act], given[:, act])):
        rows = np.flatnonzero(truth[:, act] ^ given[:, act])
        harm = np.abs(truth[rows, act] - chances[rows, act].clip(0))
        groups.append(rows[np.argsort(-harm, kind="stable")[:ERRORS_SHOWN]].tolist())
    return list(dict.fromkeys(in_rotation(groups)))[:ERRORS_SHOWN]


def _confusions(truth: np.ndarray, given: np.ndarray, acts: list[str]) -> Listing[Confusion]:
    """A missed act is counted out of its labels, and an act that replaces none out of its predictions."""
    missed, extra = (np.column_stack([side, ~side.any(axis=1)]) for side in (truth & ~given, given & ~truth))
    times = missed.T.astype(float) @ extra  # [missed act or none, extra act or none]
    times[-1, -1] = 0
    names, labelled, predicted = [*acts, NO_ACT], truth.sum(axis=0), given.sum(axis=0)
    found = []
    for lost, added in zip(*times.nonzero(), strict=True):
        act, out_of = (lost, labelled[lost]) if lost < len(acts) else (added, predicted[added])
        found.append((act, Confusion((names[lost], names[added]), int(times[lost, added]), int(out_of))))
    return confusion_listing(found, ["missed", "given instead"])
