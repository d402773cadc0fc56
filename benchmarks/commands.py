"""Voice commands: accuracy, false accepts, training cost, and speed beside Rhino."""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import pvrhino
import yaml
from measuring import best_seconds, earwise_command, main, report, share

import earwise
from earwise import sources
from earwise.audio import decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.evaluation.commands import is_right
from earwise.labels import Meaning
from earwise.synthesis.augmentation import mix, stretch

RATIOS_DB = range(6, 25, 3)


class Rhino:
    """Fed as its own benchmark feeds it. Only its `process` calls are timed."""

    def __init__(self, context: Path) -> None:
        self.engine, self.seconds = pvrhino.create(context_path=str(context), sensitivity=0.75), 0.0

    def __call__(self, samples: np.ndarray) -> Meaning | None:
        size = self.engine.frame_length
        pcm = (np.pad(samples, (0, 2 * SAMPLE_RATE)) * 32767).astype(np.int16)
        frames = pcm[: len(pcm) // size * size].reshape(-1, size).tolist()
        started = time.process_time()
        is_done = any(map(self.engine.process, frames))
        self.seconds += time.process_time() - started
        while not is_done:  # It has no other way to start afresh. What it says now does not count.
            if self.engine.process([0] * size):
                self.engine.get_inference()
                return None
        found = self.engine.get_inference()
        return Meaning(found.intent, found.slots) if found.is_understood else None


def read(path: Path) -> np.ndarray:
    return decoding.read(path, max_seconds=600)


def coffee_training(options: argparse.Namespace) -> None:
    grammar, cache = options.data / "coffee" / "commands.rhino.yaml", options.work / "coffee-cache"
    shutil.rmtree(cache, ignore_errors=True)
    report("Coffee, training", earwise_command("train", grammar, "-o", options.work / "coffee", cache=cache))


def coffee_retraining(options: argparse.Namespace) -> None:
    document = yaml.safe_load((options.data / "coffee" / "commands.rhino.yaml").read_text())
    document["context"]["slots"]["coffeeDrink"].append("flat white")
    (edited := options.work / "edited.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    cost = earwise_command(
        "train", edited, "-o", options.work / "edited", cache=options.work / "coffee-cache"
    )
    report("Coffee, training again with one more value", cost)


def coffee(options: argparse.Namespace) -> None:
    model, rhino = earwise.load(options.work / "coffee", threads=1), Rhino(options.rhino)
    report("Runtime files", f"{model.folder.runtime_bytes() / 1e6:.1f} MB")
    recordings = sources.read([options.data / "coffee" / "recordings.csv"]).recordings
    clean, kitchen = [read(r.path) for r in recordings], read(options.data / "coffee" / "kitchen.flac")
    rng, pairs = np.random.default_rng(0), []
    conditions = {"clean": [clean]} | {
        "kitchen noise": (
            [mix(c, stretch(kitchen, len(c), rng), ratio) for c in clean] for ratio in RATIOS_DB
        )
    }
    for name, sets in conditions.items():
        ours, theirs, heard, spent, rhino.seconds = [], [], 0.0, 0.0, 0.0
        for clips in sets:
            for samples, recording in zip(clips, recordings, strict=True):
                started = time.process_time()
                result = model.predict(samples, SAMPLE_RATE, threshold=0)
                spent += time.process_time() - started
                heard += len(samples) / SAMPLE_RATE
                pairs.append((result.confidence, is_right(recording.meaning, result)))
                ours.append(pairs[-1][1] and result.confidence >= model.thresholds.default)
                theirs.append((found := rhino(samples)) is not None and found.key == recording.meaning.key)
        for engine, right, seconds in (("Earwise", ours, spent), ("Rhino", theirs, rhino.seconds)):
            report(f"Coffee, {name}, {engine}", f"{share(right)}, {heard / seconds:.0f} times real time")
    confidences, right = np.array(pairs).T
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1)):
        chosen = (confidences >= low) & (confidences < high)
        figure = (
            f"mean {confidences[chosen].mean():.2f}, right {right[chosen].mean():.2f}, {chosen.sum()} clips"
        )
        report(f"Confidence from {low} to {high}", figure)
    false_accepts(model, options)
    paths = [recording.path for recording in recordings]
    seconds = best_seconds(lambda: [model.predict(path) for path in paths], 1)
    report("Python, from FLAC files", f"{1000 * seconds / len(paths):.1f} ms a clip")
    report("Command line, one clip", earwise_command("predict", model.folder.path, paths[0]))
    report(
        f"Command line, {len(paths)} clips", earwise_command("predict", model.folder.path, *paths, "--json")
    )


def arabic(options: argparse.Namespace) -> None:
    words, cache, output = (
        options.data / "arabic-words",
        options.work / "arabic-cache",
        options.work / "arabic",
    )
    shutil.rmtree(cache, ignore_errors=True)
    report("Arabic, training", earwise_command("train", words / "train", "-o", output, cache=cache))
    model = earwise.load(output)
    tests = sources.read([words / "test"]).recordings
    report("Arabic, test speakers", share([is_right(r.meaning, model.predict(r.path)) for r in tests]))
    false_accepts(model, options)


def false_accepts(model: earwise.CommandModel, options: argparse.Namespace) -> None:
    sets = {name: map(read, decoding.files_in(options.data / name)) for name in ("not-commands", "noises")}
    rng = np.random.default_rng(0)
    sets["silence"] = (rng.normal(0, level, 3 * SAMPLE_RATE) for level in (0, 1e-5, 1e-4, 1e-3, 1e-2))
    for name, clips in sets.items():
        accepted = [model.predict(samples, SAMPLE_RATE).understood for samples in clips]
        report(
            f"{model.folder.path.name.capitalize()}, {name} accepted", f"{sum(accepted)} of {len(accepted)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rhino", type=Path, required=True, help="the coffee grammar compiled for Rhino 1.6")
    main(parser, [coffee_training, coffee, coffee_retraining, arabic])
