"""Writes calls as a turns table."""

import csv
from collections.abc import Iterable
from pathlib import Path

from earwise.data.sources.turns import COLUMNS, NO_ACT, LabelledCall


def write_table(calls: Iterable[LabelledCall], path: Path) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [COLUMNS]
            + [
                [call.name, t.speaker, t.audio, t.channel, t.start, t.end, t.text, "|".join(t.acts) or NO_ACT]
                for call in calls
                for t in call.turns
            ]
        )
    return path
