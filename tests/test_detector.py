from types import SimpleNamespace

import numpy as np
import pytest
from conftest import RATE, say, spaced
from scipy.signal import resample_poly

import earwise
from earwise.audio import activity, detector, spans
from earwise.commands.stream import PAUSE_SECONDS, CommandStream
from earwise.data.synthesis.augmentation import babble, mix


@pytest.fixture(scope="module")
def speech():
    return say("the quick brown fox jumps over the lazy dog", 1000)


def seconds_kept(samples):
    return len(activity.trim(samples)) / RATE


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)


def test_scores_depend_on_no_later_sound_and_on_no_chunk_size(speech):
    power = detector.spectra(spaced(1, speech, 40, speech)[None])
    whole, follower = detector.Detector(1)(power), detector.Detector(1)
    pieces = [follower(piece) for piece in np.split(power, [1, 2, 50, 700], axis=1)]
    np.testing.assert_allclose(np.concatenate(pieces, axis=1), whole, atol=0.01)


def test_scores_are_in_step_with_the_sound(speech):
    loud = np.flatnonzero(np.abs(speech) > 0.05)
    power = detector.spectra(spaced(2, speech[loud[0] : loud[-1]], 2)[None])
    [span] = spans.find(detector.scores_of(power, is_one_clip=False)[0], 20)
    assert span.start / detector.BLOCK_RATE == pytest.approx(2, abs=0.1)


def test_a_run_is_speech_from_its_start_once_it_has_enough_evidence():
    quiet, weak, sure = spans.THRESHOLD - 1, spans.THRESHOLD + 0.1, spans.THRESHOLD + spans.MIN_EVIDENCE + 1
    scores = np.array([weak, quiet, weak, weak, sure, weak, quiet, quiet, sure, quiet, quiet, quiet, sure])
    found = spans.find(scores, pause_blocks=3)
    assert [(span.start, span.end) for span in found] == [(2, 9), (12, 13)] and found[0].gap == range(6, 8)


def test_the_murmur_around_a_speaker_is_left_out(speech):
    talk = [say("many people were talking in the room at once", seed) for seed in range(6)]
    padded = np.pad(speech, 3 * RATE)
    kept = seconds_kept(mix(padded, babble(talk, 6, len(padded), np.random.default_rng(0)), 12))
    assert -0.3 < kept - len(speech) / RATE < 2


def test_a_voice_that_drops_is_kept(speech):
    assert seconds_kept(spaced(1, speech, speech / 16, 1)) > 2 * len(speech) / RATE - 0.3


def test_a_soft_word_before_a_pause_is_kept(speech):
    with_word, without = (spaced(1, gain * say("don't", 1000), 1, speech, 1) for gain in (0.1, 0))
    assert seconds_kept(with_word) > seconds_kept(without) + 0.5


def test_telephone_speech_is_found(speech):
    narrow = resample_poly(resample_poly(spaced(3, speech, 3), 1, 2), 2, 1)
    assert seconds_kept(narrow) == pytest.approx(len(speech) / RATE, abs=0.7)


def test_sound_with_no_speech_is_kept_up_to_a_bound():
    assert seconds_kept(hiss(2)) == 2
    assert seconds_kept(hiss(60)) == pytest.approx(8, abs=0.1)
    assert 1 < seconds_kept(spaced(10, hiss(1), 10)) < 1.6


def test_a_stream_hands_over_all_that_a_file_would_keep(speech):
    def predict(samples, rate, **options):
        heard.append(seconds_kept(samples))
        return earwise.Command(None, True, None, {}, 1, [])

    heard, padded = [], np.pad(speech, 4 * RATE)
    audio = mix(padded, np.resize(hiss(12), len(padded)), 15)
    model = SimpleNamespace(predict=predict, intents=[], checked_intents=lambda intents: intents)
    CommandStream(model, RATE, 1, pause=PAUSE_SECONDS).feed(audio)
    assert heard == pytest.approx([seconds_kept(audio)], abs=0.15)
