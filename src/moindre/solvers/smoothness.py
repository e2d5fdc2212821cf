"""Chooses smoothing parameters for a penalised least-squares problem, by Newton's method on their logarithms.

The criteria and their exact derivatives follow Wood (2011). Every penalty is diagonal, which makes them short. With
A = (G + diag(s))^-1 and L[j] the j-th penalty times its parameter, d coef / d rho[j] = -A (L[j] * coef).
Each part of a criterion is an expansion, as `kernels.smoothness` describes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyev, dtrtri

from moindre.core.arrays import Array
from moindre.kernels import smoothness as kernels

METHODS = ("GCV.Cp", "REML", "ML")
_MAX_ITERATIONS, _MAX_HALVINGS = 200, 25
# A parameter this far, in logarithm, from balancing its term's information has no more effect.
REACH = 28.0


class Model(NamedTuple):
    """The deviance is total - 2 cross @ coef + coef @ gram @ coef.

    `drift` @ (coef - `anchor`) is how the weights, by following the coefficients, change the criterion's log
    determinant or its degrees of freedom.
    """

    gram: Array
    cross: Array
    total: float
    drift: Array | None = None
    anchor: Array | None = None
    expected: Array | None = None  # the Gram matrix that gives the degrees of freedom, if `gram` is the observed one


class Criterion(NamedTuple):
    """Each is on the scale of a log-likelihood, so that one tolerance serves."""

    method: str
    penalties: Array  # (parameters, coefficients)
    nobs: int
    gamma: float
    # From the penalised deviance: the likelihood's part of REML or ML and the scale. None where the scale is one.
    profile: Callable[[float], tuple[float, float]] | None


class Point(NamedTuple):
    rho: Array
    expansion: Array  # with its whole Hessian
    coef: Array
    slopes: Array  # (parameters, coefficients): d coef / d rho

    @property
    def value(self) -> float:
        return self.expansion.item(0)  # type: ignore[no-any-return]

    @property
    def gradient(self) -> Array:
        return self.expansion[0, 1:]

    @property
    def hessian(self) -> Array:
        return self.expansion[1:, 1:]


def inverse_root(gram: Array, penalty: Array) -> tuple[Array, float] | None:
    """R for which R R' inverts gram + diag(penalty), and the log determinant. None unless it is positive definite."""
    if not len(gram):
        return gram, 0.0
    factor, failed = dpotrf(kernels.plus_diagonal(np.ascontiguousarray(gram), penalty).T, overwrite_a=True)
    log_det = math.nan if failed else kernels.log_determinant(factor.T)
    return (dtrtri(factor, overwrite_c=True)[0], log_det) if math.isfinite(log_det) else None


def evaluate(criterion: Criterion, model: Model, rho: Array) -> Point | None:
    scaled, penalty = kernels.scale_penalties(criterion.penalties, rho)
    if (found := inverse_root(model.gram, penalty)) is None:
        return None
    root, log_det = found
    inverse, effects = root.dot(root.T), model.cross.dot(root)
    coef, least = root.dot(effects), 1e-14 * model.total
    value = max(model.total - float(effects.dot(effects)), least)
    penalised, slopes = kernels.penalised_deviance(value, coef, inverse, scaled)

    def along(value: float, direction: Array) -> Array:
        """With the derivatives of direction @ coef."""
        half = (scaled * (inverse @ direction)) @ slopes.T
        return _expansion(value, slopes @ direction, -half - half.T)

    drift = None
    if model.drift is not None and model.anchor is not None:
        drift = along(float(model.drift @ (coef - model.anchor)), model.drift)
    if criterion.method == "GCV.Cp":
        deviance = along(max(value - float(penalty @ (coef * coef)), least), -2 * penalty * coef)
        deviance[1:, 1:] += 2 * slopes @ model.gram @ slopes.T
        other = None if model.expected is None else inverse_root(model.expected, penalty)
        degrees = _degrees(inverse if other is None else other[0] @ other[0].T, scaled, penalty)
        total = _prediction_error(criterion, deviance, degrees if drift is None else degrees + drift)
    else:
        if criterion.method == "ML" and (found := determinant_root(criterion, model.gram, penalty)):
            inverse, log_det = found[0] @ found[0].T, found[1]
        total = kernels.half_log_determinants(log_det, inverse, scaled, penalty)
        if drift is not None:
            total += drift / 2
        _add_likelihood(total, criterion, penalised)
    kernels.complete_hessian(total)
    return Point(rho, total, coef, slopes) if math.isfinite(total.item(0)) else None


