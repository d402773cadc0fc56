"""Built and trained models on many grammars: accuracy on real voices, near misses, and false accepts."""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import large_grammar
import numpy as np
import yaml
from coffee_sets import read, read_folder, talk
from measuring import earwise_command, main, report, share
from scipy.signal import resample_poly

import earwise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.evaluate import is_right
from earwise.core.labels import Meaning
from earwise.core.settings import Synthesis
from earwise.data import sources
from earwise.data.synthesis.voices import Cast
from earwise.engine.training.clips import synthesise

Clips = list[tuple[np.ndarray, Meaning | None]]

HERE = Path(__file__).parent
ADULT_AGE, ACCENT_SENTENCES = 18, 100
TAKEN_OUT = ("sixteen ounce", "dark roast", "triple shot", "iced mocha", "latte", "soy", "brown")
LANGUAGES = ("de", "es", "fr", "it", "nl")


def saved(options: argparse.Namespace, name: str, document: dict) -> Path:
    (path := options.work / f"{name}.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return path


def of_phrases(phrases: set[str], language: str = "en") -> dict:
    return {
        "language": language,
        "intents": {text: {"data": [{"sentences": [text]}]} for text in sorted(phrases)},
    }


def model_of(options: argparse.Namespace, name: str, source: Path | dict) -> earwise.CommandModel:
    """A trained model is kept in the work folder, and trained only if it is not there."""
    path = saved(options, name, source) if isinstance(source, dict) else source
    if not options.train:
        return earwise.build(path, preset=options.preset)
    if not (folder := options.work / f"{name}-{options.preset}").exists():
        report(f"{name}, training", earwise_command("train", path, "-o", folder, "--preset", options.preset))
    return earwise.load(folder)


def recorded(source: Path) -> Clips:
    return [(read(recording.path), recording.meaning) for recording in sources.read([source]).recordings]


def score(name: str, model: earwise.CommandModel, clips: Clips, sample_rate: int = SAMPLE_RATE) -> None:
    started = time.process_time()
    results = [(truth, model.predict(samples, sample_rate)) for samples, truth in clips]
    speed = sum(len(samples) for samples, _ in clips) / sample_rate / (time.process_time() - started)
    figures = [f"{speed:.0f} times real time"]
    if commands := [(is_right(truth, result), result.understood) for truth, result in results if truth]:
        wrong = sum(understood and not right for right, understood in commands)
        figures.append(f"right {share([right for right, _ in commands])}; {wrong} misunderstood")
    if others := [result.understood for truth, result in results if not truth]:
        figures.append(f"others accepted {share(others)}")
    report(name, "; ".join(figures))


def score_with_telephone(name: str, model: earwise.CommandModel, clips: Clips) -> None:
    score(name, model, clips)
    score(
        f"{name} at 8 kHz",
        model,
        [(resample_poly(samples, 1, 2), truth) for samples, truth in clips if truth],
        8_000,
    )


def sentences_of_adults(options: argparse.Namespace) -> list[dict[str, str]]:
    with (options.data / "read-sentences" / "test.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if int(row["age"]) >= ADULT_AGE]


def false_accepts(options: argparse.Namespace, name: str, model: earwise.CommandModel) -> None:
    """A turn of a call can really be one of a grammar's words, so turns of one word are left out."""
    calls = sources.read([options.data / "harper-valley"]).calls
    texts = [turn.text for call in calls for turn in call.turns]
    sets = {
        "household": read_folder(options.data / "household" / "test"),
        "noises": read_folder(options.data / "noises"),
        "books": read_folder(options.data / "not-commands"),
        "sentences": (
            read(options.data / "read-sentences" / row["path"]) for row in sentences_of_adults(options)
        ),
        "calls": (
            clip for clip, text in zip(talk(options.data), texts, strict=True) if len(text.split()) > 1
        ),
    }
    accepted, seconds = {}, 0.0
    for kind, clips in sets.items():
        found = [(model.predict(samples, SAMPLE_RATE).understood, len(samples)) for samples in clips]
        accepted[kind] = sum(understood for understood, _ in found)
        seconds += sum(length for _, length in found) / SAMPLE_RATE
    report(f"{name}, false accepts", f"{sum(accepted.values())} in {seconds / 3600:.2f} hours; {accepted}")


def coffee(options: argparse.Namespace) -> None:
    path, clips = (
        options.data / "coffee" / "commands.rhino.yaml",
        recorded(options.data / "coffee" / "recordings.csv"),
    )
    score_with_telephone("coffee", model := model_of(options, "coffee", path), clips)
    if options.false_accepts:
        false_accepts(options, "coffee", model)


def coffee_with_values_taken_out(options: argparse.Namespace) -> None:
    """An order with such a value is a real near miss."""
    document = yaml.safe_load((options.data / "coffee" / "commands.rhino.yaml").read_text())
    slots = document["context"]["slots"]
    slots |= {
        name: [v for v in values if not any(word in v for word in TAKEN_OUT)]
        for name, values in slots.items()
    }
    clips = [
        (samples, truth if all(value in slots[name] for name, value in truth.slots.items()) else None)
        for samples, truth in recorded(options.data / "coffee" / "recordings.csv")
    ]
    score("coffee with values taken out", model_of(options, "fewer-values", document), clips)


def numbers(options: argparse.Namespace) -> None:
    model = model_of(options, "numbers", options.data / "numbers" / "commands.yaml")
    score_with_telephone("numbers", model, recorded(options.data / "numbers" / "recordings.csv"))
    if options.false_accepts:
        false_accepts(options, "numbers", model)


def wake_words(options: argparse.Namespace) -> None:
    clips = recorded(options.data / "wake-words")
    score_with_telephone(
        "wake words", model_of(options, "wake-words", of_phrases({truth.intent for _, truth in clips})), clips
    )


def words(options: argparse.Namespace) -> None:
    clips = recorded(options.data / "english-words")
    score_with_telephone(
        "words", model := model_of(options, "words", of_phrases({truth.intent for _, truth in clips})), clips
    )
    if options.false_accepts:
        false_accepts(options, "words", model)


def accents(options: argparse.Namespace) -> None:
    """Of the sentences of non-native adults, every seventh is in the grammar and as many others are not."""
    rows = sentences_of_adults(options)
    listed, others = (rows[start::7][:ACCENT_SENTENCES] for start in (1, 3))
    texts = {row["text"] for row in listed}
    clips = [
        (
            read(options.data / "read-sentences" / row["path"]),
            Meaning(row["text"]) if row["text"] in texts else None,
        )
        for row in listed + others
    ]
    score("non-native adults", model_of(options, "accents", of_phrases(texts)), clips)


def written_near_misses(options: argparse.Namespace) -> None:
    """In the synthetic voice that no network learns from. The verdict is fitted on some clips of it."""
    by_kind = yaml.safe_load((HERE / "workshop-sentences.yaml").read_text())
    model, cast = model_of(options, "workshop", HERE / "workshop.yaml"), Cast.for_scoring("en", Synthesis())
    accepted = defaultdict(list)
    for kind, texts in by_kind.items():
        speeches = [cast.speech(text, seed) for seed, text in enumerate(texts * 2)]
        for speech, path in synthesise(speeches).items():
            meanings, result = (
                model.phrasebook.meanings(speech.text),
                model.predict(np.load(path), SAMPLE_RATE),
            )
            assert bool(meanings) == (kind == "commands"), speech.text
            accepted[kind].append(is_right(meanings[0], result) if meanings else result.understood)
    report("workshop, commands right (synthetic voice)", share(accepted.pop("commands")))
    counts = {kind: sum(flags) for kind, flags in accepted.items()}
    report(
        "workshop, near misses accepted (synthetic voice)", f"{share(sum(accepted.values(), []))}; {counts}"
    )


def languages(options: argparse.Namespace) -> None:
    """Synthetic voices. Each sentence is also tried on a grammar that lacks it."""
    for language in LANGUAGES:
        with (options.data / "languages" / f"{language}.csv").open(encoding="utf-8") as file:
            clips = [
                (read(options.data / "languages" / row["path"]), Meaning(row["text"]))
                for row in csv.DictReader(file)
            ]
        model = model_of(options, language, of_phrases({truth.intent for _, truth in clips}, language))
        score(language, model, clips)
        rivals = [
            (samples, [intent for intent in model.intents if intent != truth.intent])
            for samples, truth in clips
        ]
        accepted = [
            model.predict(samples, SAMPLE_RATE, intents=intents).understood for samples, intents in rivals
        ]
        report(f"{language}, accepted without its own sentence", share(accepted))


def building(options: argparse.Namespace) -> None:
    path, preset = options.data / "coffee" / "commands.rhino.yaml", ("--preset", options.preset)
    clip = sources.read([options.data / "coffee" / "recordings.csv"]).recordings[0].path
    for title, cache in (("From an empty cache", options.work / "empty"), ("Again", options.work / "empty")):
        report(title, earwise_command("build", path, "-o", options.work / "built", *preset, cache=cache))
    large = saved(options, "large", large_grammar.GRAMMAR)
    report("400 devices", earwise_command("build", large, "-o", options.work / "built-large", *preset))
    report("One clip, from the folder", earwise_command("predict", options.work / "built", clip))
    report("One clip, from the commands file", earwise_command("predict", path, clip, *preset))
    model = earwise.load(options.work / "built-large")
    report("Size", f"{model.folder.runtime_bytes() / 1e6:.0f} MB")
    names = [f"{first} {second}" for first in large_grammar.ROOMS.split() for second in range(50)]
    started = time.perf_counter()
    changed = model.with_lists({"device": names})
    replaced = time.perf_counter()
    changed.predict(HERE.parent / "examples" / "home" / "clips" / "turn-on-the-kitchen-lights.opus")
    report(
        "1,000 names, and the first clip after",
        f"{replaced - started:.2f} s, {time.perf_counter() - replaced:.2f} s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--train", action="store_true", help="train the models instead of building them")
    parser.add_argument(
        "--false-accepts", action="store_true", help="also play talk and household sound to them"
    )
    parts = coffee, coffee_with_values_taken_out, numbers, wake_words, words, accents, written_near_misses
    main(parser, [*parts, languages, building])
