"""The errors of several models, side by side."""

from typing import Any

import numpy as np

from moindre.report.figures import GUIDE, LINE, POINTS, Plot, new_plot


def comparison_plot(table: Any, recommended: str, measure: str, n_errors: float) -> Plot:
    """`table` is a comparison's. An error far beyond the baseline's is marked at the edge.

    A bar is `n_errors` standard errors of the paired difference from the lowest error.
    """
    table = table[np.isfinite(table.error)]
    figure, ((axes,),) = new_plot(1, 1, (7, 0.42 * len(table) + 1.5))
    lowest, reach = table.iloc[0], 1.5 * table.error.get("baseline", np.inf)
    axes.axvspan(lowest.error, lowest.error + lowest.std_error, color=GUIDE, alpha=0.18, linewidth=0)
    axes.axvline(lowest.error, color=GUIDE, linewidth=1)
    for at, (name, row) in enumerate(table.iterrows()):
        colour = LINE if name == recommended else POINTS
        if row.error <= reach:
            axes.errorbar(row.error, at, xerr=n_errors * row.difference_se, fmt="o", color=colour, capsize=3)
        else:
            axes.plot(reach, at, ">", color=colour)
            axes.annotate(f"{row.error:.3g}", (reach, at), (-8, 0), textcoords="offset points", ha="right", va="center")
    axes.set_yticks(range(len(table)), table.index)
    axes.set(
        xlabel=f"Cross-validated {measure}, with {n_errors:g} paired standard errors", ylim=(len(table) - 0.5, -0.5)
    )
    axes.set_title("Red: recommended. Grey: within one standard error of the lowest", fontsize=10)
    return figure
