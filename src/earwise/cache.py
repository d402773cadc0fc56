"""Arrays and graphs that are slow to make, kept between runs under the hash of everything they depend on."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from earwise.draws import stable_hash

MAX_BYTES = 10 * 2**30
IN_USE_SECONDS = 12 * 3600  # Another run may still be reading what is newer than this.


def folder() -> Path:
    path = Path(os.environ.get("EARWISE_CACHE") or user_cache_path("earwise")).absolute() / "entries"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


class Cache:
    def __init__(self) -> None:
        self.root = folder()

    def path(self, key: object) -> Path:
        name = f"{stable_hash(key):016x}"
        return self.root / name[:2] / name

    def put(self, key: object, write: Callable[[Path], object]) -> None:
        """An entry is whole or absent, whatever kills the run."""
        path = self.path(key)
        path.parent.mkdir(exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        os.close(handle)
        try:
            write(Path(partial))
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)

    def file(self, key: object, write: Callable[[Path], object]) -> Path:
        """The entry for `key`, written first if need be."""
        path = self.path(key)
        try:
            os.utime(path)
        except FileNotFoundError:
            self.put(key, write)
        return path

    def array(self, key: object, make: Callable[[], np.ndarray]) -> Path:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                np.save(file, make().astype(np.float16))

        return self.file(key, write)

    def entries(self) -> list[tuple[float, int, Path]]:
        """The time of last use, size and path of each entry, oldest first."""
        entries = []
        for path in self.root.glob("??/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return sorted(entries)

    def prune(self, max_bytes: int = MAX_BYTES, spare_seconds: float = IN_USE_SECONDS) -> None:
        """Delete the entries that were used longest ago, until the rest fit."""
        entries = self.entries()
        excess = sum(size for _, size, _ in entries) - max_bytes
        for used, size, path in entries:
            if excess <= 0 or used > time.time() - spare_seconds:
                break
            path.unlink(missing_ok=True)
            excess -= size
