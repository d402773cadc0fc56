"""Runs every released model on the wheel alone: no extras, and the newest dependencies that it allows.

python3 tools/check_plain_install.py

The environment is kept in build/, so later runs download only what has a newer release.
"""

import json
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


def run(program: str, *arguments: str | Path, folder: Path = ROOT) -> str:
    done = subprocess.run(
        [ENVIRONMENT / "bin" / program, *arguments], cwd=folder, capture_output=True, text=True
    )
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        install(Path(temporary))
        check(Path(temporary))
