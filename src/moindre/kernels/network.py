"""Backpropagation, and a run of minibatch steps over it, in float32 or float64.

`params` holds each layer's weights as (units, 1 + inputs), the bias first. A batch `x` is (rows, 1 + inputs), with
ones first. `work` is (3, (1 + units) * rows summed over the layers): each layer's values, slopes and errors, as
(1 + units, rows). The row of ones makes a bias one more weight, and every elementwise loop runs along the rows.

`own` is None, or a user's activation as own(values, slopes). The passes then run as Python, around the same kernels.
"""

import math
from typing import Any

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import helper, inline, kernel
from moindre.kernels.intrinsics import borrow, observe, publish

IDENTITY, SIGMOID, TANH, RELU, SOFTPLUS, SOFTMAX, OWN = range(7)
# The entries of `kinds`, and those of `settings`.
HIDDEN, OUTPUT, IS_CROSS_ENTROPY = range(3)
RATE, L2, MOMENTUM, DECAY = range(4)

_SPINS = 1_000_000  # a fraction of a millisecond
_LOG_2 = math.log(2.0)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_TERMS = tuple(2 / power for power in range(31, 0, -2))


@inline
def _exp(x: float) -> float:
    """To 15 digits. Unlike the library's, it runs on whole vectors."""
    x = 700.0 if x > 700.0 else -700.0 if x < -700.0 else x
    power = np.rint(x * (1 / _LOG_2))
    rest, total = x - power * _LOG_2, 0.0
    for at in range(len(_EXP_TERMS)):
        total = total * rest + _EXP_TERMS[at]
    return total * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@inline
def _rough_tanh(x: Any) -> Any:
    """To the digits of a float32: Lambert's continued fraction gives p / q = tanh(x / 2), which is then doubled."""
    real, limit = np.float32, np.float32(9)
    half = real(0.5) * (limit if x > limit else -limit if x < -limit else x)
    square = half * half
    p = half * (real(135135) + square * (real(17325) + square * (real(378) + square)))
    q = real(135135) + square * (real(62370) + square * (real(3150) + square * real(28)))
    return real(2) * p * q / (p * p + q * q)


@inline
def _softplus(x: float) -> tuple[float, float]:
    """And its slope, the sigmoid. With e = exp(-|x|), log(1 + e) = 2 atanh(e / (2 + e))."""
    small = _exp(-abs(x))
    ratio, total = small / (2 + small), 0.0
    for at in range(len(_ATANH_TERMS)):
        total = total * (ratio * ratio) + _ATANH_TERMS[at]
    return (0.0 if x < 0 else x) + total * ratio, (small if x < 0 else 1.0) / (1 + small)


@kernel
def activate(kind: int, values: Array, slopes: Array) -> None:
    """In place."""
    count, zero, one = uintp(len(values)), values.dtype.type(0), values.dtype.type(1)
    if kind in (TANH, SIGMOID) and np.finfo(values.dtype).bits == 32:
        # The sigmoid is (1 + tanh(x / 2)) / 2.
        size = np.float32(1.0 if kind == TANH else 0.5)
        for i in range(count):
            rough = _rough_tanh(size * np.float32(values[i]))
            values[i], slopes[i] = (one - size) + size * rough, size * size * (one - rough * rough)
    elif kind == TANH:
        for i in range(count):
            value = 1 - 2 / (1 + _exp(2.0 * values[i]))
            values[i], slopes[i] = value, 1 - value * value
    elif kind == RELU:
        for i in range(count):
            values[i], slopes[i] = (zero, zero) if values[i] < zero else (values[i], one)
    elif kind == SIGMOID:
        for i in range(count):
            odds = _exp(-1.0 * values[i])
            chance = 1 / (1 + odds)
            values[i], slopes[i] = chance, chance * (odds * chance)
    elif kind == SOFTPLUS:
        for i in range(count):
            values[i], slopes[i] = _softplus(1.0 * values[i])
    else:
        for i in range(count):
            slopes[i] = one


@kernel
def _fill(values: Array, value: float) -> None:
    for i in range(uintp(len(values))):
        values[i] = value


@kernel
def _multiply(values: Array, factors: Array) -> None:
    for i in range(uintp(len(values))):
        values[i] *= factors[i]


