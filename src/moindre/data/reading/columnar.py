"""Parquet, Feather and JSON Lines, which Arrow reads. A frame that was saved gets its own columns back."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.errors import DataError
from moindre.data.collation import collation_key
from moindre.data.conversion import in_one_piece
from moindre.data.reading.piece import Piece

PIECE_ROWS = 2**17
_JSON_BLOCK_BYTES = 2**24
_STRING_OR_NAN = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|NaN')


class FrameSchema:
    """What pandas and Polars record about a frame, beside Arrow's types."""

    def __init__(self, schema: Any) -> None:
        self._schema = schema
        recorded = schema.pandas_metadata or {}
        self.pandas_columns = {each.get("field_name", each["name"]): each for each in recorded.get("columns", ())}
        # pandas stores a frame's row labels as columns, which the `.` of a formula must not take for predictors.
        self.index = [name for name in recorded.get("index_columns", ()) if name in schema.names]
        self.names = [name for name in schema.names if name not in self.index]
        self.categorical = {name for name, each in self.pandas_columns.items() if each["pandas_type"] == "categorical"}

    @cached_property
    def _polars_categories(self) -> dict[str, bool]:
        """For each, whether it is an Enum."""
        found = {}
        for field in self._schema:
            for key in field.metadata or ():
                if key.startswith((b"_PL_ENUM", b"_PL_CATEGORICAL")) and pa.types.is_dictionary(field.type):
                    found[field.name] = key.startswith(b"_PL_ENUM")
        return found

    def restored(self, name: str, column: Any) -> Any:
        """The column, as a model would meet it in the frame."""
        if name in self.categorical and not pa.types.is_dictionary(column.type):
            # Parquet keeps only the categories that are text.
            return sorted_categories(column, ordered=self.pandas_columns[name]["metadata"]["ordered"])
        if name not in self._polars_categories:
            return column
        if self._polars_categories[name]:
            # An Enum has an order of levels, but is not an ordered factor.
            encoded = in_one_piece(column)
            return pa.DictionaryArray.from_arrays(encoded.indices.cast(pa.int32()), _strings(encoded.dictionary))
        return sorted_categories(_strings(column))

    def piece(self, table: Any, file: str, notes: list[str], first_row: int = 0) -> Piece:
        places = [at for at, name in enumerate(table.column_names) if name not in self.index]
        return Piece(
            names=self.names,
            n_rows=table.num_rows,
            column=lambda at: self.restored(self.names[at], table.column(places[at])),
            file=file,
            notes=notes,
            labels=[(None if name.startswith("__") else name, table.column(name)) for name in self.index],
            first_row=first_row,
        )


def _strings(column: Any) -> Any:
    """Arrow cannot yet decode a dictionary of string views."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), pa.string()))
    return column.cast(pa.string())


def sorted_categories(column: Any, ordered: bool = False) -> Any:
    column = in_one_piece(column)
    if column.null_count == len(column):
        return column
    values = pc.unique(column).drop_null().to_pylist()
    levels = pa.array(sorted(values, key=collation_key if isinstance(values[0], str) else None), column.type)
    return pa.DictionaryArray.from_arrays(pc.index_in(column, levels), levels, ordered=ordered)


def open_parquet(file: Any, **options: Any) -> Any:
    from pyarrow import parquet

    source = parquet.ParquetFile(file, **options)
    if any((field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period" for field in source.schema_arrow):
        import pandas as pd

        # Arrow takes periods for plain counts, until pandas has once shown it one.
        pa.array(pd.PeriodIndex([], freq="D"))
        return parquet.ParquetFile(file, **options)
    return source


def parquet_pieces(stream: Any, file: str, notes: list[str], whole: bool) -> Iterator[Piece]:
    source = open_parquet(stream)
    schema = FrameSchema(source.schema_arrow)
    first_row = 0
    for table in [source.read()] if whole or not source.metadata.num_rows else source.iter_batches(PIECE_ROWS):
        yield schema.piece(table, file, notes, first_row)
        first_row += table.num_rows


def read_feather(stream: Any, file: str, notes: list[str]) -> Piece:
    from pyarrow import feather

    table = feather.read_table(stream)
    return FrameSchema(table.schema).piece(table, file, notes)


def read_json_lines(stream: Any, file: str, notes: list[str]) -> Piece:
    """A field of an inner object becomes a column such as address.city."""
    from pyarrow import json

    text = stream.read()
    if b"NaN" in text:
        # Python writes it, though JSON has no such value.
        text = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", text)
    table = json.read_json(pa.BufferReader(text), json.ReadOptions(block_size=_JSON_BLOCK_BYTES))
    if table.num_rows == 1 and all(map(pa.types.is_nested, table.schema.types)):
        raise DataError(f"{file} is one JSON object, and not JSON Lines, with one for each row. Use pandas.read_json.")
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return Piece(table.column_names, table.num_rows, table.column, file, notes)
