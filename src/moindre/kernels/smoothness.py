"""The small steps of choosing smoothing parameters, each of which would be a dozen NumPy calls.

An *expansion* packs a function of the m log parameters into one (m + 1, m + 1) array: the value at [0, 0], the
gradient in the rest of that row, and the Hessian at [1:, 1:], less its diagonal term, which equals the gradient.
`scaled` is (m, coefficients): each diagonal penalty times its parameter. Most of it is zero.
"""

import math

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel

MAX_STEP = 5.0
_FLAT, _LEDGE = 2e-5, 1e-8


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(uintp(len(first))):
        total += first[i] * second[i]
    return total


@kernel
def scale_penalties(penalties: Array, rho: Array) -> tuple[Array, Array]:
    """`scaled`, and its sum."""
    scaled, total = np.empty(penalties.shape), np.zeros(penalties.shape[1])
    for j in range(len(rho)):
        weight = math.exp(rho[j])
        for i in range(uintp(len(total))):
            scaled[j, i] = weight * penalties[j, i]
            total[i] += scaled[j, i]
    return scaled, total


@kernel
def plus_diagonal(gram: Array, penalty: Array) -> Array:
    matrix = gram.copy()
    for i in range(len(penalty)):
        matrix[i, i] += penalty[i]
    return matrix


@kernel
def log_determinant(factor: Array) -> float:
    """Of a matrix with this Cholesky factor."""
    total = 0.0
    for i in range(len(factor)):
        total += 2 * math.log(factor[i, i])
    return total


@kernel
def penalised_deviance(value: float, coef: Array, inverse: Array, scaled: Array) -> tuple[Array, Array]:
    """Its expansion, and d coef / d rho."""
    count, slopes = len(scaled), np.zeros(scaled.shape)
    expansion = np.zeros((count + 1, count + 1))
    expansion[0, 0] = value
    for j in range(count):
        for i in range(len(coef)):
            if scaled[j, i]:
                pull = scaled[j, i] * coef[i]
                expansion[0, j + 1] += pull * coef[i]
                for k in range(uintp(len(coef))):
                    slopes[j, k] -= pull * inverse[i, k]
    for j in range(count):
        for i in range(len(coef)):
            if scaled[j, i]:
                pull = scaled[j, i] * coef[i]
                for k in range(count):
                    expansion[j + 1, k + 1] += 2 * pull * slopes[k, i]
    return expansion, slopes


@kernel
def half_log_determinants(log_det: float, inverse: Array, scaled: Array, penalty: Array) -> Array:
    """The expansion of (log |G + S| - log |S|) / 2."""
    count, squares = len(scaled), np.empty(len(penalty))
    expansion = np.zeros((count + 1, count + 1))
    expansion[0, 0] = log_det / 2
    for i in range(len(penalty)):
        if not penalty[i]:
            continue
        expansion[0, 0] -= math.log(penalty[i]) / 2
        for k in range(uintp(len(penalty))):
            squares[k] = inverse[i, k] * inverse[i, k]
        for j in range(count):
            if scaled[j, i]:
                share = scaled[j, i] / penalty[i]
                expansion[0, j + 1] += (scaled[j, i] * inverse[i, i] - share) / 2
                for k in range(count):
                    shared = share * (scaled[k, i] / penalty[i])
                    expansion[j + 1, k + 1] += (shared - scaled[j, i] * _dot(scaled[k], squares)) / 2
    return expansion


@kernel
def add_function(total: Array, inner: Array, value: float, slope: float, bend: float) -> None:
    """Adds the expansion of f(inner), given f, f' and f'' / f' there."""
    total[0, 0] += value
    for j in range(1, len(total)):
        total[0, j] += slope * inner[0, j]
        for k in range(1, len(total)):
            total[j, k] += slope * (inner[j, k] + bend * inner[0, j] * inner[0, k])


@kernel
def complete_hessian(expansion: Array) -> None:
    for j in range(1, len(expansion)):
        expansion[j, j] += expansion[0, j]


@kernel
def free_part(expansion: Array, rho: Array, low: Array, high: Array) -> tuple[bool, Array, Array]:
    """Whether this is the minimum; and the gradient and Hessian, zero for the parameters that have nowhere to go."""
    gradient, hessian, is_minimum = np.zeros(len(rho)), np.zeros((len(rho), len(rho))), True
    for j in range(len(rho)):
        slope = expansion[0, j + 1]
        # Far up, the criterion is flat. Where it curves down toward smaller parameters, the minimum is still below.
        is_ledge = slope > _LEDGE and expansion[j + 1, j + 1] < -0.5 * slope
        if (rho[j] > low[j] if slope > 0 else rho[j] < high[j]) and (abs(slope) > _FLAT / 10 or is_ledge):
            gradient[j] = slope
            is_minimum = is_minimum and abs(slope) < _FLAT and not is_ledge
    for j in range(len(rho)):
        for k in range(len(rho)):
            if gradient[j] and gradient[k]:
                hessian[j, k] = expansion[j + 1, k + 1]
    return is_minimum, gradient, hessian


@kernel
def newton_step(gradient: Array, values: Array, vectors: Array) -> Array:
    """From the Hessian's eigenvalues, and its eigenvectors as rows. Downhill even where the curvature is negative."""
    step, largest = np.zeros(len(gradient)), MAX_STEP
    for k in range(len(step)):
        length = -_dot(gradient, vectors[k]) / max(abs(values[k]), 1e-9)
        for j in range(len(step)):
            step[j] += length * vectors[k, j]
    for move in step:
        largest = max(largest, abs(move))
    for j in range(len(step)):
        # As a term becomes straight, the criterion decays like exp(-rho), and Newton would add just one each time.
        is_tail = abs(step[j] - 1) < 0.12 and gradient[j] > -0.005
        step[j] = MAX_STEP if is_tail else step[j] * (MAX_STEP / largest)
    return step


@kernel
def moved(rho: Array, step: Array, low: Array, high: Array) -> Array:
    result = np.empty(len(rho))
    for j in range(len(rho)):
        result[j] = min(max(rho[j] + step[j], low[j]), high[j])
    return result
