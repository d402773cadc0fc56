"""Builds a model again whenever its source file is edited."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from earwise.api.loading import Model, is_source
from earwise.core.documents import read_text
from earwise.core.errors import EarwiseError, SourceError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.3


class Watcher:
    """It compares the file's text, read by name, so it follows saves by rename and links that are moved."""

    def __init__(self, path: Path, load: Callable[[], Model]) -> None:
        """Make it before the first build, so that an edit during that build is not missed."""
        self._path, self._load = path, load
        self._handled = self._last_seen = self._text()

    @contextmanager
    def running(self, on_rebuilt: Callable[[Model], None]) -> Iterator[None]:
        """Poll on a thread of its own, which also does the building. A model folder is not watched."""
        stopped = threading.Event()

        def keep_polling() -> None:
            while is_source(self._path) and not stopped.wait(POLL_SECONDS):
                self.poll(on_rebuilt)

        thread = threading.Thread(target=keep_polling, name="earwise-watcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def poll(self, on_rebuilt: Callable[[Model], None]) -> None:
        """A new text counts once two polls in a row have seen it, since an editor may be halfway through."""
        earlier, self._last_seen = self._last_seen, (text := self._text())
        if text != earlier or text == self._handled:
            return
        try:
            model = self._load()
            if self._text() != text:
                return
            on_rebuilt(model)
            log.info("Reloaded %s.", self._path)
        except Exception as error:  # Whatever the edit does, the last good model and the watching go on.
            if self._text() != text:
                return
            cause = str(error) if isinstance(error, EarwiseError) else f"{self._path}: {error!r}."
            log.warning("The edit is not used, and the last good model stays. %s", cause)
        self._handled = text

    def _text(self) -> str | None:
        """None while the file is missing or unreadable."""
        try:
            return read_text(self._path)
        except SourceError:
            return None
