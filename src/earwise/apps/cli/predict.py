"""The commands that run a model."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.api.loading import open_stream
from earwise.apps.batch import jobs, workers
from earwise.apps.cli import display
from earwise.apps.cli.options import AsJson, Model, Slots, Speakers, Threads, Threshold, thresholds
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core import destinations, progress
from earwise.core.cores import cores
from earwise.core.errors import SettingsError, needs_extra
from earwise.core.labels import names

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report.")]
ReportAudio = Annotated[
    bool, typer.Option("--report-audio", help="Put the audio that it shows in the report.")
]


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
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .jsonl or .csv file. Run again to resume."),
    ] = None,
    report: Report = None,
    report_audio: ReportAudio = False,
    speakers: Speakers = None,
    together: Annotated[
        bool, typer.Option("--together", help="The files are the speakers of one call.")
    ] = False,
    threshold: Threshold = None,
    threads: Threads = 1,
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
    if output:
        destinations.check_file(output, [*audio, report])
    _check_report(report, report_audio, audio)
    loaded, failures = earwise.load(model, threads, **thresholds(threshold)), []
    planned = jobs.plan(loaded, audio, names(speakers), together)
    run = partial(workers.on_this_machine, loaded, processes=processes or cores() // threads, threads=threads)
    if ray:
        from earwise.apps.batch.cluster import on_cluster

        run = partial(on_cluster, loaded, address=ray, threads=threads)

    def noted(outcomes: Iterable[jobs.Outcome]) -> Iterator[jobs.Outcome]:
        for outcome in outcomes:
            if outcome.error:
                failures.append(outcome.path)
                display.complain(outcome.error)
            yield outcome

    with ExitStack() as stack:
        if output:
            from earwise.apps.batch import journal

            kept = stack.enter_context(journal.opened(output, loaded))
            outcomes = kept.completed(
                planned, lambda todo: progress.track(run(todo), "Predicting", len(todo))
            )
            stack.enter_context(redirect_stdout(kept.output))
            as_csv = as_csv or (output.suffix.lower() == ".csv" and not as_json)
        else:
            outcomes = run(planned)
        if report:
            from earwise.apps import reports

            outcomes = reports.of_predictions(outcomes, loaded, report, report_audio)
        if as_csv:
            display.as_csv(noted(outcomes), loaded)
        else:
            (display.json_lines if as_json or output else display.as_text)(noted(outcomes))
    if failures and len(planned) > 1:
        progress.log.info("%d of %d inputs could not be read.", len(failures), len(planned))
    raise typer.Exit(bool(failures))


def evaluate(
    model: Model,
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="Labelled audio or calls, or a commands file to speak.")
    ],
    as_json: AsJson = False,
    report: Report = None,
    report_audio: ReportAudio = False,
    split: Annotated[
        str | None, typer.Option(metavar="train|valid|test|all", help="By default, test if there is one.")
    ] = None,
    slots: Slots = None,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Score a model."""
    _check_report(report, report_audio, [source])
    loaded = earwise.load(model, threads, **thresholds(threshold))
    scores = earwise.evaluate(loaded, source, split=split, slots=names(slots))
    if report:
        from earwise.apps import reports

        reports.of_scores(scores, loaded, report, report_audio)
    display.as_json(scores.to_dict()) if as_json else display.scores(scores)
    raise typer.Exit(bool(scores.unreadable))


def listen(
    model: Model,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[MICROPHONE]",
            help="Its number or part of its name. With - or a pipe, raw 16-bit audio on standard input.",
        ),
    ] = None,
    as_json: AsJson = False,
    sample_rate: Annotated[
        int | None, typer.Option("--rate", metavar="HZ", help="By default, 16000 or the microphone's own.")
    ] = None,
    channels: Annotated[
        int | None, typer.Option(metavar="N", help="By default, one for each speaker.")
    ] = None,
    speakers: Speakers = None,
    pause: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The silence that ends a command or a turn.")
    ] = None,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Understand live audio."""
    from earwise.audio import live

    loaded, chunks = earwise.load(model, threads, **thresholds(threshold)), None
    if source != "-" and (source or not live.is_piped()):
        chunks = live.Microphone(source, sample_rate, channels or len(names(speakers) or [None]))
        sample_rate = chunks.sample_rate
    stream = open_stream(loaded, sample_rate or SAMPLE_RATE, channels, names(speakers), pause)
    if chunks:
        progress.log.info("Listening. Ctrl-C stops.")
    with suppress(KeyboardInterrupt):
        for result in stream.listen(chunks or live.standard_input()):
            display.as_json(result.to_dict()) if as_json else display.heard(result)


def serve(
    model: Model,
    host: Annotated[str, typer.Option(help="Any but loopback needs EARWISE_API_KEY.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65_535, help="With 0, any that is free.")
    ] = 8_000,
    wyoming: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Also serve Home Assistant, as at tcp://127.0.0.1:10300."),
    ] = None,
    no_key: Annotated[bool, typer.Option("--no-key", help="Let other machines in without a key.")] = False,
    max_mb: Annotated[
        float | None, typer.Option(min=0.001, help="Of a request. By default 25, or 500 for calls.")
    ] = None,
    max_seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Of audio in a request. By default 120, or 14400 for calls.")
    ] = None,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests at a time.")] = 128,
    max_open: Annotated[int, typer.Option(min=1, help="Open streams, and as many conversations.")] = 128,
    threshold: Threshold = None,
) -> None:
    """Serve a model over HTTP, with a page to try it on."""
    with needs_extra("serve"):
        from earwise.apps.server import running, service
    loaded = earwise.load(model, **thresholds(threshold))
    megabytes, seconds = (25, 120) if isinstance(loaded, earwise.CommandModel) else (500, 14_400)
    limits = service.Limits(max_mb or megabytes, max_seconds or seconds, max_queue, max_open)
    running.serve(service.Service(loaded, limits), host, port, wyoming, no_key)


def _check_report(report: Path | None, has_audio: bool, inputs: Iterable[str | Path]) -> None:
    """Before the work, which may take hours."""
    if has_audio and not report:
        raise SettingsError("--report-audio needs --report FILE.html.")
    if report:
        from earwise.apps import reports

        reports.check_destination(report, inputs)
