"""Sets up spline bases. The arrays are so small that NumPy's overhead would be most of a small fit."""

import math

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel


@kernel
def even_ranks(distinct: Array, count: int) -> Array:
    """Quantiles of sorted values, from the least to the greatest."""
    quantiles = np.empty(count)
    for at in range(count):
        place = at * ((len(distinct) - 1) / (count - 1))
        low = min(int(place), len(distinct) - 2)
        quantiles[at] = distinct[low] + (place - low) * (distinct[low + 1] - distinct[low])
    return quantiles


@kernel
def curvature_system(breaks: Array, is_cyclic: bool) -> tuple[Array, Array]:
    """A spline with given values at the breaks has curvatures there that solve masses @ curvatures = bends @ values.

    Around a cycle, the last break is the first. A natural spline has no curvature at its ends.
    """
    size = len(breaks) - is_cyclic
    masses, bends = np.zeros((size, size)), np.zeros((size, size))
    for piece in range(len(breaks) - 1):
        width, ends = breaks[piece + 1] - breaks[piece], (piece, (piece + 1) % size)
        for own, other in (ends, ends[::-1]):
            masses[own, own] += width / 3
            if is_cyclic or 0 < own < size - 1:
                masses[own, other] += width / 6 * (is_cyclic or 0 < other < size - 1)
                bends[own, other] += 1 / width
                bends[own, own] -= 1 / width
    return masses, bends


@kernel
def cardinal_pieces(breaks: Array, curvatures: Array) -> Array:
    """(4, pieces, functions), for functions that are one at their own break and zero at the others."""
    size = len(curvatures)
    pieces = np.empty((4, len(breaks) - 1, size))
    for piece in range(len(breaks) - 1):
        width, following = breaks[piece + 1] - breaks[piece], (piece + 1) % size
        for j in range(size):
            before, after = curvatures[piece, j], curvatures[following, j]
            pieces[0, piece, j] = j == piece
            pieces[1, piece, j] = (int(j == following) - int(j == piece)) / width - width * (2 * before + after) / 6
            pieces[2, piece, j], pieces[3, piece, j] = before / 2, (after - before) / (6 * width)
    return pieces


@kernel
def centred_basis(means: Array, penalties: Array) -> tuple[Array, int]:
    """Combinations of functions that have mean zero, as columns, and which function gave up its place.

    The constraint is met with unpenalised functions alone, so the penalties stay diagonal. If there are none, -1.
    """
    size, pivot, length = len(means), -1, 0.0
    free, basis = np.zeros(size), np.empty((size, size - 1))
    for i in range(size):
        total = 0.0
        for penalty in penalties:
            total += penalty[i]
        if not total:
            free[i], length = means[i], math.hypot(length, means[i])
            pivot = i if pivot < 0 or abs(means[i]) > abs(means[pivot]) else pivot
    # A reflection among the free functions turns the pivot into free / length, and the others away from that.
    tip = free[pivot] / length + math.copysign(1.0, free[pivot])
    for i in range(size):
        normal = tip if i == pivot else free[i] / length
        for at in range(size - 1):
            j = at + (at >= pivot)
            basis[i, at] = (i == j) - (normal * free[j] / abs(tip) + free[i] / length * (means[j] - free[j])) / length
    return basis, pivot


@kernel
def squared_distances(knots: Array, points: Array) -> Array:
    """Shape (knots, points), from arrays with a row per dimension. None is quite zero, so that each has a logarithm."""
    if len(knots) != len(points):
        raise ValueError("The shapes of a spline's arrays disagree.")
    squares = np.empty((knots.shape[1], points.shape[1]))
    for k in range(knots.shape[1]):
        for i in range(uintp(points.shape[1])):
            squares[k, i] = 1e-100
        for axis in range(len(knots)):
            place = knots[axis, k]
            for i in range(uintp(points.shape[1])):
                squares[k, i] += (place - points[axis, i]) ** 2
    return squares


@kernel
def cubic_sums(u: Array, v: Array) -> Array:
    """The sums over j of |u[i] - u[j]| ** 3 v[j], for sorted `u`, in linear time.

    The sums of each power of the distances to the points behind move on to the next point by the binomial rule.
    """
    sums = np.zeros(len(u))
    for way in (1, -1):
        weight = first = second = third = 0.0
        for step in range(1, len(u)):
            i = step if way > 0 else len(u) - 1 - step
            gap, weight = abs(u[i] - u[i - way]), weight + v[i - way]
            third += gap * (3 * second + gap * (3 * first + gap * weight))
            second += gap * (2 * first + gap * weight)
            first += gap * weight
            sums[i] += third
    return sums
