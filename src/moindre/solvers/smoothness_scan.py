"""Looks for a smoothing criterion's other minima, along each parameter in turn and along each term's together.

A skewed predictor spreads its functions' penalties over many magnitudes, and the criterion then has a minimum between
each two of them. Newton's method alone would stay in the one where it starts.

Multiplying a part U U' of the penalty by t changes the Hessian H = G + S by (t - 1) U U'. Turn U so that U' H^-1 U is
diagonal, with entries d, and let b = 1 - d. By Woodbury's identity the inverse then falls by W diag(q) W', where
W = H^-1 U and q = (t - 1) / (b + t d). So one small eigendecomposition gives the criterion at every t.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyev

from moindre.core.arrays import Array
from moindre.kernels import scan as kernels
from moindre.kernels.smoothness import moved, scale_penalties
from moindre.solvers.smoothness import (
    Bounds,
    Criterion,
    Model,
    Point,
    determinant_root,
    evaluate,
    inverse_root,
    minimise,
)

# On the scale of a log-likelihood: a dip this much higher may still be lower once the other parameters follow.
_MARGIN = 2.0
# Another minimum is preferred where it is this much lower: if it is smoother, and if it is rougher.
_LEAST_GAIN, _CLEAR_GAIN = 0.02, 1.0
# A parameter falls this far only from the plateau on which its term is straight.
_FROM_STRAIGHT = 12.0
# With fewer rows for each coefficient, terms often stand in for one another, so each is also tried nearly alone.
_FEW_ROWS, _NEARLY_STRAIGHT = 3, 8.0
# A wider term, such as a large random effect, would cost more to scan than to fit.
_WIDEST = 300
_MOST_MOVES = 20
_MOST_CANCELLED = 1e13


class _Axes(NamedTuple):
    b: Array
    w: Array
    d: Array
    z: Array


class _Scan:
    """Of the criterion around one point. It leaves out any drift of the weights."""

    def __init__(self, criterion: Criterion, model: Model, point: Point, root: Array, penalty: Array) -> None:
        self.criterion = criterion
        self.gram = np.ascontiguousarray(model.gram)
        self.coef = point.coef
        self.penalty = penalty
        self.inverse = root.dot(root.T)
        self.penalised_deviance = max(model.total - float(model.cross.dot(point.coef)), 1e-14 * model.total, 1e-300)
        self.inverse_of_random = None
        if criterion.method == "ML" and (found := determinant_root(criterion, model.gram, penalty)):
            self.inverse_of_random = found[0] @ found[0].T

    def _axes(self, inverse: Array, scaled: Array, own: Array) -> _Axes:
        b, vectors, _ = dsyev(kernels.unpenalised_shares(self.gram, inverse, self.penalty, scaled, own))
        b = np.maximum(b, 1e-15 * max(b[-1], 1e-200))
        return _Axes(b, *kernels.axes(inverse, scaled, own, vectors.T, self.coef))

    def along(self, scaled: Array, own: Array, low: float, high: float) -> tuple[Array, Array]:
        """Steps in the logarithm of this part of the penalty, and how much each changes the criterion."""
        axes = self._axes(self.inverse, scaled, own)
        steps = kernels.grid(axes.b, axes.d, low, high)
        if self.criterion.method == "GCV.Cp":
            return steps, self._prediction_error(steps, axes)
        random = axes if self.inverse_of_random is None else self._axes(self.inverse_of_random, scaled, own)
        shares = scaled[own] / self.penalty[own]
        deviances, determinants = kernels.likelihood_curve(steps, axes.b, axes.d, axes.z, random.b, random.d, shares)
        if self.criterion.profile is not None:
            df = self.penalised_deviance / self.criterion.profile(self.penalised_deviance)[1]
            deviances = df * np.log1p(deviances / self.penalised_deviance)
        return steps, deviances / (2 * self.criterion.gamma) + determinants

    def _prediction_error(self, steps: Array, axes: _Axes) -> Array:
        n, gamma, pull = self.criterion.nobs, self.criterion.gamma, self.penalty * self.coef
        inner = axes.w.dot(self.gram).dot(axes.w.T)
        deviances, degrees = kernels.prediction_curve(steps, axes.b, axes.d, axes.z, axes.w.dot(pull), inner)
        if self.criterion.profile is None:
            return deviances / 2 + gamma * degrees
        deviance = self.penalised_deviance - pull.dot(self.coef)
        left = n - gamma * (len(pull) - self.penalty.dot(self.inverse.diagonal()))
        changes: Array = n / 2 * np.log1p(deviances / deviance) - n * np.log1p(degrees * (-gamma / left))
        # As the degrees of freedom use up the rows, GCV is a ratio of two vanishing terms, and its dips are chance.
        return np.where(gamma * degrees < left - n / 4, changes, np.inf) if left > n / 4 else changes


def _lines(penalties: Array, penalty: Array, bounds: Bounds) -> Iterator[list[int]]:
    """The parameters that move together: each free one alone, and those that penalise the same coefficients."""
    free = [at for at, (low, high) in enumerate(zip(bounds.low.tolist(), bounds.high.tolist())) if low < high]
    yield from ([at] for at in free)
    if np.count_nonzero(penalties) > np.count_nonzero(penalty):
        is_penalised = penalties[free] > 0
        overlaps = {tuple(np.compress(row, free).tolist()) for row in is_penalised @ is_penalised.T}
        yield from (list(together) for together in sorted(overlaps) if len(together) > 1)


def other_starts(criterion: Criterion, model: Model, point: Point, bounds: Bounds) -> list[Array]:
    """Parameters in other dips of the criterion than this point's, the lowest first."""
    scaled, penalty = scale_penalties(criterion.penalties, point.rho)
    if (found := inverse_root(model.gram, penalty)) is None:
        return []
    scan, starts = _Scan(criterion, model, point, found[0], penalty), []
    room_below, room_above = (bounds.low - point.rho).tolist(), (bounds.high - point.rho).tolist()
    for line in _lines(criterion.penalties, penalty, bounds):
        part = scaled[line[0]] if len(line) == 1 else scaled[line].sum(axis=0)
        if not 0 < len(own := part.nonzero()[0]) <= _WIDEST:
            continue
        low, high = min(room_below[at] for at in line), max(room_above[at] for at in line)
        steps, changes = scan.along(part, own, low, high)
        for at in kernels.dips(steps, changes, _MARGIN).nonzero()[0]:
            step = np.zeros(len(point.rho))
            step[line] = steps[at]
            starts.append((changes[at], moved(point.rho, step, *bounds)))
    starts.sort(key=lambda start: start[0])
    return [rho for _, rho in starts] + _each_alone(criterion, bounds)


