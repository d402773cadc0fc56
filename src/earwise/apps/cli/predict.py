"""`earwise predict`: results for files of audio."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.apps import intent_names
from earwise.apps.batch import jobs, workers
from earwise.apps.cli import display, printing
from earwise.apps.cli.options import (
    AsJson,
    BuildLanguage,
    BuildPreset,
    Intents,
    Model,
    Report,
    ReportAudio,
    ReportUnmasked,
    Speakers,
    Threshold,
    Transcribe,
    check_report,
    thresholds,
)
from earwise.audio import decoding
from earwise.core import destinations, progress
from earwise.core.cores import cores
from earwise.core.errors import SettingsError
from earwise.core.labels import names

MOST_THREADS = 4  # for a lone recording. A turn or a clip is too small to keep many busy.


def predict(
    model: Model,
    audio: Annotated[
        list[str],
        typer.Argument(
            metavar="AUDIO...", help="Audio files, folders or lists; for calls, also turns tables."
        ),
    ],
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    rows: Annotated[
        str | None, typer.Option(metavar="turns|calls|both", help="What a CSV of calls has a row for.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .jsonl or .csv file. Run again to resume."),
    ] = None,
    report: Report = None,
    report_audio: ReportAudio = False,
    report_unmasked: ReportUnmasked = False,
    speakers: Speakers = None,
    together: Annotated[
        bool, typer.Option("--together", help="The files are the speakers of one call.")
    ] = False,
    intents: Intents = None,
    transcribe: Transcribe = False,
    preset: BuildPreset = None,
    language: BuildLanguage = None,
    threshold: Threshold = None,
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="Cores for each input. By default 1, or several for a lone recording."),
    ] = None,
    processes: Annotated[
        int | None,
        typer.Option("--jobs", metavar="N", min=1, help="Processes. By default, all cores are used."),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: auto, local or its address.")
    ] = None,
) -> None:
    """Say what each command means, or what each turn of a call does."""
    if as_json and as_csv:
        raise SettingsError("Choose one of --json and --csv.")
    as_csv = as_csv or bool(output and output.suffix.lower() == ".csv" and not as_json)
    if rows and not as_csv:
        raise SettingsError("--rows needs --csv, or an output that ends in .csv.")
    if output:
        destinations.check_file(output, [*audio, report])
    check_report(report, report_audio, report_unmasked, audio)
    options = jobs.Options(names(speakers), together, intent_names.parse(intents), transcribe)
    if threads is None:
        is_lone = together or (len(audio) == 1 and Path(audio[0]).suffix.lower() in decoding.SUFFIXES)
        threads = min(processes or cores(), MOST_THREADS) if is_lone and not ray else 1
    loaded = earwise.load(model, threads, preset=preset, language=language, **thresholds(threshold))
    planned, failures = jobs.plan(loaded, audio, options), []
    print_csv = display.as_csv(loaded, rows, options.speakers)
    run = partial(workers.on_this_machine, loaded, processes=processes or cores() // threads, threads=threads)
    if ray:
        from earwise.apps.batch.cluster import on_cluster

        run = partial(on_cluster, loaded, address=ray, threads=threads)

    def noted(predictions: Iterable[jobs.Prediction]) -> Iterator[jobs.Prediction]:
        for prediction in predictions:
            if prediction.error:
                failures.append(prediction.path)
                printing.complain(prediction.error)
            yield prediction

    with ExitStack() as stack:
        if output:
            from earwise.apps.batch import journal

            kept = stack.enter_context(journal.opened(output, loaded, options))
            predictions = kept.completed(
                planned, lambda todo: progress.track(run(todo), "Predicting", len(todo))
            )
            stack.enter_context(redirect_stdout(kept.output))
        else:
            predictions = run(planned)
        if report:
            from earwise.apps import reports

            predictions = reports.of_predictions(
                predictions,
                loaded,
                report,
                report_audio,
                is_masked=not report_unmasked,
                sources=audio,
                resumed_jobs=planned if output else (),
            )
        if as_csv:
            print_csv(noted(predictions))
        elif as_json or output:
            display.json_lines(noted(predictions))
        else:
            display.as_text(noted(predictions), loaded)
    if failures and len(planned) > 1:
        progress.log.info("%d of %d inputs could not be read.", len(failures), len(planned))
    raise typer.Exit(bool(failures))
