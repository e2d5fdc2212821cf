"""Accelerated coordinate descent on sparse columns, for more variables than a Gram matrix can hold.

It minimises a quadratic model of the loss, plus the penalty. A round sweeps the variables forward and then back, from
a point extrapolated as in Nesterov's method; a round that does not gain restarts the momentum (O'Donoghue and Candes,
2015). Near an exact fit, this takes about the square root of the number of plain sweeps.

With several outputs, a row's Hessian is weight x (diag(p) - p p'). So the search keeps each output's change in eta,
and in one more row their mean under p. With one output that row stays at zero.

Columns are centred without being changed: the intercepts follow every move, and so stay at their best values.
"""

from typing import Any

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import helper, inline, kernel

# The columns of `table`, which has a row per variable. The first four are the penalty's.
L1, L2, LOWER, UPPER, START, GRADIENT, CURVATURE = range(7)
# The entries of `limits`.
TOLERANCE, SHARE, IS_ROUGH, MOST_ROUNDS = range(4)
_PATIENT_ROUNDS = 30


@kernel
def describe(columns: Any, weights: Array, chances: Array, inverse: Array, table: Array) -> tuple[Array, Array, Array]:
    """Fills in the centred curvatures. Gives the weighted entries, and for each variable its Hessian with the
    intercepts, and how far they move for a unit of it.

    `weights` is (outputs, rows), and so is `chances`, unless one output leaves it empty.
    """
    (starts, rows, values, outputs), n_outputs = columns, len(weights)
    weighted, ties, means = np.empty(len(values)), np.zeros((len(table), n_outputs)), np.zeros((len(table), n_outputs))
    for j in range(len(table)):
        own, total, squares = uintp(outputs[j]), 0.0, 0.0
        for k in range(uintp(starts[j]), uintp(starts[j + 1])):
            weighted[k] = values[k] * weights[own, uintp(rows[k])]
            total += weighted[k]
            squares += weighted[k] * values[k]
        ties[j, own] = total
        for other in range(len(chances)):
            for k in range(uintp(starts[j]), uintp(starts[j + 1])):
                shared = weighted[k] * chances[other, uintp(rows[k])]
                ties[j, other] -= shared
                squares -= shared * values[k] * (other == own)
        for a in range(n_outputs):
            for b in range(n_outputs):
                means[j, a] += inverse[a, b] * ties[j, b]
            squares -= means[j, a] * ties[j, a]
        table[j, CURVATURE] = max(squares, 0.0)
    return weighted, ties, means


@inline
def _best(table: Array, j: int, value: float, gradient: float) -> float:
    pull, total = gradient + table[j, CURVATURE] * value, table[j, CURVATURE] + table[j, L2]
    if abs(pull) <= table[j, L1]:
        return 0.0
    if total <= 0.0:
        return value
    return min(max((pull - np.copysign(table[j, L1], pull)) / total, table[j, LOWER]), table[j, UPPER])  # type: ignore[no-any-return]


@helper
def _sweep(columns: Any, described: Any, chances: Array, table: Array, point: Any, order: Array) -> float:
    """Gives the least that it has gained."""
    (starts, rows, values, outputs), (weighted, ties, means), (coef, intercepts, moves) = columns, described, point
    mean_move, gain = uintp(len(intercepts)), 0.0
    for at in range(uintp(len(order))):
        j = uintp(order[at])
        own, first, last = uintp(outputs[j]), uintp(starts[j]), uintp(starts[j + 1])
        gradient = table[j, GRADIENT]
        for a in range(len(intercepts)):
            gradient -= ties[j, a] * intercepts[a]
        for k in range(first, last):
            gradient -= weighted[k] * moves[own, uintp(rows[k])]
        if len(chances):
            for k in range(first, last):
                gradient += weighted[k] * moves[mean_move, uintp(rows[k])]
        best = _best(table, j, coef[j], gradient)
        change, coef[j] = best - coef[j], best
        if change != 0.0:
            gain += 0.5 * table[j, CURVATURE] * change * change
            for a in range(len(intercepts)):
                intercepts[a] -= change * means[j, a]
            for k in range(first, last):
                moves[own, uintp(rows[k])] += change * values[k]
            if len(chances):
                for k in range(first, last):
                    moves[mean_move, uintp(rows[k])] += change * values[k] * chances[own, uintp(rows[k])]
    return gain


