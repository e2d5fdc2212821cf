"""Judges the first rows of a file: which columns hold values, and which row holds their names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from moindre.core.errors import DataError
from moindre.data.reading.options import option
from moindre.data.reading.patterns import is_gap, is_value, marks_of
from moindre.data.reading.records import Record

MOST_JUDGED_COLUMNS = 300
_NAME_OF_TIME = re.compile(r"(date|datum|fecha|time|zeit|p[eé]riode?|year|ann[eé]e|jahr|month|quarter)$", re.IGNORECASE)


class _Shape(NamedTuple):
    """How many of a record's cells are filled, and how many are values and words in the columns of values."""

    filled: int
    values: int
    words: int


class Head:
    """No record is blank. Its `rows` are their cells, with empty ones added to make all as long."""

    def __init__(self, records: Sequence[Record], na: tuple[str, ...]) -> None:
        self.records = records
        self._na = na
        width = min(max(len(record.cells) for record in records), MOST_JUDGED_COLUMNS)
        self.rows = [(record.cells + [""] * width)[:width] for record in records]
        kinds = [[None if self.is_gap(cell) else is_value(cell) for cell in row] for row in self.rows]
        # Titles and headers lie in the upper half, unless the table is very short.
        self._lower = slice(len(records) // 2, None)
        votes = Counter((at, kind) for row in kinds[self._lower] for at, kind in enumerate(row))
        self.value_columns = [at for at in range(width) if votes[at, True] > votes[at, False]]
        self._shapes = []
        for row, own in zip(self.rows, kinds):
            among_values = [own[at] for at in self.value_columns]
            self._shapes.append(_Shape(sum(map(bool, row)), among_values.count(True), among_values.count(False)))
        self.usual = median_low(shape.filled for shape in self._shapes[self._lower])

    def is_gap(self, cell: str) -> bool:
        return cell in self._na or is_gap(cell)

    def over_values(self, at: int) -> list[str]:
        """A row's cells in the columns of values."""
        return [self.rows[at][column] for column in self.value_columns]

    def is_word(self, cell: str) -> bool:
        return not self.is_gap(cell) and not is_value(cell)

    def is_wordy(self, at: int) -> bool:
        return self._shapes[at].words > self._shapes[at].values

    def is_units(self, at: int) -> bool:
        """Words over the values. A row that names something in a column of labels, as the others do, is data."""
        row = self.rows[at]
        has_label = any(cell for column, cell in enumerate(row) if column not in self.value_columns)
        words = [column for column in self.value_columns if row[column] and not is_value(row[column])]
        is_data = (has_label and self._shapes[at].words < 2) or (len(words) == 1 and self.recurs(at, words[0]))
        return self.is_wordy(at) and not is_data

    def is_years(self, at: int) -> bool:
        """Years under a row of names, over values that are not years, and beside no label of their own."""
        cells = self.over_values(at)
        has_no_label = 0 not in self.value_columns and self.rows[at][0] in ("", self.rows[at - 1][0])
        below = (cell for row in range(at + 1, len(self.rows)) for cell in self.over_values(row))
        are_years = len(cells) > 1 and all(map(_is_year, cells)) and not any(map(_is_year, below))
        return are_years and has_no_label and self.is_wordy(at - 1)

    def _first_whole_row(self) -> int:
        whole = (at for at, shape in enumerate(self._shapes) if shape.filled >= self.usual and not self.is_wordy(at))
        return next(whole, len(self._shapes))

    def first_row(self) -> int:
        """Of a table without a header. Only words above it are titles: its first rows may have gaps."""
        start = min(self._first_whole_row(), len(self._shapes) - 1)
        while start and self._shapes[start - 1].values and not self._shapes[start - 1].words:
            start -= 1
        return start

    def best_names(self, candidates: Iterable[int]) -> int:
        """The row that tells the most columns of values apart. Of equals, one that calls its first column a time."""

        def merit(at: int) -> tuple[int, bool, int]:
            row = self.rows[at]
            names = {name for name in row if not self.is_gap(name)}
            over_values = {row[column] for column in self.value_columns if column}
            return len(names & over_values), bool(_NAME_OF_TIME.search(row[0])), len(names)

        return max(candidates, key=merit)

    def guess_header(self, file: str) -> int | None:
        shapes, start = self._shapes, self._first_whole_row()
        if not self.value_columns:
            widest = max(shape.filled for shape in shapes)
            first = next(at for at, shape in enumerate(shapes) if shape.filled >= widest - (not self.rows[at][0]))
            filled = [column for column, cell in enumerate(self.rows[first]) if cell]
            return None if all(self.recurs(first, column) for column in filled) else first
        wordy = [at for at in range(start) if self.is_wordy(at)]
        if not wordy and start and not self.rows[start - 1][0]:
            has_only_row_numbers = self.value_columns == [0] and shapes[start - 1].filled == self.usual - 1
            if has_only_row_numbers or self._has_numbers_for_names(start - 1):
                return start - 1
        if not wordy or (2 * max(shapes[at].filled for at in wordy) <= self.usual and self.usual > 2):
            return start if start < len(shapes) and self._has_numbers_for_names(start) else None
        if (
            start < len(shapes)
            and shapes[start].words
            and all(shapes[at].filled < shapes[start].filled - 1 for at in wordy)
        ):
            return start
        fullest = max(reversed([wordy[0], *filter(self._may_name, wordy)]), key=lambda at: shapes[at].filled)
        rivals = [at for at in wordy if (at > fullest and self.is_units(at)) or self._is_rival(at, fullest)]
        if fullest + 1 < len(shapes) and self.is_years(fullest + 1):
            rivals.append(fullest + 1)
        if rivals:
            raise self._several_headers(sorted({*rivals, fullest}), file)
        return fullest

    def _may_name(self, at: int) -> bool:
        """Not a row of data with a word in its one column of values, just under a row as full."""
        return self.is_units(at) or not at or self._shapes[at - 1].filled < self._shapes[at].filled

    def _is_rival(self, at: int, fullest: int) -> bool:
        """A row of names just above another. One with gaps only names groups of columns."""
        is_adjacent = self.records[at].line + 1 == self.records[fullest].line
        return is_adjacent and self._shapes[at].filled >= max(0.7 * self._shapes[fullest].filled, 2)

    def _several_headers(self, rivals: list[int], file: str) -> DataError:
        def word(at: int) -> str:
            return next(filter(self.is_word, cells := self.over_values(at)), cells[0])[:60]

        first, last = rivals[0], rivals[-1]
        likeliest = self.records[self.best_names(rivals)].line
        # Only a word that stands for all the row's values is likely to mark a missing value.
        words = set(self.over_values(last))
        marking = f" If that text marks a missing value, give {option('na', word(last))}."
        return DataError(
            f"{file} seems to have more than one header row: line {self.records[first].line} has {word(first)!r} and "
            f"line {self.records[last].line} has {word(last)!r}, above numbers. Say which line holds the names, as in "
            f"{option('header', likeliest)}; the others are then skipped."
            + marking
            * (len(words) == 1 and self.is_wordy(last))
        )

    def column(self, column: int, start: int) -> list[str]:
        return [row[column] for row in self.rows[start:]]

    def recurs(self, at: int, column: int) -> bool:
        return self.rows[at][column] in self.column(column, at + 1)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Such as years, or 0, 1, 2."""
        row = self.rows[at]
        named = [column for column in self.value_columns if row[column]]
        numbers = [row[column] for column in named if is_value(row[column])]
        next_cells = [cell for column in named for cell in self.column(column, at + 1)[:1]]
        if len({*filter(None, row)}) < self._shapes[at].filled:
            return False
        if self._shapes[at].words:
            return True
        if len(numbers) > 1 and not any(map(marks_of, numbers)):
            # Dates, over numbers.
            return all(map(marks_of, filter(None, next_cells)))
        if not all(cell.isdecimal() for cell in numbers):
            return False
        values = [int(cell[:9]) for cell in numbers]
        below = [cell for column in named for cell in self.column(column, at + 1)]
        is_run = len(values) > 1 and values == list(range(values[0], values[0] + len(values)))
        are_whole = [all(cell.isdecimal() or not cell for cell in self.column(column, at + 1)) for column in named]
        if is_run and values[0] < 2 and (not row[0] or not any(are_whole)):
            return True
        if len(numbers) > 1 and all(map(_is_year, numbers)):
            return not all(map(_is_year, below))
        if not row[0] and all(self.column(0, at + 1)):
            return True
        # Whole numbers over fractions, beside names that are none of the repeated labels below them.
        is_over_fractions = not all(cell.isdecimal() or self.is_gap(cell) for cell in next_cells)
        labels = [self.column(column, at) for column in range(len(row)) if column not in self.value_columns]
        are_names = all(each.count(each[0]) == 1 for each in labels)
        do_labels_repeat = any(2 * len(set(each)) < len(each) for each in labels)
        return len(values) > 2 and is_over_fractions and are_names and do_labels_repeat


def _is_year(cell: str) -> bool:
    return cell.isdecimal() and 1800 < int(cell[:9]) < 2200
