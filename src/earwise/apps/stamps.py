"""Tells whether a file has changed, without reading it."""

from pathlib import Path
from typing import NamedTuple

from earwise.core.errors import SourceError


class Stamp(NamedTuple):
    size: int
    changed_ns: int
    inode: int


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}.") from None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)
