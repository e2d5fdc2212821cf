"""Rewrites rows that Arrow cannot parse, or that are not all data, as plain comma-separated ones."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.errors import DataError, Doubt, counted
from moindre.data.reading import patterns
from moindre.data.reading.footers import is_empty
from moindre.data.reading.layout import Layout
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.records import Record
from moindre.data.reading.stacking import numbered
from moindre.data.reading.totals import KEEP

_MOST_HASHED_ROWS = 1_000
_FIRST_LINES_BYTES = 2**16


class IrregularRows:
    """Of one file, piece by piece. It counts what it leaves out."""

    def __init__(self, layout: Layout, options: ReadOptions, sep: str, file: str) -> None:
        self._layout = layout
        self._options = options
        self._sep = sep
        self._file = file
        self._width = len(layout.names)
        self._needed = max((at + 1 for at, name in enumerate(layout.names) if name), default=1)
        self._comments = _LeftOut()
        self._headers = _LeftOut()
        self._ragged = _LeftOut()
        self._footer = _LeftOut()
        self._below = _LeftOut()
        self._next_header: Record | None = None

    @property
    def is_over(self) -> bool:
        """Whether another table has begun."""
        return self._below.count > 0

    def may_be_among(self, table: Any, piece: bytes, start: int) -> bool:
        """Whether rows that Arrow has parsed could include comments or a header. Those leave text among the values."""
        first = table.column(0)
        if pa.types.is_string(first.type) and piece.find(b"#", start) >= 0:
            hashed = table.filter(pc.starts_with(first, "#"))[:_MOST_HASHED_ROWS].to_pylist()
            rows = (["" if cell is None else str(cell).strip() for cell in row.values()] for row in hashed)
            if any(map(self._layout.shape.is_comment, rows)):
                return True
        if not (fields := self._fields_with_words(table)):
            return False
        if any(pc.any(pc.equal(table.column(at), self._layout.names[at])).as_py() for at in fields):
            return True
        line_end = b"\r\n" if piece.find(b"\r\n", 0, _FIRST_LINES_BYTES) >= 0 else b"\n"
        has_empty_line = 0 <= piece.find(b"\n" + line_end, start) < len(piece) - 2 * len(line_end)
        return has_empty_line or (self._width > 1 and bool(is_empty(table.columns[1:]).any()))

    def _fields_with_words(self, table: Any) -> list[int]:
        """Those where a header among the rows would show. With no values, or years for names, that is the first."""
        header = self._layout.header
        fields = [at for at in self._layout.shape.value_columns if at < self._width]
        if header is not None and (not fields or any(map(patterns.is_value, header.cells))):
            fields.append(0)
        return [at for at in fields if _may_have_words(table.column(at))]

    def rewritten(self, records: Iterable[Record], is_last: bool) -> bytes:
        """The rows of data, each with a cell for every column."""
        text = io.StringIO()
        rows = self._even(self._of_this_table(records), is_last)
        csv.writer(text).writerows((cells + [""] * self._width)[: self._width] for cells in rows)
        return text.getvalue().encode()

    def _of_this_table(self, records: Iterable[Record]) -> Iterator[Record]:
        header = self._layout.header
        for number, record in numbered(self._uncommented(records), header):
            if (number and not self._options.keep_footer) or self.is_over:
                if any(record.cells):
                    self._below.add(record)
                if self._next_header is None and record.n_filled > 1:
                    self._next_header = record
            elif header is not None and self._width > 1 and record.cells == header.cells:
                self._headers.add(record)
            else:
                yield record

    def _uncommented(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if self._layout.shape.is_comment(record.cells):
                self._comments.add(record)
            else:
                yield record

    def _is_short(self, cells: list[str]) -> bool:
        return len(cells) < self._needed and any(cells)

    def _is_long(self, cells: list[str]) -> bool:
        return any(cells[self._width :])

    def _even(self, records: Iterable[Record], is_last: bool) -> Iterator[list[str]]:
        lone: list[Record] = []  # words on lines of their own, which are footnotes unless a row follows
        for record in records:
            cells = record.cells
            if len(cells) < 2 <= self._width and not any(cells):
                continue
            is_lone = self._is_short(cells) and not any(cells[1:]) and not patterns.is_value(cells[0])
            if (is_lone or (lone and not any(cells))) and not self._options.keep_footer:
                lone.append(record)
                continue
            yield from self._mended([*lone, record])
            lone.clear()
        if is_last or self.is_over:
            for record in filter(lambda each: any(each.cells), lone):
                self._footer.add(record)
        else:
            yield from self._mended(lone)

    def _mended(self, records: list[Record]) -> Iterator[list[str]]:
        ragged = self._options.ragged
        for record in records:
            if not self._is_long(record.cells) and (ragged == "fill" or not self._is_short(record.cells)):
                yield record.cells
            elif ragged == "skip" and any(map(self._fits, self._layout.first_rows)):
                self._ragged.add(record)
            else:
                raise self._uneven(record)

    def _fits(self, record: Record) -> bool:
        return not self._is_short(record.cells) and not self._is_long(record.cells)

    def _uneven(self, record: Record) -> DataError:
        """It advises only what would keep most of the first rows."""
        rows = self._layout.first_rows
        n_long = sum(self._is_long(each.cells) for each in rows)
        remedies = []
        if self._is_short(record.cells) and not n_long:
            remedies.append(f"{option('ragged', 'fill')} to take the absent cells as missing")
        if 2 * sum(map(self._fits, rows)) >= len(rows):
            remedies.append(f"{option('ragged', 'skip')} to leave such rows out")
        elif 2 * n_long > len(rows) and self._layout.header is not None:
            remedies.append(f"{option('header', 0)} to do without the header, which lacks some names")
        return DataError(
            f"Line {record.line} of {self._file} has {counted(len(record.cells), 'cell')}, but the table has "
            f"{counted(self._needed, 'column')}: {self._sep.join(record.cells)[:80]!r}. "
            f"{', or give '.join(['Correct it', *remedies])}. If {self._sep!r} is not the separator, give sep (--sep)."
        )

    def notes(self) -> list[str]:
        """Once the last piece is read."""
        reasons = [
            (self._comments, "as comments."),
            (self._headers, "as the header again."),
            (self._ragged, "for having too few or too many cells."),
            (self._footer, f"as footnotes. {KEEP}"),
        ]
        notes = [rows.note(self._file, reason) for rows, reason in reasons if rows.first]
        return [*notes, self._note_on_next_table()] if self.is_over else notes

    def _note_on_next_table(self) -> str:
        header, following = self._layout.header, self._next_header
        advice = "" if following is None else f" To read that, give {option('header', following.line)}."
        note = self._below.note(self._file, f"as another table.{advice}")
        if header is None or following is None or following is not self._below.first:
            return note
        # With no title, the same names may start the next page, and a single word over values may be a remark.
        is_one_word = len(following.cells) == self._width == 2 and self._layout.shape.value_columns == [1]
        return Doubt(f"{note} {KEEP}") if following.cells == header.cells or is_one_word else note


def _may_have_words(column: Any) -> bool:
    """Far quicker than a pattern."""
    if not pa.types.is_string(column.type):
        return False
    has_letters = not pc.ascii_lower(column).equals(pc.ascii_upper(column))
    return has_letters or not pc.all(pc.string_is_ascii(column)).as_py()


class _LeftOut:
    def __init__(self) -> None:
        self.count = 0
        self.first: Record | None = None

    def add(self, record: Record) -> None:
        self.count += 1
        self.first = self.first or record

    def note(self, file: str, reason: str) -> str:
        assert self.first is not None
        start = f"{self.first.opening!r} in line {self.first.line}"
        return f"Skipped {counted(self.count, 'row')} of {file}, from {start}, {reason}"
