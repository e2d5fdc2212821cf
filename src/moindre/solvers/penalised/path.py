"""Runs a solver down the lambdas, with glmnet's grid and its rules for ending early."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.core.progress import Progress
from moindre.solvers.penalised.penalty import PathSolver, Penalty, Piece

_FEWEST_LAMBDAS = 5
_LEAST_GAIN, _MOST_EXPLAINED = 1e-5, 0.999
# From far above, Newton's method can fail, and a few solves on the way down are quicker than one. So no lambda is
# solved from one that is more than twice as large, down to these shares of the top: for one above zero, and for zero.
_WIDEST_GAP, _LOWEST_BRIDGE, _LOWEST_BEFORE_ZERO = 2.0, 1e-12, 1e-4


class Grid(NamedTuple):
    """glmnet's default: `length` lambdas, evenly spaced in their logarithm, from the first that moves a variable."""

    length: int
    min_ratio: float
    family: str
    ends_when_flat: bool


class Path(NamedTuple):
    lambdas: Array
    columns: Array  # increasing, from the intercept's; all others are zero throughout
    coefs: Array  # (columns, lambdas, outputs)
    dev_ratio: Array
    null_deviance: float  # per unit of weight
    converged: Array


def follow(
    solver: PathSolver, penalty: Penalty, per_lambda: Array, n_outputs: int, wanted: Array | Grid, progress: Progress
) -> Path:
    """`per_lambda` is each variable's gradient at which glmnet's grid starts, per unit of lambda."""
    width = len(per_lambda) // n_outputs
    is_intercept = np.arange(len(per_lambda)) % width == 0
    gradient, null_deviance = solver.rest(is_intercept)
    is_penalised = (per_lambda > 0) & penalty.is_movable
    if (penalty.is_movable & ~is_penalised & ~is_intercept).any():
        gradient, left = solver.rest(~is_penalised)
        if isinstance(wanted, Grid) and left < 1e-7 * null_deviance:
            raise DataError(
                "The columns with a penalty_factor of zero fit or separate the response exactly, which leaves the "
                "others nothing to explain. Give them a penalty."
            )
    top = float((np.abs(gradient[is_penalised]) / per_lambda[is_penalised]).max(initial=0.0))
    if isinstance(wanted, Grid):
        if not top > 0:
            raise DataError("No penalised predictor varies with the response, so there is no path. Give lambda_.")
        lambdas = top * wanted.min_ratio ** np.linspace(0, 1, wanted.length)
    else:
        lambdas = wanted
    # Ridge has no variables to choose, and its objective is smooth, so any start serves.
    visited, places = _bridged(lambdas, top if penalty.l1.any() else 0.0)
    is_wanted = np.zeros(len(visited), dtype=bool)
    is_wanted[places] = True
    pieces, ratios, done, end = [], list[float](), 0, None
    for piece in solver.pieces(visited):
        pieces.append(piece)
        known, count = len(ratios), len(piece.deviances)
        ratios += (1 - piece.deviances[is_wanted[done : done + count]] / (null_deviance or 1.0)).tolist()
        done += count
        progress.advance(count / len(visited))
        if isinstance(wanted, Grid) and (end := _end(ratios, known, wanted)):
            break
    kept = places[:end]
    columns, coefs = _joined(pieces, width, n_outputs, kept)
    converged = np.concatenate([piece.converged for piece in pieces])[kept]
    return Path(lambdas[:end], columns, coefs, np.maximum(ratios[:end], 0.0), null_deviance, converged)


def _bridged(lambdas: Array, top: float) -> tuple[Array, Array]:
    """The lambdas with more of them in each wide gap below `top`, and the places of the original ones."""
    above = np.minimum(np.append(top, lambdas[:-1]), top)
    below = np.maximum(lambdas, top * np.where(lambdas > 0, _LOWEST_BRIDGE, _LOWEST_BEFORE_ZERO))
    gaps = np.flatnonzero(above > _WIDEST_GAP * below)
    if not len(gaps):
        return lambdas, np.arange(len(lambdas))
    counts = np.zeros(len(lambdas), np.intp)
    counts[gaps] = np.log(above[gaps] / below[gaps]) / math.log(_WIDEST_GAP)
    bridges = np.concatenate([np.geomspace(above[at], below[at], counts[at] + 2)[1:-1] for at in gaps])
    return np.insert(lambdas, np.repeat(gaps, counts[gaps]), bridges), np.arange(len(lambdas)) + counts.cumsum()


def _end(ratios: list[float], start: int, grid: Grid) -> int | None:
    """The length of the path, if it ends at one of the lambdas from `start` on."""
    for at in range(max(start, _FEWEST_LAMBDAS - 1), len(ratios)):
        ratio = ratios[at]
        if grid.family == "poisson":
            is_flat = ratio - ratios[at - _FEWEST_LAMBDAS + 1] < 10 * _LEAST_GAIN * ratio
        else:
            is_flat = ratio - ratios[at - 1] < _LEAST_GAIN * (ratio if grid.family == "gaussian" else 1.0)
        if ratio > _MOST_EXPLAINED or (is_flat and grid.ends_when_flat):
            return at + 1
    return None


def _joined(pieces: list[Piece], width: int, n_outputs: int, kept: Array) -> tuple[Array, Array]:
    is_used: Array = np.zeros(width * n_outputs, dtype=bool)
    is_used[0] = True
    for piece in pieces:
        is_used[piece.variables] |= piece.coefs.any(axis=0)
    is_used = np.logical_or.reduce(is_used.reshape(n_outputs, width))
    # Variables that stay at zero are written to one spare row.
    count = int(is_used.sum())
    places = np.where(is_used, is_used.cumsum() - 1, count)
    coefs, at = np.zeros((sum(len(piece.coefs) for piece in pieces), n_outputs, count + 1)), 0
    for piece in pieces:
        outputs, columns = np.divmod(piece.variables, width)
        coefs[at : at + len(piece.coefs), outputs, places[columns]] = piece.coefs
        at += len(piece.coefs)
    # A long path of many columns is too large to copy.
    chosen = coefs[: len(kept)] if kept[-1] == len(kept) - 1 else coefs[kept]
    return np.flatnonzero(is_used), chosen[..., :-1].transpose(2, 0, 1)
