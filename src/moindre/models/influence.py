"""Residuals, leverage and robust covariance: what linear and generalised linear fits compute row by row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError, check_choice
from moindre.core.families import GAUSSIAN
from moindre.core.summaries import Gram
from moindre.design.rows import Rows
from moindre.solvers.least_squares import Solution

RESIDUAL_TYPES = ("deviance", "pearson", "working", "response")
# The power of 1 / (1 - leverage) that multiplies each residual (MacKinnon and White, 1985).
ROBUST_TYPES = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_FULL_LEVERAGE = 1 - 1e-11


class Influence(NamedTuple):
    """An entry per row used."""

    weights: Array
    eta: Array
    fitted: Array
    resid: Array
    pearson: Array
    hat: Array
    cooksd: Array
    std_pearson: Array
    std_deviance: Array


@dataclass(frozen=True)
class FittedRows:
    rows: Rows
    coef: Array  # of the standardised columns
    solution: Solution  # at the final weights
    effective_rank: float | None = None  # where a penalty makes it less than the solution's

    @property
    def rank(self) -> float:
        return self.solution.rank if self.effective_rank is None else self.effective_rank

    def fitted(self) -> Array:
        return self.rows.collect(lambda block: self.rows.family.link.mean(block.linear_predictor(self.coef)))

    def residuals(self, kind: str) -> Array:
        check_choice("type", kind, RESIDUAL_TYPES)
        return self.rows.collect(lambda block: self._residuals(block, block.linear_predictor(self.coef), kind))

    def _residuals(self, block: Block, eta: Array, kind: str) -> Array:
        family = self.rows.family
        if kind in ("response", "working"):
            mu, slope = family.link.mean_and_slope(eta)
            return block.y - mu if kind == "response" else (block.y - mu) / slope
        unit, _, pearson = family.working(block.y, block.weights, eta)
        return pearson if kind == "pearson" or family == GAUSSIAN else np.copysign(np.sqrt(np.abs(unit)), pearson)

    def _leverage(self, block: Block, root_weights: Array) -> Array:
        hat = np.square(root_weights) * block.squared_norms(self.solution.root)
        return np.where(hat > _FULL_LEVERAGE, 1.0, hat)

    def influence(self, sigma: float) -> Influence:
        """Standardised values are NaN for a row that has no weight, or that a coefficient fits exactly."""

        def of_block(block: Block) -> Array:
            eta = block.linear_predictor(self.coef)
            _, root, pearson = self.rows.family.working(block.y, block.weights, eta)
            mu, hat = self.rows.family.link.mean(eta), self._leverage(block, root)
            weights = block.row_weights
            spread = np.where((hat < 1) & (weights > 0) & (sigma > 0), sigma * np.sqrt(1 - hat), np.nan)
            cooksd = np.square(pearson / spread) * hat / ((1 - hat) * self.rank)
            deviance = self._residuals(block, eta, "deviance")
            return np.array(
                [weights, eta, mu, block.y - mu, pearson, hat, cooksd, pearson / spread, deviance / spread]
            ).T

        return Influence(*self.rows.collect(of_block).T)

    def robust_root(self, kind: str, unit: float) -> Array:
        """A matrix R for which R R' is the sandwich covariance, divided by `unit` squared."""
        rows, root, power = self.rows, self.solution.root, ROBUST_TYPES[kind]
        # With weak columns, only products taken in the orthonormal basis keep their digits.
        extra = None if self.solution.sweep is None else root

        def summarise(block: Block) -> Gram:
            _, root_weights, pearson = rows.family.working(block.y, block.weights, block.linear_predictor(self.coef))
            scores = root_weights * (pearson / unit)
            if power:
                hat = self._leverage(block, root_weights)
                if (hat == 1).any():
                    row = rows.source.row_name(block.positions[hat.argmax()])
                    raise FitError(f"{kind} is undefined, because {row} has leverage 1. Use HC0 or HC1.")
                scores /= (1 - hat) ** power
            return block.gram(np.zeros(len(block)), scores, extra)

        with np.errstate(all="ignore"):
            gram, width = rows.matrix(rows.reduce(summarise)), len(root)
        meat = root.T @ gram[:width, :width] @ root if extra is None else gram[width + 1 :, width + 1 :]
        if kind == "HC1":
            meat = meat * (rows.census.nobs / (rows.census.nobs - self.solution.rank))
        values, vectors = np.linalg.eigh(meat)
        robust: Array = root @ (vectors * np.sqrt(np.maximum(values, 0.0)))
        return robust
