"""`earwise evaluate`: a model's scores on labelled data."""

from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.apps.cli import display, printing
from earwise.apps.cli.options import (
    AsJson,
    BuildLanguage,
    BuildPreset,
    Model,
    Report,
    ReportAudio,
    ReportUnmasked,
    Slots,
    Threads,
    Threshold,
    check_report,
    thresholds,
)
from earwise.core.labels import names


def evaluate(
    model: Model,
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="Labelled audio or calls, or a commands file to speak.")
    ],
    as_json: AsJson = False,
    report: Report = None,
    report_audio: ReportAudio = False,
    report_unmasked: ReportUnmasked = False,
    split: Annotated[
        str | None, typer.Option(metavar="train|valid|test|all", help="By default, test if there is one.")
    ] = None,
    slots: Slots = None,
    preset: BuildPreset = None,
    language: BuildLanguage = None,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Score a model."""
    check_report(report, report_audio, report_unmasked, [source])
    loaded = earwise.load(model, threads, preset=preset, language=language, **thresholds(threshold))
    scores = earwise.evaluate(loaded, source, split=split, slots=names(slots))
    if report:
        from earwise.apps import reports

        reports.of_scores(
            scores, loaded, report, report_audio, is_masked=not report_unmasked, sources=[source], split=split
        )
    printing.as_json(scores.to_dict()) if as_json else display.scores(scores, loaded)
    raise typer.Exit(bool(scores.unreadable))
