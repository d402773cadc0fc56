"""PyTorch's threads on a machine that has other work."""

import os
import subprocess
import sys
from contextlib import contextmanager
from threading import Event

import pytest
import torch

from earwise.core import settings
from earwise.engine.training import run, threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux's PyTorch uses GNU's OpenMP.")


@pytest.fixture
def two_threads(monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_a_run_stops_spinning_for_as_long_as_its_cores_are_taken(two_threads, monkeypatch):
    events = []

    def available_cores(stop):
        for available in (2, 1.9, 1, 0.5, 2, 1):
            yield available
            events.append(available)

    @contextmanager
    def without_spinning(count):
        events.append("sleep")
        yield
        events.append("spin")

    monkeypatch.setattr(threads, "available_cores", available_cores)
    monkeypatch.setattr(threads, "without_spinning", without_spinning)
    with run.started(settings.resolve("default")):
        assert torch.get_num_threads() == 2
    assert events == [2, 1.9, "sleep", 1, 0.5, "spin", 2, "sleep", 1, "spin"]


def test_spare_teams_outnumber_the_cores_and_change_no_result(two_threads):
    numbers = torch.randn(1_000_000)
    expected, before = numbers.sum(), set(os.listdir("/proc/self/task"))  # noqa: PTH208
    with threads.without_spinning(2):
        # Each team is a Python thread and one worker of OpenMP's, which also counts the main thread.
        workers = len(set(os.listdir("/proc/self/task")) - before) // 2  # noqa: PTH208
        assert 1 + workers > len(os.sched_getaffinity(0))
        assert torch.equal(numbers.sum(), expected)


def test_a_core_that_another_process_holds_is_not_available(monkeypatch):
    core = min(os.sched_getaffinity(0))
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {core})
    program = f"import os\nos.sched_setaffinity(0, [{core}])\nprint(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as rival:
        try:
            rival.stdout.readline()
            assert next(threads.available_cores(Event())) < 1 - threads.TOLERATED_LOAD
        finally:
            rival.kill()


def test_threads_keep_to_a_containers_quota(two_threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    with threads.sharing_cores():
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == 2
