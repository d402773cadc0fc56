"""A table whose cells can be changed in its file, while every other byte stays as it is."""

import codecs
import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from earwise.apps.stamps import stamp
from earwise.core import destinations
from earwise.core.errors import SourceError
from earwise.core.labels import fold
from earwise.data.sources import table
from earwise.data.sources.table import Row

READ_ATTEMPTS = 3


class TableFile:
    """One version of the file, with the edits made to it here. If `is_outdated`, open the file again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        for _ in range(READ_ATTEMPTS):
            self._stamp = stamp(path)
            self.table = table.read(path)
            if not self.table.delimiter:
                raise SourceError(
                    f"{path}: writing to a workbook would lose its formulas' values and its charts. "
                    "Save it as CSV (UTF-8), and label that."
                )
            self._lines = path.read_bytes().splitlines(keepends=True)
            if stamp(path) == self._stamp:
                break
        else:
            raise SourceError(f"{path} keeps changing while it is read. Try again when it is at rest.")
        delimiter = re.escape(self.table.delimiter.encode())
        # A cell as the csv module reads it. The file's byte order mark stays with the first.
        self._cell = re.compile(rb'(?:\xef\xbb\xbf)? *(?:"(?:[^"]|"")*")?[^%s\r\n]*' % delimiter)
        self._open_files = ExitStack()
        self._replaced: tuple[BinaryIO, int, list[bytes]] | None = None  # The file, its size and lines.

    @property
    def is_outdated(self) -> bool:
        self._recover_appended_rows()
        return stamp(self.path) != self._stamp

    def write(self, row: Row, cells: Mapping[str, str]) -> None:
        """Set cells by their columns' names, adding those that the table lacks. It returns once on disk."""
        changed = {name: cell for name, cell in cells.items() if cell != row[fold(name)]}
        if not changed:
            return
        lines, header = self._lines.copy(), self.table.header.copy()
        added = {fold(name): name for name in changed if fold(name) not in header}
        for column, name in added.items():
            self._add_column(lines, len(header), name)
            header.append(column)
        for name, cell in changed.items():
            self._set(lines, row.lines, header.index(fold(name)), cell)
        record = io.StringIO(lines[row.lines.start].decode(), newline="")
        read_back = next(csv.reader(record, delimiter=self.table.delimiter, skipinitialspace=True))
        if any(
            dict(zip(header, read_back, strict=False)).get(fold(name)) != table.as_text(cell)
            for name, cell in changed.items()
        ):
            raise SourceError(f"{row.place}: the label cannot be written, because a quote is left open.")
        self._save(lines)
        row.cells.update({fold(name): cell for name, cell in changed.items()})
        self.table.header[:] = header
        self.table.columns.update(added)

    def with_only(self, rows: Iterable[Row]) -> bytes:
        kept = [range(self.table.header_lines.stop), *(row.lines for row in rows)]
        return b"".join(self._lines[number] for numbers in kept for number in numbers)

    def _add_column(self, lines: list[bytes], position: int, name: str) -> None:
        """Tables that were joined end to end repeat their header, and it must stay the same."""
        header = lines[self.table.header_lines.start].removeprefix(codecs.BOM_UTF8).strip()
        for number in range(self.table.header_lines.stop, len(lines)):
            if lines[number].removeprefix(codecs.BOM_UTF8).strip() == header:
                self._set(lines, range(number, number + 1), position, name)
        self._set(lines, self.table.header_lines, position, name)
        for row in self.table.rows:
            self._set(lines, row.lines, position, "")

    def _set(self, lines: list[bytes], numbers: range, position: int, text: str) -> None:
        """A row's first line takes all of it, so that the rows below keep their numbers."""
        record, delimiter = b"".join(lines[numbers.start : numbers.stop]), self.table.delimiter.encode()
        cells, end = [], -1
        while end < 0 or record.startswith(delimiter, end):
            match = self._cell.match(record, end + 1)
            assert match
            cells.append(match[0])
            end = match.end()
        cells += [b""] * (position + 1 - len(cells))
        cells[position] = self._encoded(text) if text else b""
        lines[numbers.start : numbers.stop] = [
            delimiter.join(cells) + record[end:],
            *[b""] * len(numbers[1:]),
        ]

    def _encoded(self, text: str) -> bytes:
        csv.writer(cell := io.StringIO(), delimiter=self.table.delimiter).writerow([table.as_text(text)])
        return cell.getvalue().removesuffix("\r\n").encode()

    def _save(self, lines: list[bytes]) -> None:
        target, content = self.path.resolve(), b"".join(lines)
        self.close()
        try:
            status = target.stat()
            old = self._open_files.enter_context(target.open("r+b"))  # Renaming would pass over read-only.
            if sys.platform == "win32":  # It cannot replace a file that is open.
                old.close()
            destinations.replace_file(target, content)
        except OSError as error:
            raise SourceError(
                f"The label is not saved, because {self.path} cannot be written: {error.strerror}. "
                "If a spreadsheet has it open, close that, and give the label again."
            ) from None
        if sys.platform != "win32":
            with suppress(PermissionError):  # A server that runs as another user must still add its rows.
                os.chown(target, status.st_uid, status.st_gid)
            self._replaced = old, self._stamp.size, self._lines
        # A row that was appended just now makes the size differ.
        self._stamp, self._lines = stamp(target)._replace(size=len(content)), lines
        self._recover_appended_rows()

    def _recover_appended_rows(self) -> None:
        """A server that keeps clips may have opened the old file, to append to it, before it was replaced."""
        if not self._replaced:
            return
        old, size, lines = self._replaced
        if os.fstat(old.fileno()).st_size > size:
            old.seek(0)
            if (content := old.read()).startswith(b"".join(lines)):
                with self.path.open("ab") as file:
                    file.write(content[size:])
            self._replaced = old, len(content), [content]

    def close(self) -> None:
        self._recover_appended_rows()
        self._replaced = None
        self._open_files.close()
