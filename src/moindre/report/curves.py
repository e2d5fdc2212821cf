"""A fitted curve and its band, over the data."""

from collections.abc import Sequence

import numpy as np

from moindre.core.arrays import Array
from moindre.report.figures import LINE, Plot, literal, new_plot, scatter


def curve_plot(
    points: tuple[Array, Array], grid: Array, band: Array, levels: Sequence[str], labels: tuple[str, str], caption: str
) -> Plot:
    """`band` has the columns fit, lower and upper. With `levels`, the horizontal values are positions among them."""
    figure, ((axes,),) = new_plot(1, 1, (7, 5))
    x, y = points
    fit, lower, upper = band.T
    if levels:
        scatter(axes, x + np.random.default_rng(0).uniform(-0.15, 0.15, len(x)), y)
        axes.vlines(grid, lower, upper, color=LINE, linewidth=2)
        axes.plot(grid, fit, "o", color=LINE)
        step = -(-len(levels) // 40)
        axes.set_xticks(grid[::step], [literal(level, 20) for level in levels[::step]], rotation=90 * (len(levels) > 7))
    else:
        scatter(axes, x, y)
        axes.fill_between(grid, lower, upper, color=LINE, alpha=0.18, linewidth=0)
        axes.plot(grid, fit, color=LINE, linewidth=1.8)
    axes.set(xlabel=literal(labels[0]), ylabel=literal(labels[1]))
    axes.set_title("\n".join(literal(line, 90) for line in caption.split("\n", 1)), fontsize=10)
    return figure
