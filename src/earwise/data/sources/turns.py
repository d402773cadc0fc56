"""Conversations, and the table that holds a turn on each row."""

import hashlib
import itertools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from earwise.audio.segments import Segment
from earwise.core.errors import SourceError, some
from earwise.core.labels import fold, letters, loosely
from earwise.core.seeding import stable_hash
from earwise.data.sources.table import Row, Table

log = logging.getLogger(__name__)

NO_ACT = "no-act"  # An empty cell, by contrast, is a turn that nobody has labelled.
NO_REASON = "no-reason"  # The same for a call.
COLUMNS = ("conversation", "speaker", "path", "channel", "start", "end", "text", "acts")

# The commas of an act such as "inform(food, price)" are part of its name.
_ACT_SEPARATOR = re.compile(r"\||[,;\uff0c\uff1b\u3001](?![^(]*\))")
_POSSIBLE_SEPARATOR = re.compile(r" ?[/+&] ?| and | ")
_SIDES = {"left": 0, "l": 0, "right": 1, "r": 1}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*s?")


@dataclass(frozen=True)
class LabelledTurn(Segment):
    acts: tuple[str, ...] | None = None  # None where it is unlabelled
    # In training, the weights of the acts whose presence or absence is only a guess. The others have 1.
    act_weights: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class LabelledCall:
    name: str
    source: Path
    turns: tuple[LabelledTurn, ...]
    split: str | None = None
    language: str | None = None
    reason: str | None = None  # None where it is unlabelled, and NO_REASON where there is none

    @cached_property
    def labelled(self) -> list[LabelledTurn]:
        return [turn for turn in self.turns if turn.acts is not None]

    @cached_property
    def acts(self) -> set[str]:
        return {act for turn in self.turns for act in turn.acts or ()}

    @cached_property
    def text_key(self) -> str:
        return f"{stable_hash([fold(turn.text or '') for turn in self.turns]):016x}"

    @cached_property
    def key(self) -> str:
        """A hash of the call's recordings, or else of its text, so a renamed copy has the same key."""
        paths = {turn.audio for turn in self.turns if isinstance(turn.audio, Path)}
        if not paths:
            return self.text_key
        # One long file may hold many calls.
        return f"{stable_hash(sorted(map(digest, paths)), min(t.start or 0 for t in self.turns)):016x}"


def from_table(table: Table) -> list[LabelledCall]:
    _check_columns(table)
    rows = defaultdict(list)
    for row in table.rows:
        if not row["conversation"]:
            raise SourceError(f"{row.place}: the conversation is empty. Name it on every row.")
        rows[fold(row["conversation"])].append(
            replace(row, place=f"{row.place} (call {row['conversation']})")
        )
    calls = [
        LabelledCall(
            call_rows[0]["conversation"],
            table.path,
            _in_order([_turn(row, table) for row in call_rows if row["row"] != "call"]),
            _split(call_rows),
            reason=_reason(call_rows),
        )
        for call_rows in rows.values()
        if any(row["row"] != "call" for row in call_rows)  # The CSV of predictions may have rows for calls.
    ]
    _check_for_joined_acts([turn for call in calls for turn in call.turns])
    return calls


def with_one_spelling(calls: list[LabelledCall]) -> list[LabelledCall]:
    """Give acts, reasons and speakers that are only typed differently their most common spelling."""
    turns = [turn for call in calls for turn in call.turns]
    acts = _usual(Counter(act for turn in turns for act in turn.acts or ()))
    speakers = _usual(Counter(turn.speaker for turn in turns if turn.speaker))
    reasons = _usual(Counter(call.reason for call in calls if call.reason))

    def respelled(turn: LabelledTurn) -> LabelledTurn:
        usual_acts = turn.acts and tuple(dict.fromkeys(acts[loosely(act)] for act in turn.acts))
        return replace(turn, acts=usual_acts, speaker=turn.speaker and speakers[loosely(turn.speaker)])

    return [
        replace(
            call,
            turns=tuple(map(respelled, call.turns)),
            reason=call.reason and reasons[loosely(call.reason)],
        )
        for call in calls
    ]


def all_turns(calls: Iterable[LabelledCall]) -> list[LabelledTurn]:
    return [turn for call in calls for turn in call.turns]


def with_turns(
    calls: Iterable[LabelledCall], changed: Mapping[LabelledTurn, LabelledTurn]
) -> list[LabelledCall]:
    return [replace(call, turns=tuple(changed.get(turn, turn) for turn in call.turns)) for call in calls]


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _usual(counts: Counter[str]) -> dict[str, str]:
    return {loosely(name): name for name, _ in reversed(counts.most_common())}


