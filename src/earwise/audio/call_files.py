"""Tells which recordings make up one call. Every command that takes raw calls gathers them here."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from earwise.audio import turn_finding
from earwise.core.errors import AudioError
from earwise.core.labels import fold

_SEPARATORS = "/_. -"


@dataclass(frozen=True)
class RawCall:
    name: str
    files: tuple[str, ...]
    speakers: list[str] | None  # of each of several files, or of each channel of one


@dataclass(frozen=True)
class _Recording:
    file: str
    relative_path: str
    call_name: str
    speaker: str | None = None
    pattern: str | None = None  # The path with the speakers blanked, which the files of one call share.
    is_clearly_named: bool = False  # "agent" in agent_smith.wav says who speaks only beside caller_smith.wav.


def gather(files: Sequence[str], speakers: list[str] | None, folders: Sequence[Path] = ()) -> list[RawCall]:
    """Each file is a call, but files whose paths differ only in a named speaker are one.

    Calls come in the order of their first files. They are named by their path below what all the files,
    and the `folders` in which they were found, have in common.
    """
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100
    try:
        root = Path(os.path.commonpath([*map(os.path.abspath, folders), *(path.parent for path in paths)]))
        relative_paths = [path.relative_to(root) for path in paths]
    except ValueError:  # They are on different drives, or there are none.
        relative_paths = paths
    groups: dict[object, dict[str | None, _Recording]] = {}
    for index, (file, relative_path) in enumerate(zip(files, relative_paths, strict=True)):
        recording = _parse(file, relative_path, speakers or [])
        # A second file of one speaker, such as a copy in another format, belongs to another call.
        keys = ((recording.pattern or index, copy) for copy in count())
        key = next(key for key in keys if recording.speaker not in groups.get(key, ()))
        groups.setdefault(key, {})[recording.speaker] = recording
    calls: dict[str, RawCall] = {}
    for group in groups.values():
        recordings = [
            group[speaker] for speaker in dict.fromkeys([None, *(speakers or [])]) if speaker in group
        ]
        first = recordings[0]
        is_by_file = len(recordings) > 1 or (first.is_clearly_named and are_mono([first.file]))
        name = first.call_name if is_by_file else os.path.splitext(first.relative_path)[0]  # noqa: PTH122
        # A turns table would merge two calls whose names fold alike.
        names = chain([name, first.relative_path], (f"{name} ({number})" for number in count(2)))
        name = next(name for name in names if fold(name) not in calls)
        named = [str(recording.speaker) for recording in recordings] if is_by_file else speakers
        calls[fold(name)] = RawCall(name, tuple(recording.file for recording in recordings), named)
    return list(calls.values())


def are_mono(files: Sequence[str]) -> bool:
    try:
        return all(Path(file).is_file() and turn_finding.is_mono(file) for file in files)
    except AudioError, OSError:
        return False


def _parse(file: str, relative_path: Path, speakers: Sequence[str]) -> _Recording:
    """agent/17.wav, 17/agent.wav, 17_agent.wav and agent-17.wav are all the agent in call 17."""
    written = relative_path.as_posix()
    stem = unicodedata.normalize("NFC", written.removesuffix(relative_path.suffix))
    longest_first = sorted(speakers, key=len, reverse=True)
    choices = "|".join(f"({re.escape(unicodedata.normalize('NFC', name))})" for name in longest_first)
    mention = re.compile(f"(?<![^{_SEPARATORS}])(?:{choices})(?![^{_SEPARATORS}])", re.IGNORECASE)
    if not speakers or not (mentions := list(mention.finditer(stem))):
        return _Recording(file, written, stem)
    last = mentions[-1]
    before, after = stem[: last.start()], stem[last.end() :]
    starts_part = before[-1:] in ("", "/")
    call_name = (before + after[1:] if starts_part else before[:-1] + after).rstrip("/") or "call"
    is_clearly_named = not after or (starts_part and after.startswith("/"))
    speaker = longest_first[(last.lastindex or 1) - 1]
    return _Recording(file, written, call_name, speaker, mention.sub("\0", stem), is_clearly_named)
