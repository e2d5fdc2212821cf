"""Minimises a quadratic plus an elastic-net penalty, within bounds, by an active-set method.

The *face* is the set of variables that are away from zero and from their bounds. There the objective is smooth, so a
Newton step with a Cholesky factor, updated as variables come and go, reaches its minimum at once, however correlated
the columns are (Osborne, Presnell and Turlach, 2000). Coordinate steps bring in the variables that are not optimal.

`follow_likelihood` wraps this in Newton steps, for tables so small that doing so in Python would be most of the work.
With several classes, its variables are every column for each class in turn, and its rows likewise every row.

Loops count with unsigned integers: without the check for negative indices, they compile to vector instructions.
"""

from typing import Any

import numpy as np
from numba import uintp

from moindre.core.arrays import Array
from moindre.kernels.compiling import helper, kernel

# The rows of `terms`, and the entries of `state`.
L1, L2, LOWER, UPPER = range(4)
COUNT, RIDGE, STALE_STEPS, INEXACT = range(4)
# For `follow_likelihood`: the rows of `rows` and of `memory`, and the entries of `limits`.
Y, WEIGHT, OFFSET, SATURATED = range(4)
COEF, EARLIER, ORIGIN, GRADIENT = range(4)  # the solution before, and where the last step began
RELATIVE, SCALE, INNER, EXACT, DAMPING = range(5)
MOST_WORKING = 400
_NEARLY, _SLOW = 0.95, 0.1
_MAX_STEPS, _MAX_HALVINGS = 2_000, 40
# A pivot is kept above this share of its diagonal. The step then runs far along the flat direction, to an edge.
_PIVOT_FLOOR = 1e-11
# Each diagonal gains this share. Otherwise rounding makes a face of many dependent columns indefinite, and overflows.
_JITTER = 1e-13
# A far-out row can hold Newton's steps back so that they gain almost nothing, long before the optimum. Such a step
# still moves that row's eta, so one that may move any eta by more than this is the last only if its gain is rounding.
LONG_MOVE, ROUNDING = 0.1, 1e-15


@helper
def _forward(factor: Array, values: Array, count: int) -> None:
    """Solves factor' x = values in place. `factor` is upper triangular."""
    for i in range(0, count - 1, 2):
        first = values[i] / factor[i, i]
        second = (values[i + 1] - first * factor[i, i + 1]) / factor[i + 1, i + 1]
        values[i], values[i + 1] = first, second
        for k in range(uintp(i + 2), uintp(count)):
            values[k] -= first * factor[i, k] + second * factor[i + 1, k]
    if count % 2:
        values[count - 1] /= factor[count - 1, count - 1]


@helper
def _backward(factor: Array, values: Array, count: int) -> None:
    for i in range(count - 1, 0, -2):
        first = second = 0.0
        for k in range(uintp(i + 1), uintp(count)):
            first += factor[i, k] * values[k]
            second += factor[i - 1, k] * values[k]
        values[i] = (values[i] - first) / factor[i, i]
        values[i - 1] = (values[i - 1] - second - factor[i - 1, i] * values[i]) / factor[i - 1, i - 1]
    if count % 2:
        first = 0.0
        for k in range(uintp(1), uintp(count)):
            first += factor[0, k] * values[k]
        values[0] = (values[0] - first) / factor[0, 0]


@helper
def _append(hessian: Array, terms: Array, j: int, factor: Array, face: Array, state: Array, column: Array) -> None:
    count = int(state[COUNT])
    for a in range(count):
        column[a] = hessian[j, face[a]]
    _forward(factor, column, count)
    pivot = diagonal = (1 + _JITTER) * hessian[j, j] + state[RIDGE] * terms[L2, j]
    for a in range(count):
        factor[a, count] = column[a]
        pivot -= column[a] * column[a]
    if pivot < 1e4 * _PIVOT_FLOOR * diagonal:
        state[INEXACT] = 1.0
    factor[count, count] = np.sqrt(max(pivot, _PIVOT_FLOOR * diagonal, 1e-300))
    face[count] = j
    state[COUNT] = count + 1


