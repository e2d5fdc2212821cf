"""Turns a NumPy, pandas or Arrow array into a column, without a copy where it already holds numbers."""

from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.columns import Column, Factor, Level, label, logical, recode, text
from moindre.data.times import DAY, Dates, dated, days_of, zone_name

_DATE_OBJECTS = ("date", "datetime", "datetime64")


def to_column(values: Any, name: str) -> Column:
    if type(values) is np.ndarray and values.ndim == 1:
        return _from_numpy(values, name)
    if isinstance(values, Factor | Dates):
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "pyarrow":
        return _from_arrow(values, name)
    if library == "polars" and hasattr(values, "dtype"):
        return _from_polars(values, name)
    if library == "pandas" and values.ndim == 1:
        return _from_pandas(getattr(values, "array", values), name)
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        return _from_objects(np.array(values.tolist(), dtype=object), name)
    # NumPy would turn the numbers of a list that also holds text into text, NaN included.
    array = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name!r} must have one value per row; its shape is {array.shape}.")
    return _from_numpy(array, name)


def index_values(index: Any) -> list[Any]:
    """pandas would take Arrow's strings one by one, which shows in a small fit."""
    is_arrow = getattr(index.dtype, "storage", None) == "pyarrow"
    return index.array.__arrow_array__().to_pylist() if is_arrow else index.tolist()  # type: ignore[no-any-return]


def holds_dates(values: Any) -> bool:
    kind = str(getattr(values, "dtype", None) or getattr(values, "type", "object")).lower()
    if kind == "object":
        import pandas as pd

        return pd.api.types.infer_dtype(np.asarray(values)[~pd.isna(np.asarray(values))]) in _DATE_OBJECTS
    return kind.startswith(("date", "timestamp", "period"))


def _from_numpy(values: Array, name: str) -> Column:
    kind = values.dtype.kind
    if kind in "fiu":
        return values
    if kind == "b":
        return logical(values)
    if kind == "M":
        return dated(days_of(values), "")
    if kind == "m":
        return values / DAY
    if kind in "OUST":
        return _from_objects(values.astype(str if kind == "S" else values.dtype).astype(object, copy=False), name)
    raise _unusable(name, values.dtype)


def _from_objects(values: Array, name: str) -> Column:
    import pandas as pd

    found = pd.api.types.infer_dtype(values, skipna=True)
    if found != "string":
        absent = pd.isna(values)
        if absent.all():
            return np.full(len(values), np.nan)
        found = pd.api.types.infer_dtype(values[~absent])
        if found == "boolean":
            return logical(np.where(absent, False, values).astype(bool), absent)
        if found == "integer" and not absent.any() and np.abs(values).max() < 2**63:
            return values.astype(np.int64)
        is_mixed = found.startswith("mixed") and all(isinstance(each, Real | Decimal) for each in values[~absent])
        if is_mixed or found in ("integer", "floating", "decimal"):
            return np.where(absent, np.nan, values).astype(np.float64)
        if found in _DATE_OBJECTS:
            days = days_of(pd.to_datetime(values, utc=True).tz_convert(None).to_numpy())
            return dated(days, _shared_zone(values[~absent]))
        if found in ("timedelta", "timedelta64"):
            return _from_pandas(pd.to_timedelta(values).array, name)
    try:
        codes, levels = pd.factorize(values)
    except TypeError:
        raise _unusable(name, "lists or other containers") from None
    return text(codes, [label(_level(level)) for level in levels])


def _shared_zone(dates: Array) -> str:
    """UTC if they differ."""
    # Some zones cannot be hashed.
    zones = {id(zone): zone for zone in (getattr(each, "tzinfo", None) for each in dates)}
    names = set(map(zone_name, zones.values()))
    return names.pop() if len(names) == 1 else "UTC"


def _from_pandas(array: Any, name: str) -> Column:
    import pandas as pd

    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(map(_level, index_values(dtype.categories)))
        return Factor(array.codes, levels, "ordered" if dtype.ordered else "factor")
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return dated(days_of(np.asarray(array.tz_convert(None))), zone_name(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        array = array.to_timestamp()
    elif dtype.kind in "iuf" and array.isna().any():
        return np.asarray(array.astype(np.float64))
    return _from_numpy(np.asarray(array), name)


def _from_polars(series: Any, name: str) -> Column:
    """A Categorical's order is an accident of the rows, so it is sorted. An Enum is Polars' one way to set an order."""
    kind = type(series.dtype).__name__
    if kind in ("Object", "Int128", "UInt128"):
        return to_column(series.to_list(), name)
    column = _from_arrow(series.to_arrow(), name)
    if not isinstance(column, Factor) or kind not in ("Categorical", "Enum"):
        return column
    column = column if kind == "Enum" else text(column.codes, list(map(label, column.levels)))
    return Factor(column.codes, column.levels, "factor")


def _from_arrow(array: Any, name: str) -> Column:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        encoded = in_one_piece(array.dictionary_encode())
        return text(_codes(encoded), encoded.dictionary.to_pylist())
    if pa.types.is_dictionary(kind):
        encoded = in_one_piece(array)
        levels = tuple(map(_level, values := encoded.dictionary.to_pylist()))
        found = Factor(_codes(encoded), levels, "ordered" if kind.ordered else "factor")
        # A dictionary may repeat a value, or hold a null.
        distinct = tuple(dict.fromkeys(level for level, value in zip(levels, values) if value is not None))
        return Factor(recode(found, distinct), distinct, found.kind)
    if getattr(kind, "extension_name", "") == "pandas.period":
        return _from_pandas(array.to_pandas().array, name)
    if pa.types.is_timestamp(kind):
        return dated(days_of(array.to_numpy(zero_copy_only=False)), kind.tz or "")
    if pa.types.is_time(kind):
        return _from_arrow(array.cast(pa.string()), name)
    return _from_numpy(array.to_numpy(zero_copy_only=False), name)


def in_one_piece(array: Any) -> Any:
    return array.combine_chunks() if hasattr(array, "chunks") else array


def _codes(encoded: Any) -> Array:
    indices = encoded.indices
    return np.asarray(indices.cast("int32").fill_null(-1) if indices.null_count else indices).astype(np.intp)


def _level(value: Any) -> Level:
    if type(value) is str:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date | timedelta):
        return str(value).removesuffix(" 00:00:00")
    return value if type(value) in (str, float, int, bool) else str(value)


def _unusable(name: str, kind: object) -> DataError:
    return DataError(f"Column {name!r} holds {kind}; a model needs real numbers, text, booleans or dates.")
