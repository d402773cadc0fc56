"""Builds a model, and runs it and every released one, on the wheel alone with its newest dependencies.

python3 tools/check_plain_install.py

The environment is kept in build/, so later runs download only what has a newer release.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / "build" / "plain-install"
RELEASED = ROOT / "tests" / "released"
# No released model needs these, but the plain install promises them.
MODULES = ["earwise.core.hub", "earwise.data.sources", "earwise.data.synthesis.words"]
NO_PYTORCH = "import importlib.util as imports; assert not imports.find_spec('torch'), 'PyTorch is installed'"
TURNS = "conversation,path,speaker,text\n1,clip.flac,agent,thank you\n"
EXAMPLE = ROOT / "examples" / "home"
# The command line, in a process that ends as soon as it looks up a host or connects to one.
WITHOUT_NETWORK = """
import os, sys
def forbid(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        print("It used the network:", event, arguments, flush=True)
        os._exit(1)
sys.addaudithook(forbid)
from earwise.apps.cli import main
main()
"""


def run(program: str, *arguments: str | Path, folder: Path = ROOT, **variables: str) -> str:
    command = [ENVIRONMENT / "bin" / program, *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program} {' '.join(map(str, arguments))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(work: Path) -> None:
    # A dependency that the project has dropped must not stay behind, so new requirements start afresh.
    project, installed = ROOT / "pyproject.toml", ENVIRONMENT / "installed.toml"
    if not (installed.exists() and installed.read_bytes() == project.read_bytes()):
        venv.create(ENVIRONMENT, clear=True, with_pip=True)
    run("pip", "wheel", "--no-deps", "--wheel-dir", work, ROOT)
    [wheel] = work.glob("*.whl")
    run("pip", "uninstall", "--yes", "earwise")  # pip would keep an older build of the same version.
    run(
        "pip",
        "install",
        "--upgrade",
        "--upgrade-strategy=eager",
        "--only-binary=:all:",
        "--no-compile",
        wheel,
    )
    run("pip", "install", "pytest")
    shutil.copyfile(project, installed)


def check(work: Path) -> None:
    run("python", "-c", NO_PYTORCH)
    run("python", "-c", f"import {', '.join(MODULES)}")
    # The suite's conftest.py needs the train extra, and this test takes only constants from it.
    (work / "conftest.py").write_text(
        f"from pathlib import Path\nROOT = Path({str(ROOT)!r})\nRATE = 16_000\n"
    )
    run("pytest", shutil.copy(ROOT / "tests" / "test_released_models.py", work), folder=work)
    shutil.copy(RELEASED / "format-1" / "clip.flac", work)
    (work / "turns.csv").write_text(TURNS)
    for number, description in enumerate(sorted(RELEASED.rglob("earwise.json"))):
        is_for_commands = json.loads(description.read_text())["job"]["kind"] == "commands"
        source = "clip.flac" if is_for_commands else "turns.csv"
        outputs = ["-o", f"{number}.csv", "--report", f"{number}.html"]
        run("earwise", "predict", description.parent, source, *outputs, folder=work)
        print(f"{description.parent.relative_to(RELEASED)} runs on the plain install.")


def check_build(work: Path) -> None:
    """The cache starts empty, so that the recogniser's graphs are made here, with no PyTorch."""
    cache, empty = work / "cache", work / "empty"
    run("earwise", "build", EXAMPLE / "commands.yaml", "-o", work / "built", EARWISE_CACHE=str(cache))
    run("earwise", "cache", EARWISE_CACHE=str(cache))
    clip = [EXAMPLE / "clips" / "turn-on-the-kitchen-lights.opus", "--json"]
    from_file = run("earwise", "predict", EXAMPLE / "commands.yaml", *clip, EARWISE_CACHE=str(cache))
    if json.loads(from_file)["slots"] != {"state": "on", "room": "kitchen"}:
        sys.exit(f"The built model misunderstands: {from_file}")
    shutil.rmtree(cache)
    no_caches = dict.fromkeys(["EARWISE_CACHE", "HF_HOME", "HF_HUB_CACHE"], str(empty))
    from_folder = run(
        "python", "-c", WITHOUT_NETWORK, "predict", work / "built", *clip, folder=work, **no_caches
    )
    if from_folder != from_file or empty.exists():
        sys.exit(f"The built folder needs a cache, or answers differently from its file: {from_folder}")
    print("A model builds on the plain install, and its folder runs with no network and no cache.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        install(Path(temporary))
        check(Path(temporary))
        check_build(Path(temporary))
