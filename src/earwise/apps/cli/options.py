"""The options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from earwise.core.errors import SettingsError

Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model folder, or a commands, home or acts file.")
]
OutputModel = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
]
BuildPreset = Annotated[
    str | None,
    typer.Option(metavar="default|accurate|small", help="If MODEL is a file: as for 'earwise build'."),
]
BuildLanguage = Annotated[
    str | None, typer.Option(metavar="CODE", help="If MODEL is a file: its language, such as de.")
]
Intents = Annotated[str | None, typer.Option(metavar="A,B", help="Understand only these intents.")]
Transcribe = Annotated[
    bool, typer.Option("--transcribe", help="Give the text of every command or turn, understood or not.")
]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report.")]
ReportAudio = Annotated[
    bool, typer.Option("--report-audio", help="Put the audio that it shows in the report.")
]
ReportUnmasked = Annotated[
    bool, typer.Option("--report-unmasked", help="Leave card and telephone numbers in the report.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Threads = Annotated[int, typer.Option(help="Cores to use for each clip.")]
Slots = Annotated[str | None, typer.Option(metavar="A,B", help="The columns of a table that are slots.")]
Speakers = Annotated[
    str | None, typer.Option(metavar="A,B", help="Who is on each channel of a call, or in each of its files.")
]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="Such as en, de or ar.")]
Device = Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]P",
        help="The score, from 0 to 1, from which a command or act counts. NAME is one intent or act.",
    ),
]


def thresholds(options: list[str] | None) -> dict[str, Any]:
    given = {}
    for option in options or []:
        name, _, number = option.rpartition("=")
        try:
            given[name] = float(number)
        except ValueError:
            raise SettingsError(
                f"--threshold {option}: expected a number such as 0.7, or NAME=0.7."
            ) from None
    return {"threshold": given.pop("", None), "thresholds": given}


def check_report(
    report: Path | None, has_audio: bool, is_unmasked: bool, inputs: Iterable[str | Path]
) -> None:
    """Before the work, which may take hours."""
    if (has_audio or is_unmasked) and not report:
        raise SettingsError(f"--report-{'audio' if has_audio else 'unmasked'} needs --report FILE.html.")
    if report:
        from earwise.apps import reports

        reports.check_destination(report, inputs)
