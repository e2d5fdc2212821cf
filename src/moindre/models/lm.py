"""Linear models by least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.errors import Doubt
from moindre.core.families import GAUSSIAN
from moindre.design.census import census_notes
from moindre.design.design import ModelTerm
from moindre.design.learning import Inputs, Learning, check_response, learn_design
from moindre.design.rows import Rows
from moindre.models.collinearity import collinearity_notes, estimability_probe
from moindre.models.influence import FittedRows
from moindre.models.origin import fitter
from moindre.models.parametric import MAX_COLUMNS, NO_RESIDUAL_DF, PERFECT_FIT, ParametricFit, Submodel
from moindre.report.linear import lm_printout
from moindre.report.text import Printout
from moindre.solvers.linear import LinearProblem, LinearSolution

_EXACT = 1e-26  # the unexplained share of the variance, below which residuals are rounding alone
_FEWEST_SELECTED = 50_000


@fitter
def lm(formula: Any, data: Any, *, weights: Any = None, offset: Any = None) -> "LinearFit":
    """Fits a linear model by least squares, from `(formula, data)` or `(x, y)`.

    `weights` and `offset` are a column's name, or an array with an entry per row. A row's weight is inversely
    proportional to its variance.
    """
    with np.errstate(all="ignore"):
        return LinearFit._of(learn_design(Inputs(formula, data, weights, offset), MAX_COLUMNS, streams=True))


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(ParametricFit):
    """The result of `lm`."""

    _problem: LinearProblem
    _quantiles: tuple[float, ...]

    @classmethod
    def _of(cls, learning: Learning, more_notes: Sequence[str] = ()) -> Self:
        notes = [*more_notes, *learning.notes, *check_response(learning.design, "linear", takes_counts=False)]
        rows = Rows(learning.design, learning.source, GAUSSIAN)
        problem = LinearProblem(rows)
        found = problem.fit()
        solution, census = found.solution, rows.census
        coef = solution.coef / problem.target.scale
        coef[:1] += problem.target.origin
        glance = _glance(rows, found, problem.target.scale)
        notes += census_notes(census, rows.source.n_rows) + collinearity_notes(rows, solution)
        notes += _exactness_notes(rows, glance, found)
        # For files, they would take a second read, and memory for every row.
        has_quantiles = len(found.residuals) and not learning.source.table.is_from_path
        quantiles = (
            tuple(value / problem.target.scale for value in _quartiles(found.residuals, census.nobs))
            if has_quantiles
            else ()
        )
        fitted, probe = FittedRows(rows, coef, solution), estimability_probe(rows, solution)
        return cls(tuple(notes), learning, glance, fitted, glance["sigma"], probe, problem, quantiles)

    def _refit(self, learning: Learning, notes: Sequence[str] = ()) -> Self:
        return self._of(learning, notes)

    def _submodel(self, terms: Sequence[ModelTerm]) -> Submodel:
        design, scale = self._rows.design, self._problem.target.scale
        allowed = np.zeros(design.width, dtype=bool)
        allowed[design.columns_of(terms)] = True
        found = self._problem.fit_columns(allowed)
        return Submodel(found.rss / scale / scale, found.solution.rank)

    def _sequential(self) -> list[tuple[int, float]]:
        """Each term's degrees of freedom, and its sum of squares after the terms before it."""
        solution = self._fitted.solution
        squares = np.zeros(len(solution.kept))
        squares[solution.kept] = np.square(solution.effects / self._problem.target.scale)
        spans = [slice(term.start, term.stop) for term in self._rows.design.terms]
        return [(int(solution.kept[span].sum()), float(squares[span].sum())) for span in spans]

    def summary(self, vcov: str | None = None) -> Printout:
        """R's printout. `vcov` may be "HC0" to "HC3", for errors that allow unequal variances."""
        call, weighted = f"lm({self._learning.design.arguments})", self._rows.design.weights is not None
        coefficients = self._coefficients(vcov)
        return lm_printout(call, self._quantiles, weighted, coefficients, self._glance, self._n_dropped, self.notes)


def _glance(rows: Rows, found: LinearSolution, scale: float) -> dict[str, float]:
    nobs, rank, intercept = rows.census.nobs, found.solution.rank, rows.design.intercept
    df, df_residual = rank - intercept, nobs - rank
    effects = found.solution.effects[intercept:]
    explained, rss = float(effects @ effects), found.rss
    unexplained = rss / (rss + explained) if rss + explained else math.nan
    variance = rss / df_residual if df_residual else math.nan
    f = math.nan if not df or not rss + explained else explained / df / variance if variance else math.inf
    log_variance = math.log(2 * math.pi * rss / nobs) - 2 * math.log(scale) if rss else -math.inf
    log_lik = (found.log_weights - nobs * (log_variance + 1)) / 2
    return {
        "r_squared": explained / (rss + explained) if rss + explained else math.nan,
        "adj_r_squared": 1 - unexplained * (nobs - intercept) / df_residual if df_residual else math.nan,
        "sigma": math.sqrt(variance) / scale,
        "statistic": f,
        "p_value": float(special.fdtrc(df, df_residual, f)),
        "df": df,
        "log_lik": log_lik,
        "aic": 2 * (rank + 1) - 2 * log_lik,
        "bic": math.log(nobs) * (rank + 1) - 2 * log_lik,
        "deviance": rss / scale / scale,
        "df_residual": df_residual,
        "nobs": nobs,
    }


def _exactness_notes(rows: Rows, glance: dict[str, float], found: LinearSolution) -> list[str]:
    if math.isnan(glance["r_squared"]):
        subject = f"The response {rows.design.response.label}{', less the offset,' * bool(rows.design.offsets)}"
        return [Doubt(f"{subject} is constant: the slopes are zero, and R-squared is undefined.")]
    if not glance["df_residual"]:
        return [NO_RESIDUAL_DF] if found.solution.rank == rows.design.width else []
    if found.rss < _EXACT * found.solution.gram[-1, -1]:
        return [PERFECT_FIT]
    return []


def _quartiles(values: Array, count: int) -> list[float]:
    """Of the `count` values that are not NaN, by R's default rule. It reorders them."""
    places = [divmod((count - 1) * quarter, 4) for quarter in range(5)]
    if count < _FEWEST_SELECTED:
        values.sort()
    else:
        _select(values, sorted({at for low, rest in places for at in (low, low + bool(rest))}))
    return [
        values.item(low) + (values.item(low + 1) - values.item(low)) * rest / 4 if rest else values.item(low)
        for low, rest in places
    ]


def _select(values: Array, places: list[int]) -> None:
    """Puts at each place the value that a sort would. NumPy's vector instructions serve only one place at a time."""
    if places:
        middle = places[half := len(places) // 2]
        values.partition(middle)
        _select(values[:middle], places[:half])
        _select(values[middle + 1 :], [at - middle - 1 for at in places[half + 1 :]])
