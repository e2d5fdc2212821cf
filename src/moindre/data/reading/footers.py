"""Finds the rows at the end of a table that are not data: footnotes, and totals."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.errors import DataError, counted
from moindre.data.reading import patterns

_KEEP = "If they are data, give keep_footer=True (--keep-footer)."
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|somme|(ins)?gesamt|average|mean|moyenne|mittelwert)\b",
    re.IGNORECASE,
)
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


def footer_note(count: int, file: str, first: str) -> str:
    return f"Skipped {counted(count, 'row')} below the data in {file}, from {first[:40]!r}. {_KEEP}"


def without_footer(table: Any, file: str, notes: list[str], is_whole: bool) -> Any:
    """Unless `is_whole`, these are only the last rows of their file."""
    used = [column for column in table.columns if column.null_count < len(column)]
    count = table.num_rows
    if len(used) < 2:
        return table
    first, is_alone = used[0][-_MOST_ROWS:].to_pylist(), is_empty([column[-_MOST_ROWS:] for column in used[1:]])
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
        notes.append(footer_note(start, file, first[-start]))
        count -= start
    totals = _count_totals([column.slice(0, count) for column in used], file, is_whole)
    if totals:
        notes.append(f"Left out the last {counted(totals, 'row')} of {file}, as totals. {_KEEP}")
    return table.slice(0, count - totals)


def _label(columns: list[Any], row: int) -> str:
    """The row's word for a total, if no row of data has it."""
    for column in columns[:3]:
        if isinstance(cell := column[row].as_py(), str) and _TOTAL.match(cell.strip()):
            return cell * (pc.index(column, cell).as_py() == row)  # type: ignore[no-any-return]
    return ""


def _count_totals(columns: list[Any], file: str, is_whole: bool) -> int:
    """They need a word for it, or else a blank label; and figures that are the sums or means of those above."""
    end = start = len(columns[0])
    while start > max(end - 3, 2 * is_whole) and _label(columns, start - 1):
        start -= 1
    is_named = start < end
    if not is_named and (end < 4 or not is_whole or columns[0].null_count != 1 or columns[0][-1].is_valid):
        return 0
    start -= not is_named
    numeric = [each for each in columns if pa.types.is_integer(each.type) or pa.types.is_floating(each.type)]
    figures = [(each[start].as_py(), each.slice(0, start)) for each in numeric if each[start].is_valid]
    agree = [
        any(
            math.isclose(value, statistic(above).as_py() or 0, rel_tol=2e-3 if is_named else 1e-9)
            for statistic in (pc.sum, pc.mean)[: 1 + is_named]
        )
        for value, above in figures
    ]
    if not is_named:
        return int(bool(agree) and all(agree) and all(value for value, _ in figures))
    label = _label(columns, start)
    if any(agree) or not is_whole or not figures or patterns.is_value(str(columns[0][0].as_py())):
        return end - start
    # Sums of rounded or partly hidden figures need not agree, but they are at least as large as any.
    if all(value >= pc.max(above).as_py() for value, above in figures if above.null_count < start):
        raise DataError(
            f"The row {label!r} of {file} looks like totals, but is not the sum of those above. Remove it. {_KEEP}"
        )
    return 0
