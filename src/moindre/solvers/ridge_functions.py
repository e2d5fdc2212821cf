"""The two smoothers of projection pursuit. Each fits one term to a target, and gives its ridge function."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.design.smooths.cubic import B_SPLINES, Basis, Cubics, p_spline
from moindre.kernels import pursuit as kernels

_MOST_TABLE_POINTS = 500
# Past its training range, a ridge function goes on straight for this share of that range, and then stays level.
_REACH = 0.05
_FIRST_SMOOTHING = 1e-2


class RidgeFunction(NamedTuple):
    cubics: Cubics
    low: float
    high: float

    def __call__(self, t: Array) -> Array:
        margin = _REACH * (self.high - self.low)
        return self.cubics(np.minimum(np.maximum(t, self.low - margin), self.high + margin))[0]  # type: ignore[no-any-return]


class Term(NamedTuple):
    direction: Array
    state: Array  # the smoother's own record of the function
    values: Array  # at the rows
    error: float  # the mean squared error that it leaves


@lru_cache(maxsize=16)
def _basis(size: int) -> Basis:
    """Its breaks are 0, 1, 2, ..."""
    return p_spline(np.array([0.0, 1.0]), size, None, ())


class SplineSmoother:
    """`gam`'s P-spline, with its smoothing parameter chosen by REML."""

    def __init__(self, z: Array, weights: Array) -> None:
        self.z, self.weights, count = z, weights, len(weights)
        self._work = np.empty((4, count))
        self._basis = _basis(12 if count < 1_000 else 18 if count < 30_000 else 26)

    def fit(self, target: Array, direction: Array, state: Array | None, max_steps: int, tolerance: float) -> Term:
        if state is None:
            state = np.zeros(kernels.N_STATE + len(self._basis.penalty))
            state[kernels.SMOOTHING] = _FIRST_SMOOTHING
        direction, state = direction.copy(), state.copy()
        # The direction was chosen to fit these rows, so the residuals understate the noise. Counting half of the
        # remaining rows predicts best on small real data sets.
        n_rows = max(len(target) - len(self.z) - 1.0, 1.0) / 2
        error = kernels.fit_spline_term(
            *(self.z, target, self.weights, B_SPLINES[3], self._basis.penalty, n_rows),
            *(max_steps, tolerance, direction, state, self._work),
        )
        return Term(direction, state, self._work[kernels.VALUES].copy(), error)

    def function(self, term: Term) -> RidgeFunction:
        low, width, unit = term.state[kernels.LOW], term.state[kernels.WIDTH], self._basis.functions
        assert isinstance(unit, Cubics)
        coefs = unit.combined(term.state[kernels.N_STATE :, None]).coefs
        return RidgeFunction(Cubics(low, width, unit.breaks, coefs), low, low + width * unit.breaks[-1])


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
        # Close points, and ties above all, share one value.
        cells = np.rint((x - x[0]) * (_MOST_TABLE_POINTS / max(x[-1] - x[0], 1e-6)))
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        table = np.add.reduceat(np.array([x, smooth]) * weights, starts, axis=1) / np.add.reduceat(weights, starts)
        work[kernels.VALUES], gap = np.interp(t, *table), (x[-1] - x[0]) / 30
        ahead, behind = np.minimum(table[0] + gap, table[0, -1]), np.maximum(table[0] - gap, table[0, 0])
        work[kernels.SLOPES] = np.interp(
            t, table[0], (np.interp(ahead, *table) - np.interp(behind, *table)) / np.maximum(ahead - behind, 1e-12)
        )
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
