"""Labelled recordings of commands: a table, or a folder per intent."""

import difflib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earwise.audio.decoding import files_in
from earwise.core.errors import SourceError, choices, some
from earwise.core.labels import NO_INTENT, RESPONSE_SLOT, Meaning, Value, fold, letters, loosely
from earwise.data.sources.table import Row, Table, split_named, value_of
from earwise.grammar import responses
from earwise.grammar.combinations import Combination
from earwise.grammar.schema import Schema

log = logging.getLogger(__name__)

NOT_A_COMMAND = "not-a-command"  # as an intent or a folder name
_RESERVED = ("path", "intent", "text", "speaker", "split")
_ID_NAME = re.compile(
    r"(^|[\s_.-])(?i:id|idx|index|uuid)$|[a-z](Id|ID)$|^(?i:unnamed.*|notes|remarks|comments?|row|no\.?|#)$"
)


@dataclass(frozen=True)
class Recording:
    path: Path
    meaning: Meaning | None  # None for what is not a command
    source: Path  # the table or folder
    place: str  # where in it
    speaker: str | None = None
    split: str | None = None
    language: str | None = None


def from_table(
    table: Table, slots: Sequence[str] | None, known_slots: Sequence[str] | None
) -> list[Recording]:
    """The slot columns are `slots`, or else those of a model (`known_slots`), or else all but ids."""
    if slots is None and known_slots is not None:
        slots = _shared_with_model(table, known_slots)
    columns = _slot_columns(table, slots)
    log.info("%s: the slots are: %s.", table.path, some((table.columns[c] for c in columns), 64) or "none")
    if not columns and "intent" not in table.columns:
        raise SourceError(f"{table.path}: there is nothing to learn. Add an 'intent' column or slot columns.")
    return [
        Recording(
            row.file(table.path.parent),
            _meaning(row, table, columns),
            table.path,
            row.place,
            fold(row["speaker"]) or None,
            row.split(),
        )
        for row in table.rows
    ]


def from_folder(folder: Path) -> list[Recording]:
    """`intent/clip.wav`, or `train/intent/clip.wav` and `test/intent/clip.wav`."""
    paths = files_in(folder)
    if not paths:
        raise SourceError(f"{folder}: there are no audio files in it.")
    parts = [path.relative_to(folder).parts for path in paths]
    has_splits = all(len(names) > 2 and split_named(names[0]) for names in parts)
    recordings = []
    for path, names in zip(paths, parts, strict=True):
        if len(names) < 2:
            raise SourceError(
                f"{path}: it has no label. Put each recording in a subfolder named for its intent."
            )
        intent = names[has_splits].strip()
        meaning = None if marks_other_sounds(intent) else Meaning(intent)
        recordings.append(
            Recording(path, meaning, folder, str(folder), split=split_named(names[0]) if has_splits else None)
        )
    return _with_speakers_from_names(recordings)


def with_one_spelling(recordings: list[Recording]) -> list[Recording]:
    """Give labels that are only typed differently their most common spelling."""
    counts: dict[tuple[str, str], Counter[Value]] = defaultdict(Counter)
    for meaning in (recording.meaning for recording in recordings if recording.meaning):
        for name, value in [("", meaning.intent), *meaning.slots.items()]:
            counts[fold(name), loosely(value)][value] += 1

    def usual(name: str, value: Value) -> Value:
        spellings = counts[fold(name), loosely(value)]
        return min(spellings, key=lambda spelling: (isinstance(spelling, str), -spellings[spelling]))

    return _respelled(recordings, usual)


def spelled_as_in(schema: Schema, recordings: Sequence[Recording]) -> list[Recording]:
    """Give labels that are only typed differently the spelling of a model or a grammar."""
    slots = {fold(slot.name): slot for slot in schema.slots[1:]} | {"": schema.slots[0]}
    spellings = {(name, loosely(value)): value for name, slot in slots.items() for value in slot.values}

    def known(name: str, value: Value) -> Value:
        is_known = fold(name) in slots and slots[fold(name)].knows(value)
        return value if is_known else spellings.get((fold(name), loosely(value)), value)

    return _respelled(recordings, known)


