"""Reading and writing a model folder.

Each file carries the hash of its content in its name, and the description names the files. Replacing the
description is therefore the one step that turns the old model into the new one. Writers take turns by a lock.
Readers need none, so a folder may be read-only: they keep its files open, and a later save cannot take those
away.
"""

import hashlib
import io
import json
import os
import re
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from earwise.core import destinations
from earwise.core.errors import ModelError, explain
from earwise.core.graph import Graph
from earwise.engine import validation
from earwise.engine.description import FORMAT, Description, TextFeatures
from earwise.engine.frontend import Frontend, TextFrontend

DESCRIPTION = "earwise.json"
LOCK = ".earwise.lock"
TRAINING_ONLY = ("weights.safetensors", "trained-on.txt")
UNDO = "Undo any edit to it, or copy the model again."

Contents = Mapping[str, bytes | Path]  # by role

_HASH = re.compile(r"\.[0-9a-f]{12}(?=\.)")
_MODEL_FILE = re.compile(rf"[a-z-]+{_HASH.pattern}\.(onnx|safetensors|txt|json)")


class Folder:
    """The model that a folder held when it was opened."""

    _files: dict[str, BinaryIO]  # by role

    def __init__(self, path: Path) -> None:
        self.path, self._reading = path, threading.Lock()
        if not (path / DESCRIPTION).is_file():
            cause = f"it has no {DESCRIPTION}" if path.exists() else "there is no such folder"
            raise ModelError(f"{path} is not an Earwise model: {cause}.")
        try:
            while not self._open_files():
                pass
        except OSError as error:
            raise ModelError(f"{error.filename or path} cannot be read: {error.strerror}.") from None

    @classmethod
    def unsaved(cls, path: Path, description: Description, contents: Contents) -> Folder:
        """A model that is in no folder. `path` names what it was made from."""
        folder = cls.__new__(cls)
        folder.path, folder._reading, folder._files = path, threading.Lock(), {}
        with ExitStack() as stack:
            for role, content in contents.items():
                folder._files[role] = file = _opened(content)
                stack.callback(file.close)
            weakref.finalize(folder, stack.pop_all().close)
        folder.description = _naming(description, contents)
        folder._description_json = folder.description.model_dump_json().encode()
        return folder

    def _open_files(self) -> bool:
        """False if a writer replaced the model between the reading of its description and of its files."""
        place = self.path / DESCRIPTION
        with place.open("rb") as file, ExitStack() as stack:
            self._description_json = file.read()
            self.description = _parse(place, self._description_json)
            self._files = {}
            for role, name in self.description.files.items():
                with suppress(FileNotFoundError, PermissionError):
                    self._files[role] = stack.enter_context((self.path / name).open("rb", buffering=0))
            is_whole = self._files.keys() == self.description.files.keys()
            if not is_whole and not os.path.samestat(os.fstat(file.fileno()), place.stat()):
                return False
            weakref.finalize(self, stack.pop_all().close)
            return True

    @property
    def fingerprint(self) -> str:
        """Differs for any two models, since the description holds the hashes of the other files."""
        return hashlib.sha256(self._description_json).hexdigest()

    def has(self, role: str) -> bool:
        return role in self._files

    def read(self, role: str) -> bytes:
        if role not in self.description.files:
            raise ModelError(f"{self.path / DESCRIPTION} names no file for {role}, which is missing. {UNDO}")
        name = self.description.files[role]
        if not self.has(role):
            raise ModelError(f"{self.path / name} is missing or unreadable. Copy the whole folder again.")
        with self._reading:
            self._files[role].seek(0)
            content = self._files[role].read()
        if _name(role, content) != name:
            raise ModelError(f"{self.path / name} is damaged. Copy the model again.")
        return content

    def frontend(self, threads: int) -> Frontend | TextFrontend:
        features = self.description.features
        if isinstance(features, TextFeatures):
            return TextFrontend(
                features, Graph(self.read("encoder.onnx"), threads), self.read("tokenizer.json")
            )
        has_encoder = "encoder.onnx" in self.description.files
        return Frontend(features, Graph(self.read("encoder.onnx"), threads) if has_encoder else None)

    def trained_on(self) -> set[str]:
        """The fingerprints of the sounds or calls of training, if the folder still has them."""
        return set(self.read("trained-on.txt").decode().split()) if self.has("trained-on.txt") else set()

    def runtime_contents(self) -> dict[str, bytes]:
        """By name, the files that it takes to run the model elsewhere."""
        contents = {self.description.files[role]: self.read(role) for role in self._runtime_roles()}
        return {DESCRIPTION: self._description_json} | contents

    def runtime_bytes(self) -> int:
        with self._reading:
            sizes = [self._files[role].seek(0, os.SEEK_END) for role in self._runtime_roles()]
        return len(self._description_json) + sum(sizes)

    def _runtime_roles(self) -> list[str]:
        return [role for role in self._files if role not in TRAINING_ONLY]


