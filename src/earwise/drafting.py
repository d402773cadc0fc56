"""Drafts a turns table from raw calls, for a person to label."""

import csv
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from earwise.audio import decoding, turn_finding
from earwise.audio.segments import Segment
from earwise.errors import AudioError, SourceError
from earwise.labels import fold
from earwise.progress import track
from earwise.settings import Settings
from earwise.sources.table import as_text
from earwise.sources.turns import COLUMNS, NO_ACT
from earwise.training import clips, run
from earwise.training.recogniser import Recogniser

log = logging.getLogger(__name__)


def draft(folder: Path, output: Path, speakers: Sequence[str] | None, settings: Settings) -> int:
    """Write the table, and give the number of calls that could not be read."""
    if output.exists():
        raise SourceError(f"{output} exists and may hold labels, so it is left alone. Name another with -o.")
    if not os.access(output.parent, os.W_OK):
        raise SourceError(
            f"{output} cannot be written: {output.parent} is not a folder that you may write to."
        )
    calls = _calls(folder, speakers)
    found: list[tuple[str, Segment]] = []
    sounds, failed = [], 0
    with run.started(settings) as accelerator:
        recogniser = Recogniser(settings.text.recogniser, settings.language, accelerator.device)
        for name, (paths, names) in track(calls.items(), "Finding turns", len(calls)):
            try:
                turns = turn_finding.find(paths, None, names)
                sounds += [sound.path for sound in clips.store(turns)]
            except AudioError as error:
                log.warning("%s The call is left out.", error)
                failed += 1
                continue
            if not turns:
                log.warning("%s holds no speech, and is left out.", paths[0])
            found += [(name, turn) for turn in turns]
        if not found:
            raise SourceError(f"{folder}: no turn was found in it.")
        texts = recogniser.transcribe(sounds)
    # The mark at the start of "utf-8-sig" tells spreadsheets the encoding.
    with output.open("x", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for (name, turn), text in zip(found, texts, strict=True):
            path = Path(os.path.relpath(str(turn.audio), output.parent)).as_posix()
            writer.writerow(
                map(as_text, [name, turn.speaker, path, turn.channel, turn.start, turn.end, text, ""])
            )
    log.info("Wrote %d turns of %d calls to %s.", len(found), len(dict(found)), output)
    log.info("Fill in 'acts', with | between acts and %s for none. Empty cells stay unlabelled.", NO_ACT)
    return failed


def _calls(
    folder: Path, speakers: Sequence[str] | None
) -> dict[str, tuple[list[Path], Sequence[str] | None]]:
    """Each file is a call, but files whose paths differ only in a named speaker are one."""
    paths = decoding.files_in(folder)
    if not paths:
        raise SourceError(f"{folder}: this is not a folder with audio files in it.")
    grouped: dict[str, dict[str | None, Path]] = defaultdict(dict)
    for path in paths:
        name, speaker = _without_speaker(path.relative_to(folder), speakers or [])
        taken = speaker in grouped[name] or (grouped[name] and None in (speaker, *grouped[name]))
        grouped[path.relative_to(folder).as_posix() if taken else name][speaker] = path
    return {
        name: (list(files.values()), list(filter(None, files)) or speakers) for name, files in grouped.items()
    }


def _without_speaker(path: Path, speakers: Sequence[str]) -> tuple[str, str | None]:
    """agent/17.wav, 17/agent.wav, 17_agent.wav and 17-agent.wav are all call 17."""
    parts = list(path.with_suffix("").parts)
    for speaker in speakers:
        rest = [part for part in parts if fold(part) != fold(speaker)]
        if rest != parts:
            return "/".join(rest) or "call", speaker
        if fold(parts[-1]).endswith(tuple(f"{mark}{fold(speaker)}" for mark in "_-. ")):
            return "/".join(parts)[: -len(speaker) - 1], speaker
    return "/".join(parts), None
