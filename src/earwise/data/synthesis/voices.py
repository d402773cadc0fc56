"""Casts a voice for each text, and varies it so that a few synthesisers sound like many speakers."""

import textwrap
import warnings
from dataclasses import dataclass, replace

import numpy as np
import parselmouth
from parselmouth.praat import call, run

from earwise.audio.activity import normalise
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.errors import SourceError
from earwise.core.seeding import generator, log_uniform, one_of
from earwise.core.settings import Synthesis, primary
from earwise.data.synthesis import espeak, piper

REVISION = 1  # Raise it with any change to the sound, so that cached speech is made again.
HESITATION_CHANCE = 0.12
LONGEST_CHARACTERS = 400  # A neural voice's memory grows with the square of the text's length.


@dataclass(frozen=True)
class Speech:
    text: str
    accent: str
    piper_voice: str  # Empty for eSpeak NG.
    seed: int
    varied: bool = True  # with slips of pronunciation and hesitations


class Cast:
    """The voices of one language."""

    def __init__(self, language: str, settings: Synthesis, varied: bool = True) -> None:
        self.varied = varied
        self.accents = espeak.accents(primary(language))
        if not self.accents:
            raise SourceError(
                f"There is no synthetic voice for the language '{language}', so a commands file cannot be "
                "spoken. Check the code (such as en, de or fr), or train from recordings."
            )
        self.piper_share = settings.piper_share
        self.piper_voices = (settings.piper_voices or piper.ENGLISH_VOICES) if settings.piper_share else ()
        for voice in self.piper_voices:  # A failed download should stop the run now, and not in a worker.
            piper.files(voice)

    @classmethod
    def for_scoring(cls, language: str, settings: Synthesis) -> Cast:
        """Voices that training never hears, if the settings name some or the language is English."""
        voices = settings.test_voices
        if voices is None and primary(language) == "en":
            voices = [piper.ENGLISH_TEST_VOICE]
        return cls(
            language, Synthesis(piper_share=1, piper_voices=voices) if voices else settings, varied=False
        )

    def speech(self, text: str, seed: int) -> Speech:
        rng = generator(seed, "cast")
        voice = one_of(self.piper_voices, rng) if rng.random() < self.piper_share else ""
        # A neural voice is at its clearest with the phonemes that it was trained on.
        usual = rng.random() < (0.7 if voice else 0.2)
        return Speech(text, self.accents[0] if usual else one_of(self.accents, rng), voice, seed, self.varied)


def speak(speech: Speech) -> np.ndarray:
    if len(speech.text) > LONGEST_CHARACTERS:
        pieces = textwrap.wrap(speech.text, LONGEST_CHARACTERS)
        return np.concatenate([speak(replace(speech, text=piece)) for piece in pieces])
    rng = generator(speech.seed, "speak")
    words = speech.text.rstrip(".?!,").split()
    if len(words) > 2 and rng.random() < 0.3:
        words[rng.integers(len(words) - 1)] += ","
    if speech.varied and speech.accent.startswith("en") and rng.random() < HESITATION_CHANCE:
        words.insert(rng.integers(len(words)) * rng.integers(2), one_of(["uh,", "um,", "uh", "er,"], rng))
    text = " ".join(words) + one_of([".", ".", "?", "!", ""], rng)
    if speech.piper_voice:
        samples = piper.speak(text, speech.piper_voice, speech.accent, speech.varied, rng)
    else:
        samples = espeak.speak(text, speech.accent, rng)
    if speech.piper_voice and rng.random() < 0.7:
        samples = _change_speaker(samples, rng)
    return normalise(samples)


def _change_speaker(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move pitch and formants independently, with Praat."""
    run(f"random_initializeWithSeedUnsafelyButPredictably: {rng.integers(2**31)}")
    sound = parselmouth.Sound(np.pad(samples, 400).astype(np.float64), SAMPLE_RATE)
    formants, pitch_hz, pitch_range = (
        log_uniform(0.87, 1.18, rng),
        log_uniform(85, 260, rng),
        rng.uniform(0.6, 1.4),
    )
    with warnings.catch_warnings(action="ignore"):  # Praat warns of a clip with no voiced sound.
        try:
            changed = call(sound, "Change gender", 75, 500, formants, pitch_hz, pitch_range, 1)
        except parselmouth.PraatError:  # A wide pitch range can be moved below zero.
            return samples
    return changed.values[0].astype(np.float32)
