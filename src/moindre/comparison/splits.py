"""Which rows train, and which are scored, in each fold."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from moindre.comparison.study import Study
from moindre.core.arrays import Array
from moindre.core.errors import DataError, Doubt, OptionError, check_count, counted
from moindre.data.columns import Column, Factor, as_factor, label, missing, numbers
from moindre.data.conversion import holds_dates, to_column
from moindre.data.spelling import UnclearDatesError
from moindre.data.table import Table
from moindre.data.times import Dates, read_times
from moindre.design.learning import FOLDS
from moindre.models.folds import FEWEST_FOLDS, given_folds, random_folds

INNER_FOLDS = 5
_FEWEST_ROWS = 8


class Scheme(NamedTuple):
    """An entry per row of the study."""

    kind: str
    folds: Array  # from 1; in forward folds, 0 for the rows that only train
    units: Array | None  # the times or groups, by which any tuning inside a fold must also split
    description: str
    notes: list[str]

    def training(self, fold: int) -> Array:
        return np.flatnonzero(self.folds < fold if self.kind == "forward" else self.folds != fold)

    def inner(self, rows: Array) -> Array | None:
        """Folds for tuning on these rows, unless random ones serve."""
        if self.units is None or len(np.unique(units := self.units[rows])) < 3:
            return None
        return _blocks(units, INNER_FOLDS) if self.kind == "forward" else _dealt(units, INNER_FOLDS, 0)


def _blocks(times: Array, count: int) -> Array:
    """Runs of nearly equal size. Rows of one time stay together."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.unique(earlier * count // len(times), return_inverse=True)[1] + 1


def _dealt(groups: Array, count: int, seed: int) -> Array:
    """Whole groups, dealt out from the largest down, back and forth, so that the folds are of like size."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes])
    turn, place = np.divmod(np.argsort(order), count := min(count, len(sizes)))
    return np.where(turn % 2, count - place, place + 1)[codes]


def _times(column: Column) -> Array | None:
    if not isinstance(column, Factor):
        return numbers(column)
    if column.kind == "ordered":
        return column.lookup(np.arange(len(column.levels)))
    spelled = (level + "-01" * (len(level) == len("2024-12")) for level in map(label, column.levels))
    # Most columns of labels show at their first that they are not dates.
    if np.isnan(read_times(first := list(islice(spelled, 1)), "")).any():
        return None
    times = read_times([*first, *spelled], "")
    return None if np.isnan(times).any() else column.lookup(times)


def _dated_columns(table: Table, study: Study) -> Iterator[tuple[str, Any]]:
    for name in table.names:
        try:
            if name not in study.learning.design.response.columns:
                column = table.column(name)
                if isinstance(column, Dates) or (isinstance(column, Factor) and column.kind != "ordered"):
                    yield name, column
        except UnclearDatesError:
            raise
        except DataError:
            continue
    labels = table.index if table.row_labels is None else table.row_labels()
    if labels is not None and holds_dates(labels):
        yield "their labels", to_column(labels, "labels")


def _dates(table: Table, study: Study) -> tuple[str, Array] | None:
    """The first column, other than the response, that dates most rows of the study. Or else the rows' own labels."""
    for name, column in _dated_columns(table, study):
        if (times := _times(column)) is not None:
            known = (own := times[study.positions])[~np.isnan(own)]
            if 2 * len(known) > len(own) and len(np.unique(known)) > 3:
                return name, times
    return None


def choose_scheme(
    study: Study, table: Table, kind: str, n_folds: int, time: Any, are_groups: bool, seed: int
) -> Scheme:
    check_count("nfolds", n_folds, FEWEST_FOLDS)
    check_count("seed", seed, 0)
    if len(study.y) < _FEWEST_ROWS:
        raise DataError(f"There are too few rows ({len(study.y)}) to compare models; it takes {_FEWEST_ROWS}.")
    source = study.learning.source
    if FOLDS in source.table:
        own = given_folds(source.column(FOLDS), study.positions, source, "groups" if are_groups else "foldid")
        folds = _dealt(own, n_folds, seed) if are_groups else own
        how = f"folds that keep each of {own.max():,} groups whole" if are_groups else "given folds"
        return Scheme("grouped", folds, own, f"{folds.max()} {how}", [])
    try:
        dated = _dates(table, study) if time is None else None
    except UnclearDatesError as error:
        if kind != "random":
            raise DataError(f"The folds should go forward in time. {error}") from None
        dated = None
    if time is None and (kind == "random" or (kind == "auto" and dated is None)):
        strata = study.y.astype(np.intp) if study.n_classes else np.zeros(len(study.y), np.intp)
        folds = random_folds(strata, min(n_folds, len(study.y)), seed)
        doubt = (
            f"The rows are dated by {dated and dated[0]}. Shuffled folds let a model see the future, which flatters it."
        )
        return Scheme("random", folds, None, f"{folds.max()} shuffled folds", [Doubt(doubt)] * bool(dated))
    name, column = dated or ("row order", np.arange(table.n_rows))
    if time is not None:
        table.check_labels(time, "time")
        name, column = (time, table.column(time)) if isinstance(time, str) else ("time", to_column(time, "time"))  # type: ignore[assignment]
    return _forward(study, table, n_folds, name, column, kind == "auto" and time is None)


def _forward(study: Study, table: Table, n_folds: int, name: str, column: Column, is_chosen: bool) -> Scheme:
    if len(column) != table.n_rows or (times := _times(column)) is None:
        raise OptionError("time must have a date or a number for each row.")
    if (absent := missing(times := times[study.positions])).any():
        raise DataError(
            f"Forward folds need the time of every row, but {name} is missing in "
            f"{table.row_name(int(study.positions[absent.argmax()]))}. Fill it in, "
            "or give folds='random' (--folds random)."
        )
    folds, is_later = np.zeros(len(times), np.intp), _blocks(times, 2) > 1
    if len(as_factor(times[is_later]).levels) < FEWEST_FOLDS:
        raise DataError(f"{name} has too few different values for forward folds. Give folds='random' (--folds random).")
    folds[is_later] = _blocks(times[is_later], n_folds)
    note = (
        f"The rows are dated by {name}. Shuffled folds would let a model see the future and flatter the result, so "
        "these go forward in time. If the order does not matter, give folds='random' (--folds random)."
    )
    how = f"{counted(int(folds.max()), 'forward fold')} by {name}, each predicted from all earlier rows"
    return Scheme("forward", folds, times, how, [note] * is_chosen)
