"""Opens whatever a user passes as data."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from moindre.core.errors import DataError, counted
from moindre.data.conversion import index_values
from moindre.data.pairing import collected, computed_together, holds_rows, label_doubts, may_be_lazy
from moindre.data.streams.stream import Stream
from moindre.data.table import Table
from moindre.data.units import UNITS_KEY


def is_list_of_paths(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], str | os.PathLike)


def may_stream(data: Any) -> bool:
    is_elsewhere = type(data).__module__.startswith(("dask.dataframe", "dask_expr", "polars.lazyframe"))
    return isinstance(data, str | os.PathLike | Stream) or is_list_of_paths(data) or is_elsewhere


class Query(Stream):
    """A lazy Polars frame, which computes only the columns asked for. `has_partners` is as in `collected`."""

    def __init__(self, frame: Any, has_partners: bool = False) -> None:
        self._frame = frame
        self._has_partners = has_partners
        self.names = tuple(frame.collect_schema().names())

    def is_large(self, names: Sequence[str]) -> bool:
        return False

    def load(self, names: Sequence[str]) -> Table:
        import polars

        self.check_names(names)
        # Polars would take a name such as ^a$ for a pattern.
        chosen = self._frame.select([polars.nth(self.names.index(name)) for name in names])
        return open_table(collected([chosen], self._has_partners)[0])


def open_rows(data: Any, options: Any = None) -> Table | Stream:
    """As `open_table`, but rows that may be many are left where they are."""
    if isinstance(data, Stream):
        return data
    if not may_stream(data):
        return open_table(data)
    if hasattr(data, "to_delayed"):
        from moindre.data.streams.dask import DaskFrame

        return DaskFrame(data if data.ndim == 2 else data.to_frame())
    if hasattr(data, "collect_schema"):
        return Query(data)
    from moindre.data.reading.options import ReadOptions
    from moindre.data.streams.files import open_paths

    rows = open_paths(data, options or ReadOptions())
    rows.code = repr(list(map(os.fspath, data)) if isinstance(data, list | tuple) else os.fspath(data))
    return rows


def open_table(data: Any, wanted: Sequence[str] | None = None) -> Table:
    """Of files or a Dask frame, only the `wanted` columns are loaded."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_pandas(data)
    if isinstance(data, Table):
        return data
    if may_stream(data):
        rows = open_rows(data)
        if isinstance(rows, Table):
            return rows
        if wanted:
            rows.adopt_spellings(wanted)
        return rows.load(rows.names if wanted is None else wanted)
    if isinstance(data, Mapping) or (pandas and is_row(data)):
        return _from_mapping(dict(data.items()))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_mapping({name: data[name] for name in data.dtype.names})
    if type(data).__module__.startswith("polars") and hasattr(data, "to_series"):
        return Table(data.columns, data.height, data.to_series)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        import pyarrow

        return _from_arrow(pyarrow.table(data))
    if pandas and isinstance(data, pandas.Series):
        return _from_pandas(data.to_frame())
    raise DataError(
        "The data must be a pandas or Polars frame, an Arrow table, a dict of columns, a path or a Dask frame, "
        f"not {type(data).__name__}."
    )


def has_column_names(data: Any) -> bool:
    """Whether `data` is a table, as opposed to a bare array or list."""
    if (
        isinstance(data, str | os.PathLike | Mapping | Stream | Table)
        or hasattr(type(data), "columns")
        or hasattr(data, "columns")
    ):
        return True
    return bool(getattr(getattr(data, "dtype", None), "names", None))


def open_matrix(x: Any, names: Sequence[str] | None = None, prefix: str = "x") -> Table:
    """A table from an array without names. Its columns are called `names`, or else x1, x2, ..."""
    if hasattr(x, "tocsr"):
        raise DataError(f"Only the x of glmnet may be sparse. Pass {prefix if prefix == 'y' else 'x'}.toarray().")
    try:
        matrix = np.asanyarray(x)
    except ValueError:
        raise DataError("The rows of x are not all of the same length.") from None
    if matrix.ndim == 1:
        matrix = matrix[:, None] if names is None or len(names) == 1 else matrix[None, :]
    if matrix.ndim != 2:
        raise DataError(f"x must have a row per case and a column per predictor; its shape is {matrix.shape}.")
    if names is not None and matrix.shape[1] != len(names):
        raise DataError(f"The model was fitted on {counted(len(names), 'column')}, but this x has {matrix.shape[1]}.")
    columns = (np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix).T
    index = x.index if hasattr(x, "iloc") else None
    return Table(names or numbered(prefix, matrix.shape[1]), len(matrix), columns.__getitem__, index)


@lru_cache(maxsize=16)
def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def is_row(data: Any) -> bool:
    """Whether this is a Series that holds one row of a frame, and so is indexed by column names."""
    return hasattr(data, "iloc") and data.ndim == 1 and len(data) > 0 and data.index.inferred_type == "string"


def _from_pandas(frame: Any) -> Table:
    # Building a Series for each column would take a third of a small fit; pandas' own loops use this accessor.
    index = frame.index
    table = Table(tuple(map(str, index_values(frame.columns))), len(index), frame._get_column_array, index)
    table.units = frame.attrs.get(UNITS_KEY, table.units)
    return table


def _from_arrow(table: Any) -> Table:
    return Table(table.column_names, table.num_rows, table.column)


def _from_mapping(data: dict[Any, Any]) -> Table:
    """A single value stands for a whole column of it."""
    if may_be_lazy(data.values()):
        data |= computed_together({name: column for name, column in data.items() if holds_rows(column)})
    names, columns = list(map(str, data)), list(data.values())
    is_single = [
        isinstance(column, str) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0
        for column in columns
    ]
    n_rows = next((len(column) for column, single in zip(columns, is_single) if not single), 1)
    index = next((column.index for column in columns if hasattr(column, "iloc")), None)

    notes: list[str] = []

    def read(at: int) -> Any:
        column = columns[at]
        if hasattr(column, "iloc"):
            notes.extend(label_doubts(index, column.index, f"Column {names[at]!r}"))
        return [column[()] if isinstance(column, np.ndarray) else column] * n_rows if is_single[at] else column

    table = Table(names, n_rows, read, index)
    table.notes = notes
    return table
