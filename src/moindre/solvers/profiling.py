"""The ends of a profile-likelihood interval, found directly (after Venzon and Moolgavkar, 1988).

An end is the extreme of a'b over the coefficients b whose deviance is `target`. Each iteration moves to the extreme
of the quadratic model at the current point, which is Newton's method on that problem.
"""

import math

from moindre.core.arrays import Array
from moindre.solvers.scoring import Scoring, ScoringStep

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 30
_TOLERANCE = 1e-7  # in standard errors


def profile_limit(scoring: Scoring, best: ScoringStep, direction: Array, rise: float) -> float:
    """The greatest `direction` @ coef at which the deviance is `rise` above its minimum, or NaN if none is found."""
    target, step = best.objective - best.decrement + rise, best
    for _ in range(_MAX_ITERATIONS):
        along = direction @ step.solution.root
        spread = math.sqrt(along @ along)
        room = max(target - step.objective + step.decrement, 0.0)
        if not spread:
            break
        reach = along * (math.sqrt(room) / spread)
        move = step.solution.coef + step.solution.root @ reach
        length = math.dist(step.solution.effects, -reach)
        if length * length <= _TOLERANCE**2 * rise + step.negligible:
            return float(direction @ (step.coef + move))
        following = _toward(scoring, step, move, direction * (2 * math.sqrt(max(room, rise / 100)) / spread))
        if following is None:
            break
        step = following
    return math.nan


def _toward(scoring: Scoring, step: ScoringStep, move: Array, multiplier: Array) -> ScoringStep | None:
    """Halves the move until it does not raise the Lagrangian, deviance - multiplier @ coef."""
    for _ in range(_MAX_HALVINGS):
        trial = scoring.step_at(step.coef + move)
        if trial and trial.objective - step.objective - multiplier @ move <= step.negligible:
            return trial
        move = move / 2
    return None
