"""What the benchmarks share: timed runs of the command line, and the wording of figures."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from scipy.stats import binomtest


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # resident, summed over all processes

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e6:,.0f} MB"


def earwise_command(*arguments: object, cache: Path | None = None) -> Cost:
    """Run the command line, with the usual cache or the one given."""
    command = [sys.executable, "-m", "earwise", *map(str, arguments)]
    environment = os.environ | ({"EARWISE_CACHE": str(cache)} if cache else {})
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
            )
        time.sleep(min(0.01 + (time.perf_counter() - started) / 100, 0.5))
    if process.returncode:
        sys.exit(f"This failed: {' '.join(command)}")
    return Cost(time.perf_counter() - started, peak)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Processor time, so that a second thread gains nothing."""

    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(once() for _ in range(repeats))


def share(flags: Sequence[bool]) -> str:
    """With Wilson's 95% interval."""
    low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return f"{sum(flags) / len(flags):.1%} ({low:.1%} to {high:.1%}; {sum(flags)} of {len(flags)})"


def spread(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.3f}" + (f" ± {statistics.stdev(values):.3f}" if values[1:] else "")


def report(name: str, figure: object) -> None:
    print(f"{name}: {figure}", flush=True)


def main(parser: argparse.ArgumentParser, parts: Sequence[Callable[[argparse.Namespace], None]]) -> None:
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    parser.add_argument("data", type=Path, help="the folder of public recordings")
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--work", type=Path, help="where to keep models; by default, a temporary folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.work = (options.work or Path(folder)).absolute()
        options.work.mkdir(parents=True, exist_ok=True)
        for name in options.only:
            by_name[name](options)
