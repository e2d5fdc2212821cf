"""What describes a fitted additive model as a whole."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, counted, listing
from moindre.core.families import GAUSSIAN, Family
from moindre.design.rows import Rows
from moindre.design.smooths.building import Smooth
from moindre.models.additive.coordinates import Coordinates
from moindre.models.likelihood import likelihood, likelihood_notes
from moindre.solvers.additive import Optimum
from moindre.solvers.separation import Separation, separating_terms
from moindre.solvers.smoothness import Criterion, inverse_root
from moindre.solvers.target import Target


class Smoothing(NamedTuple):
    """A solved problem. The optimum is in the coordinates' coefficients, and in the target's units."""

    smooths: list[Smooth]
    n_parametric: int
    coordinates: Coordinates
    criterion: Criterion
    optimum: Optimum
    target: Target
    is_estimated: Array  # per smoothing parameter

    @property
    def penalty(self) -> Array:
        return np.exp(self.optimum.point.rho) @ self.coordinates.penalties


class Degrees(NamedTuple):
    """Per coefficient."""

    effective: Array
    reference: Array


def degrees_of(covariance: Array, gram: Array) -> Degrees:
    shrinkage = covariance @ gram
    return Degrees(shrinkage.diagonal(), 2 * shrinkage.diagonal() - np.vecdot(shrinkage, shrinkage.T))


class _Sums(NamedTuple):
    deviance: float
    pearson: float
    skew: float  # Fletcher's correction, summed
    residuals: Array  # the sum, and the sum of squares, of sqrt(weights) (y - mu)
    spread: Array  # the same about the mean of y


def _sums(rows: Rows, coef: Array, unit: float) -> _Sums:
    family, mean = rows.family, rows.census.mean_y

    def summarise(block: Block) -> _Sums:
        eta, weights = block.linear_predictor(coef), block.weights
        mu = family.link.mean(eta)
        gaps = np.array([block.y - mu, block.y - mean]) * unit
        gaps = gaps if weights is None else np.where(weights > 0, gaps * np.sqrt(weights), 0.0)
        residuals, spread = np.array([gaps.sum(axis=1), np.square(gaps).sum(axis=1)]).T
        if family == GAUSSIAN:
            return _Sums(residuals[1], residuals[1], 0.0, residuals, spread)
        unit_deviance, _, pearson = family.working(block.y, weights, eta)
        skews = family.variance_growth(mu) * (block.y - mu) if family.estimates_dispersion else np.zeros(len(mu))
        skew = (skews if weights is None else skews[weights > 0]).sum()
        return _Sums(float(unit_deviance.sum()), float(pearson @ pearson), float(skew), residuals, spread)

    return rows.reduce(summarise)


def aic_degrees(smoothing: Smoothing, degrees: Degrees, scale: float) -> float:
    """Under REML and ML, with an allowance for estimating the smoothness (Wood, Pya and Safken, 2016)."""
    point, free, total = smoothing.optimum.point, smoothing.is_estimated, float(degrees.effective.sum())
    gram, found = smoothing.optimum.model.gram, inverse_root(smoothing.optimum.model.gram, smoothing.penalty)
    if smoothing.criterion.method == "GCV.Cp" or not free.any() or not scale or found is None:
        return total
    values, vectors = np.linalg.eigh(point.hessian[free][:, free])
    scaled = (smoothing.coordinates.penalties * np.exp(point.rho)[:, None])[free]
    # Along each axis of the parameters' uncertainty, the coefficients move, and so does the root of their covariance.
    for value, move, penalty in zip(values, vectors.T @ point.slopes[free], vectors.T @ scaled):
        change = np.triu(found[0].T * penalty @ found[0])
        change = found[0] @ (change - np.diag(change.diagonal()) / 2)
        total += float(move @ gram @ move) / value / scale if value > 0 else 0.0
        total += float((change * (gram @ change)).sum()) / (max(value, 0.0) + 0.1)
    return min(total, float(degrees.reference.sum()))


def _dispersion(rows: Rows, smoothing: Smoothing, sums: _Sums, scale: float) -> float | None:
    """The one in mgcv's likelihood, where that is not glm's."""
    criterion = smoothing.criterion
    if rows.family.name == "gaussian" or criterion.profile is None:
        return None
    if criterion.method == "GCV.Cp":
        return scale
    return criterion.profile(sums.deviance + float(smoothing.penalty @ np.square(smoothing.optimum.coef)))[1]


def describe(
    rows: Rows, smoothing: Smoothing, coef: Array, degrees: Degrees
) -> tuple[dict[str, float], float, list[str]]:
    """The figures of `glance`, the square root of the scale, and notes. `coef` are those of the rows' columns."""
    family, nobs, unit = rows.family, rows.census.nobs, smoothing.target.scale
    edf, model, own = float(degrees.effective.sum()), smoothing.optimum.model, smoothing.optimum.coef
    deviance = model.total - float(own @ (2 * model.cross - model.gram @ own))
    is_plain = family == GAUSSIAN and rows.design.intercept and rows.design.weights is None and not rows.design.offsets
    if is_summarised := is_plain and deviance > 1e-6 * (model.total + np.abs(own) @ np.abs(model.gram) @ np.abs(own)):
        # The cross-products say everything, and the residuals sum to zero.
        null = model.total - float(model.cross[0]) ** 2 / nobs
        sums = _Sums(deviance, deviance, 0.0, np.array([0.0, deviance]), np.array([0.0, null]))
    else:
        sums = _sums(rows, coef, unit)
    # Fletcher's (2012) estimate, which in the Gaussian family is the usual one.
    scale = sums.pearson / (nobs - edf) / (1 + max(sums.skew / nobs, -0.9)) if family.estimates_dispersion else 1.0
    if is_summarised:
        log_lik = -nobs / 2 * (math.log(2 * math.pi * deviance / nobs) - 2 * math.log(unit) + 1)
        null, notes = null / unit / unit, []
    else:
        found = likelihood(rows, coef, sums.deviance / unit / unit, _dispersion(rows, smoothing, sums, scale), True)
        log_lik, null, notes = found.log_lik, found.null_deviance, likelihood_notes(rows, found, edf)
    unexplained, spread = (float(pair[1] - pair[0] ** 2 / nobs) for pair in (sums.residuals, sums.spread))
    deviance = float(sums.deviance) / unit / unit
    glance = {
        "adj_r_squared": 1 - unexplained / spread * (nobs - 1) / (nobs - edf) if spread else math.nan,
        "deviance_explained": 1 - deviance / null if null else math.nan,
        "scale": scale / unit / unit,
        "deviance": deviance,
        "null_deviance": null,
        "log_lik": log_lik,
        "edf": edf,
        "df_residual": nobs - edf,
        "nobs": nobs,
    }
    glance["score"] = _score(rows, smoothing, glance)
    return glance, math.sqrt(scale) / unit, notes


