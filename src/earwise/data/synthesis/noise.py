"""Generated noise: the families of sound that homes, streets and machines make."""

import numpy as np
from scipy import fft

from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.seeding import log_uniform, one_of


def generate(length: int, rng: np.random.Generator) -> np.ndarray:
    """One to three kinds of noise together, at unit power."""
    kinds = [_hiss, _hiss, _hiss, _clatter, _clatter, _crackle, _hum, _calls, _notes]
    layers = (unit_power(one_of(kinds, rng)(length, rng)) for _ in range(rng.integers(1, 4)))
    return unit_power(
        sum((layer * log_uniform(0.2, 1, rng) for layer in layers), np.zeros(length, np.float32))
    )


def unit_power(samples: np.ndarray) -> np.ndarray:
    return (samples / (np.sqrt(np.mean(samples**2)) + 1e-9)).astype(np.float32)


def random_response(bins: int, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random gain for each frequency bin, with a random tilt."""
    knots = np.geomspace(50, SAMPLE_RATE / 2, rng.integers(5, 16))
    gains_db = rng.normal(0, spread_db, len(knots)) + np.linspace(0, rng.normal(0, 2 * spread_db), len(knots))
    return np.interp(np.linspace(0, SAMPLE_RATE / 2, bins), knots, 10 ** (gains_db / 20)).astype(np.float32)


def _colour(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = fft.next_fast_len(len(samples), real=True)
    spectrum = fft.rfft(samples.astype(np.float32), size)
    slope = np.maximum(np.linspace(0, 80, len(spectrum), dtype=np.float32), 1) ** -rng.uniform(0, 0.8)
    return fft.irfft(spectrum * slope * random_response(len(spectrum), 6, rng), size)[: len(samples)]


def wander(length: int, per_second: float, rng: np.random.Generator) -> np.ndarray:
    """A curve that drifts at random around zero."""
    knots = rng.standard_normal(2 + int(length / SAMPLE_RATE * per_second))
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots).astype(np.float32)


def _onsets(length: int, per_second: float, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.25:
        period = int(SAMPLE_RATE / per_second)
        return np.arange(rng.integers(min(period, length)), length, period)
    return rng.integers(length, size=1 + rng.poisson(per_second * length / SAMPLE_RATE))


def _scatter(
    sounds: list[np.ndarray], onsets: np.ndarray, length: int, rng: np.random.Generator
) -> np.ndarray:
    track = np.zeros(length, np.float32)
    for onset in onsets:
        sound = one_of(sounds, rng)[: length - onset]
        track[onset : onset + len(sound)] += sound * log_uniform(0.1, 1, rng)
    return track


def _harmonics(pitch_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = min(one_of([1, 3, 10, 30], rng), max(1, int(SAMPLE_RATE / 2 / pitch_hz.max())))
    orders = np.arange(1, count + 1)[:, None]
    cycle = (
        np.sin(orders * np.linspace(0, 2 * np.pi, 2048, endpoint=False))
        * rng.random((count, 1))
        / orders**0.7
    )
    return cycle.sum(axis=0)[(np.cumsum(pitch_hz) * (2048 / SAMPLE_RATE)).astype(int) % 2048]


def _hiss(length: int, rng: np.random.Generator) -> np.ndarray:
    """Fans, water, wind and traffic."""
    swell = np.exp(wander(length, log_uniform(0.3, 15, rng), rng) * one_of([0.0, 0.3, 0.8], rng))
    return _colour(rng.standard_normal(length, np.float32), rng) * swell


def _clatter(length: int, rng: np.random.Generator) -> np.ndarray:
    """Struck things: dishes, doors, steps and clocks."""
    sounds = []
    for _ in range(rng.integers(1, 6)):
        decay_s = log_uniform(0.005, 0.15, rng)
        time = np.arange(int(5 * decay_s * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
        ring = sum(np.sin(2 * np.pi * log_uniform(200, 7500, rng) * time) * rng.random() for _ in range(6))
        thud = unit_power(_colour(rng.standard_normal(len(time)), rng))
        sounds.append((ring * rng.random() + thud * rng.random()) * np.exp(-time / decay_s))
    return _scatter(sounds, _onsets(length, log_uniform(0.7, 10, rng), rng), length, rng)


def _crackle(length: int, rng: np.random.Generator) -> np.ndarray:
    """Rain, fire, frying and paper."""
    is_click = rng.random(length, np.float32) < log_uniform(10, 2000, rng) / SAMPLE_RATE
    return _colour(is_click * rng.standard_normal(length, np.float32) ** 3, rng)


def _hum(length: int, rng: np.random.Generator) -> np.ndarray:
    """Motors and mains."""
    drift = np.exp(wander(length, 1, rng) * one_of([0.0, 0.02, 0.2], rng))
    return _colour(_harmonics(log_uniform(20, 300, rng) * drift, rng), rng)


def _calls(length: int, rng: np.random.Generator) -> np.ndarray:
    """Gliding, voice-like sounds: animals, babies, coughs and sirens."""
    pitch_hz, sounds = log_uniform(120, 1500, rng), []
    for _ in range(3):
        size = int(log_uniform(0.1, 1.8, rng) * SAMPLE_RATE)
        tone = _harmonics(pitch_hz * np.exp(0.15 * wander(size, log_uniform(1, 15, rng), rng)), rng)
        breath = rng.standard_normal(size) * log_uniform(0.01, 1, rng)
        envelope = np.hanning(size) ** 0.4 * np.exp(-rng.uniform(0, 4) * np.linspace(0, 1, size))
        sounds.append(unit_power(_colour(tone + breath, rng) * envelope))
    return _scatter(sounds, _onsets(length, log_uniform(0.4, 3, rng), rng), length, rng)


def _notes(length: int, rng: np.random.Generator) -> np.ndarray:
    """Music and beeps."""
    size, root_hz = int(log_uniform(0.08, 0.9, rng) * SAMPLE_RATE), log_uniform(100, 1500, rng)
    envelope = np.exp(-rng.uniform(0, 6) * np.linspace(0, 1, size))
    steps = rng.integers(16, size=rng.integers(1, 7))
    sounds = [_harmonics(np.full(size, root_hz * 2 ** (step / 12)), rng) * envelope for step in steps]
    return _scatter(sounds, _onsets(length, log_uniform(1, 8, rng), rng), length, rng)
