"""Chooses an elastic net's lambda by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, OptionError, check_choice
from moindre.core.memory import check_room
from moindre.core.progress import Progress
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce
from moindre.design.learning import FOLDS, Inputs
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.glmnet import PathFit, constant_notes, convergence_notes, path_glance, separation_notes
from moindre.models.elastic_net.measures import TITLES, Scores, measure_named, score_fold
from moindre.models.elastic_net.options import Options, PerColumn, decreasing, per_column
from moindre.models.elastic_net.problem import Problem
from moindre.models.folds import MOST_LISTED_ROWS, Folds, folds_by_position, given_folds, random_folds
from moindre.models.origin import fitter
from moindre.report.penalised import choice_lines
from moindre.report.text import Printout, with_notes
from moindre.solvers.penalised.path import Path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With fewer rows per fold, glmnet takes the standard error over rows instead of over folds.
_FEWEST_GROUPED_ROWS = 3
_PLENTY, _USUAL_LAMBDAS = 1_000, 100


class _Validation(NamedTuple):
    measure: str
    n_folds: int
    folds: Folds
    paths: tuple[Path, ...]  # per fold
    cvm: Array
    cvsd: Array
    explained: Array  # the share of the null deviance, out of fold
    at_min: int
    at_1se: int


@fitter
def cv_glmnet(
    x: Any,
    y: Any,
    family: str = "gaussian",
    *,
    alpha: float = 1,
    lambda_: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    intercept: bool = True,
    penalty_factor: Any = None,
    lower_limits: Any = None,
    upper_limits: Any = None,
    thresh: float = 1e-7,
    weights: Any = None,
    offset: Any = None,
    nfolds: int = 10,
    foldid: Any = None,
    measure: str = "deviance",
    seed: int = 0,
) -> "CrossValidatedFit":
    """`glmnet`, with each fold solved at the full fit's lambdas and standardised on its own training rows.

    `foldid` is a column's name, or an array with a label per row. Without it the folds are random, and stratified for
    classes. `measure` is "deviance", "mse", "mae", "class" or "auc".
    """
    options = Options(family, alpha, decreasing(lambda_), nlambda, lambda_min_ratio, standardize, intercept, thresh)
    measure = measure_named(measure, family)
    with np.errstate(all="ignore"):
        data = NetData.of(Inputs(x, y, weights, offset, foldid), family, intercept, is_validated=True)
        columns = per_column(data.names[1:], penalty_factor, lower_limits, upper_limits)
        problem = _presuming_complete(data, options, columns, nfolds, seed) if foldid is None else None
        notes = data.check()
        problem = problem or Problem(data, options, columns, _folds(data, foldid, nfolds, seed, measure))
        notes += constant_notes(problem)
        with Progress("cv_glmnet", problem.n_folds + 1) as progress:
            path = problem.in_data_units(problem.path(0, problem.grid(), progress))
            found = _validate(problem, path, measure, progress)
    notes += convergence_notes(path.lambdas, path.converged) + separation_notes(problem, path)
    notes += convergence_notes(path.lambdas, np.all([each.converged for each in found.paths], axis=0), "A fold")
    if found.at_min == len(path.lambdas) - 1 > 0 and path.dev_ratio[-1] - path.dev_ratio[-2] > 1e-4:
        notes.append("The smallest lambda is the best, so a smaller one may be better still.")
    glance = path_glance(data, path, found.at_1se) | _glance(path, found, family)
    return CrossValidatedFit(tuple(notes), data.learning, glance, data, options, columns, path, found)


def _presuming_complete(data: NetData, options: Options, columns: PerColumn, n_folds: int, seed: int) -> Problem | None:
    """Folds depend on which rows count. Guessing that all do lets one pass both check the rows and summarise them."""
    rows, n_rows = data.rows, data.rows.source.n_rows
    if options.family != "gaussian" or rows.keeps_blocks or rows.glimpse.weights is not None or data.bare is not None:
        return None
    problem = Problem(data, options, columns, folds_by_position(n_rows, n_folds, seed))
    return problem if rows.census.nobs == n_rows or _are_many(data) else None


def _are_many(data: NetData) -> bool:
    """So many that chance alone balances the folds."""
    smallest = data.rows.census.nobs if data.class_sizes is None else data.class_sizes.min()
    return bool(data.rows.source.n_rows > MOST_LISTED_ROWS and smallest > _PLENTY)


def _folds(data: NetData, foldid: Any, n_folds: int, seed: int, measure: str) -> Folds:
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


def _validate(problem: Problem, path: Path, measure: str, progress: Progress) -> _Validation:
    assert problem.folds is not None
    by_row = measure != "auc" and problem.data.rows.census.nobs < _FEWEST_GROUPED_ROWS * problem.n_folds

    def of_fold(fold: int) -> list[tuple[Path, Scores]]:
        own = problem.path(fold, path.lambdas, progress)
        scores = score_fold(problem, fold, own, measure, by_row)
        return [(problem.in_data_units(own), scores)]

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
    return _Validation(measure, len(paths), problem.folds, paths, cvm, cvsd, explained, at_min, at_1se)


def _glance(path: Path, found: _Validation, family: str) -> dict[str, float]:
    at = found.at_1se
    return {
        "cv_r_squared" if family == "gaussian" else "cv_deviance_explained": float(found.explained[at]),
        "cvm": float(found.cvm[at]),
        "cvsd": float(found.cvsd[at]),
        "lambda_min": float(path.lambdas[found.at_min]),
        "lambda_1se": float(path.lambdas[at]),
    }


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidatedFit(PathFit):
    """The result of `cv_glmnet`. `s` may also be "lambda_min" or, the default, "lambda_1se"."""

    _validation: _Validation

    @property
    def cvm(self) -> Array:
        """The mean of the measure over the held-out rows, at each lambda."""
        return self._validation.cvm.copy()

    @property
    def cvsd(self) -> Array:
        """The standard error of `cvm`."""
        return self._validation.cvsd.copy()

    @property
    def lambda_min(self) -> float:
        return self._glance["lambda_min"]

    @property
    def lambda_1se(self) -> float:
        """The largest lambda within one standard error of the best."""
        return self._glance["lambda_1se"]

    @property
    def foldid(self) -> Array:
        """The fold of each row used."""
        return self._validation.folds[self._data.positions]

    def _default(self) -> float:
        return self.lambda_1se

    def _resolve(self, s: Any) -> tuple[Array, bool]:
        if isinstance(s, str):
            check_choice("s", name := s.replace(".", "_"), ("lambda_min", "lambda_1se"))
            s = self._glance[name]
        return super()._resolve(s)

    def out_of_fold(self, s: Any = None, type: str = "response") -> Array:
        """Each row's prediction by the fit that left its fold out, shaped as by `predict`."""
        check_choice("type", type, ("response", "link", "class"))
        (lambdas, is_single), found = self._resolve(s), self._validation
        if self._is_beyond(lambdas).any():
            raise OptionError(
                f"The folds were solved at lambdas from {self.lambdas[-1]:.4g} to {self.lambdas[0]:.4g} only."
            )
        folds = self.foldid
        eta = np.empty((len(folds), len(lambdas), self._data.loss.n_outputs))
        with np.errstate(all="ignore"):
            for fold, path in enumerate(found.paths, start=1):
                eta[folds == fold] = self._data.eta(self._interpolated(path, lambdas))[folds == fold]
            return self._on_scale(eta, type, is_single)

    def _title(self) -> str:
        measure, family = self._validation.measure, self._options.family
        return f"{family.title()} Deviance" if measure == "deviance" else TITLES[measure]

    def summary(self) -> Printout:
        """R's table of the two chosen lambdas, the fit in and out of sample, and the variables kept."""
        found, path = self._validation, self._path
        figures = (path.lambdas, found.cvm, found.cvsd, self.df, path.dev_ratio, found.explained)
        chosen = [found.at_min, found.at_1se]
        lines = [
            *self._call("cv_glmnet"),
            f"Measure: {self._title()}, over {found.n_folds} folds",
            "",
            *choice_lines(chosen, [each[chosen] for each in figures], self._options.family == "gaussian"),
            "",
            *self._kept_lines(found.at_1se),
        ]
        return with_notes(lines, self.notes)

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Cross-validation": self.plot, **super()._plots()}

    def plot(self) -> "Figure":
        """The cross-validation curve with its error bars. `plot_path` draws the coefficients."""
        from moindre.report.paths import validation_plot

        found = self._validation
        return validation_plot(
            self.lambdas, found.cvm, found.cvsd, self.df, (found.at_min, found.at_1se), self._title()
        )
