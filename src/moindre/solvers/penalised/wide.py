"""Shortcuts for a dense matrix with more columns than rows."""

from collections.abc import Iterator

import numpy as np

from moindre.core.arrays import Array
from moindre.design.matrix import DenseMatrix, Responses
from moindre.solvers.penalised.newton import MOST_GRAM_VARIABLES, NEARLY, NewtonPath
from moindre.solvers.penalised.penalty import Penalty, Piece
from moindre.solvers.penalised.quadratic import Quadratic, inner_tolerance

_WINDOW = 22
_SPARE_VARIABLES = 200


class WidePath(NewtonPath):
    """The Gaussian path. Reading the matrix is the cost, and one product checks many lambdas for the price of a few.

    So each round solves a window of lambdas on the working set, then checks every column at all of them. The lambdas
    before the first violation are final. Violations further on foretell which variables the next round will need.
    """

    data: DenseMatrix

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        data, penalty = self.data, self.penalty
        root = np.sqrt(self.training.shares(data))
        target, working = root * data.y, _WorkingSet(data, root)
        always, tolerance = (penalty.l1 == 0) & penalty.is_movable, inner_tolerance(self.thresh, self.null_deviance)
        up, down = (np.where(always, 0.0, scale) for scale in penalty.entry_scales())
        nearness, needed, done = np.maximum(self.gradient * up, self.gradient * down), always | (self.coef != 0), 0
        stalled_rounds = 0
        while done < len(lambdas) and needed.sum() < 0.7 * MOST_GRAM_VARIABLES:
            window = lambdas[done : done + _WINDOW]
            working.update(needed, nearness)
            at, columns = working.variables, working.columns
            start = self.coef[at]
            quadratic = Quadratic(working.gram, penalty.of(at))
            coefs, _, converged = quadratic.solve(start, columns @ (target - start @ columns), window, tolerance)
            residuals = target - coefs @ columns
            final, nearness = _check(data, residuals * root, window, up, down, at)
            if final:
                yield Piece(at, coefs[:final], np.square(residuals[:final]).sum(axis=1), converged[:final])
            self.coef = np.zeros_like(self.coef)
            self.coef[at] = coefs[max(final - 1, 0)]
            # Without progress the set only grows, which makes progress certain. Near an exact fit a violation can be
            # too slight to move its variable, so in the end even those that stay at zero are kept.
            stalled_rounds = 0 if final else stalled_rounds + 1
            needed = always | (needed & (not final))
            needed[at] |= stalled_rounds > 2
            needed[at[coefs[max(final - 1, 0) :].any(axis=0)]] = True
            done += final
        if done < len(lambdas):
            yield from super().pieces(lambdas[done:])


def _check(
    data: DenseMatrix, scores: Array, window: Array, up: Array, down: Array, working: Array
) -> tuple[int, Array]:
    """How many lambdas leave no variable outside `working` that should enter, and how near each comes to entering."""
    gradients, unit = data.screened(scores / np.maximum(window, 1e-12 * np.abs(scores).max() + 1e-300)[:, None])
    nearness = np.maximum(gradients.max(axis=0) * up, gradients.min(axis=0) * down) * unit
    suspects = np.setdiff1d(np.flatnonzero(nearness > NEARLY), working, assume_unique=True)
    found = gradients[:, suspects]
    violates = np.maximum(found * up[suspects], found * down[suspects]) * unit > NEARLY
    if not violates.any():
        return len(window), nearness
    first = int(violates.any(axis=1).argmax())
    nearness[suspects[violates[first]]] += nearness.max()
    return first, nearness


