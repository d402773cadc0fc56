"""Reading and writing a model folder.

Each file carries the hash of its content in its name, and the description names the files. Replacing the
description is therefore the one step that turns the old model into the new one.
"""

import hashlib
import json
import os
import re
from pathlib import Path

from pydantic import ValidationError

from earwise.errors import ModelError, explain
from earwise.runtime.description import FORMAT, Description, Tokens
from earwise.runtime.frontend import Frontend, TextFrontend
from earwise.runtime.graph import Graph

DESCRIPTION = "earwise.json"
TRAINING_ONLY = ("weights.safetensors", "trained-on.txt")

_OWN_FILE = re.compile(r"[a-z-]+\.[0-9a-f]{12}\.(onnx|safetensors|txt|json)|\.partial-\w+")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        place = path / DESCRIPTION
        if not place.is_file():
            cause = f"it has no {DESCRIPTION}" if path.exists() else "there is no such folder"
            raise ModelError(f"{path} is not an Earwise model: {cause}.")
        try:
            document = json.loads(place.read_bytes())
            if document["earwise_format"] > FORMAT:
                raise ModelError(f"{path} was made by a newer Earwise. Upgrade Earwise to open it.")
            self.description = Description.model_validate(document)
        except ValidationError as error:
            raise ModelError(f"{place} is damaged ({explain(error)}). Copy the model again.") from None
        except (ValueError, KeyError, TypeError, OSError) as error:
            raise ModelError(f"{place} cannot be read ({error}). Copy the model again.") from None

    def has(self, role: str) -> bool:
        return role in self.description.files and (self.path / self.description.files[role]).is_file()

    def read(self, role: str) -> bytes:
        name = self.description.files.get(role, role)
        if not _OWN_FILE.fullmatch(name) or not self.has(role):
            raise ModelError(f"{self.path / name} is missing. Copy the whole model folder again.")
        content = (self.path / name).read_bytes()
        if _name(role, content) != name:
            raise ModelError(f"{self.path / name} is damaged. Copy the model again.")
        return content

    def frontend(self, threads: int) -> Frontend | TextFrontend:
        features = self.description.features
        if isinstance(features, Tokens):
            return TextFrontend(
                features, Graph(self.read("encoder.onnx"), threads), self.read("tokenizer.json")
            )
        encoder, finder = (
            Graph(self.read(role), threads) if role in self.description.files else None
            for role in ("encoder.onnx", "finder.onnx")
        )
        return Frontend(features, encoder, finder)

    def trained_on(self) -> set[str]:
        """The fingerprints of the sounds or calls of training, if the folder still has them."""
        return set(self.read("trained-on.txt").decode().split()) if self.has("trained-on.txt") else set()

    def runtime_files(self) -> list[Path]:
        names = [name for role, name in self.description.files.items() if role not in TRAINING_ONLY]
        return [self.path / name for name in [DESCRIPTION, *filter(_OWN_FILE.fullmatch, names)]]

    def runtime_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.runtime_files())


def check_destination(path: Path) -> None:
    """Refuse, before any work is done, a place where a model must not or cannot be written."""
    is_ours = path.is_dir() and all(_OWN_FILE.fullmatch(entry.name) for entry in path.iterdir())
    if path.exists() and not is_ours and not (path / DESCRIPTION).is_file():
        raise ModelError(
            f"{path} exists and is not an Earwise model, so it is left alone. Choose another name."
        )
    nearest = next(folder for folder in [path.absolute(), *path.absolute().parents] if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ModelError(f"{path} cannot be written: {nearest} is not a folder that you may write to.")


def write(path: Path, description: Description, contents: dict[str, bytes]) -> None:
    check_destination(path)
    files = {role: _name(role, content) for role, content in contents.items()}
    try:
        path.mkdir(parents=True, exist_ok=True)
        for role, content in contents.items():
            _put(path / files[role], content)
        _put(path / DESCRIPTION, description.model_copy(update={"files": files}).model_dump_json().encode())
    except OSError as error:
        raise ModelError(
            f"{path} could not be written: {error.strerror}. Any earlier model is whole."
        ) from None
    for entry in path.iterdir():
        if _OWN_FILE.fullmatch(entry.name) and entry.name not in files.values():
            entry.unlink()


def _name(role: str, content: bytes) -> str:
    return role.replace(".", f".{hashlib.sha256(content).hexdigest()[:12]}.")


def _put(path: Path, content: bytes) -> None:
    partial = path.with_name(f".partial-{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
