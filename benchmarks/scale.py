"""The memory of training on corpora of the papers' size, made of distinct copies of the public recordings."""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import Cost, earwise_command, main, report
from scipy.io import wavfile
from turn_tables import write_table

from earwise.audio import activity, decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.data import sources

CLIPS = 30_000
CALL_HOURS = 25
# Memory peaks within the first steps, and augmented copies only add to the cache on disk.
BRIEF = "{augmentation: {copies: 0}, training: {epochs: 0.1, min_steps: 100, checks: 1}}"


def write_distinct(path: Path, samples: np.ndarray, number: int, rate: int) -> None:
    """The cache knows a sound by its samples, so each copy gets a little noise of its own."""
    noise = np.random.default_rng(number).integers(-1, 2, len(samples), np.int16)
    wavfile.write(path, rate, (samples * 30_000).astype(np.int16) + noise)


def train(options: argparse.Namespace, table: Path) -> Cost:
    (config := options.work / "brief.yaml").write_text(BRIEF)
    arguments = "-o", options.work / table.stem, "--config", config, "--language", "en"
    return earwise_command("train", table, *arguments, cache=options.work / "scale-cache")


def clips(options: argparse.Namespace) -> None:
    recordings = sources.read([options.data / "arabic-words" / "train"]).recordings
    sounds = [activity.normalise(decoding.read(r.path, max_seconds=9)) for r in recordings]
    with (table := options.work / "clips.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "intent"])
        for number in range(CLIPS):
            index = number % len(sounds)
            write_distinct(options.work / f"clip-{number}.wav", sounds[index], number, SAMPLE_RATE)
            writer.writerow([f"clip-{number}.wav", recordings[index].meaning.intent])
    report(f"{CLIPS:,} clips", train(options, table))


def calls(options: argparse.Namespace) -> None:
    originals, copies, seconds = sources.read([options.data / "harper-valley"]).calls, [], 0.0
    while seconds < CALL_HOURS * 3600:
        call, number = originals[len(copies) % len(originals)], len(copies)
        paths = {turn.audio: options.work / f"call-{number}-{turn.speaker}.wav" for turn in call.turns}
        for original, path in paths.items():
            rate, samples = wavfile.read(original)
            write_distinct(path, samples / 2**15, number, rate)
        seconds += len(samples) / rate
        turns = tuple(replace(turn, audio=paths[turn.audio]) for turn in call.turns)
        copies.append(replace(call, name=str(number), turns=turns))
    report(
        f"{CALL_HOURS} hours in {len(copies):,} calls",
        train(options, write_table(copies, options.work / "calls.csv")),
    )


if __name__ == "__main__":
    main(argparse.ArgumentParser(description=__doc__), [clips, calls])