@kernel
def _squared_loss(values: Array, slopes: Array, y: Array, weights: Array, errors: Array) -> tuple[float, float]:
    """Each loss gives its weighted sum and the weight of the rows that are right, and fills in its derivatives."""
    loss, hits, rows = 0.0, 0.0, uintp(len(weights))
    for k in range(uintp(y.shape[1])):
        for i in range(rows):
            at = k * rows + i
            gap = values[at] - y[i, k]
            errors[at] = weights[i] * gap * slopes[at]
            loss += 0.5 * weights[i] * gap * gap
            hits += weights[i] * ((values[at] > 0.5) == (y[i, k] > 0.5))
    return loss, hits / y.shape[1]


@kernel
def _logistic_loss(scores: Array, y: Array, weights: Array, errors: Array) -> tuple[float, float]:
    """From the scores before the sigmoid, so that a confident mistake costs what it should, and not infinity."""
    loss, hits, rows = 0.0, 0.0, uintp(len(weights))
    for k in range(uintp(y.shape[1])):
        for i in range(rows):
            score = 1.0 * scores[k * rows + i]
            # Seen from the likelier class, both the loss and the error keep their digits as they near zero.
            small, rest = _softplus(-abs(score))
            other = 1.0 - y[i, k] if score > 0 else 1.0 * y[i, k]
            errors[k * rows + i] = weights[i] * (other - rest if score > 0 else rest - other)
            loss += weights[i] * (small + other * abs(score))
            hits += weights[i] * (other < 0.5)
    return loss, hits / y.shape[1]


@kernel
def _softmax_loss(
    scores: Array, chances: Array, y: Array, weights: Array, errors: Array, is_cross_entropy: bool
) -> tuple[float, float]:
    """`y` holds each row's class."""
    rows = uintp(len(weights))
    classes = uintp(len(scores)) // rows
    tops, totals, pulls = np.full(rows, -np.inf), np.zeros(rows), np.zeros(rows)
    for k in range(classes):
        for i in range(rows):
            tops[i] = scores[k * rows + i] if scores[k * rows + i] > tops[i] else tops[i]
    for k in range(classes):
        for i in range(rows):
            chances[k * rows + i] = _exp(scores[k * rows + i] - tops[i])
            totals[i] += chances[k * rows + i]
    loss, hits = 0.0, 0.0
    for k in range(classes):
        for i in range(rows):
            chance = chances[k * rows + i] / totals[i]
            gap = chance - (y[i, 0] == k)
            chances[k * rows + i], errors[k * rows + i] = chance, weights[i] * gap
            pulls[i] += chance * gap
            loss += 0.0 if is_cross_entropy else 0.5 * weights[i] * gap * gap
    for i in range(rows):
        behind = tops[i] - scores[uintp(y[i, 0]) * rows + i]
        loss += weights[i] * (math.log(totals[i]) + behind) if is_cross_entropy else 0.0
        # Where all the classes tie, a guess is right once in that many.
        hits += weights[i] * (behind == 0) / (classes if totals[i] == classes else uintp(1))
    for k in range(uintp(0) if is_cross_entropy else classes):
        for i in range(rows):
            errors[k * rows + i] = chances[k * rows + i] * (errors[k * rows + i] - weights[i] * pulls[i])
    return loss, hits


@helper
def forward(params: Array, sizes: Array, kinds: Array, own: Any, x: Array, work: Array) -> tuple[int, int]:
    """Gives where the last layer's scores, before its activation, start and stop in `work`."""
    rows, at, below, start, stop = len(x), 0, 0, 0, 0
    for layer in range(len(sizes) - 1):
        fan_in, units = sizes[layer] + 1, sizes[layer + 1]
        weights = params[at : at + units * fan_in].reshape(units, fan_in)
        below, start, stop, at = start, stop, stop + (units + 1) * rows, at + units * fan_in
        scores = work[0, start + rows : stop]
        if layer == 0:
            np.dot(weights, x.T, scores.reshape(units, rows))
        else:
            np.dot(weights, work[0, below:start].reshape(fan_in, rows), scores.reshape(units, rows))
        if layer < len(sizes) - 2:
            _fill(work[0, start : start + rows], 1.0)
            apply(kinds[HIDDEN], own, scores, work[1, start + rows : stop])
    return start + rows, stop


