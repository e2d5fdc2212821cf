"""An x that is too wide or too sparse to take column by column. The design then holds only the response."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, counted
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce
from moindre.data.columns import Factor, numbers
from moindre.data.conversion import index_values
from moindre.data.frames import has_column_names, is_row, numbered, open_table
from moindre.data.source import BLOCK_NUMBERS
from moindre.data.table import Table
from moindre.design.screening import probe, rows_changed

_MOST_NAMED_GAPS = 100
_CAST_NUMBERS = 60_000


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsc")


def is_numeric_matrix(x: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(x.dtypes.tolist()))
    return type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind in "fiub"


def _checksum(values: Any) -> Array:
    """Irregularly weighted sums, one per column, in which any change, NaN or infinity shows."""
    weights = probe(values.shape[0]) * 2.0**-40
    if values.dtype == np.float64:
        return weights @ values  # type: ignore[no-any-return]
    step = _CAST_NUMBERS // max(values.shape[1], 1) + 1

    def of_run(start: int) -> Any:
        starts = range(start, min(start + 16 * step, len(values)), step)
        return sum(weights[at : at + step] @ values[at : at + step].astype(np.float64) for at in starts)

    return map_reduce(of_run, range(0, len(values) or 1, 16 * step), merge) + np.zeros(values.shape[1])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class BareMatrix:
    values: Any  # the user's own array, unless small; or a CSC copy
    names: tuple[str, ...]
    index: Any
    checksum: Array

    @classmethod
    def of(cls, x: Any, names: Sequence[str] | None = None) -> "BareMatrix":
        index = None
        values: Any
        if is_sparse(x):
            from scipy.sparse import csc_array

            if x.ndim != 2 or x.dtype.kind not in "fiub":
                raise DataError(f"A sparse x must be a matrix of real numbers; this is {x.dtype} of shape {x.shape}.")
            values = csc_array(x, dtype=np.float64, copy=True)
            values.sum_duplicates()
        else:
            if hasattr(x, "iloc"):
                names, index = tuple(map(str, index_values(x.columns))), x.index
                if len(set(names)) < len(names):
                    raise DataError("Several columns of x have the same name. Give each its own.")
            values = np.array(x, copy=True if x.size <= BLOCK_NUMBERS else None)
        return cls(values, tuple(names or numbered("V", values.shape[1])), index, _checksum(values))

    @classmethod
    def for_new(cls, names: tuple[str, ...], new: Any) -> "BareMatrix":
        """New rows: by name if they have names, and otherwise by position."""
        if has_column_names(new) or is_row(new):
            table = open_table(new)
            columns = [table.column(name) for name in names]
            for name, column in zip(names, columns):
                if isinstance(column, Factor) and column.kind != "logical":
                    raise DataError(f"Column {name!r} holds labels, but the model was fitted on numbers there.")
            values = np.array([numbers(column) for column in columns]).T
            return cls(values, names, table.index, _checksum(values))
        try:
            if not (is_sparse(new) or is_numeric_matrix(new)):
                new = np.atleast_2d(np.ma.filled(np.ma.asarray(new, dtype=float), np.nan))
        except (TypeError, ValueError):
            new = None
        if not (is_sparse(new) or is_numeric_matrix(new)):
            raise DataError("New rows must be a matrix of numbers, as x was.")
        if new.shape[-1] != len(names):
            raise DataError(f"The model was fitted on {counted(len(names), 'column')}, but this x has {new.shape[-1]}.")
        return cls.of(new, names)

    def gaps(self) -> Table:
        """A table of the columns that have missing values, so that the design drops and counts those rows."""
        found: dict[str, Array] = {}
        for at in np.flatnonzero(~np.isfinite(self.checksum)).tolist():
            column = self.values[:, [at]].toarray().ravel() if is_sparse(self.values) else self.values[:, at]
            if (infinite := np.isinf(column)).any():
                row = Table((), len(column), None, self.index).row_name(int(infinite.argmax()))
                raise DataError(f"{self.names[at]} is infinite in {row}. Correct it, or make it NaN to drop the row.")
            name = self.names[at] if len(found) < _MOST_NAMED_GAPS else "other columns"
            found[name] = np.where(np.isnan(column), np.nan, found.get(name, 0.0))
        return Table(tuple(found), self.values.shape[0], list(found.values()).__getitem__, self.index)

    def rows(self, positions: Array, verify: bool) -> Any:
        if verify and not np.array_equal(now := _checksum(self.values), self.checksum, equal_nan=True):
            # Another number of threads may add in another order.
            sizes = _checksum(abs(self.values))
            if (np.abs(now - self.checksum) > 1e-14 * sizes).any() or (np.isnan(now) != np.isnan(self.checksum)).any():
                raise rows_changed()
        return self.values if len(positions) == self.values.shape[0] else self.values[positions]
