"""An additive model's coefficients at given smoothing parameters, for any family but the linear Gaussian."""

from functools import cached_property

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError
from moindre.core.summaries import Gram
from moindre.design.rows import Rows
from moindre.solvers.newton import INTERIOR_ITERATIONS, Newton, NewtonStep, Reparameterisation, barriers, predictor_sign
from moindre.solvers.reweighting import Outcome
from moindre.solvers.separation import Escape, find_escape, has_running_rows
from moindre.solvers.smoothness import Model, inverse_root

_MAX_ITERATIONS = 200
# Shares of the deviance: for the start, for the first round, and for the others.
_LOOSE, ROUGH, EPSILON = 1e-2, 1e-5, 1e-10
_LEAST_BARRIER = 1e-9
_CERTAIN = 1e-7  # a row's deviance


class PenalisedIRLS:
    """`penalties` is (parameters, coefficients), and `rho` the logarithms of the parameters.

    Under separation, some of the `coordinates` are the directions of the `escape`. Those are held far out, where the
    separated rows no longer count, and the rest is fitted as usual.
    """

    def __init__(
        self, rows: Rows, coordinates: Reparameterisation, penalties: Array, escape: Escape | None = None
    ) -> None:
        self.rows = rows
        self.family = rows.family
        self.coordinates = coordinates
        self.penalties = penalties
        self.escape = escape
        self._sign = predictor_sign(rows)

    def newton(self, rho: Array, epsilon: float = EPSILON, barrier: float = 0.0) -> Newton:
        held = None if self.escape is None else self.escape.pivots
        return Newton(self.rows, self.coordinates, epsilon, np.exp(rho) @ self.penalties, held, barrier, self._sign)

    def first_step(self, start: Model, rho: Array) -> NewtonStep:
        """From the working problem at the family's starting means, loosely.

        A constant is tried too if that fails, or if the likelihood may have several maxima.
        """
        newton = self.newton(rho, _LOOSE if self.family.is_concave else ROUGH)
        best = None
        if found := inverse_root(start.gram, newton.penalty):
            best = newton.converge(found[0] @ (start.cross @ found[0]), _MAX_ITERATIONS)
        if not (best and best.converged and self.family.is_concave) and self._constant is not None:
            other = newton.converge(self._constant.coef, _MAX_ITERATIONS)
            if other and (best is None or other.step.objective < best.step.objective):
                best = other
        if best is None:
            raise FitError(
                f"Found no coefficients that give every row a possible mean under the {self.family.link.name} link."
            )
        if self.family.is_bounded and not best.converged:
            best = self._along_barrier(best.step, rho, ROUGH) or best
        return best.step

    def converge(
        self, guess: Array, last: NewtonStep, rho: Array, epsilon: float = EPSILON
    ) -> Outcome[NewtonStep] | None:
        """From the guess, unless the last coefficients or a constant are better."""
        newton = self.newton(rho, epsilon)

        def objective(step: NewtonStep) -> float:
            return step.deviance + float(newton.penalty @ np.square(step.coef))

        known = last if self.family.is_concave or self._constant is None else min(last, self._constant, key=objective)
        step = newton.step_at(guess)
        if step is None or step.objective > objective(known) * (1 + 1e-7):
            step = newton.step_at(known.coef)
        limit = INTERIOR_ITERATIONS if self.family.is_bounded else _MAX_ITERATIONS
        outcome = step and newton.converge_from(step, limit)
        if self.family.is_bounded and not (outcome and outcome.converged):
            return self._along_barrier(last, rho, epsilon) or outcome
        return outcome

    def without_separated_rows(self, step: NewtonStep, rho: Array) -> tuple["PenalisedIRLS", Array] | None:
        """If unpenalised coefficients run away from this step: the solver of the rest, and a start for it."""
        basis = self.coordinates.basis
        if not has_running_rows(self.rows, basis @ step.coef, basis @ (step.proposal - step.coef)):
            return None
        newton = self.newton(rho, EPSILON / 10)
        far = newton.converge(step.coef, _MAX_ITERATIONS)
        escape = far and find_escape(self.rows, far.step, newton.penalty == 0, basis)
        if far is None or escape is None:
            return None
        distances = far.step.coef[escape.pivots]
        # Held coefficients are made about one: the square of a huge one would swamp the deviance in a round's model.
        lengths = np.maximum(np.abs(distances), 1.0)
        turned = basis.copy()
        turned[:, escape.pivots] = basis @ escape.directions * lengths
        coef = far.step.coef - escape.directions @ distances
        coef[escape.pivots] = distances / lengths
        return PenalisedIRLS(self.rows, self.coordinates._replace(basis=turned), self.penalties, escape), coef

    def count_certain(self, step: NewtonStep) -> int:
        """How many rows on the boundary of the response's range are predicted as good as exactly."""
        raw = self.coordinates.in_columns(step.coef)

        def count(block: Block) -> int:
            unit = self.family.working(block.y, None, block.linear_predictor(raw)).unit_deviance
            return int(np.count_nonzero((unit < _CERTAIN) & self.family.at_boundary(block.y) & (block.row_weights > 0)))

        return self.rows.reduce(count) if self.family.discrete else 0

    def _along_barrier(self, last: NewtonStep, rho: Array, epsilon: float) -> Outcome[NewtonStep] | None:
        """For a minimum on the edge of the means' range. It starts a little way inside."""
        outcome = None
        coef = 0.9 * last.coef + 0.1 * (self._constant or last).coef
        for barrier in barriers(last.deviance, self.rows.census.nobs, max(epsilon / 100, _LEAST_BARRIER)):
            if (found := self.newton(rho, epsilon, barrier).converge(coef, 2 * INTERIOR_ITERATIONS)) is None:
                break
            outcome, coef = found, found.step.coef
        return outcome

    @cached_property
    def _constant(self) -> NewtonStep | None:
        """At the unpenalised coefficients nearest to the mean response. None where some must stay far out."""
        if self.escape is not None:
            return None
        level = self.family.link.of_mean(np.array([self.rows.census.mean_y]))

        def summarise(block: Block) -> Gram:
            return block.gram(level if block.offset is None else level - block.offset, None, self.coordinates.extra)

        gram, cross = self.coordinates.products(self.rows.matrix(self.rows.reduce(summarise)))
        stiff = 1e6 * (gram.diagonal() + gram.diagonal().mean()) * self.penalties.any(axis=0)
        if (found := inverse_root(gram, stiff)) is None:
            return None
        return Newton(self.rows, self.coordinates, _LOOSE, stiff).step_at(found[0] @ (cross @ found[0]))
