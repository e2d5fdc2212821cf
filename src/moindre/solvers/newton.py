"""Newton's method on a penalised deviance, with the observed information.

Fisher scoring takes the expected information for the curvature. Under a link that is not canonical, skewed data make
the two differ by orders of magnitude, and scoring then overshoots, crawls, or mistakes a plateau for the optimum. A
search here has converged only where the gradient vanishes, the curvature is positive, and the means have settled.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Extent, Gram
from moindre.design.rows import Rows
from moindre.solvers.reweighting import Outcome, reweight
from moindre.solvers.scoring import smallest_change

# The share by which the last step may still change a mean.
_SETTLED = 1e-3
# Where the curvature is not positive, this much of the expected information keeps its stand-in invertible.
_RIDGE = 1e-3
# The method crawls toward an edge of the predictor's range, so after this many steps a barrier is the quicker.
INTERIOR_ITERATIONS = 15
_BARRIER_FALL = 20.0
# No decrement is below this.
_NEVER = -1e-300


def barriers(deviance: float, nobs: int, least: float) -> list[float]:
    """Falling to `least` of the deviance. Each row on the edge leaves the deviance twice the last above its minimum."""
    falling = [0.1 * deviance / nobs]
    while falling[-1] > least * deviance:
        falling.append(falling[-1] / _BARRIER_FALL)
    return falling


def predictor_sign(rows: Rows) -> float:
    """That of every response, under the inverse link, whose pole a sensible fit does not cross. Otherwise zero."""
    y = rows.census.y
    return float(np.sign(y.low)) if rows.family.link.name == "inverse" and y.low * y.high > 0 else 0.0


class Reparameterisation(NamedTuple):
    """The coefficients of the rows' columns are origin + basis @ those that are solved for."""

    basis: Array
    is_weak: bool  # it takes differences of nearly equal columns, which must be taken row by row
    origin: Array | float = 0.0

    def in_columns(self, coef: Array) -> Array:
        return self.origin + self.basis @ coef  # type: ignore[no-any-return]

    @property
    def extra(self) -> Array | None:
        return self.basis if self.is_weak else None

    def products(self, whole: Array) -> tuple[Array, Array]:
        """X'X and X'y in the new coefficients, from the cross-products of the columns, a target y and `extra`."""
        at = len(self.basis)
        if self.is_weak:
            return whole[at + 1 :, at + 1 :], whole[at, at + 1 :]
        return self.basis.T @ whole[:at, :at] @ self.basis, whole[at, :at] @ self.basis


