"""The panels that show one smooth each."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import special
from scipy.spatial import KDTree

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, POINTS, literal, scatter

# A surface is drawn only within this share of the panel from some row.
_NEAR_DATA = 0.1


def curve(
    axes: Axes, x: Array, values: Array, margins: Array, rug: Array, partial: Array | None, name: str, title: str
) -> None:
    if partial is not None:
        scatter(axes, rug, partial, size=10)
    axes.fill_between(x, values - margins, values + margins, color=LINE, alpha=0.18, linewidth=0)
    axes.plot(x, values, color=LINE, linewidth=1.8)
    axes.vlines(rug, 0, 0.025, transform=axes.get_xaxis_transform(), color=POINTS, linewidth=0.6, alpha=0.6)
    axes.set(xlabel=literal(name), ylabel="Effect")
    axes.set_title(literal(title), fontsize=10)


def contours(axes: Axes, x: Array, y: Array, values: Array, points: Array, names: Sequence[str], title: str) -> None:
    spans = np.array([np.ptp(x), np.ptp(y)])
    is_far = KDTree(points.T / spans).query(np.stack([x, y], axis=-1) / spans)[0] > _NEAR_DATA
    shown = np.ma.masked_array(values, is_far & (points.size > 0))
    reach = float(np.abs(shown).max()) or 1.0
    axes.contourf(x, y, shown, 10, cmap="RdBu_r", vmin=-1.5 * reach, vmax=1.5 * reach, alpha=0.75)
    axes.clabel(axes.contour(x, y, shown, 10, colors="black", linewidths=0.6), fontsize=7)
    scatter(axes, points[0], points[1], size=6, color="black")
    axes.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    axes.set_title(literal(title), fontsize=10)


def effect_quantiles(axes: Axes, effects: Array, title: str) -> None:
    """Random effects should look normal."""
    expected = special.ndtri((np.arange(len(effects)) + 0.5) / len(effects))
    scatter(axes, expected, np.sort(effects))
    axes.plot(expected, effects.mean() + effects.std() * expected, color=GUIDE, linestyle=":", linewidth=1)
    axes.set(xlabel="Normal quantiles", ylabel="Effects")
    axes.set_title(literal(title), fontsize=10)
