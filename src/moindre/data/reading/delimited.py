"""Splits delimited text into columns, a piece at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from moindre.core.errors import DataError, counted, suggestion
from moindre.data.reading import patterns
from moindre.data.reading.cells import CellReader
from moindre.data.reading.layout import Record, find_layout
from moindre.data.reading.options import ReadOptions, option

_HEAD_ROWS, _FEWEST_HEAD_ROWS, _HEAD_CHARACTERS = 200, 12, 100_000
_SNIFFED_ROWS, _SNIFFED_CHARACTERS = 30, 300
_LONGEST_CELL = 2**24
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"|\x00')
_NO_SEPARATOR = "\x1f"
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|somme|(ins)?gesamt|totale)\b:?", re.IGNORECASE)


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline="")


def _separator(head: list[str]) -> str:
    if declared := _DECLARED_SEPARATOR.match(head[0]):
        return declared[1]
    lines = [line.strip(" ") for line in _QUOTED.sub("q", "".join(head)).splitlines() if line.strip()]
    # Titles would mislead, so of a longer head only the end counts.
    sample = [line[:_SNIFFED_CHARACTERS] for line in lines[-_SNIFFED_ROWS:]]
    present = [each for each in ",;\t|" if 2 * sum(each in line for line in sample) >= len(sample)]
    if len(present) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(sample), delimiters=present)
        present = [dialect.delimiter] if dialect and dialect.delimiter else present[-1:]
    # A comma that the first line lacks may be a decimal mark.
    if present and (present[0] != "," or "," in lines[0]):
        return present[0]
    if len(sample) > 1 and all(map(patterns.is_value, sample[1:])):
        return _NO_SEPARATOR
    widths = [len(line.split()) for line in lines]
    if len(set(widths[1:])) == 1 and 1 < widths[0] in (widths[1], widths[1] - 1):
        return " "
    return present[0] if present else _NO_SEPARATOR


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
        self._sep, self._block = options.sep or _separator(head), min(max(2**20, 256 * max(map(len, head))), 2**30)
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
            lines = (line.strip() + "\n" for line in lines)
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
        if has_quotes:
            self._check_quotes(table)
        self._skipped, self._lines_read = 0, self._lines_read + (0 if is_last else piece.count(b"\n"))
        if not self._options.keeps_empty_rows and (empty := is_empty(table.columns)).any():
            table = table.filter(~empty)
        return self._without_footer(table) if is_last else table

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
                column_types={at: pa.string() for at, name in zip(fields, names) if options.is_text(name)},
                null_values=[*patterns.MISSING, *options.na],
                true_values=["TRUE", "True", "true"],
                false_values=["FALSE", "False", "false"],
                strings_can_be_null=True,
                # Where the mark is in doubt, only whole numbers are left to Arrow.
                decimal_point=_NO_SEPARATOR if is_open else self.layout.decimal or ".",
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
            if is_short and is_last and not any(cells[1:]) and not patterns.is_value(cells[0]):
                footer.append(record)
            elif (footer or is_short or is_long) and (ragged is None or (is_long and ragged == "fill")):
                raise self._ragged(record if ragged or not footer else footer[0], needed)
            elif ragged == "skip" and (is_short or is_long):
                self._note(f"Skipped the rows of {self._file} that have too few or too many cells.")
            else:
                waiting = [each.cells for each in footer] if ragged == "fill" else []
                writer.writerows((each + [""] * width)[:width] for each in (*waiting, cells))
                footer.clear()
        if footer:
            self._note_footer(len(footer), footer[0].cells[0])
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
        """A quote that is never closed swallows the rows below it."""
        fields = table.num_columns
        row = f"[\r\n][^\r\n]*(?:\\x{{{ord(self._sep):x}}}[^\r\n]*){{{min(fields - 1, 500)}}}[\r\n]"
        for name, column in zip(self.layout.names, table.columns):
            if (
                pa.types.is_string(column.type)
                and pc.any(pc.match_substring(column, self._sep if fields > 1 else "\n")).as_py()
            ):
                swallowed = column.filter(pc.match_substring_regex(column, row))
                if len(swallowed) and (
                    fields > 3 or swallowed[0].as_py().endswith("\n") or swallowed[0].as_py().count("\n") > 5
                ):
                    cell = swallowed[0].as_py()[:60]
                    raise DataError(
                        f"A stray quote in column {name!r} of {self._file} swallows the rows after {cell!r}."
                    )

    def _without_footer(self, table: Any) -> Any:
        """Footnotes fill only the first column. A row of totals says so, or shows it by its sums."""
        tail = table.slice(max(table.num_rows - 50, 0))
        count, first = table.num_rows, tail.column(0).to_pylist()
        if table.num_columns > 1 and (self.layout.starts_with_values or not self._options.keeps_empty_rows):
            for cell, is_alone in zip(reversed(first), is_empty(tail.columns[1:])[::-1]):
                if not is_alone or not isinstance(cell, str) or patterns.is_value(cell.strip()) or count == 1:
                    break
                count -= 1
            if count < table.num_rows:
                self._note_footer(table.num_rows - count, table.column(0)[count].as_py())
        if count > (0 if self._lines_read else 2) and _ends_with_totals(table.slice(0, count)):
            self._note(f"Left out the last row of {self._file}, which holds totals.")
            count -= 1
        return table.slice(0, count)

    def _note_footer(self, count: int, first: str) -> None:
        self._note(f"Skipped {counted(count, 'row')} below the data in {self._file}, from {first[:40]!r}.")

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)


def _is_markup(cells: list[str]) -> bool:
    """A code fence, or the line that tells Excel the separator."""
    return (
        bool(cells)
        and not any(cells[1:])
        and (cells[0].startswith("```") or cells[0].lower() in ("sep=", "sep=,", "sep=;"))
    )


def is_empty(columns: list[Any]) -> Any:
    """For each row, whether all these columns are blank."""
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in sorted(columns, key=lambda column: (pa.types.is_string(column.type), column.null_count)):
        is_text = pa.types.is_string(column.type)
        if not (is_text or column.null_count) or not empty.any():
            return np.zeros(len(column), dtype=bool)
        empty &= np.asarray(pc.utf8_is_space(column).fill_null(True) if is_text else column.is_null())
    return empty


def _ends_with_totals(table: Any) -> bool:
    last = table.num_rows - 1
    for column in table.columns[:3]:
        if isinstance(cell := column[last].as_py(), str) and _TOTAL.fullmatch(cell.strip()):
            return pc.index(column, cell).as_py() == last  # type: ignore[no-any-return]
    count = 0
    for column in table.columns:
        if (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)) and (total := column[last].as_py()):
            if abs((pc.sum(column.slice(0, last)).as_py() or 0) - total) > 1e-6 * abs(total):
                return False
            count += 1
    return count > 1 and last > 3
