"""One clip as a report on commands shows it: masked, and with what is wrong in it marked."""

from dataclasses import dataclass
from typing import NamedTuple

from earwise.apps.reports.masking import MASK, Masker
from earwise.apps.reports.players import IS_MASKED, Sound
from earwise.commands.results import Command
from earwise.core.labels import NO_INTENT, RESPONSE_SLOT, Meaning, Value, fold


class Part(NamedTuple):
    """The intent, which has no slot name, or one slot. A value of None is a slot that the answer lacks."""

    slot: str | None
    value: str | None
    is_wrong: bool


@dataclass(frozen=True)
class ClipRow:
    name: str
    result: Command
    label: list[Part]
    answer: list[Part]  # or the closest meaning, if the clip was not understood
    heard: str
    sound: Sound


def closest(result: Command) -> Meaning | None:
    best = result if result.understood else next(iter(result.alternatives), None)
    return Meaning(best.intent or NO_INTENT, best.slots) if best else None


def shown_values(slots: dict[str, Value], masker: Masker) -> dict[str, str]:
    """A number may be spread over several slots, so they are masked together."""
    return dict(zip(slots, masker.turns([str(value) for value in slots.values()]), strict=True))


def slot_title(slot: str) -> str:
    return "response" if slot == RESPONSE_SLOT else slot


def clip_row(
    name: str, result: Command, sound: Sound, masker: Masker, truth: Meaning | None = None
) -> ClipRow:
    found, heard = closest(result), masker.text(result.text or "")
    label = _parts(truth, found, masker) if truth else []
    answer = _parts(found, truth, masker) if found else []
    if truth and found and truth.key[0] == found.key[0]:
        lacking = [slot for slot in truth.slots if fold(slot) not in map(fold, found.slots)]
        answer += [Part(slot_title(slot), None, True) for slot in lacking]
    if any(MASK in (text or "") for text in [heard, *(part.value for part in label + answer)]):
        sound = Sound(absence=IS_MASKED)
    return ClipRow(name, result, label, answer, heard, sound)


def _parts(meaning: Meaning, other: Meaning | None, masker: Masker) -> list[Part]:
    """The parts of a meaning, of which those are wrong that the other meaning does not share."""
    intent, slots = (other or meaning).key
    parts = [Part(None, meaning.intent, meaning.key[0] != intent)] if meaning.intent else []
    for slot, value in shown_values(meaning.slots, masker).items():
        parts.append(Part(slot_title(slot), value, (fold(slot), fold(meaning.slots[slot])) not in slots))
    return parts