@helper
def apply(kind: int, own: Any, values: Array, slopes: Array) -> None:
    if own is None:
        activate(kind, values, slopes)
    elif kind == OWN:
        own(values, slopes)
    else:
        activate(kind, values, slopes)


@helper
def _backward(params: Array, sizes: Array, x: Array, work: Array, stop: int, gradient: Array) -> None:
    rows, at = len(x), len(params)
    for layer in range(len(sizes) - 2, -1, -1):
        fan_in, units = sizes[layer] + 1, sizes[layer + 1]
        start, at = stop - (units + 1) * rows, at - units * fan_in
        errors = work[2, start + rows : stop].reshape(units, rows)
        out = gradient[at : at + units * fan_in].reshape(units, fan_in)
        if layer == 0:
            np.dot(errors, x, out)
        else:
            below, weights = start - fan_in * rows, params[at : at + units * fan_in].reshape(units, fan_in)
            np.dot(errors, work[0, below:start].reshape(fan_in, rows).T, out)
            np.dot(weights.T, errors, work[2, below:start].reshape(fan_in, rows))
            _multiply(work[2, below + rows : start], work[1, below + rows : start])
        stop = start


@helper
def propagate(
    params: Array,
    sizes: Array,
    kinds: Array,
    own: Any,
    x: Array,
    y: Array,
    weights: Array,
    work: Array,
    gradient: Array,
) -> tuple[float, float]:
    """The summed loss, and the weight of the rows that are right. Fills `gradient`, unless that is empty."""
    start, stop = forward(params, sizes, kinds, own, x, work)
    values, slopes, errors = work[0, start:stop], work[1, start:stop], work[2, start:stop]
    if kinds[OUTPUT] == SOFTMAX:
        found = _softmax_loss(values, slopes, y, weights, errors, kinds[IS_CROSS_ENTROPY] == 1)
    elif kinds[IS_CROSS_ENTROPY]:
        found = _logistic_loss(values, y, weights, errors)
    else:
        apply(kinds[OUTPUT], own, values, slopes)
        found = _squared_loss(values, slopes, y, weights, errors)
    if len(gradient):
        _backward(params, sizes, x, work, stop, gradient)
    return found


@kernel
def gather(x: Array, rows: Array, scaling: Array, out: Array) -> None:
    """Makes a batch from rows of a matrix of any real type. `scaling` is (shifts, factors), the bias's first."""
    one = uintp(1)
    for i in range(len(rows)):
        row = uintp(rows[i])
        out[i, 0] = scaling[1, 0]
        for j in range(uintp(x.shape[1])):
            out[i, j + one] = (x[row, j] - scaling[0, j + one]) * scaling[1, j + one]


@kernel
def _pick(y: Array, weights: Array, rows: Array, own_y: Array, own_weights: Array) -> None:
    for i in range(len(rows)):
        own_weights[i] = weights[rows[i]]
        for k in range(y.shape[1]):
            own_y[i, k] = y[rows[i], k]


@kernel
def _update(
    state: Array, gradients: Array, is_weight: Array, settings: Array, batch_size: int, step: int, me: int
) -> None:
    """Adam (Kingma and Ba, 2015), or where `DECAY` is zero, momentum.

    There are one or two `gradients` to add, and each thread updates its own part of the weights.
    """
    start, stop = len(is_weight) * me // len(gradients), len(is_weight) * (me + 1) // len(gradients)
    params, first, second = state[0, start:stop], state[1, start:stop], state[2, start:stop]
    real, is_weight = state.dtype.type, is_weight[start:stop]
    l2 = settings[L2]
    momentum = settings[MOMENTUM]
    decay = settings[DECAY]
    per_row = real(len(gradients) / batch_size / 2)
    one, other, rate = gradients[0, start:stop], gradients[-1, start:stop], settings[RATE]
    if decay:
        rate = real(rate * math.sqrt(1 - math.exp(step * math.log(decay))) / (1 - math.exp(step * math.log(momentum))))
    # Moments that decayed into denormal numbers would slow every later step many times over.
    zero, tiny, epsilon = real(0), real(1e-15), real(1e-8)
    for i in range(uintp(len(params))):
        slope = per_row * (one[i] + other[i]) + l2 * is_weight[i] * params[i]
        slope = zero if abs(slope) < tiny else slope
        if decay:
            mean, square = slope + momentum * (first[i] - slope), slope * slope
            second[i] = square + decay * (second[i] - square) + tiny * tiny
            params[i] -= rate * mean / (np.sqrt(second[i]) + epsilon)
        else:
            mean = slope + momentum * first[i]
            params[i] -= rate * mean
        first[i] = zero if abs(mean) < tiny else mean


