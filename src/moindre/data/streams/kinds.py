"""Reconciles the Arrow types that one column has in several files."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa


def kind_of(arrow_type: Any) -> str | None:
    """A dictionary holds labels, and so counts as text."""
    tests = {
        None: pa.types.is_null,
        "numbers": lambda each: pa.types.is_integer(each) or pa.types.is_floating(each) or pa.types.is_decimal(each),
        "dates": lambda each: pa.types.is_date(each) or pa.types.is_timestamp(each),
        "durations": pa.types.is_duration,
        "booleans": pa.types.is_boolean,
    }
    return next((kind for kind, test in tests.items() if test(arrow_type)), "text")


def concatenated(arrays: list[Any]) -> Any:
    """Whole numbers in one file may be fractions in another, and a column with no values has no type."""
    arrays = [pa.nulls(len(each)) if each.null_count == len(each) else each for each in arrays]
    types = {each.type for each in arrays} - {pa.null()}
    if len(types) > 1:
        kind = kind_of(next(iter(types)))
        common = {"numbers": pa.float64(), "dates": pa.timestamp("us")}.get(kind or "", pa.large_string())
        is_whole = all(map(pa.types.is_signed_integer, types))
        arrays = [each.cast(pa.int64() if is_whole else common, safe=False) for each in arrays]
    tables = [pa.table({"": each}) for each in arrays]
    column = pa.concat_tables(tables, promote_options="permissive").column(0) if tables else pa.nulls(0)
    return column.cast(pa.float64()) if pa.types.is_null(column.type) else column


def parquet_kinds(source: Any, names: Mapping[str, str]) -> dict[str, str | None]:
    """`names` maps each column to the file's name for it. pandas writes a column with no values as numbers."""
    schema, metadata = source.schema_arrow, source.metadata
    kinds = {name: kind_of(schema.field(own).type) for name, own in names.items()}
    places = {metadata.schema.column(at).path: at for at in range(metadata.num_columns)}

    def is_empty(own: str) -> bool:
        groups = (metadata.row_group(group).column(places[own]).statistics for group in range(metadata.num_row_groups))
        return all(each is not None and each.has_null_count and not each.num_values for each in groups)

    return {name: None if kind == "numbers" and is_empty(names[name]) else kind for name, kind in kinds.items()}
