"""The files and folders that commands write: checked before the work starts, and replaced in one step."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from earwise.core.errors import EarwiseError, SettingsError

PARTIAL_PREFIX = ".partial-"


def check_file(path: Path, in_use: Iterable[str | Path | None] = ()) -> None:
    """Refuse a file that cannot be written, or that is one of the others that the command reads or writes."""
    with _refusing(path, SettingsError):
        target = _target(path)
        if any(other is not None and _is_same(target, Path(other)) for other in in_use):
            raise SettingsError(f"{path} is also an input or another output. Choose another name.")
        if not target.parent.is_dir():
            raise SettingsError(f"{path} cannot be written: there is no folder {target.parent}.")
        if target.exists() and not target.is_file():
            raise SettingsError(f"{path} cannot be written: it is a folder or a device. Name a file.")
        if target.exists():
            target.open("r+b").close()
        tempfile.TemporaryFile(dir=target.parent).close()


def check_folder(path: Path, error: type[EarwiseError] = SettingsError) -> None:
    """Refuse a folder that cannot be made or written to."""
    with _refusing(path, error):
        _target(path)
        nearest = next(filter(os.path.lexists, [path.absolute(), *path.absolute().parents]))
        if not nearest.is_dir():
            raise error(f"{path} cannot be written: {nearest} is not a folder.")
        tempfile.TemporaryFile(dir=nearest, prefix=PARTIAL_PREFIX).close()


def replace_file(path: Path, content: bytes) -> None:
    """Whatever stops the program, the file holds all of its old content or all of the new."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    """Where the path's links lead. A name that is too long, or a loop of links, raises an OSError."""
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path.resolve()


def _is_same(target: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return target.samefile(other)
    # Neither need exist yet, and the file system may not mind case.
    return not target.exists() and str(target).casefold() == os.path.realpath(other).casefold()


@contextmanager
def _refusing(path: Path, error: type[EarwiseError]) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise error(f"{path} cannot be written: {cause.strerror}. Choose another place.") from None
