"""What `neuralnet` chooses from the size of the data. Penalties are given times the number of rows."""

import numpy as np

from moindre.models.neural.training import Training
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.weight_decay import validated_penalty

_FEWEST_SPARE_ROWS = 3_000
# Fewer rows than these are a truth table or a handful of points, to be learned as they are.
_FEWEST_VALIDATED_ROWS, _FEWEST_VALIDATED_CASES = 10, 33
_MOST_VALIDATED_PRODUCTS = 20_000_000


def hidden(n_rows: int, n_inputs: int, n_outputs: int) -> tuple[int, ...]:
    if n_rows < _FEWEST_SPARE_ROWS:
        return (max(16, min(2 * n_outputs, 128)),)
    return (512, 256) if n_inputs >= 300 and n_rows >= 20_000 else (128, 64) if n_inputs >= 50 else (64, 32)


def optimizer(network: Network, n_rows: int) -> str:
    return "adam" if stops_early(network, n_rows) else "lbfgs"


def stops_early(network: Network, n_rows: int) -> bool:
    return network.has_hidden and n_rows >= _FEWEST_SPARE_ROWS


def validation_share(n_rows: int) -> float:
    return min(0.15, max(3_000 / n_rows, 0.05))


def limit(optimizer: str) -> int:
    return 10_000 if optimizer in ("gd", "rprop") else 3_000


def batch_size(n_rows: int) -> int:
    return min(max(n_rows // 3_200 * 8, 32), 256)


def penalty(training: Training, may_validate: bool) -> float:
    network, n_rows = training.network, len(training.examples.rows)
    is_truth_table = n_rows == 2 ** min(network.sizes[0], 30) and len(np.unique(training.examples.x)) == 2
    if is_truth_table or n_rows < (_FEWEST_VALIDATED_ROWS if network.output == "identity" else _FEWEST_VALIDATED_CASES):
        return 0.01 / n_rows
    if may_validate and n_rows * network.n_params <= _MOST_VALIDATED_PRODUCTS:
        return validated_penalty(network, training.examples, training.constant_loss(), training.rng)
    return max(1.0 if may_validate else 0.1, network.sizes[0] / 100) / n_rows


def restarts(network: Network, n_rows: int) -> int:
    """A small net often ends in a poor minimum."""
    return 8 if n_rows * network.n_params < 2_000 else 3 if network.n_params < 50 and n_rows < 1_000 else 1
