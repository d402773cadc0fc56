"""Makes the speech finder that Earwise ships: python tools/train_speech_finder.py

It hears only random words in synthetic voices, over generated noise and a murmur of the same voices.
"""

import made_speech
import numpy as np
import safetensors.torch
import torch
from scipy import signal

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import progress
from earwise.core.seeding import generator, one_of
from earwise.data.synthesis import augmentation, noise
from earwise.engine.frontend import FINDER_STRIDE
from earwise.engine.training import speech_finder

STEPS, BATCH_SECONDS, LEARNING_RATE = 8_000, 64, 2e-3
VOICES, NOISES = 2_000, 600  # that are made once, and mixed anew for each clip
UNDER_PEAK_DB, PAUSE_FRAMES = 28, 8  # What is fainter, for longer than this on either side, is no speech.


def voice(spoken, rng):
    """A word or some sentences, whose loudness drifts."""
    parts = [one_of(spoken, rng) for _ in range(one_of([1, 1, 2], rng))]
    speech = np.concatenate([np.pad(part, (0, int(rng.exponential(0.15) * SAMPLE_RATE))) for part in parts])
    if rng.random() < 0.12:
        speech = speech[: int(rng.uniform(0.35, 0.9) * SAMPLE_RATE)]
    speech = signal.resample_poly(speech, 50, rng.integers(40, 63))
    speech *= np.exp(noise.wander(len(speech), rng.uniform(1, 4), rng) * rng.uniform(0, 0.5))
    speech = np.pad(speech, (0, SAMPLE_RATE // 5))
    if rng.random() < 0.5:
        speech = signal.fftconvolve(speech, augmentation.room(rng))[: len(speech)]
    return augmentation.microphone(speech.astype(np.float32), 0, rng)


class Batches(torch.utils.data.Dataset):
    def __init__(self):
        spoken, rng = made_speech.sentences(), generator("speech finder")
        self.voices = [voice(spoken, rng) for _ in range(VOICES)]
        self.noises = [noise.generate(8 * SAMPLE_RATE, rng) for _ in range(NOISES)]
        self.hiss = rng.standard_normal(8 * SAMPLE_RATE, np.float32) * 1e-4

    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        rng = generator("speech finder", step)
        seconds = one_of([1, 2, 3, 4, 5, 6, 8], rng)
        clips = [self.clip(seconds * SAMPLE_RATE, rng) for _ in range(BATCH_SECONDS // seconds)]
        return [torch.from_numpy(np.array(own, np.float32)) for own in zip(*clips, strict=True)]

    def clip(self, length, rng):
        speech = one_of(self.voices, rng)[:length]
        lead, gains = rng.integers(length - len(speech) + 1), np.ones(length, np.float32)
        ratio_db = rng.uniform(2, 20) if rng.random() < 0.6 else rng.uniform(20, 55)
        if rng.random() < 0.6:  # The speaker turns away, or mumbles, but is still heard over the background.
            turn = lead + rng.integers(len(speech))
            gains[one_of([slice(turn), slice(turn, None)], rng)] = 10 ** (
                -min(ratio_db, 28) * rng.uniform(0, 0.8) / 20
            )
        speech = np.pad(speech, (lead, length - len(speech) - lead))
        levels = activity.levels_db(activity.band_power(speech))
        is_speech = activity.moving_sum(levels > levels.max() - UNDER_PEAK_DB, PAUSE_FRAMES) > 0
        sound = augmentation.stretch(one_of(self.noises, rng), length, rng)
        if (kind := rng.random()) < 0.5:
            murmur = noise.unit_power(augmentation.babble(self.voices, rng.integers(3, 10), length, rng))
            sound = murmur if kind < 0.35 else murmur * rng.uniform(0.1, 1) + sound
        if kind < 0.94:
            sound = augmentation.mix(speech * gains, sound, ratio_db)
        else:
            is_speech[:] = False
        features = log_mel(activity.normalise(sound) + self.hiss[:length], speech_finder.BANDS)
        if rng.random() < 0.2:  # as on a telephone
            features[:, rng.integers(58, 66) :] = features.max() - 2
        return features.reshape(-1, FINDER_STRIDE, speech_finder.BANDS), is_speech[::FINDER_STRIDE]


def main():
    progress.show_messages()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # Mixing the sound takes longer than learning from it.
    finder, batches = (
        speech_finder.SpeechFinder(),
        torch.utils.data.DataLoader(Batches(), None, num_workers=2),
    )
    optimizer = torch.optim.AdamW(finder.parameters(), betas=(0.9, 0.98), fused=True)
    for step, (features, is_speech) in enumerate(progress.track(batches, "Training", STEPS)):
        torch.nn.functional.binary_cross_entropy_with_logits(finder(features), is_speech).backward()
        torch.nn.utils.clip_grad_norm_(finder.parameters(), 1)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 100, (1 - step / STEPS) / 0.6, 1)
        optimizer.step()
        optimizer.zero_grad()
    safetensors.torch.save_file(finder.half().state_dict(), speech_finder.WEIGHTS)


if __name__ == "__main__":
    main()
