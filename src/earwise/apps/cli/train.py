"""`earwise train`: a model that learns from speech."""

from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.apps.cli.options import (
    Config,
    Device,
    Language,
    OutputModel,
    Slots,
    Speakers,
    Threshold,
    thresholds,
)
from earwise.core.labels import names


def train(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Commands or acts files, tables or folders.")
    ],
    output: OutputModel,
    preset: Annotated[str, typer.Option(metavar="NAME", help="See 'earwise presets'.")] = "default",
    config: Config = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Whisper's size, name or folder; conformer; lstm.")
    ] = None,
    language: Language = None,
    slots: Slots = None,
    speakers: Speakers = None,
    history: Annotated[
        int | None, typer.Option(metavar="TURNS", help="How many earlier turns a turn sees.")
    ] = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Your own noise, to train with.")
    ] = None,
    threshold: Threshold = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same model.")] = None,
    device: Device = None,
) -> None:
    """Train a model."""
    earwise.train(
        sources,
        output,
        preset=preset,
        config=config,
        encoder=encoder,
        language=language,
        slots=names(slots),
        speakers=names(speakers),
        history=history,
        noise=noise,
        seed=seed,
        device=device,
        **thresholds(threshold),
    )