class NewtonStep(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float
    deviance: float
    score: Array  # the gradient of minus half the deviance
    information: Array  # the observed one, if `is_convex`
    is_convex: bool


class Newton:
    """Minimises deviance + penalty @ coef ** 2. Coefficients that are `held` stay where they start.

    A `barrier` subtracts that multiple of the logarithm of each row's distance from the ends of its predictor's range.
    A `sign` rules out predictors of the other sign.
    """

    def __init__(
        self,
        rows: Rows,
        coordinates: Reparameterisation,
        epsilon: float,
        penalty: Array | None = None,
        held: Array | None = None,
        barrier: float = 0.0,
        sign: float = 0.0,
    ) -> None:
        self.rows = rows
        self.family = rows.family
        self.coordinates = coordinates
        self.epsilon = epsilon
        self.penalty = np.zeros(coordinates.basis.shape[1]) if penalty is None else penalty
        self.held = held
        self.barrier = barrier
        self.sign = sign

    def converge(self, start: Array, max_iterations: int) -> Outcome[NewtonStep] | None:
        """None where the start gives some row an impossible mean."""
        first = self.step_at(start)
        return None if first is None else self.converge_from(first, max_iterations)

    def converge_from(self, first: NewtonStep, max_iterations: int) -> Outcome[NewtonStep]:
        return reweight(self.step_at, first, max_iterations)

    def step_at(self, coef: Array) -> NewtonStep | None:
        raw = self.coordinates.in_columns(coef)
        deviance, score, information = self._canonical(raw) if self._is_canonical else self._observed(raw)
        if not math.isfinite(deviance + information.trace()):
            return None
        if self.held is not None:
            score[self.held] = 0.0
        gradient = score - self.penalty * coef
        move = self._solve(information, gradient)
        is_convex = move is not None
        if move is None and not self._is_canonical:
            information = self._absolute_information(raw)
            move = self._solve(information, gradient)
        if move is None:
            return None
        decrement = float(gradient @ move)
        negligible = self.epsilon * abs(deviance) + smallest_change(self.rows, self.epsilon)
        if not is_convex or (decrement <= negligible and self._still_moves(raw, move)):
            negligible = _NEVER
        return NewtonStep(
            coef=coef,
            objective=deviance + float(self.penalty @ (coef * coef)),
            proposal=coef + move,
            decrement=decrement,
            negligible=negligible,
            deviance=deviance,
            score=score,
            information=information,
            is_convex=is_convex,
        )

    def expected_information(self, step: NewtonStep) -> Array:
        return step.information if self._is_canonical else self._canonical(self.coordinates.in_columns(step.coef))[2]

    @property
    def _is_canonical(self) -> bool:
        return self.family.is_canonical and not self.barrier

    def _solve(self, information: Array, gradient: Array) -> Array | None:
        if not len(gradient):
            return gradient
        _, move, failed = dposv(information + np.diag(self.penalty), gradient, overwrite_a=True)
        return None if failed or not np.isfinite(move).all() else move

    def _products(self, gram: Gram) -> tuple[Array, Array]:
        information, cross = self.coordinates.products(self.rows.matrix(gram))
        if self.held is not None:
            information[self.held] = information[:, self.held] = 0.0
            information[self.held, self.held] = 1.0
        return information, cross

    def _canonical(self, raw: Array) -> tuple[float, Array, Array]:
        """The deviance, the score and the expected information, from one product."""

        def summarise(block: Block) -> tuple[float, Gram]:
            unit, root, pearson = self.family.working(block.y, block.weights, block.linear_predictor(raw))
            return float(unit.sum()), block.gram(pearson, root, self.coordinates.extra)

        deviance, gram = self.rows.reduce(summarise)
        information, score = self._products(gram)
        return deviance, score, information

    def _by_row(self, block: Block, raw: Array) -> tuple[Array, Array, Array, Array]:
        """Each row's deviance, score, observed information and expected information."""
        eta = block.linear_predictor(raw)
        working = self.family.working(block.y, block.weights, eta)
        unit, root, pearson = working
        if self.sign:
            unit[(self.sign * eta <= 0) & (block.row_weights > 0)] = np.nan
        score = root * pearson
        observed = self.family.information(eta, working)
        for edge in self.family.predictor_edges if self.barrier else ():
            gap = np.where(block.row_weights > 0, eta - edge, np.inf)
            unit = unit - 2 * self.barrier * np.log(np.abs(gap), out=np.zeros(len(gap)), where=np.isfinite(gap))
            score = score + self.barrier / gap
            observed = observed + self.barrier / gap / gap
        return unit, score, observed, root * root

    def _observed(self, raw: Array) -> tuple[float, Array, Array]:
        """Cross-products take the roots of their weights, so rows of negative information get their own."""
        extra = self.coordinates.extra

        def summarise(block: Block) -> tuple[float, Array, Gram, Gram | None]:
            unit, score, observed, expected = self._by_row(block, raw)
            pull = block.cross(score)
            negative = None
            # Information that is zero may round to just below it.
            if (is_negative := observed < -1e-12 * expected).any():
                negative = block.only_rows(is_negative).gram(np.zeros(1), np.sqrt(-observed[is_negative]), extra)
            return float(unit.sum()), pull, block.gram(np.zeros(1), np.sqrt(np.maximum(observed, 0.0)), extra), negative

        deviance, pull, positive, negative = self.rows.reduce(summarise)
        if negative is not None:
            positive = Gram(*(None if own is None else own - other for own, other in zip(positive, negative)))  # type: ignore[arg-type]
        return deviance, pull @ self.coordinates.basis, self._products(positive)[0]

    def _absolute_information(self, raw: Array) -> Array:
        """A positive stand-in, under which a step is downhill, and as short as the curvature is sharp."""

        def summarise(block: Block) -> Gram:
            _, _, observed, expected = self._by_row(block, raw)
            return block.gram(np.zeros(1), np.sqrt(np.abs(observed) + _RIDGE * expected), self.coordinates.extra)

        return self._products(self.rows.reduce(summarise))[0]

    def _still_moves(self, raw: Array, move: Array) -> bool:
        """A continuous response may span so many magnitudes that the deviance hides some rows' errors altogether."""
        if self.family.discrete or self.epsilon > 1e-6:
            return False
        raw_move = self.coordinates.basis @ move

        def largest_change(block: Block) -> Extent:
            mu, slope = self.family.link.mean_and_slope(block.linear_predictor(raw))
            changes = np.abs(block.times(raw_move) * (slope / mu))
            return Extent(0.0, changes[block.row_weights > 0].max(initial=0.0))

        return bool(self.rows.reduce(largest_change).high > _SETTLED)