def _parse(place: Path, content: bytes) -> Description:
    try:
        match json.loads(content):
            case {"earwise_format": int(number)} if number > FORMAT:
                raise ModelError(f"{place.parent} was made by a newer Earwise. Upgrade Earwise to open it.")
            case {"earwise_format": _}:
                description = validation.parse(content)
            case _:
                raise ValueError("earwise_format: this key is missing")
        for role, name in description.files.items():
            if not _MODEL_FILE.fullmatch(name) or _HASH.sub("", name) != role:
                raise ValueError(f"files > {role}: '{name}' is not the name of such a file")
    except (ValueError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise ModelError(f"{place} is damaged ({cause}). {UNDO}") from None
    return description


def check_destination(path: Path) -> None:
    """Refuse, before any work is done, a place where a model must not or cannot be written."""
    is_ours = os.path.isdir(path) and (  # noqa: PTH112
        all(entry.name == LOCK or _is_saved_file(entry) for entry in path.iterdir())
        or (path / DESCRIPTION).is_file()
    )
    if os.path.exists(path) and not is_ours:  # noqa: PTH110
        raise ModelError(
            f"{path} exists and is not an Earwise model, so it is left alone. Choose another name."
        )
    destinations.check_folder(path, ModelError)


def write(path: Path, description: Description, contents: Contents) -> None:
    """Of several that write one folder at once, each waits its turn, and the last one's model stays."""
    from filelock import FileLock  # Running a model starts sooner without it.

    check_destination(path)
    description = _naming(description, contents)
    files = description.files
    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / LOCK, mode=0o666):  # Whoever may write the folder may take its lock.
            for role, content in contents.items():
                saved = path / files[role]
                if (
                    not saved.is_file() or _name(role, saved) != saved.name
                ):  # Windows cannot replace an open file.
                    destinations.replace_file(
                        saved, content.read_bytes() if isinstance(content, Path) else content
                    )
            destinations.replace_file(path / DESCRIPTION, description.model_dump_json().encode())
            for entry in path.iterdir():
                if _is_saved_file(entry) and entry.name not in files.values():
                    with suppress(OSError):  # What cannot be deleted now is left to the next save.
                        entry.unlink()
    except OSError as error:
        raise ModelError(
            f"{path} could not be written: {error.strerror}. Any earlier model is whole."
        ) from None


def _naming(description: Description, contents: Contents) -> Description:
    return description.model_copy(
        update={"files": {role: _name(role, content) for role, content in contents.items()}}
    )


def _name(role: str, content: bytes | Path) -> str:
    with _opened(content) as file:
        return role.replace(".", f".{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}.")


def _opened(content: bytes | Path) -> io.BufferedReader | io.BytesIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def _is_saved_file(path: Path) -> bool:
    """Whether a save wrote it, even one that was killed."""
    return bool(_MODEL_FILE.fullmatch(path.name)) or path.name.startswith(destinations.PARTIAL_PREFIX)
