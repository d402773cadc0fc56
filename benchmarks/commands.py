"""Voice commands: accuracy, false accepts, training cost, and speed beside Rhino."""

import argparse
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import large_grammar
import numpy as np
import rhino
import yaml
from coffee_sets import RATIOS_DB, Coffee, read_folder, talk
from matplotlib import pyplot
from measuring import best_seconds, earwise_command, main, report, share

import earwise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.evaluate import is_right
from earwise.core.labels import Meaning
from earwise.data import sources

MODELS = ("default", "fast", "built")  # The first two are trained.
NOISES = ("kitchen", "babble")


def train(options: argparse.Namespace, name: str, source: Path | dict, *rest: object) -> earwise.CommandModel:
    if isinstance(source, dict):
        (options.work / f"{name}.yaml").write_text(yaml.safe_dump(source, sort_keys=False))
        source = options.work / f"{name}.yaml"
    cost = earwise_command("train", source, "-o", options.work / name, *rest, cache=options.work / "cache")
    model = earwise.load(options.work / name)
    report(f"{name}, training", f"{cost}; {model.folder.runtime_bytes() / 1e6:.1f} MB to run")
    return model


def empty_cache(options: argparse.Namespace) -> None:
    shutil.rmtree(options.work / "cache", ignore_errors=True)


def coffee_training(options: argparse.Namespace) -> None:
    empty_cache(options)
    train(options, "default", options.data / "coffee" / "commands.rhino.yaml")


def coffee_retraining(options: argparse.Namespace) -> None:
    document = yaml.safe_load((options.data / "coffee" / "commands.rhino.yaml").read_text())
    document["context"]["slots"]["coffeeDrink"].append("flat white")
    train(options, "one-more-value", document)


def coffee_fast(options: argparse.Namespace) -> None:
    """It starts from the default's cache."""
    train(options, "fast", options.data / "coffee" / "commands.rhino.yaml", "--preset", "fast")


def coffee_models(options: argparse.Namespace) -> dict[str, earwise.CommandModel]:
    earwise.build(options.data / "coffee" / "commands.rhino.yaml", options.work / "built")
    return {name: earwise.load(options.work / name) for name in MODELS if (options.work / name).exists()}


def coffee(options: argparse.Namespace) -> None:
    """The engines take turns on each clip, so a slow spell of the machine hits all alike."""
    sets, answers = Coffee(options.data), []
    sets.clean, sets.meanings = sets.clean[:: options.every], sets.meanings[:: options.every]

    def hear(name: str, model: earwise.CommandModel, samples: np.ndarray) -> tuple[Meaning | None, float]:
        started = time.process_time()
        result = model.predict(samples, SAMPLE_RATE)
        seconds = time.process_time() - started
        answers.extend([result] * (name == "default"))
        return Meaning(result.intent, result.slots) if result.understood else None, seconds

    engines = {name: partial(hear, name, model) for name, model in coffee_models(options).items()}
    engines["Rhino"] = partial(rhino.hear, options.rhino)
    rows, truths = defaultdict(list), []
    for noise, ratio in [("clean", None), *((noise, ratio) for noise in NOISES for ratio in RATIOS_DB)]:
        for clip, truth in zip(
            sets.in_noise(noise, ratio) if ratio else sets.clean, sets.meanings, strict=True
        ):
            truths.append(truth)
            for name, engine in engines.items():
                found, seconds = engine(clip)
                is_same = found is not None and found.key == truth.key
                rows[noise, name].append((is_same, found is not None, len(clip) / SAMPLE_RATE, seconds))
    curves = {}
    for (noise, name), outcomes in rows.items():
        right, understood, heard, spent = np.array(outcomes).T
        curves[noise, name] = 100 * right.reshape(-1, len(sets.clean)).mean(axis=1)
        wrong, speed = (understood - right).sum(), heard.sum() / spent.sum()
        figures = f"{wrong:.0f} misunderstood; {speed:.0f} times real time"
        report(
            f"{noise}, {name}",
            f"{share(right.astype(bool).tolist())}; {figures}; {curves[noise, name].round(1)}",
        )
    plot(curves, options.work / "noise.png")
    reliability(answers, truths)


