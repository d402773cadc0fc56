"""`earwise label`: a page for labelling a table."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import earwise
from earwise.apps.cli.options import BuildLanguage, BuildPreset, Slots, Threshold, thresholds
from earwise.apps.cli.page_options import Host, NoKey, Port
from earwise.core import destinations
from earwise.core.errors import SettingsError, SourceError, needs_extra, some
from earwise.core.labels import names
from earwise.core.progress import log

if TYPE_CHECKING:
    from earwise.apps.labelling.session import Session


def label(
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="A turns or recordings table, or a folder of kept clips."),
    ],
    model: Annotated[
        Path | None,
        typer.Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="A model, or a file to build one from, that suggests labels.",
        ),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Acts or intents to offer first, in the order of their keys."),
    ] = None,
    slots: Slots = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Serve no page, but copy the labelled clips to a table to train on."
        ),
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8_001,
    no_key: NoKey = False,
    preset: BuildPreset = None,
    language: BuildLanguage = None,
    threshold: Threshold = None,
) -> None:
    """Hear and label turns or clips on a page, the least sure first. Each label is saved in the table."""
    with needs_extra("serve"):
        from earwise.apps.labelling import routes
        from earwise.apps.labelling.session import Session, locked
        from earwise.apps.server import hosting
    if not model and (preset or language or threshold):
        raise SettingsError("--preset, --language and --threshold need --model.")
    table = _table_at(table)
    if export:
        _export(Session(table, slots=names(slots)), export)
        return
    with locked(table), closing(hosting.Host(host, port, no_key)) as server:
        options = thresholds(threshold) | {"preset": preset, "language": language}
        loaded = earwise.load(model, **options) if model else None
        with closing(Session(table, loaded, names(labels) or [], names(slots))) as session:
            server.serve("label.html", routes.routes(session), f"Labelling {table}")


def _table_at(path: Path) -> Path:
    if not path.exists():
        raise SourceError(f"{path}: there is no such file or folder.")
    if not path.is_dir():
        return path
    tables = [*path.glob("recordings.csv"), *path.glob("turns.csv"), *sorted(path.glob("recordings-*.csv"))]
    if not tables:
        raise SourceError(
            f"{path} has no recordings.csv or turns.csv. To draft one of calls, run 'earwise turns'."
        )
    if tables[1:]:
        log.warning("The folder also has %s. Name each to label it.", some(tables[1:]))
    return tables[0]


def _export(session: Session, output: Path) -> None:
    if session.about()["kind"] == "turns":
        raise SettingsError(
            "--export is for clips. Train on a turns table as it is: unlabelled turns are history."
        )
    destinations.check_file(output, [session.path])
    if os.path.lexists(output):
        raise SettingsError(
            f"{output} exists and may hold labels, so it is left alone. Delete it, or name another."
        )
    if not output.parent.samefile(session.path.parent):
        raise SettingsError(f"Paths start at a table's folder, so export to one in {session.path.parent}.")
    content, count = session.labelled_rows()
    if not count:
        raise SourceError(f"{session.path} has no labelled row yet.")
    destinations.replace_file(output, content)
    log.info("Wrote %d labelled rows to %s.", count, output)
