"""Generated hold music and ringing, at unit power."""

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.seeding import log_uniform, one_of
from earwise.data.synthesis.noise import unit_power

MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])  # in semitones
# The tones in Hz, and the seconds for which they are on and off in turn.
RINGING = {
    "north america": ((440, 480), (2, 4)),
    "britain": ((400, 450), (0.4, 0.2, 0.4, 2)),
    "europe": ((425,), (1, 4)),
}


def ringing(seconds: float, region: str) -> np.ndarray:
    tones, cadence = RINGING[region]
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    is_on = np.searchsorted(np.cumsum(cadence), time % sum(cadence), "right") % 2 == 0
    return unit_power(np.sin(2 * np.pi * np.outer(tones, time)).sum(axis=0) * is_on)


def music(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """A melody, with or without vibrato, and sometimes chords and drums under it."""
    beat, root_hz = int(log_uniform(0.18, 0.6, rng) * SAMPLE_RATE), log_uniform(190, 400, rng)
    time = np.arange(beat) / SAMPLE_RATE
    overtones = rng.random(one_of([1, 3, 8], rng)) + 0.2
    envelope = np.exp(-rng.uniform(0, 4) * time / time[-1]) * np.minimum(
        1, 100 * np.minimum(time, time[::-1])
    )
    warped = time + one_of([0, 0, 0.01], rng) * np.sin(2 * np.pi * 5.5 * time) / (2 * np.pi * 5.5)
    chords, drums = one_of([0, 0.4, 0.7], rng), one_of([0, 0, 1], rng)

    def note(degree: int) -> np.ndarray:
        orders = np.arange(1, len(overtones) + 1)
        pitch_hz = root_hz * 2 ** (degree // 7 + MAJOR_SCALE[degree % 7] / 12)
        return (overtones / orders) @ np.sin(2 * np.pi * pitch_hz * np.outer(orders, warped)) * envelope

    beats = []
    for number in range(int(seconds * SAMPLE_RATE) // beat + 1):
        bass = (0, 3, 4, 0)[number // 4 % 4] - 7
        hit = drums * rng.standard_normal(beat) * np.exp(-time / 0.03)
        beats.append(note(int(rng.integers(10))) + chords * sum(note(bass + n) for n in (0, 2, 4)) + hit)
    return unit_power(np.concatenate(beats)[: int(seconds * SAMPLE_RATE)])
