import json
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import RATE, pcm, say, spaced, stereo_call, wav_bytes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

import earwise

LIGHT, VOLUME = "turn on the garden light", "set the volume to three"
MEANINGS = [("Switch", {"state": "on", "room": "garden"}), ("Volume", {"level": 3})]
SCRIPT = [(0, "hello how can I help you"), (1, "I would like to book a table"), (0, "for how many people")]


def meanings(results):
    return [(result.intent, result.slots) for result in results]


@pytest.fixture(scope="module")
def two_commands():
    return spaced(2, LIGHT, 3, VOLUME, 2)


def test_commands_come_with_their_times_before_the_audio_ends(command_model, two_commands):
    stream, found = command_model.stream(), []
    for start in range(0, len(two_commands), 320):
        found += [(result, start / RATE) for result in stream.feed(two_commands[start : start + 320])]
    assert meanings(result for result, _ in found) == MEANINGS
    (first, known_at), light = found[0], len(say(LIGHT, 1000)) / RATE
    assert (first.start, first.end) == pytest.approx((2, 2 + light), abs=0.6)
    assert known_at - first.end == pytest.approx(1.2 + 0.13, abs=0.07)  # the pause and the look-ahead


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.integers(0, 30_000), min_size=1, max_size=9).filter(lambda sizes: sum(sizes) > 900),
    rate=st.sampled_from([8_000, 16_000, 44_100]),
    channels=st.sampled_from([1, 2]),
)
def test_chunk_sizes_change_nothing(command_model, two_commands, sizes, rate, channels):
    samples = pcm(resample_poly(two_commands, rate, RATE))[:, None].repeat(channels, axis=1)
    whole, raw = list(command_model.stream(rate).listen([samples])), samples.tobytes()
    ends = np.cumsum(sizes * (len(raw) // sum(sizes) + 1))
    chunks = (raw[start:end] for start, end in zip([0, *ends], ends, strict=False))
    assert list(command_model.stream(rate, channels=channels).listen(chunks)) == whole
    assert len(whole) == 2


def test_the_rate_may_change_between_chunks(command_model, two_commands):
    stream = command_model.stream()
    found = stream.feed(two_commands[: 5 * RATE])
    found += stream.feed(resample_poly(two_commands[5 * RATE :], 3, 1), 48_000)
    assert meanings(found) == MEANINGS
    assert found[1].start == pytest.approx(command_model.stream().feed(two_commands)[1].start, abs=0.05)


@pytest.mark.parametrize("gap", [0.6, 1.8])
def test_a_pause_does_not_cut_a_command_in_two(command_model, gap):
    speech = say(LIGHT, 1000)
    audio = spaced(1, speech[: len(speech) // 3], gap, speech[len(speech) // 3 :], 3)
    assert meanings(command_model.stream().feed(audio)) == MEANINGS[:1]


def test_a_beep_or_a_hesitation_does_no_harm(command_model):
    beep = 0.4 * np.sin(np.arange(RATE // 4) * 2 * np.pi * 880 / RATE)
    assert not command_model.stream().feed(spaced(1, beep, 4))
    for before in (beep, "uh"):
        assert meanings(command_model.stream().feed(spaced(1, before, 0.7, LIGHT, 3))) == MEANINGS[:1]


def test_other_speech_is_reported_as_not_understood(command_model):
    found = command_model.stream().feed(spaced(1, "my uncle keeps bees on the roof", 4, LIGHT, 2))
    assert [result.understood for result in found] == [False, True]


def test_a_loud_noise_gives_no_result(command_model):
    assert not command_model.stream().feed(spaced(2, np.random.default_rng(0).normal(0, 0.1, RATE), 4))


def test_a_flush_in_speech_leaves_nothing_for_the_next_result(command_model):
    stream = command_model.stream()
    stream.feed(spaced(1, LIGHT)[: 2 * RATE])
    assert [result.end for result in stream.flush()] == pytest.approx([2], abs=0.04)
    assert not stream.feed(spaced(3))


def test_memory_stays_flat_and_minutes_of_silence_do_no_harm(command_model, two_commands):
    stream, minute = command_model.stream(), spaced(60)
    tracemalloc.start()
    sizes = [(stream.feed(minute), tracemalloc.get_traced_memory()[0])[1] for _ in range(4)]
    tracemalloc.stop()
    assert sizes[-1] < sizes[0] + 100_000
    found = stream.feed(two_commands)
    assert meanings(found) == MEANINGS and 241 < found[0].start < 243


def test_push_to_talk(command_model):
    stream = command_model.stream()
    assert not stream.feed(say(LIGHT, 1000)) and stream.in_speech
    assert meanings(stream.pause()) == MEANINGS[:1]
    assert not stream.feed(spaced(VOLUME, 5))
    stream.resume()
    stream.feed(spaced(0.5, LIGHT))
    stream.reset()
    [result] = stream.feed(spaced(0.5, VOLUME, 2))
    assert meanings([result]) == MEANINGS[1:] and result.start > 8


def test_a_live_call_has_the_turns_of_its_channels(call_model):
    audio, turns = stereo_call(SCRIPT)
    audio = (audio + 0.03 * audio[:, ::-1])[: len(audio) // 512 * 512]  # Each hears an echo of the other.
    stream = call_model.stream(speakers=["agent", "caller"])
    found = list(stream.listen(np.array_split(audio, 100)))
    assert [turn.speaker for turn in found] == ["agent", "caller", "agent"]
    assert [turn.start for turn in found] == pytest.approx([turn[0] for turn in turns], abs=0.4)
    stream.reset()
    again = list(stream.listen([audio]))
    assert [turn.scores for turn in again] == [turn.scores for turn in found]


def test_bad_streams_are_refused(command_model, call_model, text_model):
    for make, cause in [
        (lambda: command_model.stream(16), "between 4,000"),
        (lambda: command_model.stream(pause_seconds=0), "pause is between"),
        (lambda: command_model.stream().feed(np.full(9, np.nan)), "NaN"),
        (lambda: call_model.stream(speakers=["agent", "caller"]).feed(np.zeros(9)), "1 channels"),
        (text_model.stream, "cannot listen"),
    ]:
        with pytest.raises(earwise.EarwiseError, match=cause):
            make()


def test_listen_answers_while_its_input_is_still_open(command_model, two_commands):
    command = [sys.executable, "-m", "earwise", "listen", command_model.folder.path, "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pcm(two_commands).tobytes())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["intent"] for _ in range(2)] == ["Switch", "Volume"]
    assert process.returncode == 0
    refused = subprocess.run(command, input=wav_bytes(two_commands), capture_output=True)
    assert refused.returncode == 1 and b"raw 16-bit" in refused.stderr


def test_listen_reads_the_microphone_at_its_own_rate(command_model, two_commands, cli, monkeypatch):
    class Input:
        samplerate, rest = 48_000.0, pcm(resample_poly(two_commands, 3, 1))

        def __init__(self, *_): ...
        def __enter__(self): ...
        def __exit__(self, *_): ...

        def read(self, count):
            chunk, self.rest = self.rest[:count], self.rest[count:]
            if not len(chunk):
                raise KeyboardInterrupt
            return chunk.tobytes(), False

    monkeypatch.setitem(
        sys.modules, "sounddevice", SimpleNamespace(RawInputStream=Input, PortAudioError=IOError)
    )
    code, output, _ = cli("listen", command_model.folder.path, "USB")
    assert code == 0 and [line.split()[1] for line in output.splitlines()] == ["Switch", "Volume"]
