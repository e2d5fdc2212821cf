"""Fits an additive model's coefficients and smoothing parameters together.

A Gaussian model is one pass and one small problem. Otherwise each round converges the coefficients by Newton's method,
builds a model of the criterion there whose gradient is exact, and moves to that model's minimum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError
from moindre.core.families import Family
from moindre.solvers.newton import NewtonStep, Reparameterisation
from moindre.solvers.penalised_irls import EPSILON, ROUGH, PenalisedIRLS
from moindre.solvers.reweighting import Outcome
from moindre.solvers.smoothness import (
    Bounds,
    Criterion,
    Model,
    Point,
    determinant_root,
    evaluate,
    minimise,
)
from moindre.solvers.smoothness_scan import is_preferred, lowest_minimum, other_starts

_MAX_ROUNDS, _MAX_MINIMA = 80, 6
_FEW_CERTAIN = 6  # rows, such as those in a skewed predictor's tail
_FEW_ROWS = 15  # for each coefficient
# In the logarithm of a smoothing parameter.
_EXTRA_SMOOTHING = (0.0, 5.0, 15.0)
_ROUGHER = 4.0
_LEAST_RADIUS, _MOST_RETRIED = 0.01, 9.0
_SETTLED = 2e-6  # a gain in the criterion, on the scale of a log-likelihood
# Where the weights' part of the criterion's slope is smaller, their part of its curvature does not show in the AIC.
_LEAST_DRIFT, _NUDGE = 0.02, 0.02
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
    """For any family but the linear Gaussian (Wood, 2011). Under separation, `fit` replaces the `inner` solver."""

    def __init__(self, inner: PenalisedIRLS, criterion: Criterion, bounds: Bounds) -> None:
        self.inner = inner
        self.rows = inner.rows
        self.family = inner.family
        self.criterion = criterion
        self.bounds = bounds
        self.least_passed_over = math.inf  # the criterion, at minima that all but separate many rows

    def fit(self, start: Model, rho: Array) -> Optimum:
        """`start` is the working problem at the family's starting means."""
        # The working problem is too rough to choose the parameters, but a few loose steps make it good enough.
        step = self.inner.first_step(start, rho)
        model = _quadratic(step, self.inner.newton(rho).expected_information(step))
        target = minimise(self.criterion, model, _first_point(self.criterion, model, rho, self.bounds), self.bounds)[0]
        # The first round is rough too, so its criterion is no standard for the next.
        if rough := self._toward(target, step, ROUGH):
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
        has_few_rows = self.criterion.nobs < _FEW_ROWS * len(best.step.coef)
        if (has_few_rows or not self.family.is_concave) and (second := self._from_rougher(start, rho, first.step)):
            best, converged = self._preferred((best, converged), self._lowest(second))
        step = best.step
        expected = (best.model.gram if best.model.expected is None else best.model.expected).copy()
        if self.inner.escape is not None:
            expected[self.inner.escape.pivots, self.inner.escape.pivots] = _NO_INFORMATION
        return Optimum(
            point=best.point if self.criterion.method == "GCV.Cp" else self._with_whole_hessian(best),
            model=_quadratic(step, expected),
            coef=step.proposal if best.is_solved and not self.family.is_bounded else step.coef,
            converged=converged,
        )

    def _from_rougher(self, start: Model, rho: Array, step: NewtonStep) -> _Round | None:
        """Another first round, for where the weights or the coefficients' optimum may change too much for a scan."""
        rougher = np.maximum(rho - _ROUGHER, self.bounds.low)
        if self.inner.escape is None:
            step = self.inner.first_step(start, rougher)
        return self._round(self.inner.converge(step.coef, step, rougher), rougher)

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
            true = modelled and self._round(self.inner.converge(modelled.coef, best.step, rho), rho)
            if modelled and true:
                lacking[at] = (true.point.gradient - modelled.gradient) / _NUDGE
        expansion = point.expansion.copy()
        expansion[1:, 1:] += (lacking + lacking.T) / np.where(matters & matters[:, None], 2, 1)
        return point._replace(expansion=expansion)

    def _lowest(self, first: _Round) -> tuple[_Round, bool]:
        """Far from its round, a model only hints at the criterion's other minima, so each is followed up."""
        best, converged = self._descend(first)
        # On an edge every round is slow, and a criterion that could not be minimised there is no guide.
        waiting = self._other_starts(best) if converged or not self.family.is_bounded else []
        for _ in range(_MAX_MINIMA):
            if not waiting:
                break
            target = evaluate(self.criterion, best.model, waiting.pop(0))
            if target and (trial := self._toward(target, best.step)):
                found, converged = self._preferred((best, converged), self._descend(trial))
                if found is not best:
                    best = found
                    waiting = self._other_starts(best)
        return best, converged

    def _preferred(self, best: tuple[_Round, bool], other: tuple[_Round, bool]) -> tuple[_Round, bool]:
        """Each is the end of a descent, and whether it converged."""
        is_unsound = best[1] and not other[1]
        if is_unsound or not is_preferred(self.criterion, other[0].model, other[0].point, best[0].point):
            return best
        # Rows that a rough curve all but separates lose their weight, and so cost the criterion no degrees of freedom.
        newly_certain = self.inner.count_certain(other[0].step) - self.inner.count_certain(best[0].step)
        if newly_certain <= max(best[0].point.value - other[0].point.value, _FEW_CERTAIN):
            return other
        self.least_passed_over = min(self.least_passed_over, other[0].point.value)
        return best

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
            trial = self._round(self.inner.converge(target.coef, best.step, target.rho), target.rho)
            if trial and trial.point.value <= best.point.value + 1e-7:
                best, radius = trial, 2 * radius
            else:
                radius = min(float(np.abs(target.rho - rho).max()), _MOST_RETRIED) / 3
        return best, best.is_solved and gain < 1e-3 and (radius > 1 or self.bounds.steepest(best.point) < 0.05)

    def _without_separated_rows(self, rough: _Round) -> _Round:
        rho = rough.point.rho
        if (found := self.inner.without_separated_rows(rough.step, rho)) is None:
            return rough
        self.inner, coef = found
        step = self.inner.newton(rho).step_at(coef)
        if (rest := step and self._round(self.inner.converge(step.proposal, step, rho), rho)) is None:
            raise unsolvable()
        return rest

    def _toward(self, target: Point, last: NewtonStep, epsilon: float = EPSILON) -> _Round | None:
        """At the target, or where that cannot be solved, with more smoothing."""
        for extra in _EXTRA_SMOOTHING:
            rho = np.minimum(target.rho + extra, self.bounds.high)
            if found := self._round(self.inner.converge(target.coef, last, rho, epsilon), rho):
                return found
        return None

    def _round(self, outcome: Outcome[NewtonStep] | None, rho: Array) -> _Round | None:
        """With the criterion's model at these converged coefficients."""
        if outcome is None:
            return None
        step, newton, basis = outcome.step, self.inner.newton(rho), self.inner.coordinates.basis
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
