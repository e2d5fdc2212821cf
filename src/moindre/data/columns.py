"""The two kinds of column: an array of numbers, in its own dtype, or a `Factor`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.core.numerals import format_number
from moindre.data.collation import collation_key

Level = str | float | int | bool
Kind = Literal["text", "factor", "ordered", "logical"]
LOGICAL_LEVELS = (False, True)


@dataclass(slots=True)
class Factor:
    """Labels as positions in `levels`, with -1 where missing. Text has sorted levels; a factor has its own order."""

    codes: Array
    levels: tuple[Level, ...]
    kind: Kind

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.kind)

    def copy(self) -> "Factor":
        return Factor(self.codes.copy(), self.levels, self.kind)

    def lookup(self, per_level: Sequence[float] | Array, missing: float = np.nan) -> Array:
        """Each row's entry in a table that has one per level."""
        table = np.empty(len(self.levels) + 1, dtype=type(missing))
        table[:-1], table[-1] = per_level, missing
        return table.take(self.codes)

    def present(self) -> Array:
        """Which levels occur."""
        seen = np.zeros(len(self.levels) + 1, dtype=bool)
        seen[self.codes] = True
        return seen[:-1]


Column = Array | Factor


class NotNumbersError(Exception):
    """Labels met where numbers are needed. Whoever knows the column's name turns this into a `DataError`."""


def label(level: Level) -> str:
    if isinstance(level, bool):
        return "TRUE" if level else "FALSE"
    return format_number(level) if isinstance(level, float) else str(level)


def one_column(values: Array) -> Array:
    if values.ndim > 1:
        raise FormulaError("comparisons, logic and labels take one column at a time, not a matrix")
    return values


def logical(truth: Array, missing: Array | None = None) -> Factor:
    codes = one_column(truth).astype(np.int8)
    if missing is not None:
        codes[np.broadcast_to(missing, codes.shape)] = -1
    return Factor(codes, LOGICAL_LEVELS, "logical")


def text(codes: Array, labels: Sequence[str]) -> Factor:
    """A text column from labels in any order, which may repeat."""
    levels = tuple(sorted(set(labels), key=collation_key))
    return Factor(recode(Factor(codes, tuple(labels), "text"), levels), levels, "text")


def numbers(column: Column) -> Array:
    """As float64, so that integer arithmetic never overflows."""
    if not isinstance(column, Factor):
        return np.asarray(column, np.float64)
    if column.kind != "logical":
        raise NotNumbersError
    return column.lookup((0.0, 1.0))


def missing(column: Column) -> Array:
    """One entry per row, even for a matrix of shape (columns, rows)."""
    if isinstance(column, Factor):
        return column.codes < 0
    absent: Array = np.isnan(column)
    return absent if absent.ndim == 1 else absent.any(axis=0)  # type: ignore[return-value]


def as_factor(column: Column) -> Factor:
    if isinstance(column, Factor):
        return column
    found = _distinct(column, sort=True)
    if column.dtype.kind != "f":
        return found
    # As in R, numbers that print alike, such as 0.1 + 0.2 and 0.3, are one level.
    levels = tuple({label(level): level for level in found.levels}.values())
    return found if len(levels) == len(found.levels) else Factor(recode(found, levels), levels, "factor")


def _distinct(values: Array, sort: bool) -> Factor:
    import pandas as pd

    codes, levels = pd.factorize(one_column(values), sort=sort)
    return Factor(codes, tuple(levels.tolist()), "factor")


def recode(column: Column, levels: tuple[Level, ...]) -> Array:
    """Each row's position in `levels`, matched by value or else by label; -1 where it is missing or not among them."""
    factor = column if isinstance(column, Factor) else _distinct(column, sort=False)
    if factor.levels is levels or factor.levels == levels:
        return factor.codes
    by_value = {level: code for code, level in enumerate(levels)}
    codes = [by_value.get(level, -1) for level in factor.levels]
    if -1 in codes:
        by_label = {label(level): code for code, level in enumerate(levels)}
        codes = [by_label.get(label(level), -1) if code < 0 else code for code, level in zip(codes, factor.levels)]
    return factor.lookup(codes, -1)


def from_values(values: Sequence[Level | None]) -> Column:
    """A column from a few Python values, coerced as by R's `c`."""
    kinds = {type(value) for value in values if value is not None}
    if str in kinds:
        given = np.array([value is not None for value in values])
        return text(np.where(given, given.cumsum() - 1, -1), [label(value) for value in values if value is not None])
    if kinds <= {bool}:
        return Factor(
            np.array([-1 if value is None else value for value in values], np.int8), LOGICAL_LEVELS, "logical"
        )
    return np.array(values, dtype=np.float64)


def to_values(column: Column) -> tuple[Level | None, ...]:
    if isinstance(column, Factor):
        return tuple(None if code < 0 else column.levels[code] for code in column.codes.tolist())
    return tuple(numbers(column).tolist())
