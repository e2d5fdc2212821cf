"""The confusion matrix and the decision boundary."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from moindre.core.arrays import Array
from moindre.report.figures import Plot, literal, new_plot

_MOST_WRITTEN, _MOST_TICKS = 20, 40
_MARKERS = "o^sDv"


def confusion_plot(counts: Array, classes: Sequence[str]) -> Plot:
    side = min(3.6 + 0.33 * len(classes), 11)
    figure, ((axes,),) = new_plot(1, 1, (side, side))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The root lets a rare mistake show.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(classes) <= _MOST_WRITTEN else ():
        colour = "white" if shares[row, column] > 0.35 else "black" if count else "silver"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize=9 - (len(classes) > 9))
    at = range(0, len(classes), -(-len(classes) // _MOST_TICKS))
    ticks = [literal(classes[each], 20) for each in at]
    axes.set_xticks(at, ticks, rotation=90 * (len("".join(ticks)) > 9 * side))
    axes.set_yticks(at, ticks)
    axes.set(xlabel="Predicted", ylabel="Observed")
    axes.set_title(f"{counts.trace() / counts.sum():.1%} of {counts.sum():,} rows right", fontsize=10)
    return figure


def boundary_plot(
    mesh: tuple[Array, Array, Array], points: Array, y: Array, classes: Sequence[str], names: Sequence[str]
) -> Plot:
    """`mesh` is the two coordinates and the prediction there. Without `classes`, that and `y` are numbers."""
    figure, ((axes,),) = new_plot(1, 1, (7, 5))
    size = 110 if len(y) < 20 else 26 if len(y) < 400 else 8
    if classes:
        colours = [colormaps["tab10"](at % 10) for at in range(len(classes))]
        edges = np.arange(len(classes) + 1) - 0.5
        axes.contourf(*mesh, edges, cmap=ListedColormap(colours), alpha=0.2)
        for at in range(len(classes)):
            marker = _MARKERS[(at + at // 10) % len(_MARKERS)]
            axes.scatter(*points[:, y == at], s=size, color=colours[at], marker=marker, linewidths=0)
        if len(classes) <= _MOST_WRITTEN:
            labels = [literal(name, 24) for name in classes]
            figure.legend(
                axes.collections[1:], labels, title=literal(names[2], 24), loc="outside right upper", frameon=False
            )
    else:
        limits = {"vmin": min(np.nanmin(mesh[2]), y.min()), "vmax": max(np.nanmax(mesh[2]), y.max())}
        axes.contourf(*mesh, 14, **limits)
        dots = axes.scatter(*points, c=y, s=size, edgecolors="white", linewidths=0.5, **limits)
        figure.colorbar(dots, label=literal(names[2]))
    axes.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    return figure
