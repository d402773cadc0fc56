"""Sets up a virtual environment in .venv, then runs the demo or the tests.

python3 run.py demo [calls]
python3 run.py test [pytest's arguments]

It needs Python 3.11 to 3.14, on 64-bit Linux with glibc 2.28 or newer, on Windows, or on Apple silicon with
macOS 14 or newer. On Linux Arm, it also needs a C++ compiler.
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


def check_system() -> None:
    """Says what pip would only hint at, after minutes. ONNX Runtime has wheels for these systems alone."""
    system, machine = platform.system(), platform.machine()
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        sys.exit("Earwise needs Python 3.11 to 3.14, and this is {}.{}.".format(*sys.version_info))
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
    if system == "Linux" and machine == "aarch64":
        cause = "Training needs praat-parselmouth, which has no wheel for Linux Arm."
        if not shutil.which("c++"):
            sys.exit(f"{cause} Install a C++ compiler, or train elsewhere: see docs/raspberry-pi.md.")
        print(f"{cause} pip compiles it once, which is slow and untested.", file=sys.stderr)


def is_older(version: str, oldest: "tuple[int, ...]") -> bool:
    return tuple(int(part) for part in version.split(".") if part.isdigit()) < oldest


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
    check_system()
    task, *arguments = sys.argv[1:] or [""]
    if task != "test" and (task != "demo" or " ".join(arguments) not in DEMOS):
        sys.exit(__doc__)
    set_up(task)
    demo(" ".join(arguments)) if task == "demo" else python("-m", "pytest", *arguments)


if __name__ == "__main__":
    main()
