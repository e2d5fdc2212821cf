"""Chooses smoothing parameters for a penalised least-squares problem, by Newton's method on their logarithms.

The criteria and their exact derivatives follow Wood (2011). Every penalty is diagonal, which makes them short. With
A = (G + diag(s))^-1 and L[j] the j-th penalty times its parameter, d coef / d rho[j] = -A (L[j] * coef).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyev, dtrtri

from moindre.core.arrays import Array

METHODS = ("GCV.Cp", "REML", "ML")
_MAX_ITERATIONS, _MAX_HALVINGS, _MAX_STEP = 200, 25, 5.0
# A parameter this far, in logarithm, from balancing its term's information has no more effect.
REACH = 28.0
_FLAT, _LEDGE = 2e-5, 1e-8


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
    value: float
    gradient: Array
    hessian: Array
    coef: Array
    slopes: Array  # (parameters, coefficients): d coef / d rho


_Expansion = tuple[float, Array, Array]


def inverse_root(gram: Array, penalty: Array) -> tuple[Array, float] | None:
    """R for which R R' inverts gram + diag(penalty), and the log determinant. None unless it is positive definite."""
    if not len(gram):
        return gram, 0.0
    matrix = gram.copy()
    matrix.ravel()[:: len(matrix) + 1] += penalty
    factor, failed = dpotrf(matrix.T, overwrite_a=True)
    log_det = 2 * float(np.log(factor.diagonal()).sum())
    return None if failed or not math.isfinite(log_det) else (dtrtri(factor, overwrite_c=True)[0], log_det)


def evaluate(criterion: Criterion, model: Model, rho: Array) -> Point | None:
    """The Hessians of the parts below leave out their diagonal term, which equals the gradient and is added last."""
    scaled = criterion.penalties * np.exp(rho)[:, None]
    penalty = scaled.sum(axis=0)
    if (found := inverse_root(model.gram, penalty)) is None:
        return None
    root, log_det = found
    inverse, effects = root @ root.T, model.cross @ root
    coef = root @ effects
    slopes = (scaled * -coef) @ inverse
    penalised = max(model.total - float(effects @ effects), 1e-14 * model.total)

    def along(direction: Array) -> tuple[Array, Array]:
        """The derivatives of direction @ coef."""
        half = (scaled * (inverse @ direction)) @ slopes.T
        return slopes @ direction, -half - half.T

    drift: _Expansion | None = None
    if model.drift is not None and model.anchor is not None:
        drift = (float(model.drift @ (coef - model.anchor)), *along(model.drift))
    if criterion.method == "GCV.Cp":
        gradient, hessian = along(-2 * penalty * coef)
        deviance = max(penalised - float(penalty @ (coef * coef)), 1e-14 * model.total)
        fit = deviance, gradient, hessian + 2 * slopes @ model.gram @ slopes.T
        other = None if model.expected is None else inverse_root(model.expected, penalty)
        total = _prediction_error(
            criterion, fit, _plus(_degrees(inverse if other is None else other[0] @ other[0].T, scaled, penalty), drift)
        )
    else:
        pulls = scaled * coef
        determinants = _determinants(criterion, model, inverse, log_det, scaled, penalty)
        total = _likelihood(criterion, (penalised, pulls @ coef, 2 * pulls @ slopes.T), _plus(determinants, drift))
    value, gradient, hessian = total
    hessian.ravel()[:: len(rho) + 1] += gradient
    return Point(rho, value, gradient, hessian, coef, slopes) if math.isfinite(value) else None


def _plus(first: _Expansion, second: _Expansion | None) -> _Expansion:
    return first if second is None else (first[0] + second[0], first[1] + second[1], first[2] + second[2])


def _degrees(inverse: Array, scaled: Array, penalty: Array) -> _Expansion:
    sandwich = inverse - (inverse * penalty) @ inverse
    degrees = len(penalty) - float(penalty @ inverse.diagonal())
    return degrees, -scaled @ sandwich.diagonal(), 2 * scaled @ (inverse * sandwich) @ scaled.T


