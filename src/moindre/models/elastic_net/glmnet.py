"""Ridge, lasso and elastic net along a path of lambdas."""

from typing import Any

import numpy as np

from moindre.core.progress import Progress
from moindre.design.learning import Inputs
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.notes import constant_notes, convergence_notes, separation_notes
from moindre.models.elastic_net.options import Options, decreasing, per_column
from moindre.models.elastic_net.path_fit import PathFit, path_glance
from moindre.models.elastic_net.problem import Problem
from moindre.models.origin import fitter


@fitter
def glmnet(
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
) -> PathFit:
    """Fits a penalised model at many lambdas, from `(x, y)` or `(formula, data)`. Lambda is on glmnet's scale.

    `family` is "gaussian", "binomial", "poisson" or "multinomial". `alpha` is 1 for the lasso and 0 for ridge.
    `penalty_factor` and the limits are one number, one per predictor column, or a mapping from some columns' names.
    """
    options = Options(family, alpha, decreasing(lambda_), nlambda, lambda_min_ratio, standardize, intercept, thresh)
    with np.errstate(all="ignore"), Progress("glmnet", 1) as progress:
        data = NetData.of(Inputs(x, y, weights, offset), family, intercept)
        problem = Problem(data, options, per_column(data.names[1:], penalty_factor, lower_limits, upper_limits))
        notes = [*data.check(), *constant_notes(problem)]
        path = problem.in_data_units(problem.path(0, problem.grid(), progress))
        notes += convergence_notes(path.lambdas, path.converged) + separation_notes(problem, path)
    return PathFit(tuple(notes), data.learning, path_glance(data, path, -1), data, options, problem.columns, path)
