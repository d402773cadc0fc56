"""Keeps PyTorch's CPU threads quick on a machine that has other work.

Between two operations, OpenMP's threads spin. On idle cores that is nearly twice as fast as sleeping. On
busy cores they spin while the thread that they wait for has no core, which is several times slower.
`OMP_WAIT_POLICY` would choose once for the whole process, and only before PyTorch is imported. Changing the
number of threads with the load would change the rounding, so a seed would no longer give one model.
"""

import itertools
import math
import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from threading import Event, Thread

import joblib
import psutil
import torch

from earwise.core.cores import cores

SAMPLE_SECONDS = 0.25
TOLERATED_LOAD = 0.25  # in cores, by other processes
PARALLEL_SIZE = 2**16  # PyTorch fills a tensor of more than 2**15 numbers with its whole team of threads.


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Inside, PyTorch keeps to a container's CPU quota, and its threads spin only on cores that are free."""
    with ExitStack() as cleanup:
        if (threads := torch.get_num_threads()) > (quota := joblib.cpu_count()):
            cleanup.callback(torch.set_num_threads, threads)
            torch.set_num_threads(threads := quota)
        if threads > 1 and sys.platform == "linux":  # Only there does PyTorch use GNU's OpenMP.
            stop = Event()
            watcher = Thread(target=_follow_load, args=(threads, stop), name="earwise-load", daemon=True)
            watcher.start()
            cleanup.callback(watcher.join)
            cleanup.callback(stop.set)
        yield


def _follow_load(threads: int, stop: Event) -> None:
    crowded = (available < threads - TOLERATED_LOAD for available in available_cores(stop))
    for is_crowded, samples in itertools.groupby(crowded):
        with without_spinning(threads) if is_crowded else nullcontext():
            deque(samples, maxlen=0)  # This waits until the load changes.


def available_cores(stop: Event) -> Iterator[float]:
    """For each interval until `stop` is set, how many of this process's cores other processes left to it."""

    def available_seconds() -> float:
        allowed, by_core = os.sched_getaffinity(0), enumerate(psutil.cpu_times(percpu=True))
        return time.process_time() + sum(times.idle + times.iowait for n, times in by_core if n in allowed)

    while True:
        began, before = time.monotonic(), available_seconds()
        if stop.wait(SAMPLE_SECONDS):
            return
        yield (available_seconds() - before) / (time.monotonic() - began)


@contextmanager
def without_spinning(threads: int) -> Iterator[None]:
    """Make OpenMP's threads sleep between operations, by holding spare teams of them that do nothing.

    While libgomp manages more threads than there are cores, it spins 100 times instead of 300,000 (see
    GOMP_SPINCOUNT in its manual). Each thread that runs a parallel operation gets a team with `threads` - 1
    workers, which lasts until that thread ends.
    """
    with ExitStack() as teams:
        for _ in range(math.ceil(cores() / (threads - 1))):
            teams.enter_context(ThreadPoolExecutor(1)).submit(torch.ones, PARALLEL_SIZE).result()
        yield
