"""Fits the verdict of the multilingual Parakeet: python tools/fit_home_verdict.py DATA

Most trials are sentences of whole homes in several languages, and near misses of them, spoken by eSpeak NG.
Each command is also tried on its home without its device or area, or else without its intent. For real voices
and household sounds, a share of the English trials of fit_verdict.py is added. No clip or home of the
benchmarks is used, and no German or Italian.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import fit_verdict
import numpy as np
import yaml

import earwise
from earwise.audio import activity
from earwise.commands import verdict
from earwise.core import progress
from earwise.core.seeding import generator
from earwise.core.settings import Synthesis
from earwise.data.synthesis.voices import Cast, speak
from earwise.data.synthesis.words import Vocabulary
from earwise.engine.recognisers.parakeet_checkpoint import MULTILINGUAL
from earwise.grammar import sampling, tree
from earwise.grammar.near_misses import near_miss

HOMES = Path(__file__).with_name("verdict_homes.yaml")
COMMANDS, NEAR_MISS_SHARE = 48, 0.6  # in each home
MOST_WORDS = 10  # The templates also allow long wordings that nobody says.
ENGLISH_SHARE = 0.1


def model_of(home):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "home.yaml")).write_text(yaml.safe_dump(home))
        return earwise.build(
            path, config={"recogniser": dict.fromkeys(["english", "multilingual"], MULTILINGUAL)}
        )


def sentences(model):
    grammar, meanings = model.phrasebook.grammar, model.phrasebook.meanings
    drawn = [s for s in sampling.sample(grammar, 1_000, seed=0) if len(s.spoken.split()) <= MOST_WORDS]
    commands = [drawn[index] for index in generator(grammar.language).permutation(len(drawn))[:COMMANDS]]
    words = Vocabulary(grammar.language)
    spoiled = (near_miss(s, grammar, meanings, words) for s in commands[: round(NEAR_MISS_SHARE * COMMANDS)])
    return [sentence for sentence in [*commands, *filter(None, spoiled)] if not has_free_text(sentence)]


def has_free_text(sentence):
    """Its words are made up, so they would seldom be spelled as they were written."""
    return any(piece.blank and tree.Wildcard() in piece.blank.entries for piece in sentence.pieces)


def with_half_of_its_names(model):
    names = defaultdict(set)
    for blank in model.phrasebook.grammar.blanks:
        if blank.list_name in tree.HOME_LISTS:
            names[blank.list_name] |= {entry.value for entry in blank.entries}
    return model.with_lists({list_name: sorted(values)[::2] for list_name, values in names.items()})


def outcomes(model):
    """For each trial with an answer: its kind, whether that means what was said, and the evidence."""
    cast = Cast(model.phrasebook.grammar.language, Synthesis(piper_share=0), varied=False)
    smaller = with_half_of_its_names(model)
    for sentence in progress.track(found := sentences(model), "Listening", len(found)):
        speech = activity.trim(speak(cast.speech(sentence.spoken, sentence.seed)).astype(np.float32))
        truths = model.phrasebook.meanings(sentence.written)
        trials = [("right" if truths else "near miss", model, None)]
        if truths and not smaller.phrasebook.meanings(sentence.written):
            trials.append(("unlisted name", smaller, None))
        elif truths:
            trials.append(
                ("other intent", model, frozenset(model.intents) - {truth.intent for truth in truths})
            )
        keys = {truth.with_response(None).key for truth in truths}
        for kind, tried, intents in trials:
            for best in tried.scorer.rank(speech, intents)[:1]:
                yield kind, best.meaning.with_response(None).key in keys, best.evidence


def english_outcomes(model, data):
    spoken = fit_verdict.clips(data)
    chosen = [clip for number, clip in enumerate(spoken) if generator(number).random() < ENGLISH_SHARE]
    return fit_verdict.outcomes(model, chosen)


def main(data):
    progress.show_messages()
    homes = yaml.safe_load(HOMES.read_bytes())
    found = [outcome for home in homes for outcome in outcomes(model_of(home))]
    found += english_outcomes(model_of(homes[-1]), data)
    fitted = json.loads(verdict.FITTED.read_text())
    fitted["parakeet-tdt"] = fit_verdict.fit(found) | {"log_prob_threshold": None}
    verdict.FITTED.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
