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


class Scoring:
    """The first solve decides which columns are aliased. Later ones reuse that, and its remedy for weak columns."""

    def __init__(self, rows: Rows, epsilon: float = EPSILON, kept: Array | None = None) -> None:
        self.rows, self.family, self.epsilon = rows, rows.family, epsilon
        self._floor: float | None = None
        self.forget()
        self._allowed = None if kept is None or kept.all() else kept

    def forget(self) -> None:
        """Lets the next solve be the first."""
        self.first: Solution | None = None
        self._sweep: Sweep | None = None
        self._allowed = None

    def fit(self, start: Array | None = None, max_iterations: int = MAX_ITERATIONS) -> Outcome[ScoringStep]:
        if start is not None:
            step = self.step_at(start)
            if step is None:
                raise FitError("These starting values give some row a mean that the family does not allow.")
            if start[~step.solution.kept].any():
                # An aliased column must end at zero, so take the same predictor from the kept columns.
                step = self.step_at(self._regress(lambda block: block.linear_predictor(start), False)) or step
            return reweight(self.step_at, step, max_iterations)
        return reweight(self.step_at, self._first_step(), max_iterations)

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
        negligible = self.epsilon * abs(deviance) + self._smallest_change() + rounding
        decrement = float(solution.effects @ solution.effects)
        # No residual r moves by more than sqrt(decrement), and on the boundary a row's deviance is at most 2 r ** 2.
        return ScoringStep(coef, deviance, coef + solution.coef, decrement, negligible, solution, least > 8 * decrement)

    def _smallest_change(self) -> float:
        """What a deviance near zero is measured against. It follows the units of the response and of the weights."""
        if self._floor is None:
            census = self.rows.census
            size = np.array([max(abs(census.y.low), abs(census.y.high))])
            if self.family.discrete:
                self._floor = 0.1 * self.epsilon * abs(census.total_y) / max(census.nobs, census.total_weight)
            else:
                self._floor = (
                    _SQUARED_ROUNDING * census.total_weight * float(np.square(size / self.family.deviation(size))[0])
                )
        return self._floor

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

    def _regress(self, eta_of: Callable[[Block], Array], toward_y: bool) -> Array:
        """The coefficients nearest to a linear predictor, or to the working response there."""

        def summarise(block: Block, extra: Array | None) -> Gram:
            eta = eta_of(block)
            _, root, pearson = self.family.working(block.y, block.weights, eta)
            target = root * (eta if block.offset is None else eta - block.offset)
            if block.weights is not None:
                target[block.weights == 0] = 0.0
            return block.gram(target + pearson if toward_y else target, root, extra)

        return self._solve(lambda extra: self._finite(self.rows.reduce(lambda block: summarise(block, extra)))).coef

    def _first_step(self) -> ScoringStep:
        """Starts from the data, as R does. Where that gives an impossible mean, it starts from the mean response."""
        link, family = self.family.link, self.family
        starts: list[tuple[Callable[[Block], Array], bool]] = [
            (lambda block: link.of_mean(family.starting_mean(block.y, block.weights)), True),
            (lambda block: link.of_mean(np.full(len(block), self.rows.census.mean_y)), False),
        ]
        for eta_of, toward_y in starts:
            try:
                if step := self.step_at(self._regress(eta_of, toward_y)):
                    return step
            except _ImpossibleMeanError:
                continue
        raise FitError(
            f"Found no coefficients that give every row a possible {family.name} mean under the {link.name} link. "
            "Give start=, choose another link, or check the units of the response and the offset."
        )
