"""What describes a fitted additive model as a whole."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, listing
from moindre.core.families import GAUSSIAN
from moindre.design.rows import Rows
from moindre.design.smooths.building import Smooth
from moindre.models.additive.coordinates import Coordinates
from moindre.models.likelihood import likelihood, likelihood_notes
from moindre.solvers.additive import Optimum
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
        log_lik, null, notes = found.log_lik, found.null_deviance, likelihood_notes(rows, found)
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
    return glance, math.sqrt(scale) / unit, notes


def separation_notes(rows: Rows, smoothing: Smoothing, coef: Array, explained: float) -> list[str]:
    """As in `glm`, rows on the boundary that the last step still moves far are running away."""
    family, step = rows.family, smoothing.coordinates.basis @ smoothing.optimum.last_step
    if not family.discrete:
        return []

    def running(block: Block) -> int:
        _, root, pearson = family.working(block.y, block.weights, block.linear_predictor(coef))
        return int(np.count_nonzero(family.at_boundary(block.y) & (root * block.times(step) / pearson > 0.5)))

    is_exact = family.base_name == "binomial" and explained > 0.999 and not rows.census.n_fractional
    if not (is_exact and rows.glimpse.weights is None) and (
        np.abs(step).max(initial=0) < 1e-6 or not rows.reduce(running)
    ):
        return []
    cause, sizes = coef if is_exact else step, {}
    for term in rows.design.terms:
        own = np.zeros(len(cause))
        own[term.start : term.stop] = cause[term.start : term.stop]
        sizes[term.label] = float(np.ptp(rows.glimpse.times(own)) or np.abs(own).max())
    named = listing(label for label, size in sizes.items() if size > 0.2 * max(sizes.values()))
    return [
        Doubt(
            f"Separation: {named or 'the model'} can predict some rows exactly, so some estimates are not finite, and "
            'tests are withheld. Use a penalty (select=True, or bs = "re" for a factor), or merge sparse levels.'
        )
    ]
