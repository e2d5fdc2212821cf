"""Numbers and dates that arrive as text."""

import math
import re
import unicodedata
from collections import defaultdict
from datetime import date
from functools import lru_cache

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.columns import Factor, Level, label

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_ISO_DATE = re.compile(r"\s*(\d{4})[-/](\d\d?)[-/](\d\d?)\s*")
_EPOCH = date(1970, 1, 1).toordinal()
_MISSING_MARKS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null"})
# Fewer numeric labels than this beside a text one, such as 1, 2, 3 and "4+", are taken for categories.
_FEWEST_MEASUREMENTS = 8


class UnclearDatesError(DataError):
    """A column surely holds dates, but could be read in two ways."""


def tidied(spelled: str) -> str:
    """A label as it is read from a file: without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", spelled.strip())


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
    if _MISSING_MARKS.issuperset(words) or is_stray_text(readings[is_number], len(words)):
        return first_unreadable(column, readings)
    return None


def is_stray_text(numbers: Array, n_words: int) -> bool:
    """Whether so many distinct words, beside these distinct numbers, are slips in a column of measurements."""
    return len(numbers) > n_words and (
        len(numbers) >= _FEWEST_MEASUREMENTS or bool((numbers != np.rint(numbers)).any())
    )


@lru_cache(maxsize=64)
def lookalike_note(name: str, levels: tuple[Level, ...]) -> str:
    """Points out labels that were probably meant to be one."""
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            alike["".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")].append(level)
    groups = [" and ".join(map(repr, group[:3])) for group in alike.values() if len(group) > 1]
    cause = "differ only by case, spaces or a final point, and are taken as different levels"
    return f"In {name}, {'; '.join(groups[:4])} {cause}. If they are one, spell them alike." * bool(groups)
