"""The scatter-plot matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from moindre.core.arrays import Array
from moindre.core.errors import OptionError
from moindre.data.columns import Column, Factor, label, numbers
from moindre.data.frames import open_table
from moindre.report.figures import POINTS, Plot, literal, new_plot, scatter, thinned

MAX_COLUMNS = 15
_MOST_TICKS = 8


def pairs(data: Any, columns: Sequence[str] | None = None) -> Plot:
    """Plots each column against each other, with histograms on the diagonal."""
    table = open_table(data)
    names = table.names if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if not 2 <= len(names) <= MAX_COLUMNS:
        raise OptionError(
            f"pairs draws 2 to {MAX_COLUMNS} columns, not {len(names):,}. Choose some with columns=[...]."
        )
    rows = thinned(table.n_rows, 2_000)
    chosen = [table.column(name)[rows] for name in names]
    values = [_positions(column) for column in chosen]
    side = min(2.1 * len(names), 14)
    figure, grid = new_plot(len(names), len(names), (side, side), sharex="col", sharey="row")
    for (row, column), axes in np.ndenumerate(grid):
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=4)
        if row != column:
            scatter(axes, values[column], values[row], size=10)
        else:
            _histogram(axes.twinx(), chosen[row], values[row])
    for name, each, left, bottom in zip(names, chosen, grid[:, 0], grid[-1]):
        if isinstance(each, Factor) and len(each.levels) <= _MOST_TICKS:
            ticks = [literal(label(level), 12) for level in each.levels]
            left.set_yticks(range(1, len(ticks) + 1), ticks)
            bottom.set_xticks(range(1, len(ticks) + 1), ticks, rotation=90 * (len("".join(ticks)) > 24))
        left.set_ylabel(literal(name, 22))
        bottom.set_xlabel(literal(name, 22))
    if len(rows) < table.n_rows:
        figure.suptitle(f"{len(rows):,} of {table.n_rows:,} rows")
    return figure


def _histogram(axes: Axes, column: Column, values: Array) -> None:
    known = values[np.isfinite(values)]
    if isinstance(column, Factor):
        axes.bar(*np.unique(known, return_counts=True), width=0.6, color=POINTS, alpha=0.5)
    elif len(known):
        edges = np.unique(np.linspace(known.min(), known.max(), 16))
        if len(edges) > 1:
            axes.hist(known, bins=edges.tolist(), color=POINTS, alpha=0.5)
        else:
            axes.axvline(edges[0], color=POINTS, alpha=0.5, linewidth=6)
    axes.set_axis_off()


def _positions(column: Column) -> Array:
    """Labels are drawn at 1, 2, ..., as in R."""
    return column.lookup(np.arange(1.0, len(column.levels) + 1)) if isinstance(column, Factor) else numbers(column)
