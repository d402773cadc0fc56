"""run.py names an unsupported system before it installs anything, and installs no more than it needs."""

import runpy
import sys
from types import SimpleNamespace

import pytest
from conftest import ROOT


def check_system(
    python=(3, 14), system="Linux", machine="x86_64", version="2.36", compiler=None, trains=True
):
    check = runpy.run_path(str(ROOT / "run.py"))["check_system"]
    check.__globals__.update(
        sys=SimpleNamespace(version_info=python, maxsize=2**63 - 1, exit=sys.exit, stderr=sys.stderr),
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
        ({"python": (3, 10)}, "3.11 to 3.14, and this is 3.10"),
        ({"python": (3, 15)}, "3.11 to 3.14, and this is 3.15"),
        ({"system": "Darwin", "version": "15.1"}, "Intel Macs"),
        ({"system": "Darwin", "machine": "arm64", "version": "13.6"}, "macOS 14"),
        ({"version": "2.9"}, "glibc 2.28"),
        ({"machine": "aarch64"}, "no wheel for Linux Arm"),
    ],
)
def test_an_unsupported_system_is_named(system, cause):
    with pytest.raises(SystemExit, match=cause):
        check_system(**system)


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