@kernel
def _meet(counters: Array, me: int, stage: int) -> bool:
    """Says that this thread has finished `stage`, and whether the others soon had too."""
    publish(counters, me, stage)
    for other in range(len(counters)):
        for _ in range(_SPINS):
            if observe(counters, other) >= stage:
                break
        else:
            return False
    return True


def descend(net: Any, own: Any, data: Any, room: Any, shared: Any, me: int, steps: tuple[int, int, int]) -> int:
    """Takes some steps of one epoch. `steps` is where the epoch begins, and where to start and stop. Gives the step
    that it stopped at.

    A step has two stages: one or two threads each take their part of the batch, and then update their part of the
    weights. Waking a sleeping thread costs as much as a step, so they wait by spinning. One that waits too long
    returns, to be resumed.
    """
    sizes, kinds, is_weight, settings = borrow(net)
    x, y, weights, scaling, order, batch_size = borrow(data)
    work, batch, own_y, own_weights, sums = borrow(room)
    state, gradients, counters = borrow(shared)
    epoch_start, first, stop = steps
    for step in range(first, stop):
        if counters[me] == 2 * step:
            start = (step - epoch_start) * batch_size
            length = min(batch_size, len(order) - start)
            rows = order[start + length * me // len(counters) : start + length * (me + 1) // len(counters)]
            count, gradient = len(rows), gradients[me]
            if count:
                gather(x, rows, scaling, batch)
                _pick(y, weights, rows, own_y, own_weights)
                loss, hits = propagate(
                    state[0], sizes, kinds, own, batch[:count], own_y[:count], own_weights[:count], work, gradient
                )
                sums[0], sums[1] = sums[0] + loss, sums[1] + hits
            else:
                _fill(gradient, 0.0)
        if counters[me] <= 2 * step + 1:
            if not _meet(counters, me, 2 * step + 1):
                return step
            _update(state, gradients, is_weight, settings, batch_size, step + 1, me)
        if not _meet(counters, me, 2 * step + 2):
            return step
    return stop


@kernel
def resilient_step(params: Array, gradient: Array, previous: Array, steps: Array, is_worse: bool) -> None:
    """iRprop+ (Igel and Huesken, 2003): a weight's step grows while its slope keeps its sign, and halves when not."""
    for i in range(len(params)):
        agreement = gradient[i] * previous[i]
        if agreement < 0:
            params[i] += math.copysign(steps[i], previous[i]) if is_worse else 0.0
            steps[i], previous[i] = max(0.5 * steps[i], 1e-12), 0.0
        else:
            steps[i] = min(1.2 * steps[i], 1.0) if agreement > 0 else steps[i]
            params[i] -= math.copysign(steps[i], gradient[i]) if gradient[i] else 0.0
            previous[i] = gradient[i]


@kernel
def penalise(gradient: Array, params: Array, penalty: Array, n_rows: int) -> float:
    """Turns a summed gradient into that of the mean loss plus the penalty, and gives the penalty."""
    total = 0.0
    for i in range(uintp(len(params))):
        gradient[i] = gradient[i] / n_rows + penalty[i] * params[i]
        total += penalty[i] * params[i] * params[i]
    return total / 2


@kernel
def compiled_propagate(
    params: Array,
    sizes: Array,
    kinds: Array,
    own: Any,
    x: Array,
    y: Array,
    weights: Array,
    work: Array,
    gradient: Array,
) -> tuple[float, float]:
    """A call, and not a second compilation of `propagate`, so that `compiled_descend` shares its code."""
    return propagate(params, sizes, kinds, own, x, y, weights, work, gradient)


compiled_descend = kernel(descend)
