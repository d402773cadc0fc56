"""Runs jobs in this process or in one for each core. Predictions come in the order of the jobs."""

import multiprocessing
import os
import shutil
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from earwise.api.loading import Model, is_source, load
from earwise.apps.batch.jobs import Job, Prediction
from earwise.core import progress
from earwise.core.errors import EarwiseError, ModelError
from earwise.engine.description import WhisperLayout
from earwise.engine.thresholds import Thresholds

WORTH_A_PROCESS_BYTES = 4_000_000  # Starting one takes as long as this much audio.
GROUP_BYTES, GROUP_JOBS = 1_000_000, 16
SLOW_MODEL_WEIGHT = 15  # on the bytes, where a Parakeet or a stock Whisper hears them
GROUPS_AHEAD = 16  # for each worker, so that one long call does not leave the others idle


def on_this_machine(model: Model, jobs: Sequence[Job], processes: int, threads: int) -> Iterator[Prediction]:
    groups, size = grouped(model, jobs)
    processes = min(processes, len(groups), size // WORTH_A_PROCESS_BYTES)
    # Only this process can read a pipe such as /dev/stdin.
    if processes < 2 or any(job.files[0].startswith("/dev/") for job in jobs):
        yield from (job.run(model) for job in jobs)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers
    # A model that was built from a file has no folder, and the workers must not each build their own.
    copy = unpacked(model.folder.runtime_contents()) if is_source(model.folder.path) else None
    start = partial(_start, copy.name if copy else None)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), start)
    folder = Path(copy.name) if copy else model.folder.path
    task = partial(run, folder, threads, model.thresholds, fingerprint=model.folder.fingerprint)
    finished = 0
    try:
        for prediction in in_order(groups, lambda group: pool.submit(task, group), processes):
            finished += 1
            yield prediction
    except ModelError:  # The folder was replaced before a worker opened it. This process still has the model.
        yield from (job.run(model) for job in jobs[finished:])
    except BrokenExecutor:
        raise EarwiseError("A worker was killed, perhaps for lack of memory. Try fewer --jobs.") from None
    finally:
        pool.shutdown(cancel_futures=True)
        if copy:
            copy.cleanup()


def unpacked(contents: Mapping[str, bytes]) -> TemporaryDirectory[str]:
    """A model folder that holds these files."""
    folder = TemporaryDirectory(prefix="earwise-")
    for name, content in contents.items():
        Path(folder.name, name).write_bytes(content)
    return folder


def grouped(model: Model, jobs: Sequence[Job]) -> tuple[list[list[Job]], int]:
    """Small jobs travel together. Also gives the bytes of all, which weigh more for a slow model."""
    recogniser = model.folder.description.job.recogniser
    is_quick = not recogniser or (isinstance(recogniser, WhisperLayout) and recogniser.is_adapted)
    groups: list[list[Job]] = []
    total = begun = 0
    for job in jobs:
        if not groups or len(groups[-1]) >= GROUP_JOBS or total - begun >= GROUP_BYTES:
            groups.append([])
            begun = total
        groups[-1].append(job)
        total += sum(size for size, _ in job.stamps()) * (1 if is_quick else SLOW_MODEL_WEIGHT)
    return groups, total


def in_order(
    groups: list[list[Job]], submit: Callable[[list[Job]], Future[list[Prediction]]], workers: int
) -> Iterator[Prediction]:
    waiting: deque[Future[list[Prediction]]] = deque()
    for group in groups:
        waiting.append(submit(group))
        if len(waiting) >= GROUPS_AHEAD * workers:
            yield from waiting.popleft().result()
    while waiting:
        yield from waiting.popleft().result()


def run(
    folder: Path, threads: int, thresholds: Thresholds, jobs: list[Job], fingerprint: str | None = None
) -> list[Prediction]:
    model = _loaded(folder, threads)
    if fingerprint not in (None, model.folder.fingerprint):
        raise ModelError(f"{folder} holds another model now.")
    model.thresholds = thresholds
    return [job.run(model) for job in jobs]


_loaded = lru_cache(1)(load)


def _start(temporary_folder: str | None) -> None:
    """A worker leaves Ctrl-C to its parent. If the parent is killed, the worker cleans up and ends too."""
    progress.show_messages()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def follow() -> None:
        parent.join()
        if temporary_folder:
            shutil.rmtree(temporary_folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
