"""Builds a frozen design on new rows."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, OptionError, warn_of_doubts
from moindre.data.columns import Factor, label, numbers
from moindre.data.frames import has_column_names, is_list_of_paths, is_row, open_matrix, open_rows, open_table
from moindre.data.pairing import computed_together, holds_rows, may_be_lazy
from moindre.data.source import Source, rows_per_chunk
from moindre.data.spelling import first_unreadable, read_number_or_date
from moindre.data.streams.stream import Stream
from moindre.data.table import Chunk, Table
from moindre.design import screening
from moindre.design.design import Design
from moindre.design.layout import layout_of
from moindre.design.learning import OFFSET, attach_offset
from moindre.design.new_dates import match_dates
from moindre.design.new_labels import labels_by_column, match_labels
from moindre.design.new_units import match_units
from moindre.design.standardisation import Standardisation
from moindre.design.views import View, plain_product

_FEWEST_IN_PLACE, _MOST_CANCELLED = 50_000, 1e3


def open_new(
    design: Design, new: Any, unnamed_columns: tuple[str, ...] | None, offset: Any = None, is_lean: bool = True
) -> Table:
    """Columns are matched by name. A bare array serves only a model that was fitted on x and y.

    With `is_lean`, the other columns of files or a Dask frame are not loaded.
    """
    if offset is not None and may_be_lazy((new, offset)) and holds_rows(offset):
        new, offset = computed_together({"new": new, "offset": offset}).values()
    # A Series may be one row, by its labels, or one column of a model that has no other.
    is_named_row = is_row(new) and (len(unnamed_columns or ()) != 1 or len(new) == 1)
    # A list of text is rows of labels to a model of x and y, and paths to any other.
    is_paths = isinstance(new, str | os.PathLike) or (unnamed_columns is None and is_list_of_paths(new))
    if (
        is_paths
        or has_column_names(new)
        or is_named_row
        or (hasattr(new, "iloc") and (unnamed_columns is None or isinstance(new.name, str)))
    ):
        table = open_table(
            _rows_in_files(new, design) if is_paths else new,
            [name for name in design.predictor_columns if not name.startswith(OFFSET)]
            if is_lean and design.predictor_columns and not isinstance(offset, str)
            else None,
        )
        table.adopt_spellings(design.predictor_columns)
    elif unnamed_columns is None:
        raise DataError(f"New data need named columns, as in a frame or a dict; this is a {type(new).__name__}.")
    else:
        table = open_matrix(new, unnamed_columns)
    if (offset is None) == (OFFSET in design.predictor_columns):
        raise OptionError(
            "This model was fitted with an array as its offset, so predict needs offset= for the new rows."
            if offset is None
            else "offset= is only for a model that was fitted with an array as its offset."
        )
    if offset is not None:
        table.columns[OFFSET] = table.column(attach_offset(table, offset)[0])
    if design.dates is not None:
        match_dates(table, design)
    for variable in design.predictors:
        read_as_numbers(table, variable.numeric_columns)
    # A model file that does not say which columns held dates does not give their units either.
    if table.units and design.dates is not None:
        match_units(table, design)
    match_labels(table, design)
    if table.notes and not table.file:
        warn_of_doubts(table.notes)
    return table


def _rows_in_files(path: str | os.PathLike[str], design: Design) -> Table | Stream:
    """A label such as 007 or NA must stay one, though these rows alone would not show it."""
    from moindre.data.reading.options import ReadOptions

    rows = open_rows(path, ReadOptions(known_labels=labels_by_column(design)))
    rows.adopt_spellings(design.predictor_columns)
    return rows


def read_as_numbers(table: Table, names: tuple[str, ...]) -> None:
    for name in names:
        if isinstance(column := table.column(name), Factor):
            table.columns[name] = _as_numbers(table, name, column)


def _as_numbers(table: Table, name: str, column: Factor) -> Array:
    if column.kind == "logical":
        return numbers(column)
    readings = np.array([read_number_or_date(label(level)) for level in column.levels])
    if (row := first_unreadable(column, readings)) is not None:
        raise DataError(f"{table.text_cell(name, column, row)}, but the model was fitted on numbers there.")
    return column.lookup(readings)


def map_new_rows(
    design: Design, standardisation: Standardisation | None, table: Table, per_row: Callable[[Block], Array]
) -> Array:
    """Joins `per_row` over all the rows, with NaN where a predictor is missing. Callers silence NumPy's warnings."""
    layout = layout_of(design, table.n_rows)
    source = Source(table, rows_per_chunk(len(layout.dense_at)))
    if not source.is_single_chunk:
        # Convert the columns here, once, and not in each thread.
        source.table = table.select(design.predictor_columns)

    def of_chunk(chunk: Chunk) -> list[Array]:
        block = layout.block(chunk)
        if standardisation is not None:
            standardisation.apply(block)
        if math.isfinite(screening.fingerprint(block).sum()):
            return [per_row(block)]
        gaps = np.flatnonzero(~screening.finite_rows(block))
        screening.explain_gaps(design.predictors, chunk.take(gaps))
        result = per_row(block)
        result[gaps] = np.nan
        return [result]

    results = source.reduce(of_chunk)
    return results[0] if len(results) == 1 else np.concatenate(results)


def predict_in_place(design: Design, standardisation: Standardisation, table: Table, coef: Array) -> Array | None:
    """The linear predictor of many rows, without a copy. None unless that is as good as `map_new_rows`."""
    layout, (shift, scale, _) = layout_of(design, table.n_rows), standardisation
    # Some BLAS would skip a column whose coefficient is zero, and so miss a gap in it.
    if table.n_rows * design.width < _FEWEST_IN_PLACE or scale is not None or not coef.all():
        return None
    if not View.suits(layout, table.whole()):
        return None
    eta = plain_product(table.panels(layout.runs[0][0]), shift, coef)
    # Far origins cancel, and would take digits with them. Any gap in the rows shows in the squares.
    size = math.sqrt(eta @ eta / len(eta))
    return eta if np.abs(shift) @ np.abs(coef) <= _MOST_CANCELLED * size < math.inf else None
