"""`earwise turns`: a draft of a turns table."""

from pathlib import Path
from typing import Annotated

import typer

from earwise.apps.cli.options import Device, Language, Speakers
from earwise.core.errors import needs_extra
from earwise.core.labels import names


def turns(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Recordings of calls.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, turns.csv in the folder."),
    ] = None,
    speakers: Speakers = None,
    language: Language = None,
    recogniser: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Whisper model's name or folder.")
    ] = None,
    device: Device = None,
) -> None:
    """Draft a turns table to label: times, transcripts and an empty acts column."""
    from earwise.core import settings

    chosen = settings.resolve(
        "default", {"language": language, "device": device, "text": {"recogniser": recogniser}}
    )
    with needs_extra("train"):
        from earwise.conversations.drafting import draft
    raise typer.Exit(bool(draft(folder, output or folder / "turns.csv", names(speakers), chosen)))
