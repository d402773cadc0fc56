"""The command line. Results go to standard output, and everything else to standard error."""

import gc
import io
import sys

import typer

from earwise.apps.cli import (
    build,
    cache,
    evaluate,
    home,
    label,
    listen,
    predict,
    presets,
    printing,
    reproduce,
    search,
    serve,
    train,
    turns,
)
from earwise.core import progress
from earwise.core.errors import EarwiseError

app = typer.Typer(
    help="Turn speech straight into meaning, offline.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in (
    *(build.build, train.train, predict.predict, evaluate.evaluate, listen.listen, serve.serve),
    *(home.home, turns.turns, label.label, search.search),
    *(reproduce.reproduce, presets.presets, cache.cache),
):
    app.command()(_command)


def main() -> None:
    # With PyTorch's many objects, the collector's usual rounds take seconds.
    gc.set_threshold(20_000)
    progress.show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (EarwiseError, OSError) as error:
        printing.complain(error)
        sys.exit(1)
