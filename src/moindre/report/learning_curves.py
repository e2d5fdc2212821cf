"""How training went."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, POINTS, Plot, panel_grid


def learning_plot(history: Any, step: str, kept: int | None) -> Plot:
    """`history` is a fit's frame, and `kept` the row at which it stopped early."""
    figures = [name for name in ("loss", "accuracy") if name in history]
    figure, grid = panel_grid(len(figures))
    for axes, name in zip(grid, figures):
        for column, colour, title in ((name, POINTS, "training"), (f"val_{name}", LINE, "validation")):
            if column in history:
                axes.plot(history[column], color=colour, label=title, marker="." * (len(history) < 40))
        if kept is not None:
            axes.axvline(kept, color=GUIDE, linestyle=":", linewidth=1, label="weights kept")
        if name == "loss" and 0 < history.loss.min() < history.loss.max() / 20:
            axes.set_yscale("log")
        axes.set(xlabel=step, ylabel=name.title())
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if "val_loss" in history:
        grid[0].legend(frameon=False)
    return figure


def updates_plot(counts: Array) -> Plot:
    figure, (axes,) = panel_grid(1)
    axes.plot(np.arange(1, len(counts) + 1), counts, color=POINTS, marker="." * (len(counts) < 60))
    axes.set(xlabel="Epoch", ylabel="Updates", ylim=(0, 1.1 * max(counts.max(), 1)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure
