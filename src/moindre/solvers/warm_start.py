"""A cheap start for a generalised model on many rows: a sample's solution, improved under the sample's Hessian."""

import math
from typing import NamedTuple

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import MoindreError
from moindre.design.rows import Rows
from moindre.solvers.reweighting import Outcome, reweight
from moindre.solvers.scoring import Scoring, ScoringStep

# A sample serves where it is this many times smaller than the data, and still has this many rows per column.
_SAMPLE_SHARE, _ROWS_PER_COLUMN, _FEWEST_ROWS = 6, 150, 8_000
_SAMPLE_ITERATIONS, _CHEAP_ITERATIONS, _WARM_ITERATIONS = 10, 3, 12
# From this many dense columns on, a gradient costs well under half as much as the cross-products.
_FEWEST_COSTLY_COLUMNS = 24


class _CheapStep(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float


def maximise(scoring: Scoring, start: Array | None, max_iterations: int) -> Outcome[ScoringStep]:
    """At any sign of trouble with the sample's start, the usual one is used instead."""
    if start is None and (warm := _warm_start(scoring.rows)) is not None:
        step = scoring.step_at(warm)
        if step is not None and not warm[~step.solution.kept].any():
            outcome = reweight(scoring.step_at, step, min(max_iterations, _WARM_ITERATIONS))
            if outcome.converged:
                return outcome
        scoring.forget()
    return scoring.fit(start, max_iterations)


def _warm_start(rows: Rows) -> Array | None:
    size, n_rows = max(_ROWS_PER_COLUMN * rows.design.width, _FEWEST_ROWS), rows.source.table.n_rows
    if size * _SAMPLE_SHARE > n_rows:
        return None
    try:
        sample = rows.sample(size)
        rough = Scoring(sample, epsilon=1e-3).fit(max_iterations=_SAMPLE_ITERATIONS)
    except MoindreError:
        return None
    if not rough.converged:
        return None
    if len(rows.layout.dense_at) < _FEWEST_COSTLY_COLUMNS:
        return rough.step.proposal
    root = rough.step.solution.root * math.sqrt(sample.source.table.n_rows / n_rows)
    first = _cheap_step(rows, root, rough.step.proposal)
    if first is None:
        return None
    outcome = reweight(lambda coef: _cheap_step(rows, root, coef), first, _CHEAP_ITERATIONS)
    # Where the sample's Hessian is poor, its last proposal is untested.
    return outcome.step.proposal if outcome.step.decrement < first.decrement / 10 else outcome.step.coef


def _cheap_step(rows: Rows, root: Array, coef: Array) -> _CheapStep | None:
    """A Newton step in which `root` @ `root`.T stands for the inverse Hessian."""

    def summarise(block: Block) -> tuple[float, Array]:
        unit, root_weights, pearson = rows.family.working(block.y, block.weights, block.linear_predictor(coef))
        return float(unit.sum()), block.cross(root_weights * pearson)

    deviance, score = rows.reduce(summarise)
    effects = score @ root
    decrement = float(effects @ effects)
    if not math.isfinite(deviance + decrement):
        return None
    # From this close, the step after it and one true Newton step converge.
    return _CheapStep(coef, deviance, coef + root @ effects, decrement, 1e-4 * deviance)
