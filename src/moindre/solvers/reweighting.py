"""The one reweighting loop. A model supplies the step; the loop halves steps that fail, and decides when to stop."""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

from moindre.core.arrays import Array

_MAX_HALVINGS = 40
# A change in the objective below this share of it may be rounding alone.
_ROUNDING = 1e-7


class Step(Protocol):
    """The objective at `coef`, and the minimum of its quadratic model there."""

    @property
    def coef(self) -> Array: ...
    @property
    def objective(self) -> float: ...
    @property
    def proposal(self) -> Array: ...
    @property
    def decrement(self) -> float:
        """How far the model says that the objective will fall."""

    @property
    def negligible(self) -> float:
        """A decrement that means convergence."""


AnyStep = TypeVar("AnyStep", bound=Step)


class Outcome(NamedTuple, Generic[AnyStep]):
    step: AnyStep
    iterations: int
    converged: bool


def reweight(step_at: Callable[[Array], AnyStep | None], step: AnyStep, max_iterations: int) -> Outcome[AnyStep]:
    """`step_at` gives None where the coefficients make some mean impossible."""
    for iteration in range(1, max_iterations + 1):
        if step.decrement <= step.negligible:
            return Outcome(step, iteration, True)
        following = _improve(step_at, step) if iteration < max_iterations else None
        if following is None:
            return Outcome(step, iteration, False)
        step = following
    return Outcome(step, 0, False)


def _improve(step_at: Callable[[Array], AnyStep | None], step: AnyStep) -> AnyStep | None:
    coef = step.proposal
    for _ in range(_MAX_HALVINGS):
        trial = step_at(coef)
        if trial is not None:
            rise = trial.objective - step.objective
            # Where rounding hides the change in the objective, the decrement still shows progress.
            is_hidden = abs(rise) <= _ROUNDING * abs(step.objective) + step.negligible
            if rise < 0 or (is_hidden and trial.decrement < step.decrement):
                return trial
        coef = (coef + step.coef) / 2
    return None
