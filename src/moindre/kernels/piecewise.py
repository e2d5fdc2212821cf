"""Evaluates several piecewise cubics that share their breaks."""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import helper, kernel


@helper
def _cell(place: float, last: int) -> int:
    """Safe as an index even for NaN."""
    return int(np.int32(min(place, last) if place > 0 else 0.0))


@helper
def _locate(x: Array, breaks: Array, pieces: Array, gaps: Array) -> None:
    """A table of even cells narrows each search, usually to nothing: a bisection mispredicts every other branch."""
    cells = min(max(4 * len(breaks), 512), len(x) // 2) + 1
    per_unit = cells / (breaks[-1] - breaks[0])
    firsts = np.zeros(cells + 2, np.intp)
    for value in breaks:
        firsts[_cell((value - breaks[0]) * per_unit, cells) + 1] += 1
    for cell in range(cells + 1):
        firsts[cell + 1] += firsts[cell]
    for i in range(uintp(len(x))):
        at = uintp(_cell((x[i] - breaks[0]) * per_unit, cells))
        low, high = firsts[at], firsts[at + uintp(1)]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if breaks[middle] <= x[i] else (low, middle)
        pieces[i], gaps[i] = low, x[i] - breaks[uintp(max(low - 1, 0))]


@kernel
def evaluate_cubics(x: Array, breaks: Array, coefs: Array, values: Array) -> None:
    """Fills `values`, (functions, rows), from `coefs`, (breaks + 1, 4, functions).

    A piece is a cubic in x less its start. The first lies before the first break, and is measured from that.
    """
    if len(breaks) < 1 or coefs.shape != (len(breaks) + 1, 4, len(values)) or values.shape[1] != len(x):
        raise ValueError("The shapes of a spline's arrays disagree.")
    pieces, gaps = np.empty(len(x), np.uintp), np.empty(len(x))
    _locate(x, breaks, pieces, gaps)
    # Two functions at a time share each row's lookups, and still write in long runs.
    for j in range(0, len(values), 2):
        k = min(j + 1, len(values) - 1)
        for i in range(uintp(len(x))):
            at, t = pieces[i], gaps[i]
            values[j, i] = coefs[at, 0, j] + t * (coefs[at, 1, j] + t * (coefs[at, 2, j] + t * coefs[at, 3, j]))
            values[k, i] = coefs[at, 0, k] + t * (coefs[at, 1, k] + t * (coefs[at, 2, k] + t * coefs[at, 3, k]))


@kernel
def with_straight_ends(breaks: Array, inner: Array) -> Array:
    """The `coefs` of `evaluate_cubics`, from `inner` of shape (4, pieces between the breaks, functions)."""
    coefs, t = np.zeros((len(breaks) + 1, 4, inner.shape[2])), breaks[-1] - breaks[-2]
    for piece in range(len(breaks) - 1):
        for power in range(4):
            for j in range(inner.shape[2]):
                coefs[piece + 1, power, j] = inner[power, piece, j]
    for j in range(inner.shape[2]):
        a, b, c, d = coefs[-2, 0, j], coefs[-2, 1, j], coefs[-2, 2, j], coefs[-2, 3, j]
        coefs[0, 0, j], coefs[0, 1, j] = coefs[1, 0, j], coefs[1, 1, j]
        coefs[-1, 0, j], coefs[-1, 1, j] = a + t * (b + t * (c + t * d)), b + t * (2 * c + 3 * t * d)
    return coefs
