"""Makes the dates of new rows mean what those of the fit meant."""

import numpy as np

from moindre.core.errors import DataError
from moindre.data.columns import Column, Factor, missing
from moindre.data.spelling import first_unreadable
from moindre.data.table import Table
from moindre.data.times import Dates, dated, from_clock, level_times, time_labels, to_clock
from moindre.design.design import Design

# Far below a second, and far above the rounding of a change of zone.
_SAME_TIME = 1e-8


def match_dates(table: Table, design: Design) -> None:
    zones = design.dates or {}
    for name in design.predictor_columns:
        column = table.column(name)
        if name not in zones and not isinstance(column, Dates):
            continue
        if name in zones:
            _refuse_numbers(name, column)
        if not _held_numbers(design, name):
            table.columns[name] = time_labels(column, column.zone) if isinstance(column, Dates) else column
        elif name in zones:
            table.columns[name] = _as_dates(table, name, column, zones[name])
        else:
            raise DataError(f"Column {name!r} holds dates, but the model was fitted on plain numbers there.")


def _refuse_numbers(name: str, column: Column) -> None:
    if not isinstance(column, Dates | Factor) and not missing(column).all():
        raise DataError(
            f"Column {name!r} holds numbers, but the model was fitted on dates there. Give dates, or text such as "
            "'2024-12-25'. For days since 1970, give pd.to_datetime(days, unit='D')."
        )


def _held_numbers(design: Design, name: str) -> bool:
    """As opposed to labels. Dates count as numbers."""
    return any(name in variable.numeric_columns for variable in design.predictors)


def _as_dates(table: Table, name: str, column: Column, zone: str) -> Column:
    """Text, and dates without a zone, are read by the clock of the fit's `zone`."""
    if isinstance(column, Dates):
        return _in_zone(name, column, zone)
    if not isinstance(column, Factor):
        return column
    days = level_times(column, zone)
    if (row := first_unreadable(column, days)) is not None:
        raise DataError(
            f"{table.text_cell(name, column, row)}, but the model was fitted on dates there. "
            "Write them as '2024-12-25' or '2024-12-25 18:30'."
        )
    return dated(column.lookup(days), zone)


def _in_zone(name: str, column: Dates, zone: str) -> Dates:
    if not column.zone:
        return dated(from_clock(column, zone), zone)
    if not zone and (np.abs(to_clock(column, column.zone) - column) > _SAME_TIME).any():
        raise DataError(
            f"Column {name!r} is in the time zone {column.zone}, but the model was fitted on dates without one. "
            "Drop it with .dt.tz_localize(None) to keep the local time, or with .dt.tz_convert(None) for UTC."
        )
    return column
