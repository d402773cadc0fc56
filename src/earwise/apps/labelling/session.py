"""A table that is open for labelling. It is the only store, and each label is in it before the reply."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from earwise.api.loading import Model, job_of
from earwise.apps.labelling.clips import ClipLabels
from earwise.apps.labelling.labels import Kind, Label, Names
from earwise.apps.labelling.table_file import TableFile
from earwise.apps.labelling.turns import TurnLabels
from earwise.apps.labelling.worklist import Queue, Worklist
from earwise.apps.server.service import Refusal
from earwise.audio.segments import Segment
from earwise.core import destinations
from earwise.core.errors import EarwiseError, SettingsError, SourceError
from earwise.core.labels import fold
from earwise.data.sources.table import Table

CONTEXT_TURNS = 30  # on either side of the one to label


class Session:
    """Safe to share between threads. It reads the table again whenever another program has changed it."""

    def __init__(
        self,
        path: Path,
        model: Model | None = None,
        names: Sequence[str] = (),
        slots: Sequence[str] | None = None,
    ) -> None:
        self.path, self._model, self._slots = path, model, slots
        self._names, self._lock = Names(), threading.RLock()
        self._names.add(names)
        self._worklist = self._read()

    def close(self) -> None:
        with self._lock:
            self._worklist.close()
        self._worklist.wait_for_ranking()

    def about(self) -> dict[str, Any]:
        with self._current() as worklist:
            model = self._model and self._model.folder.path.resolve().name
            return {"name": self.path.name, "model": model, **worklist.kind.about()}

    def next(self, queue: Queue, passed: Collection[str]) -> dict[str, Any]:
        with self._current() as worklist:
            if queue != "in-order":
                worklist.wait_if_ranking_is_brief()
            return self._reply(worklist, worklist.next(queue, passed))

    def item(self, id: str, may_predict: bool = False) -> dict[str, Any]:
        with self._current() as worklist:
            index = self._find(worklist, id)
        return self._reply(worklist, index, may_predict)  # Other requests go on while the model runs.

    def segment(self, id: str) -> Segment:
        with self._current() as worklist:
            return worklist.kind.segment(worklist.rows[self._find(worklist, id)])

    def save(self, id: str, label: Label | None, seen: Label | None) -> None:
        """`seen` is the label that the page showed. One that was given elsewhere since is never replaced."""
        with self._current() as worklist:
            index = self._find(worklist, id)
            present = worklist.kind.label(worklist.rows[index])
            if (present and present.key) not in (seen and seen.key, label and label.key):
                raise Refusal(409, "This row's label was changed elsewhere. To replace it, give yours again.")
            worklist.write(index, label)

    def labelled_rows(self) -> tuple[bytes, int]:
        """The table with only those, and their number."""
        with self._current() as worklist:
            rows = [
                row
                for row, is_labelled in zip(worklist.rows, worklist.is_labelled, strict=True)
                if is_labelled
            ]
            return worklist.file.with_only(rows), len(rows)

    @contextmanager
    def _current(self) -> Iterator[Worklist]:
        with self._lock:
            if self._worklist.file.is_outdated:
                outdated, self._worklist = self._worklist, self._read()
                outdated.close()
            yield self._worklist

    def _read(self) -> Worklist:
        file = TableFile(self.path)
        return Worklist(file, self._kind(file.table), self._model)

    def _kind(self, table: Table) -> Kind:
        has_scores = any(column.startswith(("score:", "check:")) for column in table.columns)
        if has_scores or {"understood", "confidence"} <= table.columns.keys():
            raise SourceError(
                f"{self.path} holds a model's predictions, which would pass for labels. In a copy, delete "
                "the columns of predictions and scores. Label that, with --model for suggestions."
            )
        job = "conversations" if "conversation" in table.columns else "commands"
        model: Any = self._model
        if model and job_of(model) != job:
            raise SettingsError(
                f"{self.path} holds {job}, and {model.folder.path} is a model of {job_of(model)}."
            )
        if job == "commands":
            return ClipLabels(table, model, self._names, self._slots)
        if self._slots is not None:
            raise SettingsError(
                f"--slots is for recordings of commands, and {self.path} holds conversations."
            )
        return TurnLabels(table, model, self._names)

    def _find(self, worklist: Worklist, id: str) -> int:
        if (index := worklist.find(id)) is None:
            raise Refusal(410, f"That row of {self.path.name} was edited or removed, and is left as it is.")
        return index

    def _reply(self, worklist: Worklist, index: int | None, may_predict: bool = False) -> dict[str, Any]:
        progress = {
            "rows": len(worklist.rows),
            "labelled": int(worklist.is_labelled.sum()),
            "groups": len(worklist.groups),
            "ranked_groups": worklist.ranked_groups,
            "failures": worklist.failures,
            "first_failure": worklist.first_failure,
        }
        item = None if index is None else _item(worklist, index, may_predict)
        return {"progress": progress, "names": list(self._names), "item": item}


def _item(worklist: Worklist, index: int, may_predict: bool) -> dict[str, Any]:
    row, group = worklist.rows[index], worklist.group_of(index)
    suggestions, problem = {}, None
    try:
        suggestions = worklist.suggestions(index, may_predict)
    except EarwiseError as error:
        problem = f"There is no suggestion. {error}"

    def described(number: int) -> dict[str, Any]:
        other, suggestion = worklist.rows[group[number]], suggestions.get(group[number])
        try:
            segment, fault = worklist.kind.segment(other), None
        except SourceError as error:
            segment, fault = Segment(), str(error)
        return {
            "id": worklist.id_of(group[number]),
            "number": number + 1,
            "speaker": other["speaker"] or None,
            "start": segment.start,
            "end": segment.end,
            "text": other["text"] or (suggestion and suggestion.text),
            "has_sound": segment.audio is not None,
            "label": worklist.kind.label(other),
            "problem": fault,
        }

    number = group.index(index)
    context = range(max(number - CONTEXT_TURNS, 0), min(number + CONTEXT_TURNS + 1, len(group)))
    item = described(number)
    return item | {
        "title": row[worklist.kind.group_column],
        "cells": {name: row[fold(name)] for name in worklist.kind.label_columns},
        "notes": row["notes"],
        "suggestion": suggestions.get(index),
        "problem": item["problem"] or problem,
        "context": list(map(described, context)),
    }


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two programs that each rewrite the table could undo each other's labels."""
    destinations.check_file(path)
    target = path.resolve()
    try:
        with FileLock(target.with_name(f".{target.name}.lock"), blocking=False):
            yield
    except Timeout:
        raise SettingsError(f"{path} is being labelled already. Open that page in another tab.") from None
