"""The optimisers that read every row for each step. Each says whether it converged within its limit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.kernels.network import resilient_step
from moindre.solvers.neural.examples import batch_of
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.objective import Objective

_MOST_GRAM_COLUMNS = 3_000
_PATIENCE = 25
IsFlat = Callable[[Array], bool]


def largest_curvature(objective: Objective) -> float:
    """Of the mean squared error of one linear neuron. Descent on it is stable for steps below two over this."""
    examples = objective.examples
    if examples.x.shape[1] <= _MOST_GRAM_COLUMNS:
        gram = examples.mean_gram()
    else:
        from scipy.sparse.linalg import svds

        batch = batch_of(examples.x, examples.rows, examples.scaling) * examples.weights[examples.rows, None] ** 0.5
        gram = np.square([svds(batch, 1, v0=np.ones(min(batch.shape)))[1]]) / len(batch)
    return float(np.linalg.eigvalsh(gram)[-1]) + objective.l2 if np.isfinite(gram).all() else np.inf


def descend(
    objective: Objective, params: Array, monitor: Monitor, limit: int, is_flat: IsFlat, rate: float, is_guarded: bool
) -> bool:
    """With `is_guarded`, a step that would raise the loss is halved until it does not."""
    monitor.record(params, value := objective.at(params))
    for _ in range(limit):
        if is_flat(value.gradient) or (monitor.stops_early and monitor.stale >= 4 * _PATIENCE):
            return True
        following = objective.at(trial := params - rate * value.gradient)
        while is_guarded and rate and not following.objective <= value.objective * (1 + 1e-14):
            rate /= 2
            following = objective.at(trial := params - rate * value.gradient)
        monitor.record(params := trial, value := following)
    return is_flat(value.gradient)


def resilient(
    objective: Objective, params: Array, monitor: Monitor, limit: int, is_flat: IsFlat, first_step: float
) -> bool:
    params = params.astype(objective.dtype)
    previous, steps, is_worse = np.zeros(len(params)), np.full(len(params), float(first_step)), False
    monitor.record(params, value := objective.at(params))
    for _ in range(limit):
        if is_flat(value.gradient) or (monitor.stale >= 4 * _PATIENCE and objective.network.has_hidden):
            return True
        resilient_step(params, value.gradient, previous, steps, is_worse)
        before, value = value, objective.at(params)
        monitor.record(params, value)
        is_worse = value.objective > before.objective
    return is_flat(value.gradient)


def quasi_newton(
    objective: Objective, params: Array, monitor: Monitor, limit: int, tolerance: float, root: Array | None = None
) -> bool:
    """SciPy's L-BFGS, from the monitor's last record if it has one.

    A net without hidden layers may give a `root` that whitens its inputs. The search then runs on those.
    """
    from scipy.optimize import minimize

    def whitened(values: Array, transposed: bool) -> Array:
        return values if root is None else (values.reshape(-1, len(root)) @ (root.T if transposed else root)).ravel()

    last: Any = None
    has_settled = False

    def evaluate(move: Array) -> tuple[float, Array]:
        nonlocal last
        trial = params + whitened(move, True)
        last = trial, objective.at(trial)
        return last[1].objective, whitened(last[1].gradient, False)

    def record(_: Array) -> None:
        nonlocal has_settled
        monitor.record(*last)
        if has_settled := monitor.stale >= _PATIENCE and (objective.network.has_hidden or monitor.stops_early):
            raise StopIteration

    if not monitor.history:
        monitor.record(params, objective.at(params))
    search: Any = minimize
    options = {"maxiter": limit, "maxfun": 20 * limit + 20, "ftol": 0.0, "gtol": tolerance}
    found = search(evaluate, np.zeros(len(params)), method="L-BFGS-B", jac=True, callback=record, options=options)
    # Any other end is a small gradient, or a line search that has reached rounding or a kink.
    return has_settled or found.status != 1
