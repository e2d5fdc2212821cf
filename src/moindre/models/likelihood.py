"""The likelihood, null deviance and Pearson statistic of a fitted generalised model."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, FitError, counted
from moindre.core.families import weighted_sum
from moindre.core.summaries import Extent
from moindre.design.rows import Rows
from moindre.solvers.scoring import Scoring

_AT_BOUNDARY = 1e-6


class Likelihood(NamedTuple):
    deviance: float
    null_deviance: float
    log_lik: float  # NaN where the family has no likelihood for this response
    pearson: float  # the sum of squared Pearson residuals; NaN where nothing needs it
    on_boundary: bool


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

    def summarise(block: Block) -> tuple[float, float, float, Extent]:
        y, weights, eta = block.y, block.weights, block.linear_predictor(coef)
        mu = family.link.mean(eta)
        pearson = family.working(y, weights, eta).pearson if family.estimates_dispersion else np.array([np.nan])
        log_lik = math.nan
        if has_likelihood:
            is_exact = not dispersion and not family.discrete
            log_lik = math.inf if is_exact else family.log_likelihood(y, mu, weights, block.trials, dispersion)
        null = weighted_sum(family.unit_deviance(y, np.array([census.mean_y])), weights) if null_is_mean else 0.0
        counting = mu if weights is None else mu[weights > 0]
        return null, log_lik, float(pearson @ pearson), Extent(counting.min(initial=np.inf), counting.max(initial=0.0))

    null, log_lik, pearson, means = rows.reduce(summarise)
    at_one = family.base_name == "binomial" and means.high > 1 - _AT_BOUNDARY
    at_zero = family.link.name != "log" and means.low < _AT_BOUNDARY * census.mean_y
    return Likelihood(deviance, null_deviance + null, log_lik, pearson, family.is_bounded and bool(at_one or at_zero))


def _null_deviance(rows: Rows) -> float:
    try:
        return Scoring(rows.narrowed(())).fit().step.objective
    except FitError:
        # Without an intercept, the offset alone may give an impossible mean.
        return math.nan


def likelihood_notes(rows: Rows, found: Likelihood) -> list[str]:
    family, fractional, notes = rows.family, rows.census.n_fractional, list[str]()
    if fractional and not family.quasi:
        what, fix = "The response", "Use"
        if family.name == "binomial":
            what, fix = "The number of successes", "Give the numbers of trials as weights, or use"
        notes.append(Doubt(f"{what} is not a whole number in {counted(fractional, 'row')}. {fix} quasi{family.name}."))
    if found.on_boundary:
        notes.append(
            Doubt(
                f"Some fitted means lie on the boundary of what the {family.name} family allows, where the estimates "
                f"may miss the maximum and their errors do not hold. The {family.links[0]} link has no such boundary."
            )
        )
    return notes
