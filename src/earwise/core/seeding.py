"""Random generators seeded by content, so that editing one input leaves the other inputs' choices alone."""

import hashlib
from collections.abc import Sequence

import numpy as np


def stable_hash(*parts: object) -> int:
    """64 bits that are the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(stable_hash(*parts))


def one_of[T](items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rendezvous(keys: Sequence[int] | np.ndarray, draw: int) -> int:
    """Choose a key uniformly, such that adding or removing another key leaves the choice as it was."""
    mixed = (np.asarray(keys, np.uint64) ^ np.uint64(draw)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return int(mixed.argmax())
