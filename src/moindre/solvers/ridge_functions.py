"""The two smoothers of projection pursuit. Each fits one term to a target, and gives its ridge function."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.summaries import Extent
from moindre.design.smooths.cubic import Cubics
from moindre.kernels import pursuit as kernels

# The super smoother's table has up to so many spans between quantiles, each of so many even pieces.
_MOST_SPANS, _MOST_PIECES = 10, 10
_ROWS_PER_KNOT = 3
_TIED = 1e-9
# Past its training range, a ridge function goes on straight for this share of that range, and then stays level.
_REACH = 0.05
# How far a term, or a prediction, may go beyond its values in the training rows, as a share of their range.
_LEEWAY = 0.1


def with_leeway(values: Array) -> Extent:
    """The bounds for values whose last axis holds the training rows."""
    low, high = values.min(axis=-1), values.max(axis=-1)
    margin = _LEEWAY * (high - low)
    return Extent(low - margin, high + margin)


def within(bounds: Extent | None, values: Array) -> Array:
    """A model file of version 1 has no bounds."""
    return values if bounds is None else np.minimum(np.maximum(values, bounds.low), bounds.high)


class RidgeFunction(NamedTuple):
    cubics: Cubics
    low: float
    high: float
    bounds: Extent | None = None  # of its values: between the bulk of the rows and an outlier, a spline can swing far

    def __call__(self, t: Array) -> Array:
        return within(self.bounds, self.unbounded(t))

    def unbounded(self, t: Array) -> Array:
        margin = _REACH * (self.high - self.low)
        return self.cubics(np.minimum(np.maximum(t, self.low - margin), self.high + margin))[0]  # type: ignore[no-any-return]


class Term(NamedTuple):
    direction: Array
    state: Array  # the smoother's own record of the function
    values: Array  # at the rows
    error: float  # the mean squared error that it leaves


class SplineSmoother:
    """A P-spline, with its smoothing parameter chosen by REML. The result is a table of `gam`'s piecewise cubics."""

    def __init__(self, z: Array, weights: Array) -> None:
        self.z, self.weights, count = z, weights, len(weights)
        self._work = np.empty((4, count))
        self._n_pieces = 9 if count < 1_000 else 15 if count < 30_000 else 23

    def fit(self, target: Array, direction: Array, state: Array | None, max_steps: int, tolerance: float) -> Term:
        direction, spline = direction.copy(), np.zeros((self._n_pieces + 1, 5)) if state is None else state.copy()
        # The direction was chosen to fit these rows, so the residuals understate the noise. Counting half of the
        # remaining rows predicts best on small real data sets.
        n_rows = max(len(target) - len(self.z) - 1.0, 1.0) / 2
        error = kernels.fit_spline_term(
            self.z, target, self.weights, n_rows, max_steps, tolerance, direction, spline, self._work
        )
        return Term(direction, spline, self._work[kernels.VALUES].copy(), error)

    def function(self, term: Term) -> RidgeFunction:
        breaks = term.state[:, kernels.BREAK].copy()
        cubics = Cubics.of(0.0, 1.0, breaks, term.state[:-1, :4].T[..., None])
        return RidgeFunction(cubics, breaks[0], breaks[-1], with_leeway(term.values))


def _table_knots(x: Array, starts: Array) -> Array:
    """For sorted projections, whose runs of ties begin at `starts`.

    A model file holds the knots, so they must not list the rows, and must be too few to show where each row bends the
    curve. They are even steps between a few quantiles, and the values that many rows share.
    """
    most = len(x) / _ROWS_PER_KNOT
    n_spans = min(math.ceil(math.sqrt(most)), _MOST_SPANS)
    n_pieces = min(max(round(most / n_spans), 1), _MOST_PIECES)
    # Quantiles crowd toward the ends, where a skewed projection spreads out.
    ranks = (len(x) - 1) * (1 - np.cos(np.linspace(0, np.pi, n_spans + 1))) / 2
    below = np.minimum(ranks.astype(np.intp), len(x) - 2)
    quantiles = x[below] + (ranks - below) * (x[below + 1] - x[below])
    even = np.interp(np.arange(n_spans * n_pieces + 1) / n_pieces, np.arange(n_spans + 1), quantiles)
    is_shared = np.diff(starts, append=len(x)) >= max(len(x) / len(even), _ROWS_PER_KNOT)
    knots = np.sort(np.append(even, x[starts[is_shared]]))
    return knots[np.diff(knots, prepend=-np.inf) > _TIED]


class SuperSmoother:
    """Friedman's (1984). The function is kept as a table, which also gives its slopes."""

    def __init__(self, z: Array, weights: Array) -> None:
        self.z, self.weights = z, weights

    def _smooth(self, target: Array, direction: Array) -> tuple[Term, Array]:
        work, direction = np.empty((4, len(target))), direction.copy()
        t = work[kernels.PROJECTION]
        kernels.project(self.z, direction, t)
        order = np.argsort(t)
        x, weights = t[order], self.weights[order]
        smooth = kernels.super_smooth(x, target[order], weights)
        # Ties share one value.
        starts = np.flatnonzero(np.diff(x, prepend=-np.inf) > _TIED)
        means = np.add.reduceat(smooth * weights, starts) / np.add.reduceat(weights, starts)
        at = _table_knots(x, starts)
        level = np.interp(at, x[starts], means)
        table = np.array([at, level])
        ahead, behind = (np.clip(np.arange(len(at)) + side * (len(at) // 30 + 1), 0, len(at) - 1) for side in (1, -1))
        slopes = (level[ahead] - level[behind]) / np.maximum(at[ahead] - at[behind], 1e-12)
        work[kernels.VALUES], work[kernels.SLOPES] = np.interp(t, at, level), np.interp(t, at, slopes)
        values = work[kernels.VALUES]
        return Term(direction, table, values, kernels.squared_error(target, self.weights, values)), work

    def fit(self, target: Array, direction: Array, state: Array | None, max_steps: int, tolerance: float) -> Term:
        (term, work), step = self._smooth(target, direction), np.empty(len(direction))
        for _ in range(max_steps if len(direction) > 1 else 0):
            kernels.gauss_newton(self.z, target, self.weights, work, step)
            trials = (self._smooth(target, term.direction + share * step) for share in (1.0, 0.3, 0.1))
            before = term.error
            term, work = next((trial for trial in trials if trial[0].error < before), (term, work))
            if before - term.error <= tolerance * term.error:
                break
        return term

    def function(self, term: Term) -> RidgeFunction:
        x, y = term.state
        # Two close points at an end would give a wild slope, so the function is level beyond them.
        coefs = np.zeros((len(x) + 1, 4, 1))
        coefs[:, 0, 0], coefs[1:-1, 1, 0] = np.append(y[0], y), np.diff(y) / np.diff(x)
        return RidgeFunction(Cubics(0.0, 1.0, x.copy(), coefs), x[0], x[-1])


SMOOTHERS: dict[str, type[SplineSmoother | SuperSmoother]] = {"spline": SplineSmoother, "supsmu": SuperSmoother}
