"""Home files at their defaults: commands in six languages, near misses, and false accepts."""

import argparse
import csv

import numpy as np
import yaml
from coffee_sets import read
from grammars import HERE, LANGUAGES, false_accepts, model_of, score
from measuring import main

from earwise.core.settings import Synthesis
from earwise.data.synthesis.voices import Cast
from earwise.engine.training.clips import synthesise

EXAMPLE = HERE.parent / "examples" / "home-assistant" / "home.yaml"


def english(options: argparse.Namespace) -> None:
    """In the synthetic voice that no network learns from. The verdict is fitted on some clips of it."""
    model, cast = model_of(options, "home-en", EXAMPLE), Cast.for_scoring("en", Synthesis())
    truths = {}
    for kind, texts in yaml.safe_load((HERE / "homes" / "en-sentences.yaml").read_text()).items():
        for text in texts:
            truths[text] = next(iter(model.phrasebook.meanings(text)), None)
            assert bool(truths[text]) == (kind == "commands"), text
    paths = synthesise([cast.speech(text, seed) for seed, text in enumerate(truths)])
    score("en", model, [(np.load(path), truths[speech.text]) for speech, path in paths.items()])


def other_sounds(options: argparse.Namespace) -> None:
    false_accepts(options, "en", model_of(options, "home-en", EXAMPLE))


def languages(options: argparse.Namespace) -> None:
    """Synthetic voices. A clip's truth is what its text means in the home, if anything."""
    for language in LANGUAGES:
        model, clips = model_of(options, f"home-{language}", HERE / "homes" / f"{language}.yaml"), []
        with (options.data / "languages" / f"{language}.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                [truth] = model.phrasebook.meanings(row["text"]) or [None]
                clips.append((read(options.data / "languages" / row["path"]), truth))
        score(language, model, clips)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--train", action="store_true", help="train the models instead of building them")
    main(parser, [english, other_sounds, languages])
