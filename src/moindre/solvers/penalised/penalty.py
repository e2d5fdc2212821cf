"""The penalty and bounds of each variable, and the pieces that a path is made of.

A variable is a column's coefficient; with several classes, the columns repeat for each class in turn. The objective
is half the mean deviance + lambda * sum(l1 |b| + l2 b^2 / 2). Columns keep their units, and the penalty carries their
deviations, so that folds share one copy of the data though each standardises on its own rows.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from moindre.core.arrays import Array


class Penalty(NamedTuple):
    """An entry per variable. One that must stay at zero has both bounds there."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array

    @property
    def is_movable(self) -> Array:
        return self.lower < self.upper

    def of(self, variables: Array) -> "Penalty":
        return Penalty(*(part[variables] for part in self))

    def holding(self, is_free: Array) -> "Penalty":
        """Every other variable is held at zero."""
        return self._replace(lower=np.where(is_free, self.lower, 0.0), upper=np.where(is_free, self.upper, 0.0))

    def values(self, coef: Array) -> Array:
        size = np.abs(coef)
        values: Array = size * (self.l1 + 0.5 * self.l2 * size)
        return values

    def entry_scales(self) -> tuple[Array, Array]:
        """max(g * first, g * second) is the lambda below which a variable at zero, of negative gradient g, moves."""
        per_unit = 1 / np.maximum(self.l1, 1e-300)
        return per_unit * (self.upper > 0), -per_unit * (self.lower < 0)


class Piece(NamedTuple):
    """The solutions at some consecutive lambdas."""

    variables: Array
    coefs: Array  # (lambdas, variables); all others are zero
    deviances: Array  # per unit of weight
    converged: Array


class PathSolver(Protocol):
    def rest(self, is_free: Array) -> tuple[Array, float]:
        """Fits these variables alone, unpenalised, as the start. Gives the negative gradient and the deviance."""

    def pieces(self, lambdas: Array) -> Iterator[Piece]: ...
