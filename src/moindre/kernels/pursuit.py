"""Fits one ridge function and its direction, by turns (Friedman and Stuetzle, 1981; Friedman, 1984).

`z` is (columns, rows), with columns of mean zero that are orthonormal under `weights`, which sum to one. A smoother
fills `work[VALUES]` and `work[SLOPES]` from `work[PROJECTION]`.
"""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel

PROJECTION, VALUES, SLOPES, SPARE = range(4)
# The entries of a spline's `state`, before its coefficients.
SMOOTHING, LOW, WIDTH, DEGREES = range(4)
N_STATE = 4
_SPANS = (0.05, 0.2, 0.5)


@kernel
def _cholesky(matrix: Array) -> None:
    """In place, in the lower triangle."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(uintp(j)):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total / matrix[j, j] if j < i else np.sqrt(max(total, 1e-13 * matrix[i, i], 1e-300))


@kernel
def _solve(factor: Array, values: Array) -> None:
    for i in range(len(values)):
        for k in range(uintp(i)):
            values[i] -= factor[i, k] * values[k]
        values[i] /= factor[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= factor[i, i]
        for k in range(uintp(i)):
            values[k] -= factor[i, k] * values[i]


@kernel
def _moments(target: Array, weights: Array, t: Array, low: float, per_piece: float, moments: Array) -> None:
    """For each piece, the weighted sums of u ** 0..6, and of target x u ** 0..3, where u runs from 0 to 1 in it."""
    last = len(moments) - 1
    for i in range(uintp(len(t))):
        place = (t[i] - low) * per_piece
        at = uintp(min(max(np.int32(place), 0), last))
        u, w = place - at, weights[i]
        u2, y = u * u, w * target[i]
        u3 = u2 * u
        moments[at, 0] += w
        moments[at, 1] += w * u
        moments[at, 2] += w * u2
        moments[at, 3] += w * u3
        moments[at, 4] += w * u2 * u2
        moments[at, 5] += w * u3 * u2
        moments[at, 6] += w * u3 * u3
        moments[at, 7] += y
        moments[at, 8] += y * u
        moments[at, 9] += y * u2
        moments[at, 10] += y * u3


@kernel
def _penalised(
    gram: Array, cross: Array, total: float, penalty: Array, n_rows: float, rounds: int, state: Array
) -> None:
    """Solves for the coefficients, after some Fellner-Schall steps toward the REML smoothing parameter."""
    size = len(cross)
    factor, coef, column = np.empty((size, size)), state[N_STATE:], np.empty(size)
    for done in range(rounds + 1):
        for i in range(size):
            coef[i] = cross[i]
            for j in range(i + 1):
                factor[i, j] = gram[i, j] + state[SMOOTHING] * penalty[i, j]
        _cholesky(factor)
        _solve(factor, coef)
        if done == rounds:
            return
        lost = roughness = explained = 0.0
        for i in range(size):
            explained += coef[i] * cross[i]
            for j in range(size):
                column[j] = penalty[i, j]
                roughness += coef[i] * penalty[i, j] * coef[j]
            _solve(factor, column)
            lost += state[SMOOTHING] * column[i]
        state[DEGREES] = size - lost
        variance = max(total - explained, 1e-12 * total) / n_rows
        state[SMOOTHING] = min(max(variance * max(size - lost - 2, 1e-3) / max(roughness, 1e-300), 1e-9), 1e3)


@kernel
def _spline(
    target: Array, weights: Array, pieces: Array, penalty: Array, n_rows: float, rounds: int, state: Array, work: Array
) -> None:
    """A P-spline over the range of the projection. `pieces` is (powers, the four B-splines that overlap a piece)."""
    t, size = work[PROJECTION], len(penalty)
    low, high, total = t[0], t[0], 0.0
    for i in range(uintp(len(t))):
        low, high, total = min(low, t[i]), max(high, t[i]), total + weights[i] * target[i] * target[i]
    # On a fold or a sample, a projection of rare levels can be constant.
    state[LOW], state[WIDTH] = low, max(high - low, 1e-6) / (size - 3)
    per_piece, moments = 1 / state[WIDTH], np.zeros((size - 3, 11))
    _moments(target, weights, t, low, per_piece, moments)
    gram, cross = np.zeros((size, size)), np.zeros(size)
    for at in range(size - 3):
        for a in range(4):
            for power in range(4):
                cross[at + a] += pieces[power, a] * moments[at, 7 + power]
                partial = 0.0
                for other in range(4):
                    partial += pieces[other, a] * moments[at, power + other]
                for b in range(a + 1):
                    gram[at + a, at + b] += partial * pieces[power, b]
    _penalised(gram, cross, total, penalty, n_rows, rounds, state)
    for at in range(size - 3):
        for power in range(4):
            moments[at, power] = 0.0
            for a in range(4):
                moments[at, power] += pieces[power, a] * state[N_STATE + at + a]
    for i in range(uintp(len(t))):
        place = (t[i] - low) * per_piece
        piece = uintp(min(max(np.int32(place), 0), size - 4))
        u, c1, c2, c3 = place - piece, moments[piece, 1], moments[piece, 2], moments[piece, 3]
        work[VALUES, i] = moments[piece, 0] + u * (c1 + u * (c2 + u * c3))
        work[SLOPES, i] = (c1 + u * (2 * c2 + 3 * u * c3)) * per_piece


@kernel
def project(z: Array, direction: Array, out: Array) -> None:
    """Scales the direction to length one first."""
    length = 0.0
    for value in direction:
        length += value * value
    for i in range(uintp(len(out))):
        out[i] = 0.0
    for j in range(len(z)):
        weight = direction[j] = direction[j] / np.sqrt(length)
        for i in range(uintp(len(out))):
            out[i] += weight * z[j, i]


@kernel
def squared_error(target: Array, weights: Array, values: Array) -> float:
    total = 0.0
    for i in range(uintp(len(target))):
        total += weights[i] * (target[i] - values[i]) ** 2
    return total


@kernel
def gauss_newton(z: Array, target: Array, weights: Array, work: Array, step: Array) -> None:
    """Regresses the residuals on slope x z, beside a constant and the slope, which the ridge function can absorb."""
    size, n_rows = len(z) + 1, len(target)
    gram, cross, scaled = np.zeros((size, size)), np.zeros(size), work[SPARE]
    # Rows go by in stretches that stay in the cache for all pairs of columns.
    for start in range(0, n_rows, 1024):
        first, stop = uintp(start), uintp(min(start + 1024, n_rows))
        for a in range(size):
            total = squares = 0.0
            for i in range(first, stop):
                pulled = weights[i] * work[SLOPES, i] * (z[a - 1, i] if a else 1.0)
                total += pulled * (target[i] - work[VALUES, i])
                scaled[i] = pulled * work[SLOPES, i]
                squares += scaled[i]
            cross[a] += total
            gram[a, 0] += squares
            for b in range(a):
                total = 0.0
                for i in range(first, stop):
                    total += scaled[i] * z[b, i]
                gram[a, b + 1] += total
    for a in range(size):
        gram[a, a] += 1e-6 * gram[0, 0] + 1e-300
    _cholesky(gram)
    _solve(gram, cross)
    for a in range(len(step)):
        step[a] = cross[a + 1]


@kernel
def fit_spline_term(
    z: Array,
    target: Array,
    weights: Array,
    pieces: Array,
    penalty: Array,
    n_rows: float,
    max_steps: int,
    tolerance: float,
    direction: Array,
    state: Array,
    work: Array,
) -> float:
    """Improves `direction` and `state`, leaves the function's values in `work`, and gives the mean squared error."""
    step, trial = np.empty(len(z)), np.empty(len(z))
    project(z, direction, work[PROJECTION])
    _spline(target, weights, pieces, penalty, n_rows, 1 if state[DEGREES] else 4, state, work)
    error = squared_error(target, weights, work[VALUES])
    for done in range(max_steps if len(z) > 1 else 0):
        gauss_newton(z, target, weights, work, step)
        for attempt in range(4):
            # The last attempt goes back to where it was.
            for j in range(len(z)):
                trial[j] = direction[j] + step[j] * (0.3**attempt if attempt < 3 else 0.0)
            project(z, trial, work[PROJECTION])
            _spline(target, weights, pieces, penalty, n_rows, int(done > 0 and attempt == 0), state, work)
            found = squared_error(target, weights, work[VALUES])
            if found < error:
                break
        for j in range(len(z)):
            direction[j] = trial[j]
        error, gain = found, error - found
        if gain <= tolerance * error:
            break
    return error