def with_response(recording: Recording, allowed: list[tuple[str, Combination]]) -> Recording:
    """Where a grammar tells its sentences apart by their response, a recording to train on needs one too."""
    meaning = recording.meaning
    if meaning is None or meaning.response or recording.split == "test":
        return recording
    found = responses.possible(allowed, meaning)
    if len(found) > 1:
        raise SourceError(
            f"{recording.place}: '{meaning}' fits sentences with different responses: {some(found)}. "
            f"In a table, say which one was spoken in a column named {RESPONSE_SLOT}."
        )
    return replace(recording, meaning=meaning.with_response(found[0])) if found else recording


def _respelled(recordings: Sequence[Recording], spelling: Callable[[str, Value], Value]) -> list[Recording]:
    """`spelling` is given a slot's name, which is empty for the intent, and its value."""

    def respelled(meaning: Meaning) -> Meaning:
        slots = {name: spelling(name, value) for name, value in meaning.slots.items()}
        return Meaning(str(spelling("", meaning.intent)), slots)

    return [replace(r, meaning=respelled(r.meaning)) if r.meaning else r for r in recordings]


def marks_other_sounds(intent: str) -> bool:
    return letters(intent) == letters(NOT_A_COMMAND)


def _meaning(row: Row, table: Table, columns: list[str]) -> Meaning | None:
    if marks_other_sounds(row["intent"]):
        return None
    row.check_labels("intent", *columns)
    if "intent" in table.columns and not row["intent"]:
        raise SourceError(f"{row.place}: the intent is empty. For other sounds, write {NOT_A_COMMAND}.")
    slots = {
        table.columns[column]: value_of(table.plain_number(row, column)) for column in columns if row[column]
    }
    return Meaning(row["intent"] or NO_INTENT, slots)


def _slot_columns(table: Table, chosen: Sequence[str] | None) -> list[str]:
    free = [column for column in table.columns if column not in _RESERVED]
    if chosen is not None:
        for name in chosen:
            if fold(name) not in free:
                raise SourceError(f"{table.path}: '{name}' is not a slot column. {choices(name, free)}")
        return list(dict.fromkeys(fold(name) for name in chosen))
    if "intent" not in table.columns and (typo := difflib.get_close_matches("intent", free, cutoff=0.8)):
        raise SourceError(
            f"{table.path}: should the column '{typo[0]}' be 'intent'? If not, name it in --slots."
        )
    ids = [column for column in free if identifies_rows(table, column)]
    if ids:
        names = some(table.columns[column] for column in ids)
        log.info("%s: left out as ids or notes: %s. To choose the slots, use --slots.", table.path, names)
    return [column for column in free if column not in ids and any(row[column] for row in table.rows)]


def _shared_with_model(table: Table, known_slots: Sequence[str]) -> list[str]:
    known = [fold(name) for name in known_slots]
    others = [name for key, name in table.columns.items() if key not in (*_RESERVED, *known)]
    if others := [name for name in others if not identifies_rows(table, fold(name))]:
        log.warning("%s: the model has no slot %s, so that is not scored.", table.path, some(others))
    return [column for column in table.columns if column in known and column not in _RESERVED]


def identifies_rows(table: Table, column: str) -> bool:
    cells = [row[column] for row in table.rows]
    is_counter = len(cells) > 3 and cells in ([str(first + i) for i in range(len(cells))] for first in (0, 1))
    is_unique = len(cells) >= 20 and len(set(cells)) > 0.95 * len(cells)
    return bool(_ID_NAME.search(table.columns[column])) or is_counter or is_unique


def _with_speakers_from_names(recordings: list[Recording]) -> list[Recording]:
    """Take `anna_1.wav` as spoken by `anna`, where such prefixes recur from one intent to the next."""
    speakers = [re.split(r"[_-]", recording.path.stem)[0] for recording in recordings]
    folders = defaultdict(set)
    for speaker, recording in zip(speakers, recordings, strict=True):
        folders[speaker].add(recording.path.parent)
    recurring = sum(len(found) > 1 for found in folders.values())
    has_prefixes = all(speaker != r.path.stem for speaker, r in zip(speakers, recordings, strict=True))
    if not has_prefixes or recurring < max(3, len(folders) / 2):
        return recordings
    return [
        replace(recording, speaker=speaker) for speaker, recording in zip(speakers, recordings, strict=True)
    ]
