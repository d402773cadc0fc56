"""Sets up a virtual environment in .venv, then runs the demo or the tests.

python3 run.py demo          builds a commands model, with no training and no PyTorch
python3 run.py demo train    trains the same commands
python3 run.py demo calls    trains a model of calls
python3 run.py test [pytest's arguments]

It needs Python 3.14, which it looks for if another Python starts it. It runs on 64-bit Linux with glibc 2.28
or newer, on Windows, or on Apple silicon with macOS 14 or newer. On Linux Arm, training needs a C++ compiler.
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
EXTRAS = {"build": "", "train": "[train,serve]", "test": "[train,serve,ray,dev]"}
# By the word after "demo": the command that makes the model, its folder of examples, its source, what it is
# then tried on, and the options for that.
DEMOS = {
    "": ("build", "home", "commands.yaml", "clips", []),
    "train": ("train", "home", "commands.yaml", "clips", []),
    "calls": ("train", "bookings", "turns.csv", "call.opus", ["--speakers", "agent,caller"]),
}


def python(*arguments: str) -> None:
    if code := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(code)


def restart_in_supported_python() -> None:
    """ONNX Runtime has no wheel for Python 3.15 yet."""
    wanted, running = (ROOT / ".python-version").read_text().strip(), "{}.{}".format(*sys.version_info)
    if running == wanted:
        return
    if not (program := shutil.which(f"python{wanted}")):
        sys.exit(f"Earwise needs Python {wanted}, and this is {running}. Install it, and run this with it.")
    sys.exit(subprocess.call([program, *sys.argv]))


def check_system(trains: bool) -> None:
    """Says what pip would only hint at, after minutes. ONNX Runtime has wheels for these systems alone."""
    system, machine = platform.system(), platform.machine()
    if system == "Darwin" and machine != "arm64":
        sys.exit(
            "ONNX Runtime has no wheel for Intel Macs. Earwise needs Apple silicon, and a Python for it."
        )
    if system == "Darwin" and is_older(platform.mac_ver()[0], (14,)):
        sys.exit("Earwise needs macOS 14 or newer, as ONNX Runtime does.")
    if system == "Linux":
        libc, version = platform.libc_ver()
        if libc != "glibc" or is_older(version, (2, 28)) or sys.maxsize < 2**32:
            sys.exit("Earwise needs a 64-bit Linux with glibc 2.28 or newer, as ONNX Runtime does.")
    if trains and system == "Linux" and machine == "aarch64":
        cause = "Training needs praat-parselmouth, which has no wheel for Linux Arm."
        if not shutil.which("c++"):
            sys.exit(f"{cause} Install a C++ compiler, or train elsewhere: see docs/raspberry-pi.md.")
        print(f"{cause} pip compiles it once, which is slow and untested.", file=sys.stderr)


def is_older(version: str, oldest: tuple[int, ...]) -> bool:
    return tuple(int(part) for part in version.split(".") if part.isdigit()) < oldest


def set_up(purpose: str) -> None:
    project, installed = ROOT / "pyproject.toml", ENVIRONMENT / f"installed-for-{purpose}.toml"
    if installed.exists() and installed.read_bytes() == project.read_bytes():
        return
    duration = "a few minutes" if EXTRAS[purpose] else "about a minute"
    print(f"Installing Earwise into .venv. This takes {duration}, once.", file=sys.stderr)
    check_version = [PYTHON, "-c", f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"]
    if not PYTHON.exists() or subprocess.call(check_version):
        venv.create(ENVIRONMENT, clear=True, with_pip=True)  # Another Python's packages are of no use.
    python("-m", "pip", "install", "--quiet", "--editable", f".{EXTRAS[purpose]}")
    shutil.copyfile(project, installed)


def demo(which: str) -> None:
    command, folder, source, clips, options = DEMOS[which]
    model, preset = f"demo-{folder}", "quick" if command == "train" else "default"
    python("-m", "earwise", command, f"examples/{folder}/{source}", "--output", model, "--preset", preset)
    print("\nSpeech in a synthetic voice that the model has never heard:", flush=True)
    python("-m", "earwise", "predict", model, f"examples/{folder}/{clips}", *options)
    program, pip = (PYTHON.with_name(name).relative_to(ROOT) for name in ("earwise", "pip"))
    print(f"\nNow try a recording of your own: {program} predict {model} recording.wav")
    if command == "train":
        print(f"Or speak to it in your browser: {program} serve {model}")
        return
    print("Or speak to it in your browser, and edit its commands while it runs:")
    print(f'  {pip} install --editable ".[serve]"\n  {program} serve examples/{folder}/{source}')


def main() -> None:
    task, *arguments = sys.argv[1:] or [""]
    which = " ".join(arguments)
    if task != "test" and (task != "demo" or which not in DEMOS):
        sys.exit(__doc__)
    purpose = "test" if task == "test" else DEMOS[which][0]
    restart_in_supported_python()
    check_system(trains=purpose != "build")
    set_up(purpose)
    demo(which) if task == "demo" else python("-m", "pytest", *arguments)


if __name__ == "__main__":
    main()
