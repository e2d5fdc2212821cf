"""A net without hidden layers, solved as exactly as `lm` or `glm` where it has one best set of weights."""

from collections.abc import Callable

import numpy as np

from moindre.core.arrays import Array
from moindre.solvers.neural.examples import Examples, map_batches
from moindre.solvers.neural.full_batch import quasi_newton
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective

MOST_WHITENED_COLUMNS = 3_000
_SINGULAR = 1e-14
_ROUGH, _EXACT = 1e-4, 1e-12


class SingleLayer:
    def __init__(self, network: Network, examples: Examples) -> None:
        self.network, self.examples = network, examples
        self._gram = examples.mean_gram() if network.sizes[0] <= MOST_WHITENED_COLUMNS else None
        self._is_used = examples.scaling[1] != 0

    def _eigen(self, l2: float) -> tuple[Array, Array]:
        assert self._gram is not None
        gram = self._gram + np.diag(np.append(0.0, np.full(len(self._gram) - 1, l2)))
        return np.linalg.eigh(gram[np.ix_(self._is_used, self._is_used)])

    def ambiguity(self) -> str:
        """Why the columns do not determine the weights, or nothing."""
        if self._is_used.sum() > len(self.examples.rows):
            return "there are more columns than rows"
        if self._gram is not None and (values := self._eigen(0.0)[0])[0] < _SINGULAR * values[-1]:
            return "the columns are collinear"
        return ""

    def solve(self, l2: float, limit: int, new_monitor: Callable[[], Monitor]) -> tuple[Monitor, bool, bool]:
        """And whether it converged, and whether the classes are separated, so that no finite weights are best."""
        root = None
        if self._gram is not None:
            values, vectors = self._eigen(l2)
            root = np.zeros(self._gram.shape)
            root[self._is_used, : len(values)] = vectors / np.sqrt(np.maximum(values, _SINGULAR * values[-1]))
        objective, monitor = Objective(self.network, self.examples, l2), new_monitor()
        params = np.zeros(self.network.n_params)
        if l2 or self.network.output == "identity":
            return monitor, quasi_newton(objective, params, monitor, limit, 1e-7 if l2 else _EXACT, root), False
        # Near a finite minimum, the last digits of the gradient move the scores very little. Otherwise they run on.
        quasi_newton(objective, params, monitor, limit, _ROUGH / len(self.examples.rows) ** 0.5, root)
        if (left := limit + 1 - len(monitor.history)) < 1:
            return monitor, False, monitor.history[-1][1] == 1
        converged = quasi_newton(objective, rough := monitor.best, monitor, left, _EXACT, root)
        return monitor, converged, self._largest_score(monitor.best - rough) > 1

    def _largest_score(self, params: Array) -> float:
        x, _, _, rows, scaling = self.examples
        return max(
            map_batches(x, rows, scaling, lambda batch, _: [float(np.abs(self.network.scores(params, batch)).max())])
        )