@helper
def _gain(weights: Array, hessian: Array, table: Array, point: Any) -> float:
    """How far the model and the penalty have fallen. `hessian` is the intercepts'."""
    (coef, intercepts, moves), gain = point, 0.0
    for j in range(len(table)):
        before, after = table[j, START], coef[j]
        gain += (after - before) * (table[j, GRADIENT] - 0.5 * table[j, L2] * (after + before))
        gain -= table[j, L1] * (abs(after) - abs(before))
    for a in range(len(weights)):
        for b in range(len(weights)):
            gain += 0.5 * intercepts[a] * hessian[a, b] * intercepts[b]
        for i in range(uintp(weights.shape[1])):
            gain -= 0.5 * weights[a, i] * moves[a, i] * (moves[a, i] - moves[len(weights), i])
    return gain


@kernel
def descend(columns: Any, curvature: Any, pull: Array, table: Array, limits: Array) -> tuple[Array, Array, float]:
    """Gives the coefficients, the change in the intercepts, and the gain.

    `columns` is a CSC matrix's three arrays, with a column per variable, and each variable's output. `curvature` is
    the rows' weights and chances, the intercepts' Hessian and its generalised inverse, and what `describe` gave.
    `pull` is the intercepts' negative gradient.

    It stops when the last third of the rounds has gained under `SHARE` of the whole, or under `TOLERANCE`. Momentum
    makes the gains of a slow search grow with the square of the rounds, so at first the tolerance is less. A rough
    search stops as soon as one sweep gains under `TOLERANCE`.
    """
    weights, chances, hessian, inverse, described = curvature
    (n_outputs, n_rows), size = weights.shape, len(table)
    # One array holds the whole point, so that one loop extrapolates it.
    now = np.zeros(size + n_outputs + (n_outputs + 1) * n_rows)
    coef, intercepts = now[:size], now[size : size + n_outputs]
    point = coef, intercepts, now[size + n_outputs :].reshape(n_outputs + 1, n_rows)
    for j in range(size):
        coef[j] = table[j, START]
    for a in range(n_outputs):
        for b in range(n_outputs):
            intercepts[a] += inverse[a, b] * pull[b]
    before, everyone = now.copy(), np.arange(size)
    forward, backward = np.empty(size, np.intp), np.empty(size, np.intp)
    gain = checked_gain = 0.0
    count, run, next_check = 0, 0, 1
    for rounds in range(1, int(limits[MOST_ROUNDS]) + 1):
        momentum = max(run - 1, 0) / (run + 2)
        for at in range(uintp(len(now))):
            now[at], before[at] = now[at] + momentum * (now[at] - before[at]), now[at]
        is_checked = rounds >= next_check
        # Between checks, only the variables that are away from zero are visited.
        _sweep(columns, described, chances, table, point, everyone if is_checked else forward[:count])
        if is_checked:
            count = 0
            for j in range(size):
                forward[count] = j
                count += coef[j] != 0.0 or before[j] != 0.0
            for at in range(count):
                backward[at] = forward[count - 1 - at]
        last_sweep = _sweep(columns, described, chances, table, point, backward[:count])
        found = _gain(weights, hessian, table, point)
        if momentum and not found >= gain:
            for at in range(uintp(len(now))):
                now[at] = before[at]
            run = 0
            continue
        gain, run = found, run + 1
        if limits[IS_ROUGH] and last_sweep <= limits[TOLERANCE]:
            break
        if is_checked:
            least = limits[TOLERANCE] * min(rounds / _PATIENT_ROUNDS, 1.0) ** 2
            if gain - checked_gain <= max(least, limits[SHARE] * gain):
                break
            checked_gain, next_check = gain, rounds + 1 + rounds // 2
    return coef.copy(), intercepts.copy(), gain
