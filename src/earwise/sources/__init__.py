"""Readers for everything that Earwise learns from, and the choice between them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earwise.audio.decoding import SUFFIXES
from earwise.errors import SourceError, needs_extra
from earwise.grammar.tree import Grammar
from earwise.sources import recordings, table
from earwise.sources.recordings import Recording

Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Commands:
    grammar: Grammar | None
    recordings: list[Recording]


def read(
    sources: Sequence[Source],
    language: str | None = None,
    slots: Sequence[str] | None = None,
    known_slots: Sequence[str] | None = None,
) -> Commands:
    if not sources:
        raise SourceError("There is no source to read.")
    commands_files, recorded = [], []
    for path in map(Path, sources):
        if not path.exists():
            raise SourceError(f"{path}: there is no such file or folder.")
        if path.is_dir():
            recorded += recordings.from_folder(path)
        elif path.suffix.lower() in (".yaml", ".yml", ".json"):
            commands_files.append(path)
        elif path.suffix.lower() in SUFFIXES:
            raise SourceError(f"{path}: a recording needs a label. Give a table, or a folder per intent.")
        else:
            recorded += recordings.from_table(table.read(path), slots, known_slots)
    grammar = None
    if commands_files:
        with needs_extra("train"):
            from earwise.sources import commands_file
        grammar = commands_file.read(commands_files, language)
    return Commands(grammar, recordings.with_one_spelling(recorded))
