"""`earwise listen`: live audio from a microphone or a pipe."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

import earwise
from earwise.api.streaming import StreamOptions, open_stream
from earwise.apps import intent_names
from earwise.apps.cli import display, printing
from earwise.apps.cli.options import (
    AsJson,
    BuildLanguage,
    BuildPreset,
    Intents,
    Model,
    Speakers,
    Threads,
    Threshold,
    Transcribe,
    thresholds,
)
from earwise.apps.live.watcher import Watcher
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core import progress
from earwise.core.labels import names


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
    intents: Intents = None,
    transcribe: Transcribe = False,
    preset: BuildPreset = None,
    language: BuildLanguage = None,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Understand live audio. A commands file is built again whenever it is edited."""
    from earwise.audio import live

    load = partial(earwise.load, model, threads, preset=preset, language=language, **thresholds(threshold))
    watcher, loaded, chunks = Watcher(model, load), load(), None
    if source != "-" and (source or not live.is_piped()):
        chunks = live.Microphone(source, sample_rate, channels or len(names(speakers) or [None]))
        sample_rate = chunks.sample_rate
    options = StreamOptions(
        sample_rate=sample_rate or SAMPLE_RATE,
        channels=channels,
        pause_seconds=pause,
        speakers=names(speakers),
        intents=intent_names.parse(intents),
        transcribe=transcribe,
    )
    stream, show = open_stream(loaded, options), display.of_stream(loaded)
    del loaded  # An edit then frees the first model's memory.
    if chunks:
        progress.log.info("Listening. Ctrl-C stops.")
    with suppress(KeyboardInterrupt), watcher.running(partial(setattr, stream, "model")):
        for result in stream.listen(chunks or live.standard_input()):
            printing.as_json(result.to_dict()) if as_json else show(result)
