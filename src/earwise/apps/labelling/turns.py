"""The labels of a turns table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from earwise.apps.labelling.labels import Label, Names, Suggestion, tidied
from earwise.audio.segments import Segment
from earwise.conversations.model import ConversationModel
from earwise.core.errors import SourceError
from earwise.data.sources import turns
from earwise.data.sources.table import Row, Table
from earwise.data.sources.turns import NO_ACT


class TurnLabels:
    group_column = "conversation"
    label_columns = ["acts"]

    def __init__(self, table: Table, model: ConversationModel | None, names: Names) -> None:
        turns._check_columns(table)
        self._table, self._model, self._names = table, model, names
        self._parsed = cache(self._parse)
        written = {act for cell in {row["acts"] for row in table.rows} for act in turns.named_acts(cell)}
        names.add([*(model.acts if model else []), *sorted(written)])

    def label(self, row: Row) -> Label | None:
        return self._parsed(row["acts"])

    def _parse(self, cell: str) -> Label | None:
        return (
            Label(acts=list(map(self._names.spelled, turns.named_acts(cell)))) if turns._acts(cell) else None
        )

    def cells(self, row: Row, label: Label | None) -> dict[str, str]:
        if label is None:
            return {"acts": ""}
        acts = list(dict.fromkeys(self._names.spelled(tidied(act)) for act in label.acts))
        for act in acts:
            if turns.named_acts(act) != [act]:
                raise SourceError(f"'{act}' cannot name one act. Leave out commas, semicolons and bars.")
        cells = {"acts": "|".join(acts) or NO_ACT}
        replace(row, cells=cells).check_labels("acts")
        self._names.add(acts)
        return cells

    def segment(self, row: Row) -> Segment:
        """Without its label, so that a turn whose label is faulty can still be heard."""
        return turns._turn(replace(row, cells=row.cells | {"acts": ""}), self._table)

    def in_order(self, rows: Sequence[Row]) -> list[Row]:
        with suppress(SourceError):  # Each row's own fault is shown with it.
            by_place = {row.place: row for row in rows}
            ordered = turns._in_order(list(map(self.segment, rows)))  # type: ignore[arg-type]
            return [by_place[str(turn.place)] for turn in ordered]
        return list(rows)

    def suggest(self, rows: Sequence[Row]) -> list[Suggestion]:
        """A turn is as sure as the act whose score is closest to its threshold."""
        model = self._model
        assert model
        return [
            Suggestion(
                Label(acts=turn.acts),
                min(abs(score - model.thresholds.of(act)) for act, score in turn.scores.items()),
                turn.scores,
                text=turn.text,
            )
            for turn in model.predict(turns=list(map(self.segment, rows))).turns
        ]

    def about(self) -> dict[str, Any]:
        return {"kind": "turns"}