@helper
def _remove(at: int, factor: Array, face: Array, state: Array, carried: Array) -> None:
    """Deletes a column of the factor, and rotates its rows back to a triangle."""
    count = int(state[COUNT]) - 1
    for i in range(at):
        for k in range(uintp(at), uintp(count)):
            factor[i, k] = factor[i, k + uintp(1)]
    for k in range(at, count):
        face[k], carried[k] = face[k + 1], factor[at, k + 1]
    for i in range(at, count):
        length = np.sqrt(carried[i] ** 2 + factor[i + 1, i + 1] ** 2)
        cosine, sine = carried[i] / length, factor[i + 1, i + 1] / length
        for k in range(uintp(i), uintp(count)):
            above, below = carried[k], factor[i + 1, k + uintp(1)]
            factor[i, k], carried[k] = cosine * above + sine * below, cosine * below - sine * above
    state[COUNT] = count


@helper
def _is_inside(value: float, terms: Array, j: int) -> bool:
    return bool(terms[LOWER, j] < value < terms[UPPER, j] and (value != 0.0 or terms[L1, j] == 0.0))


@helper
def _subtract_rows(hessian: Array, rows: Array, amounts: Array, count: int, gradient: Array) -> None:
    whole = count - count % 4
    for a in range(0, whole, 4):
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        a0, a1, a2, a3 = amounts[a], amounts[a + 1], amounts[a + 2], amounts[a + 3]
        for k in range(uintp(len(gradient))):
            gradient[k] -= a0 * hessian[r0, k] + a1 * hessian[r1, k] + a2 * hessian[r2, k] + a3 * hessian[r3, k]
    for a in range(whole, count):
        row, amount = rows[a], amounts[a]
        for k in range(uintp(len(gradient))):
            gradient[k] -= amount * hessian[row, k]


@helper
def _face_step(coef: Array, terms: Array, factor: Array, face: Array, state: Array, scratch: Array) -> float:
    """Moves to the minimum on the face, dropping each variable that reaches an edge. Gives twice the gain.

    `scratch` holds the face's residual gradient, room for the step, and each variable's edges.
    """
    residual, step, low, high = scratch[0], scratch[1], scratch[2], scratch[3]
    gain = 0.0
    while True:
        count = int(state[COUNT])
        for a in range(count):
            step[a] = residual[a]
        _forward(factor, step, count)
        _backward(factor, step, count)
        share, blocker, edge = 1.0, -1, 0.0
        for a in range(count):
            j = face[a]
            reach = coef[j] + share * step[a]
            if reach < low[j] or reach > high[j]:
                blocker, edge = a, low[j] if reach < low[j] else high[j]
                share = (edge - coef[j]) / step[a]
        for a in range(count):
            j = face[a]
            gain += share * (2 - share) * residual[a] * step[a]
            coef[j] = min(max(coef[j] + share * step[a], low[j]), high[j])
            residual[a] *= 1 - share
        if blocker < 0:
            return gain
        coef[face[blocker]] = edge
        for a in range(blocker, count - 1):
            residual[a] = residual[a + 1]
        _remove(blocker, factor, face, state, step)


@helper
def _settle_face(
    hessian: Array,
    gradient: Array,
    coef: Array,
    terms: Array,
    lam: float,
    factor: Array,
    lists: Array,
    state: Array,
    scratch: Array,
) -> float:
    face, members, before = lists[0], lists[1], scratch[4]
    count = int(state[COUNT])
    for a in range(count):
        j = members[a] = face[a]
        before[a] = coef[j]
        scratch[0, a] = gradient[j] - lam * (terms[L2, j] * coef[j] + terms[L1, j] * np.sign(coef[j]))
        has_kink = terms[L1, j] > 0.0
        scratch[2, j] = 0.0 if has_kink and coef[j] > 0.0 else terms[LOWER, j]
        scratch[3, j] = 0.0 if has_kink and coef[j] < 0.0 else terms[UPPER, j]
    gain = _face_step(coef, terms, factor, face, state, scratch)
    for a in range(count):
        before[a] = coef[members[a]] - before[a]
    _subtract_rows(hessian, members, before, count, gradient)
    return gain


