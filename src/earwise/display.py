"""Results as text for people to read."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from earwise.labels import NO_INTENT, Meaning
from earwise.runtime.commands import Alternative, Command

if TYPE_CHECKING:
    from earwise.evaluation import CommandScores

MISTAKES_SHOWN = 10


def printable(text: str) -> str:
    """Labels and file names must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], caption: str | None = None) -> None:
    grid = Table(box=box.SIMPLE_HEAD, caption=caption, show_edge=False)
    for title in header:
        grid.add_column(title, overflow="fold")
    for row in rows:
        grid.add_row(*(printable(str(cell)) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(grid, width=None if console.is_terminal else 200)


def command(result: Command) -> str:
    def meaning(found: Command | Alternative) -> str:
        return f"{Meaning(found.intent or NO_INTENT, found.slots)} ({found.confidence:.2f})"

    if result.understood:
        return printable(f"{result.path}: {meaning(result)}")
    closest = f"; closest: {meaning(result.alternatives[0])}" if result.confidence >= 0.01 else ""
    return printable(f"{result.path}: not understood{closest}")


def command_scores(scores: "CommandScores") -> None:
    print(scores.headline())
    caption = "synthetic voices" if scores.synthetic_voices else None
    for title, figures in (("Slot", scores.slots), ("Intent", scores.intents)):
        if figures:
            print()
            names = list(next(iter(figures.values())))
            rows = [[name, *map(_figure, values.values())] for name, values in figures.items()]
            table([title, *map(str.capitalize, names)], rows, caption)
    if worst := sorted(scores.mistakes, key=lambda mistake: -mistake.confidence)[:MISTAKES_SHOWN]:
        print()
        rows = [[m.clip, m.expected, m.got, f"{m.confidence:.2f}"] for m in worst]
        table([f"Mistakes ({len(worst)} of {len(scores.mistakes)})", "Expected", "Got", "Confidence"], rows)


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.1%}"
