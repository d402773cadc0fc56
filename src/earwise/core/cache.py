"""Arrays and graphs that are slow to make, kept between runs under the hash of everything they depend on."""

import io
import math
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from earwise.core.errors import SettingsError
from earwise.core.seeding import stable_hash

DEFAULT_GIGABYTES = 10
CLOCK_SLACK_SECONDS = 2  # the coarsest resolution of file times, which is FAT's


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
        """Write the entry atomically, so that a killed run leaves no partial entry."""
        path = self.path(key)
        path.parent.mkdir(exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        os.close(handle)
        try:
            write(Path(partial))
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)

    def has(self, key: object) -> bool:
        """Whether the entry exists. This also marks it as recently used."""
        with suppress(FileNotFoundError):
            os.utime(self.path(key))
            return True
        return False

    def file(self, key: object, write: Callable[[Path], object]) -> Path:
        """The entry for `key`, written first if need be."""
        if not self.has(key):
            self.put(key, write)
        return self.path(key)

    def array(self, key: object, make: Callable[[], np.ndarray]) -> Path:
        def write(path: Path) -> None:
            np.save(content := io.BytesIO(), make().astype(np.float16))
            path.write_bytes(content.getbuffer())  # np.save's error would not say that the disk is full.

        return self.file(key, write)

    def entries(self) -> list[tuple[float, int, Path]]:
        """The time of last use, size and path of each entry, oldest first."""
        entries = []
        for path in self.root.glob("??/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return sorted(entries)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep other runs from deleting the entries that this one uses, and prune the cache afterwards."""
        try:
            max_bytes = float(os.environ.get("EARWISE_CACHE_GB") or DEFAULT_GIGABYTES) * 1e9
        except ValueError:
            raise SettingsError("EARWISE_CACHE_GB must be a number, such as 20.") from None
        with FileLock(self.root / f"{time.time():.0f}-{uuid.uuid4().hex}.lock"):
            yield
        self.prune(max_bytes)  # A failed run skips this, so that a retry finds all of its entries.

    def prune(self, max_bytes: float) -> None:
        """Delete the entries that were used longest ago, until the rest fit."""
        entries, spared_from = self.entries(), self._oldest_run() - CLOCK_SLACK_SECONDS
        excess = sum(size for _, size, _ in entries) - max_bytes
        for _, size, path in entries:
            with suppress(FileNotFoundError):
                if excess > 0 and path.stat().st_mtime < spared_from:
                    path.unlink()
                    excess -= size

    def _oldest_run(self) -> float:
        """The start time of the oldest live run. A killed run holds no lock, so its file is deleted."""
        began = math.inf
        for path in self.root.glob("*.lock"):
            try:
                with FileLock(path, blocking=False), suppress(OSError):
                    path.unlink()
            except Timeout:
                began = min(began, float(path.name.partition("-")[0]))
        return began
