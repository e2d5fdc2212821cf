"""A family's deviance as a function of one linear predictor, or of one per class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from moindre.core.arrays import Array
from moindre.core.families import Family, weighted_sum


@dataclass(frozen=True)
class Loss:
    """`eta` has an entry per row."""

    family: Family
    n_outputs = 1
    damping = 1.0  # multiplies the Hessian's diagonal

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

    def own_curvature(self, y: Array, weights: Array | None, eta: Array, output: int) -> tuple[Array, Array | None]:
        """The weights for one output alone, and how much of a fall in its score each other output's score gains."""
        return np.square(self.family.working(y, weights, eta).root_weights), None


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

    def own_curvature(self, y: Array, weights: Array | None, eta: Array, output: int) -> tuple[Array, Array | None]:
        others = self.mean(eta)
        own = others[:, output].copy()
        others[:, output] = 0.0
        rest = others.sum(axis=1)
        return own * rest * (1.0 if weights is None else weights), others / rest[:, None]
