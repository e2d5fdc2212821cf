"""Reconciles the Arrow types that one column has in several files."""

from typing import Any

import pyarrow as pa


def kind_of(arrow_type: Any) -> str | None:
    tests = {
        None: pa.types.is_null,
        "numbers": lambda each: pa.types.is_integer(each) or pa.types.is_floating(each) or pa.types.is_decimal(each),
        "dates": lambda each: pa.types.is_date(each) or pa.types.is_timestamp(each),
        "booleans": pa.types.is_boolean,
    }
    return next((kind for kind, test in tests.items() if test(arrow_type)), "text")


def concatenated(arrays: list[Any]) -> Any:
    """Whole numbers in one file may be fractions in another, and a column with no values has no type."""
    arrays = [pa.nulls(len(each)) if each.null_count == len(each) else each for each in arrays]
    types = {each.type for each in arrays} - {pa.null()}
    if len(set(map(pa.types.is_dictionary, types))) > 1:
        arrays = [each.cast(pa.large_string()) for each in arrays]
    if len({pa.types.is_date(each) for each in types if pa.types.is_temporal(each)}) > 1:
        arrays = [each.cast(pa.timestamp("us"), safe=False) for each in arrays]
    tables = [pa.table({"": each}) for each in arrays]
    column = pa.concat_tables(tables, promote_options="permissive").column(0) if tables else pa.nulls(0)
    return column.cast(pa.float64()) if pa.types.is_null(column.type) else column
