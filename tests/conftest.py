import csv
import io
import logging
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

import earwise
from earwise.data.synthesis import voices

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests" / "released" / "format-1"
RATE = 16_000

# eSpeak NG alone and half of Whisper's layers keep real training to seconds.
SMALL = {
    "encoder": {"layers": 2},
    "synthesis": {"sentences": 300, "other_speech": 60, "noises": 40, "piper_share": 0, "test_voices": []},
    "augmentation": {"copies": 1},
    "slots": {"width": 64, "shared_blocks": 1},
    "conversation": {"width": 64, "members": 1, "trial": False},
    "text": {"layers": 2},
    "training": {"min_steps": 200, "epochs": 1, "checks": 3},
}
BRIEF = {
    **SMALL,
    "synthesis": {**SMALL["synthesis"], "sentences": 30, "other_speech": 4, "noises": 4},
    "training": {"min_steps": 6, "epochs": 0.01, "checks": 2},
}
FROM_SCRATCH = BRIEF | {"encoder": {"name": "lstm", "layers": 1, "size": {"width": 16}}}

GRAMMAR = """
language: en
intents:
  Switch:
    data:
      - sentences: ["turn {state} the {room} light"]
  Volume:
    data:
      - sentences: ["set the volume to {level}"]
lists:
  state: {values: [on, off]}
  room: {values: [Küche, {in: "(lounge|living room)", out: PM2.5}, garden]}
  level: {range: {from: 1, to: 4}}
"""
WORDS = ("banana", "telephone", "window")
TEXT_ONLY = {"text": SMALL["text"], "conversation": {"members": 2, "trial": False}}
TRAINED_FIXTURES = {"command_model", "call_model", "text_model"}


def pytest_configure():
    """There is a worker for each core, so each trains on one thread."""
    os.environ.update(OMP_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets every test of the trained fixtures, and other files go whole to any worker."""
    for item in items:
        is_trained = TRAINED_FIXTURES & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("trained" if is_trained else item.path.stem))


def say(text, seed=0):
    return voices.speak(voices.Speech(text, "en-us", "", seed, varied=False))


def write_wav(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav_bytes(samples, rate))
    return path


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def stereo_call(script, pause=1.0):
    """[samples, 2] with a speaker on each channel, and each turn's (start, end, channel, text)."""
    blocks, turns, time = [], [], 0.0
    for number, (channel, text) in enumerate(script):
        speech = say(text, 1000 + number)
        block = np.zeros((len(speech) + int(pause * RATE), 2), np.float32)
        block[-len(speech) :, channel] = speech
        turns.append((time + pause, time + len(block) / RATE, channel, text))
        blocks.append(block)
        time += len(block) / RATE
    audio = np.concatenate([*blocks, np.zeros((RATE, 2), np.float32)])
    return audio + np.random.default_rng(0).normal(0, 3e-4, audio.shape).astype(np.float32), turns


def two_voices(script, seed=1000):
    """[samples, 2], in which each side keeps its voice."""
    turns = (np.outer(np.pad(say(text, seed + side), (RATE, 0)), np.eye(2)[side]) for side, text in script)
    return np.concatenate([*turns, np.zeros((RATE, 2))]).astype(np.float32)


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory, worker_id):
    """The workers share it, so that each graph is converted once."""
    folder = tmp_path_factory.getbasetemp()
    os.environ["EARWISE_CACHE"] = str((folder if worker_id == "master" else folder.parent) / "cache")


@pytest.fixture(autouse=True)
def plain_logging():
    """Training and the command line set up the package's log, which hides it from `caplog`."""
    log = logging.getLogger("earwise")
    log.setLevel(logging.NOTSET)
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("EARWISE_DATA")):
        pytest.skip("EARWISE_DATA does not name the folder of public recordings (see docs/benchmarks.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def grammar_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("grammar") / "commands.yaml"
    path.write_text(GRAMMAR, encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def command_model(grammar_file):
    return earwise.train(grammar_file, grammar_file.parent / "model", config=SMALL)


@pytest.fixture(scope="session")
def word_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    for word in WORDS:
        for speaker in range(14):
            split = "test" if speaker >= 10 else "train"
            write_wav(folder / split / word / f"s{speaker}_1.wav", say(word, speaker))
    return folder


@pytest.fixture(scope="session")
def dialogs():
    return ROOT / "examples" / "bookings" / "turns.csv"


@pytest.fixture(scope="session")
def call_model(dialogs, tmp_path_factory):
    config = SMALL | {"training": SMALL["training"] | {"min_steps": 250}}
    return earwise.train(dialogs, tmp_path_factory.mktemp("calls") / "model", config=config)


@pytest.fixture(scope="session")
def text_model(dialogs, tmp_path_factory):
    return earwise.train(
        dialogs, tmp_path_factory.mktemp("texts") / "model", preset="hier-t", config=TEXT_ONLY
    )


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process, and gives (exit code, output, messages)."""
    from earwise.apps.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["earwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return int(stop.value.code or 0), *capsys.readouterr()

    return run


@contextmanager
def serving(model, *options, key=None):
    """`earwise serve` in a process of its own. Gives its URL, and the URI of any Wyoming service."""
    command = [sys.executable, "-m", "earwise", "serve", model.folder.path, "--port", "0", *map(str, options)]
    environment = os.environ | {"EARWISE_API_KEY": key or ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            printed = ""
            while "http://" not in printed:
                printed += (line := server.stderr.readline())
                assert line, printed
            yield re.findall(r"(?:http|tcp)://\S+", printed)[::-1]
        finally:
            server.terminate()
        assert "Traceback" not in (rest := server.stderr.read()), rest


def wav_bytes(samples, rate=RATE):
    wavfile.write(file := io.BytesIO(), rate, pcm(samples))
    return file.getvalue()


def pcm(samples):
    return (np.asarray(samples) * 32767).astype(np.int16)


def spaced(*parts):
    """Texts are spoken, numbers are seconds of silence, and there is faint noise over all."""
    sounds = (
        say(part, 1000)
        if isinstance(part, str)
        else np.zeros(int(part * RATE))
        if np.isscalar(part)
        else part
        for part in parts
    )
    audio = np.concatenate(list(sounds))
    return (audio + np.random.default_rng(0).normal(0, 3e-4, len(audio))).astype(np.float32)
