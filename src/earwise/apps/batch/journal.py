"""The finished results of an output file, kept beside it, so that a run goes on where another stopped.

The output is written anew from the journal by every run. So a line cut off by a kill does no harm. The
journal also keeps the text that was written, by which a run tells its output from another file of that name.
"""

import io
import json
import logging
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from earwise.api.loading import Model
from earwise.apps.batch.jobs import Job, Options, Prediction
from earwise.core.errors import SettingsError
from earwise.core.seeding import stable_hash

log = logging.getLogger(__name__)

_PREDICTION = TypeAdapter(Prediction)
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, version TEXT, outcome TEXT);
CREATE TABLE IF NOT EXISTS written (text BLOB);
CREATE TABLE IF NOT EXISTS runs (maker TEXT, is_finished INTEGER);
"""
_CURE = "Delete it to start over, or choose another name."


class Output(io.StringIO):
    """Each flush goes to the journal and then to the file, so the file never holds what the journal lacks."""

    def __init__(self, database: sqlite3.Connection, file: BinaryIO) -> None:
        super().__init__(newline="")
        self._database, self._file = database, file

    def flush(self) -> None:
        if content := self.getvalue().encode("utf-8", "backslashreplace"):
            self.seek(0)
            self.truncate()
            self._database.execute("INSERT INTO written VALUES (?)", [content])
            self._file.write(content)
            self._file.flush()


class Journal:
    def __init__(self, database: sqlite3.Connection, output: Output) -> None:
        self._database, self.output = database, output

    def completed(
        self, jobs: Sequence[Job], run: Callable[[list[Job]], Iterator[Prediction]]
    ) -> Iterator[Prediction]:
        """The results of earlier runs on other inputs, then one prediction for each distinct job.

        A job that failed, or whose files have changed, is run again.
        """
        saved = dict(self._database.execute("SELECT name, version FROM results ORDER BY rowid"))
        by_name, regrouped = _match(jobs, list(saved))
        versions = {name: _version(job) for name, job in by_name.items()}
        # The result of a file that has since been deleted stands.
        todo = {
            n: j for n, j in by_name.items() if n not in saved or (saved[n] != versions[n] and j.stamps())
        }
        # An outdated result goes now, so that it cannot come back if its job fails or is never reached.
        outdated = [[name] for name in saved if name in todo or name in regrouped]
        self._database.executemany("DELETE FROM results WHERE name = ?", outdated)
        if len(todo) < len(by_name):
            log.info("%d of %d inputs are done already.", len(by_name) - len(todo), len(by_name))
        yield from (self._read(name) for name in saved if name not in by_name and name not in regrouped)
        fresh = run(list(todo.values()))
        for name in by_name:
            prediction = next(fresh) if name in todo else self._read(name)
            if name in todo and prediction.result:
                row = name, versions[name], json.dumps(asdict(prediction))
                self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)
            yield prediction
        yield from fresh  # Nothing is left, but the workers are shut down.

    def _read(self, name: str) -> Prediction:
        [text] = self._database.execute("SELECT outcome FROM results WHERE name = ?", [name]).fetchone()
        return _PREDICTION.validate_python(json.loads(text))


@contextmanager
def opened(output: Path, model: Model, options: Options) -> Iterator[Journal]:
    """Empties the output, once it is known to hold nothing but what the journal can give again."""
    target = output.resolve()
    path = target.with_name(f".{target.name}.journal")
    if target.exists() and target.stat().st_size and not path.exists():
        raise SettingsError(f"{output} exists and has no journal, so it is left alone. Choose another name.")
    # Options that are not given stay out of the hash, so that a journal from before they existed resumes.
    given = [sorted(options.intents or []), options.transcribe] if options.change_results else []
    maker = f"{stable_hash(model.folder.fingerprint, model.thresholds, *given):x}"
    try:
        with FileLock(f"{path}-lock", blocking=False):
            if not target.exists():  # Deleting the output is how to start over, whatever the journal's state.
                for suffix in ("", "-wal", "-shm", "-journal"):
                    Path(f"{path}{suffix}").unlink(missing_ok=True)
            with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
                _check(database, output, maker)
                database.execute("INSERT INTO runs VALUES (?, 0)", [maker])
                with target.open("wb") as file:
                    database.execute("DELETE FROM written")
                    yield (journal := Journal(database, Output(database, file)))
                    journal.output.flush()
                database.execute("UPDATE runs SET is_finished = 1")
    except Timeout:
        raise SettingsError(f"{output} cannot be written: another run is writing it.") from None
    except sqlite3.Error as error:
        raise SettingsError(f"{output} cannot be written: {path}: {error}.") from None


def _check(database: sqlite3.Connection, output: Path, maker: str) -> None:
    try:
        database.executescript(_SCHEMA)
        if (verdict := database.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise ValueError(verdict.splitlines()[-1])
        for name, text in database.execute("SELECT name, outcome FROM results"):
            json.loads(name)
            _PREDICTION.validate_python(json.loads(text))
        written = b"".join(text for [text] in database.execute("SELECT text FROM written ORDER BY rowid"))
        runs = database.execute("SELECT maker, is_finished FROM runs").fetchall()
    except (sqlite3.Error, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise SettingsError(f"{output} is left alone: its journal is damaged ({cause}). {_CURE}") from None
    content = output.read_bytes() if output.exists() else b""
    if not all(is_finished for _, is_finished in runs):
        # A crash can garble the last line, and a power cut can lose the journal's last entries.
        content = content[: content.rfind(b"\n") + 1] or content
        if written.count(b"\n") > 1:  # A header alone does not tell one table of results from another.
            content = content[: len(written)]
    if not written.startswith(content):
        raise SettingsError(f"{output} is not what the last run wrote, so it is left alone. {_CURE}")
    if any(earlier_maker != maker for earlier_maker, _ in runs):
        raise SettingsError(
            f"{output} was begun with another model or thresholds, or other --intents or --transcribe. "
            f"{_CURE}"
        )


def _match(jobs: Sequence[Job], saved: list[str]) -> tuple[dict[str, Job], set[str]]:
    """The jobs by the names of their results, and the saved results whose files now make up other calls."""
    by_name = {_name(job): job for job in jobs}
    unclaimed: dict[str, list[tuple[str, list[str], str | None]]] = defaultdict(list)
    for name in saved:
        files, conversation = json.loads(name)
        for file in files if name not in by_name else []:
            unclaimed[file].append((name, files, conversation))
    matched, regrouped = {}, set()
    for name, job in by_name.items():
        files, conversation = json.loads(name)
        overlapping = [entry for file in files for entry in unclaimed.get(file, []) if not job.error]
        for saved_name, saved_files, saved_conversation in overlapping:
            absent = set(saved_files) - set(files)
            if conversation and saved_conversation and conversation != saved_conversation:
                continue  # One file may hold several calls of a table.
            if not job.turns and absent and not any(map(os.path.exists, absent)):
                # What is left of a call does not replace it.
                name, job = saved_name, type(job)(tuple(saved_files))
            else:
                regrouped.add(saved_name)
        matched[name] = job
    return matched, regrouped - matched.keys()


def _name(job: Job) -> str:
    """The same from any current folder."""
    files = [os.path.abspath(file) for file in job.files]  # noqa: PTH100
    return json.dumps([files, job.conversation if job.turns else None])


def _version(job: Job) -> str:
    """Changes with all that the result depends on, and not with the current folder or a table's labels."""
    turns = [
        (t.start, t.end, t.speaker, t.channel, t.text, t.audio and os.path.abspath(str(t.audio)))  # noqa: PTH100
        for t in job.turns or ()
    ]
    return f"{stable_hash(job.stamps(), job.speakers, turns):x}"
