"""Finds the rows at the end of a table that are not data: footnotes, and totals."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.errors import counted
from moindre.data.reading import patterns
from moindre.data.reading.totals import KEEP, count_totals

_FOOTNOTE = re.compile(r"[-_*#(\u00a9]|(source|quelle|note)s?\b|.*:|(\S+\s){3}", re.IGNORECASE)
_MOST_ROWS = 50


def is_empty(columns: list[Any]) -> Any:
    """For each row, whether all these columns are blank."""
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in sorted(columns, key=lambda column: (pa.types.is_string(column.type), column.null_count)):
        is_text = pa.types.is_string(column.type)
        if not (is_text or column.null_count) or not empty.any():
            return np.zeros(len(column), dtype=bool)
        empty &= np.asarray(pc.utf8_is_space(column).fill_null(True) if is_text else column.is_null())
    return empty


def without_footer(table: Any, decimal: str | None, file: str, notes: list[str], is_whole: bool) -> Any:
    """Unless `is_whole`, these are only the last rows of their file."""
    used = [column for column in table.columns if column.null_count < len(column)]
    count = table.num_rows
    if len(used) < 2:
        return table
    first, is_alone = used[0][-_MOST_ROWS:].to_pylist(), is_empty([column[-_MOST_ROWS:] for column in used[1:]])
    if len(used) > 2:
        # A key and its value, as "Rows:,12" is, under labels that are no keys.
        is_key = np.array([isinstance(cell, str) and cell.rstrip().endswith(":") for cell in first], bool)
        is_alone |= is_key & ~is_key[0] & is_empty([column[-_MOST_ROWS:] for column in used[2:]])
    is_values = any(isinstance(cell, str) and patterns.is_value(cell.strip()) for cell in first[: len(first) // 2])
    words = 0
    while (
        words < len(first) - 1
        and is_alone[-1 - words]
        and isinstance(cell := first[-1 - words], str)
        and not patterns.is_value(cell.strip())
    ):
        words += 1
    # Under a column of names, a lone word may be one more name, with its values missing.
    if start := next((at for at in range(words, 0, -1) if is_values or _FOOTNOTE.match(first[-at].strip())), 0):
        notes.append(f"Skipped {counted(start, 'row')} below the data in {file}, from {first[-start][:40]!r}. {KEEP}")
        count -= start
    totals = count_totals([column.slice(0, count) for column in used], decimal, file, is_whole)
    if totals:
        notes.append(f"Left out the last {counted(totals, 'row')} of {file}, as totals. {KEEP}")
    return table.slice(0, count - totals)
