"""Tests of whether a smooth is zero, and of whether its basis is large enough."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.chi_squares import weighted_tail
from moindre.solvers.smoothness import inverse_root

_PERMUTATIONS = 400
_NEIGHBOURS = 3


class Posterior(NamedTuple):
    """In units where the scale is one."""

    coef: Array
    gram: Array
    covariance: Array
    penalty: Array
    df_scale: float  # infinite where the scale is known


class Test(NamedTuple):
    ref_df: float
    chi_square: float
    p_value: float


def _root(matrix: Array) -> Array:
    """R for which R R' is this matrix, which may be singular."""
    sizes = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    return sizes[:, None] * vectors * np.sqrt(np.maximum(values, 0.0))  # type: ignore[no-any-return]


def smooth_test(posterior: Posterior, own: Array, rank: float) -> Test:
    """A Wald test of the term's fitted values, truncated at a fractional rank (Wood, 2013, Biometrika 100, 221)."""
    root = _root(posterior.gram[np.ix_(own, own)]).T
    values, vectors = np.linalg.eigh(root @ posterior.covariance[np.ix_(own, own)] @ root.T)
    values, vectors = values[::-1], vectors[:, ::-1]
    usable = int((values > 1e-14 * values[0]).sum())
    rank = min(max(rank, 1.0), usable)
    if not usable:
        return Test(0.0, math.nan, math.nan)
    scores = (root @ posterior.coef[own]) @ vectors[:, :usable] / np.sqrt(values[:usable])
    whole, part = int(rank), rank % 1
    statistic, weights, crossed = float(scores[:whole] @ scores[:whole]), np.ones(whole), 0.0
    if part > 0:
        statistic += part * scores[whole] ** 2
        crossed = math.sqrt(2 * part * (1 - part)) * abs(scores[whole - 1] * scores[whole])
        larger = (1 + part + math.sqrt(1 - part * part)) / 2
        weights = np.append(weights[1:], [larger, 1 + part - larger])
    # The cross term's sign is that of two eigenvectors, and so arbitrary: the p-value averages both.
    tails = [weighted_tail(statistic + sign * crossed, weights, posterior.df_scale) for sign in (1, -1)]
    return Test(rank, statistic, sum(tails) / 2)


def _metric(posterior: Posterior, spread: Array, own: Array, other_random: Array) -> Array:
    """The covariance against which the term's coefficients are measured. Any gives a valid test; this gives mgcv's."""
    metric: Array = posterior.covariance[np.ix_(own, own)]
    rest = np.setdiff1d(np.arange(len(spread)), other_random)
    if len(other_random) and (found := inverse_root(spread[np.ix_(rest, rest)], posterior.penalty[rest])):
        root = found[0][np.searchsorted(rest, own)]
        metric = root @ root.T
    return metric


def random_effect_test(posterior: Posterior, own: Array, other_random: Array) -> Test:
    """For a term whose penalty can remove it altogether (Wood, 2013, Biometrika 100, 1005)."""
    # Under the null, other random effects vary along with the noise.
    carried = posterior.gram[:, other_random]
    spread = posterior.gram + carried / posterior.penalty[other_random] @ carried.T
    sampling = posterior.covariance[own] @ spread @ posterior.covariance[own].T
    whitening = np.linalg.inv(np.linalg.cholesky(_metric(posterior, spread, own, other_random)))
    weights = np.linalg.eigvalsh(whitening @ sampling @ whitening.T)
    weights = weights[weights > 3e-13 * weights[-1]]
    statistic = float(np.square(whitening @ posterior.coef[own]).sum())
    return Test(
        len(weights), statistic, weighted_tail(statistic, weights, posterior.df_scale) if len(weights) else math.nan
    )


def k_index(points: Array, residuals: Array, seed: int) -> tuple[float, float]:
    """The residual variance between neighbouring points as a share of the whole, and the chance of one as low.

    `points` is (dimension, rows). Well below one, pattern is left that a larger basis might capture.
    """
    count = len(residuals)
    if len(points) == 1:
        order = np.argsort(points[0], kind="stable")
        first, second = order[:-1], order[1:]
    else:
        from scipy.spatial import KDTree

        scaled = (points / np.maximum(np.ptp(points, axis=1, keepdims=True), 1e-300)).T
        nearest = np.asarray(KDTree(scaled).query(scaled, min(_NEIGHBOURS + 1, count))[1])
        first, second = np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()
        first, second = first[first != second], second[first != second]
    shuffled = np.random.default_rng(seed).permuted(np.tile(residuals, (_PERMUTATIONS, 1)), axis=1)
    found, by_chance = (
        np.square(each[..., first] - each[..., second]).mean(axis=-1) / 2 for each in (residuals, shuffled)
    )
    return float(found / np.square(residuals).mean()), float((by_chance < found).mean())
