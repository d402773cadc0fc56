"""The labels of a recordings table, such as that of the clips that the server keeps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from earwise.apps.labelling.labels import Label, Names, Suggestion, tidied
from earwise.apps.server.kept_clips import NOT_SLOTS
from earwise.audio.segments import Segment
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command
from earwise.core.errors import SourceError
from earwise.core.labels import FREE_TEXT, RESPONSE_SLOT, distinct, fold
from earwise.data.sources import recordings
from earwise.data.sources.recordings import NOT_A_COMMAND
from earwise.data.sources.table import Row, Table

# Where a table has an intent column and the model has no intents, this marks a row as labelled.
ANY_COMMAND = "command"


class ClipLabels:
    """A row is labelled once it has an intent, since the server fills in the slots with its own guess.

    A table that has slots and no intent column stays so. Its rows are labelled once they have a slot.
    """

    group_column = "path"

    def __init__(
        self, table: Table, model: CommandModel | None, names: Names, slots: Sequence[str] | None
    ) -> None:
        self._table, self._model, self._names = table, model, names
        if slots is None:
            slots = _slots_of(model) if model else _likely_slots(table)
        self._slots = [table.columns.get(fold(name), name) for name in slots if fold(name) not in NOT_SLOTS]
        intents = [intent for intent in model.intents if intent] if model else []
        has_values = any(row[fold(name)] for name in self._slots for row in table.rows)
        self._has_intents = "intent" in table.columns or not (has_values or (model and not intents))
        self.label_columns = ["intent"] * self._has_intents + self._slots
        written = {row["intent"] for row in table.rows} - {""}
        names.add([*intents, *sorted(name for name in written if not recordings.marks_other_sounds(name))])

    def label(self, row: Row) -> Label | None:
        slots = {name: row[fold(name)] for name in self._slots}
        if not (row["intent"] if self._has_intents else any(slots.values())):
            return None
        if recordings.marks_other_sounds(row["intent"]):
            return self._no_command()
        return Label(intent=self._names.spelled(row["intent"]), slots=slots)

    def cells(self, row: Row, label: Label | None) -> dict[str, str]:
        if label is None:
            return {"intent": ""} if self._has_intents else dict.fromkeys(self._slots, "")
        cells = {name: tidied(label.slots[name]) for name in self._slots if name in label.slots}
        intent = self._names.spelled(tidied(label.intent))
        if not (intent if self._has_intents else any(cells.values())):
            raise SourceError(f"A label needs {'an intent' if self._has_intents else 'a slot with a value'}.")
        cells |= {"intent": intent} if self._has_intents else {}
        replace(row, cells=cells).check_labels(*cells)
        if self._has_intents and not recordings.marks_other_sounds(intent):
            self._names.add([intent])
        return cells

    def segment(self, row: Row) -> Segment:
        return Segment(audio=row.file(self._table.path.parent), text=row["text"] or None, place=row.place)

    def in_order(self, rows: Sequence[Row]) -> list[Row]:
        return list(rows)

    def suggest(self, rows: Sequence[Row]) -> list[Suggestion]:
        """A clip is as sure as its closest meaning, so those that were rejected come first."""
        assert self._model
        result = self._model.predict(rows[0].file(self._table.path.parent), transcribe=not rows[0]["text"])
        found: list[Command | Alternative] = [*[result] * result.understood, *result.alternatives]
        meanings = [(self._as_label(meaning), meaning.confidence) for meaning in found]
        is_command = result.understood or (meanings and not self._has_intents)
        label = meanings[0][0] if is_command else self._no_command()
        return [Suggestion(label, result.confidence, meanings=meanings, text=result.text)] * len(rows)

    def about(self) -> dict[str, Any]:
        known = {fold(slot.name): slot.values for slot in self._model.schema.slots[1:]} if self._model else {}
        slots = {}
        for name in self._slots:
            values = [*map(str, known.get(fold(name), [])), *{row[fold(name)] for row in self._table.rows}]
            slots[name] = sorted(value for value in distinct(values) if value not in ("", FREE_TEXT))
        return {"kind": "clips", "has_intents": self._has_intents, "slots": slots}

    def _as_label(self, found: Command | Alternative) -> Label:
        values = {fold(name): str(value) for name, value in found.slots.items()}
        values[RESPONSE_SLOT] = found.response or ""
        intent = (found.intent or ANY_COMMAND) if self._has_intents else ""
        return Label(intent=intent, slots={name: values.get(fold(name), "") for name in self._slots})

    def _no_command(self) -> Label:
        return Label(intent=NOT_A_COMMAND if self._has_intents else "")


def _slots_of(model: CommandModel) -> list[str]:
    return model.slots + [RESPONSE_SLOT] * (RESPONSE_SLOT in model.phrasebook.grammar.slots)


def _likely_slots(table: Table) -> list[str]:
    return [name for column, name in table.columns.items() if not recordings.identifies_rows(table, column)]
