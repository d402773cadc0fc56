"""Runs jobs on a Ray cluster. The model is sent along; the audio must be at the same path on every node."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from earwise.api.loading import Model
from earwise.apps.batch import workers
from earwise.apps.batch.jobs import Job, Prediction
from earwise.core.errors import EarwiseError, needs_extra
from earwise.engine.thresholds import Thresholds


def on_cluster(model: Model, jobs: Sequence[Job], address: str, threads: int) -> Iterator[Prediction]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":
        # Ray runs any code that it is sent. Despite its name, this keeps it on loopback on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with needs_extra("ray"):
        import ray  # It reads these variables now.
    options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    # With no dashboard, Ray's API server only gathers usage statistics. Even when they are off, it calls
    # the metadata services of cloud providers, and no option stops it.
    ray._private.node.Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        # Ray would print the workers' messages among the results.
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, ValueError) as error:
        raise EarwiseError(f"--ray {address}: {error}") from None
    try:
        files = ray.put(model.folder.runtime_contents())
        task, shared = ray.remote(_run).options(num_cpus=threads), (Path.cwd(), threads, model.thresholds)
        count = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        groups, _ = workers.grouped(model, jobs)
        # Inside a list, the files are fetched only by a worker that lacks them.
        yield from workers.in_order(
            groups, lambda group: task.remote([files], *shared, group).future(), count
        )
    except ray.exceptions.RayError as error:
        raise EarwiseError(f"The cluster failed: {error}") from None
    finally:
        ray.shutdown()


def _run(
    files: list[Any], start: Path, threads: int, thresholds: Thresholds, jobs: list[Job]
) -> list[Prediction]:
    with chdir(start) if start.is_dir() else nullcontext():
        return workers.run(Path(_unpacked(files[0]).name), threads, thresholds, jobs)


@cache
def _unpacked(files: Any) -> tempfile.TemporaryDirectory[str]:
    import ray

    return workers.unpacked(ray.get(files))
