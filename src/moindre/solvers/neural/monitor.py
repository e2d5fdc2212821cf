"""Watches a training run: keeps its history and its best weights, and notices a plateau or divergence."""

import math

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.progress import Progress
from moindre.solvers.neural.objective import Objective, Value

FIGURES = ("loss", "accuracy", "objective", "val_loss", "val_accuracy")
_EXPLOSION = 1e8


class Monitor:
    """The figure watched is the validation loss if `stops_early`, and otherwise the objective."""

    def __init__(self, validation: Objective | None, stops_early: bool, progress: Progress, step: str) -> None:
        """`step` names the step size for an error."""
        self.validation, self.stops_early, self._progress, self._step = validation, stops_early, progress, step
        self.history: list[tuple[float, ...]] = []
        self.best, self.best_at, self.lowest = np.empty(0), 0, math.inf
        self.stale = 0  # records since the last gain that was worth having
        self.tolerance = 1e-3  # as a share of the figure
        self._mark = math.inf

    def record(self, params: Array, value: Value) -> None:
        history = self.history
        if not math.isfinite(value.objective) or (history and value.objective > _EXPLOSION * history[0][2] > 0):
            raise self.diverged(len(history))
        held = (math.nan, math.nan) if self.validation is None else self.validation.at(params, False)[:2]
        watched = held[0] if self.stops_early else value.objective
        if watched <= self.lowest or not history:
            self.best, self.best_at, self.lowest = params.copy(), len(history), watched
        history.append((*value[:3], *held))
        # A loss that falls toward zero gains the same share for ever, so gains are also set against the first.
        if watched + self.tolerance * (watched + 0.01 * history[0][0]) < self._mark:
            self._mark, self.stale = watched, 0
        else:
            self.stale += 1
        self._progress.advance(1)

    def check_descent(self, ceiling: float) -> None:
        """A step that is too large may only thrash, and never overflow."""
        if self.history[-1][2] > ceiling:
            raise self.diverged(next(at for at, figures in enumerate(self.history) if figures[2] > ceiling))

    def diverged(self, iteration: int, advice: str = "Use a smaller one.") -> FitError:
        if not iteration:
            return FitError("The loss overflows before any step. Use smaller units, or let the net standardize.")
        return FitError(f"The fit diverged at iteration {iteration:,}: {self._step} is too large a step. {advice}")
