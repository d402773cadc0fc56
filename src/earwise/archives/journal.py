"""The finished results of an output file, kept beside it, so that a run goes on where another stopped.

The output is written anew from the journal by every run. So a line cut off by a kill does no harm.
"""

import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from earwise.archives.jobs import Job, Outcome
from earwise.draws import stable_hash
from earwise.errors import SettingsError
from earwise.runtime.loading import Model

log = logging.getLogger(__name__)

_OUTCOME = TypeAdapter(Outcome)


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def completed(
        self, jobs: Sequence[Job], run: Callable[[list[Job]], Iterator[Outcome]]
    ) -> Iterator[Outcome]:
        """The results of earlier runs on other inputs, then one outcome for each distinct job.

        A job that failed, or whose files have changed, is run again.
        """
        by_name = {_name(job): job for job in jobs}
        saved = dict(self._database.execute("SELECT name, version FROM results ORDER BY rowid"))
        versions = {name: f"{stable_hash(j.stamps(), j.speakers, j.turns):x}" for name, j in by_name.items()}
        # The result of a file that has since been deleted stands.
        todo = {
            n: j for n, j in by_name.items() if n not in saved or (saved[n] != versions[n] and j.stamps())
        }
        if len(todo) < len(by_name):
            log.info("%d of %d inputs are done already.", len(by_name) - len(todo), len(by_name))
        yield from (self._read(name) for name in saved if name not in by_name)
        fresh = run(list(todo.values()))
        for name in by_name:
            outcome = next(fresh) if name in todo else self._read(name)
            if name in todo and outcome.result:
                row = name, versions[name], json.dumps(asdict(outcome))
                self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)
            yield outcome
        yield from fresh  # Nothing is left, but the workers are shut down.

    def _read(self, name: str) -> Outcome:
        [text] = self._database.execute("SELECT outcome FROM results WHERE name = ?", [name]).fetchone()
        return _OUTCOME.validate_python(json.loads(text))


@contextmanager
def opened(output: Path, model: Model) -> Iterator[Journal]:
    path = output.with_name(f".{output.name}.journal")
    if output.exists() and not path.exists() and output.stat().st_size:
        raise SettingsError(f"{output} exists and has no journal, so it is left alone. Choose another name.")
    maker = f"{stable_hash(model.folder.description.files, model.thresholds):x}"
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, version TEXT, outcome TEXT);"
                "CREATE TABLE IF NOT EXISTS maker (hash TEXT);"
            )
            if not output.exists():  # Deleting the output is how to start over.
                database.executescript("DELETE FROM results; DELETE FROM maker;")
            if database.execute("SELECT 1 FROM maker WHERE hash != ?", [maker]).fetchone():
                raise SettingsError(
                    f"{output} was begun with another model or thresholds. Delete it, or choose another name."
                )
            database.execute("INSERT INTO maker VALUES (?)", [maker])
            yield Journal(database)
    except sqlite3.Error as error:
        cause = "another run is writing it" if error.sqlite_errorname == "SQLITE_BUSY" else f"{path}: {error}"
        raise SettingsError(f"{output} cannot be written: {cause}.") from None


def _name(job: Job) -> str:
    """The same from any current folder."""
    return json.dumps([[os.path.abspath(file) for file in job.files], job.conversation])  # noqa: PTH100
