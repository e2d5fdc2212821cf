"""Least squares from cross-products, as accurate as QR, with R's rule that a redundant column is the later one.

Cholesky on X'X loses digits to a column that earlier ones nearly explain. Such a *weak* column is replaced by its
residual on them, computed from the rows, and the cross-products are taken again. This is Cholesky QR with
reorthogonalisation (Yamamoto, Nakatsukasa, Yanagisawa and Fukaya, 2015), applied to the weak columns alone, so that
the usual case costs one pass and a large factor stays sparse. A column whose residual is only rounding is aliased.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from moindre.core.arrays import Array
from moindre.core.errors import DataError

# A column is weak where its squared residual is this many times smaller than the squares that cancel to give it.
MAX_LOSS = 1e4
# A residual is rounding below this share of the lengths that cancel. NIST's Filip problem leaves 1e-9.
_ALIASED = 1e-12
# Values are stored to this share of their size, so what a shift removed still limits what is known of them.
_STORED = 2e-15
_GRAM_ROUNDING = 1e-14
_PANEL = 64
_MAX_PASSES = 40


class Sweep(NamedTuple):
    """The columns at `columns` are replaced by X @ `combinations`."""

    columns: Array
    combinations: Array


# Given `combinations` or None, reads the rows and gives the Gram matrix of [X, target, X @ combinations].
CrossProducts = Callable[[Array | None], Array]


class Solution(NamedTuple):
    """X @ root has orthonormal columns, the j-th made of the first j kept columns. So (X'X)^-1 = root @ root'."""

    coef: Array  # zero where not kept
    kept: Array  # a mask
    root: Array  # (columns, rank)
    effects: Array  # the target's coordinates in X @ root
    gram: Array  # of [X, target]
    sweep: Sweep | None = None  # to hand to the next solve on the same columns

    @property
    def rank(self) -> int:
        return len(self.effects)

    @property
    def squares(self) -> Array:
        """Each column's sum of squares."""
        return self.gram.diagonal()[:-1]


def solve(
    cross_products: CrossProducts,
    shift: Array,
    n_rows: Callable[[], int],
    allowed: Array | None = None,
    sweep: Sweep | None = None,
) -> Solution:
    """Regresses the target on the `allowed` columns. `n_rows` is asked after the first pass, which counts them."""
    width = len(shift)
    for _ in range(_MAX_PASSES):
        whole = cross_products(None if sweep is None else sweep.combinations)
        gram = whole[: width + 1, : width + 1]
        squares = gram.diagonal()[:-1]
        noise = _ALIASED**2 * squares + (_STORED**2 * gram[0, 0]) * (shift * shift)
        if sweep is None and allowed is None and (root := _strong_root(gram[:-1, :-1], squares, noise)) is not None:
            effects = gram[:-1, -1] @ root
            return Solution(root @ effects, squares > 0, root, effects, gram)
        if not np.isfinite(whole).all():
            raise DataError("The values or weights are so large that their squares overflow. Use smaller units.")
        at = np.arange(width + 1)
        if sweep is not None:
            at[sweep.columns] = width + 1 + np.arange(len(sweep.columns))
            noise[sweep.columns] = noise @ np.square(sweep.combinations)
        active = np.arange(width) if allowed is None else np.flatnonzero(allowed)
        inner, is_kept, is_weak = _orthogonalise(_submatrix(whole, at[active]), noise[active], n_rows())
        if not is_weak.any():
            effects = whole[at[active], width] @ inner
            root = _in_columns(inner, active, sweep, width)
            kept = np.zeros(width, dtype=bool)
            kept[active[is_kept]] = True
            return Solution(root @ effects, kept, root, effects, gram, _only(sweep, kept))
        sweep = _joined(sweep, Sweep(active[is_weak], _in_columns(inner, active, sweep, width)))
    raise DataError("The columns are too nearly collinear to solve. Remove some, or use poly() for powers.")


def _submatrix(matrix: Array, at: Array) -> Array:
    in_place = len(at) and at[-1] == len(at) - 1 and (np.diff(at) == 1).all()
    return matrix[: len(at), : len(at)] if in_place else matrix[np.ix_(at, at)]


def _in_columns(directions: Array, active: Array, sweep: Sweep | None, width: int) -> Array:
    """Combinations of the active columns, swept ones included, as combinations of the original columns."""
    result = np.zeros((width, directions.shape[1]))
    result[active] = directions
    if sweep is not None:
        on_swept = result[sweep.columns]
        result[sweep.columns] = 0.0
        result += sweep.combinations @ on_swept
    return result


def _only(sweep: Sweep | None, wanted: Array) -> Sweep | None:
    if sweep is None or not (keep := wanted[sweep.columns]).any():
        return None
    return Sweep(sweep.columns[keep], sweep.combinations[:, keep])


def _joined(old: Sweep | None, new: Sweep) -> Sweep:
    if old is None:
        return new
    keep = ~np.isin(old.columns, new.columns)
    return Sweep(np.append(old.columns[keep], new.columns), np.hstack([old.combinations[:, keep], new.combinations]))


def _strong_root(gram: Array, squares: Array, noise: Array) -> Array | None:
    """The inverse of the Cholesky factor, unless some column is weak or aliased."""
    if not len(gram):
        return np.zeros((0, 0))
    factor, failed = dpotrf(gram)
    if failed:
        return None
    root: Array = dtrtri(factor, overwrite_c=True)[0]
    return root if ((squares / MAX_LOSS + noise) @ (root * root)).max() < 1.0 else None


def _orthogonalise(gram: Array, noise: Array, max_rank: int) -> tuple[Array, Array, Array]:
    """Gram-Schmidt in the order of the columns, on their inner products. Only strong columns become pivots.

    Gives masks of the kept and of the weak columns, after a matrix of combinations: the weak columns' residuals if
    there are any, and otherwise an orthonormal basis.
    """
    width, squares = len(gram), gram.diagonal()
    kept, weak = np.zeros(width, dtype=bool), np.zeros(width, dtype=bool)
    if width <= max_rank and (root := _strong_root(gram, squares, noise)) is not None:
        return root, ~kept, weak
    basis, rank, residuals = np.zeros((width, min(width, max_rank))), 0, []
    for start in range(0, width, _PANEL):
        if rank == max_rank:
            break
        stop = min(start + _PANEL, width)
        done = basis[:stop, :rank]
        panel = np.eye(stop - start, stop, start) - (gram[start:stop, :stop] @ done) @ done.T
        inner = panel @ gram[:stop, :stop] @ panel.T
        for i, direction in enumerate(panel):
            pivot, weights = inner[i, i], direction * direction
            cancelled = weights @ squares[:stop]
            if rank == max_rank or max(pivot, 0.0) + _GRAM_ROUNDING * cancelled <= weights @ noise[:stop]:
                continue
            if pivot * MAX_LOSS <= cancelled:
                weak[start + i] = True
                residuals.append(np.pad(direction, (0, width - stop)))
                continue
            kept[start + i], basis[:stop, rank] = True, direction / np.sqrt(pivot)
            rank += 1
            ratios = inner[i + 1 :, i, None] / pivot
            panel[i + 1 :] -= ratios * direction
            inner[i + 1 :, i + 1 :] -= ratios * inner[i, i + 1 :]
    return np.array(residuals).T if residuals else basis[:, :rank], kept, weak


def dependencies(solution: Solution) -> Array:
    """Shape (kept columns, other columns): each column that was not kept, as a combination of those that were."""
    kept = solution.kept
    root = solution.root[kept]
    combinations: Array = root @ (root.T @ solution.gram[np.ix_(np.flatnonzero(kept), np.flatnonzero(~kept))])
    return combinations
