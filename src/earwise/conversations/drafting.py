"""Drafts a turns table from raw calls, for a person to label."""

import csv
import logging
import os
from pathlib import Path

from earwise.audio import call_files, decoding, turn_finding
from earwise.audio.segments import Segment
from earwise.core import destinations
from earwise.core.errors import AudioError, SourceError
from earwise.core.progress import track
from earwise.core.settings import Settings
from earwise.data.sources.table import as_text
from earwise.data.sources.turns import COLUMNS, NO_ACT
from earwise.engine.training import clips, run
from earwise.engine.training.transcriber import Transcriber

log = logging.getLogger(__name__)


def draft(folder: Path, output: Path, speakers: list[str] | None, settings: Settings) -> int:
    """Write the table, and give the number of calls that could not be read."""
    if not (files := decoding.files_in(folder)):
        raise SourceError(f"{folder}: this is not a folder with audio files in it.")
    destinations.check_file(output)
    if os.path.lexists(output):
        raise SourceError(f"{output} exists and may hold labels, so it is left alone. Name another with -o.")
    calls = call_files.gather(list(map(str, files)), speakers, [folder])
    found: list[tuple[str, Segment]] = []
    sounds, failed = [], 0
    with run.started(settings) as accelerator:
        transcriber = Transcriber(settings.text.recogniser, settings.language, accelerator.device)
        for call in track(calls, "Finding turns", len(calls)):
            try:
                turns = turn_finding.find(list(map(Path, call.files)), None, call.speakers)
                sounds += [sound.path for sound in clips.store(turns)]
            except AudioError as error:
                log.warning("%s The call is left out.", error)
                failed += 1
                continue
            if not turns:
                log.warning("%s holds no speech, and is left out.", call.files[0])
            found += [(call.name, turn) for turn in turns]
        if not found:
            raise SourceError(f"{folder}: no turn was found in it.")
        texts = transcriber.transcribe(sounds)
    # "utf-8-sig" writes a byte order mark, from which spreadsheets detect the encoding.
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
