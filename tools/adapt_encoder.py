"""Makes the noise adapter that Earwise ships: python tools/adapt_encoder.py

Whisper's encoder is taught to give, for speech in noise, what it gives for the same speech alone. It hears
only random words in synthetic voices, and generated noise. Half of the change is kept, since all of it
costs accuracy on real voices.
"""

import made_speech
import numpy as np
import safetensors.torch
import torch
from scipy import signal

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import progress, settings
from earwise.core.seeding import generator, one_of
from earwise.data.synthesis import augmentation, noise
from earwise.engine.graph import Graph
from earwise.engine.training import encoders, whisper

STEPS, BATCH, LEARNING_RATE = 800, 8, 2e-4
KEPT, RANK = 0.5, 24
BANDS = 80


def clean_and_noisy(spoken, length, rng):
    lead = np.zeros(int(rng.uniform(0, 1.5) * SAMPLE_RATE), np.float32)
    speech = np.concatenate([one_of(spoken, rng) for _ in range(rng.integers(1, 3))])
    speech = signal.resample_poly(speech, 50, rng.integers(43, 58))
    speech = np.pad(np.concatenate([lead, speech]), (0, length))[:length]
    if rng.random() < 0.4:
        speech = signal.fftconvolve(speech, augmentation.room(rng))[:length]
    speech = augmentation.microphone(speech, 0.1, rng)
    clean = activity.normalise(speech + 2e-4 * rng.standard_normal(length, np.float32))
    if (kind := rng.random()) < 0.15:
        return clean, clean
    talkers = int(rng.integers(2, 9))
    background = (
        augmentation.babble(spoken, talkers, length, rng) if kind < 0.6 else noise.generate(length, rng)
    )
    return clean, augmentation.mix(speech, background, rng.uniform(3, 20))


def main():
    progress.show_messages()
    spoken, rng = made_speech.sentences(), generator("adaptation")
    stock = settings.Settings(language="en")
    teacher = Graph(encoders.speech(stock).files["encoder.onnx"], torch.get_num_threads())
    student, _ = whisper.load(whisper.checkpoint(whisper.ADAPTED, "en")[0], stock.encoder)
    student.requires_grad_(False)
    weights = {name: own.weight for name, own in student.named_modules() if isinstance(own, torch.nn.Linear)}
    before = {name: own.clone() for name, own in weights.items()}
    trained = [own.requires_grad_() for own in weights.values()]
    optimizer = torch.optim.Adam(trained, LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    for step in progress.track(range(STEPS), "Adapting", STEPS):
        length = one_of([3, 4, 5], rng) * SAMPLE_RATE
        pairs = [[log_mel(own, BANDS) for own in clean_and_noisy(spoken, length, rng)] for _ in range(BATCH)]
        clean, noisy = np.array(pairs, np.float32).swapaxes(0, 1)
        wanted = torch.from_numpy(np.concatenate([teacher(features=own[None]) for own in clean]))
        with torch.autocast("cpu", torch.bfloat16):
            found = student(torch.from_numpy(noisy))
        torch.nn.functional.l1_loss(found.float(), wanted).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, (1 - step / STEPS) / 0.7, 1)
        optimizer.step()
        optimizer.zero_grad()
    factors = {}
    for name, weight in weights.items():
        left, sizes, right = torch.linalg.svd(KEPT * (weight.detach() - before[name]), full_matrices=False)
        factors |= {f"{name}.left": left[:, :RANK] * sizes[:RANK], f"{name}.right": right[:RANK]}
    safetensors.torch.save_file(
        {name: own.half().contiguous() for name, own in factors.items()}, whisper.ADAPTER
    )


if __name__ == "__main__":
    main()
