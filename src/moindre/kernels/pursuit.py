"""Fits one ridge function and its direction, by turns (Friedman and Stuetzle, 1981; Friedman, 1984).

`z` is (columns, rows), with columns of mean zero that are orthonormal under `weights`, which sum to one. A smoother
fills `work[VALUES]` and `work[SLOPES]` from `work[PROJECTION]`.
"""

import numpy as np
from numba import uintp

from moindre.core.arrays import Array, scrambled
from moindre.kernels.compiling import helper, kernel

PROJECTION, VALUES, SLOPES, SPARE = range(4)
# A spline has a row per break: the four coefficients of the cubic that starts there, then the break. The last row has
# no cubic, and holds the smoothing parameter instead; zero asks for a fresh search.
BREAK = 4
_FIRST_SMOOTHING, _SAMPLE, _BY_RANK = 1e-2, 64, 0.6
# Where each row of the sample lies in its run of rows. A periodic column would fall in with a fixed stride.
_PLACES = scrambled(np.arange(1, _SAMPLE + 1, dtype=np.uint64)) / 2.0**64
_SPANS = (0.05, 0.2, 0.5)


@helper
def _cholesky(matrix: Array) -> None:
    """In place, in the lower triangle."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(uintp(j)):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total / matrix[j, j] if j < i else np.sqrt(max(total, 1e-13 * matrix[i, i], 1e-300))


@helper
def _solve(factor: Array, values: Array) -> None:
    for i in range(len(values)):
        for k in range(uintp(i)):
            values[i] -= factor[i, k] * values[k]
        values[i] /= factor[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= factor[i, i]
        for k in range(uintp(i)):
            values[k] -= factor[i, k] * values[i]


@helper
def _place_breaks(t: Array, breaks: Array) -> None:
    """Partly at quantiles, so that skew or an outlier leaves pieces for the bulk, and partly evenly, for the tails."""
    count = min(len(t), _SAMPLE)
    sample = np.empty(count + 2)
    low = high = t[0]
    for i in range(uintp(len(t))):
        low, high = min(low, t[i]), max(high, t[i])
    sample[0], sample[count + 1] = low, high
    for a in range(count):
        start, stop = a * len(t) // count, (a + 1) * len(t) // count
        value, at = t[start + int(_PLACES[a] * (stop - start))], a + 1
        while sample[at - 1] > value and at > 1:
            sample[at], at = sample[at - 1], at - 1
        sample[at] = value
    # Ties are spread a little, and on a fold even a whole projection of rare levels can be tied.
    spread = 0.02 * (sample[count - count // 8] - sample[1 + count // 8]) + 1e-7 * (high - low) + 1e-9
    piece, before, last = 1, 0.0, low - spread / 2
    breaks[0], breaks[-1] = last, high + spread / 2
    for a in range(1, count + 2):
        value = sample[a] + spread * (a / (count + 1) - 0.5)
        share = _BY_RANK * a / (count + 1) + (1 - _BY_RANK) * (value - breaks[0]) / (breaks[-1] - breaks[0])
        reached = share * (len(breaks) - 1)
        while piece <= reached and piece < len(breaks) - 1:
            breaks[piece], piece = last + (value - last) * (piece - before) / (reached - before), piece + 1
        before, last = reached, value


@helper
def _b_splines(knots: Array, pieces: Array, penalty: Array) -> None:
    """Each piece's four B-splines, as (pieces, functions, powers of u), by the Cox-de Boor recursion.

    The penalty is on second differences of the coefficients, divided so that on uneven knots too it spares lines.
    """
    for at in range(len(pieces)):
        own, start, width = pieces[at], knots[at + 3], knots[at + 4] - knots[at + 3]
        own[3, 0] = 1.0
        for degree in range(1, 4):
            for a in range(4 - degree, 4):
                per_span = 1 / (knots[at + a + degree] - knots[at + a])
                for power in range(degree, -1, -1):
                    lower = own[a, power - 1] if power else 0.0
                    rising = ((start - knots[at + a]) * own[a, power] + width * lower) * per_span
                    own[a - 1, power] += own[a, power] - rising
                    own[a, power] = rising
    row = np.empty(3)
    for j in range(len(penalty) - 2):
        first, second = knots[j + 4] - knots[j + 1], knots[j + 5] - knots[j + 2]
        row[0], row[1], row[2] = 2 * second / (first + second), -2.0, 2 * first / (first + second)
        for a in range(3):
            for b in range(3):
                penalty[j + a, j + b] += row[a] * row[b]


@helper
def _moments(target: Array, weights: Array, places: Array, moments: Array) -> None:
    """For each piece, the weighted sums of u ** 0..6, and of target x u ** 0..3, where u runs from 0 to 1 in it."""
    last = len(moments) - 1
    for i in range(uintp(len(places))):
        at = uintp(min(max(np.int32(places[i]), 0), last))
        u, w = places[i] - at, weights[i]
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


@helper
def _penalised(
    gram: Array, coef: Array, total: float, penalty: Array, n_rows: float, rounds: int, smoothing: float
) -> float:
    """Turns `coef` from cross-products to coefficients, after Fellner-Schall steps toward the REML `smoothing`."""
    size = len(coef)
    factor, cross, column = np.empty((size, size)), coef.copy(), np.empty(size)
    for done in range(rounds + 1):
        for i in range(size):
            coef[i] = cross[i]
            for j in range(i + 1):
                factor[i, j] = gram[i, j] + smoothing * penalty[i, j]
        _cholesky(factor)
        _solve(factor, coef)
        if done == rounds:
            break
        lost = roughness = explained = 0.0
        for i in range(size):
            explained += coef[i] * cross[i]
            for j in range(size):
                column[j] = penalty[i, j]
                roughness += coef[i] * penalty[i, j] * coef[j]
            _solve(factor, column)
            lost += smoothing * column[i]
        variance = max(total - explained, 1e-12 * total) / n_rows
        smoothing = min(max(variance * max(size - lost - 2, 1e-3) / max(roughness, 1e-300), 1e-9), 1e3)
    return smoothing


@helper
def _spline(target: Array, weights: Array, n_rows: float, rounds: int, spline: Array, work: Array) -> None:
    """A P-spline of the projection. `work[SPARE]` gets each row's piece, plus how far along it the row is."""
    t, places, count = work[PROJECTION], work[SPARE], len(spline) - 1
    knots, total = np.empty(count + 7), 0.0
    _place_breaks(t, knots[3:-3])
    for a in range(3):
        knots[2 - a], knots[count + 4 + a] = (
            2 * knots[3 - a] - knots[4 - a],
            2 * knots[count + 3 + a] - knots[count + 2 + a],
        )
    for i in range(uintp(len(t))):
        places[i], total = 0.0, total + weights[i] * target[i] * target[i]
    for at in range(count):
        start, per_width = knots[at + 3], 1 / (knots[at + 4] - knots[at + 3])
        for i in range(uintp(len(t))):
            places[i] = at + (t[i] - start) * per_width if t[i] >= start else places[i]
    pieces, moments = np.zeros((count, 4, 4)), np.zeros((count, 11))
    gram, penalty, coef = np.zeros((count + 3, count + 3)), np.zeros((count + 3, count + 3)), np.zeros(count + 3)
    _b_splines(knots, pieces, penalty)
    _moments(target, weights, places, moments)
    for at in range(count):
        for a in range(4):
            for power in range(4):
                coef[at + a] += pieces[at, a, power] * moments[at, 7 + power]
                partial = 0.0
                for other in range(4):
                    partial += pieces[at, a, other] * moments[at, power + other]
                for b in range(a + 1):
                    gram[at + a, at + b] += partial * pieces[at, b, power]
    spline[count, 0] = _penalised(gram, coef, total, penalty, n_rows, rounds, spline[count, 0] or _FIRST_SMOOTHING)
    for at in range(count + 1):
        spline[at, BREAK] = knots[at + 3]
        for power in range(4 * (at < count)):
            total = 0.0
            for a in range(4):
                total += pieces[at, a, power] * coef[at + a]
            spline[at, power] = total / (knots[at + 4] - knots[at + 3]) ** power
    for i in range(uintp(len(t))):
        piece = uintp(min(max(np.int32(places[i]), 0), count - 1))
        gap, c1, c2, c3 = t[i] - spline[piece, BREAK], spline[piece, 1], spline[piece, 2], spline[piece, 3]
        work[VALUES, i] = spline[piece, 0] + gap * (c1 + gap * (c2 + gap * c3))
        work[SLOPES, i] = c1 + gap * (2 * c2 + 3 * gap * c3)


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
    gram, cross = np.zeros((size, size)), np.zeros(size)
    # Rows go by in stretches that stay in the cache. The last row of each holds the residuals.
    stretch, roots = np.zeros((size + 1, min(n_rows, 512))), work[SPARE]
    for i in range(uintp(n_rows)):
        roots[i] = np.sqrt(weights[i])
    for start in range(0, n_rows, stretch.shape[1]):
        first, count = uintp(start), uintp(min(stretch.shape[1], n_rows - start))
        for i in range(count):
            stretch[0, i] = roots[first + i] * work[SLOPES, first + i]
            stretch[size, i] = roots[first + i] * (target[first + i] - work[VALUES, first + i])
        for a in range(1, size):
            for i in range(count):
                stretch[a, i] = stretch[0, i] * z[a - 1, first + i]
        for a in range(size + 1):
            for i in range(count, uintp(stretch.shape[1])):
                stretch[a, i] = 0.0
        products = np.dot(stretch, stretch.T)
        for a in range(size):
            cross[a] += products[a, size]
            for b in range(uintp(a + 1)):
                gram[a, b] += products[a, b]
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
    n_rows: float,
    max_steps: int,
    tolerance: float,
    direction: Array,
    spline: Array,
    work: Array,
) -> float:
    """Improves `direction` and `spline`, leaves the function's values in `work`, and gives the mean squared error."""
    step, trial = np.empty(len(z)), np.empty(len(z))
    project(z, direction, work[PROJECTION])
    _spline(target, weights, n_rows, 1 if spline[-1, 0] else 4, spline, work)
    error = squared_error(target, weights, work[VALUES])
    for done in range(max_steps if len(z) > 1 else 0):
        gauss_newton(z, target, weights, work, step)
        for attempt in range(4):
            # The last attempt goes back to where it was.
            for j in range(len(z)):
                trial[j] = direction[j] + step[j] * (0.3**attempt if attempt < 3 else 0.0)
            project(z, trial, work[PROJECTION])
            _spline(target, weights, n_rows, int(done > 0 and attempt == 0), spline, work)
            found = squared_error(target, weights, work[VALUES])
            if found < error:
                break
        for j in range(len(z)):
            direction[j] = trial[j]
        error, gain = found, error - found
        if gain <= tolerance * error:
            break
    return error


@helper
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
            w = w + own
            wx = wx + own * x[k]
            wxx = wxx + own * x[k] ** 2
            wy = wy + own * y[k]
            wxy = wxy + own * x[k] * y[k]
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
