"""Sets up a virtual environment in .venv, then runs the demo or the tests. It needs nothing but Python.

python3 run.py demo [calls]
python3 run.py test [pytest's arguments]
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EXTRAS = {"demo": "train,serve", "test": "train,serve,ray,dev"}
DEMOS = {
    "": ("home", "commands.yaml", "clips", []),
    "calls": ("bookings", "turns.csv", "call.opus", ["--speakers", "agent,caller"]),
}


def python(*arguments: str) -> None:
    if code := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(code)


def set_up(task: str) -> None:
    project, installed = ROOT / "pyproject.toml", ENVIRONMENT / f"installed-for-{task}.toml"
    if installed.exists() and installed.read_bytes() == project.read_bytes():
        return
    print("Installing Earwise into .venv. This takes a few minutes, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    python("-m", "pip", "install", "--quiet", "--editable", f".[{EXTRAS[task]}]")
    shutil.copyfile(project, installed)


def demo(which: str) -> None:
    folder, source, clips, options = DEMOS[which]
    model = f"demo-{folder}"
    python("-m", "earwise", "train", f"examples/{folder}/{source}", "--output", model, "--preset", "quick")
    print("\nSpeech in a synthetic voice that training never heard:", flush=True)
    python("-m", "earwise", "predict", model, f"examples/{folder}/{clips}", *options)
    program = PYTHON.with_name("earwise").relative_to(ROOT)
    print(f"\nNow try a recording of your own: {program} predict {model} recording.wav")
    print(f"Or speak to it in your browser: {program} serve {model}")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Earwise needs Python 3.11 or newer, and this is {platform.python_version()}.")
    task, *arguments = sys.argv[1:] or [""]
    if task != "test" and (task != "demo" or " ".join(arguments) not in DEMOS):
        sys.exit(__doc__)
    set_up(task)
    demo(" ".join(arguments)) if task == "demo" else python("-m", "pytest", *arguments)


if __name__ == "__main__":
    main()
