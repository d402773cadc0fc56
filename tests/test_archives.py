import csv
import json
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from conftest import RATE, say, stereo_call, write_wav
from grammars import write_commands

import earwise
from earwise.apps.batch import jobs, workers

TEXTS = ["turn on the garden light", "set the volume to three", "my uncle keeps bees"]
# Each Python process runs this first. It refuses any other host before a packet is sent, and notes it.
LOOPBACK_ONLY = """
import pathlib, sys
refused = pathlib.Path(__file__).with_name("refused.txt").open("a", buffering=1)
def guard(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        print(sys.argv[0], host, file=refused)
        raise OSError(f"{host} is not loopback")
sys.addaudithook(guard)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Large enough for two processes, with one bad file."""
    folder, clips = tmp_path_factory.mktemp("archive"), [np.pad(say(text, 1000), RATE) for text in TEXTS]
    for number in range(240):
        write_wav(folder / f"day {number // 50}" / f"{number:03}.wav", clips[number % 3])
    (folder / "day 1" / "bad.wav").write_text("junk")
    return folder


def command(model, *arguments):
    return [sys.executable, "-m", "earwise", "predict", model.folder.path, *arguments]


@pytest.fixture(scope="module")
def one_process(command_model, archive):
    done = subprocess.run(
        command(command_model, archive, "--json", "--jobs", "1"), capture_output=True, text=True
    )
    assert done.returncode == 1 and "bad.wav" in done.stderr and done.stdout.count('"intent"') >= 240
    return done.stdout


def test_a_killed_run_resumes_with_nothing_lost_or_doubled(command_model, archive, one_process, tmp_path):
    output = tmp_path / "results.jsonl"
    run = command(command_model, archive, "-o", output, "--jobs", "2")
    with subprocess.Popen(run, stderr=subprocess.DEVNULL) as first:
        while not output.exists() or not output.stat().st_size:
            assert first.poll() is None
            time.sleep(0.005)
        workers = psutil.Process(first.pid).children()
        first.kill()
    assert len(workers) >= 2 and 0 < len(output.read_text()) < len(one_process)
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        assert time.time() < output.stat().st_mtime + 30
        time.sleep(0.05)
    with output.open("a") as file:
        file.write('{"path": "cut o')
    second = subprocess.run(run, capture_output=True, text=True)
    assert "done already" in second.stderr and output.read_text() == one_process


def test_a_local_ray_cluster_gives_what_one_process_gives_and_stays_on_loopback(
    command_model, archive, one_process, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    run = command(command_model, archive, "--json", "--ray", "local")
    variables = {"PYTHONPATH": path, "RAY_worker_niceness": "0"}  # Other tests would starve its workers.
    done = subprocess.run(run, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout == one_process, done.stderr
    assert (tmp_path / "refused.txt").read_text() == ""


def test_a_later_run_takes_new_changed_and_mended_files(command_model, cli, tmp_path):
    folder, output = tmp_path / "clips", tmp_path / "out.csv"
    for name in "abc":
        write_wav(folder / f"{name}.wav", say(TEXTS[0], 1000))
    (folder / "d.wav").touch()
    assert cli("predict", command_model.folder.path, folder, "-o", output)[0] == 1
    (folder / "a.wav").unlink()
    for name in "cde":
        write_wav(folder / f"{name}.wav", say(TEXTS[1], 1000))
    assert cli("predict", command_model.folder.path, folder, "-o", output)[0] == 0
    rows = [(row["path"][-5], row["intent"][0]) for row in csv.DictReader(output.read_text().splitlines())]
    assert rows == list(zip("abcde", "SSVVV", strict=True))
    assert (
        "another model or thr"
        in cli("predict", command_model.folder.path, folder, "-o", output, "--threshold", 0.9)[2]
    )
    output.unlink()
    assert cli("predict", command_model.folder.path, folder, "-o", output, "--threshold", 0.9)[0] == 0


def test_another_file_is_never_overwritten(command_model, archive, cli, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("precious")
    assert "left alone" in cli("predict", command_model.folder.path, archive, "-o", labels)[2]
    assert labels.read_text() == "precious"


def test_lists_and_tables_name_files(command_model, archive, cli, tmp_path):
    relative = os.path.relpath(archive / "day 0" / "001.wav", tmp_path).replace("/", "\\")
    for name, header in [("list.txt", ""), ("table.csv", "Path\r\n")]:
        (tmp_path / name).write_text(f"\ufeff{header}{relative}\r\n\r\nmissing.wav\r\n")
        _, output, _ = cli("predict", command_model.folder.path, tmp_path / name, "--json")
        found, missing = map(json.loads, output.splitlines())
        assert found["intent"] == "Volume" and "No such file" in missing["error"]


def test_calls_come_back_whole_from_the_journal(call_model, cli, tmp_path):
    path = write_wav(
        tmp_path / os.fsdecode(b"caf\xe9.wav"),
        stereo_call([(0, "how can I help you"), (1, "a table for two")])[0],
    )
    expected = cli("predict", call_model.folder.path, path, "--csv")[1]
    for _ in range(2):
        cli("predict", call_model.folder.path, path, "-o", tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text() == expected and expected.count("\n") == 3


def test_a_few_small_files_are_shared_out_only_for_a_slow_model(tmp_path):
    write_wav(clip := tmp_path / "clip.wav", np.zeros(2 * RATE))
    source, planned = write_commands(tmp_path, {"Stop": "stop"}), [jobs.Job((str(clip),))] * 12
    stock = earwise.build(source, config={"encoder": {"noise_adapter": False}})
    for model, is_shared in ((earwise.build(source), False), (stock, True)):
        groups, size = workers.grouped(model, planned)
        assert (len(groups) > 1) == (size >= 2 * workers.WORTH_A_PROCESS_BYTES) == is_shared
        assert sum(groups, []) == planned
