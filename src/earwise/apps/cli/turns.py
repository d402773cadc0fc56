"""`earwise turns`: a draft of a turns table."""

from pathlib import Path
from typing import Annotated

import typer

from earwise.apps.cli.options import Language, Speakers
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
        str | None,
        typer.Option(metavar="NAME", help="A Whisper's size, or a Whisper's or Parakeet's name or folder."),
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="default|accurate", help="Accurate is a stronger and larger recogniser.")
    ] = "default",
    # The recognisers run on the processor. Scripts that were written for 0.2.0 may still pass this.
    device: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Draft a turns table to label: times, transcripts and an empty acts column."""
    from earwise.conversations.drafting import draft
    from earwise.core import settings

    options = {"language": language, "device": device, "text": {"recogniser": recogniser}}
    chosen = settings.resolve(preset, options, job="conversations")
    raise typer.Exit(bool(draft(folder, output or folder / "turns.csv", names(speakers), chosen)))
