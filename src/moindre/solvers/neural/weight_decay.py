"""Chooses a small network's L2 penalty by cross-validation."""

from functools import cache

import numpy as np

from moindre.core.arrays import Array
from moindre.core.progress import Progress
from moindre.solvers.neural.examples import Examples, batch_of
from moindre.solvers.neural.full_batch import quasi_newton
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective

# The penalty times the number of rows is this ratio to a whole power.
_RATIO, _LOWEST, _HIGHEST = 3.0, -6, 5
_FOLDS, _MOST_HELD_ROWS = 5, 600
_ITERATIONS, _ROUGHLY = 150, 1e-2
_WORTH_MOVING, _POOR = 0.99, 0.3


def validated_penalty(network: Network, examples: Examples, constant_loss: float, rng: np.random.Generator) -> float:
    """It walks from the best of a few penalties, up or down, for as long as the held-out loss falls."""
    order = rng.permutation(examples.rows)
    order = order[np.argsort(examples.y[order, 0], kind="stable")]
    # Every fold spans the range of the response. Large folds need not all be tried.
    folds = [order[at::_FOLDS] for at in range(_FOLDS)][: -(-_MOST_HELD_ROWS * _FOLDS // len(order))]
    starts = [network.initial(rng) for _ in folds]
    if network.sizes[0] > 1.5 * len(examples.x):
        network, examples, starts = _within_the_rows(network, examples, starts)
    splits = [
        (examples.only(np.setdiff1d(order, held)), Objective(network, examples._replace(rows=held))) for held in folds
    ]
    with Progress("choosing l2", 6 * len(folds) * _ITERATIONS) as progress:

        @cache
        def held_out(power: int) -> float:
            total = 0.0
            for (training, held), start in zip(splits, starts):
                monitor = Monitor(None, False, progress, "L-BFGS's own")
                monitor.tolerance = _ROUGHLY if power > _LOWEST else 0.0
                objective = Objective(network, training, _RATIO**power / len(training.rows))
                quasi_newton(objective, start, monitor, _ITERATIONS, 1e-5)
                total += held.at(monitor.best, False).loss
            return total / len(splits)

        # Under a middling penalty the net may be flat, which says nothing of the way to go.
        power = min((0, -3), key=lambda power: held_out(power) / _WORTH_MOVING**-power)
        if held_out(power) > _POOR * constant_loss and held_out(_LOWEST) < 0.8 * held_out(power):
            power = _LOWEST
        way = 1 if held_out(power + 1) < held_out(power) else -1
        while _LOWEST <= power + way <= _HIGHEST and held_out(power + way) < _WORTH_MOVING * held_out(power):
            power += way
    return _RATIO**power / len(order)


def _within_the_rows(
    network: Network, examples: Examples, starts: list[Array]
) -> tuple[Network, Examples, list[Array]]:
    """The same problem with an input per row. The penalty ignores rotations, and removes what no row reaches."""
    basis, triangle = np.linalg.qr(batch_of(examples.x, np.arange(len(examples.x)), examples.scaling)[:, 1:].T)
    count = len(triangle)

    def rotated(params: Array) -> Array:
        first = network.layers(params)[0]
        return np.append(np.column_stack([first[:, 0], first[:, 1:] @ basis]), params[first.size :])

    plain = examples._replace(
        x=np.ascontiguousarray(triangle.T), scaling=np.array([[0.0], [1.0]]).repeat(count + 1, axis=1)
    )
    return network._replace(sizes=(count, *network.sizes[1:])), plain, list(map(rotated, starts))
