"""`earwise build`: a model with no training."""

from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.apps.cli.options import Config, Language, OutputModel, Threshold, thresholds
from earwise.core import progress


def build(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Commands files, a home file, or an acts file.")
    ],
    output: OutputModel,
    preset: Annotated[
        str, typer.Option(metavar="default|accurate|small", help="The size of the recogniser.")
    ] = "default",
    language: Language = None,
    config: Config = None,
    threshold: Threshold = None,
) -> None:
    """Make a model in seconds, with no training."""
    model = earwise.build(
        sources, output, preset=preset, config=config, language=language, **thresholds(threshold)
    )
    progress.log.info("Saved %s (%.1f MB).", output, model.folder.runtime_bytes() / 1e6)
