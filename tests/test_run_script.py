"""run.py names an unsupported system before it installs anything, and installs no more than it needs."""

import runpy
import sys
from types import SimpleNamespace

import pytest
from conftest import ROOT


def check_system(system="Linux", machine="x86_64", version="2.36", compiler=None, trains=True):
    check = runpy.run_path(str(ROOT / "run.py"))["check_system"]
    check.__globals__.update(
        sys=SimpleNamespace(maxsize=2**63 - 1, exit=sys.exit, stderr=sys.stderr),
        shutil=SimpleNamespace(which=lambda _: compiler),
        platform=SimpleNamespace(
            system=lambda: system,
            machine=lambda: machine,
            mac_ver=lambda: (version,),
            libc_ver=lambda: ("glibc", version),
        ),
    )
    check(trains)


@pytest.mark.parametrize(
    "system, cause",
    [
        ({"system": "Darwin", "version": "15.1"}, "Intel Macs"),
        ({"system": "Darwin", "machine": "arm64", "version": "13.6"}, "macOS 14"),
        ({"version": "2.9"}, "glibc 2.28"),
        ({"machine": "aarch64"}, "no wheel for Linux Arm"),
    ],
)
def test_an_unsupported_system_is_named(system, cause):
    with pytest.raises(SystemExit, match=cause):
        check_system(**system)


@pytest.mark.parametrize("running", [(3, 11), (3, 15)])
def test_another_python_hands_over_to_the_supported_one(running):
    restart, calls = runpy.run_path(str(ROOT / "run.py"))["restart_in_supported_python"], []
    restart.__globals__.update(
        sys=SimpleNamespace(version_info=running, exit=sys.exit, argv=["run.py", "demo"]),
        subprocess=SimpleNamespace(call=calls.append),
        shutil=SimpleNamespace(which=lambda name: f"/bin/{name}"),
    )
    with pytest.raises(SystemExit):
        restart()
    assert calls == [["/bin/python3.14", "run.py", "demo"]]
    restart.__globals__["shutil"].which = lambda _: None
    with pytest.raises(SystemExit, match=f"needs Python 3.14, and this is 3.{running[1]}"):
        restart()


def test_supported_systems_pass(capsys):
    check_system()
    check_system(system="Darwin", machine="arm64", version="14.0")
    check_system(system="Windows", machine="AMD64")
    check_system(machine="aarch64", trains=False)
    assert capsys.readouterr().err == ""
    check_system(machine="aarch64", compiler="/usr/bin/c++")
    assert "compiles" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words, requirement, command", [([], ".", "build"), (["train"], ".[train,serve]", "train")]
)
def test_only_a_demo_that_trains_installs_extras(tmp_path, monkeypatch, words, requirement, command):
    main, calls = runpy.run_path(str(ROOT / "run.py"))["main"], []
    main.__globals__.update(
        ENVIRONMENT=tmp_path,
        venv=SimpleNamespace(create=lambda *_, **__: None),
        python=lambda *arguments: calls.append(arguments),
    )
    monkeypatch.setattr("sys.argv", ["run.py", "demo", *words])
    main()
    assert calls[0][-1] == requirement and [call[2] for call in calls] == ["install", command, "predict"]
