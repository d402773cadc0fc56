"""Drafts a turns table from raw calls, for a person to label."""

import csv
import logging
import os
from pathlib import Path

from earwise.audio import decoding
from earwise.conversations import raw_calls, transcripts
from earwise.core import destinations
from earwise.core.cache import Cache
from earwise.core.errors import SourceError
from earwise.core.settings import Settings
from earwise.data.sources.table import as_text
from earwise.data.sources.turns import COLUMNS, NO_ACT

log = logging.getLogger(__name__)


def draft(folder: Path, output: Path, speakers: list[str] | None, settings: Settings) -> int:
    """Write the table, and give the number of calls that could not be read."""
    if not decoding.files_in(folder):
        raise SourceError(f"{folder}: this is not a folder with audio files in it.")
    destinations.check_file(output)
    if os.path.lexists(output):
        raise SourceError(f"{output} exists and may hold labels, so it is left alone. Name another with -o.")
    calls, failed = raw_calls.read([folder], speakers)
    with Cache().in_use():
        calls, settings = transcripts.with_text(calls, settings)
        if not speakers or any(turn.speaker is None for call in calls for turn in call.turns):
            calls = raw_calls.with_roles(calls, raw_calls.everyday_model(settings, speakers))
    # "utf-8-sig" writes a byte order mark, from which spreadsheets detect the encoding.
    with output.open("x", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for call in calls:
            for turn in call.turns:
                path = Path(os.path.relpath(str(turn.audio), output.parent)).as_posix()
                cells = [call.name, turn.speaker, path, turn.channel, turn.start, turn.end, turn.text, ""]
                writer.writerow(map(as_text, cells))
    log.info("Wrote %d turns of %d calls to %s.", sum(len(call.turns) for call in calls), len(calls), output)
    log.info("Fill in 'acts', with | between acts and %s for none. Empty cells stay unlabelled.", NO_ACT)
    return failed
