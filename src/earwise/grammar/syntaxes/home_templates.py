"""Home Assistant's sentence templates, in the version that a home's Home Assistant has.

They change with each release, and it misreads or refuses a sentence that only another release knows.
"""

import io
import json
import logging
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from earwise.core.cache import Cache
from earwise.core.errors import SourceError, choices
from earwise.core.settings import language_tag, primary

log = logging.getLogger(__name__)

PACKAGE, MODULE = "home-assistant-intents", "home_assistant_intents"
VERSION_PATTERN = r"^[0-9][0-9a-z.]*$"
FOLDERS = {"full": "data", "lean": "speech_to_phrase"}
DOWNLOAD_SECONDS = 120


def read(path: Path, which: str, language: str, version: str | None) -> dict[str, Any]:
    """`path` is that of the home file, for messages."""
    folder = _package(version) / FOLDERS[which]
    if not folder.is_dir():  # Older releases have no lean set.
        folder = _package(None) / FOLDERS[which]
    files = {
        file.name.removesuffix(".json"): file for file in folder.iterdir() if file.name.endswith(".json")
    }
    codes = {language_tag(code): code for code in files}
    if code := codes.get(language_tag(language)) or codes.get(primary(language_tag(language))):
        return json.loads(files[code].read_bytes())
    hint = " Or try 'templates: full'." * (which == "lean")
    raise SourceError(
        f"{path}: there are no {which} templates in '{language}'. {choices(language, sorted(files))}{hint}"
    )


@cache
def _package(version: str | None) -> Traversable:
    """A download that failed is not tried again in this process, since each edit would wait for it."""
    if version in (None, installed := metadata.version(PACKAGE)):
        return resources.files(MODULE)
    try:
        wheel = Cache().file((PACKAGE, version), lambda target: _download(f"{PACKAGE}=={version}", target))
        return zipfile.Path(io.BytesIO(wheel.read_bytes()), f"{MODULE}/")
    except (OSError, subprocess.SubprocessError, zipfile.BadZipFile) as error:
        message = (
            "Home Assistant has the sentences of %s, which cannot be downloaded (%s). Those of %s are used, "
            "and a few may differ. To use the same ones, install %s==%s"
        )
        log.warning(message, version, error, installed, PACKAGE, version)
        return resources.files(MODULE)


def _download(requirement: str, target: Path) -> None:
    """pip knows the user's index and proxy. Nothing in the wheel is installed or run."""
    if constants.HF_HUB_OFFLINE:
        raise OSError("HF_HUB_OFFLINE is set")
    log.info("Downloading %s, the sentences of your Home Assistant. This happens only once.", requirement)
    options = ["--no-deps", "--only-binary=:all:", "--no-input", "--retries=1", "--disable-pip-version-check"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", *options, requirement]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=DOWNLOAD_SECONDS)
        if done.returncode or not (wheel := next(Path(folder).glob("*.whl"), None)):
            raise OSError("".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:]))
        target.write_bytes(wheel.read_bytes())
