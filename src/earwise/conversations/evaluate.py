"""Scores a conversations model on labelled calls."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call
from earwise.core.errors import AudioError, needs_extra, some
from earwise.core.labels import fold, loosely
from earwise.core.progress import track
from earwise.core.settings import for_scoring
from earwise.data.sources.turns import NO_REASON, LabelledCall

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ActScores:
    """Over the labelled turns. Macro-F1 is the mean over the acts in the labels or the predictions."""

    macro_f1: float
    micro_f1: float
    acts: dict[str, dict[str, float | None]]
    calls: int
    turns: int
    unlabelled_turns: int
    synthetic_voices: bool = False
    seen_in_training: int = 0
    reason_accuracy: float | None = None  # over the calls whose reason is labelled, if the model has reasons
    unreadable: list[str] = field(default_factory=list)
    predictions: list[tuple[LabelledCall, Call]] = field(default_factory=list, repr=False)  # for reports

    def to_dict(self) -> dict[str, Any]:
        figures = asdict(replace(self, predictions=[]))
        return {key: value for key, value in figures.items() if key != "predictions"}

    def headline(self) -> str:
        figures = f"micro-F1 {self.micro_f1:.3f}, macro-F1 {self.macro_f1:.3f}"
        unlabelled = f"; {self.unlabelled_turns} more turns are unlabelled" if self.unlabelled_turns else ""
        voices = " (synthetic voices)" * self.synthetic_voices
        reasons = "" if self.reason_accuracy is None else f"; {self.reason_accuracy:.1%} of reasons are right"
        return f"{figures} on {self.turns} turns of {self.calls} calls{voices}{unlabelled}{reasons}"


def table(turns: Sequence[Collection[str]], acts: Sequence[str]) -> np.ndarray:
    """Whether each turn has each act: [turns, acts]."""
    columns = [fold(act) for act in acts]
    rows = ({fold(act) for act in turn_acts} for turn_acts in turns)
    return np.array([[act in row for act in columns] for row in rows], bool).reshape(len(turns), len(acts))


def micro_f1(truth: np.ndarray, found: np.ndarray) -> float:
    return float(2 * (truth & found).sum() / max(truth.sum() + found.sum(), 1))


def macro_f1(truth: np.ndarray, found: np.ndarray) -> float:
    each = [micro_f1(*act) for act in zip(truth.T, found.T, strict=True) if np.any(act)]
    return sum(each) / max(len(each), 1)


def compare(
    labels: Sequence[Collection[str]], predictions: Sequence[Collection[str]], calls: int
) -> ActScores:
    names = sorted({fold(act): act for turn_acts in [*predictions, *labels] for act in turn_acts}.values())
    truth, found = table(labels, names), table(predictions, names)
    acts = {
        name: {
            "f1": micro_f1(want, got),
            "precision": float(want[got].mean()) if got.any() else None,
            "recall": float(got[want].mean()) if want.any() else None,
            "count": int(want.sum()),
        }
        for name, want, got in zip(names, truth.T, found.T, strict=True)
    }
    return ActScores(macro_f1(truth, found), micro_f1(truth, found), acts, calls, len(labels), 0)


def score(model: ConversationModel, calls: list[LabelledCall], warns: bool = True) -> ActScores:
    """A call that cannot be read is reported, and its turns count as having no acts."""
    heard = model.folder.trained_on()
    seen = sum(call.key in heard for call in calls)
    if warns:
        warn_of_unknown_acts(calls, model.acts)
        if seen:
            log.warning(
                "The model was trained on %d of these %d calls, so the scores flatter it.", seen, len(calls)
            )
    turns = [turn for call in calls for turn in call.turns]
    is_voiced = not model.tagger.reads and any(turn.audio is None for turn in turns)
    labels, predictions, unreadable, results = [], [], [], []
    for call in track(_completed(model, calls), "Scoring", len(calls)):
        try:
            result = model.predict(turns=call.turns, sample_rate=SAMPLE_RATE)
        except AudioError as error:
            log.warning("%s The call's turns count as having no acts.", error)
            unreadable.append(str(error))
            result = Call(None, [])
        results.append((call, result))
        found = [turn.acts for turn in result.turns] or [[] for _ in call.turns]
        labels += [turn.acts or () for turn in call.labelled]
        predictions += [acts for turn, acts in zip(call.turns, found, strict=True) if turn.acts is not None]
    reasons = [loosely(c.reason) == loosely(result.reason or NO_REASON) for c, result in results if c.reason]
    return replace(
        compare(labels, predictions, len(calls)),
        unlabelled_turns=len(turns) - len(labels),
        synthetic_voices=is_voiced,
        seen_in_training=seen,
        reason_accuracy=float(np.mean(reasons)) if reasons and model.reasons else None,
        unreadable=unreadable,
        predictions=results,
    )


def warn_of_unknown_acts(calls: list[LabelledCall], acts: Sequence[str]) -> None:
    known, places = {fold(act) for act in acts}, defaultdict(list)
    for turn in (turn for call in calls for turn in call.labelled):
        for act in turn.acts or ():
            if fold(act) not in known:
                places[act].append(turn.place)
    for act, act_places in places.items():
        log.warning("%s: training never saw the act '%s', so it counts as missed.", some(act_places, 3), act)


def _completed(model: ConversationModel, calls: list[LabelledCall]) -> list[LabelledCall]:
    """Speak the turns that a speech model cannot hear, or recognise those that a text model cannot read."""
    settings = for_scoring(model.folder.description.settings)
    turns = [turn for call in calls for turn in call.turns]
    if model.reads_text:
        lacking = any(turn.text is None or (settings.text.cascade and turn.audio) for turn in turns)
    else:
        lacking = not model.tagger.reads and any(turn.audio is None for turn in turns)
    if not lacking:
        return calls
    with needs_extra("train"):
        from earwise.conversations import completion
    if model.reads_text:
        return completion.with_text(calls, settings, settings.text.cascade)[0]
    return completion.with_audio(calls, settings)
