"""One training run, whichever the job."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from earwise.cache import Cache
from earwise.errors import ModelError
from earwise.runtime import folder
from earwise.runtime.loading import Model, load
from earwise.settings import Settings
from earwise.sources import Commands, Conversations
from earwise.training import commands, conversations, devices, threads, warm_start

log = logging.getLogger(__name__)

JOBS: dict[str, Any] = {"commands": commands, "conversations": conversations}


@contextmanager
def started(settings: Settings) -> Iterator[Accelerator]:
    accelerator, package_log = devices.start(settings), logging.getLogger("earwise")
    if not accelerator.is_main_process:
        package_log.setLevel(logging.ERROR)
    try:
        with Cache().in_use(), threads.sharing_cores():
            yield accelerator
    except OSError as error:
        raise ModelError(
            f"Training stopped: {error}. Any earlier model is whole, and so is the cache."
        ) from error


def train(sources: Commands | Conversations, output: Path, settings: Settings) -> Model:
    """Of several processes, the first writes the model, and the others exit once it is learned."""
    began, job = time.monotonic(), JOBS[sources.job]
    with started(settings) as accelerator:
        learned = job.learn(sources, settings, accelerator)
        is_first = accelerator.is_main_process
        accelerator.end_training()
        if not is_first:
            sys.exit(0)
        log.info("Exporting.")
        about, files = job.package(learned)
        heard = {*files["trained-on.txt"].decode().split(), *warm_start.trained_on(settings)}
        folder.write(output, about, files | {"trained-on.txt": "\n".join(sorted(heard)).encode()})
        model, outcome = load(output), learned.outcome
        job.summarise(model, learned, sources)
    stop = ", stopped early" if outcome.steps < outcome.planned_steps else ""
    log.info(
        "Saved %s (%.1f MB to run) after %.0f s: %d steps on the %s%s; kept step %d.",
        *(output, model.folder.runtime_bytes() / 1e6, time.monotonic() - began),
        *(outcome.steps, "CPU" if outcome.device == "cpu" else "GPU", stop, outcome.kept_step),
    )
    return model
