"""One training run, whichever the job."""

import logging
import sys
import time
from pathlib import Path
from typing import Any

from earwise.api.loading import Model, load
from earwise.commands import train as commands
from earwise.conversations import train as conversations
from earwise.core.settings import Settings
from earwise.data.sources import CommandData, ConversationData
from earwise.engine import folder
from earwise.engine.training import warm_start
from earwise.engine.training.run import started

log = logging.getLogger(__name__)

JOBS: dict[str, Any] = {"commands": commands, "conversations": conversations}
LEARNERS: dict[str, Any] = {"commands": commands.learn, "conversations": conversations.learn_with_head}


def train(sources: CommandData | ConversationData, output: Path, settings: Settings) -> Model:
    """Of several processes, the first writes the model, and the others exit once it is learned."""
    began, job = time.monotonic(), JOBS[sources.job]
    with started(settings) as accelerator:
        learned = LEARNERS[sources.job](sources, settings, accelerator)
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
