"""The cells of an Excel workbook, as the text that they show."""

import re
import warnings
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import openpyxl

from earwise.core.errors import SourceError
from earwise.core.labels import plain


def sheets(path: Path, max_megabytes: int) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not hidden."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles.
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > max_megabytes * 1e6:
                raise SourceError(f"{path}: unpacked, it is over the limit of {max_megabytes} MB.")
            book, found = openpyxl.load_workbook(file, read_only=True, data_only=True), {}
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state them wrongly.
                found[sheet.title] = [list(map(_text, row)) for row in sheet.iter_rows()]
            return found
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise SourceError(
            f"{path}: it cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        ) from None


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        return str(plain(value.total_seconds()))
    if not isinstance(value, int | float):
        return str(value)
    if re.fullmatch("00+", cell.number_format):  # 7, shown as 007
        return str(plain(value)).zfill(len(cell.number_format))
    return f"{100 * value:.15g}%" if cell.number_format.endswith("%") else f"{value:.15g}"
