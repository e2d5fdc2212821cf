"""A penalised quadratic on a Gram matrix, and with it the whole Gaussian path for a tall table."""

from collections.abc import Iterator

import numpy as np

from moindre.core.arrays import Array
from moindre.kernels.active_set import follow_path
from moindre.solvers.penalised.penalty import Penalty, Piece

# A call to the kernel cannot be interrupted, so it gets about this many lambdas x variables ** 2.
_WORK_PER_CALL = 5e6


class Quadratic:
    """Keeps the Cholesky factor of the active variables from one solve to the next."""

    def __init__(self, hessian: Array, penalty: Penalty) -> None:
        size = len(hessian)
        self.hessian, self._terms = np.ascontiguousarray(hessian), np.array(penalty)
        # Rows a power of two apart would compete for the same few places in the cache.
        self._factor = np.empty((size, size // 16 * 16 + 24))
        self._lists, self._state = np.empty((2, size), np.intp), np.zeros(4)

    def solve(self, coef: Array, gradient: Array, lambdas: Array, tolerance: float) -> tuple[Array, Array, Array]:
        """From `coef`, with its negative gradient. Gives both at each lambda, and whether that converged."""
        coefs, gradients = np.empty((2, len(lambdas), len(coef)))
        solved = follow_path(
            *(self.hessian, gradient.copy(), coef.copy(), self._terms, lambdas, tolerance),
            *(self._factor, self._lists, self._state, coefs, gradients),
        )
        return coefs, gradients, np.arange(len(lambdas)) < solved


def inner_tolerance(thresh: float, null_deviance: float) -> float:
    """A quadratic is cheap to solve well. Below the floor, gains are rounding."""
    return max(thresh * 1e-3, 1e-22) * null_deviance


class GramPath:
    """`gram` is that of [X, y], per unit of weight."""

    def __init__(self, gram: Array, penalty: Penalty, thresh: float) -> None:
        self.hessian, self.cross, self.total = np.ascontiguousarray(gram[:-1, :-1]), gram[-1, :-1], gram[-1, -1]
        self.penalty, self.thresh = penalty, thresh
        self.coef, self.gradient = np.zeros(len(self.cross)), self.cross

    def rest(self, is_free: Array) -> tuple[Array, float]:
        quadratic = Quadratic(self.hessian, self.penalty.holding(is_free))
        deviance = float(self._advance(quadratic, np.zeros(1)).deviances[0])
        return self.gradient, deviance

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        quadratic = Quadratic(self.hessian, self.penalty)
        count = max(int(_WORK_PER_CALL / len(self.coef) ** 2), 1)
        for start in range(0, len(lambdas), count):
            yield self._advance(quadratic, lambdas[start : start + count])

    def _advance(self, quadratic: Quadratic, lambdas: Array) -> Piece:
        tolerance = inner_tolerance(self.thresh, self.total)
        coefs, gradients, converged = quadratic.solve(self.coef, self.gradient, lambdas, tolerance)
        self.coef, self.gradient = coefs[-1], gradients[-1]
        deviances = self.total - np.einsum("ij,ij->i", coefs, gradients + self.cross)
        return Piece(np.arange(len(self.coef)), coefs, np.maximum(deviances, 0.0), converged)