@helper
def _coordinate_move(
    curvature: float, gradient: float, value: float, terms: Array, lam: float, j: int
) -> tuple[float, float]:
    """The best value of one variable alone, and twice what it gains at least."""
    pull = gradient + curvature * value
    excess, total = abs(pull) - lam * terms[L1, j], curvature + lam * terms[L2, j]
    best = 0.0
    if excess > 0.0 and total > 0.0:
        best = min(max(np.copysign(excess, pull) / total, terms[LOWER, j]), terms[UPPER, j])
    return best, total * (best - value) ** 2


@helper
def _admit(
    hessian: Array,
    gradient: Array,
    coef: Array,
    terms: Array,
    lam: float,
    least_gain: float,
    lists: Array,
    gains: Array,
) -> bool:
    """Takes coordinate steps off the face, the most promising first, so that few variables enter only to leave."""
    waiting, count = lists[1], 0
    for j in range(len(coef)):
        if (coef[j] != 0.0 or abs(gradient[j]) > lam * terms[L1, j]) and not _is_inside(coef[j], terms, j):
            gain = _coordinate_move(hessian[j, j], gradient[j], coef[j], terms, lam, j)[1]
            if gain > least_gain:
                waiting[count], gains[count] = j, gain
                count += 1
    for left in range(count - 1, -1, -1):
        top = 0
        for a in range(1, left + 1):
            if gains[a] > gains[top]:
                top = a
        j = waiting[top]
        waiting[top], gains[top] = waiting[left], gains[left]
        best, gain = _coordinate_move(hessian[j, j], gradient[j], coef[j], terms, lam, j)
        if gain > least_gain:
            change, coef[j] = best - coef[j], best
            for k in range(uintp(len(gradient))):
                gradient[k] -= change * hessian[j, k]
    return count > 0


@helper
def _match_face(
    hessian: Array, coef: Array, terms: Array, factor: Array, lists: Array, state: Array, spare: Array
) -> None:
    """Makes the factor that of the variables now on the face."""
    face, is_listed = lists[0], lists[1]
    for j in range(len(coef)):
        is_listed[j] = 0
    for a in range(int(state[COUNT]) - 1, -1, -1):
        if _is_inside(coef[face[a]], terms, face[a]):
            is_listed[face[a]] = 1
        else:
            _remove(a, factor, face, state, spare)
    for j in range(len(coef)):
        if not is_listed[j] and _is_inside(coef[j], terms, j):
            _append(hessian, terms, j, factor, face, state, spare)


@kernel
def follow_path(
    hessian: Array,
    gradient: Array,
    coef: Array,
    terms: Array,
    lambdas: Array,
    tolerance: float,
    factor: Array,
    lists: Array,
    state: Array,
    coefs: Array,
    gradients: Array,
) -> int:
    """Solves at each lambda in turn, updating `coef` and the negative `gradient` of the quadratic, and recording both.

    `factor`, `lists` and `state` carry the face from call to call. Gives how many lambdas converged before one did not.
    """
    size, has_ridge, solved = len(coef), False, 0
    scratch = np.empty((5, size))
    for j in range(size):
        has_ridge |= terms[L2, j] > 0.0
    for at in range(len(lambdas)):
        lam = lambdas[at]
        for _ in range(_MAX_STEPS):
            # A factor made at a larger lambda overstates the curvature, so its steps are short but safe. It is made
            # again once such steps have cost as much as that would.
            is_stale = has_ridge and state[RIDGE] != lam
            if is_stale and (state[RIDGE] < lam or 6 * state[STALE_STEPS] * (state[COUNT] + size) >= state[COUNT] ** 2):
                state[COUNT], state[RIDGE], state[STALE_STEPS], state[INEXACT] = 0.0, lam, 2.0, 0.0
                is_stale = False
            state[STALE_STEPS] += is_stale
            _match_face(hessian, coef, terms, factor, lists, state, scratch[1])
            gain = _settle_face(hessian, gradient, coef, terms, lam, factor, lists, state, scratch)
            moved = _admit(hessian, gradient, coef, terms, lam, max(tolerance * 1e-5, 1e-300), lists, scratch[0])
            if not moved and (gain <= tolerance or not (is_stale or state[INEXACT])):
                solved += solved == at and np.isfinite(gain)
                break
        for j in range(size):
            coefs[at, j], gradients[at, j] = coef[j], gradient[j]
    return solved


