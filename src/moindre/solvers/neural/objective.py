"""A network's mean loss on some rows, and its gradient."""

from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce, n_threads
from moindre.kernels import network as kernels
from moindre.solvers.neural.examples import Examples, batch_of, runs
from moindre.solvers.neural.network import Network

_MOST_KEPT_NUMBERS = 10_000_000
_FEWEST_THREADED_PRODUCTS = 2_000_000


class Value(NamedTuple):
    loss: float
    accuracy: float
    objective: float  # with the penalty
    gradient: Array


class Objective:
    """The mean loss, plus `l2` times half the sum of the squared weights. Small data are scaled once, and kept."""

    def __init__(self, network: Network, examples: Examples, l2: float = 0.0, dtype: Any = np.float64) -> None:
        self.network, self.examples, self.l2, self.dtype = network, examples, l2, dtype
        self.n_rows, self._codes, self._penalty = len(examples.rows), network.codes, l2 * network.is_weight()
        self._propagate = kernels.compiled_propagate if network.own is None else kernels.propagate
        is_kept = self.n_rows * network.sizes[0] <= _MOST_KEPT_NUMBERS
        parts = [
            self._batch(rows) if is_kept else rows
            for rows in runs(
                examples.rows, (network.sizes[0] + 3 * sum(network.sizes[1:])) * np.dtype(dtype).itemsize // 8
            )
        ]
        count = min(n_threads(), len(parts), self.n_rows * network.n_params // _FEWEST_THREADED_PRODUCTS + 1)
        longest = -(-self.n_rows // len(parts))
        self._tasks = [(parts[at::count], network.work(longest, dtype)) for at in range(count)]
        self._is_abandoned = False

    def _batch(self, rows: Array) -> tuple[Array, Array, Array]:
        x, y, weights, _, scaling = self.examples
        return batch_of(x, rows, scaling, self.dtype), y[rows].astype(self.dtype), weights[rows].astype(self.dtype)

    def _sums(self, task: tuple[list[Any], Array], params: Array, with_gradient: bool) -> Any:
        total, (sizes, kinds), own = None, self._codes, self.network.own
        for part in task[0]:
            if self._is_abandoned:
                raise InterruptedError
            gradient = np.empty(len(params) * with_gradient, self.dtype)
            x, y, weights = part if isinstance(part, tuple) else self._batch(part)
            found = *self._propagate(params, sizes, kinds, own, x, y, weights, task[1], gradient), gradient
            total = found if total is None else (total[0] + found[0], total[1] + found[1], total[2] + gradient)
        return total

    def _total(self, params: Array, with_gradient: bool) -> Any:
        if len(self._tasks) == 1:
            return self._sums(self._tasks[0], params, with_gradient)
        try:
            return map_reduce(lambda task: self._sums(task, params, with_gradient), self._tasks, merge)
        except BaseException:
            # Ctrl-C reaches only this thread, and each of the others has a whole share of the rows to go.
            self._is_abandoned = True
            raise

    def at(self, params: Array, with_gradient: bool = True) -> Value:
        own = params.astype(self.dtype, copy=False)
        loss, hits, gradient = self._total(own, with_gradient)
        gradient = gradient if with_gradient else np.zeros(len(own), self.dtype)
        penalty, loss = kernels.penalise(gradient, own, self._penalty, self.n_rows), loss / self.n_rows
        return Value(loss, hits / self.n_rows, loss + penalty, gradient)
