"""Ridge functions over their partial residuals."""

from collections.abc import Sequence

from moindre.core.arrays import Array
from moindre.report.figures import LINE, Plot, literal, panel_grid, scatter, thinned


def ridge_plot(panels: Sequence[tuple[Array, Array, Array]], response: str) -> Plot:
    """Each panel has the rows' projections, their partial residuals, and the curve as (2, points)."""
    figure, grid = panel_grid(len(panels))
    for number, (axes, (projections, partial, curve)) in enumerate(zip(grid, panels), start=1):
        shown = thinned(len(projections))
        scatter(axes, projections[shown], partial[shown], size=12)
        axes.plot(curve[0], curve[1], color=LINE, linewidth=1.8)
        axes.set(xlabel=f"Projection {number}", ylabel=f"Effect on {literal(response, 30)}")
    return figure