@helper
def _scores(rows: Array, n_rows: int, is_poisson: bool, eta: Array, score: Array, curvature: Array) -> float:
    """Half the deviance, with each row's negative first and its second derivative by eta."""
    if len(eta) > n_rows:
        return _class_scores(rows, n_rows, eta, score, curvature)
    total = 0.0
    for i in range(uintp(len(eta))):
        y, weight, value = rows[Y, i], rows[WEIGHT, i], eta[i]
        if weight == 0.0:
            score[i] = curvature[i] = 0.0
        elif is_poisson:
            mean = np.exp(value)
            total += weight * (y * (rows[SATURATED, i] - value) - (y - mean))
            score[i], curvature[i] = weight * (y - mean), weight * mean
        else:
            # Seen from the likelier class, the derivatives keep their digits as they near zero.
            odds, other = np.exp(-min(abs(value), 300.0)), 1.0 - y if value > 0 else y
            rest = odds / (1 + odds)
            total += weight * (np.log(1 + odds) + other * abs(value) + rows[SATURATED, i])
            score[i] = weight * (rest - other if value > 0 else other - rest)
            curvature[i] = weight * rest * (1 - rest)
    return total


@helper
def _class_scores(rows: Array, n_rows: int, eta: Array, score: Array, chances: Array) -> float:
    """As `_scores`, for several classes, with their chances in place of the second derivatives."""
    total = 0.0
    for i in range(n_rows):
        top, others, own = eta[i], 0.0, i
        for at in range(i, len(eta), n_rows):
            top = max(top, eta[at])
        for at in range(i, len(eta), n_rows):
            chances[at] = np.exp(max(eta[at] - top, -300.0))
            own, others = (at, others) if rows[Y, at] else (own, others + chances[at])
        weight, whole = rows[WEIGHT, i], others + chances[own]
        for at in range(i, len(eta), n_rows):
            chances[at] /= whole
            score[at] = weight * (others / whole if at == own else -chances[at])
        total += weight * (np.log(whole) + (top - eta[own]))
    return total


@helper
def _root_weights(rows: Array, curvature: Array, roots: Array) -> None:
    """A row's Hessian for classes k and l is the sum over classes c of p[c] ([c = k] - p[k]) ([c = l] - p[l])."""
    n_rows = len(curvature) // len(roots)
    for k in range(len(roots)):
        for c in range(len(roots)):
            for i in range(n_rows):
                at, share = c * n_rows + i, (c == k) - curvature[k * n_rows + i]
                roots[k, at] = np.sqrt(curvature[at]) * (np.sqrt(rows[WEIGHT, at]) * share if len(roots) > 1 else 1.0)


@helper
def _place(x: Array, j: int) -> tuple[Any, Any]:
    """A variable's class and column. The usual case is spared a division."""
    own = 0 if j < len(x) else j // len(x)
    return uintp(own), uintp(j - own * len(x))


@helper
def _product(x: Array, j: int, values: Array) -> float:
    (own, column), n_rows, total = _place(x, j), uintp(x.shape[1]), 0.0
    for i in range(n_rows):
        total += x[column, i] * values[own * n_rows + i]
    return total


@helper
def _predict(x: Array, offset: Array, coef: Array, penalty: Array, eta: Array) -> float:
    """Fills `eta`, and gives the penalty per unit of lambda."""
    cost = 0.0
    for i in range(uintp(len(eta))):
        eta[i] = offset[i]
    for j in range(len(coef)):
        amount = coef[j]
        if amount != 0.0:
            cost += abs(amount) * (penalty[L1, j] + 0.5 * penalty[L2, j] * abs(amount))
            (own, column), n_rows = _place(x, j), uintp(x.shape[1])
            for i in range(n_rows):
                eta[own * n_rows + i] += amount * x[column, i]
    return cost


