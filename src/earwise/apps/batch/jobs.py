"""What was named on the command line, as one job for each result. One bad input does not stop the others."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earwise.api.loading import Model, job_of
from earwise.audio import call_files, decoding
from earwise.audio.segments import Segment
from earwise.commands.model import CommandModel
from earwise.commands.results import Command
from earwise.conversations.results import Call
from earwise.core.documents import read_text
from earwise.core.errors import AudioError, SettingsError, SourceError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".list", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Origin:
    """Where a turn was heard, and its text if a table gave one."""

    path: str | None
    channel: int | None
    text: str | None

    @classmethod
    def of(cls, turn: Segment) -> Origin:
        return cls(decoding.path_of(turn.audio), turn.channel, turn.text)


@dataclass(frozen=True)
class Prediction:
    path: str
    result: Command | Call | None = None
    error: str | None = None
    conversation: str | None = None  # The name of a call from a table, a corpus or several files.
    origins: tuple[Origin, ...] = ()  # of each turn of a call
    recordings: tuple[str, ...] = ()  # of a call whose turns were found, and not given


@dataclass(frozen=True)
class Options:
    """Of a whole batch. The first two are for calls, and `intents` is for commands."""

    speakers: list[str] | None = None
    together: bool = False
    intents: list[str] | None = None
    transcribe: bool = False

    @property
    def change_results(self) -> bool:
        """Whether any is given that changes the result of a job. The others change which jobs there are."""
        return self.intents is not None or self.transcribe


@dataclass(frozen=True)
class Job:
    """One command to understand. `CallJob` does the same for a call."""

    files: tuple[str, ...]  # The first names the result.
    speakers: list[str] | None = None
    turns: Sequence[Segment] | None = None
    conversation: str | None = None
    error: str | None = None
    intents: list[str] | None = None
    transcribe: bool = False

    def run(self, model: Model) -> Prediction:
        if self.error:
            return Prediction(self.files[0], error=self.error)
        try:
            return self._predict(model)
        except (AudioError, SourceError) as error:
            return Prediction(self.files[0], None, str(error), self.conversation)

    def _predict(self, model: Any) -> Prediction:
        [path] = self.files
        return Prediction(path, model.predict(path, intents=self.intents, transcribe=self.transcribe))

    def stamps(self) -> list[tuple[int, int]]:
        """The size and time of change of each file."""
        with suppress(OSError, ValueError):
            return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, self.files)]
        return []


class CallJob(Job):
    def _predict(self, model: Any) -> Prediction:
        if turns := self.turns:
            call = model.predict(turns=turns, transcribe=self.transcribe)
        else:
            turns, call = model.find_and_predict(
                self.files, speakers=self.speakers, transcribe=self.transcribe
            )
        origins = tuple(map(Origin.of, turns))
        recordings = () if self.turns else self.files
        return Prediction(self.files[0], call, None, self.conversation, origins, recordings)


def plan(model: Model, inputs: Sequence[str], options: Options) -> list[Job]:
    planners: dict[str, Any] = {"commands": _plan_commands, "conversations": _plan_calls}
    return planners[job_of(model)](model, inputs, options)


def _plan_commands(model: CommandModel, inputs: Sequence[str], options: Options) -> list[Job]:
    if options.speakers or options.together:
        raise SettingsError("--speakers and --together are for calls, and this is a model of commands.")
    model.checked_intents(options.intents)
    return [
        Job((item,), intents=options.intents, transcribe=options.transcribe)
        if isinstance(item, str)
        else item
        for item in _expand_all(inputs, is_calls=False)
    ]


def _plan_calls(_: Model, inputs: Sequence[str], options: Options) -> list[Job]:
    if options.intents is not None:
        raise SettingsError("--intents is for commands, and this is a model of calls.")
    return [replace(job, transcribe=options.transcribe) for job in _gather_calls(inputs, options)]


def _gather_calls(inputs: Sequence[str], options: Options) -> list[Job]:
    speakers = options.speakers
    if options.together:
        return [CallJob(tuple(inputs), speakers)]
    found = _expand_all(inputs, is_calls=True)
    if not speakers:
        return [CallJob((item,)) if isinstance(item, str) else item for item in found]
    files = [item for item in found if isinstance(item, str)]
    calls = call_files.gather(files, speakers, [Path(given) for given in inputs if Path(given).is_dir()])
    if files == list(inputs) and len(calls) == len(files) == len(speakers) > 1 and call_files.are_mono(files):
        return [CallJob(tuple(files), speakers)]  # As many mono files as speakers can only be one call.
    positions = {item: index for index, item in reversed(list(enumerate(found))) if isinstance(item, str)}
    jobs = [(index, item) for index, item in enumerate(found) if isinstance(item, Job)]
    for call in calls:
        name = call.name if len(call.files) > 1 else None
        jobs.append(
            (min(positions[file] for file in call.files), CallJob(call.files, call.speakers, None, name))
        )
    return [job for _, job in sorted(jobs, key=lambda placed: placed[0])]


def _expand_all(inputs: Sequence[str], is_calls: bool) -> list[str | Job]:
    found: list[str | Job] = []
    for given in inputs:
        try:
            found += _expand(given, is_calls)
        except SourceError as error:
            found.append(Job((given,), error=str(error)))
    return found


def _expand(given: str, is_calls: bool) -> Sequence[str | Job]:
    """The audio files that an input stands for, or a job for each call whose turns it gives."""
    path = Path(given)
    if not path.is_dir() and path.suffix.lower() not in TABLE_SUFFIXES:
        return [given]
    from earwise.data import sources  # One clip is answered sooner without it.

    files = None
    if not path.is_dir():
        files = _listed(path)
    elif not (is_calls and sources.harper_valley.data_folder(path)):
        files = decoding.files_in(path)
    if files == []:
        raise SourceError(f"{given}: there are no audio files in it.")
    if files:
        return list(map(str, files))
    data = sources.read([given])
    if not is_calls or not isinstance(data, sources.ConversationData):
        raise SourceError(f"{given} holds conversations, and this is a model of commands.")
    jobs = []
    for call in data.calls:
        named = dict.fromkeys(str(turn.audio) for turn in call.turns if turn.audio is not None)
        jobs.append(CallJob(tuple(named) or (given,), None, call.turns, call.name))
    return jobs


def _listed(path: Path) -> list[Path] | None:
    """The files of a table with a `path` column, or of a list with one on each line. None for turns."""
    from earwise.data.sources import table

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
        table.located(path.parent, entry) or table.located(Path(), entry) or path.parent / entry
        for entry in filter(None, written)
    ]
