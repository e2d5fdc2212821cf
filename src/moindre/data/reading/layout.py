"""Finds the header and the first row of data, from the top of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from moindre.core.errors import DataError, counted
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.patterns import CODE, MISSING, MISSING_AMONG_VALUES, decimal_mark, is_value, marks_of

_MOST_JUDGED_COLUMNS = 300
_CODE = re.compile(CODE)
_UNNAMED = re.compile(r"Unnamed: \d+")


class Record(NamedTuple):
    """A row of the file that is not blank. Lines count from one."""

    line: int
    cells: list[str]


class Layout(NamedTuple):
    names: list[str]  # one per field; empty where it has none
    first_line: int  # of the data
    decimal: str | None
    codes: set[int]  # the fields whose digits are labels, as 02134 and 0x1A are
    notes: list[str]


class _Shape(NamedTuple):
    """How many of a record's cells are filled, and how many are values and words in the columns of values."""

    filled: int
    values: int
    words: int


def find_layout(records: Sequence[Record], options: ReadOptions, file: str) -> Layout:
    head = _Head(records, options)
    header = head.guess_header(file) if options.header is None else head.given_header(options.header, file)
    start = head.first_row() if header is None else header + 1
    while options.header and start < len(records) - 1 and head.is_units(start):
        start += 1
    body, notes = records[start:], []
    width = Counter(len(record.cells) for record in body).most_common(1)[0][0] if body else 0
    if header is None:
        names = [f"V{at + 1}" * any(any(each.cells[at : at + 1]) for each in body) for at in range(width)]
        if options.header is None:
            advice = f"If line {records[start].line} is one, give {option('header', records[start].line)}"
            notes.append(f"{file} has no header, so its columns are V1, V2 and so on. {advice}.")
    else:
        names = _names(records[header].cells, body, width)
        if options.header is None and head.value_columns and not head.is_wordy(header):
            advice = f"If it is data, give {option('header', 0)}"
            notes.append(f"Line {records[header].line} of {file} holds numbers, but is taken for the header. {advice}.")
    if skipped := start - (header is not None):
        notes.append(
            f"Skipped {counted(skipped, 'row')} above the data in {file}, from {records[header == 0].cells[0][:40]!r}."
        )
    first_line = body[0].line if body else _line_after(records[-1])
    decimal = options.decimal or decimal_mark(cell for record in body for cell in record.cells[:_MOST_JUDGED_COLUMNS])
    if options.keeps_empty_rows and header is not None and start == header + 1:
        first_line = _line_after(records[header])
    codes = {
        at for record in body for at, cell in enumerate(record.cells[:_MOST_JUDGED_COLUMNS]) if _CODE.fullmatch(cell)
    }
    return Layout(names, first_line, decimal, codes, notes)


def _line_after(record: Record) -> int:
    return record.line + 1 + sum(cell.count("\n") for cell in record.cells)


def _names(cells: list[str], body: Sequence[Record], width: int) -> list[str]:
    names = ["" if _UNNAMED.fullmatch(cell) else " ".join(cell.split()) for cell in cells]
    while not names[-1] and len(names) > max(width, 1):
        names.pop()
    if (
        len(names) == width - 1
        and all(len(each.cells) == width for each in body)
        and any(each.cells[-1] for each in body)
    ):
        # R's write.table gives its column of row labels no field in the header. Labels never repeat.
        labels = [each.cells[0] for each in body]
        return (
            ["", *names]
            if len(set(labels)) == len(labels) and (labels[0].isdecimal() or not is_value(labels[0]))
            else names
        )
    return names if any(any(each.cells[len(names) :]) for each in body) else names + [""] * (width - len(names))


