"""The Harper Valley Bank corpus, in its own layout."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from earwise.core.documents import read_text
from earwise.core.errors import SourceError, explain
from earwise.data.sources.turns import LabelledCall, LabelledTurn

log = logging.getLogger(__name__)


SPLIT_FILE = "final_paper_split.json"
FEWEST_CALLS = 10  # The papers' split is used only if each of its parts has this many calls.
HELD_OUT = 5  # Without that split, every fifth call is a test call.


class _Turn(BaseModel):
    speaker_role: str = Field(pattern=r"^\w+$")
    start_ms: float  # in the speaker's own file
    offset_ms: float  # on the clock that both speakers share
    duration_ms: float
    human_transcript: str
    dialog_acts: list[str]


class _Task(BaseModel):
    task_type: str


class _Metadata(BaseModel):
    tasks: list[_Task] = []


class _Split(BaseModel):
    test: set[str] = Field(alias="test_dialos_ids")  # So spelled in the corpus.
    valid: set[str] = Field(alias="val_dialos_ids")


def data_folder(folder: Path) -> Path | None:
    """Where the corpus keeps its transcripts and audio, if `folder` is the corpus."""
    places = (folder / "data", folder)
    return next((place for place in places if any(place.glob("transcript/[!.]*.json"))), None)


def read(folder: Path) -> list[LabelledCall]:
    data = data_folder(folder)
    assert data is not None
    calls = [_call(path, data, folder) for path in sorted(data.glob("transcript/[!.]*.json"))]
    if not (folder / SPLIT_FILE).is_file():
        return calls
    split = _parse(_Split, folder / SPLIT_FILE)
    parts = ["test" if c.name in split.test else "valid" if c.name in split.valid else "train" for c in calls]
    counts = Counter(parts)
    if min(counts[part] for part in ("train", "valid", "test")) >= FEWEST_CALLS:
        return [replace(call, split=part) for call, part in zip(calls, parts, strict=True)]
    # The names are random, so every fifth call is a fair sample, and the same one at every reading.
    calls = [replace(c, split="train" if n % HELD_OUT else "test") for n, c in enumerate(calls, start=1)]
    log.warning(
        "%s holds only %d validation and %d test calls of the papers' split, so it is split by call "
        "instead, with %d of its %d calls for testing.",
        *(folder, counts["valid"], counts["test"], len(calls) // HELD_OUT, len(calls)),
    )
    return calls


def turns_in(path: Path) -> list[tuple[int, _Turn]]:
    """The entries of a transcript, numbered from 1, in the order in which they were heard."""
    return sorted(enumerate(_parse(list[_Turn], path), start=1), key=lambda entry: entry[1].offset_ms)


def _call(path: Path, data: Path, source: Path) -> LabelledCall:
    turns = []
    for number, entry in turns_in(path):
        audio = data / "audio" / entry.speaker_role / f"{path.stem}.wav"
        place = f"{path}, entry {number} (call {path.stem})"
        if not audio.is_file() and (data / "audio").is_dir():
            raise SourceError(f"{place}: there is no file {audio}.")
        turn = LabelledTurn(
            start=entry.start_ms / 1000,
            # A turn of no length is still a turn of the papers' data.
            end=(entry.start_ms + (entry.duration_ms or 10)) / 1000,
            speaker=entry.speaker_role,
            text=entry.human_transcript.strip() or "[noise]",
            audio=audio if audio.is_file() else None,
            place=place,
            acts=tuple(entry.dialog_acts),
        )
        if problem := turn.problem():
            raise SourceError(f"{place}: {problem}.")
        turns.append(turn)
    if not turns:
        raise SourceError(f"{path}: the call has no turns. Remove the file.")
    metadata = data / "metadata" / path.name
    tasks = _parse(_Metadata, metadata).tasks if metadata.is_file() else []
    reason = tasks[0].task_type if tasks else None
    return LabelledCall(path.stem, source, tuple(turns), language="en", reason=reason)


def _parse[T](kind: type[T], path: Path) -> T:
    try:
        return TypeAdapter(kind).validate_json(read_text(path))
    except ValidationError as error:
        raise SourceError(f"{path}: {explain(error)}.") from None
