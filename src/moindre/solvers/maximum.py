"""The maximum of a generalised linear model's likelihood, from any start.

Fisher scoring goes first, as in R. Wherever its verdict cannot be trusted, Newton's method checks it or carries on. If
that fails, or the likelihood may have several maxima, it also searches from the null model and from the data, and the
best end is kept. A maximum on the edge of the means' range is approached from inside, along a logarithmic barrier
(Boyd and Vandenberghe, 2004, section 11.3).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.families import GAUSSIAN
from moindre.solvers.least_squares import Solution
from moindre.solvers.newton import INTERIOR_ITERATIONS, Newton, Reparameterisation, barriers, predictor_sign
from moindre.solvers.reweighting import Outcome
from moindre.solvers.scoring import MAX_ITERATIONS, Scoring, ScoringStep
from moindre.solvers.warm_start import from_sample

# R's limit. Where scoring needs more, Newton's method is the quicker.
_SCORING_ITERATIONS = 25
# A further start is given up after this many, if it is still above a maximum that has been found.
_TRIAL_ITERATIONS = 20
_LEAST_BARRIER = 1e-10
_MOST_CANCELLED = 1e10


class _Search(NamedTuple):
    scoring: Scoring
    max_iterations: int
    sign: float = 0.0  # that the predictor must keep

    def newton(self, start: ScoringStep, spent: int = 0) -> Outcome[ScoringStep]:
        """`spent` iterations went into the start."""
        limit = self.max_iterations - spent
        if self.scoring.family.is_bounded:
            limit = min(limit, INTERIOR_ITERATIONS)
        return self._through(start, [0.0], limit, spent)

    def along_barrier(self, start: ScoringStep) -> Outcome[ScoringStep]:
        falling = barriers(start.objective, self.scoring.rows.census.nobs, _LEAST_BARRIER)
        outcome = self._through(start, falling, self.max_iterations, 0)
        # For a continuous response, a mean on the edge is zero or infinite, and so no estimate.
        return outcome._replace(converged=outcome.converged and self.scoring.family.discrete)

    def _through(self, start: ScoringStep, stages: list[float], limit: int, spent: int) -> Outcome[ScoringStep]:
        """A stage for each barrier, in coordinates that are orthonormal under the expected information at its start."""
        scoring, step, converged = self.scoring, start, False
        for barrier in stages:
            coordinates = Reparameterisation(step.solution.root, _is_weak(step.solution), origin=step.coef)
            newton = Newton(scoring.rows, coordinates, scoring.epsilon, barrier=barrier, sign=self.sign)
            found = newton.converge(np.zeros(step.solution.rank), limit + 1)
            if found is None:
                break
            if found.converged and found.iterations == 1 and not barrier:
                step, converged = _ending(step, coordinates.in_columns(found.step.proposal)), True
                break
            following = scoring.step_at(coordinates.in_columns(found.step.coef))
            if following is None:
                break
            converged = found.converged
            step = _ending(following, coordinates.in_columns(found.step.proposal))
            spent += found.iterations - 1
            limit -= found.iterations - 1
        # Where the weights of some rows have vanished, the coefficients that they determine were not checked.
        is_whole = scoring.first is None or step.solution.rank == scoring.first.rank
        return Outcome(step, spent or 1, converged and is_whole)


def _is_weak(solution: Solution) -> bool:
    """Newton's method needs only a few digits of its curvature, and products taken row by row are dense and slow."""
    return solution.sweep is not None and (solution.squares @ np.square(solution.root)).max() > _MOST_CANCELLED


def _ending(step: ScoringStep, proposal: Array) -> ScoringStep:
    """The expected information gives the covariance, but the last small step is Newton's."""
    return step._replace(proposal=proposal, decrement=0.0)


def maximise(
    scoring: Scoring, start: Array | None = None, max_iterations: int = MAX_ITERATIONS
) -> Outcome[ScoringStep]:
    """A `start` adds to the usual searches, unless it leads to the only maximum."""
    best = _maximise(scoring, start, max_iterations)
    if start is None or (best.converged and scoring.family.is_concave) or scoring.from_data() is None:
        return best
    return _better(best, _maximise(scoring, None, max_iterations))


def _maximise(scoring: Scoring, start: Array | None, max_iterations: int) -> Outcome[ScoringStep]:
    family = scoring.family
    limit = max_iterations if family.is_canonical else min(max_iterations, _SCORING_ITERATIONS)
    # Where there may be several maxima, a sample would choose among them.
    best = from_sample(scoring, limit) if start is None and family.is_concave else None
    best = best or scoring.fit(start, limit)
    is_trusted = family == GAUSSIAN or (family.discrete and family.is_concave and not family.is_bounded)
    if best.converged and (is_trusted or not best.step.solution.rank):
        return best

    search = _Search(scoring, max_iterations)
    best = search.newton(best.step, best.iterations)
    if best.converged and family.is_concave:
        return best
    starts = list(_other_starts(scoring))
    search = search._replace(sign=predictor_sign(scoring.rows))
    for step in starts:
        other = search._replace(max_iterations=min(max_iterations, _TRIAL_ITERATIONS)).newton(step)
        if not other.converged and (not best.converged or other.step.objective < best.step.objective):
            other = search.newton(other.step, other.iterations)
        best = _better(best, other)
        if best.converged and family.is_concave:
            return best
    if not best.converged and family.predictor_edges and starts:
        best = _better(best, search.along_barrier(starts[0]))
    return best


def _better(best: Outcome[ScoringStep], other: Outcome[ScoringStep]) -> Outcome[ScoringStep]:
    """Of two ends as good as each other, the earlier, unless only the later has converged."""
    gain = best.step.objective - other.step.objective
    margin = 1e-7 * abs(best.step.objective)
    return other if gain > margin or (gain > -margin and other.converged and not best.converged) else best


def _other_starts(scoring: Scoring) -> Iterator[ScoringStep]:
    """The null model comes first, so that no fit ends above it."""
    rows = scoring.rows
    is_mean = rows.design.intercept and not rows.design.offsets
    if rows.design.terms and not is_mean and (null := _null_model(scoring)):
        yield null
    yield from filter(None, (scoring.from_mean(), scoring.from_data()))


def _null_model(scoring: Scoring) -> ScoringStep | None:
    coef = np.zeros(scoring.rows.design.width)
    if scoring.rows.design.intercept:
        try:
            coef[0] = maximise(Scoring(scoring.rows.narrowed(()))).step.coef[0]
        except FitError:
            return None
    return scoring.step_at(coef)
