"""Dates as days since 1970, and the clock of a time zone.

A date with a zone counts in UTC, so that one instant is one number. A date without one, whose zone is "", counts as
its clock reads.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timezone, tzinfo
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.data.columns import Column, Factor, label, text
from moindre.data.spelling import read_date

DAY = np.timedelta64(1, "D")
# A float64 of days resolves a microsecond only until 2059, but ten of them for centuries more.
_TICK = np.timedelta64(10, "us")
_DATE_AND_TIME = re.compile(r"\s*(\S+)[ T](\d\d?)(:\d\d[\d:.]*) ?(Z|[-+][\d:]+)?\s*")


class Dates(np.ndarray):
    """A column of days that knows its zone. Taking or joining rows keeps it; arithmetic gives plain numbers."""

    zone: str

    def __array_finalize__(self, parent: Any) -> None:
        self.zone = getattr(parent, "zone", "")

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return result[()] if return_scalar else np.asarray(result)

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, keywords: Any) -> Any:
        result = super().__array_function__(function, types, arguments, keywords)
        return dated(result, self.zone) if function is np.concatenate else result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dated, (np.asarray(self), self.zone)


def dated(days: Array, zone: str) -> Dates:
    column = days.view(Dates)
    column.zone = zone
    return column


def like(example: Column, column: Column) -> Column:
    """`column` as dates, if `example` is. It then holds days, or is a factor whose levels are days."""
    if not isinstance(example, Dates):
        return column
    return dated(column.lookup(np.array(column.levels)) if isinstance(column, Factor) else column, example.zone)


def zone_name(zone: tzinfo | None) -> str:
    """A name that pandas reads back."""
    import pyarrow

    # The name of a fixed offset, such as "CEST", may be no zone's.
    if zone is not None and (offset := zone.utcoffset(None)) is not None:
        zone = timezone(offset)
    try:
        return pyarrow.timestamp("s", zone).tz or ""
    except (ValueError, pyarrow.ArrowException):
        return str(zone)


def days_of(stamps: Array) -> Array:
    days: Array = (stamps - np.datetime64(0, "D")) / DAY
    return days


def stamps_of(days: Array) -> Array:
    stamps: Array = np.datetime64(0, "us") + np.rint(days * (DAY / _TICK)) * _TICK
    return stamps


def to_clock(days: Array, zone: str) -> Array:
    """What the zone's clock reads at these instants."""
    if not zone:
        return days
    import pandas as pd

    instants = pd.DatetimeIndex(stamps_of(days), tz="UTC")
    return days_of(instants.tz_convert(zone).tz_localize(None).to_numpy())


def from_clock(days: Array, zone: str) -> Array:
    """The first instants at which the zone's clock reads this, or has passed it."""
    if not zone:
        return days
    import pandas as pd

    is_summer = np.ones(len(days), dtype=bool)
    instants = pd.DatetimeIndex(stamps_of(days)).tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward")
    return days_of(instants.tz_convert(None).to_numpy())


def read_times(labels: Sequence[str], zone: str) -> Array:
    """Dates written year first, perhaps with a time, by the zone's clock unless they give an offset. NaN for others."""
    readings = [_read_time(each) for each in labels]
    days = np.array([day for day, _ in readings], dtype=float)
    has_offset = np.array([is_instant for _, is_instant in readings], dtype=bool)
    return np.where(has_offset, days, from_clock(days, zone))


def _read_time(spelled: str) -> tuple[float, bool]:
    """The days, and whether they count in UTC."""
    found = _DATE_AND_TIME.fullmatch(spelled)
    if found is None:
        return read_date(spelled), False
    date, hour, rest, offset = found.groups("")
    if math.isnan(day := read_date(date)):
        return day, False
    try:
        time = datetime.fromisoformat(f"1970-01-01T{hour:0>2}{rest}{offset or 'Z'}")
    except ValueError:
        return math.nan, False
    since_midnight = np.timedelta64(time - datetime(1970, 1, 1, tzinfo=UTC))
    return float((int(day) * DAY + since_midnight) / DAY), bool(offset)


def level_times(column: Factor, zone: str) -> Array:
    """`read_times` of each level."""
    return read_times([label(level) for level in column.levels], zone)


def spell_times(days: Array, zone: str) -> list[str]:
    """As R prints them: by the zone's clock, and without the time at midnight."""
    spelled = np.datetime_as_string(stamps_of(to_clock(days, zone))).tolist()
    return [each.rstrip("0").removesuffix(".").removesuffix("T00:00:00").replace("T", " ") for each in spelled]


def time_labels(days: Array, zone: str) -> Factor:
    import pandas as pd

    codes, distinct = pd.factorize(np.asarray(days))
    return text(codes, spell_times(distinct, zone))
