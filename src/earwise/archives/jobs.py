"""What was named on the command line, as one job for each result. One bad input does not stop the others."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earwise.audio import decoding, turn_finding
from earwise.audio.segments import Segment
from earwise.documents import read_text
from earwise.errors import AudioError, SettingsError, SourceError
from earwise.runtime.commands import CommandModel
from earwise.runtime.loading import Model
from earwise.runtime.results import Call, Command

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".list", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Outcome:
    path: str
    result: Command | Call | None = None
    error: str | None = None
    conversation: str | None = None  # The name of a call that came from a table or a corpus.


@dataclass(frozen=True)
class Job:
    files: tuple[str, ...]  # The first names the result.
    speakers: list[str] | None = None
    turns: Sequence[Segment] | None = None
    conversation: str | None = None
    error: str | None = None

    def run(self, model: Model) -> Outcome:
        path = self.files[0]
        if self.error:
            return Outcome(path, error=self.error)
        try:
            if isinstance(model, CommandModel):
                return Outcome(path, model.predict(path))
            call = model.predict(None if self.turns else self.files, speakers=self.speakers, turns=self.turns)
            return Outcome(path, call, None, self.conversation)
        except (AudioError, SourceError) as error:
            return Outcome(path, None, str(error), self.conversation)

    def stamps(self) -> list[tuple[int, int]]:
        """The size and time of change of each file."""
        with suppress(OSError, ValueError):
            return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, self.files)]
        return []


def plan(model: Model, inputs: Sequence[str], speakers: list[str] | None, together: bool) -> list[Job]:
    is_calls = not isinstance(model, CommandModel)
    if not is_calls and (speakers or together):
        raise SettingsError("--speakers and --together are for calls, and this is a model of commands.")
    if together or _is_one_file_each(inputs, speakers):
        return [Job(tuple(inputs), speakers)]
    jobs: list[Job] = []
    for given in inputs:
        try:
            jobs += _jobs(given, is_calls, speakers)
        except SourceError as error:
            jobs.append(Job((given,), error=str(error)))
    return jobs


def _jobs(given: str, is_calls: bool, speakers: list[str] | None) -> Iterator[Job]:
    path = Path(given)
    if not path.is_dir() and path.suffix.lower() not in TABLE_SUFFIXES:
        yield Job((given,), speakers)
        return
    from earwise import sources  # One clip is answered sooner without it.

    files = None
    if not path.is_dir():
        files = _listed(path)
    elif not (is_calls and sources.harper_valley.data_folder(path)):
        files = decoding.files_in(path)
    if files == []:
        raise SourceError(f"{given}: there are no audio files in it.")
    if files:
        yield from (Job((str(file),), speakers) for file in files)
        return
    data = sources.read([given])
    if not is_calls or not isinstance(data, sources.Conversations):
        raise SourceError(f"{given} holds conversations, and this is a model of commands.")
    for call in data.calls:
        named = dict.fromkeys(str(turn.audio) for turn in call.turns if turn.audio is not None)
        yield Job(tuple(named) or (given,), speakers, call.turns, call.name)


def _listed(path: Path) -> list[Path] | None:
    """The files of a table with a `path` column, or of a list with one on each line. None for turns."""
    from earwise.sources import table

    try:
        found = table.read(path)
    except table.NoHeader:
        if path.suffix.lower() not in (".txt", ".list"):
            raise
        written = [line.strip() for line in read_text(path, table.MAX_MEGABYTES).splitlines()]
    else:
        if "conversation" in found.columns:
            return None
        written = [row["path"] for row in found.rows]
    # A list that `find` wrote has paths from the current folder.
    return [
        table.located(path.parent, own) or table.located(Path(), own) or path.parent / own
        for own in filter(None, written)
    ]


def _is_one_file_each(inputs: Sequence[str], speakers: list[str] | None) -> bool:
    """As many mono files as named speakers can only be one call."""
    try:
        return len(speakers or []) == len(inputs) > 1 and all(map(turn_finding.is_mono, inputs))
    except AudioError:
        return False
