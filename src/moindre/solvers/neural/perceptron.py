"""Trains a perceptron, and tests whether any could succeed."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.progress import Progress
from moindre.kernels import perceptron as kernels
from moindre.solvers.neural.examples import Columns, batch_of, map_batches

# How long the best weights must stand before it gives up: so many rows, but within these numbers of epochs.
_PATIENT_ROWS, _FEWEST_EPOCHS, _MOST_EPOCHS = 500_000, 3, 50
# Up to this many numbers, the weights after every update are tried on all the rows.
_ALWAYS_COUNTED = 20_000
_FIRST_ROWS = 500
_BOX, _THINNEST = 1e4, 1e-10
_ROUNDING, _CLEAR = 1e-13, 1e-6


class Trace(NamedTuple):
    updates: Array  # the row of each
    counts: Array  # of updates, per epoch
    mistakes: int  # by the weights kept
    is_separable: bool

    @property
    def epochs(self) -> int:
        return len(self.counts)


def train(x: Array, y: Array, params: Array, bias: float, epochs: int) -> tuple[Array, Trace]:
    """It gives up early where the best weights have long stood, and the classes are not separable."""
    y, best, rows = np.ascontiguousarray(y), params.copy(), np.empty(len(y), np.int32)
    record, updates = np.array([len(y) + 1, 0, x.size > _ALWAYS_COUNTED]), []
    separable, improved_at = None, 0
    patience = min(max(_PATIENT_ROWS // len(y), _FEWEST_EPOCHS), _MOST_EPOCHS)
    with Progress("perceptron", epochs) as progress:
        for number in range(epochs):
            before, at = record[0], np.zeros(3, np.intp)
            while at[0] < len(y):
                kernels.visit(x, y, params, bias, best, record, rows, at)
            updates.append(rows[: at[1]].copy())
            if (last := kernels.mistakes(x, y, params, record[0])) < record[0]:
                best, record[0] = params.copy(), last
            improved_at, record[1] = number if record[0] < before else improved_at, record[1] * 0.9
            if record[0] and separable is None and number - improved_at >= patience:
                separable = is_separable(x, y, bool(bias))
            if not record[0] or (separable is False and number - improved_at >= patience):
                break
            progress.advance(1)
    if not record[0] or separable is None:
        separable = not record[0] or is_separable(x, y, bool(bias))
    return best, Trace(np.concatenate(updates), np.array(list(map(len, updates))), int(record[0]), separable)


def is_separable(x: Array, y: Array, has_bias: bool) -> bool:
    """By a linear programme on a growing set of rows: if those cannot be separated, nor can all."""
    everyone, signs = np.arange(len(y)), 2 * y - 1
    scaling, step = Columns.of(x, everyone).scaling(True, has_bias), max(_FIRST_ROWS, 2 * x.shape[1])
    chosen = np.sort(np.random.default_rng(0).permutation(len(y))[:step])
    # Without a threshold to move, the second class may lie on the plane itself.
    needed = np.ones(len(y)) if has_bias else y
    while True:
        direction = _direction(batch_of(x, chosen, scaling) * signs[chosen, None], needed[chosen])
        if direction is None:
            return False
        margins = np.concatenate(map_batches(x, everyone, scaling, lambda batch, _: [batch @ direction])) * signs  # noqa: B023
        wrong = np.setdiff1d(np.flatnonzero(margins < needed / 2), chosen)
        if not len(wrong):
            return True
        chosen = np.union1d(chosen, wrong[np.argsort(margins[wrong])[:step]])


def _direction(rows: Array, needed: Array) -> Array | None:
    """Some w for which rows @ w >= needed, if there is one."""
    from scipy.optimize import linprog, nnls

    # By Farkas's lemma there is none if some blend of the rows is zero. Least squares finds that blend, or else w,
    # many times sooner than the simplex method (Lawson and Hanson, 1974, chapter 23).
    with suppress(RuntimeError):
        blend, gap = nnls(np.vstack([rows.T, needed]), np.append(np.zeros(rows.shape[1]), 1.0), maxiter=30 * len(rows))
        if gap < _ROUNDING and np.abs(blend @ rows).max() < _ROUNDING * 100:
            return None
        if gap > _CLEAR and (rows @ (direction := blend @ rows / gap**2) >= needed - 1e-3).all():
            return direction
    # A thin margin is left: the widest one for weights within a box.
    limits, costs = np.column_stack([-rows, needed]), np.append(np.zeros(rows.shape[1]), -1.0)
    found = linprog(costs, limits, np.zeros(len(rows)), bounds=(-_BOX, _BOX))
    if found.x is None:
        raise FitError(f"The test of separability failed: {found.message}")
    return None if found.x[-1] < _THINNEST * _BOX else found.x[:-1] / found.x[-1]
