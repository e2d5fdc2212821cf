"""Splits delimited text into columns, a piece at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from moindre.core.errors import DataError, counted, suggestion
from moindre.data.reading import patterns
from moindre.data.reading.cells import CellReader
from moindre.data.reading.footers import footer_note, is_empty, without_footer
from moindre.data.reading.layout import Record, find_layout
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.separators import NO_SEPARATOR, find_separator

_HEAD_ROWS, _FEWEST_HEAD_ROWS, _HEAD_CHARACTERS = 200, 12, 100_000
_LONGEST_CELL = 2**24


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline="")


class Delimited:
    """The layout is found in the first piece. Every piece is UTF-8, and ends with a whole row."""

    def __init__(self, first: bytes, options: ReadOptions, file: str, notes: list[str]) -> None:
        self._options, self._file, self._notes, self._lines_read = options, file, notes, 0
        head, size = [], 0
        for line in islice(_lines(first), _HEAD_ROWS + (options.header or 0)):
            head.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(head) >= _FEWEST_HEAD_ROWS + (options.header or 0):
                break
        if not "".join(head).strip():
            raise DataError(f"{file} is empty.")
        if "".join(head[:4]).count("\0") > 2:
            raise DataError(f"{file} is not a table: it must be delimited text, a workbook or Parquet.")
        self._sep, self._block = options.sep or find_separator(head), min(max(2**20, 256 * max(map(len, head))), 2**30)
        if not (records := [each for each in self._records(head) if any(each.cells) and not _is_markup(each.cells)]):
            raise DataError(f"{file} is empty.")
        self.layout = find_layout(records, options, file)
        notes += self.layout.notes
        for name in set(options.text) - set(self.layout.names):
            raise DataError(f"{file} has no column {name!r} to read as text.{suggestion(name, self.layout.names)}")
        self.cells = CellReader(options, self.layout.decimal, self._sep, file, notes)
        # Arrow knows neither runs of spaces, nor a quote that follows a space.
        self._is_loose = self._sep == " " or any(re.search(f'{re.escape(self._sep)} +"', line) for line in head)
        self._skipped = len("".join(head[: self.layout.first_line - 1]).encode())

    def _records(self, lines: Any, before: int = 0) -> Iterator[Record]:
        if self._sep == " ":
            lines = (_unescaped(line.strip().removeprefix("# ")) + "\n" for line in lines)
        reader, ended = csv.reader(lines, delimiter=self._sep, skipinitialspace=True), 0
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        try:
            for row in reader:
                yield Record(before + ended + 1, [cell.strip() for cell in row])
                ended = reader.line_num
        except csv.Error as error:
            raise DataError(
                f"Cannot read line {before + ended + 1} of {self._file}: {error}. Look for a stray quote."
            ) from None

    def split(self, piece: bytes, is_last: bool) -> Any:
        """An Arrow table with a column per field. Its text has yet to go through `cells`."""
        body, before = pa.py_buffer(piece).slice(self._skipped), self._lines_read or self.layout.first_line - 1
        table, has_quotes = None, piece.find(b'"') >= 0
        try:
            table = None if self._is_loose else self._parsed(body, self._sep, has_quotes)
        except pa.ArrowInvalid:
            self._is_loose = self._is_loose or not body.size
        if table is None:
            table = self._parsed(self._regular(body.to_pybytes(), before, is_last), ",", True)
        if any(map(pa.types.is_binary, table.schema.types)):
            raise UnicodeError
        if has_quotes and not self._options.multiline:
            self._check_quotes(table)
        self._skipped, self._lines_read = 0, self._lines_read + (0 if is_last else piece.count(b"\n"))
        if not self._options.keeps_empty_rows and (empty := is_empty(table.columns)).any():
            table = table.filter(pa.array(~empty))
        if not is_last or self._options.keeps_empty_rows or self._options.keep_footer:
            return table
        return without_footer(table, self._file, self._notes, is_whole=not self._lines_read)

    def _parsed(self, body: Any, sep: str, has_quotes: bool) -> Any:
        names, options = self.layout.names, self._options
        fields = list(map(str, range(len(names))))
        if not len(body):
            return pa.table(dict.fromkeys(fields, pa.array([], pa.float64())))
        is_open = self._sep == ";" and self.layout.decimal is None
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=fields, block_size=self._block),
            arrow_csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes, ignore_empty_lines=len(names) > 1),
            arrow_csv.ConvertOptions(
                column_types={
                    at: pa.string()
                    for at, name in zip(fields, names)
                    if options.is_text(name) or int(at) in self.layout.codes
                },
                null_values=[*patterns.MISSING, *options.na],
                true_values=["TRUE", "True", "true"],
                false_values=["FALSE", "False", "false"],
                strings_can_be_null=True,
                # Where the mark is in doubt, only whole numbers are left to Arrow.
                decimal_point=NO_SEPARATOR if is_open else self.layout.decimal or ".",
            ),
        )

    def _regular(self, body: bytes, before: int, is_last: bool) -> bytes:
        """The same rows, each with a cell for every column."""
        width, ragged, text = len(self.layout.names), self._options.ragged, io.StringIO()
        needed = max((at + 1 for at, name in enumerate(self.layout.names) if name), default=1)
        writer, footer = csv.writer(text), []
        for record in self._records(_lines(body), before):
            cells = record.cells
            if (len(cells) < 2 <= width and not any(cells)) or _is_markup(cells):
                continue
            is_short, is_long = len(cells) < needed and any(cells), any(cells[width:])
            if (
                is_short
                and is_last
                and not self._options.keep_footer
                and not any(cells[1:])
                and not patterns.is_value(cells[0])
            ):
                footer.append(record)
            elif (footer or is_short or is_long) and (ragged is None or (is_long and ragged == "fill")):
                raise self._ragged(record if ragged or not footer else footer[0], needed)
            elif ragged == "skip" and (is_short or is_long):
                self.cells.note(f"Skipped the rows of {self._file} that have too few or too many cells.")
            else:
                waiting = [each.cells for each in footer] if ragged == "fill" else []
                writer.writerows((each + [""] * width)[:width] for each in (*waiting, cells))
                footer.clear()
        if footer:
            self.cells.note(footer_note(len(footer), self._file, footer[0].cells[0]))
        return text.getvalue().encode()

    def _ragged(self, record: Record, width: int) -> DataError:
        shown = self._sep.join(record.cells)[:80]
        remedy = f"{option('ragged', 'fill')} to take the absent cells as missing, or " * (len(record.cells) < width)
        return DataError(
            f"Line {record.line} of {self._file} has {counted(len(record.cells), 'cell')}, but the table has "
            f"{counted(width, 'column')}: {shown!r}. Correct it, or give {remedy}{option('ragged', 'skip')} "
            f"to leave such rows out. If {self._sep!r} is not the separator, give sep (--sep)."
        )

    def _check_quotes(self, table: Any) -> None:
        """A stray quote swallows the rows below it. Its cell then has a row's separators between line ends, or ends
        where the file does, or ends in one row at the very column where it began in another."""
        fields, sep = table.num_columns, self._sep
        for at, (name, column) in enumerate(zip(self.layout.names, table.columns)):
            if not pa.types.is_string(column.type) or fields < 2:
                continue
            for cell in column.filter(pc.match_substring(column, "\n")).slice(0, 10_000).to_pylist():
                # Prose puts a space after its commas, and rows do not.
                first, *middle, last = (len(re.findall(f"{re.escape(sep)}(?! )", line)) for line in cell.split("\n"))
                is_rows = first == fields - 1 - at and all(count == fields - 1 for count in middle)
                if is_rows and (last == at or (cell.endswith("\n") and middle)):
                    raise DataError(
                        f"A stray quote in column {name!r} of {self._file} seems to swallow rows, from {cell[:60]!r}. "
                        "Correct it; or if that is one cell, give multiline=True (--multiline)."
                    )


def _unescaped(line: str) -> str:
    """R's write.table puts a backslash before a quote within a cell."""
    return re.sub(r'\\"(?!$)', '""', line)


def _is_markup(cells: list[str]) -> bool:
    """A code fence, or the line that tells Excel the separator."""
    return (
        bool(cells)
        and not any(cells[1:])
        and (cells[0].startswith("```") or cells[0].lower() in ("sep=", "sep=,", "sep=;"))
    )
