"""Chooses an elastic net's lambda by cross-validation."""

from typing import Any

import numpy as np

from moindre.core.progress import Progress
from moindre.design.learning import Inputs
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.measures import measure_named
from moindre.models.elastic_net.notes import constant_notes, convergence_notes, separation_notes
from moindre.models.elastic_net.options import Options, decreasing, per_column
from moindre.models.elastic_net.path_fit import path_glance
from moindre.models.elastic_net.problem import Problem
from moindre.models.elastic_net.validated_fit import CrossValidatedFit
from moindre.models.elastic_net.validation import Validation, choose_folds, presuming_complete, validate
from moindre.models.origin import fitter
from moindre.solvers.penalised.path import Path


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
) -> CrossValidatedFit:
    """`glmnet`, with each fold solved at the full fit's lambdas and standardised on its own training rows.

    `foldid` is a column's name, or an array with a label per row. Without it the folds are random, and stratified for
    classes. `measure` is "deviance", "mse", "mae", "class" or "auc".
    """
    options = Options(family, alpha, decreasing(lambda_), nlambda, lambda_min_ratio, standardize, intercept, thresh)
    measure = measure_named(measure, family)
    with np.errstate(all="ignore"):
        data = NetData.of(Inputs(x, y, weights, offset, foldid), family, intercept, is_validated=True)
        columns = per_column(data.names[1:], penalty_factor, lower_limits, upper_limits)
        problem = presuming_complete(data, options, columns, nfolds, seed) if foldid is None else None
        notes = data.check()
        problem = problem or Problem(data, options, columns, choose_folds(data, foldid, nfolds, seed, measure))
        notes += constant_notes(problem)
        with Progress("cv_glmnet", problem.n_folds + 1) as progress:
            path = problem.in_data_units(problem.path(0, problem.grid(), progress))
            found = validate(problem, path, measure, progress)
    notes += convergence_notes(path.lambdas, path.converged) + separation_notes(problem, path)
    notes += convergence_notes(path.lambdas, np.all([each.converged for each in found.paths], axis=0), "A fold")
    if found.at_min == len(path.lambdas) - 1 > 0 and path.dev_ratio[-1] - path.dev_ratio[-2] > 1e-4:
        notes.append("The smallest lambda is the best, so a smaller one may be better still.")
    glance = path_glance(data, path, found.at_1se) | _glance(path, found, family)
    return CrossValidatedFit(tuple(notes), data.learning, glance, data, options, columns, path, found)


def _glance(path: Path, found: Validation, family: str) -> dict[str, float]:
    at = found.at_1se
    return {
        "cv_r_squared" if family == "gaussian" else "cv_deviance_explained": float(found.explained[at]),
        "cvm": float(found.cvm[at]),
        "cvsd": float(found.cvsd[at]),
        "lambda_min": float(path.lambdas[found.at_min]),
        "lambda_1se": float(path.lambdas[at]),
    }