def _check_columns(table: Table) -> None:
    known = [*COLUMNS, "split", "reason", "row"]
    absent = [column for column in known if column not in table.columns]
    useful = [
        column for column in absent if "path" not in absent or column not in ("start", "end", "channel")
    ]
    others = [name for column, name in table.columns.items() if column not in known]
    for name in others:
        # "region" and "person" are as near to "reason" as a slip of the hand, so that one must be nearer.
        likely = [column for column in useful if column not in ("reason", "row") or "reason" in fold(name)]
        if close := get_close_matches(fold(name), likely, n=1, cutoff=0.65):
            raise SourceError(f"{table.path}: should the column '{name}' be '{close[0]}'? If not, rename it.")
    if others:
        log.info("%s: these columns are not used: %s.", table.path, some(others))
    if "path" in absent and "text" in absent:
        raise SourceError(f"{table.path}: a turns table needs a 'path' column, a 'text' column, or both.")


def _turn(row: Row, table: Table) -> LabelledTurn:
    if not row["path"] and not row["text"]:
        raise SourceError(f"{row.place}: the turn has neither a path nor text.")
    row.check_labels("acts", "speaker")
    acts = _acts(row["acts"])
    named = tuple(named_acts(row["acts"]))
    if named and len(named) < len(acts):
        raise SourceError(f"{row.place}: a turn cannot have both {NO_ACT} and {some(named)}.")
    turn = LabelledTurn(
        start=_seconds(row, table, "start"),
        end=_seconds(row, table, "end"),
        speaker=row["speaker"] or None,
        channel=_channel(row),
        text=row["text"] or None,
        audio=row.file(table.path.parent) if row["path"] else None,
        place=row.place,
        acts=named if acts else None,
    )
    if problem := turn.problem():
        raise SourceError(f"{row.place}: {problem}.")
    return turn


def _acts(cell: str) -> list[str]:
    if re.fullmatch(r"\[ ?(['\"].*['\"])? ?\]", cell):  # pandas and JSON write a list as ['a', 'b'].
        return [act for _, act in re.findall(r"(['\"])(.+?)\1", cell)] or [NO_ACT]
    return [act.strip() for act in _ACT_SEPARATOR.split(cell) if act.strip()]


def named_acts(cell: str) -> list[str]:
    return [act for act in _acts(cell) if letters(act) != letters(NO_ACT)]


def _check_for_joined_acts(turns: list[LabelledTurn]) -> None:
    """Beside the acts "greet" and "ask", "greet/ask" may be both of them or a third."""
    places = {act: turn.place for turn in reversed(turns) for act in turn.acts or ()}
    known = {loosely(act) for act in places}
    for act, place in places.items():
        parts = _POSSIBLE_SEPARATOR.split(act)
        if len(parts) > 1 and all(loosely(part) in known for part in parts):
            raise SourceError(
                f"{place}: '{act}' may be one act or {len(parts)}. "
                f"Write '{'|'.join(parts)}' for {len(parts)}, or '{'_'.join(parts)}' for one."
            )


def _seconds(row: Row, table: Table, column: str) -> float | None:
    if not row[column]:
        return None
    if not (match := _TIME.fullmatch(table.plain_number(row, column).lower())):
        raise SourceError(f"{row.place}: the {column} '{row[column]}' is not a time such as 75.2 or 1:15.2.")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def _channel(row: Row) -> int | None:
    cell = fold(row["channel"])
    if match := re.fullmatch(r"(\d{1,3})([.,]0+)?", cell):
        return int(match[1])
    if cell and cell not in _SIDES:
        raise SourceError(f"{row.place}: the channel '{cell}' is not a number from 0, left or right.")
    return _SIDES.get(cell)


def _split(rows: list[Row]) -> str | None:
    stated = [(row, split) for row in rows if (split := row.split())]
    for row, split in stated:
        if split != stated[0][1]:
            raise SourceError(f"{row.place}: the call is in both {stated[0][1]} and {split}. Put it in one.")
    return stated[0][1] if stated else None


def _reason(rows: list[Row]) -> str | None:
    """It may be on any of the call's rows, or on all."""
    stated = [row for row in rows if row["reason"]]
    for row in stated:
        row.check_labels("reason")
        if loosely(row["reason"]) != loosely(first := stated[0]["reason"]):
            raise SourceError(
                f"{row.place}: the call's reason is both '{first}' and '{row['reason']}'. Keep one."
            )
    if not stated:
        return None
    return NO_REASON if letters(stated[0]["reason"]) == letters(NO_REASON) else stated[0]["reason"]


def _in_order(turns: list[LabelledTurn]) -> tuple[LabelledTurn, ...]:
    """Sort turns by time if they share a recording or are listed file by file, and otherwise by row."""
    files = Counter(turn.audio for turn in turns)
    for turn in turns:
        if turn.audio is not None and files[turn.audio] > 1 and turn.end is None and turn.channel is None:
            raise SourceError(
                f"{turn.place}: its file holds other turns too, so it needs a start and an end."
            )
    is_grouped = len(list(itertools.groupby(turn.audio for turn in turns))) == len(files) < len(turns)
    if is_grouped and all(turn.start is not None for turn in turns):
        return tuple(sorted(turns, key=lambda turn: turn.start or 0))
    return tuple(turns)
