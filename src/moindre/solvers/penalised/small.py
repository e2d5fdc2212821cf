"""A shortcut for the likelihoods' paths on small tables, where Python would take longer than the arithmetic."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.kernels import active_set as kernels
from moindre.solvers.penalised.losses import Loss
from moindre.solvers.penalised.newton import NO_START, STRICTER, NewtonPath
from moindre.solvers.penalised.penalty import Penalty, Piece
from moindre.solvers.penalised.quadratic import inner_tolerance

_MOST_ROWS, _MOST_NUMBERS = 4_000, 600_000
# The kernel holds no GIL, so with folds on every core it stays ahead for longer.
_WITH_FOLDS = 5
_LAMBDAS_PER_CALL = 20


def is_small(n_rows: int, width: int, n_outputs: int, n_moving: int, has_folds: bool) -> bool:
    """`n_moving` columns move from the very start."""
    times = _WITH_FOLDS if has_folds else 1
    return (
        n_rows * n_outputs**2 <= times * _MOST_ROWS
        and n_rows * width * n_outputs <= times * _MOST_NUMBERS
        and n_moving <= min(kernels.MOST_WORKING // n_outputs, n_rows)
    )


class SmallTable(NamedTuple):
    x: Array  # (columns, rows)
    extents: Array  # each column's largest size
    rows: Array  # as the kernel takes them, less the weights
    loss: Loss

    @classmethod
    def of(cls, source: Any, width: int, loss: Loss) -> Self:
        from scipy import special

        def summarise(whole: Any) -> tuple[list[Array], list[Array]]:
            block = whole.only_columns(np.arange(width))
            # A row of no weight may have an impossible response.
            y = loss.observed(np.where(block.row_weights > 0, block.y, 0.0)).T
            rows = np.zeros((4, loss.n_outputs, len(block.y)))
            rows[kernels.Y], rows[kernels.OFFSET] = y, 0.0 if block.offset is None else block.offset.T
            is_poisson = loss.family.base_name == "poisson"
            rows[kernels.SATURATED] = np.log(np.maximum(y, 1e-300)) if is_poisson else -special.entr([y, 1 - y]).sum(0)
            return [block.as_matrix().T], [rows]

        x, rows = (np.ascontiguousarray(np.concatenate(parts, axis=-1)) for parts in source.reduce(summarise))
        return cls(x, np.maximum(x.max(axis=1), -x.min(axis=1)), rows.reshape(4, -1), loss)


class SmallPath:
    """`weights` sum to one. `general` makes the solver that takes over where the kernel cannot go on."""

    def __init__(
        self, table: SmallTable, weights: Array, penalty: Penalty, thresh: float, general: Callable[[], NewtonPath]
    ) -> None:
        self.table, self.penalty, self.thresh, self._general = table, penalty, thresh, general
        self._rows, self._memory = table.rows.copy(), np.zeros((4, len(penalty.l1)))
        self._rows[kernels.WEIGHT].reshape(-1, len(weights))[:] = weights
        self.null_deviance = 0.0
        self._is_full = False  # too many variables have entered
        if penalty.lower[0] < penalty.upper[0]:
            y, offset = (self._rows[at].reshape(-1, len(weights)) @ weights for at in (kernels.Y, kernels.OFFSET))
            self._memory[kernels.COEF, :: len(table.x)] = table.loss.starting_intercepts(y, offset)

    def rest(self, is_free: Array) -> tuple[Array, float]:
        terms = np.array(self.penalty.holding(is_free))
        self._advance(terms, np.zeros(3), self.thresh * 1e-6)
        # The gradient is that before the last step, so one more makes it the solution's.
        piece = self._advance(terms, np.zeros(3), self.thresh * 1e-6)
        if not self.null_deviance:
            if not piece.converged.all():
                raise FitError(NO_START)
            self.null_deviance = float(piece.deviances[0])
        return self._memory[kernels.GRADIENT].copy(), float(piece.deviances[0])

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        terms, padded, done = np.array(self.penalty), np.concatenate([lambdas[:1], lambdas[:1], lambdas]), 0
        start = self._memory[kernels.COEF].copy()
        variables, solved, has_stalled = np.arange(len(start)), start, False
        while done < len(lambdas) and not (self._is_full or has_stalled):
            piece = self._advance(terms, padded[done : done + 2 + _LAMBDAS_PER_CALL], self.thresh)
            if has_stalled := not piece.converged.all():
                piece = Piece(piece.variables, *(part[: piece.converged.argmin()] for part in piece[1:]))
            if len(piece.coefs):
                done += len(piece.coefs)
                variables, solved = piece.variables, piece.coefs[-1]
                yield piece
        if done < len(lambdas):
            general = self._general()
            general.coef[variables], general.null_deviance = solved, self.null_deviance
            yield from general.pieces(lambdas[done:])

    def _advance(self, terms: Array, lambdas: Array, thresh: float) -> Piece:
        """The first two `lambdas` are those before."""
        x, extents, _, loss = self.table
        count, scale = len(lambdas) - 2, self.null_deviance
        limits = np.array([thresh * STRICTER, scale, inner_tolerance(thresh, 1.0), scale / 1000, loss.damping])
        coefs, deviances, converged = np.empty((count, terms.shape[1])), np.empty(count), np.empty(count, dtype=bool)
        out = coefs, deviances, converged
        done = kernels.follow_likelihood(
            x, extents, self._rows, loss.family.base_name == "poisson", terms, lambdas, limits, self._memory, out
        )
        self._is_full = done < count and not (done and deviances[done - 1] < limits[kernels.EXACT])
        used = np.flatnonzero(coefs[:done].any(axis=0))
        return Piece(used, coefs[:done, used], deviances[:done], converged[:done])
