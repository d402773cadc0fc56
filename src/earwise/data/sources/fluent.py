"""The Fluent Speech Commands corpus, in its own layout."""

from pathlib import Path

from earwise.core.errors import SourceError
from earwise.core.labels import NO_INTENT, Meaning
from earwise.data.sources import table
from earwise.data.sources.recordings import Recording

SLOTS = ("action", "object", "location")


def is_corpus(folder: Path) -> bool:
    return (folder / "data" / "train_data.csv").is_file()


def read(folder: Path) -> list[Recording]:
    recordings = []
    for split in ("train", "valid", "test"):
        for row in table.read(folder / "data" / f"{split}_data.csv").rows:
            if missing := [slot for slot in SLOTS if not row[slot]]:
                raise SourceError(
                    f"{row.place}: there is no {missing[0]}. The corpus writes 'none' for that."
                )
            meaning = Meaning(NO_INTENT, {slot: row[slot] for slot in SLOTS})
            speaker = row["speakerid"] or None
            recordings.append(Recording(row.file(folder), meaning, folder, row.place, speaker, split, "en"))
    return recordings
