"""Home files at their defaults: commands in six languages, near misses, and false accepts."""

import argparse
import csv

import numpy as np
import yaml
from coffee_sets import read
from grammars import HERE, LANGUAGES, false_accepts, model_of, recorded, score
from measuring import main, report, share

import earwise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.settings import Synthesis
from earwise.data.synthesis.voices import Cast, speak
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


def real_voices(options: argparse.Namespace) -> None:
    """There are no recordings of home commands, so the home also takes every fourth real coffee order."""
    coffee = options.data / "coffee"
    model = earwise.build([EXAMPLE, coffee / "commands.rhino.yaml"], preset=options.preset)
    score("en, real coffee orders in the home", model, recorded(coffee / "recordings.csv")[::4])


def languages(options: argparse.Namespace) -> None:
    """Synthetic voices. A clip's truth is what its text means in the home, if anything."""
    near_misses = yaml.safe_load((HERE / "homes" / "near-misses.yaml").read_bytes())
    for language in LANGUAGES:
        model, clips = model_of(options, f"home-{language}", HERE / "homes" / f"{language}.yaml"), []
        with (options.data / "languages" / f"{language}.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                [truth] = model.phrasebook.meanings(row["text"]) or [None]
                clips.append((read(options.data / "languages" / row["path"]), truth))
        score(language, model, clips)
        commands = [(samples, truth) for samples, truth in clips if truth]
        accepted = [
            model.predict(samples, SAMPLE_RATE, intents=set(model.intents) - {truth.intent}).understood
            for samples, truth in commands
        ]
        report(f"{language}, accepted without its intent", share(accepted))
        cast = Cast(language, Synthesis(piper_share=0), varied=False)
        assert not any(map(model.phrasebook.meanings, near_misses[language]))
        spoken = [(speak(cast.speech(text, seed)), None) for seed, text in enumerate(near_misses[language])]
        score(f"{language}, near misses by eSpeak NG", model, spoken)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--train", action="store_true", help="train the models instead of building them")
    main(parser, [english, real_voices, other_sounds, languages])
