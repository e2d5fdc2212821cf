"""Numbers and dates that arrive as text."""

import math
import re
from datetime import date

import numpy as np

from moindre.core.arrays import Array
from moindre.data.columns import Factor, label

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_ISO_DATE = re.compile(r"\s*(\d{4})[-/](\d\d?)[-/](\d\d?)\s*")
_EPOCH = date(1970, 1, 1).toordinal()
_MISSING_MARKS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null"})
# Fewer numeric labels than this beside a text one, such as 1, 2, 3 and "4+", are taken for categories.
_FEWEST_MEASUREMENTS = 8


def read_number(spelled: str) -> float:
    return float(spelled) if _NUMBER.fullmatch(spelled) else math.nan


def read_date(spelled: str) -> float:
    """Days since 1970 of a date written year first, or NaN."""
    found = _ISO_DATE.fullmatch(spelled)
    try:
        return float(date(*map(int, found.groups())).toordinal() - _EPOCH) if found else math.nan
    except ValueError:
        return math.nan


def read_number_or_date(spelled: str) -> float:
    number = read_number(spelled)
    return read_date(spelled) if math.isnan(number) else number


def first_unreadable(column: Factor, readings: Array) -> int | None:
    """The first row whose level has NaN in `readings`."""
    unreadable = column.lookup(np.isnan(readings), False)
    return int(unreadable.argmax()) if unreadable.any() else None


def stray_text_row(column: Factor) -> int | None:
    """The first row of text in a column that otherwise holds measurements."""
    readings = np.array([read_number(label(level)) for level in column.levels])
    is_number = ~np.isnan(readings)
    if is_number.all() or not is_number.any():
        return None
    words = [label(level).strip().lower() for level, numeric in zip(column.levels, is_number) if not numeric]
    measured = is_number.sum() >= _FEWEST_MEASUREMENTS or (readings[is_number] % 1 != 0).any()
    if _MISSING_MARKS.issuperset(words) or (measured and is_number.sum() > len(words)):
        return first_unreadable(column, readings)
    return None
