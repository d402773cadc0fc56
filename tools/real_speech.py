"""The public recordings that the shipped weights learn from. Only their training splits are read."""

import csv

import numpy as np

from earwise.audio import decoding
from earwise.core.seeding import stable_hash

HELD_OUT = (
    5  # The adapter never hears one speaker or sound in so many, so that the verdict can be fitted on them.
)


def read_sentences(data, held_out):
    """Each as its text and its samples."""
    with (data / "read-sentences" / "train.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if _is_held_out(row["speaker"]) == held_out]
    return [(row["text"], _samples(data / "read-sentences" / row["path"])) for row in rows]


def household(data, held_out):
    paths = decoding.files_in(data / "household" / "train")
    return [_samples(path) for path in paths if _is_held_out(path.name) == held_out]


def _is_held_out(name):
    return stable_hash(name) % HELD_OUT == 0


def _samples(path):
    return decoding.read(path, max_seconds=600).astype(np.float16)