@helper
def _extrapolate(memory: Array, penalty: Array, lambdas: Array) -> None:
    """To the third of `lambdas`, along the line through the last two solutions. It stops at zero or at a bound."""
    gap, fall = lambdas[0] - lambdas[1], lambdas[1] - lambdas[2]
    onward = fall / gap if 0 < fall <= 1.5 * gap else 0.0
    for j in range(memory.shape[1]):
        last = memory[COEF, j]
        guess = last + onward * (last - memory[EARLIER, j])
        memory[EARLIER, j] = memory[ORIGIN, j] = last
        memory[COEF, j] = min(max(guess, penalty[LOWER, j]), penalty[UPPER, j]) if guess * last > 0 else 0.0


@helper
def _would_move(gradient: float, penalty: Array, j: int, lam: float) -> bool:
    is_free = penalty[UPPER, j] > 0.0 if gradient > 0 else penalty[LOWER, j] < 0.0
    return bool(is_free and abs(gradient) > lam * penalty[L1, j])


@helper
def _widen(x: Array, memory: Array, penalty: Array, lam: float, known: int, model: Any, damping: float) -> int:
    """Adds to the `known` working variables those that are active or nearly so. Gives their count, or -1 if too many.

    The Hessian keeps its root weights, and only gains rows and columns.
    """
    working, is_working, terms, roots, scaled, hessian = model
    count, n_rows = known, uintp(x.shape[1])
    for j in range(len(is_working)):
        is_active = memory[COEF, j] != 0.0 or memory[EARLIER, j] != 0.0
        is_working[j] &= known > 0
        if not is_working[j] and (is_active or _would_move(memory[GRADIENT, j], penalty, j, _NEARLY * lam)):
            if count == len(working):
                return -1
            working[count], is_working[j] = j, True
            for row in range(4):
                terms[row, count] = penalty[row, j]
            own, column = _place(x, j)
            for c in range(uintp(len(roots))):
                for i in range(n_rows):
                    scaled[count, c * n_rows + i] = x[column, i] * roots[own, c * n_rows + i]
            count += 1
    if count > known:
        products = np.dot(scaled[known:count], scaled[:count].T)
        for a in range(known, count):
            for b in range(count):
                hessian[a, b] = hessian[b, a] = products[a - known, b]
            hessian[a, a] *= damping
    return count


@helper
def _newton_step(
    x: Array, score: Array, memory: Array, lam: Array, tolerance: float, count: int, model: Any, face: Any
) -> tuple[float, float]:
    """Moves to the quadratic model's minimum. Gives the step times the gradient, and the rise in the penalty."""
    (working, _, terms, _, _, hessian), (factor, lists, state) = model, face
    coef, pull, record = np.empty(count), np.empty(count), np.empty((1, count))
    for a in range(count):
        coef[a] = memory[COEF, working[a]]
        pull[a] = memory[GRADIENT, working[a]] = _product(x, working[a], score)
    follow_path(hessian, pull, coef, terms, lam, tolerance, factor, lists, state, record, record)
    fall = rise = 0.0
    for a in range(count):
        before, after = memory[COEF, working[a]], coef[a]
        fall += memory[GRADIENT, working[a]] * (after - before)
        rise += terms[L1, a] * (abs(after) - abs(before)) + 0.5 * terms[L2, a] * (after - before) * (after + before)
        memory[ORIGIN, working[a]], memory[COEF, working[a]] = before, after
    return fall, lam[0] * rise


@helper
def _is_long(extents: Array, memory: Array, working: Array) -> bool:
    """`extents` are the columns' largest sizes."""
    is_long = False
    for j in working:
        is_long |= abs(memory[COEF, j] - memory[ORIGIN, j]) * extents[j % len(extents)] > LONG_MOVE
    return is_long


