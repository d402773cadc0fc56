"""Audio as it is really saved gives the clean file's answer, and damaged audio gives none."""

import io
import json
import struct

import av
import httpx
import numpy as np
import pytest
from conftest import RATE, pcm, say, serving, wav_bytes

import earwise
from earwise.audio import decoding

SPEECH = np.pad(say("turn on the garden light", 1000), RATE // 4)


class Pipe(io.BytesIO):
    seek = tell = None

    def seekable(self):
        return False


def encoded(container, codec, rate=48_000, into=io.BytesIO, **options):
    with av.open(file := into(), "w", format=container, container_options=options) as output:
        track = output.add_stream(codec, rate=rate, layout="mono")
        output.mux([*track.encode(decoding.as_frame(SPEECH[None], RATE)), *track.encode(None)])
    return file.getvalue()


def big_endian():
    data, form = pcm(SPEECH).astype(">i2").tobytes(), (16, 1, 1, RATE, 2 * RATE, 2, 16)
    header = struct.pack(">4sI8sIHHIIHH4sI", b"RIFX", 36 + len(data), b"WAVEfmt ", *form, b"data", len(data))
    return header + data


FILES = {
    "a.mp3": encoded("mp3", "mp3", 44_100),
    "piped.mp3": encoded("mp3", "mp3", 44_100, Pipe),
    "a.m4a": encoded("ipod", "aac"),
    "a.opus": encoded("ogg", "libopus"),
    "a.flac": encoded("flac", "flac"),
    "a.aiff": encoded("aiff", "pcm_s16be"),
    "a.webm": encoded("webm", "libopus"),
    "browser.webm": encoded("webm", "libopus", into=Pipe, live="1"),
    "piped.wav": encoded("wav", "pcm_s16le", into=Pipe),
    "no length.wav": b"RIFF" + bytes(4) + wav_bytes(SPEECH)[8:40] + bytes(4) + pcm(SPEECH).tobytes(),
    "sox.wav": b"RIFF\x24\xf0\xff\x7f" + wav_bytes(SPEECH)[8:40] + b"\0\xf0\xff\x7f" + pcm(SPEECH).tobytes(),
    "mu-law.wav": encoded("wav", "pcm_mulaw", 8_000),
    "24-bit.wav": encoded("wav", "pcm_s24le", 96_000),
    "float.wav": encoded("wav", "pcm_f32le"),
    "big-endian.wav": big_endian(),
    "right only.wav": wav_bytes(np.stack([0 * SPEECH, SPEECH], axis=1)),
    "quiet.wav": wav_bytes(SPEECH / 32),
    "offset.wav": wav_bytes(SPEECH / 4 + 0.3),
    "late.wav": wav_bytes(np.pad(SPEECH, (40 * RATE, 0))),
    "Café order.WAV": wav_bytes(SPEECH),
}


def test_every_interface_gives_the_clean_files_answer(command_model, cli, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "._a.wav").touch()
    printed = cli("predict", command_model.folder.path, tmp_path, "--json")[1].splitlines()
    found = {("command line", result["path"]): result["slots"] for result in map(json.loads, printed)}
    with serving(command_model) as [url], httpx.Client() as client:
        for name, content in FILES.items():
            found["python", name] = command_model.predict(Pipe(content)).slots
            found["server", name] = client.post(f"{url}/v1/predict", content=content).json()["slots"]
            chunks = (chunk.T for chunk in decoding.chunks(content))
            [found["stream", name]] = (result.slots for result in command_model.stream().listen(chunks))
    assert found == dict.fromkeys(found, {"state": "on", "room": "garden"}) and len(found) == 4 * len(FILES)


def test_big_endian_samples_are_exact():
    samples = decoding.read(FILES["big-endian.wav"], max_seconds=9)
    np.testing.assert_array_equal(samples, pcm(SPEECH) / 2**15)


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.opus", "a.flac", "a.aiff", "a.webm", "float.wav"])
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_truncated_file_is_refused(command_model, name, share):
    with pytest.raises(earwise.AudioError, match="cut short|cannot be decoded"):
        command_model.predict(FILES[name][: int(share * len(FILES[name]))])


def test_integers_of_unknown_scale_are_refused(command_model):
    with pytest.raises(earwise.AudioError, match="int64"):
        command_model.predict(np.array(pcm(SPEECH).tolist()), RATE)
