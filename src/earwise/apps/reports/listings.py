"""Lists that a report cuts short. Each knows its full length, so that the report can say what is left out."""

import base64
import csv
import io
import zipfile
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

from earwise.data.sources.table import as_text

Figures = Mapping[str, Mapping[str, float | None]]

CONFUSIONS_SHOWN, ERRORS_SHOWN = 60, 100


@dataclass(frozen=True)
class Listing[Item]:
    shown: Sequence[Item]
    total: int
    download: str | None = None  # a data URL with every row

    @classmethod
    def first(cls, rows: Sequence[Sequence[object]], most: int, name: str, header: list[str]) -> Listing:
        return Listing(rows[:most], len(rows), zipped_csv(name, [header, *rows]) if rows[most:] else None)


class Confusion(NamedTuple):
    cells: tuple[str, ...]
    times: int
    out_of: int


def in_rotation[Item](groups: Iterable[Sequence[Item]]) -> list[Item]:
    """The first item of each group, then the second, so that a large group cannot crowd out a small one."""
    return [item for item in chain(*zip_longest(*groups)) if item is not None]


def weakest_first(figures: Figures, *columns: str) -> Figures:
    """By the lowest figure in these columns. A label that has none comes last."""

    def lowest(name: str) -> float:
        return min((figure for column in columns if (figure := figures[name][column]) is not None), default=2)

    return {name: figures[name] for name in sorted(figures, key=lowest)}


def confusion_listing(found: Iterable[tuple[Hashable, Confusion]], header: list[str]) -> Listing[Confusion]:
    """The commonest confusions of each label, given as (label, confusion), and the weakest first."""
    groups = defaultdict(list)
    for label, confusion in sorted(found, key=lambda entry: -entry[1].times):
        groups[label].append(confusion)

    def weakness(confusion: Confusion) -> tuple[float, int]:
        return -confusion.times / confusion.out_of, -confusion.times

    ordered = sorted(groups.values(), key=lambda group: weakness(group[0]))
    shown = sorted(in_rotation(ordered)[:CONFUSIONS_SHOWN], key=weakness)
    every = sorted(chain(*ordered), key=weakness)
    rows: list[Sequence[object]] = [[*header, "times", "out of"]]
    rows += [[*cells, times, out_of] for cells, times, out_of in every]
    return Listing(shown, len(every), zipped_csv("confusions.csv", rows) if len(shown) < len(every) else None)


def zipped_csv(name: str, rows: Iterable[Sequence[object]]) -> str:
    text, packed = io.StringIO(), io.BytesIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text.getvalue().encode("utf-8-sig", "backslashreplace"))
    return data_url("application/zip", packed.getvalue())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
