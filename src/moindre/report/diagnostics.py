"""R's four diagnostic panels for a linear or generalised linear model."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, MOST_POINTS, Plot, literal, new_plot, scatter, thinned

_NAMED_ROWS = 3
_EXTREME_ROWS = 50


class Diagnostics(NamedTuple):
    """An entry per row. For a generalised model, `eta` is on the link's scale and the residuals are Pearson's."""

    labels: Any
    eta: Array
    residuals: Array
    std_pearson: Array
    std_deviance: Array
    hat: Array
    cooksd: Array


def diagnostic_panels(rows: Diagnostics, rank: int, title: str, generalised: bool) -> Plot:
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

    _panel(leverage, rows.hat, rows.std_pearson, rows.cooksd, rows.labels)
    _cook_contours(leverage, rank)
    leverage.set(title="Residuals vs Leverage", xlabel="Leverage", ylabel=standardised)

    thinning = (
        f"\n{MOST_POINTS:,} of {len(rows.eta):,} rows, and the most extreme" if len(rows.eta) > MOST_POINTS else ""
    )
    figure.suptitle(literal(title, 100) + thinning)
    return figure


def _panel(axes: Axes, x: Array, y: Array, unusual: Array, labels: Any, smooth: bool = True) -> None:
    usable = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    typical = usable[thinned(len(usable))]
    extreme = usable[np.argsort(-unusual[usable])[:_EXTREME_ROWS]]
    shown = np.union1d(typical, extreme)
    scatter(axes, x[shown], y[shown])
    if smooth and len(typical) > 3:
        axes.plot(*lowess(x[typical], y[typical]), color=LINE, linewidth=1.3)
    for row in extreme[:_NAMED_ROWS]:
        on_right = x[row] > (x[shown].min() + x[shown].max()) / 2
        axes.annotate(
            literal(labels[row], 24),
            (x[row], y[row]),
            xytext=(-5 if on_right else 5, 0),
            textcoords="offset points",
            horizontalalignment="right" if on_right else "left",
            verticalalignment="center",
            fontsize=8,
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
    if count:
        quartiles = np.array([0.25, 0.75])
        first, third = zip(normal(quartiles), np.nanquantile(values, quartiles))
        axes.axline(first, third, color=GUIDE, linestyle=":", linewidth=1)


def _cook_contours(axes: Axes, rank: int) -> None:
    right, limits = min(axes.get_xlim()[1], 1.0), axes.get_ylim()
    hat = np.linspace(abs(right) / 200, abs(right), 200)
    for distance, style in ((0.5, "--"), (1, "-.")):
        bound = np.sqrt(distance * rank * (1 - hat) / hat)
        axes.plot(hat, bound, color=GUIDE, linestyle=style, linewidth=1, label=f"Cook's distance {distance}")
        axes.plot(hat, -bound, color=GUIDE, linestyle=style, linewidth=1)
    axes.axhline(0, color=GUIDE, linestyle=":", linewidth=1)
    axes.set(xlim=(0, abs(right)), ylim=limits)
    axes.legend(fontsize=8, frameon=False, loc="lower right")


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
