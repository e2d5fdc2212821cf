"""Stochastic gradient descent with momentum, and Adam, in float32."""

import time
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.pool import Pool
from moindre.core.threads import has_spare_cores
from moindre.kernels import network as kernels
from moindre.solvers.neural.examples import Examples
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective, Value

_MOMENTUM, _ADAM_DECAY = 0.9, 0.999
_FEWEST_SHARED_PRODUCTS, _FEWEST_SHARED_ROWS = 300_000, 64
_FIRST_LOSS_PRODUCTS, _FIRST_LOSS_ROWS = 100_000_000, 1_000
# On each plateau the rate is cut, and the run ends at the plateau after the last cut.
_CUT, _MOST_CUTS = 0.3, 3
_PATIENT_STEPS = 1_500
# A call to the kernel cannot be interrupted, so its steps take about this many rows x weights.
_PRODUCTS_PER_CALL = 500_000_000
_GONE = 1 << 62


class Schedule(NamedTuple):
    is_adam: bool
    rate: float
    batch_size: int
    epochs: int
    cuts_rate: bool
    may_stop: bool


class _Team:
    """The one or two threads that share each batch."""

    def __init__(self, network: Network, examples: Examples, params: Array, l2: float, schedule: Schedule) -> None:
        size, single = schedule.batch_size, np.float32
        is_large = size * len(params) >= _FEWEST_SHARED_PRODUCTS and size >= _FEWEST_SHARED_ROWS
        count = 1 + (is_large and network.own is None and has_spare_cores())
        self._network, self._size, self._step, rows = network, size, 0, -(-size // count)
        self.settings = np.array([schedule.rate, l2, _MOMENTUM, _ADAM_DECAY * schedule.is_adam], single)
        self._net = *network.codes, network.is_weight().astype(single), self.settings
        self._data = examples.x, examples.y, examples.weights, examples.scaling
        state = np.array([params, 0 * params, 0 * params], single)
        self._shared = state, np.empty((count, len(params)), single), np.zeros(count, np.int64)
        self._rooms = [
            (
                network.work(rows, single),
                *(
                    np.empty(shape, single)
                    for shape in ((rows, network.sizes[0] + 1), (rows, examples.y.shape[1]), rows)
                ),
                np.zeros(16),  # the sums, padded so that two threads' never share a cache line
            )
            for _ in range(count)
        ]
        # The shared pool might leave the partner queued behind another fit's, with each waiting for its own.
        self.partner = Pool(1, "moindre-partner")
        self.params = state[0]
        # Below some size, a step's time no longer falls with its rows or its weights.
        self._steps_per_call = max(_PRODUCTS_PER_CALL // (max(size, 16) * max(len(params), 1_000)), 1)
        self._is_released = False

    def epoch(self, order: Array) -> tuple[float, float]:
        """The mean loss and accuracy of the batches, each taken before its step."""
        first, self._step = self._step, self._step - len(order) // -self._size
        other = self.partner.submit(self._run, 1, order, first) if len(self._rooms) > 1 else None
        loss, hits = self._run(0, order, first) + (0.0 if other is None else other.result())
        return float(loss) / len(order), float(hits) / len(order)

    def _run(self, me: int, order: Array, first: int) -> Array:
        own, room, step = self._network.own, self._rooms[me], first
        descend: Any = kernels.compiled_descend if own is None else kernels.descend
        room[-1][:] = 0.0
        data = *self._data, order, self._size
        try:
            while step < self._step and not self._is_released:
                stop = min(step + self._steps_per_call, self._step)
                step = descend(self._net, own, data, room, self._shared, me, (first, step, stop))
                if step < stop:
                    time.sleep(1e-4)
        except BaseException:
            self.release()
            raise
        return room[-1][:2]

    def release(self) -> None:
        """No thread waits for another again, or goes on for long."""
        self._is_released = True
        self._shared[-1][:] = _GONE


def minibatch(
    network: Network,
    examples: Examples,
    params: Array,
    l2: float,
    monitor: Monitor,
    schedule: Schedule,
    rng: np.random.Generator,
) -> bool:
    """Whether it converged."""
    order, count = examples.rows.copy(), max(_FIRST_LOSS_PRODUCTS // len(params), _FIRST_LOSS_ROWS)
    rng.shuffle(order)
    monitor.record(params, Objective(network, examples.only(order[:count]), l2, np.float32).at(params, False))
    team, is_weight, cuts = _Team(network, examples, params, l2, schedule), network.is_weight(), 0
    patience = min(max(_PATIENT_STEPS * schedule.batch_size // len(order), 4), 30)
    try:
        for _ in range(schedule.epochs):
            loss, accuracy = team.epoch(order)
            penalty = l2 and l2 * float(is_weight.dot(np.square(team.params))) / 2
            monitor.record(team.params, Value(loss, accuracy, loss + penalty, params))
            if monitor.stale >= patience:
                monitor.stale, cuts = 0, cuts + 1
                if cuts > _MOST_CUTS and schedule.may_stop:
                    break
                team.settings[kernels.RATE] *= _CUT if schedule.cuts_rate and cuts <= _MOST_CUTS else 1.0
            elif not monitor.stale and not schedule.cuts_rate:
                cuts = 0
            rng.shuffle(order)
    finally:
        team.release()
        team.partner.shutdown()
    return cuts > _MOST_CUTS
