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
    folds: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Cross-validate by call or by speaker.")
    ] = None,
    rare: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            min=0,
            max=0.5,
            help="Correlate two slots in training: their rare pairs get this share, such as 0.02.",
        ),
    ] = None,
    rows: Annotated[str | None, typer.Option(metavar="A,B", help="Only these rows.")] = None,
    config: Config = None,
    language: Language = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Rerun a table of one of the papers. Finished runs are kept, so it goes on where it stopped."""
    destinations.check_folder(output)
    with needs_extra("train"):
        from earwise.apps.papers.reproduce import Design, reproduce
    options = {"language": language, "device": device}
    design = Design(test, folds, rare)
    result = reproduce(
        table,
        sources,
        output,
        config,
        options,
        design=design,
        size=size,
        seeds=range(seeds),
        rows=names(rows),
    )
    if as_json:
        printing.as_json(result.to_dict())
        return
    printing.table(*result.cells(), result.caption())
    if result.differences:
        print()
        printing.table(*result.difference_cells(), "Paired differences in points, with 95% intervals.")
