"""Installs the last commit as a user would, outside the checkout: python tools/check_packaging.py"""

import json
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BRIEF = {
    "synthesis": {"sentences": 40, "other_speech": 8, "noises": 8, "piper_share": 0},
    "augmentation": {"copies": 0},
    "conversation": {"members": 1, "trial": False},
    "training": {"min_steps": 10, "epochs": 0.01},
}
ARM = [
    f"--platform=manylinux{libc}_aarch64" for libc in ("2014", "_2_26", "_2_27", "_2_28", "_2_31", "_2_34")
]
PAGE = "from earwise.apps.server.app import PAGE; assert (PAGE / 'index.html').is_file()"


def check(work):
    def run(environment, program, *arguments, fails=False):
        print(environment, program, *arguments, flush=True)
        command = [work / environment / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if bool(done.returncode) != fails:
            raise SystemExit(done.stdout + done.stderr)
        return done.stdout + done.stderr

    def train_and_run(environment):
        for source, model in [("home/commands.yaml", "commands"), ("bookings/turns.csv", "acts")]:
            run(environment, "earwise", "train", source, "-o", model, "--config", "brief.json")
        predict(environment)

    def predict(environment):
        for model, audio, key in [
            ("commands", "home/clips", "understood"),
            ("acts", "bookings/call.opus", "acts"),
        ]:
            assert f'"{key}"' in run(
                environment, "earwise", "predict", model, audio, "--json", "--report", "r.html"
            )

    shutil.copytree(ROOT / "examples", work, dirs_exist_ok=True)
    (work / "brief.json").write_text(json.dumps(BRIEF))
    for environment in ("git", "wheel"):
        venv.create(work / environment, with_pip=True)
    url = f"git+{ROOT.as_uri()}"
    run("git", "pip", "install", url)
    run("git", "pip", "install", "earwise[train]")
    train_and_run("git")
    run("wheel", "pip", "wheel", "--no-deps", url)
    [wheel] = work.glob("*.whl")
    run("wheel", "pip", "download", "--only-binary=:all:", *ARM, "--dest=arm", wheel)
    run("wheel", "pip", "install", wheel)
    run("wheel", "python", "-c", "import torch", fails=True)
    predict("wheel")
    assert "SetTimer" in run("wheel", "earwise", "predict", "home/commands.yaml", "home/clips")
    assert "greeting" in run("wheel", "earwise", "predict", "calls/acts.yaml", "bookings/call.opus")
    for extra, arguments in {"train": ["home/commands.yaml", "-o", "new"], "serve": ["commands"]}.items():
        assert f'pip install "earwise[{extra}]"' in run("wheel", "earwise", extra, *arguments, fails=True)
        run("wheel", "pip", "install", f"earwise[{extra}]")
    train_and_run("wheel")
    run("wheel", "python", "-c", PAGE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
    print("All is well.")
