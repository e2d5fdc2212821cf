"""Pictures of a network's weights."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, POINTS, Plot, literal, new_plot

MOST_UNITS = 24
_MOST_WRITTEN, _MOST_PICTURES = 24, 64


def network_plot(
    layers: Sequence[Array], trained: Sequence[Array], inputs: Sequence[str], outputs: Sequence[str]
) -> Plot:
    """Both are (units, 1 + inputs) by layer. `layers` are written out; `trained`, being free of units, are drawn."""
    sizes = [len(inputs), *map(len, layers)]
    shown = [min(size, MOST_UNITS) for size in sizes]
    figure, ((axes,),) = new_plot(1, 1, (min(2.6 * len(layers) + 3, 20), max(0.36 * max(shown), 4.5) + 0.8))
    heights = [1 - (np.arange(count) + 0.5) / count for count in shown]
    for at, (values, strengths) in enumerate(zip(layers, trained)):
        own = slice(shown[at + 1]), slice(shown[at] + 1)
        _connections(axes, at, heights[at], heights[at + 1], values[own], strengths[own])
    size = min(420, 60_000 / max(shown) ** 2)
    for at, own_heights in enumerate(heights):
        axes.scatter([at] * len(own_heights), own_heights, s=size, color="white", edgecolors="black", zorder=3)
        if shown[at] < sizes[at]:
            axes.text(at, -0.03, f"{shown[at]} of {sizes[at]:,}", ha="center", va="top", color=GUIDE)
    for at, names, side in ((0, inputs, -1), (len(layers), outputs, 1)):
        for name, height in zip(names, heights[at]):
            where = {"xytext": (15 * side, 0), "textcoords": "offset points", "ha": "left" if side > 0 else "right"}
            axes.annotate(literal(name, 24), (at, height), va="center", **where)
    axes.set(xlim=(-0.08, len(layers) + 0.08), ylim=(-0.06, 1.16))
    axes.set_axis_off()
    return figure


def _connections(axes: Axes, at: int, below: Array, above: Array, values: Array, strengths: Array) -> None:
    starts = np.array([(at + 0.45, 1.1), *((at, height) for height in below)])
    lines = np.array([[start, (at + 1, height)] for height in above for start in starts])
    # Biases can dwarf the weights, so they do not set the scale.
    widths = 0.25 + 2.6 * np.minimum(np.abs(strengths).ravel() / (np.abs(strengths[:, 1:]).max() or 1.0), 1.0)
    colours = np.where(values.ravel() < 0, LINE, POINTS).tolist()
    axes.add_collection(LineCollection(list(lines), linewidths=widths, colors=colours, alpha=0.6))
    axes.text(
        starts[0, 0],
        starts[0, 1],
        "1",
        ha="center",
        va="center",
        bbox={"boxstyle": "circle", "color": "gainsboro"},
        zorder=4,
    )
    for number, ((start, end), value) in enumerate(zip(lines, values.ravel())) if values.size <= _MOST_WRITTEN else ():
        # Near its start, each line is apart from the others that leave that unit.
        place = start + (end - start) * (0.26 if number % len(starts) else 0.4)
        box = {"color": "white", "pad": 0.6, "alpha": 0.85}
        axes.text(
            place[0], place[1], f"{value:.3g}", ha="center", va="center", fontsize=8, color=colours[number], bbox=box
        )


def weights_plot(pictures: Array, titles: Sequence[str] | None) -> Plot:
    """`pictures` is (units, height, width). Of many hidden units, those with the largest weights are shown."""
    order = np.arange(len(pictures)) if titles else np.argsort(-np.square(pictures).sum(axis=(1, 2)))
    order = order[:_MOST_PICTURES]
    across = len(order) if len(order) <= 5 else max(math.ceil(math.sqrt(len(order))), 5)
    down, side = -(-len(order) // across), 3.0 if len(order) == 1 else min(2.0, 9 / across)
    tall = min(max(pictures.shape[1] / pictures.shape[2], 0.4), 2)
    figure, grid = new_plot(down, across, (max(side * across, 4.6), side * down * tall + 0.7))
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, unit in zip(grid.flat, order):
        reach = float(np.abs(pictures[unit]).max()) or 1.0
        axes.imshow(pictures[unit], cmap="RdBu", vmin=-reach, vmax=reach)
        if titles:
            axes.set_title(literal(titles[unit], 20), fontsize=9)
    part = f"{len(order)} of {len(pictures):,} units. " * (len(order) < len(pictures))
    figure.suptitle(f"{part}Blue weights are positive, red negative", fontsize=10)
    return figure
