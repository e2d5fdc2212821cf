"""Writes rows piece by piece: as CSV that a spreadsheet opens as plain values, or as Parquet, which is exact."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.errors import DataError
from moindre.data.streams.spill import Spill

Columns = Sequence[tuple[str, Any]]
Write = Callable[[Columns], list[int]]  # it gives each column's count of missing values

# A spreadsheet runs a cell that starts so, even after spaces, or in full-width letters. A plain number is safe.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")
# One that splits at semicolons or tabs would start a new cell after them.
_INNER_FORMULA = re.compile(r"([;\t\r\n])(?=[\s\"]*[-=+@])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def _field(text: str, is_terminal: bool) -> str:
    text = _INNER_FORMULA.sub(r"\1'", "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text)
    if is_terminal:
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\t\r\n]', text) or not text else text


def _as_arrow(values: Any) -> Any:
    array = values.to_arrow() if hasattr(values, "to_arrow") else values
    return array if isinstance(array, pa.Array | pa.ChunkedArray) else pa.array(array, from_pandas=True)


def _fields(array: Any, is_terminal: bool) -> Any:
    text = array.cast(pa.string())
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return text
    distinct = pc.unique(text).drop_null()
    return pa.array([_field(each, is_terminal) for each in distinct.to_pylist()], pa.string()).take(
        pc.index_in(text, distinct)
    )


@contextmanager
def csv_writer(stream: BinaryIO) -> Iterator[Write]:
    """A missing value is NA, so that no row is ever blank."""
    is_terminal = stream.isatty()
    has_header = False

    def write(columns: Columns) -> list[int]:
        nonlocal has_header
        fields = [_fields(_as_arrow(values), is_terminal) for _, values in columns]
        if not has_header:
            stream.write((",".join(_field(name, is_terminal) for name, _ in columns) + "\n").encode())
            has_header = True
        rows = pc.binary_join_element_wise(*(each.fill_null("NA") for each in fields), ",")
        stream.write("".join([row + "\n" for row in rows.to_pylist()]).encode())
        return [each.null_count for each in fields]

    yield write
    stream.flush()


@contextmanager
def parquet_writer(stream: BinaryIO) -> Iterator[Write]:
    """The pieces wait on disk until all have come, since a later one may turn whole numbers into fractions."""
    from pyarrow import parquet

    spill = Spill()
    kept: list[Callable[[], Any]] = []

    def write(columns: Columns) -> list[int]:
        arrays = [_as_arrow(values) for _, values in columns]
        typed = [pa.nulls(len(each)) if each.null_count == len(each) else each for each in arrays]
        kept.append(spill.keep(pa.table(typed, [name for name, _ in columns])))
        return [each.null_count for each in arrays]

    yield write
    try:
        schema = pa.unify_schemas([piece().schema for piece in kept], promote_options="permissive")
        with parquet.ParquetWriter(stream, schema) as writer:
            for piece in kept:
                writer.write_table(piece().cast(schema))
    except pa.ArrowException as error:
        raise DataError(f"Cannot write these columns as Parquet: {str(error)[:200]}. Write CSV instead.") from None
