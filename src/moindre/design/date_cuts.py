"""`cut()` of dates. As in R, an interval holds its start, and is named after it."""

import re

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError, listing
from moindre.core.summaries import Extent
from moindre.data.times import days_of, from_clock, read_times, spell_times, stamps_of, to_clock
from moindre.design.arguments import Argument, constants, flag, known_numbers
from moindre.design.factors import MAX_LEVELS, Cut, learn_cut
from moindre.design.numbers import Numbers

# NumPy's unit for each period, and how many of those it lasts.
_PERIODS = {
    "sec": ("s", 1),
    "min": ("m", 1),
    "hour": ("h", 1),
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
}
_PERIOD = re.compile(rf"(?:([1-9]\d{{0,5}}) )?({'|'.join(_PERIODS)})s?")
_FIRST_SUNDAY = 3  # in days since 1970


def learn_date_cut(
    x: Argument,
    breaks: Argument,
    labels: Argument = (),
    start_on_monday: Argument = (True,),
    right: Argument = (False,),
    include_lowest: Argument = (False,),
    dig_lab: Argument = (3.0,),
    ordered_result: Argument = (False,),
    tz: Argument = ("",),
) -> Cut:
    """`breaks` are dates, a number of intervals, or a period such as "month" or "2 weeks"."""
    values = known_numbers(x)
    zone = str(constants(tz, "tz")[0])
    given = constants(breaks, "breaks")
    if len(given) == 1 and isinstance(given[0], str):
        edges = _period_breaks(given[0], values, zone, flag(start_on_monday, "start.on.monday"))
        breaks = tuple(edges.tolist())
    elif str in map(type, given):
        edges = read_times(list(map(str, given)), zone)
        if np.isnan(edges).any():
            raise FormulaError("the breaks must be dates, written as '2024-12-25' or '2024-12-25 18:30'")
        breaks = tuple(edges.tolist())
    if not len(labels):
        numbered = learn_cut(x, breaks, (False,), include_lowest, right)
        starts = _earliest(numbered, values) if len(breaks) == 1 else np.array(numbered.breaks[:-1])
        labels = tuple(spell_times(starts, zone))
    return learn_cut(x, breaks, labels, include_lowest, right, dig_lab, ordered_result)


def _earliest(numbered: Cut, values: Numbers) -> Array:
    """The first date in each interval; or if it is empty, its start."""
    starts = np.array(numbered.breaks[:-1])

    def of_run(days: Array) -> Extent:
        earliest = np.full(len(starts), np.inf)
        np.minimum.at(earliest, np.asarray(numbered(days), np.intp) - 1, days)
        return Extent(earliest, 0.0)

    found = values.reduce(of_run).low
    return np.where(np.isfinite(found), found, starts)


def _period_breaks(period: str, values: Numbers, zone: str, starts_on_monday: bool) -> Array:
    """From the start of the period that holds the first date, to beyond the last."""
    found = _PERIOD.fullmatch(period)
    if found is None:
        raise FormulaError(
            f"breaks must be dates, a count, or a period such as '2 weeks'; the periods are {listing(_PERIODS)}"
        )
    unit, length = _PERIODS[found[2]]
    step = length * int(found[1] or 1)
    ends = np.array([values.low, values.high])
    first, last = stamps_of(to_clock(ends, zone)).astype(f"M8[{unit}]").astype(np.int64).tolist()
    origin = _FIRST_SUNDAY + starts_on_monday if found[2] == "week" else 0
    first -= (first - origin) % length
    if (count := (last - first) // step + 1) > MAX_LEVELS:
        raise FormulaError(f"this makes more than the limit of {MAX_LEVELS:,} levels")
    clock = (first + step * np.arange(count + 1)).astype(f"M8[{unit}]").astype("M8[s]")
    # A reading that the clock skips in spring falls on the next one.
    return np.unique(from_clock(days_of(clock), zone))
