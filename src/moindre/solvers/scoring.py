"""Fisher scoring for a generalised linear model: one fused pass over the rows per iteration."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError
from moindre.core.summaries import Extent, Gram
from moindre.design.rows import Rows
from moindre.solvers.least_squares import Solution, Sweep, solve
from moindre.solvers.reweighting import Outcome, reweight

EPSILON = 1e-11
MAX_ITERATIONS = 200
_SQUARED_ROUNDING = 1e-29


class ScoringStep(NamedTuple):
    coef: Array
    objective: float  # the deviance
    proposal: Array
    decrement: float
    negligible: float
    solution: Solution  # of the Pearson residuals on the weighted columns
    rules_out_separation: bool


class _ImpossibleMeanError(Exception):
    pass


def smallest_change(rows: Rows, epsilon: float) -> float:
    """What a deviance near zero is measured against. It follows the units of the response and of the weights."""
    census = rows.census
    if rows.family.discrete:
        return 0.1 * epsilon * abs(census.total_y) / max(census.nobs, census.total_weight)
    size = np.array([max(abs(census.y.low), abs(census.y.high))])
    return _SQUARED_ROUNDING * census.total_weight * float(np.square(size / rows.family.deviation(size))[0])


class Scoring:
    """The first solve decides which columns are aliased. Later ones reuse that, and its remedy for weak columns."""

    def __init__(self, rows: Rows, epsilon: float = EPSILON, kept: Array | None = None) -> None:
        self.rows, self.family, self.epsilon = rows, rows.family, epsilon
        self.forget()
        self._allowed = None if kept is None or kept.all() else kept

    def forget(self) -> None:
        """Lets the next solve be the first."""
        self.first: Solution | None = None
        self._sweep: Sweep | None = None
        self._allowed = None

    def fit(self, start: Array | None = None, max_iterations: int = MAX_ITERATIONS) -> Outcome[ScoringStep]:
        """From the data, as R does. Where that gives an impossible mean, it starts from the mean response."""
        # Even with a start, these decide which columns are aliased: at a wild one, most rows have next to no weight.
        step = self.from_data() or self.from_mean()
        if start is not None:
            step = self._from_start(start) or step
        if step is None:
            raise FitError(
                f"Found no coefficients that give every row a possible {self.family.name} mean under the "
                f"{self.family.link.name} link. Give start=, choose another link, or check the units of the response "
                "and the offset."
            )
        return reweight(self.step_at, step, max_iterations)

    def from_data(self) -> ScoringStep | None:
        family = self.family
        return self._near(lambda block: family.link.of_mean(family.starting_mean(block.y, block.weights)), True)

    def from_mean(self) -> ScoringStep | None:
        level = self.family.link.of_mean(np.array([self.rows.census.mean_y]))
        step = self._near(lambda block: level + np.zeros(len(block)), False)
        if step is None and self.rows.design.offsets and self.family.predictor_edges:
            # No constant undoes the offset, so let it lead from the mean away from the edge.
            offsets = self.rows.reduce(lambda block: Extent.of(block.offset))
            nearest = offsets.low if level[0] > 0 else offsets.high
            step = self._near(lambda block: level + block.offset - nearest, False)
        return step

    def _from_start(self, start: Array) -> ScoringStep | None:
        """None if the start is so wild that the weights there vanish."""
        step = self.step_at(start)
        if step is None:
            raise FitError("These starting values give some row a mean that the family does not allow.")
        if self.first is not None and step.solution.rank < self.first.rank:
            return None
        if start[~step.solution.kept].any():
            # An aliased column must end at zero, so take the same predictor from the kept columns.
            return self._near(lambda block: block.linear_predictor(start), False)
        return step

    def step_at(self, coef: Array) -> ScoringStep | None:
        deviance = least = math.nan

        def cross_products(extra: Array | None) -> Array:
            nonlocal deviance, least

            def summarise(block: Block) -> tuple[float, Extent, Gram]:
                unit, root, pearson = self.family.working(block.y, block.weights, block.linear_predictor(coef))
                return float(unit.sum()), Extent(unit.min(initial=math.inf), 0.0), block.gram(pearson, root, extra)

            deviance, extent, gram = self.rows.reduce(summarise)
            least = extent.low
            return self._finite(gram, deviance)

        try:
            solution = self._solve(cross_products)
        except _ImpossibleMeanError:
            return None
        rounding = _SQUARED_ROUNDING * float(solution.squares @ (coef * coef))
        negligible = self.epsilon * abs(deviance) + smallest_change(self.rows, self.epsilon) + rounding
        decrement = float(solution.effects @ solution.effects)
        # No residual r moves by more than sqrt(decrement), and on the boundary a row's deviance is at most 2 r ** 2.
        return ScoringStep(coef, deviance, coef + solution.coef, decrement, negligible, solution, least > 8 * decrement)

    def _finite(self, gram: Gram, deviance: float = 0.0) -> Array:
        if not math.isfinite(deviance + gram.dense.trace()):
            raise _ImpossibleMeanError
        return self.rows.matrix(gram)

    def _solve(self, cross_products: Callable[[Array | None], Array]) -> Solution:
        rows = self.rows
        solution = solve(
            cross_products, rows.standardisation.shift, lambda: rows.census.nobs, self._allowed, self._sweep
        )
        self._sweep = solution.sweep
        if self.first is None:
            self.first = solution
            self._allowed = None if solution.rank == len(solution.kept) else solution.kept
        return solution

    def _near(self, eta_of: Callable[[Block], Array], toward_y: bool) -> ScoringStep | None:
        """At the coefficients nearest to a linear predictor, or to the working response there."""

        def summarise(block: Block, extra: Array | None) -> Gram:
            eta = eta_of(block)
            _, root, pearson = self.family.working(block.y, block.weights, eta)
            target = root * (eta if block.offset is None else eta - block.offset)
            if block.weights is not None:
                target[block.weights == 0] = 0.0
            return block.gram(target + pearson if toward_y else target, root, extra)

        try:
            solution = self._solve(lambda extra: self._finite(self.rows.reduce(lambda block: summarise(block, extra))))
        except _ImpossibleMeanError:
            return None
        return self.step_at(solution.coef)
