"""How a network is to be trained, and what comes of it."""

from typing import NamedTuple

from moindre.core.arrays import Array

OPTIMIZERS = ("gd", "sgd", "adam", "rprop", "lbfgs")


class Plan(NamedTuple):
    optimizer: str
    limit: int
    rate: float | None = None  # None lets the optimiser choose, and adapt
    batch_size: int | None = None
    l2: float | None = 0.0  # None, without hidden layers: only if there is no unique answer
    stops_early: bool = False
    may_stop: bool = True
    restarts: int = 1
    is_summed: bool = False  # the user's rate and losses are for the sum over the rows


class Units(NamedTuple):
    """How the data are scaled for the network."""

    scaling: Array
    centres: Array
    scales: Array


class Trained(NamedTuple):
    params: Array
    history: Array  # (records, the monitor's figures)
    best_at: int
    converged: bool
    plan: Plan
