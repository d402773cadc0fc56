"""Runs a model over what was named on the command line. One bad input does not stop the others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from earwise.audio import turn_finding
from earwise.audio.decoding import files_in
from earwise.errors import AudioError, SettingsError, SourceError
from earwise.runtime.commands import Command, CommandModel
from earwise.runtime.conversations import Call, ConversationModel
from earwise.runtime.loading import Model

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class Outcome:
    path: str
    result: Command | Call | None = None
    error: str | None = None
    conversation: str | None = None  # The name of a call that came from a table or a corpus.


def predict(
    model: Model, inputs: Sequence[str], speakers: list[str] | None, together: bool
) -> Iterator[Outcome]:
    if isinstance(model, CommandModel):
        if speakers or together:
            raise SettingsError("--speakers and --together are for calls, and this is a model of commands.")
        for path in (path for given in inputs for path in _files(given)):
            yield _attempt(path, partial(model.predict, path))
    elif together or _is_one_file_each(inputs, speakers):
        yield _attempt(inputs[0], partial(model.predict, list(inputs), speakers=speakers))
    else:
        for given in inputs:
            yield from _calls(model, given, speakers)


def _calls(model: ConversationModel, given: str, speakers: list[str] | None) -> Iterator[Outcome]:
    from earwise import sources

    if not _has_turns(Path(given)):
        for path in _files(given):
            yield _attempt(path, partial(model.predict, path, speakers=speakers))
        return
    try:
        data = sources.read([given])
        if not isinstance(data, sources.Conversations):
            raise SourceError(f"{given}: a turns table needs a 'conversation' column.")
    except SourceError as error:
        yield Outcome(given, error=str(error))
        return
    for call in data.calls:
        files = [turn.audio for turn in call.turns if turn.audio is not None]
        yield _attempt(
            str(files[0]) if files else given,
            partial(model.predict, turns=call.turns, speakers=speakers),
            call.name,
        )


def _has_turns(path: Path) -> bool:
    from earwise.sources import harper_valley

    return path.suffix.lower() in TABLE_SUFFIXES or harper_valley.data_folder(path) is not None


def _is_one_file_each(inputs: Sequence[str], speakers: list[str] | None) -> bool:
    """As many mono files as named speakers can only be one call."""
    try:
        return len(speakers or []) == len(inputs) > 1 and all(map(turn_finding.is_mono, inputs))
    except AudioError:
        return False


def _files(given: str) -> list[str]:
    return [str(path) for path in files_in(Path(given))] or [given]


def _attempt(path: str, run: Callable[[], Command | Call], conversation: str | None = None) -> Outcome:
    try:
        return Outcome(path, run(), None, conversation)
    except (AudioError, SourceError) as error:
        return Outcome(path, None, str(error), conversation)
