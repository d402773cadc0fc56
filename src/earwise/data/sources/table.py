"""Delimited tables, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath

from earwise.core.documents import INTEGER, read_text
from earwise.core.errors import SourceError, some
from earwise.core.labels import Value, fold, plain

Lines = Iterator[tuple[str, range, list[str]]]  # The place, lines and cells of each row, from the header on.

MAX_MEGABYTES = 500
TITLE_ROWS = 50
REMEMBERED_CELLS = 2**16
KEY_COLUMNS = ("path", "conversation")  # The header is the first row that has one of these.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"-?(\d+|[1-9]\d{0,2}([., ])\d{3}(\2\d{3})*(?!\2))([.,]\d+)?")
# A point or comma is no thousands separator if the number has an exponent, or no digit before the mark.
_UNGROUPED_NUMBER = re.compile(r"-?(\d[.,]\d+e[-+]?\d{1,3}|\d+e[-+]\d{1,3}|[.,]\d+)", re.IGNORECASE)
_FRACTIONAL_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})\.\d+")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL)!)")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ["valid", "validation", "val", "dev"], "valid"
)


class NoHeader(SourceError):
    """The file is not a table that Earwise can read."""


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    cells: dict[str, str]  # by folded column name
    lines: range  # of the file, counted from 0

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def check_labels(self, *columns: str) -> None:
        for column in columns:
            if _SPREADSHEET_ERROR.fullmatch(self[column]):
                raise SourceError(
                    f"{self.place}: '{self[column]}' under '{column}' is a spreadsheet's error. Mend it."
                )

    def split(self) -> str | None:
        if self["split"] and not split_named(self["split"]):
            raise SourceError(f"{self.place}: the split '{self['split']}' is not train, valid or test.")
        return split_named(self["split"])

    def file(self, root: Path) -> Path:
        if not self["path"]:
            raise SourceError(f"{self.place}: the path is empty.")
        if path := located(root, self["path"]):
            return path
        raise SourceError(
            f"{self.place}: there is no file {root / self['path']}. Paths start at the table's folder."
        )


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, str]  # folded name -> the user's spelling
    rows: list[Row]
    delimiter: str  # Empty for a workbook.
    header: list[str]  # The folded name at each position, which is empty where a column has none.
    header_lines: range

    def plain_number(self, row: Row, column: str) -> str:
        """A cell such as "1 200,5" as "1200.5". A cell that is no number is given as it is."""
        cell = re.sub(r"^[\N{MINUS SIGN}\N{EN DASH}]", "-", unicodedata.normalize("NFKC", row[column]))
        if _UNGROUPED_NUMBER.fullmatch(cell):
            return f"{Decimal(cell.replace(',', '.')):f}"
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
        """Each column's decimal mark. If no cell shows it, it is a point, or None where commas are likely."""
        marks = {}
        for column in self.columns:
            cells = [row[column] for row in self.rows if _NUMBER.fullmatch(row[column])]
            has_commas = self.delimiter == ";" or any("," in cell for cell in cells)
            marks[column] = next(filter(None, map(_decimal_mark, cells)), None if has_commas else ".")
        return marks


def located(root: Path, written: str) -> Path | None:
    """The file that a path means, whichever system it was typed on."""
    windows = PureWindowsPath(written := written.strip('"'))  # Windows copies a path in quotes.
    found = _spelled(root, written.replace("\\", "/"))
    if found or not windows.drive:
        return found
    # A drive of another machine: the table's folder was copied from somewhere along that path.
    tails = {_spelled(root, "/".join(windows.parts[start:])) for start in range(1, len(windows.parts))} - {
        None
    }
    return tails.pop() if len(tails) == 1 else None


def _spelled(root: Path, relative: str) -> Path | None:
    """macOS stores accents apart from their letters, and neither it nor Windows minds case."""
    with suppress(OSError, ValueError):
        if (path := root / relative).is_file():
            return path
        for part in Path(relative).parts:
            if not (root / part).exists():
                [part] = _names_in(root, root.stat().st_mtime_ns).get(fold(part), [])
            root /= part
        return root if root.is_file() else None
    return None


@lru_cache(64)
def _names_in(folder: Path, _changed: int) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in folder.iterdir():
        names[fold(path.name)].append(path.name)
    return names


def split_named(name: str) -> str | None:
    return _SPLITS.get(fold(name))


