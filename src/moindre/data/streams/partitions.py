"""The columns that the names of a Parquet table's folders hold, as in year=2024."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from moindre.data.reading.columnar import FrameSchema, sorted_categories
from moindre.data.reading.matching import matches

_MISSING = "__HIVE_DEFAULT_PARTITION__"
_TYPES = (
    pa.int64(),
    pa.float64(),
    pa.bool_(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")),
)


def partition_keys(schemas: Mapping[str, FrameSchema], root: str) -> dict[str, dict[str, Any]]:
    """For each file, those columns, as Arrow arrays of one value. A column that the file stores too is left to it."""
    written = {path: _written_keys(os.path.relpath(path, root)) for path in schemas}
    recorded = {name: column for schema in schemas.values() for name, column in schema.pandas_columns.items()}
    keys: dict[str, dict[str, Any]] = {path: {} for path in schemas}
    for name in dict.fromkeys(name for own in written.values() for name in own):
        values = _typed(pa.array([own.get(name) for own in written.values()], pa.string()), recorded.get(name, {}))
        for at, (path, schema) in enumerate(schemas.items()):
            if name not in schema.names:
                keys[path][name] = values[at : at + 1]
    return keys


def _written_keys(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split(os.sep)[:-1] if "=" in folder)
    return {unquote(name): None if value == _MISSING else unquote(value) for name, value in pairs}


def _typed(texts: Any, recorded: Mapping[str, Any]) -> Any:
    """As pandas recorded the column; failing that, as the first type that every value has."""
    if recorded.get("pandas_type") == "unicode" or recorded.get("numpy_type") in ("str", "string"):
        return texts
    values = texts
    # No library writes a number with a leading zero, and a long one would lose digits.
    if not matches(texts, "0[0-9xX][^-]*|[0-9]{19,}").any():
        values = next((each for kind in _TYPES if (each := _cast(texts, kind)) is not None), texts)
    return sorted_categories(values) if recorded.get("pandas_type") == "categorical" else values


def _cast(texts: Any, kind: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    return None
