"""A Newton step for more variables than a Gram matrix can hold: coordinate descent on their columns."""

from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.design.matrix import Matrix
from moindre.kernels import coordinate as kernels
from moindre.solvers.penalised.losses import Loss
from moindre.solvers.penalised.penalty import Penalty

# A call to the kernel cannot be interrupted, so its rounds visit about this many numbers in all.
_WORK_PER_CALL, _FEWEST_ROUNDS = 1e8, 3
# Where the model is only an approximation, it is not worth the last of its gain.
_INEXACT = 0.01


class ColumnModel:
    """`variables` are increasing, and `penalty` is theirs. The intercepts are either all among them, or none is."""

    def __init__(self, data: Matrix, shares: Array, loss: Loss, variables: Array, penalty: Penalty, width: int) -> None:
        self._y, self._shares, self._loss = data.y, shares, loss
        self._is_slope = variables % width > 0
        self._has_intercepts = not self._is_slope.all()
        self._curvature: tuple[Any, ...] | None = None
        outputs, columns = np.divmod(variables[self._is_slope], width)
        matrix = data.compressed(columns)
        self._columns = matrix.indptr, matrix.indices, matrix.data, outputs
        self._penalty = penalty.of(self._is_slope)
        self._table = np.empty((len(columns), kernels.CURVATURE + 1))
        self._table[:, kernels.LOWER], self._table[:, kernels.UPPER] = self._penalty.lower, self._penalty.upper
        self._most_rounds = max(_WORK_PER_CALL // (matrix.nnz + len(data.y) * loss.n_outputs), _FEWEST_ROUNDS)

    def minimum(
        self, coef: Array, gradient: Array, eta: Array, lam: float, tolerance: float, is_rough: bool
    ) -> tuple[Array, float]:
        """From `coef`, with its negative gradient and linear predictor. Also gives how far the model falls."""
        is_slope = self._is_slope
        if self._curvature is None or not self._loss.is_quadratic:
            self._curvature = self._curvature_at(eta)
        pull = gradient[~is_slope] if self._has_intercepts else np.zeros(self._loss.n_outputs)
        table = self._table
        table[:, kernels.L1], table[:, kernels.L2] = lam * self._penalty.l1, lam * self._penalty.l2
        table[:, kernels.START], table[:, kernels.GRADIENT] = coef[is_slope], gradient[is_slope]
        share = 0.0 if self._loss.is_quadratic else _INEXACT
        limits = np.array([tolerance, share, is_rough, self._most_rounds], float)
        after = coef.copy()
        after[is_slope], change, gain = kernels.descend(self._columns, self._curvature, pull, table, limits)
        if self._has_intercepts:
            after[~is_slope] += change
        return after, gain

    def _curvature_at(self, eta: Array) -> tuple[Any, ...]:
        weights, chances = self._loss.row_hessians(self._y, self._shares, eta)
        hessian = np.diag(weights.sum(axis=1)) - (weights @ chances.T if len(chances) else 0.0)
        inverse = np.zeros_like(hessian)
        if self._has_intercepts:
            # Moving every class alike changes nothing, so the first class's intercept is held.
            free = slice(int(len(hessian) > 1), None)
            inverse[free, free] = np.linalg.inv(hessian[free, free])
        described = kernels.describe(self._columns, weights, chances, inverse, self._table)
        return weights, chances, hessian, inverse, described
