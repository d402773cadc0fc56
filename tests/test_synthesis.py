import numpy as np
import pytest
from conftest import RATE, say

from earwise.data.synthesis import augmentation, noise, piper, pronunciation, voices


@pytest.mark.parametrize("voice", ["", piper.ENGLISH_VOICES[0]])
@pytest.mark.parametrize(
    ("text", "accent"), [("turn on the light", "en-us"), ("Licht in der Küche an", "de")]
)
def test_a_seed_gives_one_sound(voice, text, accent):
    first, other, again = (voices.speak(voices.Speech(text, accent, voice, seed)) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert 0.5 < len(first) / RATE < 4 and not np.array_equal(first, other)


def test_long_text_is_spoken_whole():
    assert len(say("one two three four. " * 60)) > 40 * len(say("one two three four."))


def test_slips_change_a_few_sounds_of_some_sentences():
    phonemes = "ɐ lˈɑːɹdʒ mˈoʊkə wɪð mˈɪlk"
    said = [pronunciation.with_slips(phonemes, np.random.default_rng(seed)) for seed in range(200)]
    assert 0.3 < said.count(phonemes) / 200 < 0.8 and len(set(said)) > 30


def test_noise_is_mixed_at_the_ratio_asked():
    speech = np.pad(np.sin(np.arange(4096) / 3), (0, 4096)).astype(np.float32)
    mixed = augmentation.mix(speech, np.sin(np.arange(8192)).astype(np.float32), 12)
    assert 10 * np.log10(np.sum(mixed[:4096] ** 2) / np.sum(mixed[4096:] ** 2) - 1) == pytest.approx(
        12, abs=0.1
    )


def test_the_telephone_band_ends_at_4_khz():
    shares = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        heard = augmentation.augment(noise.generate(RATE, rng), (0, 30), 1, [], [], 0.3, rng)
        power = np.abs(np.fft.rfft(heard)) ** 2
        shares.append(power[len(power) // 2 :].sum() / power.sum())
    assert np.median(shares) < 1e-4 and np.isfinite(shares).all()
