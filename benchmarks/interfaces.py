"""A commands file or an acts file through each interface that users call, at a small and a large size.

Times are by the wall clock, so nothing else should run. The commands are in a synthetic voice.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import large_grammar
import numpy as np
import yaml
from measuring import earwise_command, main, report
from raw_calls import on_one_clock
from scipy.io import wavfile
from websockets.sync.client import connect
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncClient

import earwise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.settings import Synthesis
from earwise.data import sources
from earwise.data.synthesis.voices import Cast
from earwise.engine.training.clips import synthesise

EXAMPLES = Path(__file__).parent.parent / "examples"
ROOMS = ("kitchen", "bedroom", "bathroom")
SENTENCES = [
    *(f"turn {state} the {room} light" for room in ROOMS for state in ("on", "off")),
    *(f"set a timer for {minutes} minutes" for minutes in ("five", "twelve", "twenty")),
    "what time is it",
    "my uncle keeps bees on the roof",
    "I had a sandwich in the kitchen",
]
COPIES = 25  # of each clip, in the large batch


def large_home(options: argparse.Namespace) -> Path:
    rooms, things = large_grammar.ROOMS.split(), large_grammar.THINGS.split()
    devices = {
        "light": [f"{room} {thing}" for room in rooms for thing in things[:2]],
        "switch": [f"{room} {thing}" for room in rooms for thing in things[2:]],
    }
    home = {"language": "en", "devices": devices, "areas": rooms}
    (path := options.work / "large-home.yaml").write_text(yaml.safe_dump(home))
    return path


def pcm(samples: np.ndarray) -> np.ndarray:
    return (samples.clip(-1, 1) * 32767).astype(np.int16)


def spoken(options: argparse.Namespace) -> list[Path]:
    cast = Cast.for_scoring("en", Synthesis())
    speeches = synthesise([cast.speech(text, seed) for seed, text in enumerate(SENTENCES)])
    paths = [options.work / f"{number}.wav" for number in range(len(speeches))]
    for path, speech in zip(paths, speeches.values(), strict=True):
        wavfile.write(path, SAMPLE_RATE, pcm(np.pad(np.load(speech), SAMPLE_RATE // 2)))
    return paths


def answer_times(ask: Callable[[Path], object], clips: list[Path]) -> str:
    def milliseconds(clip: Path) -> float:
        started = time.perf_counter()
        ask(clip)
        return 1000 * (time.perf_counter() - started)

    times = list(map(milliseconds, clips))
    return f"{statistics.median(times):.0f} ms at the median, and {max(times):.0f} at most"


@contextmanager
def served(source: Path) -> Iterator[tuple[str, str]]:
    """Gives the addresses for Wyoming and for HTTP."""
    command = [sys.executable, "-m", "earwise", "serve", source, "--port=0", "--wyoming=0"]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        addresses = (line.split()[-1] for line in process.stderr if "://127.0.0.1" in line)
        wyoming, http = next(addresses), next(addresses)
        report("The server's start", f"{time.perf_counter() - started:.1f} s")
        try:
            yield wyoming, http
        finally:
            process.terminate()


def over_http(address: str, clip: Path) -> None:
    with urlopen(f"{address}/v1/predict", clip.read_bytes()) as reply:
        reply.read()


def over_websocket(address: str, clip: Path) -> None:
    with connect(f"{address.replace('http', 'ws')}/v1/stream") as socket:
        socket.send(wavfile.read(clip)[1].tobytes())
        socket.send(json.dumps({"type": "flush"}))
        next(message for message in socket if json.loads(message)["type"] == "done")


def over_wyoming(address: str, clip: Path) -> None:
    async def ask() -> None:
        async with AsyncClient.from_uri(address) as client:
            await client.write_event(AudioChunk(SAMPLE_RATE, 2, 1, wavfile.read(clip)[1].tobytes()).event())
            await client.write_event(AudioStop().event())
            assert (await client.read_event()).type == "transcript"

    asyncio.run(ask())


def commands(options: argparse.Namespace) -> None:
    """Each way in gets a new model, so that it pays for what a model works out at its first clips."""
    clips = spoken(options)
    for name, source in {"Small": EXAMPLES / "home" / "commands.yaml", "Large": large_home(options)}.items():
        report(f"{name}, earwise predict, one clip", earwise_command("predict", source, clips[0]))
        report(f"{name}, {COPIES * len(clips)} clips", earwise_command("predict", source, *clips * COPIES))
        report(f"{name}, Python", answer_times(earwise.load(source).predict, clips))
        for ask in (over_http, over_websocket, over_wyoming):
            with served(source) as (wyoming, http):
                address = wyoming if ask is over_wyoming else http
                report(
                    f"{name}, {ask.__name__.replace('_', ' ')}", answer_times(partial(ask, address), clips)
                )


def calls(options: argparse.Namespace) -> None:
    folder, acts = options.work / "raw-calls", EXAMPLES / "calls" / "acts.yaml"
    folder.mkdir(exist_ok=True)
    lengths = []
    for number, call in enumerate(sources.read([options.data / "harper-valley"]).calls):
        wavfile.write(folder / f"{number}.wav", SAMPLE_RATE, pcm(stereo := on_one_clock(call)[0]))
        lengths.append(len(stereo) / SAMPLE_RATE)
    page = "--report", options.work / "calls.html"
    report(f"One call of {lengths[0]:.0f} s", earwise_command("predict", acts, folder / "0.wav", *page))
    report(f"{len(lengths)} calls, {sum(lengths):.0f} s", earwise_command("predict", acts, folder, *page))


if __name__ == "__main__":
    main(argparse.ArgumentParser(description=__doc__), [commands, calls])