def value_of(cell: str) -> Value:
    """A number, to the 15 digits that spreadsheets keep, or else text, such as 007."""
    if _FRACTIONAL_NUMBER.fullmatch(cell):
        return plain(float(f"{float(cell):.15g}"))
    return int(cell) if INTEGER.match(cell) else cell


def as_text(cell: object) -> object:
    """Keep a spreadsheet from taking text for a formula. `read` takes the apostrophe off again."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read(path: Path) -> Table:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SourceError(f"{path}: this kind of workbook is not read. Save it as .xlsx or as CSV (UTF-8).")
    lines, delimiter = _sheet(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _delimited(path)
    _, header_lines, header = next(lines)
    clean = lru_cache(REMEMBERED_CELLS)(cleaned)  # Most cells of a large table repeat one above.
    names = list(map(clean, header))
    keys = [fold(name) for name in names]
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise SourceError(f"{path}: the header has the column '{twice[0]}' twice.")
    rows = []
    for place, row_lines, raw in lines:
        cells = list(map(clean, raw))
        if not any(cells) or (fold(cells[0]) == keys[0] and list(map(fold, cells)) == keys):
            continue
        if delimiter and any(cells[len(keys) :]):
            raise SourceError(
                f"{place}: {len(cells)} cells under {len(keys)} columns. "
                f"Put quotes around a cell that contains {delimiter!r}."
            )
        by_key = dict(zip(keys, cells, strict=False))
        by_key.pop("", None)
        if "path" in by_key:  # The spaces inside a file's name are part of it.
            by_key["path"] = _unquoted(raw[keys.index("path")].strip()).strip()
        if "acts" in by_key:  # A line break inside the cell separates acts.
            by_key["acts"] = "|".join(map(clean, raw[keys.index("acts")].strip().splitlines()))
        rows.append(Row(place, by_key, row_lines))
    if not rows:
        raise SourceError(f"{path}: there are no rows under the header.")
    columns = {key: name for key, name in zip(keys, names, strict=True) if key}
    return Table(path, columns, rows, delimiter, keys, header_lines)


def _delimited(path: Path) -> tuple[Lines, str]:
    lines = io.StringIO(read_text(path, MAX_MEGABYTES)).readlines()
    start, delimiter = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)

    def placed() -> Lines:
        end = start
        try:
            for raw in reader:
                first, end = end, start + reader.line_num
                place = f"{path}, line {end}"
                is_open = raw and raw[-1].endswith("\n")
                if is_open and any(delimiter in cell and "\n" in cell.strip() for cell in raw):
                    raise SourceError(f"{place}: a quote is opened above this line and never closed.")
                yield place, range(first, end), raw
        except csv.Error as error:
            place = f"{path}, line {start + reader.line_num}"
            raise SourceError(f"{place}: {error}. Is a quote left open?") from None

    return placed(), delimiter


def _sheet(path: Path) -> tuple[Lines, str]:
    from earwise.data.sources import workbook  # It is slow to import.

    tables = {}
    for name, rows in workbook.sheets(path, MAX_MEGABYTES).items():
        if (
            start := next((n for n, row in enumerate(rows[:TITLE_ROWS]) if _is_header(row)), None)
        ) is not None:
            tables[name] = [
                (f"{path}, row {n + 1}", range(n, n + 1), rows[n]) for n in range(start, len(rows))
            ]
    if not tables:
        raise NoHeader(f"{path}: no sheet has a header with a 'path' or 'conversation' column.")
    if len(tables) > 1:
        raise SourceError(f"{path}: the sheets {some(tables)} all hold tables. Keep one, or hide the others.")
    return iter(*tables.values()), ""


def _is_header(cells: list[str]) -> bool:
    return any(fold(cleaned(cell)) in KEY_COLUMNS for cell in cells)


def _decimal_mark(number: str) -> str | None:
    """The decimal mark of a number, or None if it is absent or ambiguous, as in 12 and 1,200."""
    marks = re.findall("[.,]", number)
    if not marks or re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", number):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _unquoted(cell: str) -> str:
    cell = cell.replace("\u200b", "").replace("\ufeff", "")
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def cleaned(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _unquoted(cell)).split())


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:TITLE_ROWS]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if _is_header(cells):
                return index, delimiter
    first = some([line.strip()[:80] for line in lines if line.strip()][:1]) or "nothing"
    raise NoHeader(f"{path}: no header has a 'path' or 'conversation' column. The file starts with: {first}")
