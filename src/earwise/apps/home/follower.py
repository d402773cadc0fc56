"""Keeps a home file the same as a running Home Assistant. The file's watcher then builds the new model."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from earwise.apps.home import survey
from earwise.apps.home.connection import Address, Connection, TokenRefused, Unreachable, connected
from earwise.apps.home.home_file import HomeFile
from earwise.core.errors import EarwiseError

log = logging.getLogger(__name__)

EVENTS = (
    *(f"{registry}_registry_updated" for registry in ("entity", "device", "area", "floor")),
    "automation_reloaded",
    "core_config_updated",
    "service_registered",  # Each script is a service, which is registered again when the script is edited.
)
QUIET_SECONDS, MAX_SETTLING_SECONDS = 0.5, 5  # One change often sends a burst of events.
REREAD_SECONDS = 60  # No event tells of an entity that has no registry entry.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1, 15


class Follower:
    def __init__(self, url: str, path: Path, language: str | None = None) -> None:
        self._file, self._address, self._language = HomeFile(path), Address.of(url), language
        self._stopped = threading.Event()
        self._connection: Connection | None = None
        self._last_problem: str | None = None

    def read_once(self) -> survey.Json:
        with connected(self._address) as connection:
            return self._update(connection)

    def prepare(self) -> None:
        """Make sure that the file has a home. After a power cut, Home Assistant may be the last to start."""
        for delay in _retry_delays():
            try:
                self.read_once()
                return
            except Unreachable as error:
                if self._file.has_home:
                    self._report(error)
                    return
                self._report(error, "Waiting for it.")
                time.sleep(delay)

    @contextmanager
    def running(self) -> Iterator[None]:
        # The thread is not joined, since it may be waiting for a host that does not answer.
        threading.Thread(target=self._keep_following, name="earwise-follower", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()
            if self._connection:
                self._connection.close()

    def _keep_following(self) -> None:
        delays = _retry_delays()
        while not self._stopped.is_set():
            try:
                with connected(self._address) as self._connection:
                    for event in EVENTS:
                        self._connection.ask("subscribe_events", event_type=event)
                    while not self._stopped.is_set():
                        self._update(self._connection)
                        delays = _retry_delays()
                        _wait_for_change(self._connection)
            except TokenRefused as error:
                self._report(error, "The last good model stays until the server is restarted.")
                return
            except EarwiseError as error:
                self._report(error)
            self._stopped.wait(next(delays))

    def _update(self, connection: Connection) -> survey.Json:
        home = survey.read(connection, self._file.language or self._language)
        if not self._stopped.is_set() and (self._file.write(home) or self._last_problem):
            log.info("%s now has the home of %s.", self._file.path, connection.url)
        self._last_problem = None
        return home

    def _report(self, error: EarwiseError, outcome: str = "The last good model stays. Trying again.") -> None:
        if str(error) != self._last_problem and not self._stopped.is_set():
            log.warning("%s %s", error, outcome)
        self._last_problem = str(error)


def following(url: str | None, path: Path, language: str | None) -> AbstractContextManager[None]:
    """Once this returns, the file can be built. It is kept up to date inside the context."""
    if url is None:
        return nullcontext()
    follower = Follower(url, path, language)
    follower.prepare()
    return follower.running()


def _wait_for_change(connection: Connection) -> None:
    if connection.had_event(REREAD_SECONDS):
        deadline = time.monotonic() + MAX_SETTLING_SECONDS
        while connection.had_event(QUIET_SECONDS) and time.monotonic() < deadline:
            pass


def _retry_delays() -> Iterator[float]:
    delay: float = FIRST_RETRY_SECONDS
    while True:
        yield delay
        delay = min(2 * delay, LAST_RETRY_SECONDS)