class _WorkingSet:
    """Some variables, their weighted columns and their Gram matrix, of which an update reuses what it can."""

    def __init__(self, data: DenseMatrix, root: Array) -> None:
        self._data, self._root = data, root
        self.variables, self.columns, self.gram = np.empty(0, np.intp), np.empty((0, len(root))), np.empty((0, 0))

    def update(self, needed: Array, nearness: Array) -> None:
        nearness = np.where(needed, 0.0, nearness)
        spare = min(_SPARE_VARIABLES + int(needed.sum()) // 3, len(needed))
        nearest = np.argpartition(nearness, -spare)[-spare:]
        is_wanted = needed.copy()
        is_wanted[nearest[nearness[nearest] > 0]] = True
        kept = np.flatnonzero(is_wanted[self.variables])
        is_wanted[self.variables] = False
        new, count = np.flatnonzero(is_wanted), len(kept)
        self.variables = np.concatenate([self.variables[kept], new])
        self.columns = np.concatenate([self.columns[kept], self._data.take(new) * self._root])
        gram = np.empty((len(self.variables), len(self.variables)))
        gram[:count, :count] = self.gram.take(kept, axis=0).take(kept, axis=1)
        np.matmul(self.columns[count:], self.columns.T, out=gram[count:])
        gram[:count, count:] = gram[count:, :count].T
        self.gram = gram


class WideRidgePath(NewtonPath):
    """Unbounded ridge, in any family. Its solution lies in the span of the rows, and its penalty ignores rotations,
    so a problem of one column per row has the same fit (Hastie and Tibshirani, 2004)."""

    data: DenseMatrix

    @staticmethod
    def applies(penalty: Penalty, width: int, n_rows: int) -> bool:
        slopes = penalty.of(1 + np.flatnonzero(penalty.is_movable[1:width]))
        is_plain = not slopes.l1.any() and slopes.l2.all() and np.isinf([slopes.lower, slopes.upper]).all()
        return bool(is_plain and n_rows < min(len(slopes.l1), MOST_GRAM_VARIABLES))

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        data, width, n_outputs = self.data, self.width, self.loss.n_outputs
        slopes = 1 + np.flatnonzero(self.penalty.is_movable[1:width])
        per_unit = self.penalty.l2[slopes, None] ** -0.5
        columns = data.take(slopes)
        columns *= per_unit
        values, vectors = np.linalg.eigh(columns.T @ columns)
        is_real = values > 1e-13 * values[-1]
        lengths, vectors = np.sqrt(values[is_real]), vectors[:, is_real]
        inner = self._rotated(vectors * lengths)
        scale = inner.data.standardisation.scale[1:]  # type: ignore[index]
        found = np.zeros((len(lambdas), len(inner.coef)))
        pieces = list(inner.pieces(lambdas))
        for coef, (variables, row) in zip(found, ((piece.variables, row) for piece in pieces for row in piece.coefs)):
            coef[variables] = row
        found = found.reshape(len(lambdas) * n_outputs, -1)
        coefs = ((found[:, 1:] * (scale / lengths)) @ vectors.T) @ columns.T * per_unit.T
        variables = (np.append(0, slopes) + width * np.arange(n_outputs)[:, None]).ravel()
        deviances, converged = (np.concatenate([piece[part] for piece in pieces]) for part in (2, 3))
        yield Piece(variables, np.column_stack([found[:, 0], coefs]).reshape(len(lambdas), -1), deviances, converged)

    def _rotated(self, x: Array) -> NewtonPath:
        data, n_outputs, size = self.data, self.loss.n_outputs, x.shape[1]
        responses = Responses(data.y, data.weights, data.offset, data.positions)
        matrix, _ = DenseMatrix.of(x, responses, np.ones((1, len(x))) / len(x), centre=False)
        l2 = np.append(0.0, np.square(matrix.standardisation.scale[1:]))  # type: ignore[index]
        upper = np.append(self.penalty.upper[0], np.full(size, np.inf))
        penalty = Penalty(*(np.tile(part, n_outputs) for part in (np.zeros(size + 1), l2, -upper, upper)))
        inner = NewtonPath(matrix, self.training, self.loss, penalty, self.thresh, self.progress)
        inner.coef[:: size + 1], inner.null_deviance = self.coef[:: self.width], self.null_deviance
        return inner
