"""Streams, the server and archives, with the coffee model that commands.py leaves in --work."""

import argparse
import asyncio
import io
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from calls import on_one_clock
from coffee_sets import Coffee
from measuring import earwise_command, main, report, share
from scipy.io import wavfile
from scipy.signal import resample_poly

import earwise
from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.evaluate import is_right
from earwise.data import sources
from earwise.data.synthesis.voices import Speech, speak

CHUNK_SAMPLES = SAMPLE_RATE // 50
CLIENTS, ROUNDS = 64, 4
CONDITIONS = [
    ("kitchen", 6),
    ("kitchen", 12),
    ("kitchen", 18),
    ("kitchen", 24),
    ("babble", 12),
    ("babble", 18),
]


def streams(options: argparse.Namespace) -> None:
    """In a stream, an order is right if it gives exactly one understood result, and that is right."""
    model, sets, close = earwise.load(options.work / "default"), Coffee(options.data), Coffee(options.data)
    close.clean = [np.pad(activity.trim(clip), SAMPLE_RATE * 3 // 4) for clip in close.clean]
    waits, heard, spent = [], 0.0, 0.0
    for orders, noise, ratio in [*((sets, *condition) for condition in CONDITIONS), (close, "kitchen", 12)]:
        clips, stream, results = orders.in_one_noise(noise, ratio), model.stream(), []
        audio, started = np.concatenate([*clips, np.zeros(3 * SAMPLE_RATE, np.float32)]), time.process_time()
        for start in range(0, len(audio), CHUNK_SAMPLES):
            fed = time.perf_counter()
            results += (new := stream.feed(audio[start : start + CHUNK_SAMPLES]))
            waits += [time.perf_counter() - fed] * len(new)
        heard, spent = heard + len(audio) / SAMPLE_RATE, spent + time.process_time() - started
        ends, found = np.cumsum([len(clip) for clip in clips]) / SAMPLE_RATE, [[] for _ in clips]
        for result in (result for result in results if result.understood):
            found[min(np.searchsorted(ends, (result.start + result.end) / 2), len(clips) - 1)].append(result)
        pairs = zip(found, sets.meanings, strict=True)
        joined = [len(got) == 1 and is_right(truth, got[0]) for got, truth in pairs]
        apart = [
            is_right(t, model.predict(c, SAMPLE_RATE)) for c, t in zip(clips, sets.meanings, strict=True)
        ]
        report(
            f"{noise} at {ratio} dB" + ", 2 s apart" * (orders is close),
            f"stream {share(joined)}; files {share(apart)}",
        )
    report("From the detected end, ms (50%, 99%, most)", (1000 * np.percentile(waits, [50, 99, 100])).round())
    report("Stream speed", f"{heard / spent:.0f} times real time")


def interruptions(options: argparse.Namespace) -> None:
    """Clean orders, with a pause at their quietest moment, a voice that drops, or a sound before them."""
    model, sets, second = earwise.load(options.work / "default"), Coffee(options.data), np.zeros(SAMPLE_RATE)
    beep, uh = 0.3 * np.sin(np.arange(SAMPLE_RATE // 4) / 3), speak(Speech("uh", "en-us", "", 0, False))

    def paused(order: np.ndarray) -> list[np.ndarray]:
        first, *rest = activity.split(order, 0.75 * len(order) / SAMPLE_RATE)
        return [first, second[: SAMPLE_RATE * 8 // 10], *rest]

    for name, parts in {
        "As they are": lambda order: [order],
        "0.8 s more of a pause": paused,
        "The second half 15 dB softer": lambda order: [
            order[: len(order) // 2],
            0.18 * order[len(order) // 2 :],
        ],
        "A beep before": lambda order: [beep, order],
        "'Uh' before": lambda order: [uh, order],
    }.items():
        right = []
        for clip, truth in zip(sets.clean, sets.meanings, strict=True):
            found = [
                r
                for r in model.stream().listen([second, *parts(activity.trim(clip)), second])
                if r.understood
            ]
            right.append(len(found) == 1 and is_right(truth, found[0]))
        report(name, share(right))


def ten_hours(options: argparse.Namespace) -> None:
    """Through `earwise listen`: an order each half minute, in kitchen noise."""
    sets = Coffee(options.data)
    orders = sets.in_one_noise("kitchen", 18, seconds=30, count=120)
    hour = (np.concatenate(orders) * 32767).astype(np.int16).tobytes()
    command = [sys.executable, "-m", "earwise", "listen", options.work / "default", "--json"]
    with (
        (options.work / "heard.jsonl").open("w") as output,
        psutil.Popen(command, stdin=subprocess.PIPE, stdout=output) as process,
    ):
        sizes = [(process.stdin.write(hour), process.memory_info().rss // 10**6)[1] for _ in range(10)]
    results = list(map(json.loads, (options.work / "heard.jsonl").read_text().splitlines()))
    understood = sum(result["understood"] for result in results)
    report(
        "MB after each hour", f"{sizes}; {understood} of {len(results)} results understood, for 1,200 orders"
    )


@contextmanager
def served(model: Path) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-m", "earwise", "serve", model, "--port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE) as process:
        yield process, int(process.stderr.readline().rpartition(b":")[2])
        process.terminate()


async def post_all(port: int, bodies: list[bytes]) -> list[dict]:
    """A bare client, since it shares the cores with the server."""
    todo, replies = iter(enumerate(bodies)), {}

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for index, body in todo:
            writer.write(
                b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
                + body
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            length = int(head.partition(b"content-length:")[2].split()[0])
            replies[index] = json.loads(await reader.readexactly(length))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return [replies.get(index) for index in range(len(bodies))]


def server(options: argparse.Namespace) -> None:
    """The library and the server take turns, with the same number of threads."""
    model = earwise.load(options.work / "default")
    bodies, times, sizes, wrong = [path.read_bytes() for path in Coffee(options.data).paths] * 2, [], [], 0
    with served(model.folder.path) as (process, port), ThreadPoolExecutor(psutil.cpu_count()) as pool:
        for _ in range(ROUNDS):
            started = time.perf_counter()
            expected = [result.to_dict() for result in pool.map(model.predict, bodies)]
            between = time.perf_counter()
            replies = asyncio.run(post_all(port, bodies))
            times.append((between - started, time.perf_counter() - between))
            wrong += sum(reply != wanted for reply, wanted in zip(replies, expected, strict=True))
            sizes.append(process.memory_info().rss // 10**6)
    library, over_http = ROUNDS * len(bodies) / np.sum(times, axis=0)
    report("Clips a second", f"library {library:.0f}, server {over_http:.0f} ({over_http / library:.0%})")
    report("Server", f"{wrong} of {ROUNDS * len(bodies)} replies wrong or lost; MB after each round: {sizes}")


def archives(options: argparse.Namespace) -> None:
    paths = Coffee(options.data).paths * 8
    for how in (["--jobs", 1], [], ["--ray", "local"]):
        report(
            f"{len(paths):,} clips, {how}", earwise_command("predict", options.work / "default", *paths, *how)
        )


def calls(options: argparse.Namespace) -> None:
    """Stereo calls at 8 kHz, through each interface."""
    folder, corpus, speakers = options.work / "calls", options.data / "harper-valley", ["agent", "caller"]
    model = earwise.load(folder) if folder.exists() else earwise.train(corpus, folder)
    recordings, bodies = [], []
    for call in sources.read([corpus]).calls:
        recordings.append(
            (resample_poly(on_one_clock(call)[0], 1, 2) * 32767).clip(-32767, 32767).astype(np.int16)
        )
        wavfile.write(file := io.BytesIO(), 8_000, recordings[-1])
        bodies.append(file.getvalue())

    def streamed(samples: np.ndarray) -> list[earwise.Turn]:
        chunks = np.array_split(samples, len(samples) // 160)
        return list(model.stream(8_000, speakers=speakers).listen(chunks))

    with served(folder) as (_, port):
        for name, run in {
            "files, one core": lambda: [model.predict(body, speakers=speakers).turns for body in bodies],
            "streams, one core": lambda: list(map(streamed, recordings)),
            "the server": lambda: [reply["turns"] for reply in asyncio.run(post_all(port, bodies))],
        }.items():
            started, turns = time.perf_counter(), sum(map(len, run()))
            speed = sum(map(len, recordings)) / 8_000 / (time.perf_counter() - started)
            report(f"Calls from {name}", f"{speed:.0f} times real time, {turns} turns")


if __name__ == "__main__":
    main(
        argparse.ArgumentParser(description=__doc__),
        [streams, interruptions, ten_hours, server, archives, calls],
    )
