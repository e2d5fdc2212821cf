"""R's printed summaries of `lm` and `glm`."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moindre.core.numerals import format_together
from moindre.report.text import (
    DIGITS,
    Printout,
    coefficient_table,
    format_p_values,
    printable,
    quantile_table,
    significant,
    with_notes,
)


class Coefficients(NamedTuple):
    names: Sequence[str]
    estimates: list[float]
    errors: list[float]
    statistics: list[float]
    p_values: list[float]
    test: str  # "t" or "z"
    n_aliased: int
    errors_kind: str | None  # such as "HC3"


def _coefficient_lines(table: Coefficients, undefined: str) -> list[str]:
    if not table.names:
        return ["No Coefficients"]
    title = "Coefficients:" if table.errors_kind is None else f"Coefficients, with {table.errors_kind} standard errors:"
    if table.n_aliased:
        title += f" ({table.n_aliased} not defined because of singularities)"
    return [title, *coefficient_table(*table[:6], undefined)]


def _dropped_lines(n_dropped: int) -> list[str]:
    return [f"  ({n_dropped} observation{'s' * (n_dropped > 1)} deleted due to missingness)"] if n_dropped else []


def lm_printout(
    call: str,
    quantiles: Sequence[float],
    weighted: bool,
    coefficients: Coefficients,
    glance: Mapping[str, float],
    n_dropped: int,
    notes: Sequence[str],
) -> Printout:
    df = int(glance["df_residual"])
    title = "Weighted Residuals:" if weighted else "Residuals:"
    exact = [f"ALL {glance['nobs']:.0f} residuals are 0: no residual degrees of freedom!"]
    lines = [
        *("Call:", printable(call), ""),
        *([title, *(quantile_table(quantiles) if df else exact), ""] if quantiles else []),
        *_coefficient_lines(coefficients, "NaN"),
        "",
        f"Residual standard error: {significant(glance['sigma'])} on {df} degrees of freedom",
        *_dropped_lines(n_dropped),
    ]
    if glance["df"]:
        r_squared, adjusted, f = (_short(glance[name]) for name in ("r_squared", "adj_r_squared", "statistic"))
        p = format_p_values([glance["p_value"]], DIGITS)[0]
        lines.append(f"Multiple R-squared:  {r_squared:>5},\tAdjusted R-squared:  {adjusted:>5}")
        lines.append(f"F-statistic: {f:>5} on {glance['df']:.0f} and {df} DF,  p-value: {p}")
    return with_notes(lines, notes)


def _short(value: float) -> str:
    return f"{value:.4g}" if math.isfinite(value) else significant(value)


def glm_printout(
    call: str,
    family: str,
    coefficients: Coefficients,
    glance: Mapping[str, float],
    iterations: int,
    n_dropped: int,
    notes: Sequence[str],
) -> Printout:
    deviances = format_together([glance["null_deviance"], glance["deviance"]], DIGITS + 1)
    dfs = [f"{glance['df_null']:.0f}", f"{glance['df_residual']:.0f}"]
    row = f"%17s: %{max(map(len, deviances))}s  on %{max(map(len, dfs))}s  degrees of freedom"
    lines = [
        *("Call:", printable(call), ""),
        *_coefficient_lines(coefficients, "NaN" if math.isnan(glance["scale"]) else "NA"),
        "",
        f"(Dispersion parameter for {family} family taken to be {format_together([glance['scale']])[0]})",
        "",
        row % ("Null deviance", deviances[0], dfs[0]),
        row % ("Residual deviance", deviances[1], dfs[1]),
        *_dropped_lines(n_dropped),
        f"AIC: {'NA' if math.isnan(glance['aic']) else format_together([glance['aic']], DIGITS + 1)[0]}",
        "",
        f"Number of Fisher Scoring iterations: {iterations}",
    ]
    return with_notes(lines, notes)
