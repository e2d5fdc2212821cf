"""The linear model: one pass for the cross-products, and one for the residuals, which also refines the solution."""

from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Gram
from moindre.design.rows import Rows
from moindre.solvers.least_squares import MAX_LOSS, Solution, solve
from moindre.solvers.precise import precise_residuals
from moindre.solvers.target import Target


class LinearSolution(NamedTuple):
    """Of the problem's target."""

    solution: Solution
    rss: float
    log_weights: float = 0.0  # summed
    residuals: Array = np.empty(0)  # weighted, in no order; NaN stands for the rows that do not count


def _log_weights(block: Block) -> float:
    return 0.0 if block.weights is None else float(np.log(block.weights[block.weights > 0]).sum())


def _rss_from_gram(solution: Solution) -> float | None:
    """Unless too many of its digits cancel."""
    total = solution.gram[-1, -1]
    rss = float(total - solution.effects @ solution.effects)
    is_sound = solution.sweep is None and rss * MAX_LOSS > total + solution.squares @ np.square(solution.coef)
    return rss if is_sound else None


class LinearProblem:
    """Keeps the cross-products, so that a model of fewer columns usually needs no pass over the rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.target = Target.choose(rows.glimpse, rows.design.intercept)
        self._gram: Array | None = None

    def _cross_products(self, extra: Array | None) -> Array:
        if extra is None and self._gram is not None:
            return self._gram
        target, is_only_pass = self.target, self.rows.source.is_streamed

        def summarise(block: Block) -> tuple[float, Gram]:
            return _log_weights(block) if is_only_pass else 0.0, target.gram(block, extra)

        self._log_weights, parts = self.rows.reduce(summarise)
        gram = self.rows.matrix(parts)
        if extra is None:
            self._gram = gram
        return gram

    def fit(self) -> LinearSolution:
        """A stream is read only once, unless that leaves too few digits."""
        if self.rows.source.is_streamed:
            return self.fit_columns(None)._replace(log_weights=self._log_weights)
        return self._refined(self._solve(None), keep_residuals=True)

    def fit_columns(self, allowed: Array | None) -> LinearSolution:
        solution = self._solve(allowed)
        rss = _rss_from_gram(solution)
        return self._refined(solution, keep_residuals=False) if rss is None else LinearSolution(solution, rss)

    def _solve(self, allowed: Array | None) -> Solution:
        rows = self.rows
        return solve(self._cross_products, rows.standardisation.shift, lambda: rows.census.nobs, allowed)

    def _has_digits_to_spare(self, solution: Solution) -> bool:
        """Whether residuals may be taken from the columns where they lie, unshifted."""
        rows = self.rows
        if rows.source.is_single_chunk or rows.census.n_complete < rows.source.n_rows:
            return False
        is_near = np.square(rows.standardisation.shift) * solution.gram[0, 0] <= MAX_LOSS * solution.squares
        return bool(is_near.all()) and _rss_from_gram(solution) is not None

    def _refined(self, solution: Solution, keep_residuals: bool) -> LinearSolution:
        """One step of iterative refinement (Bjorck, 1996, section 6.6.5)."""
        # Each chunk fills its own part of one array: joining pieces afterwards would double the memory.
        store = np.full(self.rows.source.n_rows if keep_residuals else 0, np.nan)

        def summarise(block: Any) -> tuple[Array, float, float]:
            target, weights = self.target.of(block), block.weights
            if solution.sweep is None:
                residuals = target - block.times(solution.coef)
                score = block.cross(residuals if weights is None else residuals * weights)
            else:
                residuals, score = precise_residuals(block, target, solution.coef, np.sqrt(solution.gram.diagonal()))
            if weights is not None:
                residuals = (residuals * np.sqrt(weights))[weights > 0]
            if keep_residuals:
                store[block.start : block.start + len(residuals)] = residuals
            return score, float(residuals @ residuals), _log_weights(block)

        found = self.rows.reduce_roughly(summarise) if self._has_digits_to_spare(solution) else None
        score, rss, log_weights = found or self.rows.reduce(summarise)
        correction = (score if score.ndim == 1 else score.sum(axis=0)) @ solution.root
        refined = solution._replace(
            coef=solution.coef + solution.root @ correction, effects=solution.effects + correction
        )
        rss = max(rss - float(correction @ correction), 0.0) if solution.rank < self.rows.census.nobs else 0.0
        return LinearSolution(refined, rss, log_weights, store)
