"""Reads the calls of an archive: the results that `earwise predict` wrote, or a turns table."""

import codecs
import logging
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from earwise.conversations.results import Times
from earwise.core.errors import SourceError, explain
from earwise.core.labels import fold, letters
from earwise.data.sources import table, turns
from earwise.data.sources.table import Row, Table

log = logging.getLogger(__name__)

MAX_MEGABYTES = 2_000


@dataclass(slots=True)
class ArchivedTurn:
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    acts: list[str] | None = None  # None where a table leaves the turn unlabelled
    text: str | None = None
    path: str | None = None  # By default, that of its call.
    channel: int | None = None


@dataclass(slots=True)
class ArchivedCall:
    path: str | None = None
    conversation: str | None = None
    turns: list[ArchivedTurn] = field(default_factory=list)
    reason: str | None = None
    checks: dict[str, bool] = field(default_factory=dict)
    times: Times | None = None
    error: str | None = None

    @property
    def name(self) -> str:
        return self.conversation or self.path or ""


_CALL = TypeAdapter(ArchivedCall)


def read(path: Path) -> list[ArchivedCall]:
    if not path.is_file():
        raise SourceError(
            f"{path} is not a file of results. Make one with: earwise predict MODEL CALLS -o results.jsonl"
        )
    with path.open("rb") as file:
        is_json = file.read(1_000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    return _from_json_lines(path) if is_json else _from_table(table.read(path))


def _from_json_lines(path: Path) -> list[ArchivedCall]:
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise SourceError(f"{path}: it is over the limit of {MAX_MEGABYTES} MB.")
    calls: list[ArchivedCall] = []
    failures = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.isspace():
                continue
            try:
                call = _CALL.validate_json(line.removeprefix(codecs.BOM_UTF8))
            except ValidationError as error:
                if line.endswith(b"\n") or not calls:
                    raise SourceError(
                        f"{path}, line {number}: this is not the result of a call. {explain(error)}"
                    ) from None
                log.warning("%s: the last line is unfinished, and is left out.", path)
                break
            if call.error:
                failures += 1
            elif not call.turns and b'"turns"' not in line:
                raise SourceError(
                    f"{path}, line {number}: it has no turns, so it is not the result of a call."
                )
            else:
                calls.append(call)
    if failures:
        log.warning("%s: %d calls could not be read when it was made, and are not searched.", path, failures)
    return calls


def _from_table(found: Table) -> list[ArchivedCall]:
    if "conversation" not in found.columns:
        raise SourceError(f"{found.path} has no 'conversation' column, so it holds no calls.")
    if "duration" in found.columns and not {"start", "text"} & found.columns.keys():
        raise SourceError(f"{found.path} has no rows for turns. Run 'earwise predict' with --rows both.")
    calls: dict[str, ArchivedCall] = {}
    are_results = any(column.startswith("score:") for column in found.columns)
    acts_of = cache(lambda cell: turns.named_acts(cell) if cell or are_results else None)
    for row in found.rows:
        if not row["conversation"]:
            raise SourceError(f"{row.place}: the conversation is empty. Name it on every row.")
        if not (call := calls.get(key := fold(row["conversation"]))):
            call = calls[key] = ArchivedCall(conversation=row["conversation"])
        if row["reason"] and letters(row["reason"]) != "noreason":
            call.reason = row["reason"]
        if row["row"] == "call":
            call.checks = _checks(row, found)
        elif not (row["path"] or row["text"]):
            raise SourceError(f"{row.place}: the turn has neither a path nor text.")
        else:
            call.turns.append(_turn(row, found, acts_of(row["acts"])))
    return list(calls.values())


def _checks(row: Row, found: Table) -> dict[str, bool]:
    checks = {}
    for column, name in found.columns.items():
        if column.startswith("check:"):
            if fold(row[column]) not in ("true", "false"):
                raise SourceError(f"{row.place}: '{row[column]}' under '{name}' is not True or False.")
            checks[name.partition(":")[2]] = fold(row[column]) == "true"
    return checks


def _turn(row: Row, found: Table, acts: list[str] | None) -> ArchivedTurn:
    return ArchivedTurn(
        row["speaker"] or None,
        turns._seconds(row, found, "start"),
        turns._seconds(row, found, "end"),
        acts,
        row["text"] or None,
        row["path"] or None,
        turns._channel(row),
    )
