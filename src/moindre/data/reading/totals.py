"""Tells last rows of totals or means from data, such as a firm that is called Total."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.reading import patterns
from moindre.data.reading.cells import CellReader, holds_numbers
from moindre.data.reading.options import ReadOptions

KEEP = "If they are data, give keep_footer=True (--keep-footer)."
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|somme|(ins)?gesamt|(?P<mean>average|mean|moyenne|mittelwert))\b"
    r"(?P<more>.*\w)?",
    re.IGNORECASE,
)
# These go only with a total or a mean above them.
_STATISTIC = re.compile(
    r"s\.?[de]\.?|std?\.? ?dev|std|standard (deviation|error)|var(iance)?|m(in|ax)(imum)?|median|count|n", re.IGNORECASE
)
_MOST_ROWS = 8
_ROUNDING = 2e-3


class _Figure(NamedTuple):
    """A number in the row that may be one of totals, and the known numbers above it."""

    value: float
    above: Array

    def is_sum(self, tolerance: float) -> bool:
        """One that a single row has too, as among zeros, shows nothing."""
        return math.isclose(self.value, self.above.sum(), rel_tol=tolerance) and self.value not in self.above

    def exceeds_sum(self) -> bool:
        """As a total does where only the last rows of its file are at hand."""
        return bool(self.value > self.above.sum() > self.above.max())

    def is_mean(self) -> bool:
        """To the digits that it has."""
        decimals = len(np.format_float_positional(self.value).partition(".")[2])
        return math.isclose(self.value, self.above.mean(), abs_tol=0.51 * 10.0**-decimals)


def count_totals(columns: list[Any], decimal: str | None, file: str, is_whole: bool) -> int:
    """They need a word for it, or else a blank label; and figures that are the sums or means of those above."""
    end = start = len(columns[0])
    while start > max(end - _MOST_ROWS, 2 * is_whole) and (
        _label(columns, start - 1) or _STATISTIC.fullmatch(str(columns[0][start - 1].as_py()).strip())
    ):
        start -= 1
    for row in range(start, end):
        if _is_summary(columns, row, decimal, file, is_whole):
            return end - row
    if end < 4 or columns[0].null_count != 1 or columns[0][-1].is_valid:
        return 0
    figures = _figures(columns, end - 1, decimal)
    if not is_whole:
        return int(any(each.exceeds_sum() for each in figures))
    return int(bool(figures) and all(each.is_sum(1e-9) for each in figures))


def _label(columns: list[Any], row: int) -> tuple[re.Match[str], Any] | None:
    """The row's word for a total and its column, if no row of data has that word."""
    for column in columns[:3]:
        if isinstance(cell := column[row].as_py(), str) and (found := _TOTAL.match(cell.strip())):
            return (found, column) if pc.index(column, cell).as_py() == row else None
    return None


def _is_summary(columns: list[Any], row: int, decimal: str | None, file: str, is_whole: bool) -> bool:
    if (label := _label(columns, row)) is None:
        return False
    word, labels = label
    names = [name.strip() for name in labels[:row].drop_null()[-20:].to_pylist()]
    if all(map(patterns.is_value, names)):
        return True
    # With more after it, the word may start a name, so the figures must show more.
    is_bare = not word["more"]
    figures = _figures(columns, row, decimal)
    if not figures:
        return is_bare
    if any(each.is_sum(_ROUNDING) for each in figures):
        return True
    are_means = [each.is_mean() for each in figures]
    if word["mean"]:
        return (any(are_means) or not is_whole) if is_bare else all(are_means)
    if not is_whole:
        return any(each.exceeds_sum() for each in figures)
    if is_bare and all(are_means):
        return True
    # Sums of rounded or partly hidden figures need not agree, but they are at least as large as any.
    if all(each.value >= each.above.max() for each in figures) and (
        is_bare or all(each.is_sum(0.1) for each in figures)
    ):
        raise DataError(
            f"The row {word.string!r} of {file} looks like totals, but is not the sum of those above. Remove it. {KEEP}"
        )
    return False


def _figures(columns: list[Any], row: int, decimal: str | None) -> list[_Figure]:
    # A reader of its own, so that the row settles nothing about the columns.
    reader = CellReader(ReadOptions(percent="number"), decimal or ".", ",", "", [])
    figures = []
    for at, column in enumerate(columns):
        with suppress(DataError):
            column = reader.typed(str(at), column[: row + 1], 0)
        if holds_numbers(column) and column[row].is_valid and len(above := column[:row].drop_null()):
            figures.append(_Figure(float(column[row].as_py()), np.asarray(above.cast(pa.float64(), safe=False))))
    return figures
