"""The speech that the shipped weights learn from: random words in synthetic voices."""

import numpy as np

from earwise.core import settings
from earwise.core.seeding import generator, stable_hash
from earwise.data.synthesis.voices import Cast
from earwise.data.synthesis.words import Vocabulary
from earwise.engine.training import clips

SENTENCES = 1_800


def sentences():
    cast, words = Cast("en", settings.Synthesis(piper_share=0.9), varied=False), Vocabulary("en")
    draws = ((generator("adaptation", n), stable_hash("adaptation", n)) for n in range(SENTENCES))
    speeches = [cast.speech(words(int(rng.integers(2, 11)), rng), seed) for rng, seed in draws]
    return [np.load(path).astype(np.float32) for path in clips.synthesise(speeches).values()]
