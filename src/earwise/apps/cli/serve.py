"""`earwise serve`: the server."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

import earwise
from earwise.api.loading import job_of
from earwise.apps.cli.options import BuildLanguage, BuildPreset, Model, Threshold, thresholds
from earwise.apps.live.watcher import Watcher
from earwise.core.errors import needs_extra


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
    fallback: Annotated[
        str | None,
        typer.Option(
            metavar="sorry|empty|text|URI",
            help="What Wyoming does with speech that is no command. By default, the agent says sorry.",
        ),
    ] = None,
    follow: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Keep MODEL, a home file, the same as this Home Assistant."),
    ] = None,
    no_announce: Annotated[
        bool, typer.Option("--no-announce", help="Do not announce Wyoming to the network by zeroconf.")
    ] = False,
    log: Annotated[
        Literal["commands", "transcripts", "private", "off"],
        typer.Option(
            help="A line for each command. With private, rejected speech has no words there; "
            "with transcripts, even that of streams has."
        ),
    ] = "commands",
    keep_clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep what is said, with a table to label.")
    ] = None,
    max_clips: Annotated[int | None, typer.Option(min=1, help="In that folder. By default 500.")] = None,
    no_key: Annotated[bool, typer.Option("--no-key", help="Let other machines in without a key.")] = False,
    max_mb: Annotated[
        float | None, typer.Option(min=0.001, help="Of a request. By default 25, or 500 for calls.")
    ] = None,
    max_seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Of audio in a request. By default 120, or 14400 for calls.")
    ] = None,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests at a time.")] = 128,
    max_open: Annotated[int, typer.Option(min=1, help="Open streams, and as many conversations.")] = 128,
    preset: BuildPreset = None,
    language: BuildLanguage = None,
    threshold: Threshold = None,
) -> None:
    """Serve a model over HTTP, with a page to try it on. A commands file is built again when edited."""
    with needs_extra("serve"):
        from earwise.apps.home.follower import following
        from earwise.apps.server import app, running
        from earwise.apps.server.service import Limits, Service
    chosen_fallback = running.chosen_fallback(fallback, wyoming)
    follower = following(follow, model, language)
    load = partial(earwise.load, model, preset=preset, language=language, **thresholds(threshold))
    watcher, loaded = Watcher(model, load), load()
    job = app.JOBS[job_of(loaded)]
    limits = Limits(max_mb or job.DEFAULT_MEGABYTES, max_seconds or job.DEFAULT_SECONDS, max_queue, max_open)
    history = running.chosen_history(job_of(loaded), log, keep_clips, max_clips)
    service = Service(loaded, limits, history=history)
    del loaded  # An edit then frees the first model's memory.
    with watcher.running(service.live.replace), follower:
        running.serve(service, host, port, wyoming, no_key, chosen_fallback, announce=not no_announce)
