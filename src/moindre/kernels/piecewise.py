"""Evaluates several piecewise cubics that share their breaks."""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel


@kernel
def evaluate_cubics(x: Array, breaks: Array, coefs: Array) -> Array:
    """Gives (functions, rows). `coefs` is (functions, breaks + 1, 4): for each piece, the powers of x less its start.

    The first piece lies before the first break, and is measured from it.
    """
    pieces, gaps = np.empty(len(x), np.uintp), np.empty(len(x))
    for i in range(len(x)):
        # A bisection without branches, which random values would mispredict half the time.
        low, size = uintp(0), uintp(len(breaks))
        while size > uintp(1):
            half = size >> uintp(1)
            low += half * uintp(breaks[low + half] <= x[i])
            size -= half
        pieces[i], gaps[i] = low + uintp(breaks[low] <= x[i]), x[i] - breaks[low]
    values = np.empty((len(coefs), len(x)))
    for j in range(len(coefs)):
        for i in range(len(x)):
            at, t = pieces[i], gaps[i]
            values[j, i] = coefs[j, at, 0] + t * (coefs[j, at, 1] + t * (coefs[j, at, 2] + t * coefs[j, at, 3]))
    return values
