"""Delimited tables, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from earwise.documents import DECIMAL, INTEGER, read_text
from earwise.errors import SourceError, some
from earwise.labels import Value, fold, plain

KEY_COLUMNS = ("path", "conversation")  # The header is the first row that has one of these.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ["valid", "validation", "val", "dev"], "valid"
)


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]  # by folded column name

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def split(self) -> str | None:
        if self["split"] and not split_named(self["split"]):
            raise SourceError(f"{self.place}: the split '{self['split']}' is not train, valid or test.")
        return split_named(self["split"])

    def file(self, root: Path) -> Path:
        if not self["path"]:
            raise SourceError(f"{self.place}: the path is empty.")
        written = self["path"].replace("\\", "/")
        for form in ("NFC", "NFD"):  # macOS stores accents apart from their letters.
            if (path := root / unicodedata.normalize(form, written)).is_file():
                return path
        raise SourceError(
            f"{self.place}: there is no file {root / written}. Paths start at the table's folder."
        )


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, str]  # folded name -> the user's spelling
    rows: list[Row]


def split_named(name: str) -> str | None:
    return _SPLITS.get(fold(name))


def value_of(cell: str) -> Value:
    """A number if the cell is written as one (with either decimal mark), else its text."""
    if INTEGER.match(cell):
        return int(cell)
    number = cell.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", cell) else cell
    return plain(float(number)) if DECIMAL.match(number) else cell


def as_text(cell: object) -> object:
    """Keep a spreadsheet from taking text for a formula. `read` takes the apostrophe off again."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read(path: Path) -> Table:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise SourceError(f"{path}: workbooks are not read. Save the sheet as CSV (UTF-8).")
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    names = [_clean(cell) for cell in next(reader)]
    keys = [fold(name) for name in names]
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise SourceError(f"{path}: the header has the column '{twice[0]}' twice.")
    rows = []
    try:
        for raw in reader:
            cells, place = [_clean(cell) for cell in raw], f"{path}, line {start + reader.line_num}"
            if not any(cells) or [fold(cell) for cell in cells] == keys:
                continue
            if any(cells[len(keys) :]):
                raise SourceError(
                    f"{place}: {len(cells)} cells under {len(keys)} columns. "
                    f"Put quotes around a cell that contains {delimiter!r}."
                )
            if any(delimiter in cell and "\n" in cell.strip() for cell in raw) and raw[-1].endswith("\n"):
                raise SourceError(f"{place}: a quote is opened above this line and never closed.")
            rows.append(Row(place, {key: cell for key, cell in zip(keys, cells, strict=False) if key}))
    except csv.Error as error:
        raise SourceError(f"{path}, line {start + reader.line_num}: {error}. Is a quote left open?") from None
    if not rows:
        raise SourceError(f"{path}: there are no rows under the header.")
    return Table(path, {key: name for key, name in zip(keys, names, strict=True) if key}, rows)


def _clean(cell: str) -> str:
    cell = cell.removeprefix("'") if _FORMULA.match(cell) else cell
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if any(fold(_clean(cell)) in KEY_COLUMNS for cell in cells):
                return index, delimiter
    first = some([line.strip()[:80] for line in lines if line.strip()][:1]) or "nothing"
    raise SourceError(
        f"{path}: no header has a 'path' or 'conversation' column. The file starts with: {first}"
    )
