"""Delimited tables, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from earwise.documents import DECIMAL, INTEGER, read_text
from earwise.errors import SourceError, some
from earwise.labels import Value, fold, plain

KEY_COLUMNS = ("path", "conversation")  # The header is the first row that has one of these.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"-?(\d+|[1-9]\d{0,2}([., ])\d{3}(\2\d{3})*(?!\2))([.,]\d+)?")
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
    delimiter: str

    def plain_number(self, row: Row, column: str) -> str:
        """A cell such as "1 200,5" as "1200.5". A cell that is no number is given as it is."""
        cell = unicodedata.normalize("NFKC", row[column])
        if not _NUMBER.fullmatch(cell):
            return row[column]
        mark = _decimal_mark(cell) or self._decimal_marks[column]
        if not mark and re.search("[.,]", cell):
            raise SourceError(
                f"{row.place}: the mark in '{cell}' may set off thousands or decimals. "
                "Write the number without it, or with another count of decimals."
            )
        return re.sub(r"[^\d.-]", "", cell.replace(".", "").replace(",", ".") if mark == "," else cell)

    @cached_property
    def _decimal_marks(self) -> dict[str, str | None]:
        """As other cells of the column show it. Failing that, a point, unless commas could be in use."""
        marks = {}
        for column in self.columns:
            cells = [row[column] for row in self.rows if _NUMBER.fullmatch(row[column])]
            has_commas = self.delimiter == ";" or any("," in cell for cell in cells)
            marks[column] = next(filter(None, map(_decimal_mark, cells)), None if has_commas else ".")
        return marks


def split_named(name: str) -> str | None:
    return _SPLITS.get(fold(name))


def value_of(cell: str) -> Value:
    """A number if it prints back as it is written, else text, such as 007."""
    return int(cell) if INTEGER.match(cell) else plain(float(cell)) if DECIMAL.match(cell) else cell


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
            # The spaces inside a file's name are part of it.
            kept = zip(keys, cells, raw, strict=False)
            rows.append(
                Row(
                    place,
                    {
                        key: _unquoted(as_typed.strip()) if key == "path" else cell
                        for key, cell, as_typed in kept
                        if key
                    },
                )
            )
    except csv.Error as error:
        raise SourceError(f"{path}, line {start + reader.line_num}: {error}. Is a quote left open?") from None
    if not rows:
        raise SourceError(f"{path}: there are no rows under the header.")
    return Table(path, {key: name for key, name in zip(keys, names, strict=True) if key}, rows, delimiter)


def _decimal_mark(number: str) -> str | None:
    """None where the number does not show it, as in 12 and 1,200."""
    marks = re.findall("[.,]", number)
    if not marks or re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", number):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _unquoted(cell: str) -> str:
    cell = cell.replace("\u200b", "").replace("\ufeff", "")
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _unquoted(cell)).split())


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