def _each_alone(criterion: Criterion, bounds: Bounds) -> list[Array]:
    count, width = criterion.penalties.shape
    if not 1 < count <= _MOST_MOVES or criterion.nobs >= _FEW_ROWS * width:
        return []
    middle = (bounds.low + bounds.high) / 2
    return [moved(middle, _NEARLY_STRAIGHT * (1 - own), *bounds) for own in np.eye(count)]


def is_preferred(criterion: Criterion, model: Model, other: Point, best: Point) -> bool:
    """A rougher curve must gain two units of AIC on a smoother. Less is within chance, and mgcv seldom moves for it."""
    gain = best.value - other.value
    if gain <= _LEAST_GAIN or not _is_above_rounding(criterion, model, other):
        return False
    leaves_straight_line = (best.rho - other.rho).max() > _FROM_STRAIGHT
    if gain > _CLEAR_GAIN or leaves_straight_line:
        return True
    # Both fits' roughness, under the lesser of their penalties.
    penalty = np.exp(np.minimum(other.rho, best.rho)) @ criterion.penalties
    return bool(penalty @ np.square(other.coef) < penalty @ np.square(best.coef))


def _is_above_rounding(criterion: Criterion, model: Model, point: Point) -> bool:
    """With too little penalty on functions that the rows cannot tell apart, the criterion's dips are only noise."""
    found = inverse_root(model.gram, np.exp(point.rho) @ criterion.penalties)
    return found is not None and (model.gram.diagonal() @ np.square(found[0])).max() < _MOST_CANCELLED


def lowest_minimum(criterion: Criterion, model: Model, point: Point, bounds: Bounds) -> tuple[Point, bool]:
    """And whether its search converged."""
    best = minimise(criterion, model, point, bounds)
    for _ in range(_MOST_MOVES):
        starts = (evaluate(criterion, model, rho) for rho in other_starts(criterion, model, best[0], bounds))
        ends = (minimise(criterion, model, start, bounds) for start in starts if start)
        if (lower := next((end for end in ends if is_preferred(criterion, model, end[0], best[0])), None)) is None:
            break
        best = lower
    return best
