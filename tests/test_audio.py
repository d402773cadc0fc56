import csv
import io
import warnings

import numpy as np
import pytest
import transformers
from conftest import RATE, say, stereo_call, write_wav
from scipy.io import wavfile
from scipy.signal import resample_poly, savgol_filter
from transformers import audio_utils

from earwise import AudioError, Segment
from earwise.audio import activity, decoding, features, segments, turn_finding

SCRIPT = [(0, "Good morning, how can I help?"), (1, "I lost my card."), (0, "I am sorry."), (1, "Thank you.")]


@pytest.fixture(scope="module")
def speech():
    return say("turn on the kitchen light")


def read(audio, rate=None):
    return decoding.read(audio, rate, max_seconds=60)


def test_log_mel_is_whispers(speech):
    theirs = transformers.WhisperFeatureExtractor()(
        speech, sampling_rate=RATE, padding=False, truncation=False
    )
    np.testing.assert_allclose(features.log_mel(speech, 80), np.array(theirs.input_features[0]).T, atol=1e-3)


def test_filterbanks_match_an_independent_implementation(speech):
    speech = speech + np.random.default_rng(0).normal(0, 1e-3, len(speech)).astype(np.float32)
    filters = audio_utils.mel_filter_bank(257, 36, 20, 8000, RATE, None, "kaldi", True)
    window = audio_utils.window_function(400, "povey", periodic=False)
    logs = audio_utils.spectrogram(
        *(speech * 2**15, window, 400, 160, 512, 2.0, False),
        preemphasis=0.97,
        mel_filters=filters,
        log_mel="log",
        mel_floor=1.192e-7,
        remove_dc_offset=True,
    ).T
    deltas = savgol_filter(logs, 5, 1, deriv=1, axis=0, mode="nearest")
    expected = np.hstack([logs, deltas, savgol_filter(deltas, 5, 1, deriv=1, axis=0, mode="nearest")])
    assert expected.shape[1] == 108
    np.testing.assert_allclose(features.filterbanks(speech, 36), expected, atol=2e-3)


def test_every_form_of_input_gives_the_same_samples(speech, tmp_path):
    path = write_wav(tmp_path / "Ünï code.WAV", speech)
    whole = (speech * 32767).astype(np.int16)
    forms = [
        (str(path), None),
        (path.read_bytes(), None),
        (io.BytesIO(path.read_bytes()), None),
        (whole, RATE),
    ]
    for audio, rate in [*forms, (np.stack([speech, speech], 1), RATE), (np.stack([speech, speech]), RATE)]:
        np.testing.assert_allclose(read(audio, rate), read(path), atol=1e-4)


def test_other_rates_are_resampled(speech):
    again = read(resample_poly(speech, 3, 1).astype(np.float32), 48_000)
    assert np.corrcoef(again[: len(speech)], speech)[0, 1] > 0.995


