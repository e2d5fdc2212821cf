"""A net without hidden layers, solved as exactly as `lm` or `glm` where it has one best set of weights."""

from functools import cached_property

import numpy as np

from moindre.core.arrays import Array
from moindre.solvers.least_squares import Solution, solve
from moindre.solvers.neural.examples import Examples, map_batches
from moindre.solvers.neural.full_batch import quasi_newton
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective

_MOST_WHITENED_COLUMNS = 3_000
_ROUGH, _EXACT = 1e-4, 1e-12


class SingleLayer:
    def __init__(self, network: Network, examples: Examples) -> None:
        self.network, self.examples = network, examples
        self.is_used = examples.scaling[1] != 0

    @cached_property
    def columns(self) -> Solution | None:
        """The least-squares analysis of the bias and the inputs, unless there are very many."""
        if self.network.sizes[0] > _MOST_WHITENED_COLUMNS:
            return None
        return solve(self._cross_products, self.examples.scaling.prod(axis=0), lambda: len(self.examples.rows))

    def _cross_products(self, extra: Array | None) -> Array:
        x, _, weights, rows, scaling = self.examples

        def summarise(batch: Array, own: Array) -> Array:
            batch *= np.sqrt(weights[own] / len(rows))[:, None]
            whole = np.hstack([batch, np.zeros((len(own), 1)), *([] if extra is None else [batch @ extra])])
            return whole.T @ whole  # type: ignore[no-any-return]

        return map_batches(x, rows, scaling, summarise)

    @property
    def is_wide(self) -> bool:
        return bool(self.is_used.sum() > len(self.examples.rows))

    @property
    def aliased(self) -> Array:
        """The inputs that are combinations of earlier ones."""
        return np.empty(0, np.intp) if self.columns is None else np.flatnonzero((self.is_used & ~self.columns.kept)[1:])

    def _root(self, l2: float) -> Array | None:
        if (l2 and self.is_wide) or self.columns is None:
            return None
        width = len(self.is_used)
        if not l2:
            return np.pad(self.columns.root, ((0, 0), (0, width - self.columns.rank)))
        gram = self.columns.gram[:-1, :-1] + np.diag(np.append(1.0 - self.is_used[0], np.full(width - 1, l2)))
        values, vectors = np.linalg.eigh(gram)
        return vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))  # type: ignore[no-any-return]

    def solve(self, l2: float, limit: int, monitor: Monitor) -> tuple[bool, Array | None]:
        """Whether it converged; and if classes are separated, so that no finite weights are best, by which inputs."""
        objective = Objective(self.network, self.examples, l2)
        params = np.zeros(self.network.n_params)
        root = self._root(l2)
        if l2 or self.network.output == "identity":
            return quasi_newton(objective, params, monitor, limit, 1e-7 if l2 else _EXACT, root), None
        # Near a finite minimum, the last digits of the gradient move the scores very little. Otherwise they run on.
        quasi_newton(objective, params, monitor, limit, _ROUGH / len(self.examples.rows) ** 0.5, root)
        if (left := limit + 1 - len(monitor.history)) < 1:
            return False, self._leading(monitor.best) if monitor.history[-1][1] == 1 else None
        converged = quasi_newton(objective, rough := monitor.best, monitor, left, _EXACT, root)
        return converged, self._leading(monitor.best - rough) if self._largest_score(monitor.best - rough) > 1 else None

    def _leading(self, params: Array) -> Array:
        sizes = np.abs(self.network.layers(params)[0][:, 1:]).max(axis=0)
        return np.argsort(-sizes)[: (sizes > 0.2 * sizes.max()).sum()]

    def _largest_score(self, params: Array) -> float:
        x, _, _, rows, scaling = self.examples
        return max(
            map_batches(x, rows, scaling, lambda batch, _: [float(np.abs(self.network.scores(params, batch)).max())])
        )
