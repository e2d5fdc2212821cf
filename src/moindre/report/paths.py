"""The plots of penalised fits. Lambda falls from left to right, so the model grows that way."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from moindre.core.arrays import Array
from moindre.report.figures import GUIDE, LINE, Plot, literal, new_plot, panel_grid

_MOST_LABELS, _MOST_LINES = 10, 500


def _shown(lambdas: Array) -> Array:
    """A lambda of zero has no logarithm, so it stands a step beyond the others."""
    positive = lambdas[lambdas > 0]
    return np.where(lambdas > 0, lambdas, positive.min() / 3 if len(positive) else 1.0)


def _lambda_axes(axes: Axes, lambdas: Array, df: Array) -> None:
    axes.set(xscale="log", xlabel="Lambda")
    axes.xaxis.set_inverted(True)
    top, steps = axes.secondary_xaxis("top"), np.unique(np.linspace(0, len(lambdas) - 1, 9).round().astype(int))
    top.set_xticks(lambdas[steps], [str(count) for count in df[steps]], fontsize=8)
    top.minorticks_off()
    top.set_xlabel("Variables kept", fontsize=9)


def path_plot(lambdas: Array, coefs: Array, names: Sequence[str], titles: Sequence[str]) -> Plot:
    """`coefs` is (names, lambdas, titles), with a panel for each title."""
    figure, grid = panel_grid(len(titles), (7, 4.7) if len(titles) == 1 else (4.9, 4))
    lambdas = _shown(lambdas)
    for axes, title, own in zip(grid, titles, coefs.transpose(2, 0, 1)):
        order = np.argsort(-np.abs(own).max(axis=1))[: min(own.any(axis=1).sum(), _MOST_LINES)]
        named, others = order[:_MOST_LABELS], order[_MOST_LABELS:]
        lines = [np.column_stack([lambdas, own[at]]) for at in others]
        axes.add_collection(LineCollection(lines, colors=GUIDE, linewidths=0.6, alpha=0.5))
        colours = [axes.plot(lambdas, own[at], marker="o" * (len(lambdas) == 1))[0].get_color() for at in named]
        axes.plot(lambdas[[0, -1]], [0, 0], color=GUIDE, linestyle=":", linewidth=1)
        _lambda_axes(axes, lambdas, (own != 0).sum(axis=0))
        axes.set_ylabel(f"Coefficient for {literal(title, 30)}" if title else "Coefficient")
        _label_ends(axes, own[named, -1], [names[at] for at in named], colours)
    return figure


def _label_ends(axes: Axes, ends: Array, names: list[str], colours: Sequence[object]) -> None:
    low, high = axes.get_ylim()
    order, gap = np.argsort(ends), 0.042
    # Each label is pushed up clear of the one below, and the stack is then centred and kept inside the panel.
    wanted, steps = (ends[order] - low) / (high - low), gap * np.arange(len(ends))
    raised = np.maximum.accumulate(wanted - steps)
    lowered = np.minimum.accumulate((wanted - steps)[::-1])[::-1]
    heights = np.clip((raised + lowered) / 2, 0, 1 - gap * len(ends)) + steps
    for at, height in zip(order, heights):
        axes.text(
            1.0, height, literal(names[at], 24), transform=axes.transAxes, color=colours[at], fontsize=8, va="center"
        )


def validation_plot(lambdas: Array, cvm: Array, cvsd: Array, df: Array, chosen: tuple[int, int], measure: str) -> Plot:
    figure, ((axes,),) = new_plot(1, 1, (7.5, 5))
    shown = _shown(lambdas)
    axes.errorbar(shown, cvm, cvsd, fmt="o", color=LINE, ecolor=GUIDE, markersize=3.5, elinewidth=0.8, capsize=2)
    for at, name, style in zip(chosen, ("lambda_min", "lambda_1se"), (":", "--")):
        axes.axvline(shown[at], color="black", linestyle=style, linewidth=1, label=f"{name} = {lambdas[at]:.3g}")
    _lambda_axes(axes, shown, df)
    axes.set_ylabel(measure)
    figure.legend(frameon=False, fontsize=9, loc="outside lower center", ncols=2)
    return figure
