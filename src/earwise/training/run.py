"""One training run, whichever the job."""

import logging
import time
from pathlib import Path

from earwise.cache import Cache
from earwise.errors import ModelError
from earwise.runtime.commands import CommandModel
from earwise.settings import Settings
from earwise.sources import Commands
from earwise.training import commands, trainer

log = logging.getLogger(__name__)


def train(sources: Commands, output: Path, settings: Settings) -> CommandModel:
    started = time.monotonic()
    trainer.uses_gpu(settings.device)
    if sources.grammar:
        settings = settings.model_copy(update={"language": sources.grammar.language})
    try:
        Cache().prune()
        model, outcome = commands.train(sources, output, settings)
    except OSError as error:
        raise ModelError(
            f"Training stopped: {error}. Any earlier model is whole, and the cache is sound."
        ) from error
    stop = ", stopped early" if outcome.steps < outcome.planned_steps else ""
    log.info(
        "Saved %s (%.1f MB to run) after %.0f s: %d steps on the %s%s; kept step %d.",
        *(output, model.folder.runtime_bytes() / 1e6, time.monotonic() - started),
        *(outcome.steps, "CPU" if outcome.device == "cpu" else "GPU", stop, outcome.kept_step),
    )
    return model
