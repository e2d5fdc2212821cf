"""A cheap start for a generalised model on many rows: a sample's solution, improved under the sample's Hessian."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import MoindreError
from moindre.core.families import Family
from moindre.core.summaries import Extent
from moindre.design.rows import Rows
from moindre.solvers.reweighting import Outcome, reweight
from moindre.solvers.scoring import EPSILON, Scoring, ScoringStep
from moindre.solvers.separation import has_running_rows

# A sample serves where it is this many times smaller than the data, and still has this many rows per column.
_SAMPLE_SHARE, _ROWS_PER_COLUMN, _FEWEST_ROWS = 6, 150, 8_000
# Where there are rows to spare, a larger sample's Hessian saves a pass.
_HESSIAN_SHARE = 25
_SAMPLE_ITERATIONS, _CHEAP_ITERATIONS, _WARM_ITERATIONS = 10, 4, 12
# From this many dense columns on, a gradient costs well under half as much as the cross-products.
_FEWEST_COSTLY_COLUMNS = 24
# R's own tolerance, and the most that one coefficient's last step may move a row's predictor.
_LAST_DECREMENT, _LAST_MOVE = 1e-8, 1e-3


class _CheapStep(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float


def from_sample(scoring: Scoring, max_iterations: int) -> Outcome[ScoringStep] | None:
    """None at any sign of trouble, or where the rows are too few to repay it."""
    if (warm := _warm_start(scoring.rows)) is None:
        return None
    coef, extents = warm
    step = scoring.step_at(coef)
    if step is not None and not coef[~step.solution.kept].any():
        if scoring.epsilon >= EPSILON and extents is not None and _is_last(step, extents):
            return Outcome(step._replace(rules_out_separation=True), 1, True)
        outcome = reweight(scoring.step_at, step, min(max_iterations, _WARM_ITERATIONS))
        if outcome.converged:
            return outcome
    scoring.forget()
    return None


def _is_last(step: ScoringStep, extents: Array) -> bool:
    """A true Newton step this small leaves an error of its square, and the weights as good as final.

    Under separation, some coefficient would still move its rows' predictor by about one.
    """
    is_small = step.decrement <= _LAST_DECREMENT * step.objective
    return bool(is_small and extents.all() and (np.abs(step.solution.coef) * extents).max() < _LAST_MOVE)


def _warm_start(rows: Rows) -> tuple[Array, Array | None] | None:
    """Coefficients, and where one Newton step may finish from them, each column's largest value in the sample."""
    size, n_rows = max(_ROWS_PER_COLUMN * rows.design.width, _FEWEST_ROWS), rows.source.n_rows
    if size * _SAMPLE_SHARE > n_rows:
        return None
    try:
        sample = rows.sample(min(max(size, n_rows // _HESSIAN_SHARE), 4 * size))
        rough = Scoring(sample, epsilon=1e-3).fit(max_iterations=_SAMPLE_ITERATIONS)
    except MoindreError:
        return None
    if not rough.converged or _is_separated(sample, rough.step):
        return None
    if len(rows.layout.dense_at) < _FEWEST_COSTLY_COLUMNS or rows.source.is_streamed:
        return rough.step.proposal, None
    root = rough.step.solution.root * math.sqrt(sample.source.n_rows / n_rows)
    for reduce in (rows.reduce_roughly, rows.reduce):
        step_at = partial(_cheap_step, reduce, rows.family, root)
        if first := step_at(rough.step.proposal):
            last = reweight(step_at, first, _CHEAP_ITERATIONS).step
            extents = sample.reduce(lambda block: Extent(0.0, block.extents())).high
            # Where the sample's Hessian is poor, its last proposal is untested.
            coef = last.proposal if last.decrement < first.decrement / 10 else last.coef
            return coef, extents if rows.family.is_canonical else None
    return None


def _is_separated(sample: Rows, step: ScoringStep) -> bool:
    """A rare level may be separated in the sample alone, and a coefficient that has run away is slow to come back."""
    if not has_running_rows(sample, step.coef, step.solution.coef):
        return False
    # Rows that were only lagging behind a rough fit have caught up after one more step.
    following = Scoring(sample).step_at(step.proposal)
    return following is None or has_running_rows(sample, following.coef, following.solution.coef)


def _cheap_step(reduce: Callable[..., Any], family: Family, root: Array, coef: Array) -> _CheapStep | None:
    """A Newton step in which `root` @ `root`.T stands for the inverse Hessian."""

    def summarise(block: Block) -> tuple[float, Array]:
        unit, root_weights, pearson = family.working(block.y, block.weights, block.linear_predictor(coef))
        return float(unit.sum()), block.cross(root_weights * pearson)

    if (found := reduce(summarise)) is None:
        return None
    deviance, score = found
    effects = score @ root
    decrement = float(effects @ effects)
    if not math.isfinite(deviance + decrement):
        return None
    # From this close, this step and one true Newton step converge.
    return _CheapStep(coef, deviance, coef + root @ effects, decrement, 1e-6 * deviance)