@kernel
def _running_lines(x: Array, y: Array, weights: Array, span: float, out: Array, errors: Array) -> None:
    """At each sorted point, the least-squares line through its neighbours, and its absolute leave-one-out error."""
    count = len(x)
    width = min(2 * max(int(0.5 * span * count + 0.5), 2) + 1, count)
    floor = (1e-3 * (x[count - 1 - count // 4] - x[count // 4])) ** 2 + 1e-12
    w = wx = wxx = wy = wxy = 0.0
    low = high = 0
    for i in range(count):
        start = min(max(i - width // 2, 0), count - width)
        while high < start + width or low < start:
            k, sign = (high, 1.0) if high < start + width else (low, -1.0)
            high, low, own = high + (sign > 0), low + (sign < 0), sign * weights[k]
            w, wx, wxx, wy, wxy = (
                w + own,
                wx + own * x[k],
                wxx + own * x[k] ** 2,
                wy + own * y[k],
                wxy + own * x[k] * y[k],
            )
        gap, spread = x[i] - wx / w, wxx - wx * wx / w
        per_spread = 1 / spread if spread > floor * w else 0.0
        out[i] = wy / w + gap * (wxy - wx * wy / w) * per_spread
        errors[i] = abs(y[i] - out[i]) / max(1 - weights[i] * (1 / w + gap * gap * per_spread), 1e-3)


@kernel
def super_smooth(x: Array, y: Array, weights: Array) -> Array:
    """Friedman's super smoother on sorted points: at each, a blend of three spans, chosen by local cross-validation."""
    count = len(x)
    fits, errors, spare = np.empty((3, count)), np.empty((3, count)), np.empty((3, count))
    for at in range(3):
        _running_lines(x, y, weights, _SPANS[at], fits[at], spare[0])
        _running_lines(x, spare[0], weights, _SPANS[1], errors[at], spare[1])
    for i in range(count):
        best = 0 if errors[0, i] < errors[1, i] else 1
        spare[0, i] = _SPANS[best if errors[best, i] < errors[2, i] else 2]
    _running_lines(x, spare[0], weights, _SPANS[1], spare[1], spare[2])
    for i in range(count):
        span = min(max(spare[1, i], _SPANS[0]), _SPANS[2])
        other = 2 if span > _SPANS[1] else 0
        share = (span - _SPANS[1]) / (_SPANS[other] - _SPANS[1])
        spare[0, i] = (1 - share) * fits[1, i] + share * fits[other, i]
    smooth = np.empty(count)
    _running_lines(x, spare[0], weights, _SPANS[0], smooth, spare[1])
    return smooth
