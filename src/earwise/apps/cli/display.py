"""Results on standard output: as text for people, as JSON lines or as CSV."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from earwise.api.loading import Model
from earwise.apps.batch.jobs import Outcome
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command, Heard
from earwise.conversations.results import Call, Turn
from earwise.core import progress
from earwise.core.labels import NO_INTENT, Meaning

if TYPE_CHECKING:
    from earwise.commands.evaluate import CommandScores
    from earwise.conversations.evaluate import ActScores

MISTAKES_SHOWN = 10


def printable(text: str) -> str:
    """Labels and file names must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def complain(error: object) -> None:
    progress.console.print(printable(f"Error: {error}"), style="red")


def table(header: Sequence[str], rows: Sequence[Sequence[object]], caption: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, caption=caption, show_edge=False)
    for title in header:
        grid.add_column(title, overflow="fold")
    for row in rows:
        grid.add_row(*(printable(str(cell)) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(grid, width=None if console.is_terminal else 200)


def as_json(result: dict[str, Any]) -> None:
    print(json.dumps(result), flush=True)


def json_lines(outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        named = {"conversation": outcome.conversation} if outcome.conversation else {}
        found: dict[str, Any] = outcome.result.to_dict() if outcome.result else {"error": outcome.error}
        has_several_files = len({*outcome.recordings, *(origin.path for origin in outcome.origins)}) > 1
        for turn, origin in zip(found.get("turns", []), outcome.origins, strict=False):
            turn |= {"path": origin.path} if has_several_files else {}
            turn |= {"text": origin.text} if origin.text else {}
        as_json({"path": None} | named | found | {"path": outcome.path})


def as_csv(outcomes: Iterable[Outcome], model: Model) -> None:
    from earwise.data.sources.table import as_text

    writer = csv.writer(sys.stdout, lineterminator="\n")
    if isinstance(model, CommandModel):
        header = ["path", "understood", "intent", "confidence", *model.slots]
    else:
        score_columns = [f"score:{act}" for act in model.acts]
        header = [
            "conversation",
            "path",
            "speaker",
            "start",
            "end",
            "acts",
            *score_columns,
            "channel",
            "text",
        ]
    writer.writerow(map(as_text, header))
    for outcome in outcomes:
        writer.writerows(map(as_text, row) for row in _csv_rows(outcome, model))
        sys.stdout.flush()


def _csv_rows(outcome: Outcome, model: Model) -> Iterator[list[object]]:
    result, path = outcome.result, printable(outcome.path)
    if isinstance(result, Command) and isinstance(model, CommandModel):
        yield [path, result.understood, result.intent, result.confidence, *map(result.slots.get, model.slots)]
    for turn, origin in zip(result.turns if isinstance(result, Call) else [], outcome.origins, strict=True):
        place = outcome.conversation or path, printable(origin.path or ""), turn.speaker, turn.start, turn.end
        yield [
            *place,
            "|".join(turn.acts),
            *turn.scores.values(),
            origin.channel,
            printable(origin.text or ""),
        ]


def as_text(outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        if isinstance(outcome.result, Command):
            print(printable(f"{outcome.path}: {_command(outcome.result)}"), flush=True)
        elif outcome.result:
            _call(outcome.conversation or outcome.path, outcome.result)


def heard(result: Heard | Turn) -> None:
    said = (
        _command(result) if isinstance(result, Heard) else f"{result.speaker or ''} {_acts(result)}".strip()
    )
    print(printable(f"{_time(result.start)}  {said}"), flush=True)


def _acts(turn: Turn) -> str:
    return ", ".join(f"{act} ({turn.scores[act]:.2f})" for act in turn.acts) or "-"


def _call(name: str, call: Call) -> None:
    print(printable(name) + ("" if call.turns else ": no speech"))
    rows = [[_time(t.start), _time(t.end), t.speaker or "", _acts(t)] for t in call.turns]
    if rows:
        skipped = 2 * all(row[:2] == ["", ""] for row in rows)
        table(["Start", "End", "Speaker", "Acts"][skipped:], [row[skipped:] for row in rows])
    print(flush=True)


def _time(seconds: float | None) -> str:
    return "" if seconds is None else "{:.0f}:{:04.1f}".format(*divmod(round(seconds, 1), 60))


def _command(result: Command) -> str:
    def meaning(found: Command | Alternative) -> str:
        return f"{Meaning(found.intent or NO_INTENT, found.slots)} ({found.confidence:.2f})"

    if result.understood:
        return meaning(result)
    closest = f"; closest: {meaning(result.alternatives[0])}" if result.confidence >= 0.01 else ""
    return f"not understood{closest}"


def scores(found: "CommandScores | ActScores") -> None:
    from earwise.conversations.evaluate import ActScores

    print(found.headline())
    if isinstance(found, ActScores):
        _figures("Act", found.acts, found.synthetic_voices)
        return
    _figures("Slot", found.slots, found.synthetic_voices)
    _figures("Intent", found.intents, found.synthetic_voices)
    if worst := sorted(found.mistakes, key=lambda mistake: -mistake.confidence)[:MISTAKES_SHOWN]:
        print()
        rows = [[m.clip, m.expected, m.got, f"{m.confidence:.2f}"] for m in worst]
        table([f"Mistakes ({len(worst)} of {len(found.mistakes)})", "Expected", "Got", "Confidence"], rows)


def _figures(title: str, figures: Mapping[str, Mapping[str, float | None]], is_synthetic: bool) -> None:
    if figures:
        print()
        rows = [[name, *map(_figure, values.values())] for name, values in figures.items()]
        header = [title, *map(str.capitalize, next(iter(figures.values())))]
        table(header, rows, "synthetic voices" if is_synthetic else None)


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.1%}"
