"""Reads the usual spellings of dates and times."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.arrays import Array
from moindre.data.reading.matching import Cells, matches
from moindre.data.reading.options import option
from moindre.data.reading.patterns import DATES, DOTTED_DATE, DOTTED_TIME, TIME
from moindre.data.spelling import UnclearDatesError

_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_PARTS = "^(?P<a>[0-9]+|[A-Za-z]+)(?:st|nd|rd|th)?[-/., ]*(?P<b>[0-9]+|[A-Za-z]+)(?:st|nd|rd|th)?[-/., ]*(?P<c>[0-9]+)"
# As in POSIX and R, a year of two digits is from 1969 to 2068.
_PIVOT = 69
_ORDERS = ("dmy", "mdy")
_EITHER = f"{option('dayfirst', True)} or {option('dayfirst', False)}"


def _numbers(parts: Any, field: str) -> Array:
    """A month's name is its number, and an absent part is zero."""
    text = pc.struct_field(parts, field).fill_null("")
    month = pc.add(pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(text, 0, 3)), _MONTHS), 1).cast(pa.string())
    return np.asarray(
        pc.coalesce(month, pc.if_else(pc.match_substring_regex(text, "^[0-9]"), text, "0")).cast(pa.float64())
    )


def _in_order(cells: Any, order: str) -> Array:
    """NaT where a cell is no date. `order` is "dmy" or "mdy", for the spellings that allow both."""
    parts = pc.extract_regex(cells, f"{_PARTS}{TIME}$")
    found, dates = [_numbers(parts, field).astype(np.int64) for field in "abc"], np.full(len(cells), "NaT", "M8[us]")
    hour, minute, second = (_numbers(parts, field) for field in ("hour", "minute", "second"))
    half = pc.utf8_lower(pc.struct_field(parts, "half").fill_null(""))
    hour = np.where(np.asarray(pc.equal(half, "")), hour, hour % 12 + 12 * np.asarray(pc.equal(half, "pm")))
    times = np.rint((hour * 3600 + minute * 60 + second) * 1e6).astype("m8[us]")
    for pattern, orders in DATES.items():
        is_own = matches(cells, f"(?:{pattern}){TIME}")
        year, month, day = (found[(order if order in orders else orders[0]).index(part)] for part in "ymd")
        year = np.where(year < 100, year + np.where(year < _PIVOT, 2000, 1900), year)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        is_own = is_own & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months) & (hour <= 24)
        dates[is_own] = (days + times)[is_own]
    return dates


def are_dates(cells: Cells) -> Array:
    """Which are spelled as dates, right or wrong."""
    return cells.match(f"(?:{'|'.join(DATES)}){TIME}")


def read_dates(cells: Cells) -> Any:
    """The date of each cell, or None if they are times of day such as 18.00.00."""
    readings = {order: _in_order(cells.texts, order) for order in _ORDERS}
    n_unread = {order: np.isnat(dates).sum() for order, dates in readings.items()}
    order = _known_order(cells)
    if n_unread[order or "dmy"] and cells.match(DOTTED_TIME).all():
        return None
    if order is None and cells.match("[0-9]{2}-[0-9]{2}-[0-9]{2}").all():
        raise UnclearDatesError(
            f"{cells.place(0)}, which may start with the year, the day or the month. "
            f"Write the year in full, or give {_EITHER}."
        )
    best = order or min(_ORDERS, key=n_unread.__getitem__)
    if n_unread[best]:
        cause = "which is not a date as the others are"
        if not min(n_unread.values()) and cells.name not in cells.options.settled.date_orders:
            cause = f"which is a date only with {option('dayfirst', best != 'dmy')}"
        raise cells.stray(np.isnat(readings[best]), cause)
    if order is None and (differs := readings["dmy"] != readings["mdy"]).any():
        if not max(n_unread.values()):
            raise UnclearDatesError(
                f"{cells.place(int(differs.argmax()))}, and no date there shows whether the day or the month "
                f"comes first. Give {_EITHER}."
            )
        cells.options.settled.date_orders[cells.name] = best
    return pa.array(readings[best])


def _known_order(cells: Cells) -> str | None:
    if cells.options.dayfirst is not None:
        return "dmy" if cells.options.dayfirst else "mdy"
    # Where dates are written with points, the day comes first.
    if cells.match(f"(?:{DOTTED_DATE}){TIME}").any():
        return "dmy"
    return cells.options.settled.date_orders.get(cells.name)
