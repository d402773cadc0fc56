"""Kills, full disks, shared caches, no network, and input past the limits."""

import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from conftest import FROM_SCRATCH, RELEASED, say, wav_bytes, write_wav
from learning import learned_network

import earwise
from earwise.commands import examples
from earwise.core.cache import Cache
from earwise.data.sources.recordings import Recording
from earwise.engine.training import export


def earwise_command(*arguments, limits=None, **environment):
    def limit():
        for kind, most in (limits or {}).items():
            resource.setrlimit(kind, (most, most))

    command = [sys.executable, "-m", "earwise", *map(str, arguments)]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment, preexec_fn=limit
    )


def test_a_kill_and_a_full_disk_spoil_no_model_and_no_shared_cache(word_folder, tmp_path, monkeypatch):
    output, cache = shutil.copytree(RELEASED / "commands", tmp_path / "model"), tmp_path / "cache"
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump(FROM_SCRATCH))

    def train(output, **options):
        arguments = word_folder, "-o", output, "--config", tmp_path / "settings.yaml", "--language", "en"
        return earwise_command("train", *arguments, EARWISE_CACHE=str(cache), **options)

    killed, cramped = train(output), train(output, limits={resource.RLIMIT_FSIZE: 30_000})
    while len(list(cache.glob("entries/??/*"))) < 20:
        assert killed.poll() is None
        time.sleep(0.01)
    killed.kill()
    killed.communicate()
    message = cramped.communicate()[1]
    assert "Training stopped" in message and "Traceback" not in message
    assert earwise.load(output).intents == ["Switch", "Volume"]
    clean = learned_network([word_folder], FROM_SCRATCH)
    rival = train(output)
    monkeypatch.setenv("EARWISE_CACHE", str(cache))
    other = earwise.train(word_folder, tmp_path / "other", config=FROM_SCRATCH, language="en")
    messages = rival.communicate()[1]
    assert rival.returncode == 0 and messages.splitlines()[-1].startswith("Saved"), messages
    assert earwise.load(output).folder.description.files == other.folder.description.files
    assert other.folder.read("weights.safetensors") == export.to_safetensors(clean.state_dict())


def test_the_cache_is_private_and_bounded_but_spares_a_run_in_progress(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("EARWISE_CACHE", str(tmp_path))
    monkeypatch.setenv("EARWISE_CACHE_GB", "1.5e-7")
    cache = Cache()
    os.utime(cache.file("old", lambda path: path.write_bytes(bytes(100))), (0, 0))
    with cache.in_use():
        used = [cache.file(key, lambda path: path.write_bytes(bytes(100))) for key in "ab"]
        cli("cache", "--clear")
        assert {path for *_, path in cache.entries()} == set(used)
    assert len(cache.entries()) == 1 and cache.root.stat().st_mode & 0o077 == 0
    cli("cache", "--clear")
    assert not cache.entries()


def test_a_changed_file_is_another_sound_to_the_cache(tmp_path):
    path, speech = tmp_path / "a.wav", say("banana")
    entries = set()
    for samples in (speech, speech[::-1]):
        os.utime(write_wav(path, samples), (0, 0))
        entries.add(Cache().path(examples.checked(Recording(path, None, tmp_path, ""))))
    assert len(entries) == 2


def test_a_download_with_no_network_is_explained(grammar_file, tmp_path):
    impatient = "import time; time.sleep = lambda _: None; import earwise.apps.cli; earwise.apps.cli.main()"
    command = [sys.executable, "-c", impatient, "train", grammar_file, "-o", tmp_path / "model"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        message = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True).stderr
    assert "Check the name and the network" in message and "Traceback" not in message


def test_running_a_model_leaves_no_device_id(command_model, tmp_path, monkeypatch):
    clip, home = write_wav(tmp_path / "a.wav", say("banana")), tmp_path / "home"
    home.mkdir()
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    run = earwise_command(
        "predict", command_model.folder.path, clip, HOME=str(home), XDG_CACHE_HOME=str(home)
    )
    assert (run.communicate(), run.returncode)[1] == 0 and not list(home.iterdir())


def grammar(sentence, **rest):
    return json.dumps({"intents": {"A": {"data": [{"sentences": [sentence]}]}}} | rest)


DOUBLING = {f"r{n}": f"<r{n + 1}> <r{n + 1}>" for n in range(30)} | {"r30": "go"}
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "text, cause",
    [
        (ALIASES, "aliases written out"),
        ("a: " + "[" * 100_000, "nested too deeply"),
        (grammar("(" * 50_000 + "go" + ")" * 50_000), "100 deep"),
        (grammar("<r0>", expansion_rules=DOUBLING), "1,000 characters"),
        (grammar("{n}", lists={"n": {"range": {"from": 0, "to": 10**12}}}), "100,000 numbers"),
        (grammar("{n}", lists={"n": {"values": [f"v{n}" for n in range(20_001)]}}), "limit of 20,000"),
        (grammar("go " * 2_000_000), "5 MB"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path, text, cause):
    (tmp_path / "commands.yaml").write_text(text)
    limits = {resource.RLIMIT_AS: 2 * 2**30, resource.RLIMIT_CPU: 30}
    run = earwise_command(
        "train", tmp_path / "commands.yaml", "-o", tmp_path / "model", limits=limits, OPENBLAS_NUM_THREADS="1"
    )
    assert cause in run.communicate()[1]


def test_a_call_past_the_limit_is_refused_from_its_header(call_model, tmp_path):
    size, header = 25 * 3600 * 8_000 * 2, wav_bytes(np.zeros(0), 8_000)
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(b"RIFF" + (size + 36).to_bytes(4, "little") + header[8:40] + size.to_bytes(4, "little"))
        file.truncate(44 + size)  # sparse
    limits = {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 10}
    run = earwise_command(
        "predict", call_model.folder.path, file.name, limits=limits, OPENBLAS_NUM_THREADS="1"
    )
    assert "limit of 24 hours" in run.communicate()[1]
