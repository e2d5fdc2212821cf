"""Splits lines into cells in Python, for the top of a file and for whatever Arrow cannot parse."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from moindre.core.errors import DataError

_LONGEST_CELL = 2**24
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')


class Record(NamedTuple):
    """A row of the file. Lines count from one."""

    line: int
    cells: list[str]

    @property
    def next_line(self) -> int:
        return self.line + 1 + sum(cell.count("\n") for cell in self.cells)

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def opening(self) -> str:
        """For a message to quote."""
        return next(filter(None, self.cells), "")[:40]


def lines_of(text: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline="")


def records_of(lines: Iterable[str], sep: str, file: str, before: int = 0) -> Iterator[Record]:
    """`before` counts the lines of the file above these."""
    line = before + 1  # where the record that is being read begins

    def prepared() -> Iterator[str]:
        for number, text in enumerate(lines, before + 1):
            # A quote that a comment leaves open must not swallow the rows below it.
            if number == line and text.startswith("# ") and text.count('"') % 2:
                text = text.replace('"', "")
            yield _spaced(text) if sep == " " else text

    reader = csv.reader(prepared(), delimiter=sep, skipinitialspace=True)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        for row in reader:
            if not _is_markup(cells := [cell.strip() for cell in row]):
                yield Record(line, cells)
            line = before + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"Cannot read line {line} of {file}: {error}. Look for a stray quote.") from None


def _spaced(line: str) -> str:
    """A line whose cells are aligned by spaces or tabs."""
    # R's write.table puts a backslash before a quote within a cell.
    line = re.sub(r'\\"(?!$)', '""', line.strip())
    return (_TAB_OR_QUOTED.sub(lambda found: found[1] or " ", line) if "\t" in line else line) + "\n"


def _is_markup(cells: list[str]) -> bool:
    """A code fence, or the line that tells Excel the separator."""
    is_alone = bool(cells) and not any(cells[1:])
    return is_alone and (cells[0].startswith("```") or cells[0].lower() in ("sep=", "sep=,", "sep=;"))
