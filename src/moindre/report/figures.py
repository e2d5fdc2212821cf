"""What every plot shares: the figure, the colours, and users' text drawn as text."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moindre.core.arrays import Array
from moindre.report.text import printable

POINTS, LINE, GUIDE = "#33506b", "#c4342d", "#8a8a8a"
MOST_POINTS = 4_000
_LONGEST_LABEL = 60


class Plot(Figure):
    """A figure that pyplot does not hold on to, so that making one is safe in a server or a thread."""

    def show(self, warn: bool = True) -> None:
        """Opens a window, through pyplot."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def new_plot(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Plot, Array]:
    figure = Plot(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def panel_grid(count: int, size: tuple[float, float] = (4.4, 3.7)) -> tuple[Plot, Array]:
    """That many panels, up to three in a row."""
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure, grid = new_plot(down, across, (size[0] * across + 1, size[1] * down + 0.3))
    for axes in grid.flat[count:]:
        axes.set_visible(False)
    return figure, grid.ravel()[:count]


def literal(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    plain = printable(str(text))
    return (plain if len(plain) <= longest else plain[: longest - 3] + "...").replace("$", r"\$")


def thinned(n_rows: int, most: int = MOST_POINTS) -> Array:
    """All the rows, or a fixed random choice where more would only be ink."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def scatter(axes: Axes, x: Array, y: Array, size: float = 16.0, color: str = POINTS) -> None:
    crowded = len(x) > 400
    axes.scatter(x, y, s=size / (2.5 if crowded else 1), color=color, alpha=0.35 if crowded else 0.65, linewidths=0)
