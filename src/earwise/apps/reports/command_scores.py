"""The figures of a report on how well a commands model does."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from earwise.apps.reports.clips import ClipRow, clip_row, closest, shown_values, slot_title
from earwise.apps.reports.commands import intent_and_score
from earwise.apps.reports.listings import (
    ERRORS_SHOWN,
    Confusion,
    Listing,
    confusion_listing,
    in_rotation,
    weakest_first,
)
from earwise.apps.reports.masking import Masker
from earwise.apps.reports.players import IS_MASKED, Sound
from earwise.apps.reports.sweeps import Sweep, sweep
from earwise.commands.evaluate import Clip, CommandScores, is_right
from earwise.commands.model import CommandModel
from earwise.core.labels import Meaning, fold

TEMPLATE = "command-scores.html"
NOT_A_COMMAND, NO_VALUE = "not a command", "(none)"


def has_results(scores: CommandScores) -> bool:
    return len(scores.clips) > len(scores.unreadable)


def analysis(scores: CommandScores, model: CommandModel, masker: Masker) -> dict[str, Any]:
    wrong = [clip for clip in scores.clips if not is_right(clip.truth, clip.result)]
    return {
        "slots": weakest_first(scores.slots, "accuracy", "precision"),
        "intents": weakest_first(scores.intents, "accuracy"),
        "sweep": _sweep(scores, model),
        "confusions": _confusions(scores.clips, wrong, masker),
        "worst": Listing([_row(clip, masker) for clip in _worst(scores.clips, wrong)], len(wrong)),
    }


def _sweep(scores: CommandScores, model: CommandModel) -> Sweep:
    answers = [intent_and_score(clip.result) for clip in scores.clips]
    confidence = np.array([score for _, score in answers])
    is_command = np.array([clip.truth is not None for clip in scores.clips], bool)
    is_same = np.array([_is_closest_right(clip) for clip in scores.clips], bool)

    def figures(limits: np.ndarray) -> dict[str, float]:
        accepted, shares = confidence >= limits, {}
        if scores.commands:
            shares["Exactly right"] = (accepted & is_same)[is_command].mean()
            shares["Misunderstood"] = (accepted & ~is_same)[is_command].mean()
            shares["Rejected"] = (~accepted)[is_command].mean()
        if scores.not_commands:
            shares["Other sounds accepted"] = accepted[~is_command].mean()
        return shares

    return sweep(model.thresholds, [intent for intent, _ in answers], figures)


def _is_closest_right(clip: Clip) -> bool:
    found = closest(clip.result)
    return bool(clip.truth and found and clip.truth.key == found.key)


def _intent(clip: Clip) -> str:
    return (clip.truth.intent or "a command") if clip.truth else NOT_A_COMMAND


def _worst(clips: list[Clip], wrong: list[Clip]) -> list[Clip]:
    """A confident wrong answer does the most harm, then a command that was not even close."""
    totals, groups = Counter(map(_intent, clips)), defaultdict(list)
    for clip in sorted(wrong, key=lambda c: c.result.confidence * (-1 if c.result.understood else 1)):
        groups[_intent(clip)].append(clip)
    weakest = sorted(groups, key=lambda intent: -len(groups[intent]) / totals[intent])
    return in_rotation(groups[intent] for intent in weakest)[:ERRORS_SHOWN]


def _row(clip: Clip, masker: Masker) -> ClipRow:
    if clip.synthesised:  # Its name is the sentence that was spoken.
        name = masker.text(clip.name)
        sound = Sound(synthesised=clip.synthesised, absence=IS_MASKED if name != clip.name else None)
    else:
        name, sound = masker.name(clip.name), Sound([clip.name], is_checked=bool(clip.result.text))
    return clip_row(name, clip.result, sound, masker, clip.truth)


def _confusions(clips: list[Clip], wrong: list[Clip], masker: Masker) -> Listing[Confusion]:
    intents = Counter(map(_intent, clips))
    times = Counter(confusion for clip in wrong for confusion in _confused(clip, masker))
    labels = [_by_folded_slot(clip.truth, masker) for clip in clips if clip.truth]
    labelled = Counter(
        (slot, fold(label.get(fold(slot), NO_VALUE)))
        for slot in {slot for slot, _, _ in times if slot}
        for label in labels
    )
    found = []  # A slot's confusions are one group, so that its many values cannot crowd out the rest.
    for (slot, label, answer), count in times.items():
        group, out_of = (slot, labelled[slot, fold(label)]) if slot else (label, intents[label])
        found.append((group, Confusion((slot_title(slot or "intent"), label, answer), count, out_of)))
    return confusion_listing(found, ["slot", "label", "answer"])


def _confused(clip: Clip, masker: Masker) -> Iterator[tuple[str | None, str, str]]:
    """Each is a slot, or None for the intent, with its label and the answer."""
    truth, found = clip.truth, closest(clip.result) if clip.result.understood else None
    if not truth or not found or truth.key[0] != found.key[0]:
        yield None, _intent(clip), (found.intent or "understood") if found else "not understood"
        return
    label, answer = _by_folded_slot(truth, masker), _by_folded_slot(found, masker)
    differing = {slot for slot, _ in truth.key[1] ^ found.key[1]}
    for key, slot in {fold(slot): slot for slot in [*truth.slots, *found.slots]}.items():
        if key in differing:
            yield slot, label.get(key, NO_VALUE), answer.get(key, NO_VALUE)


def _by_folded_slot(meaning: Meaning, masker: Masker) -> dict[str, str]:
    return {fold(slot): value for slot, value in shown_values(meaning.slots, masker).items()}
