"""Text, tables and JSON on the terminal, whatever the job."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from earwise.core import progress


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


def clock(seconds: float | None) -> str:
    return "" if seconds is None else "{:.0f}:{:04.1f}".format(*divmod(round(seconds, 1), 60))


def figures(title: str, by_label: Mapping[str, Mapping[str, float | None]], is_synthetic: bool) -> None:
    if by_label:
        print()
        rows = [[name, *map(_figure, values.values())] for name, values in by_label.items()]
        header = [title, *map(str.capitalize, next(iter(by_label.values())))]
        table(header, rows, "synthetic voices" if is_synthetic else None)


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.1%}"
