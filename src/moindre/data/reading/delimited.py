"""Splits delimited text into columns, a piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from moindre.core.errors import DataError, suggestion
from moindre.data.reading import patterns
from moindre.data.reading.cells import CellReader
from moindre.data.reading.codes import may_hide_codes
from moindre.data.reading.footers import is_empty, without_footer
from moindre.data.reading.irregular import IrregularRows
from moindre.data.reading.layout import find_layout
from moindre.data.reading.matching import blanked, chunk_bytes, matches
from moindre.data.reading.options import ReadOptions
from moindre.data.reading.piece import Piece
from moindre.data.reading.records import lines_of, records_of
from moindre.data.reading.separators import NO_SEPARATOR, find_separator

_HEAD_ROWS, _FEWEST_HEAD_ROWS, _HEAD_CHARACTERS = 200, 12, 100_000
_MOST_TOP_COMMENTS = 5_000
_COUNTED_BYTES = 2**18  # at a time, to stay in the cache


class _Body(NamedTuple):
    """Rows that Arrow can parse."""

    text: Any
    sep: str
    has_quotes: bool


def delimited_pieces(
    texts: Iterable[tuple[bytes, bool]],
    options: ReadOptions,
    file: str,
    notes: list[str],
    on_bytes: Callable[[int], None] | None = None,
) -> Iterator[Piece]:
    """`texts` are UTF-8, each of whole rows, and say whether they are the last."""
    reader = None
    for text, is_last in texts:
        reader = reader or _Delimited(text, options, file, notes)
        yield reader.piece(text, is_last)
        if on_bytes is not None:
            on_bytes(len(text))


def _head_lines(text: bytes, n_above: int) -> list[str]:
    """Enough lines to judge, besides `n_above` and any comments."""
    lines = lines_of(text)
    head = list(islice(lines, n_above))
    n_rows = size = 0
    for line in lines:
        head.append(line)
        if not line.startswith("#") or len(head) > _MOST_TOP_COMMENTS:
            n_rows += 1
            size += len(line)
        if n_rows >= _HEAD_ROWS or (size > _HEAD_CHARACTERS and n_rows >= _FEWEST_HEAD_ROWS):
            break
    return head


def _count_lines(text: Any) -> int:
    values = np.frombuffer(text, np.uint8)[:-1]
    blocks = np.array_split(values, len(values) // _COUNTED_BYTES + 1)
    return 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


class _Delimited:
    """The layout is found in the first piece."""

    def __init__(self, first: bytes, options: ReadOptions, file: str, notes: list[str]) -> None:
        self._options = options
        self._file = file
        self._notes = notes
        self._lines_read = 0
        self._rows_read = 0
        self._fields: list[int] = []
        head = _head_lines(first, options.header or 0)
        if not "".join(head).strip():
            raise DataError(f"{file} is empty.")
        if "".join(head[:4]).count("\0") > 2:
            raise DataError(f"{file} is not a table in a format that moindre reads, such as CSV, Excel or Parquet.")
        if 2 * sum(line.startswith('{"') for line in head) > len(head):
            raise DataError(f"{file} looks like JSON Lines, but its first line is no object. Remove what is not JSON.")
        self._sep = options.sep or find_separator(head)
        self._block = min(max(2**20, 256 * max(map(len, head))), 2**30)
        self._layout = find_layout(list(records_of(head, self._sep, file)), options, file)
        notes += self._layout.notes
        for name in set(options.text) - set(self._layout.names):
            raise DataError(f"{file} has no column {name!r} to read as text.{suggestion(name, self._layout.names)}")
        self._cells = CellReader(options, self._layout.decimal, self._sep, file, notes)
        self._irregular = IrregularRows(self._layout, options, self._sep, file)
        # Arrow knows neither runs of spaces, nor a quote that follows a space.
        self._is_loose = self._sep == " " or any(re.search(f'{re.escape(self._sep)} +"', line) for line in head)
        self._skipped = len("".join(head[: self._layout.first_line - 1]).encode())

    def piece(self, text: bytes, is_last: bool) -> Piece:
        table = self._split(text, is_last)
        given = self._layout.names
        fields = self._used_fields(table)
        # R and pandas write the row labels as an unnamed first column.
        has_labels = len(fields) > 1 and not given[fields[0]] and bool(given[fields[1]])
        labels = [(None, table.column(fields.pop(0)))] if has_labels else []
        names = [given[at] or f"V{at + 1}" for at in fields]
        first_row = self._rows_read
        self._rows_read += table.num_rows
        return Piece(
            names=names,
            n_rows=table.num_rows,
            column=lambda at: self._cells.typed(names[at], table.column(fields[at]), first_row),
            file=self._file,
            notes=self._notes,
            labels=labels,
            first_row=first_row,
            units=self._options.settled.units,
        )

    def _used_fields(self, table: Any) -> list[int]:
        """Those with a name, or with a value in the first piece."""
        names = self._layout.names
        used = [at for at, column in enumerate(table.columns) if names[at] or not is_empty([column]).all()]
        self._fields = self._fields or used
        for at in set(used).difference(self._fields):
            self._cells.note(f"Left out column {at + 1} of {self._file}, which has no name.")
        return list(self._fields)

    def _split(self, piece: bytes, is_last: bool) -> Any:
        """An Arrow table with a column per field. Its text has yet to go through the `CellReader`."""
        is_first = not self._lines_read
        body, table = self._rows_of(piece, is_last)
        if any(map(pa.types.is_binary, table.schema.types)):
            raise UnicodeError
        if is_first and self._cells.numbers.decimal is None and (mark := self._decimal_shown(table, body)):
            self._cells.numbers.decimal = mark
            table = self._parsed(body)
        table = self._with_labels(table, body)
        if body.has_quotes and not self._options.multiline:
            self._check_quotes(table)
        self._skipped = 0
        self._lines_read += 0 if is_last else piece.count(b"\n")
        if not self._options.keeps_empty_rows and is_empty(table.columns).any():
            # A row that says NA is a row.
            table = table.filter(pa.array(~is_empty(self._as_written(body).columns)))
        if is_last:
            self._notes += self._irregular.notes()
        if not (is_last or self._irregular.is_over) or self._options.keeps_empty_rows or self._options.keep_footer:
            return table
        return without_footer(table, self._cells.numbers.decimal, self._file, self._notes, is_whole=is_first)

    def _rows_of(self, piece: bytes, is_last: bool) -> tuple[_Body, Any]:
        body = _Body(pa.py_buffer(piece).slice(self._skipped), self._sep, piece.find(b'"', self._skipped) >= 0)
        if not self._is_loose and not self._irregular.is_over:
            try:
                table = self._parsed(body)
                if not self._irregular.may_be_among(table, piece, self._skipped):
                    return body, table
            except pa.ArrowInvalid:
                pass
        before = self._lines_read or self._layout.first_line - 1
        records = records_of(lines_of(body.text), self._sep, self._file, before)
        body = _Body(self._irregular.rewritten(records, is_last), ",", body.has_quotes or self._sep != ",")
        return body, self._parsed(body)

    def _parsed(self, body: _Body) -> Any:
        names, options = self._layout.names, self._options
        texts = [
            at
            for at, name in enumerate(names)
            if self._cells.is_text(name) or self._cells.holds_codes(name) or at in self._layout.labelled
        ]
        # Arrow has one list of marks for all the columns.
        is_alike = all(options.missing_marks(names[at]) == options.missing_marks() for at in texts)
        decimal = self._cells.numbers.decimal
        table = self._by_arrow(
            body,
            column_types=dict.fromkeys(map(str, texts), pa.string()),
            null_values=list(options.missing_marks()),
            true_values=["TRUE", "True", "true"],
            false_values=["FALSE", "False", "false"],
            strings_can_be_null=is_alike,
            # Where the mark is in doubt, only whole numbers are left to Arrow.
            decimal_point=decimal or (NO_SEPARATOR if self._sep == ";" else "."),
        )
        if is_alike:
            return table
        columns = [
            blanked(column, options.missing_marks(name)) if pa.types.is_string(column.type) else column
            for name, column in zip(names, table.columns)
        ]
        return pa.table(columns, table.column_names)

    def _as_written(self, body: _Body, fields: list[int] | None = None) -> Any:
        """Those fields, or all, as text that is missing only where it is empty."""
        chosen = list(map(str, fields or range(len(self._layout.names))))
        types = dict.fromkeys(chosen, pa.string())
        return self._by_arrow(
            body, include_columns=chosen, column_types=types, null_values=[""], strings_can_be_null=True
        )

    def _by_arrow(self, body: _Body, **conversion: Any) -> Any:
        fields = list(map(str, range(len(self._layout.names))))
        if not len(body.text):
            return pa.table(dict.fromkeys(fields, pa.array([], pa.float64())))

        def parse(may_span_lines: bool) -> Any:
            return arrow_csv.read_csv(
                pa.BufferReader(body.text),
                arrow_csv.ReadOptions(column_names=fields, block_size=self._block),
                arrow_csv.ParseOptions(
                    delimiter=body.sep, newlines_in_values=may_span_lines, ignore_empty_lines=len(fields) > 1
                ),
                arrow_csv.ConvertOptions(**conversion),
            )

        # To allow for cells that span lines takes a third longer. With a row for each line, there were none.
        if body.has_quotes and not any("\n" in cell for row in self._layout.first_rows for cell in row.cells):
            with suppress(pa.ArrowInvalid):
                if (table := parse(may_span_lines=False)).num_rows == _count_lines(body.text):
                    return table
        return parse(may_span_lines=body.has_quotes)

    def _decimal_shown(self, table: Any, body: _Body) -> str | None:
        """The mark that the other rows show, where the first show none."""
        if body.sep == "," and not body.has_quotes:
            return None
        texts = [column for column in table.columns if pa.types.is_string(column.type)]
        marked = [column.filter(pc.match_substring_regex(column, "^[^A-Za-z]*[0-9][.,][0-9]")) for column in texts]
        shown = (cell.strip() for each in marked for cell in pc.unique(each)[:_HEAD_CHARACTERS].to_pylist())
        return patterns.decimal_mark(shown)

    def _with_labels(self, table: Any, body: _Body) -> Any:
        """Turns back into text the times of day, and each column of numbers that has a code in some row."""
        times = [at for at, kind in enumerate(table.schema.types) if pa.types.is_time(kind)]
        if fields := times + may_hide_codes(table, body.text, body.sep, self._layout.labelled):
            for at, written in zip(fields, self._as_written(body, fields).columns):
                if at in times or matches(pc.utf8_trim_whitespace(pc.unique(written)), patterns.CODE).any():
                    table = table.set_column(at, str(at), blanked(written, self._options.missing_marks()))
        return table

    def _check_quotes(self, table: Any) -> None:
        """A stray quote swallows the rows below it. Its cell then has a row's separators between line ends, or ends
        where the file does, or ends in one row at the very column where it began in another."""
        fields, sep = table.num_columns, self._sep
        for at, (name, column) in enumerate(zip(self._layout.names, table.columns)):
            if not pa.types.is_string(column.type) or fields < 2:
                continue
            if not any(ord("\n") in content for content, _ in chunk_bytes(column)):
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
