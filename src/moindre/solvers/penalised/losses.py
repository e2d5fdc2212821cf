"""A family's deviance as a function of one linear predictor, or of one per class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from moindre.core.arrays import Array
from moindre.core.families import Family, weighted_sum

# A row that is predicted very badly has almost no curvature, and would ask for a vast step. `row_hessians` gives it
# enough that it asks to move eta by no more than this.
_LONGEST_PULL = 100.0
_LEAST_CHANCE = 1e-12


@dataclass(frozen=True)
class Loss:
    """`eta` has an entry per row."""

    family: Family
    n_outputs = 1
    damping = 1.0  # multiplies the Hessian's diagonal

    @property
    def is_quadratic(self) -> bool:
        return self.n_outputs == 1 and self.family.base_name == "gaussian"

    def mean(self, eta: Array) -> Array:
        return self.family.link.mean(eta)

    def observed(self, y: Array) -> Array:
        """The response, with a column per output."""
        return y[:, None]

    def starting_intercepts(self, mean_y: Array, mean_offset: Array) -> Array:
        level = self.family.link.of_mean(mean_y) if self.n_outputs == 1 else 0.0
        return np.nan_to_num(level - mean_offset, posinf=0.0, neginf=0.0)

    def score(self, y: Array, weights: Array | None, eta: Array) -> tuple[float, Array]:
        """The deviance, and the negative derivative of half of it by eta."""
        unit, root, pearson = self.family.working(y, None, eta)
        deviance = weighted_sum(unit, weights)
        if weights is None or math.isfinite(deviance):
            return deviance, root * pearson if weights is None else root * pearson * weights
        # The slower way, in case only rows of no weight have overflowed.
        unit, root, pearson = self.family.working(y, weights, eta)
        return float(unit.sum()), root * pearson

    def curvatures(self, y: Array, weights: Array | None, eta: Array) -> Iterator[Array]:
        """The root weights of each Gram matrix that `hessian` needs."""
        yield self.family.working(y, weights, eta).root_weights

    def hessian(self, grams: list[Array], outputs: Array, columns: Array) -> Array:
        """Of the variables that have these outputs, and these positions among the Gram matrices' columns."""
        return grams[0]

    def row_hessians(self, y: Array, weights: Array, eta: Array) -> tuple[Array, Array]:
        """Two arrays of shape (outputs, rows), a and p: a row's Hessian is diag(a) - a p'. One output has no p."""
        if not self.is_quadratic:
            _, root, pearson = self.family.working(y, weights, eta)
            weights = root * np.maximum(root, np.abs(pearson) / _LONGEST_PULL)
        return weights[None], np.empty((0, len(y)))


@dataclass(frozen=True)
class MultinomialLoss(Loss):
    """`y` holds each row's class, and the last axis of `eta` the classes.

    A row's Hessian in eta is the sum over pairs of classes of p[k] p[l] (e[k] - e[l]) (e[k] - e[l])'.
    """

    n_outputs: int
    # Moving every class alike changes nothing, so rounding could otherwise make the Hessian indefinite.
    damping = 1 + 1e-10

    def mean(self, eta: Array) -> Array:
        # With the classes first, each reduction runs over long rows.
        odds: Array = eta.T.copy()
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, -300.0, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return odds.T

    def observed(self, y: Array) -> Array:
        indicators: Array = 1.0 * (y[:, None] == np.arange(self.n_outputs))
        return indicators

    def score(self, y: Array, weights: Array | None, eta: Array) -> tuple[float, Array]:
        score, own = -self.mean(eta), (np.arange(len(y)), y.astype(np.intp))
        chances, score[own] = -score[own], 0.0
        score[own] = -score.sum(axis=1)  # one less the chance would lose its digits
        return -2 * weighted_sum(np.log(chances), weights), score if weights is None else score * weights[:, None]

    def curvatures(self, y: Array, weights: Array | None, eta: Array) -> Iterator[Array]:
        roots = np.sqrt(self.mean(eta)).T
        for first, second in combinations(roots if weights is None else roots * weights**0.25, 2):
            yield first * second

    def hessian(self, grams: list[Array], outputs: Array, columns: Array) -> Array:
        hessian = np.zeros((len(outputs), len(outputs)))
        ends = np.searchsorted(outputs, np.arange(self.n_outputs + 1))
        spans = [slice(ends[output], ends[output + 1]) for output in range(self.n_outputs)]
        for gram, pair in zip(grams, combinations(spans, 2)):
            for rows in pair:
                taken = gram[columns[rows]]
                for others in pair:
                    hessian[rows, others] += taken[:, columns[others]] * (1 if rows is others else -1)
        hessian.flat[:: len(hessian) + 1] *= self.damping
        return hessian

    def row_hessians(self, y: Array, weights: Array, eta: Array) -> tuple[Array, Array]:
        chances, own = self.mean(eta).T + _LEAST_CHANCE, (y.astype(np.intp), np.arange(len(y)))
        chances[own] = np.maximum(chances[own], 1 / _LONGEST_PULL)
        chances /= chances.sum(axis=0)
        return chances * weights, chances
