"""Fits an additive model's coefficients and smoothing parameters together.

A Gaussian model is one pass and one small problem. Otherwise each round converges the coefficients by Newton's method,
builds a model of the criterion there whose gradient is exact, and moves to that model's minimum.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError
from moindre.core.families import Family
from moindre.design.rows import Rows
from moindre.solvers.newton import INTERIOR_ITERATIONS, Newton, NewtonStep, Reparameterisation, barriers
from moindre.solvers.reweighting import Outcome
from moindre.solvers.separation import Escape, find_escape, has_running_rows
from moindre.solvers.smoothness import (
    Bounds,
    Criterion,
    Model,
    Point,
    determinant_root,
    evaluate,
    inverse_root,
    minimise,
)
from moindre.solvers.smoothness_scan import is_preferred, lowest_minimum, other_starts

_MAX_ROUNDS, _MAX_ITERATIONS, _MAX_MINIMA = 80, 200, 6
# In the logarithm of a smoothing parameter.
_EXTRA_SMOOTHING = (0.0, 5.0, 15.0)
_LEAST_RADIUS, _MOST_RETRIED = 0.01, 9.0
# Shares of the deviance: for the start, for the first round, and for the others.
_LOOSE, _ROUGH, _EPSILON = 1e-2, 1e-5, 1e-11
_SETTLED = 2e-6  # a gain in the criterion, on the scale of a log-likelihood
# Where the weights' part of the criterion's slope is smaller, their part of its curvature does not show in the AIC.
_LEAST_DRIFT, _NUDGE = 0.02, 0.02
_LEAST_BARRIER = 1e-9
# Along a direction of escape, which makes the standard errors of the separated rows' predictors huge.
_NO_INFORMATION = 1e-10


class Optimum(NamedTuple):
    point: Point
    model: Model  # under the expected weights, at the coefficients
    coef: Array
    converged: bool


class _Round(NamedTuple):
    step: NewtonStep
    is_solved: bool
    model: Model
    point: Point


def unsolvable() -> FitError:
    return FitError("The model's columns are too nearly collinear to solve. Look for wild values, or use fewer terms.")


def working_model(coordinates: Reparameterisation, whole: Array) -> Model:
    """From the cross-products of the columns, a target and the coordinates' `extra`."""
    at = len(coordinates.basis)
    return Model(*coordinates.products(whole), float(whole[at, at]))


def fit_gaussian(criterion: Criterion, model: Model, rho: Array, bounds: Bounds) -> Optimum:
    point, converged = lowest_minimum(criterion, model, _first_point(criterion, model, rho, bounds), bounds)
    return Optimum(point, model, point.coef, converged)


def _first_point(criterion: Criterion, model: Model, rho: Array, bounds: Bounds) -> Point:
    for extra in _EXTRA_SMOOTHING:
        # GCV has no value where the degrees of freedom use up the rows, so a start may need more smoothing.
        if point := evaluate(criterion, model, np.minimum(rho + extra, bounds.high)):
            return point
    raise unsolvable()


def _information_slope(family: Family, block: Block, eta: Array, is_observed: bool) -> Array:
    """The derivative by eta of each row's observed or expected information.

    A central difference spares every link and family one more derivative, and keeps seven digits.
    """
    gap: Any = 1.0 if family.link.tails or family.link.name == "log" else np.abs(eta)
    for edge in family.predictor_edges:
        gap = np.minimum(gap, np.abs(eta - edge))
    gap = 1e-4 * gap

    def information(at: Array) -> Array:
        working = family.working(block.y, block.weights, at)
        return family.information(at, working) if is_observed else np.square(working.root_weights)

    return (information(eta + gap) - information(eta - gap)) / (2 * gap)  # type: ignore[no-any-return]


def _quadratic(step: NewtonStep, information: Array) -> Model:
    """The model with the step's deviance and score at its coefficients, and this curvature."""
    pulled = information @ step.coef
    return Model(information, step.score + pulled, step.deviance + float(step.coef @ (2 * step.score + pulled)))