def _logarithm(weight: float, value: float, gradient: Array, hessian: Array) -> _Expansion:
    share = gradient / value
    return weight * math.log(value), weight * share, weight * (hessian / value - share[:, None] * share)


def _prediction_error(criterion: Criterion, deviance: _Expansion, degrees: _Expansion) -> _Expansion:
    """UBRE where the scale is known, and otherwise the logarithm of GCV."""
    n, gamma = criterion.nobs, criterion.gamma
    if criterion.profile is None:
        return (
            deviance[0] / 2 + gamma * degrees[0],
            deviance[1] / 2 + gamma * degrees[1],
            deviance[2] / 2 + gamma * degrees[2],
        )
    if n <= gamma * degrees[0] or not deviance[0]:
        return math.inf, deviance[1], deviance[2]
    return _plus(
        _logarithm(n / 2, *deviance), _logarithm(-n, n - gamma * degrees[0], -gamma * degrees[1], -gamma * degrees[2])
    )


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


def _determinants(
    criterion: Criterion, model: Model, inverse: Array, log_det: float, scaled: Array, penalty: Array
) -> _Expansion:
    """log |G + S| - log |S|."""
    if criterion.method == "ML" and (found := determinant_root(criterion, model.gram, penalty)):
        inverse, log_det = found[0] @ found[0].T, found[1]
    positive = penalty + (penalty == 0)
    shares = scaled / positive
    gradient = scaled @ inverse.diagonal() - shares.sum(axis=1)
    return (
        log_det - float(np.log(positive).sum()),
        gradient,
        shares @ shares.T - scaled @ (inverse * inverse) @ scaled.T,
    )


def _likelihood(criterion: Criterion, penalised: _Expansion, determinants: _Expansion) -> _Expansion:
    deviance, gradient, hessian = penalised
    value, scale = deviance / (2 * criterion.gamma), 1.0
    if criterion.profile is not None:
        value, scale = criterion.profile(deviance)
        hessian = hessian - gradient[:, None] * (gradient / deviance)
    weight = 1 / (2 * scale * criterion.gamma)
    return value + determinants[0] / 2, weight * gradient + determinants[1] / 2, weight * hessian + determinants[2] / 2


class Bounds(NamedTuple):
    """A parameter that the user fixed has both bounds at its value."""

    low: Array
    high: Array

    def free(self, point: Point) -> Array:
        free: Array = np.where(point.gradient > 0, point.rho > self.low, point.rho < self.high)
        return free

    def steepest(self, point: Point) -> float:
        return float(np.abs(point.gradient * self.free(point)).max(initial=0.0))


def minimise(criterion: Criterion, model: Model, point: Point, bounds: Bounds) -> tuple[Point, bool]:
    """And whether it converged."""
    for _ in range(_MAX_ITERATIONS):
        # Far up, the criterion is flat. Where it curves down toward smaller parameters, the minimum is still below.
        is_ledge = (point.gradient > _LEDGE) & (point.hessian.diagonal() < -0.5 * point.gradient)
        free = bounds.free(point) & ((np.abs(point.gradient) > _FLAT / 10) | is_ledge)
        gradient = point.gradient * free
        if np.abs(gradient).max(initial=0.0) < _FLAT and not (is_ledge & free).any():
            return point, True
        values, vectors, _ = dsyev(point.hessian * (free * free[:, None]))
        step = vectors @ (-gradient @ vectors / np.maximum(np.abs(values), 1e-9))
        # As a term becomes straight, the criterion decays like exp(-rho), and Newton would add just one each time.
        is_tail = (np.abs(step - 1) < 0.12) & (gradient > -0.005)
        step = np.where(is_tail, _MAX_STEP, step * min(_MAX_STEP / np.abs(step).max(), 1.0))
        for _ in range(_MAX_HALVINGS):
            trial = evaluate(criterion, model, np.minimum(np.maximum(point.rho + step, bounds.low), bounds.high))
            if trial is not None and trial.value <= point.value + 1e-13 * (abs(point.value) + criterion.nobs):
                break
            step = step / 2
        else:
            break
        if trial.value >= point.value and bounds.steepest(trial) >= bounds.steepest(point):
            break
        point = trial
    return point, bounds.steepest(point) < 1e-2
