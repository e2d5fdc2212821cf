"""The scatter-plot matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError
from moindre.data.columns import Column, Factor, numbers
from moindre.data.frames import open_table
from moindre.report.figures import POINTS, Plot, literal, new_plot, scatter, thinned

MAX_COLUMNS = 15


def pairs(data: Any, columns: Sequence[str] | None = None) -> Plot:
    """Plots each column against each other, with histograms on the diagonal. Labels are drawn as 1, 2, ..., as in R."""
    table = open_table(data)
    names = table.names if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if not 2 <= len(names) <= MAX_COLUMNS:
        raise OptionError(
            f"pairs draws 2 to {MAX_COLUMNS} columns, not {len(names):,}. Choose some with columns=[...]."
        )
    rows = thinned(table.n_rows, 2_000)
    values = [_positions(table.column(name)[rows]) for name in names]
    side = min(2.1 * len(names), 14)
    figure, grid = new_plot(len(names), len(names), (side, side), sharex="col", sharey="row")
    for (row, column), axes in np.ndenumerate(grid):
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=4)
        if row != column:
            scatter(axes, values[column], values[row], size=10)
        else:
            counts = axes.twinx()
            counts.hist(values[row][np.isfinite(values[row])], bins=15, color=POINTS, alpha=0.5)
            counts.set_axis_off()
    for name, left, bottom in zip(names, grid[:, 0], grid[-1]):
        left.set_ylabel(literal(name, 22))
        bottom.set_xlabel(literal(name, 22))
    if len(rows) < table.n_rows:
        figure.suptitle(f"{len(rows):,} of {table.n_rows:,} rows")
    return figure


def _positions(column: Column) -> Array:
    return column.lookup(np.arange(1.0, len(column.levels) + 1)) if isinstance(column, Factor) else numbers(column)
