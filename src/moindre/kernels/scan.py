"""The loops of `solvers.smoothness_scan`, which derives them. `steps` are logarithms of the multiple t of a penalty."""

import math

import numpy as np

from moindre.core.arrays import Array
from moindre.kernels.compiling import kernel

_SPACING = 0.5
# How far the scan goes beyond where the last of the term's functions is half penalised, downward and upward.
_BELOW, _ABOVE = 4.0, 6.0
# A dip counts where a ridge of this height parts it from the start.
_RIDGE = 0.01


@kernel
def unpenalised_shares(gram: Array, inverse: Array, penalty: Array, scaled: Array, own: Array) -> Array:
    """I - U' H^-1 U for U = sqrt(scaled). Taken as a product, it keeps its digits where the penalty is huge."""
    shares = np.zeros((len(own), len(own)))
    for a in range(len(own)):
        for b in range(len(own)):
            i, j = own[a], own[b]
            total = (penalty[i] - scaled[i]) * inverse[i, j]
            for k in range(len(penalty)):
                total += gram[i, k] * inverse[j, k]
            half = total * math.sqrt(scaled[j] / scaled[i]) / 2
            shares[a, b] += half
            shares[b, a] += half
    return shares


@kernel
def axes(inverse: Array, scaled: Array, own: Array, vectors: Array, coef: Array) -> tuple[Array, Array, Array]:
    """W', d and U' coef, from the eigenvectors of `unpenalised_shares` as rows."""
    w, d, z = np.zeros((len(own), len(coef))), np.full(len(own), 1e-300), np.zeros(len(own))
    for axis in range(len(own)):
        for a in range(len(own)):
            u = math.sqrt(scaled[own[a]]) * vectors[axis, a]
            z[axis] += u * coef[own[a]]
            for k in range(len(coef)):
                w[axis, k] += u * inverse[own[a], k]
        for a in range(len(own)):
            d[axis] += math.sqrt(scaled[own[a]]) * vectors[axis, a] * w[axis, own[a]]
    return w, d, z


@kernel
def grid(b: Array, d: Array, low: float, high: float) -> Array:
    """Steps between `low` and `high` that span all that the penalty can do. One of them is zero."""
    least = most = 0.0
    for axis in range(len(b)):
        half = math.log(b[axis] / max(d[axis], 1e-300))
        least, most = min(least, half - _BELOW), max(most, half + _ABOVE)
    first, last = math.ceil(max(least, low) / _SPACING), math.floor(min(most, high) / _SPACING)
    steps = np.empty(last - first + 1)
    for at in range(len(steps)):
        steps[at] = (first + at) * _SPACING
    return steps


@kernel
def likelihood_curve(
    steps: Array, b: Array, d: Array, z: Array, own_b: Array, own_d: Array, shares: Array
) -> tuple[Array, Array]:
    """The changes in the penalised deviance and in (log |H| - log |S|) / 2.

    `own_b` and `own_d` are those of the determinant's H, and `shares` the scanned part of each coefficient's penalty.
    """
    deviances, determinants = np.zeros(len(steps)), np.zeros(len(steps))
    for at in range(len(steps)):
        t = math.exp(steps[at])
        for axis in range(len(b)):
            deviances[at] += (t - 1) / (b[axis] + t * d[axis]) * z[axis] ** 2
            determinants[at] += math.log((own_b[axis] + t * own_d[axis]) / (1 - shares[axis] + t * shares[axis])) / 2
    return deviances, determinants


@kernel
def prediction_curve(steps: Array, b: Array, d: Array, z: Array, pulls: Array, inner: Array) -> tuple[Array, Array]:
    """The changes in the deviance and in the degrees of freedom. `pulls` is W' S coef, and `inner` is W' G W."""
    deviances, degrees, moves = np.zeros(len(steps)), np.zeros(len(steps)), np.empty(len(b))
    for at in range(len(steps)):
        t = math.exp(steps[at])
        for axis in range(len(b)):
            q = (t - 1) / (b[axis] + t * d[axis])
            moves[axis] = q * z[axis]
            degrees[at] -= q * inner[axis, axis]
        for axis in range(len(b)):
            total = 2 * pulls[axis]
            for other in range(len(b)):
                total += inner[axis, other] * moves[other]
            deviances[at] += total * moves[axis]
    return deviances, degrees


@kernel
def dips(steps: Array, changes: Array, margin: float) -> Array:
    """Whether each step is a local minimum, other than the one at zero, and less than `margin` above that."""
    is_dip, here = np.zeros(len(steps), np.bool_), round(-steps[0] / _SPACING)
    for way in (-1, 1):
        ridge, at = 0.0, here + way
        while 0 <= at < len(steps):
            ridge = max(ridge, changes[at])
            is_last = not 0 <= at + way < len(steps)
            if changes[at] < changes[at - way] and (is_last or not changes[at + way] < changes[at]):
                is_apart = ridge > changes[at] + _RIDGE and (ridge > _RIDGE or changes[at] < -_RIDGE)
                is_dip[at] = is_apart and changes[at] < margin
            at += way
    return is_dip
