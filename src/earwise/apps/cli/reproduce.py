"""`earwise reproduce`: the papers' tables."""

from pathlib import Path
from typing import Annotated

import typer

from earwise.apps.cli import printing
from earwise.apps.cli.options import AsJson, Config, Device, Language
from earwise.core import destinations
from earwise.core.errors import needs_extra
from earwise.core.labels import names


def reproduce(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="II, III, IV, pdse-default, gold, no-gold or dropframe.")
    ],
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="A corpus, or any source of the table's job.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where runs are kept.")
    ] = Path("runs"),
    test: Annotated[
        Path | None, typer.Option(metavar="SOURCE", help="By default, the source's test split.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="full|small|tiny", help="Small suits a CPU.")] = "full",
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Runs of each row.")] = 3,
    rows: Annotated[str | None, typer.Option(metavar="A,B", help="Only these rows.")] = None,
    config: Config = None,
    language: Language = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Rerun a table of one of the papers. Finished runs are kept, so it goes on where it stopped."""
    destinations.check_folder(output)
    with needs_extra("train"):
        from earwise.apps.papers.reproduce import reproduce
    options = {"language": language, "device": device}
    result = reproduce(
        table, sources, output, config, options, test=test, size=size, seeds=range(seeds), rows=names(rows)
    )
    printing.as_json(result.to_dict()) if as_json else printing.table(*result.cells(), result.caption())
