"""Projection pursuit: grows terms on the residuals, backfits them, and drops the least important (Friedman, 1984)."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyev

from moindre.core.arrays import Array, spread_positions
from moindre.core.progress import Progress
from moindre.core.summaries import Extent
from moindre.solvers.ridge_functions import SMOOTHERS, RidgeFunction, Term, with_leeway, within

_MAX_STEPS, _MAX_CYCLES = 20, 40
_TRIAL_ROWS = 4_000
# A call to the smoother cannot be interrupted, so its steps take about this many rows x columns ** 2.
_WORK_PER_CALL = 10_000_000_000
_SMOOTHING_COLUMNS = 12  # what smoothing costs, as if it were more columns


class Stage(NamedTuple):
    """A model of some number of terms, the most important first. It predicts functions(directions @ z)' @ loadings."""

    directions: Array  # (terms, columns)
    functions: tuple[RidgeFunction, ...]
    loadings: Array  # (terms, responses)
    spreads: Array  # each function's deviation over the rows
    bounds: Extent | None = None  # of each response's predictions; a model file of version 1 has none

    def unbounded_terms(self, projections: Array) -> Array:
        """(terms, rows), from the same."""
        return np.array([function.unbounded(t) for function, t in zip(self.functions, projections)])

    def bounded_sum(self, terms: Array) -> Array:
        """(rows, responses)."""
        bounded = np.array([within(function.bounds, values) for function, values in zip(self.functions, terms)])
        return within(self.bounds, bounded.T @ self.loadings)

    def predict(self, projections: Array) -> Array:
        return self.bounded_sum(self.unbounded_terms(projections))


class Pursuit:
    """`z` is (columns, rows) and whitened, `y` is (responses, rows) and standardised, and `weights` sum to one."""

    def __init__(self, z: Array, y: Array, weights: Array, smoother: str, progress: Progress) -> None:
        self.z, self.y, self.weights, self.progress = z, y, weights, progress
        self.residuals = y.copy()
        self.smoother = SMOOTHERS[smoother](z, weights)
        # Starting directions are compared on a sample.
        self._sample = spread_positions(len(weights), len(weights) // math.ceil(len(weights) / _TRIAL_ROWS))
        own = weights[self._sample]
        self._trials = SMOOTHERS[smoother](np.ascontiguousarray(z[:, self._sample]), own / own.sum())
        self.terms: list[Term] = []
        self.loadings: list[Array] = []
        self.early_errors: dict[int, float] = {}
        # A gain is worth pursuing while it is more than a fraction of what one more parameter gains by chance.
        self._tolerance = min(max(0.5 * len(z) / len(weights), 2e-4), 5e-3)

    @property
    def error(self) -> float:
        return float((np.square(self.residuals) @ self.weights).sum())

    def stages(self, fewest: int, most: int) -> Iterator[tuple[int, float]]:
        """Stops at each number of terms, from the most down, and gives it with the mean squared error.

        The errors of smaller models, as they were on the way up, are left in `early_errors`.
        """
        for _ in range(most):
            self._add()
            self._backfit(rough=len(self.terms) < most)
            self.early_errors[len(self.terms)] = self.error
            self.progress.advance(1)
        while True:
            yield len(self.terms), self.error
            if len(self.terms) == fewest:
                return
            weakest = int(self._spreads().argmin())
            self.residuals += self.loadings.pop(weakest)[:, None] * self.terms.pop(weakest).values
            self._backfit(rough=False)
            self.progress.advance(1)

    def stage(self) -> Stage:
        spreads = self._spreads()
        order = np.argsort(-spreads).tolist()
        terms = [self.terms[at] for at in order]
        directions, loadings = np.array([term.direction for term in terms]), np.array(self.loadings)[order]
        return Stage(directions, tuple(map(self.smoother.function, terms)), loadings, spreads[order], self._bounds())

    def _bounds(self) -> Extent:
        """A little beyond the responses, or as far as the fitted values go.

        Bounded terms are not enough: two that cancel on the training rows need not cancel elsewhere.
        """
        fitted = self.y - self.residuals
        return with_leeway(self.y) + Extent(fitted.min(axis=1), fitted.max(axis=1))

    def _spreads(self) -> Array:
        return np.sqrt([np.square(term.values) @ self.weights for term in self.terms])

    def _add(self) -> None:
        """Starts from the best of the least-squares direction, which sees trends, and the principal Hessian
        directions (Li, 1992), which see curves that have none."""
        loading = dsyev(self.residuals * self.weights @ self.residuals.T)[1][:, -1]
        target = loading @ self.residuals
        weighted = target * self.weights
        slopes = self.z @ weighted
        bends = dsyev(self.z * (weighted - (slopes @ self.z) * self.weights) @ self.z.T)[1]
        starts = [slopes + 1e-12 * bends[:, 0], bends[:, 0], bends[:, -1]][: 3 if len(slopes) > 1 else 1]
        sample = target[self._sample]
        best = min(
            (self._trials.fit(sample, start, None, 2, self._tolerance) for start in starts), key=lambda term: term.error
        )
        term = self._refined(target, best.direction)
        self.terms.append(term)
        self.loadings.append(loading)
        self.residuals -= loading[:, None] * term.values

    def _refined(self, target: Array, direction: Array) -> Term:
        work_per_step = len(target) * (len(self.z) + _SMOOTHING_COLUMNS) ** 2
        steps = min(max(_WORK_PER_CALL // work_per_step, 1), _MAX_STEPS)
        term = self.smoother.fit(target, direction, None, steps, self._tolerance)
        for _ in range(steps, _MAX_STEPS, steps):
            self.progress.advance(0)
            before = term.error
            term = self.smoother.fit(target, term.direction, term.state, steps, self._tolerance)
            if before - term.error <= self._tolerance * term.error:
                break
        return term

    def _backfit(self, rough: bool) -> None:
        error, has_one_response = self.error, len(self.residuals) == 1
        for _ in range(_MAX_CYCLES):
            for at, (term, loading) in enumerate(zip(self.terms, self.loadings)):
                self.progress.advance(0)
                self.residuals += loading[:, None] * term.values
                if not has_one_response and (pull := self.residuals @ (self.weights * term.values)).any():
                    loading = self.loadings[at] = pull / np.linalg.norm(pull)
                term = self.terms[at] = self.smoother.fit(loading @ self.residuals, term.direction, term.state, 1, 0.0)
                self.residuals -= loading[:, None] * term.values
            before, error = error, self.error
            if before - error <= self._tolerance * len(self.terms) * (10 if rough else 1) * error + 1e-12:
                return