def test_tags_that_are_not_utf8_do_no_harm(speech, tmp_path):
    content = write_wav(tmp_path / "clip.wav", speech).read_bytes()
    tags = b"LIST\x12\0\0\0INFOINAM\x06\0\0\0K\xfcche\0"
    assert len(read(content[:36] + tags + content[36:])) == len(speech)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        ("missing.wav", None, "missing.wav: No such file"),
        (b"", None, "empty"),
        (b"this is not audio" * 50, None, "cannot be decoded"),
        (np.zeros(100), None, "sample_rate="),
        (np.zeros(0), RATE, "no samples"),
        (np.full(100, np.nan), RATE, "NaN"),
        (np.zeros(61 * RATE), RATE, "limit of 60 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_audio_names_the_cause(audio, rate, cause):
    with pytest.raises(AudioError, match=cause):
        read(audio, rate)


def test_a_playlist_opens_no_other_file(speech, tmp_path):
    write_wav(tmp_path / "secret.wav", speech)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile secret.wav\n")
    with pytest.raises(AudioError):
        read(tmp_path / "list.wav")


def test_public_formats_have_their_length_and_waveform(public_data):
    for name, seconds, channels in list(csv.reader((public_data / "formats" / "expected.csv").open()))[1:]:
        if not float(seconds):
            continue
        samples = np.concatenate(list(decoding.chunks(path := public_data / "formats" / name)), axis=1)
        assert (samples.shape[1] / RATE, len(samples)) == (
            pytest.approx(float(seconds), abs=0.02),
            int(channels),
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                rate, theirs = wavfile.read(path)
        except ValueError:  # SciPy reads only plain WAV. Samples that were read wrongly are loud noise.
            assert np.abs(np.diff(samples)).mean() < 0.1, name
            continue
        full_scale = 1 if theirs.dtype.kind == "f" else 2 ** (8 * theirs.itemsize - 1)
        theirs = theirs.reshape(len(theirs), -1)[:, 0] / full_scale - (theirs.dtype.kind == "u")
        theirs = resample_poly(theirs, RATE, rate)[: samples.shape[1]]
        assert np.std(theirs - samples[0, : len(theirs)]) <= 0.15 * np.std(theirs), name


def test_trimming_keeps_speech_whatever_its_level_and_offset(speech):
    padded = np.pad(speech, 10 * RATE) + np.random.default_rng(0).normal(0, 1e-3, len(speech) + 20 * RATE)
    kept = activity.trim(padded.astype(np.float32))
    assert 0.8 * len(speech) < len(kept) < len(speech) + RATE
    np.testing.assert_allclose(activity.trim((padded * 0.03 + 0.2).astype(np.float32)), kept, atol=1e-3)
    assert len(activity.trim(np.zeros(RATE, np.float32))) == 0


def test_splitting_loses_nothing(speech):
    pieces = activity.split(long := np.tile(speech, 50), 30)
    assert len(pieces) > 1 and max(map(len, pieces)) <= 30 * RATE
    np.testing.assert_array_equal(np.concatenate(pieces), long)


def test_segments_are_cut_exactly_even_when_they_overlap():
    audio = np.random.default_rng(0).uniform(-1, 1, (20 * RATE, 2)).astype(np.float32)
    wanted = [Segment(9, 17.5, channel=1, audio=audio), Segment(0.5, 12, channel=0, audio=audio)]
    cut = dict(segments.cut([*wanted, Segment(19, None, audio=audio)], RATE))
    np.testing.assert_array_equal(cut[0], audio[9 * RATE : int(17.5 * RATE), 1])
    np.testing.assert_array_equal(cut[1], audio[RATE // 2 : 12 * RATE, 0])
    np.testing.assert_allclose(cut[2], audio[19 * RATE :].mean(axis=1))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"start": 2, "end": 1}, "not after its start"),
        ({"start": 1, "end": 9}, "9 s is past the end"),
        ({"start": 8, "end": 9}, "8 s is past the end"),
        ({"channel": 1}, "no channel 1"),
        ({"start": 0, "end": 4000}, "Times are in seconds"),
    ],
)
def test_bad_segments_name_their_place(given, cause):
    with pytest.raises(AudioError, match=f"row 7: .*{cause}"):
        list(segments.cut([Segment(**given, audio=np.zeros(3 * RATE), place="row 7")], RATE))


def check_turns(found, truth):
    assert len(found) == len(truth)
    for turn, (start, end, *_) in zip(found, truth, strict=True):
        assert (turn.start, turn.end) == pytest.approx((start, end), abs=0.45)


def test_turns_are_found_on_each_channel_despite_an_echo():
    audio, truth = stereo_call(SCRIPT)
    found = turn_finding.find(
        [audio + 0.04 * np.roll(audio[:, ::-1], 200, axis=0)], RATE, ["agent", "caller"]
    )
    check_turns(found, truth)
    assert [turn.speaker for turn in found] == ["agent", "caller"] * 2


def test_roles_are_never_guessed():
    audio, _ = stereo_call(SCRIPT)
    assert [turn.speaker for turn in turn_finding.find([audio], RATE)] == ["channel 0", "channel 1"] * 2
    assert [turn.speaker for turn in turn_finding.find(list(audio.T), RATE)] == ["file 0", "file 1"] * 2


@pytest.mark.parametrize("gains", [[1], [1, 1], [1, 0.5], [1, 0]])
def test_one_sound_on_any_channels_is_mono(gains):
    audio, truth = stereo_call(SCRIPT)
    found = turn_finding.find([audio.sum(axis=1, keepdims=True) * np.float32(gains)], RATE)
    check_turns(found, truth)
    assert {turn.speaker for turn in found} == {None}


def test_silence_and_steady_noise_have_no_turns():
    for audio in (np.zeros(5 * RATE), np.random.default_rng(0).normal(0, 0.05, 30 * RATE), np.zeros(3)):
        assert turn_finding.find([audio], RATE) == []
