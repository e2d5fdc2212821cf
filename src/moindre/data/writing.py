"""Writes CSV that a spreadsheet opens as plain values."""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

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


def _fields(values: Any, is_terminal: bool) -> Any:
    array = values.to_arrow() if hasattr(values, "to_arrow") else values
    array = array if isinstance(array, pa.Array | pa.ChunkedArray) else pa.array(array, from_pandas=True)
    text = array.cast(pa.string())
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return text
    distinct = pc.unique(text).drop_null()
    return pa.array([_field(each, is_terminal) for each in distinct.to_pylist()], pa.string()).take(
        pc.index_in(text, distinct)
    )


def write_rows(stream: BinaryIO, columns: Sequence[tuple[str, Any]], with_header: bool) -> list[int]:
    """A missing value is NA, so that no row is ever blank. Gives each column's count of those."""
    is_terminal = stream.isatty()
    fields = [_fields(values, is_terminal) for _, values in columns]
    if with_header:
        stream.write((",".join(_field(name, is_terminal) for name, _ in columns) + "\n").encode())
    rows = pc.binary_join_element_wise(*(each.fill_null("NA") for each in fields), ",")
    stream.write("".join([row + "\n" for row in rows.to_pylist()]).encode())
    return [each.null_count for each in fields]
