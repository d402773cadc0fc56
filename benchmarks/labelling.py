"""How quickly labelling and search answer at 20,000 generated calls. It needs no data."""

import argparse
import csv
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from measuring import earwise_command, report

ROOT = Path(__file__).parent.parent
RECORDING = ROOT / "examples" / "bookings" / "call.opus"
TINY_MODEL = ROOT / "tests" / "released" / "format-1" / "text"
TURNS, REPEATS = 14, 20  # Harper Valley's calls have 14 turns on average.
QUERIES = {
    "a common word": {"words": "you"},
    "a rare word": {"words": "ref12345"},
    "a phrase": {"words": '"book a table"'},
    "an act and a speaker": {"act": "complaint", "speaker": "caller"},
    "a reason and a failed check": {"reason": "reason 3", "failed": "greeted"},
}


def generate(folder: Path, count: int) -> None:
    """Each turn is one of the example's, with a word of its own. All calls share one recording."""
    with (ROOT / "examples" / "bookings" / "turns.csv").open(newline="", encoding="utf-8") as file:
        examples = list(csv.DictReader(file))
    rng, acts = random.Random(0), sorted({act for row in examples for act in row["acts"].split("|")})
    scores = [{act: round(rng.random(), 4) for act in acts} for _ in range(1_000)]
    with (
        (folder / "turns.csv").open("w", newline="", encoding="utf-8") as table,
        (folder / "results.jsonl").open("w") as results,
    ):
        writer = csv.writer(table)
        writer.writerow(["conversation", "speaker", "path", "start", "end", "text", "acts"])
        for number in range(count):
            name, turns = f"call-{number}", []
            for index, row in enumerate(rng.choices(examples, k=TURNS)):
                start, text = round(index + rng.random(), 2), f"{row['text']} ref{number * TURNS + index}"
                turn = {"speaker": row["speaker"], "start": start, "end": round(start + 2, 2), "text": text}
                writer.writerow([name, row["speaker"], RECORDING, start, turn["end"], text, ""])
                turns.append(turn | {"acts": row["acts"].split("|"), "scores": rng.choice(scores)})
            call = {"path": str(RECORDING), "conversation": name, "reason": f"reason {number % 8}"}
            print(json.dumps(call | {"checks": {"greeted": number % 7 > 0}, "turns": turns}), file=results)


@contextmanager
def served(folder: Path, *arguments: object) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "earwise", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"EARWISE_CACHE": str(folder / "cache"), "EARWISE_API_KEY": ""}
    started = time.perf_counter()
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(match[0] for line in server.stderr if (match := re.search(r"http://\S+", line)))
            report(f"{arguments[0]}, start", f"{time.perf_counter() - started:.1f} s")
            hooks = {"response": [httpx.Response.raise_for_status]}
            with httpx.Client(base_url=f"{url}/v1", timeout=60, event_hooks=hooks) as client:
                yield client
            report(f"{arguments[0]}, memory", f"{server.memory_info().rss / 1e6:,.0f} MB")
        finally:
            server.terminate()


def timed(name: str, request: Callable[[], object], repeats: int = REPEATS) -> None:
    milliseconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        request()
        milliseconds.append(1000 * (time.perf_counter() - started))
    report(name, f"median {statistics.median(milliseconds):.0f} ms, longest {max(milliseconds):.0f} ms")


def label(folder: Path) -> None:
    """The model is still ranking the table throughout, on the same cores."""
    with served(folder, "label", folder / "turns.csv", "--model", TINY_MODEL) as client:
        shown = {}

        def fetch_next() -> None:
            shown.update(client.post("/next", json={}).json())

        def press_a_key() -> None:
            client.put("/label", json={"id": shown["item"]["id"], "label": {"acts": ["greeting"]}})
            fetch_next()

        timed("label, the first turn", fetch_next, 1)
        timed("label, from a key to the next turn", press_a_key)
        timed("label, a turn's sound", lambda: client.get("/sound", params={"id": shown["item"]["id"]}))
    assert (folder / "turns.csv").read_text(encoding="utf-8").count(",greeting\n") == REPEATS


def search(folder: Path) -> None:
    with served(folder, "search", folder / "results.jsonl") as client:
        timed("search, the first page", lambda: client.get("/search"), 1)
        for name, query in QUERIES.items():
            timed(f"search, {name}", lambda query=query: client.get("/search", params=query), 5)
    report("search, on the command line", earwise_command("search", folder / "results.jsonl", "ref12345"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000)
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory() as temporary:
        generate(folder := Path(temporary), calls)
        report("calls", f"{calls:,}, of {TURNS} turns each")
        label(folder)
        search(folder)
