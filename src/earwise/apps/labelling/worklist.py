"""The rows of one version of a table: which are labelled, what a model suggests, and which comes next."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import TypeAdapter

from earwise.api.loading import Model
from earwise.apps.labelling.labels import Kind, Label, Suggestion
from earwise.apps.labelling.table_file import TableFile
from earwise.apps.stamps import stamp
from earwise.core.cache import Cache
from earwise.core.errors import EarwiseError
from earwise.core.labels import fold
from earwise.core.seeding import stable_hash
from earwise.data.sources import table
from earwise.data.sources.table import Row

Queue = Literal["unlabelled", "in-order", "labelled"]

REVISION = 1  # of the suggestions in the cache
PATIENCE_SECONDS = 10  # A table that can be ranked within this time is, before its first row is given.
_IDENTIFYING = ("conversation", "speaker", "path", "channel", "start", "end", "text")
_SUGGESTIONS = TypeAdapter(list[Suggestion])
_folded = lru_cache(1_024)(fold)


class Worklist:
    """A row is known by its index here, and to the page by an id that outlasts edits to other rows."""

    def __init__(self, file: TableFile, kind: Kind, model: Model | None) -> None:
        self.file, self.kind, self.rows = file, kind, file.table.rows
        self.groups: dict[str, list[int]] = {}
        for index, row in enumerate(self.rows):
            self.groups.setdefault(self._group_name(row), []).append(index)
        self.is_labelled = np.array([kind.label(row) is not None for row in self.rows])
        self.ranked_groups, self.first_failure, self.failures = 0, "", 0
        self._sureness = np.full(len(self.rows), np.inf)  # What the model has not heard comes last.
        self._is_disputed = np.zeros(len(self.rows), bool)  # The label is not the model's suggestion.
        self._maker = model and stable_hash(
            REVISION, model.folder.fingerprint, model.thresholds, kind.label_columns
        )
        self._cache, self._is_closed, self._begun = Cache(), False, time.monotonic()
        self._ranking = threading.Thread(target=self._rank, daemon=True)
        if model:
            self._ranking.start()

    def close(self) -> None:
        self._is_closed = True
        self.file.close()

    def wait_for_ranking(self, seconds: float | None = None) -> None:
        if self._ranking.is_alive():
            self._ranking.join(seconds)

    def wait_if_ranking_is_brief(self) -> None:
        """The first tenth of the patience shows whether the rest would be enough."""
        self.wait_for_ranking(max(self._begun + PATIENCE_SECONDS / 10 - time.monotonic(), 0))
        if len(self.groups) < 10 or self.ranked_groups >= len(self.groups) / 10:
            self.wait_for_ranking(max(self._begun + PATIENCE_SECONDS - time.monotonic(), 0))

    def id_of(self, index: int) -> str:
        name = self._group_name(self.rows[index])
        return f"{self.groups[name].index(index)}:{self._digest(index)}:{name}"

    def find(self, id: str) -> int | None:
        """None if the row has gone, or has moved among others just like it."""
        position, _, rest = id.partition(":")
        digest, _, name = rest.partition(":")
        group = self.groups.get(name, [])
        with suppress(ValueError, IndexError):
            if self._digest(group[int(position)]) == digest:
                return group[int(position)]
        alike = [index for index in group if self._digest(index) == digest]
        return alike[0] if len(alike) == 1 else None

    def next(self, queue: Queue, passed: Collection[str]) -> int | None:
        """Labelled rows start with those that the model disputes most, and others with the least sure."""
        is_wanted = self.is_labelled.copy() if queue == "labelled" else ~self.is_labelled
        is_wanted[[index for index in map(self.find, passed) if index is not None]] = False
        if not len(wanted := np.flatnonzero(is_wanted)):
            return None
        if queue == "in-order":
            return next(index for index in self.group_of(int(wanted[0])) if is_wanted[index])
        sureness = self._sureness[wanted]
        return int(wanted[np.where(self._is_disputed[wanted], -1 - sureness, sureness).argmin()])

    def group_of(self, index: int) -> list[int]:
        """The rows of its call, in the order in which they were spoken."""
        group = self.groups[self._group_name(self.rows[index])]
        indexes = {id(self.rows[member]): member for member in group}
        return [indexes[id(row)] for row in self.kind.in_order([self.rows[member] for member in group])]

    def write(self, index: int, label: Label | None) -> None:
        row = self.rows[index]
        self.file.write(row, self.kind.cells(row, label))
        self.is_labelled[index], self._is_disputed[index] = label is not None, False
        with suppress(EarwiseError):
            self.suggestions(index, may_predict=False)

    def suggestions(self, index: int, may_predict: bool) -> dict[int, Suggestion]:
        """For the rows of its group, by index. The cache keeps them, and the table never does."""
        if not self._maker:
            return {}
        group = self.groups[self._group_name(self.rows[index])]
        rows = [self.rows[member] for member in group]
        files = (
            table.located(self.file.path.parent, path) for path in sorted({r["path"] for r in rows} - {""})
        )
        stamps = [file and stamp(file) for file in files]
        key = "suggestions", self._maker, stamps, list(map(_identity, rows))
        if self._cache.has(key):
            found = _SUGGESTIONS.validate_json(self._cache.path(key).read_bytes())
        elif may_predict:
            ordered = self.kind.in_order(rows)
            by_row = dict(zip(map(id, ordered), self.kind.suggest(ordered), strict=True))
            found = [by_row[id(row)] for row in rows]
            self._cache.put(key, lambda path: path.write_bytes(_SUGGESTIONS.dump_json(found)))
        else:
            return {}
        self._sureness[group] = [suggestion.sureness for suggestion in found]
        for member, suggestion in zip(group, found, strict=True):
            label = self.kind.label(self.rows[member])
            self._is_disputed[member] = label is not None and label.key != suggestion.label.key
        return dict(zip(group, found, strict=True))

    def _rank(self) -> None:
        """What is in the cache comes first, then the groups that have unlabelled rows."""
        todo = sorted(self.groups.values(), key=lambda group: bool(self.is_labelled[group].all()))
        for may_predict in (False, True):
            remaining = []
            for group in todo:
                if self._is_closed:
                    return
                try:
                    if not self.suggestions(group[0], may_predict):
                        remaining.append(group)
                        continue
                except (EarwiseError, OSError) as error:
                    self.first_failure, self.failures = self.first_failure or str(error), self.failures + 1
                self.ranked_groups += 1
            todo = remaining

    def _group_name(self, row: Row) -> str:
        return _folded(row[self.kind.group_column])

    def _digest(self, index: int) -> str:
        return f"{stable_hash(_identity(self.rows[index])):x}"


def _identity(row: Row) -> list[str | None]:
    return list(map(row.cells.get, _IDENTIFYING))
