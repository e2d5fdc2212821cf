"""The likelihood, null deviance and Pearson statistic of a fitted generalised model."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, FitError, counted
from moindre.core.families import Family, weighted_sum
from moindre.core.summaries import Extent
from moindre.design.rows import Rows
from moindre.solvers.maximum import maximise
from moindre.solvers.scoring import Scoring

_AT_BOUNDARY, _CERTAIN = 1e-6, 1e-2
# Overdispersion is pointed out where it is this large, and this unlikely to be chance.
_GROSS_DISPERSION, _BY_CHANCE = 3.0, 1e-4


class _Spread(NamedTuple):
    """A summary, whose mean term is the dispersion, for a family that takes it to be one."""

    total: float = 0.0
    total_weight: float = 0.0
    n_rows: int = 0
    has_counts: bool = False  # outcomes of 0 and 1 alone cannot be overdispersed, and their weights are no trials


class Likelihood(NamedTuple):
    deviance: float
    null_deviance: float
    log_lik: float  # NaN where the family has no likelihood for this response
    pearson: float  # the sum of squared Pearson residuals; NaN where nothing needs it
    on_boundary: bool
    crosses_pole: bool = False  # the means have both signs, under the inverse link
    spread: _Spread = _Spread()


def likelihood(
    rows: Rows, coef: Array, deviance: float, dispersion: float | None = None, centres_null: bool = False
) -> Likelihood:
    """With `centres_null`, even a model without an intercept is measured against the mean."""
    family, census, design = rows.family, rows.census, rows.design
    null_is_mean = not design.offsets if design.intercept else centres_null
    null_deviance = 0.0 if null_is_mean else _null_deviance(rows)
    is_binary = design.weights is None and len(design.response.suffixes) == max(len(design.response.levels), 1)
    if family.name == "binomial" and is_binary and not census.n_fractional and not family.is_bounded:
        # For outcomes of 0 and 1, the deviance and the census say everything, with no pass over the rows.
        if null_is_mean:
            counts = (census.total_y, census.nobs - census.total_y)
            null_deviance = -2 * sum(count * math.log(count / census.nobs) for count in counts)
        return Likelihood(deviance, null_deviance, -deviance / 2, math.nan, False)

    # R takes the dispersion of a likelihood from the deviance. Gaussian weights are precisions; others are counts.
    dispersion = dispersion or deviance / (census.nobs if family.name == "gaussian" else census.total_weight)
    has_likelihood = not family.quasi and not (family.name == "poisson" and census.n_fractional)

    def summarise(block: Block) -> tuple[float, float, float, Extent, _Spread]:
        y, weights, eta = block.y, block.weights, block.linear_predictor(coef)
        mu = family.link.mean(eta)
        pearson = family.working(y, weights, eta).pearson if family.estimates_dispersion else np.array([np.nan])
        log_lik = math.nan
        if has_likelihood:
            is_exact = not dispersion and not family.discrete
            log_lik = math.inf if is_exact else family.log_likelihood(y, mu, weights, block.trials, dispersion)
        null = weighted_sum(family.unit_deviance(y, np.array([census.mean_y])), weights) if null_is_mean else 0.0
        counting = mu if weights is None else mu[weights > 0]
        means = Extent(counting.min(initial=np.inf), counting.max(initial=0.0))
        spread = _Spread() if family.estimates_dispersion else _excess_spread(family, block, mu)
        return null, log_lik, float(pearson @ pearson), means, spread

    null, log_lik, pearson, means, spread = rows.reduce(summarise)
    at_one = family.base_name == "binomial" and means.high > 1 - _AT_BOUNDARY
    at_zero = family.link.name != "log" and means.low < _AT_BOUNDARY * census.mean_y
    on_boundary = family.is_bounded and bool(at_one or at_zero)
    crosses_pole = family.link.name == "inverse" and bool(means.low < 0 < means.high)
    return Likelihood(deviance, null_deviance + null, log_lik, pearson, on_boundary, crosses_pole, spread)


def _null_deviance(rows: Rows) -> float:
    try:
        return maximise(Scoring(rows.narrowed(()))).step.objective
    except FitError:
        # Without an intercept, the offset alone may give an impossible mean.
        return math.nan


def likelihood_notes(rows: Rows, found: Likelihood, rank: float) -> list[str]:
    family, fractional = rows.family, rows.census.n_fractional
    notes = _overdispersion_notes(rows, found, rank)
    if fractional and not family.quasi:
        what, fix = "The response", "Use"
        if family.name == "binomial":
            what, fix = "The number of successes", "Give the numbers of trials as weights, or use"
        notes.append(Doubt(f"{what} is not a whole number in {counted(fractional, 'row')}. {fix} quasi{family.name}."))
    if found.on_boundary:
        notes.append(
            Doubt(
                f"Some fitted means lie on the boundary of what the {family.name} family allows, where standard errors "
                f"and tests do not hold. The {family.links[0]} link has no such boundary."
            )
        )
    if found.crosses_pole:
        notes.append(
            Doubt(
                "The fitted means have both signs, so between the rows the inverse link takes them through infinity. "
                "Use the log or identity link."
            )
        )
    return notes


def _excess_spread(family: Family, block: Block, mu: Array) -> _Spread:
    """Pearson's terms less their skewness (Farrington, 1996), so that one unlikely event does not decide."""
    sizes: Array | float = 1.0
    if family.base_name == "binomial":
        sizes = block.row_weights if block.trials is None else block.trials
    repeats = np.nan_to_num(block.row_weights / sizes)
    residuals = block.y - mu
    deviations = family.deviation(mu)
    terms = sizes * np.square(residuals / deviations) - residuals * family.variance_growth(mu)
    # Rows that are predicted exactly say nothing of the spread.
    counts = (repeats > 0) & np.isfinite(terms) & (deviations > _CERTAIN)
    is_counted = family.base_name != "binomial" or block.trials is not None or bool((block.y[counts] % 1).any())
    return _Spread(float(terms[counts] @ repeats[counts]), float(repeats[counts].sum()), int(counts.sum()), is_counted)


def _overdispersion_notes(rows: Rows, found: Likelihood, rank: float) -> list[str]:
    family, spread = rows.family, found.spread
    if not spread.has_counts or (df := spread.n_rows - rank) < 1:
        return []
    dispersion = spread.total / spread.total_weight * spread.n_rows / df
    if not (dispersion > _GROSS_DISPERSION and special.chdtrc(df, dispersion * df) < _BY_CHANCE):
        return []
    return [
        Doubt(
            f"Overdispersion: the response varies {dispersion:.3g} times as much as the {family.name} family allows, "
            f"so the standard errors are about {math.sqrt(dispersion):.2g} times too small. Use quasi{family.name}."
        )
    ]
