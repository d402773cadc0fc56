"""Readers for everything that Earwise learns from, and the choice between them."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from earwise.audio.decoding import SUFFIXES, files_in
from earwise.core.errors import SourceError, some
from earwise.data.sources import acts_file, fluent, harper_valley, recordings, table, turns
from earwise.data.sources.acts_file import ActsFile
from earwise.data.sources.recordings import Recording
from earwise.data.sources.turns import LabelledCall
from earwise.grammar import combinations
from earwise.grammar.syntaxes import other_formats
from earwise.grammar.tree import Grammar

log = logging.getLogger(__name__)

Source = str | os.PathLike[str]


@dataclass(frozen=True)
class CommandData:
    job: ClassVar[Literal["commands"]] = "commands"
    grammar: Grammar | None
    recordings: list[Recording]

    @property
    def language(self) -> str | None:
        return self.grammar.language if self.grammar else _shared_language(self.recordings)


@dataclass(frozen=True)
class ConversationData:
    job: ClassVar[Literal["conversations"]] = "conversations"
    calls: list[LabelledCall]
    acts_file: ActsFile | None = None
    recordings: Sequence[Path] = ()  # folders and files of calls with no labels
    speakers: list[str] | None = None  # of the recordings' channels or files

    @property
    def language(self) -> str | None:
        return (self.acts_file and self.acts_file.language) or _shared_language(self.calls)


def read(
    sources: Sequence[Source],
    language: str | None = None,
    slots: Sequence[str] | None = None,
    known_slots: Sequence[str] | None = None,
) -> CommandData | ConversationData:
    if not sources:
        raise SourceError("There is no source to read.")
    paths = list(dict.fromkeys(map(Path, sources)))
    acts_files = [path for path in paths if acts_file.is_acts_file(path)]
    commands_files, recorded, calls, raw_calls = [], [], [], []
    for path in (path for path in paths if path not in acts_files):
        if not path.exists():
            raise SourceError(f"{path}: there is no such file or folder.")
        if harper_valley.data_folder(path):
            calls += harper_valley.read(path)
        elif acts_files and (path.is_dir() or path.suffix.lower() in SUFFIXES):
            if path.is_dir() and not files_in(path):
                raise SourceError(f"{path}: there are no audio files in it.")
            raw_calls.append(path)
        elif fluent.is_corpus(path):
            recorded += fluent.read(path)
        elif path.is_dir():
            recorded += recordings.from_folder(path)
        elif path.suffix.lower() in other_formats.YAML_SUFFIXES:
            commands_files.append(path)
        elif path.suffix.lower() in SUFFIXES:
            raise SourceError(f"{path}: a recording needs a label. Give a table, or a folder per intent.")
        elif "conversation" in (found := _table(path)).columns:
            calls += turns.from_table(found)
        elif "acts" in found.columns:
            raise SourceError(
                f"{path}: a table with 'acts' needs a 'conversation' column that names the call."
            )
        else:
            recorded += recordings.from_table(found, slots, known_slots)
    if (calls or acts_files) and (recorded or commands_files):
        one = calls[0].source if calls else acts_files[0]
        other = commands_files[0] if commands_files else recorded[0].source
        hint = " To learn from calls with no labels, add an acts file." * bool(other.is_dir())
        raise SourceError(f"{one} holds conversations and {other} commands. A model does one job.{hint}")
    calls = turns.with_one_spelling(calls)
    if acts_files:
        file = acts_file.read(acts_files, language, calls)
        return ConversationData(acts_file.spelled_as_in(file, calls), file, raw_calls)
    if calls:
        return ConversationData(calls)
    grammar, recorded = None, recordings.with_one_spelling(recorded)
    if commands_files:
        from earwise.grammar.syntaxes import commands_file  # Tables are read sooner without hassil.

        grammar = commands_file.read(commands_files, language)
    if grammar and recorded:
        allowed = combinations.of_grammar(grammar)
        recorded = recordings.spelled_as_in(combinations.schema(allowed), recorded)
        recorded = [recordings.with_response(recording, allowed) for recording in recorded]
    return CommandData(grammar, recorded)


def in_split[Item: (Recording, LabelledCall)](
    items: list[Item], wanted: str | None, source: Source
) -> list[Item]:
    """By default, the test split where there is one, else everything."""
    present = {item.split for item in items if item.split}
    if wanted is None and "test" in present:
        log.info("Scoring the test split. To choose another, use --split.")
        wanted = "test"
    if wanted in (None, "all"):
        return items
    if (name := table.split_named(str(wanted))) not in present:
        raise SourceError(f"{source} has no split '{wanted}'. It has: {some(sorted(present)) or 'none'}.")
    return [item for item in items if item.split == name]


def _table(path: Path) -> table.Table:
    with other_formats.named_on_failure(path):
        return table.read(path)


def _shared_language(items: Sequence[Recording | LabelledCall]) -> str | None:
    languages = {item.language for item in items}
    return languages.pop() if len(languages) == 1 else None