def prediction_score(family: Family, criterion: Criterion, glance: Mapping[str, float]) -> float:
    """UBRE where the scale is known, and otherwise GCV."""
    nobs, charged = criterion.nobs, criterion.gamma * glance["edf"]
    if not family.estimates_dispersion:
        return (glance["deviance"] + 2 * charged) / nobs - 1
    return nobs * glance["deviance"] / (nobs - charged) ** 2


def _score(rows: Rows, smoothing: Smoothing, glance: dict[str, float]) -> float:
    """The criterion as mgcv reports it: GCV, UBRE, or minus the logarithm of the restricted or marginal likelihood."""
    criterion, family, nobs = smoothing.criterion, rows.family, rows.census.nobs
    gamma = criterion.gamma
    if criterion.method == "GCV.Cp":
        return prediction_score(family, criterion, glance)
    # What follows are the terms that the search left out, since no smoothing parameter changes them.
    score, n_free = smoothing.optimum.point.value, 0
    if criterion.method == "REML":
        n_free = int(np.count_nonzero(~criterion.penalties.any(axis=0)))
        score -= n_free / 2 * math.log(2 * math.pi / gamma)
        if (scale := rows.standardisation.scale) is not None:
            is_kept = smoothing.coordinates.basis[: smoothing.n_parametric].any(axis=1)
            score -= float(np.log(scale[: smoothing.n_parametric][is_kept]).sum())
    if not family.estimates_dispersion:
        return score - (glance["log_lik"] + glance["deviance"] / 2) / gamma
    log_y, log_weights = _sums_of_logarithms(rows)
    if family.name == "gamma":
        return score + log_y / gamma
    saturated = log_weights if family.quasi else log_weights - nobs * math.log(2 * math.pi) - 3 * log_y
    df = nobs - gamma * n_free
    return score + (df - saturated - 2 * df * math.log(smoothing.target.scale)) / (2 * gamma)


