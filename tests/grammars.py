"""Commands files from a few arguments, and speech that a pretrained recogniser finds clear."""

import json
from functools import cache

import numpy as np

from earwise.data import sources
from earwise.data.synthesis import piper

WILDCARD = {"wildcard": True}
CLEAR_VOICE, CLEAR_SEED = "en_US-norman-medium", 126  # The seed draws slow and even speech.


def write_commands(folder, sentences, lists=None, language="en", **more):
    """`sentences` has one template for each intent, and a plain list in `lists` gives its values."""
    document = {
        "language": language,
        "intents": {intent: {"data": [{"sentences": [template]}]} for intent, template in sentences.items()},
        "lists": {
            name: {"values": given} if isinstance(given, list) else given
            for name, given in (lists or {}).items()
        },
    }
    (path := folder / "commands.json").write_text(json.dumps(document | more))
    return path


def compile_commands(*arguments, **options):
    return sources.read([write_commands(*arguments, **options)]).grammar


def numbers(start, stop, **more):
    return {"range": {"from": start, "to": stop, **more}}


@cache
def say_clearly(text, voice=CLEAR_VOICE):
    return np.pad(piper.speak(f"{text}.", voice, "en", False, np.random.default_rng(CLEAR_SEED)), 4_000)
