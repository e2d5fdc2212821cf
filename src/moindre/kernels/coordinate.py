"""Coordinate descent on sparse columns, for more variables than a Gram matrix can hold.

Columns are centred without being changed: `shift` is the constant that the residuals have not yet been given.
"""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import helper, kernel

_MAX_SWEEPS = 20_000


@helper
def _sweep(
    starts: Array,
    rows: Array,
    values: Array,
    weighted: Array,
    score: Array,
    coef: Array,
    table: Array,
    order: Array,
    count: int,
    shift: Array,
) -> float:
    """One pass over the first `count` variables of `order`. Gives the largest curvature x squared change."""
    largest, pending = 0.0, shift[0]
    for a in range(count):
        j = order[a]
        l1, l2, lower, upper = table[j, 0], table[j, 1], table[j, 2], table[j, 3]
        total, mean, curvature = table[j, 4], table[j, 5], table[j, 6]
        pull = pending * total + curvature * coef[j]
        for k in range(uintp(starts[j]), uintp(starts[j + 1])):
            pull += values[k] * score[uintp(rows[k])]
        best = 0.0
        if abs(pull) > l1 and curvature + l2 > 0.0:
            best = min(max((pull - np.copysign(l1, pull)) / (curvature + l2), lower), upper)
        change = best - coef[j]
        if change != 0.0:
            coef[j] = best
            pending += change * mean
            largest = max(largest, curvature * change * change)
            for k in range(uintp(starts[j]), uintp(starts[j + 1])):
                score[uintp(rows[k])] -= change * weighted[k]
    shift[0] = pending
    return largest


@kernel
def descend(
    starts: Array,
    rows: Array,
    values: Array,
    weights: Array,
    score: Array,
    coef: Array,
    terms: Array,
    has_intercept: bool,
    tolerance: float,
) -> tuple[float, float]:
    """Minimises a weighted least-squares model over a CSC matrix's coefficients, and an intercept.

    `score` is weights x residuals, and is updated with `coef`. The rows of `terms` are the two penalties and the two
    bounds. Gives the change in the intercept, and the largest change of the first sweep, as `_sweep` measures it.
    """
    size, total_weight, total_score = len(coef), 0.0, 0.0
    for i in range(len(score)):
        total_weight += weights[i]
        total_score += score[i]
    table, weighted, order = np.empty((size, 7)), np.empty(len(values)), np.empty(size, np.intp)
    for j in range(size):
        total = squares = 0.0
        for k in range(uintp(starts[j]), uintp(starts[j + 1])):
            weighted[k] = values[k] * weights[uintp(rows[k])]
            total += weighted[k]
            squares += weighted[k] * values[k]
        mean = total / total_weight if has_intercept else 0.0
        for row in range(4):
            table[j, row] = terms[row, j]
        table[j, 4], table[j, 5], table[j, 6] = total, mean, squares - total * mean
    shift = np.empty(1)
    shift[0] = -total_score / total_weight if has_intercept else 0.0
    first, count = shift[0] ** 2 * total_weight, size
    for sweep in range(_MAX_SWEEPS):
        # Every variable is visited first and last; between, only those that are not zero.
        is_full = count == size
        if is_full:
            for j in range(size):
                order[j] = j
        largest = _sweep(starts, rows, values, weighted, score, coef, table, order, count, shift)
        if sweep == 0:
            first = max(first, largest)
        if largest <= tolerance:
            if is_full:
                break
            count = size
        elif is_full:
            count = 0
            for j in range(size):
                order[count] = j
                count += coef[j] != 0.0
    for i in range(len(score)):
        score[i] += shift[0] * weights[i]
    return -shift[0], first