def _sums_of_logarithms(rows: Rows) -> tuple[float, float]:
    """Of a response that must be positive, or else zero; and of the weights."""
    is_positive = not rows.family.allows(0.0)
    if not is_positive and rows.glimpse.weights is None:
        return 0.0, 0.0

    def summarise(block: Block) -> tuple[float, float]:
        counts = block.row_weights > 0
        log_y = float(np.log(block.y[counts]).sum()) if is_positive else 0.0
        return log_y, float(np.log(block.row_weights[counts]).sum())

    return rows.reduce(summarise)


def _is_binary(rows: Rows) -> bool:
    """Whether every response is 0 or 1, in a binomial model."""
    if rows.family.base_name != "binomial" or rows.census.n_fractional:
        return False
    return rows.glimpse.weights is None or not rows.reduce(lambda block: float(block.row_weights @ (block.y % 1)))


def complete_separation(rows: Rows, glance: dict[str, float]) -> Separation | None:
    """With next to no penalty, a smooth can separate the classes where no straight line does."""
    if glance["deviance_explained"] > 0.999 and _is_binary(rows):
        return Separation(np.ones(rows.design.width, dtype=bool), rows.census.nobs)
    return None


def few_events_notes(rows: Rows, smoothing: Smoothing) -> list[str]:
    """UBRE then has minima where a rough smooth all but separates the classes, and chance decides among them."""
    census, (_, width) = rows.census, smoothing.criterion.penalties.shape
    rarer = min(census.total_y, census.total_weight - census.total_y)
    is_curved = any(smooth.rotation is not None for smooth in smoothing.smooths) and smoothing.is_estimated.any()
    if smoothing.criterion.method != "GCV.Cp" or not is_curved or rarer >= width or not _is_binary(rows):
        return []
    return [
        Doubt(
            f"The rarer class has {rarer:g} rows for {width:,} coefficients, too few for the default method to choose "
            'the smoothness reliably. Use method="REML", or a smaller k.'
        )
    ]


def separation_note(rows: Rows, smoothing: Smoothing, coef: Array, separation: Separation) -> Doubt:
    terms = listing(separating_terms(rows, coef, separation)) or "the model"
    infinite = [rows.design.names[at] for at in np.flatnonzero(separation.infinite[: smoothing.n_parametric])]
    infinite += [smooth.label for smooth in smoothing.smooths if separation.infinite[smooth.columns].any()]
    tests = "all tests are withheld" if separation.n_perfect == rows.census.nobs else "only the rest is tested"
    return Doubt(
        f"Separation: {terms} can predict {counted(separation.n_perfect, 'row')} exactly, so there is no finite "
        f"estimate for {listing(infinite)}, and {tests}. Merge sparse levels, make their factor a random effect with "
        'bs = "re" and method="REML", or leave the term out.'
    )
