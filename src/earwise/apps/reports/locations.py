"""Finds the files of a resumed run, whose saved results have paths from the folder of an earlier run."""

import os
from collections.abc import Sequence
from pathlib import Path

from earwise.apps.batch.jobs import Job


class Locations:
    """A resumed run gives the results of other inputs first, and then one for each of its distinct jobs."""

    def __init__(self, jobs: Sequence[Job] = (), result_count: int = 0) -> None:
        distinct = dict.fromkeys(
            (tuple(map(os.path.abspath, job.files)), job.turns and job.conversation) for job in jobs
        )
        self.earlier_count = result_count - len(distinct) if jobs else 0
        self._files = {number: files for number, (files, _) in enumerate(distinct, self.earlier_count + 1)}
        self._named = {file for files, _ in distinct for file in files}

    def of(self, path: str, number: int) -> str | None:
        """Where a file of the result with this number, counted from 1, lies now."""
        here, files = os.path.abspath(path), self._files.get(number, ())  # noqa: PTH100
        if here in files or Path(path).is_absolute():
            return path
        tail = tuple(part for part in Path(os.path.normpath(path)).parts if part != "..")
        matches = [file for file in files if Path(file).parts[-len(tail) :] == tail]
        # From here, the path of another input's result may lead to a different file of the same name.
        return min(matches, key=len, default=None if here in self._named else path)
