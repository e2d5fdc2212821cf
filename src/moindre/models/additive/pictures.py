"""Gathers from an additive fit the numbers that its plots show."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array
from moindre.data.columns import recode
from moindre.design.smooths.building import Smooth
from moindre.formula.evaluation import evaluate
from moindre.formula.syntax import Learned
from moindre.report import smooths as panels
from moindre.report.figures import Plot, panel_grid, thinned

if TYPE_CHECKING:
    from moindre.models.additive.fit import AdditiveFit

_CURVE_POINTS, _SURFACE_POINTS, _MOST_PANELS = 200, 60, 36


def smooth_plots(fit: "AdditiveFit", with_residuals: bool, level: float) -> Plot:
    smooths, width = fit._smoothing.smooths[:_MOST_PANELS], fit._quantile(level, math.inf)
    figure, grid = panel_grid(len(smooths))
    shown = thinned(fit._rows.census.n_complete, 2_000)
    positions, working = fit._rows.positions()[shown], fit.resid("working")[shown]
    for axes, smooth, edf in zip(grid, smooths, fit._smooth_table[:, 0]):
        _draw(
            axes, fit, smooth, f"{smooth.label}, edf {edf:.2f}", positions, working if with_residuals else None, width
        )
    if len(smooths) < len(fit._labels):
        figure.suptitle(f"The first {len(smooths)} of {len(fit._labels)} smooths")
    return figure


def _draw(
    axes: Any, fit: "AdditiveFit", smooth: Smooth, title: str, positions: Array, working: Array | None, width: float
) -> None:
    design, standardisation = fit._rows.design, fit._rows.standardisation
    coef, root = (
        standardisation.in_data_units(each)[smooth.columns] for each in (fit._fitted.coef, fit._fitted.solution.root)
    )
    node = design.variables[smooth.term.parts[0].variable].expression
    if smooth.rotation is None or not isinstance(node, Learned):
        panels.effect_quantiles(axes, coef, title)
        return
    names = [design.variables[at].label for at in smooth.specification.variables]
    points = fit._points(smooth, positions)
    low, high, own = points.min(axis=1), points.max(axis=1), np.ones(len(positions), dtype=bool)
    if (by := smooth.specification.by) is not None and smooth.level is not None:
        variable = design.variables[by]
        own = recode(evaluate(variable.expression, fit._rows.source.take(positions)), variable.levels) == smooth.level
    if len(points) == 1:
        across = np.linspace(low[0], high[0], _CURVE_POINTS)
        basis = np.asarray(node.transform(across))
        errors = fit._sigma * np.sqrt(np.square(root.T @ basis).sum(axis=0))
        # A numeric `by` multiplies the curve, so residuals are not on its scale.
        is_comparable = working is not None and (by is None or smooth.level is not None)
        partial = (coef @ np.asarray(node.transform(points[0])) + working)[own] if is_comparable else None
        panels.curve(axes, across, coef @ basis, width * errors, points[0, own], partial, names[0], title)
        return
    first, second = np.meshgrid(*(np.linspace(low[at], high[at], _SURFACE_POINTS) for at in (0, 1)))
    held = np.median(points[2:], axis=1)
    surface = coef @ np.asarray(
        node.transform(first.ravel(), second.ravel(), *(np.full(first.size, each) for each in held))
    )
    title += "".join(f", {name} = {value:.3g}" for name, value in zip(names[2:], held))
    panels.contours(axes, first, second, surface.reshape(first.shape), points[:2, own], names, title)
