"""The printed tables of penalised fits."""

from collections.abc import Sequence

import numpy as np

from moindre.core.arrays import Array
from moindre.core.numerals import format_together
from moindre.report.text import DIGITS, plain_table

_MOST_ROWS = 40


def _rounded(values: Array) -> list[str]:
    return format_together(values.tolist(), DIGITS)


def path_lines(df: Array, dev_ratio: Array, lambdas: Array) -> list[str]:
    columns = [("Df", list(map(str, df))), ("%Dev", [f"{100 * each:.2f}" for each in dev_ratio])]
    return plain_table(
        [str(step + 1) for step in range(len(df))], [*columns, ("Lambda", [f"{each:#.4g}" for each in lambdas])]
    )


def choice_lines(steps: list[int], figures: list[Array], is_linear: bool) -> list[str]:
    lambdas, cvm, cvsd, df, inside, outside = figures
    columns = [("Lambda", _rounded(lambdas)), ("Index", [str(step + 1) for step in steps]), ("Measure", _rounded(cvm))]
    columns += [("SE", _rounded(cvsd)), ("Nonzero", list(map(str, df)))]
    shares = [
        ("in-sample", [f"{each:.4f}" for each in inside]),
        ("cross-validated", [f"{each:.4f}" for each in outside]),
    ]
    title = "R-squared:" if is_linear else "Share of deviance explained:"
    return [*plain_table(["min", "1se"], columns), "", title, *plain_table(["min", "1se"], shares)]


def coefficient_lines(names: Sequence[str], headers: Sequence[str], coefs: Array) -> list[str]:
    """`coefs` is (names, headers). As in R, a dot is a zero."""
    shown = coefs[:_MOST_ROWS]
    columns = [
        (header, np.where(column == 0, ".", _rounded(column)).tolist()) for header, column in zip(headers, shown.T)
    ]
    more = [f"... and {len(names) - _MOST_ROWS:,} more: see coef_at()."] if len(names) > _MOST_ROWS else []
    return [*plain_table(names[:_MOST_ROWS], columns), *more]
