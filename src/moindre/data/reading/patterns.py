"""How numbers, dates and missing values are spelled in cells. Both Python's and Arrow's engines read these patterns."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MISSING = ("", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "?")
# Among labels, these may be labels: dashes, points, stars, a colon with its flags, and a spreadsheet's errors.
MISSING_AMONG_VALUES = (
    "[-\u2013\u2014]+|[.\u2026]+|[*]+|:(?: ?[a-z]{1,3})?|null|NULL|Null|None|\\\\N|#(?:DIV/0!|VALUE!|NUM!|REF!|NULL!)"
)


def _number(mark: str, separator: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[ '\u2019{separator}][0-9]{{3}})+|[0-9]+"
    return rf"[-+]?(?:(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?|INF)"


# By decimal mark. The other mark, a space or an apostrophe may separate thousands.
NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
# Digits that are labels: as numbers they would lose a leading zero or their last digits.
CODE = "0[0-9]{3,}|0[xX][0-9a-fA-F]+|[0-9]{19,}"
UNITS = "[$\u20ac\u00a3\u00a5\u20b9\u20a9\u20bd%]"

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_YEAR, _SMALL, _GAP = "[12][0-9]{3}", "[0-9]{1,2}", "[-/., ]+"
_ANY_YEAR = "[0-9]{2}(?:[0-9]{2})?"
DOTTED_DATE = rf"{_SMALL}\. ?{_SMALL}\. ?{_YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}"
DOTTED_TIME = r"(?:[01]?[0-9]|2[0-4])\.[0-5][0-9]\.[0-5][0-9]"
# The orders in which each spelling may give the day, month and year.
DATES = {
    f"{_YEAR}[-/.]{_SMALL}[-/.]{_SMALL}": ("ymd",),
    f"{_SMALL}[-/]{_SMALL}[-/]{_ANY_YEAR}": ("dmy", "mdy"),
    DOTTED_DATE: ("dmy", "mdy"),
    f"{_SMALL}(?:st|nd|rd|th)?{_GAP}{_MONTH}{_GAP}{_ANY_YEAR}|{_SMALL}{_MONTH}{_YEAR}": ("dmy",),
    f"{_MONTH}{_GAP}{_SMALL}(?:st|nd|rd|th)?{_GAP}{_ANY_YEAR}": ("mdy",),
    f"{_YEAR}{_GAP}{_MONTH}{_GAP}{_SMALL}": ("ymd",),
}
_CLOCK = r"(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-5][0-9])(?:[:.](?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
TIME = f"(?:,?[ T]{_CLOCK} ?(?P<half>[AaPp][Mm])?(?:Z| UTC)?)?"

_NUMBERS = {mark: re.compile(pattern) for mark, pattern in NUMBERS.items()}
_CODE = re.compile(CODE)
_MISSING_AMONG_VALUES = re.compile(MISSING_AMONG_VALUES)
_DECORATION = re.compile(rf"^\(|\)$|-$| ?{UNITS} ?")
_DATE = re.compile(f"(?:{'|'.join(DATES)}){TIME}(?:[-+][0-9:]+)?|(?i:true|false)")


def plain(cell: str) -> str:
    """Full-width digits, no-break spaces and the typographic minus as their ordinary twins."""
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which this cell is a number."""
    bare = _DECORATION.sub("", plain(cell))
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(bare)]


@lru_cache(maxsize=4096)  # the first rows are judged several times over
def is_value(cell: str) -> bool:
    return bool(_NUMBERS["."].fullmatch(cell) or marks_of(cell) or _DATE.fullmatch(plain(cell)))


def is_code(cell: str) -> bool:
    return bool(_CODE.fullmatch(cell))


def is_gap(cell: str) -> bool:
    """Whether it would be missing in a column of values."""
    return cell in MISSING or bool(_MISSING_AMONG_VALUES.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_value(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one that these cells show beyond doubt, unless they show both or neither."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    shown = {marks[0] for marks in map(marks_of, marked) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None
