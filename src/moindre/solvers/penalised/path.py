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
_LEAD_IN = 0.6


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
        lambdas, lead_in = top * wanted.min_ratio ** np.linspace(0, 1, wanted.length), np.empty(0)
    else:
        # Far below the top, a few solves on the way down are quicker than one from nothing.
        count = min(int(math.log(max(wanted[0] / top, 1e-4)) / math.log(_LEAD_IN)), 18) if top > wanted[0] else 0
        lambdas, lead_in = wanted, top * _LEAD_IN ** np.arange(1.0, count if penalty.l1.any() else 0)
    pieces, ratios, end = [], list[float](), None
    for piece in solver.pieces(np.concatenate([lead_in, lambdas])):
        pieces.append(piece)
        known = len(ratios)
        ratios += (1 - piece.deviances / (null_deviance or 1.0)).tolist()
        progress.advance(len(piece.deviances) / (len(lead_in) + len(lambdas)))
        if isinstance(wanted, Grid) and (end := _end(ratios, known, wanted)):
            break
    kept = slice(len(lead_in), end)
    columns, coefs = _joined(pieces, width, n_outputs, kept)
    converged = np.concatenate([piece.converged for piece in pieces])[kept]
    return Path(lambdas[:end], columns, coefs, np.maximum(ratios[kept], 0.0), null_deviance, converged)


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


def _joined(pieces: list[Piece], width: int, n_outputs: int, kept: slice) -> tuple[Array, Array]:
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
    return np.flatnonzero(is_used), coefs[kept, :, :-1].transpose(2, 0, 1)
