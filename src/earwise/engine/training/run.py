"""What surrounds any training run: the device, the cache and the cores."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from accelerate import Accelerator

from earwise.core.cache import Cache
from earwise.core.errors import ModelError
from earwise.core.settings import Settings
from earwise.engine.training import devices, threads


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