def _expansion(value: float, gradient: Array, hessian: Array) -> Array:
    packed = np.zeros((len(gradient) + 1, len(gradient) + 1))
    packed[0, 0], packed[0, 1:], packed[1:, 1:] = value, gradient, hessian
    return packed


def _degrees(inverse: Array, scaled: Array, penalty: Array) -> Array:
    degrees = len(penalty) - float(penalty @ inverse.diagonal())
    if len(penalty) > 2 * np.count_nonzero(penalty):
        # Only the penalised coefficients matter here, and beside a large factor they are few.
        own = np.flatnonzero(penalty)
        inverse, scaled, penalty = inverse[np.ix_(own, own)], scaled[:, own], penalty[own]
    sandwich = inverse - (inverse * penalty) @ inverse
    return _expansion(degrees, -scaled @ sandwich.diagonal(), 2 * scaled @ (inverse * sandwich) @ scaled.T)


def _prediction_error(criterion: Criterion, deviance: Array, degrees: Array) -> Array:
    """UBRE where the scale is known, and otherwise the logarithm of GCV."""
    n, gamma = criterion.nobs, criterion.gamma
    if criterion.profile is None:
        return deviance / 2 + gamma * degrees
    total, fit, left = np.zeros(deviance.shape), deviance.item(0), n - gamma * degrees.item(0)
    if left <= 0 or not fit:
        return total + math.inf
    kernels.add_function(total, deviance, n / 2 * math.log(fit), n / 2 / fit, -1 / fit)
    kernels.add_function(total, degrees, -n * math.log(left), n * gamma / left, gamma / left)
    return total


def determinant_root(criterion: Criterion, gram: Array, penalty: Array) -> tuple[Array, float] | None:
    """As `inverse_root`, for the coefficients that are integrated out: under ML, only the penalised ones."""
    if criterion.method != "ML":
        return inverse_root(gram, penalty)
    random = penalty > 0
    if (found := inverse_root(gram[np.ix_(random, random)], penalty[random])) is None:
        return None
    root = np.zeros((len(gram), len(found[0])))
    root[random] = found[0]
    return root, found[1]


def _add_likelihood(total: Array, criterion: Criterion, penalised: Array) -> None:
    deviance = penalised.item(0)
    value, scale, bend = deviance / (2 * criterion.gamma), 1.0, 0.0
    if criterion.profile is not None:
        (value, scale), bend = criterion.profile(deviance), -1 / deviance if deviance else 0.0
    kernels.add_function(total, penalised, value, 1 / (2 * scale * criterion.gamma), bend)


class Bounds(NamedTuple):
    """A parameter that the user fixed has both bounds at its value."""

    low: Array
    high: Array

    def steepest(self, point: Point) -> float:
        is_free = np.where(point.gradient > 0, point.rho > self.low, point.rho < self.high)
        return float(np.abs(point.gradient * is_free).max(initial=0.0))


def minimise(criterion: Criterion, model: Model, point: Point, bounds: Bounds) -> tuple[Point, bool]:
    """And whether it converged."""
    for _ in range(_MAX_ITERATIONS):
        is_minimum, gradient, hessian = kernels.free_part(point.expansion, point.rho, *bounds)
        if is_minimum:
            return point, True
        values, vectors, _ = dsyev(hessian)
        step = kernels.newton_step(gradient, values, vectors.T)
        for _ in range(_MAX_HALVINGS):
            trial = evaluate(criterion, model, kernels.moved(point.rho, step, *bounds))
            if trial is not None and trial.value <= point.value + 1e-13 * (abs(point.value) + criterion.nobs):
                break
            step = step / 2
        else:
            break
        if trial.value >= point.value and bounds.steepest(trial) >= bounds.steepest(point):
            break
        point = trial
    return point, bounds.steepest(point) < 1e-2
