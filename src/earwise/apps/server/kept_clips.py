"""Keeps the clips of commands in a folder, with a recordings table for the user to label.

Nothing here deletes or rewrites a file. A label may be in an open spreadsheet or in a copy of the table,
where the server cannot see it, so any clip may be one that the user has worked on.
"""

import codecs
import csv
import io
import itertools
import logging
import os
import threading
import wave
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

import numpy as np

from earwise.apps.server import log_lines
from earwise.apps.server.attempts import Attempt
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core import destinations
from earwise.core.documents import read_text
from earwise.core.errors import SourceError
from earwise.core.labels import RESPONSE_SLOT, fold
from earwise.data.sources import table

log = logging.getLogger(__name__)

CLIPS = "clips"
NOT_SLOTS = ("path", "intent", "text", "notes", "speaker", "split", "conversation", "acts")


class KeptClips:
    """Safe to share between threads."""

    def __init__(self, folder: Path, max_clips: int) -> None:
        destinations.check_folder(folder / CLIPS)
        self.folder, self.max_clips = folder, max_clips
        self._lock, self._last_warning = threading.Lock(), ""
        self._make_folders()

    def keep(self, attempt: Attempt) -> str | None:
        """Gives the clip's path in the folder. A clip that cannot be kept never fails its command."""
        if attempt.samples is None or not attempt.has_speech or attempt.is_too_long:
            return None  # Training would refuse it as a command.
        with self._lock:
            try:
                self._make_folders()
                if sum(1 for _ in (self.folder / CLIPS).glob("*.wav")) >= self.max_clips:
                    self._warn(f"it holds the limit of {self.max_clips}. Move or delete some")
                    return None
                path = self._save(attempt, attempt.samples)
            except OSError as error:
                self._warn(error.strerror or str(error))
                return None
            self._last_warning = ""
            return path

    def _make_folders(self) -> None:
        for folder in (self.folder, self.folder / CLIPS):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _warn(self, cause: str) -> None:
        if cause != self._last_warning:
            log.warning("No more clips are kept in %s: %s.", self.folder / CLIPS, cause)
        self._last_warning = cause

    def _save(self, attempt: Attempt, samples: np.ndarray) -> str:
        path = f"{CLIPS}/{datetime.now():%Y-%m-%d-%H%M%S}-{os.urandom(4).hex()}.wav"
        try:
            with _open_private(self.folder / path, "xb") as file, wave.open(file, "wb") as sound:
                sound.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
                sound.writeframes((samples * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
            self._append(_row(attempt, path))
        except OSError:
            (self.folder / path).unlink(missing_ok=True)
            raise
        return path

    def _append(self, row: Mapping[str, object]) -> None:
        """To the first table that can take the row as it stands, or else to a new one."""
        for number in itertools.count(1):
            path = self.folder / ("recordings.csv" if number == 1 else f"recordings-{number}.csv")
            if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
                with _open_private(path, "ab") as file:  # Excel needs the mark to read UTF-8.
                    file.write(codecs.BOM_UTF8 + _line(list(row)) + _line(list(row.values())))
                return
            # Windows locks a table that is open in Excel, and Excel may save one in another encoding.
            with suppress(SourceError, PermissionError, csv.Error):
                text = read_text(path, table.MAX_MEGABYTES)
                columns = [fold(name) for name in next(csv.reader(io.StringIO(text)), [])]
                cells = {fold(name): cell for name, cell in row.items()}
                if cells.keys() <= set(columns):
                    line = _line([cells.get(column, "") for column in columns])
                    with _open_private(path, "ab") as file:
                        file.write(line if text.endswith("\n") else b"\r\n" + line)
                    return


def _row(attempt: Attempt, path: str) -> dict[str, object]:
    """The intent is left empty, so that training refuses the row until the user has labelled it."""
    result, model = attempt.result, attempt.model
    guessed = result.slots | ({RESPONSE_SLOT: result.response} if result.response else {})
    has_responses = RESPONSE_SLOT in model.phrasebook.grammar.slots
    slots = [name for name in model.slots if fold(name) not in NOT_SLOTS] + [RESPONSE_SLOT] * has_responses
    return {
        "path": path,
        "text": result.text or "",
        "notes": log_lines.outcome(attempt, with_free_text=True),
        "intent": "",
        **{name: guessed.get(name, "") for name in slots},
    }


def _line(cells: list[object]) -> bytes:
    texts = (table.as_text(log_lines.escaped(cell)) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line := io.StringIO()).writerow(texts)
    return line.getvalue().encode()


def _open_private(path: Path, mode: str) -> IO[bytes]:
    """A new file is readable only by the user, from its first byte."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
