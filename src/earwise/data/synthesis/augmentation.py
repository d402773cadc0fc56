"""What happens to speech on its way to a file: the speaker's pace, the room, noise and the microphone."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from earwise.audio.activity import normalise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.seeding import log_uniform, one_of
from earwise.data.synthesis import noise

REVISION = 3  # Raise it with any change to the sound, here or in `noise`, so that frames are made again.
_LOUDNESS_SAMPLES = 2048


def augment(
    samples: np.ndarray,
    ratio_db: tuple[float, float],
    telephone_share: float,
    talkers: Sequence[np.ndarray],
    recorded_noise: Sequence[np.ndarray],
    most_silence_s: float,
    rng: np.random.Generator,
) -> np.ndarray:
    if rng.random() < 0.7:  # Resampling moves speed, pitch and formants together.
        samples = signal.resample_poly(samples, 50, rng.integers(44, 57))
    before, after = (rng.uniform(0, one_of([0.3, most_silence_s], rng), 2) * SAMPLE_RATE).astype(int)
    samples = np.pad(samples, (before, after + _LOUDNESS_SAMPLES))
    if rng.random() < 0.5:
        samples = signal.fftconvolve(samples, room(rng))[: len(samples)]
    background = _background(len(samples), talkers, recorded_noise, rng)
    is_noisy = rng.random() < 0.8
    ratio = rng.uniform(*ratio_db) if is_noisy else rng.uniform(30, 55)
    return microphone(mix(samples, background, ratio), telephone_share, rng)


def mix(speech: np.ndarray, background: np.ndarray, ratio_db: float) -> np.ndarray:
    """Put the loudest 128 ms of the speech `ratio_db` above the loudest 128 ms of the background."""
    gain = np.sqrt(loudest(speech) / (loudest(background) + 1e-12) / 10 ** (ratio_db / 10))
    return normalise(speech + np.float32(gain) * background)


def babble(talkers: Sequence[np.ndarray], count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """`count` people talking at once."""
    return np.sum(
        [noise.unit_power(stretch(one_of(talkers, rng), length, rng)) for _ in range(count)], axis=0
    )


def stretch(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """A random part of a sound, repeated if the sound is too short."""
    return samples.take(np.arange(length) + rng.integers(len(samples)), mode="wrap").astype(np.float32)


def scramble(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Reverse the clip or shuffle short pieces of it, which keeps the voice and destroys the words."""
    if rng.random() < 0.5:
        return samples[::-1]
    pieces = np.array_split(samples, max(4, int(len(samples) / SAMPLE_RATE / rng.uniform(0.06, 0.15))))
    faded = [piece * signal.windows.tukey(len(piece), 0.2).astype(np.float32) for piece in pieces]
    return np.concatenate([faded[index] for index in rng.permutation(len(faded))])


def loudest(samples: np.ndarray) -> float:
    return float(np.add.reduceat(samples**2, np.arange(0, len(samples), _LOUDNESS_SAMPLES)).max())


def _background(
    length: int, talkers: Sequence[np.ndarray], recorded: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    if recorded and rng.random() < 0.5:
        return stretch(one_of(recorded, rng), length, rng)
    if talkers and rng.random() < 0.35:
        return babble(talkers, int(rng.integers(2, 9)), length, rng)
    return noise.generate(length, rng)


def room(rng: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, then reflections that die away."""
    reverberation_s = log_uniform(0.1, 0.8, rng)
    time = np.arange(int(reverberation_s * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    tail = rng.standard_normal(len(time), np.float32) * 10 ** (-3 * time / reverberation_s)
    tail *= rng.random(len(time)) < time / 0.05  # Early reflections are few.
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-18, 3) / 20)
    response[0] = 1
    return response.astype(np.float32)


def microphone(samples: np.ndarray, telephone_share: float, rng: np.random.Generator) -> np.ndarray:
    size = fft.next_fast_len(len(samples), real=True)
    spectrum = fft.rfft(samples, size) * noise.random_response(size // 2 + 1, rng.uniform(0, 5), rng)
    hertz = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    if rng.random() < telephone_share:
        spectrum *= np.interp(hertz, [0, rng.uniform(1, 400), rng.uniform(3200, 3800), 4000], [0, 1, 1, 0])
    elif rng.random() < 0.2:
        spectrum *= np.interp(hertz, [0, rng.uniform(4000, 7000), 7500], [1, 1, 0])
    samples = normalise(fft.irfft(spectrum, size)[: len(samples)])
    if rng.random() < 0.1:
        limit = rng.uniform(0.1, 0.4)
        samples = samples.clip(-limit, limit)
    return samples.astype(np.float32)
