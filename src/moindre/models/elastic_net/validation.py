"""Makes an elastic net's folds, and scores its path on them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.core.memory import check_room
from moindre.core.progress import Progress
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce
from moindre.design.learning import FOLDS
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.measures import TITLES, Scores, score_fold
from moindre.models.elastic_net.options import Options, PerColumn
from moindre.models.elastic_net.problem import Problem
from moindre.models.folds import MOST_LISTED_ROWS, Folds, folds_by_position, given_folds, random_folds
from moindre.solvers.penalised.path import Path

# With fewer rows per fold, glmnet takes the standard error over rows instead of over folds.
_FEWEST_GROUPED_ROWS = 3
_PLENTY, _USUAL_LAMBDAS = 1_000, 100
_FEWEST_EVENTS = 30


class Validation(NamedTuple):
    measure: str
    n_folds: int
    folds: Folds
    paths: tuple[Path, ...]  # per fold
    cvm: Array
    cvsd: Array
    explained: Array  # the share of the null deviance, out of fold
    at_min: int
    at_1se: int


def presuming_complete(data: NetData, options: Options, columns: PerColumn, n_folds: int, seed: int) -> Problem | None:
    """Folds depend on which rows count. Guessing that all do lets one pass both check the rows and summarise them."""
    rows, n_rows = data.rows, data.rows.source.n_rows
    if options.family != "gaussian" or rows.keeps_blocks or rows.glimpse.weights is not None or data.bare is not None:
        return None
    problem = Problem(data, options, columns, folds_by_position(n_rows, n_folds, seed))
    return problem if rows.census.nobs == n_rows or _are_many(data) else None


def _are_many(data: NetData) -> bool:
    """So many that chance alone balances the folds."""
    if data.rows.source.n_rows <= MOST_LISTED_ROWS:
        return False
    if data.class_sizes is not None:
        return bool(data.class_sizes.min() > _PLENTY)
    if data.family == "gaussian":
        return data.rows.census.nobs > _PLENTY
    return data.rows.reduce(lambda block: int(np.count_nonzero(block.y * block.row_weights))) > _FEWEST_EVENTS


def choose_folds(data: NetData, foldid: Any, n_folds: int, seed: int, measure: str) -> Folds:
    """An entry per row of the source; 0 for a dropped row."""
    rows, source, codes = data.rows, data.rows.source, None
    if measure == "auc" and source.is_streamed:
        check_room(8.0 * _USUAL_LAMBDAS * source.n_rows / n_folds)
    if foldid is None and _are_many(data):
        return folds_by_position(source.n_rows, n_folds, seed)
    if data.class_sizes is not None:
        codes = rows.collect(lambda block: np.where(block.row_weights > 0, block.y, -1).astype(np.int8))
    strata = np.zeros(len(data.positions), np.int8) if codes is None else codes
    if codes is None and rows.census.nobs < len(strata):
        strata = rows.collect(lambda block: np.where(np.asarray(block.weights) > 0, 0, -1))
    if foldid is None:
        own = random_folds(strata, n_folds, seed)
    else:
        own = given_folds(source.column(foldid if source.is_streamed else FOLDS), data.positions, source)
    if codes is None and data.family != "gaussian" and data.intercept:
        own = _sharing_events(data, own, seed if foldid is None else None)
    n_folds, n_strata = int(own.max()), int(strata.max()) + 1
    counts = np.bincount(own * (n_strata + 1) + strata + 1, minlength=(n_folds + 1) * (n_strata + 1))
    held = counts.reshape(n_folds + 1, -1)[1:, 1:]
    if not held.any(axis=1).all():
        raise DataError(f"Every row of fold {held.any(axis=1).argmin() + 1} has zero weight.")
    if (held.sum(axis=0) - held).min() < 2:
        found = (
            "there are too few rows" if codes is None else f"a class is too small for the folds: {data.class_counts()}"
        )
        raise DataError(
            f"Each fold must leave two rows{' of every class' * (codes is not None)} to train on, but {found}."
        )
    if measure == "auc" and codes is not None and not held.all():
        raise DataError(
            f"The AUC needs both classes in each of the {n_folds} folds, but {data.class_counts()}. Use fewer folds."
        )
    folds = np.zeros(source.n_rows, np.int32)
    folds[data.positions] = own
    return folds


def _sharing_events(data: NetData, folds: Array, seed: int | None) -> Array:
    """Counts that are all zero have no finite intercept, nor have proportions that are all one.

    Random folds, which have a `seed`, are drawn again if one of them holds all the rows that prevent this.
    """
    y, has_weight = data.rows.collect(lambda block: np.column_stack([block.y, block.row_weights > 0])).T
    kinds = {"above zero": y > 0} | ({"below one": y < 1} if data.family == "binomial" else {})
    for kind, is_of_kind in kinds.items():
        holders = folds[is_event := is_of_kind & (has_weight > 0)]
        if holders.min() < holders.max():
            continue
        found = f"The response {data.rows.design.response.label} is {kind} in"
        if len(holders) == 1:
            raise DataError(f"{found} only one row, so nothing is left to fit without it. Use glmnet, with a lambda_.")
        if seed is None:
            raise DataError(
                f"{found} only one of the folds, so nothing is left to fit without that fold. "
                "Spread those rows over the folds, or leave out foldid."
            )
        return random_folds(np.where(has_weight > 0, is_event, -1), int(folds.max()), seed)
    return folds


def validate(problem: Problem, path: Path, measure: str, progress: Progress) -> Validation:
    assert problem.folds is not None
    by_row = measure != "auc" and problem.data.rows.census.nobs < _FEWEST_GROUPED_ROWS * problem.n_folds

    def of_fold(fold: int) -> list[tuple[Path, Scores]]:
        own = problem.path(fold, path.lambdas, progress)
        scores = score_fold(problem, fold, own, measure, by_row)
        return [(problem.in_data_units(own, fold), scores)]

    folds = range(1, problem.n_folds + 1)
    solved = map_reduce(of_fold, folds, merge) if problem.gains_from_threads else reduce(merge, map(of_fold, folds))
    paths, scores = zip(*solved)
    weights, values, deviances = map(np.concatenate, zip(*scores))
    shares = weights / weights.sum()
    cvm = shares @ values
    if not np.isfinite(cvm).any():
        raise DataError(
            f"The {TITLES[measure]} is undefined or overflows in some fold. Use other folds, or other units."
        )
    unit = float(np.nanmax(np.abs(cvm))) or 1.0
    cvsd = unit * np.sqrt(shares @ np.square((values - cvm) / unit) / (len(shares) - 1))
    costs = -cvm if measure == "auc" else cvm
    # Rounding must not break a tie, which goes to the larger lambda.
    at_min = int(np.argmax(costs <= np.nanmin(costs) + 1e-13 * np.abs(cvm)))
    at_1se = int(np.argmax(costs <= costs[at_min] + cvsd[at_min]))
    scale = problem.target.scale
    explained = 1 - shares @ deviances / scale / scale / path.null_deviance
    cvm, cvsd = (each / scale / (1.0 if measure == "mae" else scale) for each in (cvm, cvsd))
    return Validation(measure, len(paths), problem.folds, paths, cvm, cvsd, explained, at_min, at_1se)
