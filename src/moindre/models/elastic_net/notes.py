"""What the user of an elastic net should know about its path."""

from collections.abc import Iterator

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, Doubt, counted, listing
from moindre.core.families import family_named
from moindre.design.learning import Inputs, learn_design
from moindre.design.rows import Rows
from moindre.models.collinearity import constant_note
from moindre.models.elastic_net.problem import Problem
from moindre.solvers.penalised.path import Path
from moindre.solvers.scoring import Scoring
from moindre.solvers.separation import examine

_MOST_EXAMINED = 1_000


def constant_notes(problem: Problem) -> list[str]:
    is_constant = problem.deviations[0, 1:] == 0
    if is_constant.all():
        raise DataError("Every predictor is constant, so there is nothing to fit.")
    return constant_note(problem.data.names[1:], is_constant, "left at zero")


def convergence_notes(lambdas: Array, converged: Array, where: str = "The fit") -> list[str]:
    if converged.all():
        return []
    failed = f"{counted(int((~converged).sum()), 'lambda')} ({listing(f'{each:.4g}' for each in lambdas[~converged])})"
    return [Doubt(f"{where} did not converge at {failed}; the best values are kept. Use larger lambdas or thresh.")]


def separation_notes(problem: Problem, path: Path) -> list[str]:
    """A penalty keeps every estimate finite, so only columns without one can separate the classes."""
    data, (factors, lower, upper) = problem.data, problem.columns
    is_free = ((factors == 0) | (path.lambdas[-1] == 0)) & np.isfinite(factors)
    if data.family == "gaussian" or not is_free.any():
        return []
    found = "the classes are"
    if data.family == "poisson" or path.dev_ratio[-1] < 0.9999:
        is_free, found = _running_columns(problem, is_free & np.isinf(lower) & np.isinf(upper)), "some rows are"
    names = listing(data.names[at + 1] for at in np.flatnonzero(is_free).tolist())
    cause = f"Separation: {found} predicted exactly, and without a penalty on {names} no estimate is finite."
    return [Doubt(cause)] if names else []


def _running_columns(problem: Problem, is_free: Array) -> Array:
    """Those to which a `glm` of the free columns alone would give no finite estimate.

    Of several classes, each is set against the rest.
    """
    data, at = problem.data, np.flatnonzero(is_free)
    running = np.zeros(len(is_free), dtype=bool)
    is_single = data.loss.n_outputs == 1
    if not 0 < len(at) <= _MOST_EXAMINED or (data.rows.source.is_streamed and not is_single):
        return running
    if is_single and data.bare is None and data.rows.design.width <= _MOST_EXAMINED:
        models, at = iter([data.rows]), np.arange(len(is_free))
    else:
        models = _rows_of(problem, at)
    for rows in models:
        scoring = Scoring(rows, kept=np.append(data.intercept, is_free[at]))
        outcome = scoring.fit()
        if separation := examine(rows, outcome, (scoring.first or outcome.step.solution).kept)[1]:
            running[at] |= separation.infinite[1:]
    return running


def _rows_of(problem: Problem, at: Array) -> Iterator[Rows]:
    """A few of the predictors, as the rows of a model of their own for each output."""
    blocks = problem.source.reduce(lambda block: [block.only_columns(np.append(0, at + 1))])
    x, loss = np.concatenate([block.as_matrix()[:, 1:] for block in blocks]), problem.data.loss
    y, weights = np.concatenate([(block.y, block.row_weights) for block in blocks], axis=1)
    family = loss.family if loss.n_outputs == 1 else family_named("binomial")
    for response in loss.observed(y).T:
        learning = learn_design(Inputs(x, response, weights), _MOST_EXAMINED + 1)
        yield Rows(learning.design, learning.source, family)
