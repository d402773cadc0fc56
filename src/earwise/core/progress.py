"""Progress bars and messages, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
log = logging.getLogger("earwise")

_LINE_EVERY_SECONDS = 30


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        console.print("Warning: " * is_warning + record.getMessage(), style="yellow" if is_warning else None)


def show_messages(level: int = logging.INFO) -> None:
    """Print Earwise's log, unless the program has set its level itself."""
    if log.level == logging.NOTSET:
        log.setLevel(level)
        log.addHandler(_Handler())
        log.propagate = False


def track[T](items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """A bar with the time left in a terminal, and a line now and then in a log file."""
    is_live = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    started = reported = time.monotonic()
    with Progress(*columns, console=console, redirect_stdout=False) if is_live else nullcontext() as bar:
        task = bar.add_task(title, total=total) if bar else None
        for done, item in enumerate(items, 1):
            yield item
            if bar and task is not None:
                bar.advance(task)
            elif (now := time.monotonic()) - reported > _LINE_EVERY_SECONDS:
                reported = now
                log.info(
                    "%s: %d/%d, about %.0f s left", title, done, total, (now - started) * (total / done - 1)
                )