class _Head:
    def __init__(self, records: Sequence[Record], options: ReadOptions) -> None:
        self.records, self._marks = records, frozenset((*MISSING, *MISSING_AMONG_VALUES, *options.na))
        self._rows = [record.cells[:_MOST_JUDGED_COLUMNS] for record in records]
        kinds = [[None if cell in self._marks else is_value(cell) for cell in row] for row in self._rows]
        # Titles and headers lie in the upper half, unless the table is very short.
        self._lower = slice(len(records) // 2, None)
        votes = Counter((at, kind) for row in kinds[self._lower] for at, kind in enumerate(row))
        self.value_columns = [at for at in range(max(map(len, kinds))) if votes[at, True] > votes[at, False]]
        self._shapes = []
        for row, own in zip(self._rows, kinds):
            among_values = [own[at] for at in self.value_columns if at < len(own)]
            self._shapes.append(_Shape(sum(map(bool, row)), among_values.count(True), among_values.count(False)))
        self._usual = median_low(shape.filled for shape in self._shapes[self._lower])

    def is_wordy(self, at: int) -> bool:
        return self._shapes[at].words > self._shapes[at].values

    def is_units(self, at: int) -> bool:
        """Words over the values. A row that names something in a column of labels, as the others do, is data."""
        row = self._rows[at]
        labels = [column for column in range(len(row)) if column not in self.value_columns and row[column]]
        words = [
            column for column in self.value_columns if column < len(row) and row[column] and not is_value(row[column])
        ]
        is_data = (bool(labels) and self._shapes[at].words < 2) or any(
            self._recurs(at, column) for column in words[:1] if len(words) < 2
        )
        return self.is_wordy(at) and not is_data

    def _first_whole_row(self) -> int:
        whole = (at for at, shape in enumerate(self._shapes) if shape.filled >= self._usual and not self.is_wordy(at))
        return next(whole, len(self._shapes))

    def first_row(self) -> int:
        """Of a table without a header. Only words above it are titles: its first rows may have gaps."""
        start = min(self._first_whole_row(), len(self._shapes) - 1)
        while start and self._shapes[start - 1].values and not self._shapes[start - 1].words:
            start -= 1
        return start

    def given_header(self, line: int, file: str) -> int | None:
        found = [at for at, record in enumerate(self.records) if record.line >= line]
        if not found:
            raise DataError(f"There is no header in line {line} of {file}.")
        return found[0] if line else None

    def guess_header(self, file: str) -> int | None:
        shapes, start = self._shapes, self._first_whole_row()
        if not self.value_columns:
            widest = max(shape.filled for shape in shapes)
            first = next(at for at, shape in enumerate(shapes) if shape.filled >= widest - (not self._rows[at][0]))
            return None if all(self._recurs(first, column) for column in range(len(self._rows[first]))) else first
        wordy = [at for at in range(start) if self.is_wordy(at)]
        if (
            not wordy
            and self.value_columns == [0]
            and start
            and not self._rows[start - 1][0]
            and self._shapes[start - 1].filled == self._usual - 1
        ):
            # Row numbers, beside labels alone.
            return start - 1
        if not wordy and start and not self._rows[start - 1][0] and self._has_numbers_for_names(start - 1):
            return start - 1
        if not wordy or (2 * max(shapes[at].filled for at in wordy) <= self._usual and self._usual > 2):
            return start if start < len(shapes) and self._has_numbers_for_names(start) else None
        if (
            start < len(shapes)
            and shapes[start].words
            and all(shapes[at].filled < shapes[start].filled - 1 for at in wordy)
        ):
            return start
        fullest = max(reversed([wordy[0], *filter(self._may_name, wordy)]), key=lambda at: shapes[at].filled)
        rivals = [at for at in wordy if (at > fullest and self.is_units(at)) or self._is_rival(at, fullest)]
        if rivals:
            raise self._two_headers(min(*rivals, fullest), max(*rivals, fullest), file)
        return fullest

    def _may_name(self, at: int) -> bool:
        """Not a row of data with a word in its one column of values, just under a row as full."""
        return self.is_units(at) or not at or self._shapes[at - 1].filled < self._shapes[at].filled

    def _is_rival(self, at: int, fullest: int) -> bool:
        """A row of names just above another. One with gaps only names groups of columns."""
        is_adjacent = self.records[at].line + 1 == self.records[fullest].line
        return is_adjacent and self._shapes[at].filled >= max(0.7 * self._shapes[fullest].filled, 2)

    def _two_headers(self, first: int, second: int, file: str) -> DataError:
        def word(at: int) -> str:
            cells = [self._rows[at][column] for column in self.value_columns if column < len(self._rows[at])]
            return next(cell for cell in cells if cell not in self._marks and not is_value(cell))[:60]

        lines = self.records[first].line, self.records[second].line
        return DataError(
            f"{file} seems to have more than one header row: line {lines[0]} has {word(first)!r} and line {lines[1]} "
            f"has {word(second)!r}, above numbers. Say which line holds the names, as in {option('header', lines[0])}; "
            f"the other is then skipped. If that text marks a missing value, give {option('na', word(second))}."
        )

    def _column(self, column: int, start: int) -> list[str]:
        return [row[column] for row in self._rows[start:] if column < len(row)]

    def _recurs(self, at: int, column: int) -> bool:
        return self._rows[at][column] in self._column(column, at + 1)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Such as years, or 0, 1, 2."""
        row = self._rows[at]
        named = [column for column in self.value_columns if column < len(row) and row[column]]
        numbers = [row[column] for column in named if is_value(row[column])]
        if len({*filter(None, row)}) < self._shapes[at].filled:
            return False
        if self._shapes[at].words:
            return True
        if len(numbers) > 1 and not any(map(marks_of, numbers)):
            # Dates, over numbers.
            return all(marks_of(cell) for column in named for cell in self._column(column, at + 1)[:1] if cell)
        if not all(cell.isdecimal() for cell in numbers):
            return False
        values = [int(cell[:9]) for cell in numbers]
        below = [cell for column in named for cell in self._column(column, at + 1)]
        is_run = len(values) > 1 and values == list(range(values[0], values[0] + len(values)))
        are_whole = [all(cell.isdecimal() or not cell for cell in self._column(column, at + 1)) for column in named]
        if is_run and values[0] < 2 and (not row[0] or not any(are_whole)):
            return True
        if len(values) > 1 and all(1800 < value < 2200 for value in values):
            return not all(cell.isdecimal() and 1800 < int(cell[:9]) < 2200 for cell in below)
        labels = [self._column(column, at) for column in range(len(row)) if column not in self.value_columns]
        return (not row[0] and all(self._column(0, at + 1))) or (
            len(values) > 2
            and not all(
                cell.isdecimal() or cell in self._marks for column in named for cell in self._column(column, at + 1)[:1]
            )
            and all(each.count(each[0]) == 1 for each in labels)
            and any(2 * len(set(each)) < len(each) for each in labels)
        )
