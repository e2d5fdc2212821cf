"""Summarises the columns of a matrix of any real type in one read."""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel


@kernel
def column_sums(x: Array, rows: Array, origin: Array, unit: Array) -> Array:
    """Per column, of (x - origin) * unit: the sum, the sum of squares, the largest size; and the count of zero x."""
    total, squares = np.zeros(len(origin)), np.zeros(len(origin))
    largest, zeros = np.zeros(len(origin)), np.zeros(len(origin))
    for i in range(len(rows)):
        row = uintp(rows[i])
        for j in range(uintp(len(origin))):
            value = (x[row, j] - origin[j]) * unit[j]
            total[j] += value
            squares[j] += value * value
            largest[j] = abs(value) if abs(value) > largest[j] else largest[j]
            zeros[j] += x[row, j] == 0
    sums = np.empty((4, len(origin)))
    for j in range(len(origin)):
        sums[0, j], sums[1, j], sums[2, j], sums[3, j] = total[j], squares[j], largest[j], zeros[j]
    return sums
