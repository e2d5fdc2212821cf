"""R's four diagnostic panels for a linear or generalised linear model."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, MOST_POINTS, Plot, literal, new_plot, scatter, thinned

_NAMED_ROWS = 3
_EXTREME_ROWS = 50
_LABEL_SIZE = 8
_LABEL_ROOM = (0.2, 0.04)  # about the width and height of a label, as shares of its panel


class Diagnostics(NamedTuple):
    """An entry per row. For a generalised model, `eta` is on the link's scale and the residuals are Pearson's."""

    labels: Any
    eta: Array
    residuals: Array
    std_pearson: Array
    std_deviance: Array
    hat: Array
    cooksd: Array


def diagnostic_panels(rows: Diagnostics, rank: float, title: str, generalised: bool) -> Plot:
    figure, grid = new_plot(2, 2, (9.5, 8))
    fitted, quantiles, spread, leverage = grid.flat
    across = "Predicted values (link scale)" if generalised else "Fitted values"
    standardised = "Std. Pearson residuals" if generalised else "Standardized residuals"

    _panel(fitted, rows.eta, rows.residuals, np.abs(rows.residuals), rows.labels)
    fitted.axhline(0, color=GUIDE, linestyle=":", linewidth=1)
    fitted.set(title="Residuals vs Fitted", xlabel=across, ylabel="Pearson residuals" if generalised else "Residuals")

    _quantile_panel(quantiles, rows, half=generalised)
    quantiles.set(title="Q-Q Residuals", xlabel="Theoretical quantiles")
    quantiles.set_ylabel("|Std. deviance residuals|" if generalised else standardised)

    roots = np.sqrt(np.abs(rows.std_pearson))
    _panel(spread, rows.eta, roots, roots, rows.labels)
    spread.set(title="Scale-Location", xlabel=across, ylabel=f"\u221a|{standardised}|", ylim=(0, None))

    _leverage_panel(leverage, rows, rank, standardised)

    thinning = f"\n{MOST_POINTS:,} of {len(rows.eta):,} rows, and the most extreme"
    figure.suptitle(literal(title, 100) + thinning * (len(rows.eta) > MOST_POINTS))
    return figure


def _panel(axes: Axes, x: Array, y: Array, unusual: Array, labels: Any, smooth: bool = True) -> None:
    usable = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    typical = usable[thinned(len(usable))]
    extreme = usable[np.argsort(-unusual[usable], kind="stable")[:_EXTREME_ROWS]]
    shown = np.union1d(typical, extreme)
    scatter(axes, x[shown], y[shown])
    if not y[usable].any():
        axes.text(0.5, 0.75, "The fit is exact", transform=axes.transAxes, ha="center", color=GUIDE)
        return
    if smooth and len(typical) > 3:
        axes.plot(*lowess(x[typical], y[typical]), color=LINE, linewidth=1.3)
    named = extreme[:_NAMED_ROWS]
    _name_points(axes, x[named], y[named], labels[named])


def _name_points(axes: Axes, x: Array, y: Array, labels: Any) -> None:
    """Each label goes beside its point, toward the middle, and moves by a line where it would cover another."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    width, height = _LABEL_ROOM
    taken: list[tuple[float, float]] = []
    for point, name in zip(zip(x, y), labels):
        across, up = (point[0] - left) / (right - left), (point[1] - bottom) / (top - bottom)
        side, away, lines = -1 if across > 0.5 else 1, -1 if up > 0.5 else 1, 0
        while any(abs(across - a) < width and abs(up + lines * height - u) < 0.9 * height for a, u in taken):
            lines += away
        taken.append((across, up + lines * height))
        axes.annotate(
            literal(name, 24),
            point,
            xytext=(side * (14 if lines else 5), lines * (_LABEL_SIZE + 2)),
            textcoords="offset points",
            horizontalalignment="right" if side < 0 else "left",
            verticalalignment="center",
            fontsize=_LABEL_SIZE,
            arrowprops={"arrowstyle": "-", "color": GUIDE, "linewidth": 0.5, "shrinkA": 0} if lines else None,
        )


def _quantile_panel(axes: Axes, rows: Diagnostics, half: bool) -> None:
    values = np.abs(rows.std_deviance) if half else rows.std_deviance
    count = int(np.isfinite(values).sum())
    offset = 3 / 8 if count <= 10 else 1 / 2

    def normal(p: Array) -> Array:
        return special.ndtri((1 + p) / 2 if half else p)

    expected = np.full(len(values), np.nan)
    expected[np.argsort(values)[:count]] = normal((np.arange(1, count + 1) - offset) / (count + 1 - 2 * offset))
    _panel(axes, expected, values, np.abs(values), rows.labels, smooth=False)
    if count and np.nanmax(values) > np.nanmin(values):
        quartiles = np.array([0.25, 0.75])
        first, third = zip(normal(quartiles), np.nanquantile(values, quartiles))
        axes.axline(first, third, color=GUIDE, linestyle=":", linewidth=1)


def _leverage_panel(axes: Axes, rows: Diagnostics, rank: float, ylabel: str) -> None:
    if np.ptp(rows.hat) <= 1e-10 * rows.hat.max():
        # In a balanced design, every point would lie on one vertical line.
        _panel(axes, np.arange(len(rows.hat)), rows.std_pearson, np.abs(rows.std_pearson), rows.labels, smooth=False)
        axes.set(title="Constant Leverage: Residuals vs Order", xlabel="Order of rows")
    else:
        _panel(axes, rows.hat, rows.std_pearson, rows.cooksd, rows.labels)
        _cook_contours(axes, rank)
        axes.set(title="Residuals vs Leverage", xlabel="Leverage")
    axes.axhline(0, color=GUIDE, linestyle=":", linewidth=1)
    axes.set_ylabel(ylabel)


def _cook_contours(axes: Axes, rank: float) -> None:
    """Only those that come into view are drawn, and named."""
    right, (bottom, top) = min(abs(axes.get_xlim()[1]), 1.0), axes.get_ylim()
    hat = np.linspace(right / 200, right, 200)
    for distance, style in ((0.5, "--"), (1, "-.")):
        bound = np.sqrt(distance * rank * (1 - hat) / hat)
        if bound[-1] < max(top, -bottom):
            axes.plot(hat, bound, color=GUIDE, linestyle=style, linewidth=1, label=f"Cook's distance {distance}")
            axes.plot(hat, -bound, color=GUIDE, linestyle=style, linewidth=1)
    axes.set(xlim=(0, right), ylim=(bottom, top))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=_LABEL_SIZE, edgecolor="none", loc="best")
    axes.locator_params("x", nbins=6)


def lowess(x: Array, y: Array, span: float = 2 / 3, n_points: int = 60) -> tuple[Array, Array]:
    """Local lines under tricube weights (Cleveland, 1979). No robust passes: they would hide a rare class."""
    grid = np.unique(np.quantile(x, np.linspace(0, 1, n_points), method="nearest"))
    gaps = (x - grid[:, None]) / (np.ptp(x) or 1.0)
    reach = np.quantile(np.abs(gaps), span, axis=1, keepdims=True) + 1e-9
    weights = np.maximum(1 - np.abs(gaps / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    mean_gap = (weights * gaps).sum(axis=1)
    centred = gaps - mean_gap[:, None]
    slopes = (weights * centred) @ y / ((weights * centred**2).sum(axis=1) + 1e-9)
    return grid, weights @ y - slopes * mean_gap