@helper
def _others_are_optimal(x: Array, score: Array, gradient: Array, penalty: Array, lam: float, is_working: Array) -> bool:
    are_optimal = True
    for j in range(len(is_working)):
        if not is_working[j]:
            gradient[j] = _product(x, j, score)
            are_optimal &= not _would_move(gradient[j], penalty, j, lam)
    return are_optimal


@kernel
def follow_likelihood(
    x: Array,
    extents: Array,
    rows: Array,
    is_poisson: bool,
    penalty: Array,
    lambdas: Array,
    limits: Array,
    memory: Array,
    out: Any,
) -> int:
    """A likelihood's path by proximal Newton steps, from the third of `lambdas` on. `x` is (columns, rows).

    `out` is the coefficients, deviances and convergence. Gives how many lambdas it did: it stops after a deviance
    below `limits[EXACT]`, or before one that needs too many variables.
    """
    size, n_rows, (coefs, deviances, converged) = memory.shape[1], rows.shape[1], out
    room, is_working, state = min(size, MOST_WORKING), np.zeros(size, np.bool_), np.zeros(4)
    roots, scaled = np.empty((size // len(x), n_rows)), np.empty((room, n_rows))
    model = np.empty(room, np.intp), is_working, np.empty((4, room)), roots, scaled, np.empty((room, room))
    face = np.empty((room, room + 1)), np.empty((2, room), np.intp), state
    eta, score, curvature, count, age = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows), 0, 0.0
    last_objective = lambdas[1] * _predict(x, rows[OFFSET], memory[COEF], penalty, eta)
    last_objective += _scores(rows, x.shape[1], is_poisson, eta, score, curvature)
    for at in range(len(lambdas) - 2):
        _extrapolate(memory, penalty, lambdas[at : at + 3])
        # A guess that is much worse than the last solution is halved like any other step.
        lam, last_objective, last_decrement = lambdas[at + 2], 1.1 * last_objective, np.inf
        converged[at], halvings, half, fall = False, 0, 0.0, 0.0
        for _ in range(_MAX_STEPS):
            cost = lam * _predict(x, rows[OFFSET], memory[COEF], penalty, eta)
            half = _scores(rows, x.shape[1], is_poisson, eta, score, curvature)
            scale = limits[SCALE] if limits[SCALE] else 2 * half  # the null deviance, once that is known
            negligible = max(limits[RELATIVE] * max(2 * half, scale / 100), ROUNDING * scale)
            inner = limits[INNER] * scale
            if not half + cost < last_objective * (1 + 1e-9) + negligible:
                if halvings == _MAX_HALVINGS:
                    break
                halvings, count = halvings + 1, 0
                for j in range(size):
                    middle = (memory[ORIGIN, j] + memory[COEF, j]) / 2
                    memory[COEF, j] = middle if halvings < _MAX_HALVINGS else memory[ORIGIN, j]
                continue
            if not count:
                state[COUNT] = state[INEXACT] = age = 0.0
                _root_weights(rows, curvature, roots)
            last_objective, halvings = half + cost, 0
            count = _widen(x, memory, penalty, lam, count, model, limits[DAMPING])
            if count < 0:
                return at
            fall, rise = _newton_step(x, score, memory, lambdas[at + 2 : at + 3], inner, count, model, face)
            is_last = fall - rise <= (ROUNDING * scale if _is_long(extents, memory, model[0][:count]) else negligible)
            # The Hessian is kept until its slow steps have cost about as much as a new one.
            age += 0.25 if is_last else 1.0
            if age > 1 + count * len(roots) / 6 or (not is_last and fall - rise > _SLOW * last_decrement):
                count = 0
            last_decrement = np.inf if is_last else fall - rise
            if is_last and _others_are_optimal(x, score, memory[GRADIENT], penalty, lam, is_working):
                converged[at] = True
                break
        deviances[at] = max(2 * (half - fall * converged[at]), 0.0)
        for j in range(size):
            coefs[at, j] = memory[COEF, j]
        if deviances[at] < limits[EXACT]:
            return at + 1
    return len(lambdas) - 2