def reliability(answers: list[earwise.Command], truths: list[Meaning]) -> None:
    closest = (answer if answer.understood else next(iter(answer.alternatives), None) for answer in answers)
    right = np.array(
        [bool(c) and Meaning(c.intent, c.slots).key == t.key for c, t in zip(closest, truths, strict=True)]
    )
    confidences = np.array([answer.confidence for answer in answers])
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1)):
        chosen = (confidences >= low) & (confidences < high)
        figure = f"mean {confidences[chosen].mean():.2f}, closest right {share(right[chosen].tolist())}"
        report(f"Confidence from {low} to {high}", figure)


def plot(curves: dict[tuple[str, str], np.ndarray], path: Path) -> None:
    figure, panels = pyplot.subplots(1, len(NOISES), figsize=(9, 3.4), layout="constrained")
    for panel, noise in zip(panels, NOISES, strict=True):
        for name in (name for kind, name in curves if kind == noise):
            style = {"color": "black", "linestyle": "--"} if name == "Rhino" else {}
            label = "Rhino 1.6" if name == "Rhino" else f"Earwise, {name.replace('default', 'trained')}"
            panel.plot(RATIOS_DB, curves[noise, name], marker="o", markersize=4, label=label, **style)
        panel.set(title=noise.capitalize(), xlabel="Speech over noise (dB)", xticks=RATIOS_DB)
        panel.set(ylabel="Exactly right (%)", ylim=(None, 101))
        panel.grid(alpha=0.3)
    panels[0].legend()
    figure.savefig(path, dpi=110)


def coffee_interfaces(options: argparse.Namespace) -> None:
    model, paths = earwise.load(options.work / "default"), Coffee(options.data).paths
    seconds = best_seconds(lambda: [model.predict(path) for path in paths], 1)
    report("Python, from FLAC files", f"{1000 * seconds / len(paths):.1f} ms a clip")
    report("Command line, one clip", earwise_command("predict", model.folder.path, paths[0]))


def smart_home(options: argparse.Namespace) -> None:
    model = train(options, "smart-home", grammar := Path(__file__).with_name("smart-home.yaml"))
    spoken(model, grammar)
    accepted("smart-home", model, other_sounds(options))


def home_assistant(options: argparse.Namespace) -> None:
    home = Path(__file__).parent.parent / "examples" / "home-assistant" / "home.yaml"
    spoken(train(options, "home-assistant", home), home)


def large(options: argparse.Namespace) -> None:
    spoken(train(options, "large", large_grammar.GRAMMAR), options.work / "large.yaml")


def spoken(model: earwise.CommandModel, grammar: Path) -> None:
    scores = earwise.evaluate(model, grammar)
    right = [True] * (scores.commands - len(scores.mistakes)) + [False] * len(scores.mistakes)
    report(f"{grammar.stem} (synthetic voice)", f"{share(right)}; {scores.rejected} rejected")
    report("Slots", {name: (round(slot["recall"], 3), slot["count"]) for name, slot in scores.slots.items()})
    report(
        "Intents", {name: (round(row["accuracy"], 3), row["count"]) for name, row in scores.intents.items()}
    )


def arabic(options: argparse.Namespace) -> None:
    empty_cache(options)
    model = train(options, "arabic", options.data / "arabic-words" / "train")
    tests = sources.read([options.data / "arabic-words" / "test"]).recordings
    report("arabic", share([is_right(r.meaning, model.predict(r.path)) for r in tests]))
    accepted("arabic", model, other_sounds(options))


def other_sounds(options: argparse.Namespace) -> dict[str, Iterable[np.ndarray]]:
    rng = np.random.default_rng(0)
    silence = (rng.normal(0, level, 3 * SAMPLE_RATE) for level in (0, 1e-5, 1e-4, 1e-3, 1e-2))
    folders = {name: read_folder(options.data / name) for name in ("not-commands", "noises")}
    return folders | {"silence": silence, "talk": talk(options.data)}


def accepted(name: str, model: earwise.CommandModel, sets: dict[str, Iterable[np.ndarray]]) -> None:
    for kind, clips in sets.items():
        flags = [model.predict(samples, SAMPLE_RATE).understood for samples in clips]
        report(f"{name}, {kind} accepted", f"{sum(flags)} of {len(flags)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rhino", type=Path, required=True, help="the coffee grammar compiled for Rhino 1.6")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth coffee order")
    on_coffee = (
        coffee_training,
        coffee_retraining,
        coffee_fast,
        coffee,
        coffee_interfaces,
    )
    main(parser, [*on_coffee, smart_home, home_assistant, large, arabic])