class OuterIteration:
    """For any family but the Gaussian with its identity link (Wood, 2011).

    Under separation, `fit` turns some of the `coordinates` into the directions of its `escape`. Those are held far out,
    where the separated rows no longer count, and the rest is fitted as usual.
    """

    def __init__(self, rows: Rows, coordinates: Reparameterisation, criterion: Criterion, bounds: Bounds) -> None:
        self.rows = rows
        self.family = rows.family
        self.coordinates = coordinates
        self.criterion = criterion
        self.bounds = bounds
        self.escape: Escape | None = None
        self._flat: Array | None = None

    def fit(self, start: Model, rho: Array) -> Optimum:
        """`start` is the working problem at the family's starting means."""
        # The working problem is too rough to choose the parameters, but a few loose steps make it good enough.
        step = self._first_step(start, rho)
        model = _quadratic(step, self._newton(rho).expected_information(step))
        target = minimise(self.criterion, model, _first_point(self.criterion, model, rho, self.bounds), self.bounds)[0]
        # The first round is rough too, so its criterion is no standard for the next.
        if rough := self._toward(target, step, _ROUGH):
            rough = self._without_separated_rows(rough)
            step, target = rough.step, minimise(self.criterion, rough.model, rough.point, self.bounds)[0]
        first = self._toward(target, step)
        if first is None and self.family.is_bounded:
            raise FitError(
                f"The means reach the edge of what the {self.family.link.name} link allows. Use the default link."
            )
        if first is None:
            raise unsolvable()
        best, converged = self._lowest(first)
        step = best.step
        expected = (best.model.gram if best.model.expected is None else best.model.expected).copy()
        if self.escape is not None:
            expected[self.escape.pivots, self.escape.pivots] = _NO_INFORMATION
        return Optimum(
            point=best.point if self.criterion.method == "GCV.Cp" else self._with_whole_hessian(best),
            model=_quadratic(step, expected),
            coef=step.proposal if best.is_solved and not self.family.is_bounded else step.coef,
            converged=converged,
        )

    def _with_whole_hessian(self, best: _Round) -> Point:
        """A round's model has the criterion's gradient, but lacks the curvature that comes from the weights' changes.

        The AIC needs that, and it is the rate at which the model's gradient falls behind the true one.
        """
        point = best.point
        assert best.model.drift is not None
        matters = (np.abs(point.slopes @ best.model.drift) > _LEAST_DRIFT) & (self.bounds.low < self.bounds.high)
        lacking = np.zeros(point.hessian.shape)
        for at in np.flatnonzero(matters):
            rho = point.rho + _NUDGE * (np.arange(len(point.rho)) == at)
            modelled = evaluate(self.criterion, best.model, rho)
            true = modelled and self._round(self._converge(modelled.coef, best.step, rho, _EPSILON), rho)
            if modelled and true:
                lacking[at] = (true.point.gradient - modelled.gradient) / _NUDGE
        expansion = point.expansion.copy()
        expansion[1:, 1:] += (lacking + lacking.T) / np.where(matters & matters[:, None], 2, 1)
        return point._replace(expansion=expansion)

    def _lowest(self, first: _Round) -> tuple[_Round, bool]:
        """Far from its round, a model only hints at the criterion's other minima, so each is followed up."""
        best, converged = self._descend(first)
        waiting = self._other_starts(best)
        for _ in range(_MAX_MINIMA):
            if not waiting:
                break
            target = evaluate(self.criterion, best.model, waiting.pop(0))
            if target and (trial := self._toward(target, best.step)):
                other, has_converged = self._descend(trial)
                if is_preferred(self.criterion, other.point, best.point) and (has_converged or not converged):
                    best, converged = other, has_converged
                    waiting = self._other_starts(best)
        return best, converged

    def _other_starts(self, best: _Round) -> list[Array]:
        """The observed information foretells the deviance best, and the expected one the degrees of freedom."""
        starts = other_starts(self.criterion, best.model, best.point, self.bounds)
        if best.model.expected is not None:
            model = _quadratic(best.step, best.model.expected)
            more = other_starts(self.criterion, model, best.point, self.bounds)
            starts += [rho for rho in more if all(np.abs(rho - other).max() > 1.5 for other in starts)]
        return starts

    def _descend(self, best: _Round) -> tuple[_Round, bool]:
        """Each round trusts its model within a radius, which shrinks where the model's minimum proves false."""
        radius = math.inf
        for _ in range(_MAX_ROUNDS):
            rho = best.point.rho
            near = Bounds(np.maximum(self.bounds.low, rho - radius), np.minimum(self.bounds.high, rho + radius))
            target = minimise(self.criterion, best.model, best.point, near)[0]
            gain = best.point.value - target.value
            if gain < _SETTLED or radius < _LEAST_RADIUS:
                break
            trial = self._round(self._converge(target.coef, best.step, target.rho, _EPSILON), target.rho)
            if trial and trial.point.value <= best.point.value + 1e-7:
                best, radius = trial, 2 * radius
            else:
                radius = min(float(np.abs(target.rho - rho).max()), _MOST_RETRIED) / 3
        return best, best.is_solved and gain < 1e-3 and (radius > 1 or self.bounds.steepest(best.point) < 0.05)

    def _newton(self, rho: Array, epsilon: float = _EPSILON, barrier: float = 0.0) -> Newton:
        held = None if self.escape is None else self.escape.pivots
        return Newton(self.rows, self.coordinates, epsilon, np.exp(rho) @ self.criterion.penalties, held, barrier)

    def _first_step(self, start: Model, rho: Array) -> NewtonStep:
        """From the data. A constant is tried too if that fails, or if the likelihood may have several maxima."""
        newton = self._newton(rho, _LOOSE if self.family.is_concave else _ROUGH)
        ends: list[Outcome[NewtonStep]] = []
        if found := inverse_root(start.gram, newton.penalty):
            ends += filter(None, [newton.converge(found[0] @ (start.cross @ found[0]), _MAX_ITERATIONS)])
        if not (ends and ends[0].converged and self.family.is_concave):
            ends += filter(None, (newton.converge(flat, _MAX_ITERATIONS) for flat in self._constant(newton.penalty)))
        if not ends:
            raise FitError(
                f"Found no coefficients that give every row a possible mean under the {self.family.link.name} link."
            )
        best = min(ends, key=lambda end: end.step.objective)
        if self.family.is_bounded and not best.converged:
            best = self._along_barrier(best.step, rho, _ROUGH) or best
        return best.step

    def _constant(self, penalty: Array) -> Iterator[Array]:
        """The coefficients nearest to the mean response, if they can be found."""
        if self._flat is None:
            level = self.family.link.of_mean(np.array([self.rows.census.mean_y]))
            gram = self.rows.reduce(
                lambda block: block.gram(
                    level - (np.zeros(len(block)) if block.offset is None else block.offset),
                    None,
                    self.coordinates.extra,
                )
            )
            flat = working_model(self.coordinates, self.rows.matrix(gram))
            if found := inverse_root(flat.gram, 1e6 * flat.gram.diagonal() * (penalty > 0) + penalty):
                self._flat = found[0] @ (flat.cross @ found[0])
        if self._flat is not None:
            yield self._flat

    def _without_separated_rows(self, rough: _Round) -> _Round:
        basis, step, rho = self.coordinates.basis, rough.step, rough.point.rho
        if not has_running_rows(self.rows, basis @ step.coef, basis @ (step.proposal - step.coef)):
            return rough
        newton = self._newton(rho)
        far = newton.converge(step.coef, _MAX_ITERATIONS)
        self.escape = far and find_escape(self.rows, far.step, newton.penalty == 0, basis)
        if far is None or self.escape is None:
            return rough
        _, pivots, directions = self.escape
        turned = basis.copy()
        turned[:, pivots] = basis @ directions
        self.coordinates = self.coordinates._replace(basis=turned)
        self._flat = None
        coef = far.step.coef - directions @ far.step.coef[pivots]
        coef[pivots] = far.step.coef[pivots]
        if (found := self._round(self._newton(rho).converge(coef, _MAX_ITERATIONS), rho)) is None:
            raise unsolvable()
        return found

    def _toward(self, target: Point, last: NewtonStep, epsilon: float = _EPSILON) -> _Round | None:
        """At the target, or where that cannot be solved, with more smoothing."""
        for extra in _EXTRA_SMOOTHING:
            rho = np.minimum(target.rho + extra, self.bounds.high)
            if found := self._round(self._converge(target.coef, last, rho, epsilon), rho):
                return found
        return None

    def _converge(self, guess: Array, last: NewtonStep, rho: Array, epsilon: float) -> Outcome[NewtonStep] | None:
        """From the guess, unless the last coefficients are better. It never ends above a constant."""
        newton = self._newton(rho, epsilon)
        standard = last.deviance + float(newton.penalty @ np.square(last.coef))
        step = newton.step_at(guess)
        if step is None or step.objective > standard * (1 + 1e-7):
            step = newton.step_at(last.coef)
        limit = INTERIOR_ITERATIONS if self.family.is_bounded else _MAX_ITERATIONS
        outcome = step and newton.converge_from(step, limit)
        if self.family.is_bounded and not (outcome and outcome.converged):
            return self._along_barrier(last, rho, epsilon) or outcome
        for flat in () if self.family.is_concave or self.escape else self._constant(newton.penalty):
            step = newton.step_at(flat)
            if step and (outcome is None or step.objective < outcome.step.objective):
                outcome = newton.converge_from(step, limit)
        return outcome

    def _along_barrier(self, last: NewtonStep, rho: Array, epsilon: float) -> Outcome[NewtonStep] | None:
        """For a minimum on the edge of the means' range."""
        outcome = None
        # Coefficients that are held must stay as they are, so only without them is a step toward the inside taken.
        inside = last.coef if self.escape else next(self._constant(self._newton(rho).penalty), last.coef)
        coef = 0.9 * last.coef + 0.1 * inside
        for barrier in barriers(last.deviance, self.rows.census.nobs, max(epsilon / 100, _LEAST_BARRIER)):
            if (found := self._newton(rho, epsilon, barrier).converge(coef, _MAX_ITERATIONS)) is None:
                break
            outcome, coef = found, found.step.coef
        return outcome

    def _round(self, outcome: Outcome[NewtonStep] | None, rho: Array) -> _Round | None:
        """With the criterion's model at these converged coefficients."""
        if outcome is None:
            return None
        step, newton, basis = outcome.step, self._newton(rho), self.coordinates.basis
        expected, penalty = newton.expected_information(step), newton.penalty
        is_observed = step.is_convex and not self.family.is_canonical
        model = _quadratic(step, step.information if is_observed else expected)
        # As in mgcv, a likelihood's determinant has the observed weights, and degrees of freedom the expected ones.
        is_likelihood = self.criterion.method != "GCV.Cp"
        if (found := determinant_root(self.criterion, model.gram if is_likelihood else expected, penalty)) is None:
            return None
        root = found[0] if is_likelihood else (found[0] @ found[0].T * np.sqrt(penalty))[:, penalty > 0]
        raw, lifted = basis @ step.coef, basis @ root

        def drift(block: Block) -> Array:
            slopes = _information_slope(self.family, block, block.linear_predictor(raw), is_likelihood and is_observed)
            return block.cross(slopes * block.squared_norms(lifted))

        model = model._replace(
            drift=self.rows.reduce(drift) @ basis, anchor=step.coef, expected=expected if is_observed else None
        )
        point = evaluate(self.criterion, model, rho)
        return point and _Round(step, outcome.converged, model, point)
