"""Residuals and scores to about eight more digits, for refining an ill-conditioned fit.

Each factor is split into a head of few bits on a common grid, and a tail. Products of heads then add up without any
rounding, in whatever order BLAS takes them (Ozaki, Ogita, Oishi and Rump, 2012).
"""

from dataclasses import replace

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block

_HEAD_BITS = 25


def _grid(length: Array) -> Array:
    grid: Array = np.ldexp(1.0, np.frexp(length)[1] - _HEAD_BITS)
    return grid


def _head(values: Array, grid: Array) -> Array:
    head: Array = np.rint(values / grid) * grid
    return head


def precise_residuals(block: Block, target: Array, coef: Array, lengths: Array) -> tuple[Array, Array]:
    """r = target - X @ coef, and X'Wr as two rows to be added last. `lengths` are those of [X, target] on all rows.

    Sparse columns, mostly zeros and ones, count as heads.
    """
    grids = _grid(lengths)
    heads = replace(block, dense=_head(block.dense, np.append(grids[block.dense_at], 1.0)))
    tails = replace(block, dense=block.dense - heads.dense, sparse=None if block.sparse is None else block.sparse * 0)
    coef_head = _head(coef, _grid(lengths[:-1] @ np.abs(coef)) * 2.0**-_HEAD_BITS / grids[:-1])
    residuals = (target - heads.times(coef_head)) - (heads.times(coef - coef_head) + tails.times(coef))
    weighted = residuals if block.weights is None else residuals * block.weights
    head = _head(weighted, grids[-1])
    return residuals, np.array([heads.cross(head), heads.cross(weighted - head) + tails.cross(weighted)])
