"""Fits an additive model's coefficients and smoothing parameters together.

A Gaussian model is one pass and one small problem. Otherwise each round converges the coefficients in the shared
reweighting loop, builds a model of the criterion there whose gradient is exact, and moves to that model's minimum.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError
from moindre.core.families import Family
from moindre.core.summaries import Gram
from moindre.design.rows import Rows
from moindre.solvers.reweighting import reweight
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

_MAX_ROUNDS, _MAX_HALVINGS, _MAX_ITERATIONS = 60, 8, 200
_EPSILON = 1e-10
_SETTLED = 2e-6  # a gain in the criterion, on the scale of a log-likelihood


class Optimum(NamedTuple):
    point: Point
    model: Model  # under the expected weights, at the coefficients
    coef: Array
    converged: bool
    last_step: Array


class _Step(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float
    model: Model


class _Round(NamedTuple):
    step: _Step
    is_solved: bool
    model: Model
    point: Point


def unsolvable() -> FitError:
    return FitError("The model's columns are too nearly collinear to solve. Look for wild values, or use fewer terms.")


def fit_gaussian(criterion: Criterion, model: Model, rho: Array, bounds: Bounds) -> Optimum:
    for extra in (0.0, 5.0, 15.0):
        # GCV has no value where the degrees of freedom use up the rows, so a start may need more smoothing.
        if start := evaluate(criterion, model, np.minimum(rho + extra, bounds.high)):
            point, converged = minimise(criterion, model, start, bounds)
            return Optimum(point, model, point.coef, converged, point.coef * 0)
    raise unsolvable()


def _information(family: Family, block: Block, eta: Array, is_observed: bool) -> tuple[Array, Array]:
    """Each row's observed or expected information, and its derivative by eta.

    Central differences spare every link and family two more derivatives, and keep seven digits.
    """
    gap: Any = 1e-4 * (1.0 if family.link.tails or family.link.name == "log" else np.abs(eta))
    if not is_observed:
        below, above = (np.square(family.working(block.y, block.weights, eta + side * gap)[1]) for side in (-1, 1))
        return (below + above) / 2, (above - below) / (2 * gap)
    scores = (family.working(block.y, block.weights, eta + side * gap) for side in (-1, 0, 1))
    below, here, above = (root * pearson for _, root, pearson in scores)
    return (below - above) / (2 * gap), (2 * here - above - below) / (gap * gap)


class Lift(NamedTuple):
    """`basis` takes the coefficients to those of the rows' columns."""

    basis: Array
    is_weak: bool  # it takes differences of nearly equal columns, which must be taken row by row

    @property
    def extra(self) -> Array | None:
        return self.basis if self.is_weak else None

    def model(self, whole: Array) -> Model:
        """From the cross-products of the columns, a target and `extra`."""
        at = len(self.basis)
        if self.is_weak:
            return Model(whole[at + 1 :, at + 1 :], whole[at, at + 1 :], float(whole[at, at]))
        return Model(self.basis.T @ whole[:at, :at] @ self.basis, whole[at, :at] @ self.basis, float(whole[at, at]))


class Generalised:
    def __init__(self, rows: Rows, lift: Lift, criterion: Criterion) -> None:
        self.rows, self.lift, self.basis, self.criterion, self.family = rows, lift, lift.basis, criterion, rows.family

    def _model(self, deviance: float, gram: Gram, coef: Array) -> Model:
        inner, score, *_ = self.lift.model(self.rows.matrix(gram))
        return _expanded(inner, score, deviance, coef)

    def _step(self, model: Model, coef: Array, penalty: Array) -> _Step | None:
        if not math.isfinite(model.total) or (found := inverse_root(model.gram, penalty)) is None:
            return None
        pulled = model.gram @ coef
        deviance = model.total - float(coef @ (2 * model.cross - pulled))
        effects = (model.cross - pulled - penalty * coef) @ found[0]
        negligible = _EPSILON * abs(deviance) + 1e-14 * abs(model.total) + 1e-11 * self.family.discrete
        objective = deviance + float(penalty @ (coef * coef))
        return _Step(coef, objective, coef + found[0] @ effects, float(effects @ effects), negligible, model)

    def _step_at(self, coef: Array, penalty: Array) -> _Step | None:
        raw = self.basis @ coef

        def summarise(block: Block) -> tuple[float, Gram]:
            unit, root, pearson = self.family.working(block.y, block.weights, block.linear_predictor(raw))
            return float(unit.sum()), block.gram(pearson, root, self.lift.extra)

        return self._step(self._model(*self.rows.reduce(summarise), coef), coef, penalty)

    def _converge(self, starts: Iterable[Array], rho: Array, slack: float) -> tuple[_Step, bool] | None:
        penalty = np.exp(rho) @ self.criterion.penalties

        def step_at(coef: Array) -> _Step | None:
            step = self._step_at(coef, penalty)
            return step and step._replace(negligible=step.negligible * slack)

        first = next(filter(None, map(step_at, starts)), None)
        return first and reweight(step_at, first, _MAX_ITERATIONS)[::2]

    def _observed(self, step: _Step, penalty: Array) -> Model | None:
        """The quadratic under the observed weights, which may be negative. None if it then has no minimum."""
        raw = self.basis @ step.coef

        def by_sign(block: Block) -> tuple[Gram, ...]:
            weights = _information(self.family, block, block.linear_predictor(raw), True)[0]
            kept = replace(block, shared=True)
            return tuple(
                kept.gram(weights, np.sqrt(np.maximum(sign * weights, 0.0)), self.lift.extra) for sign in (1, -1)
            )

        above, below = (self.lift.model(self.rows.matrix(gram)).gram for gram in self.rows.reduce(by_sign))
        gram, score = above - below, step.model.cross - step.model.gram @ step.coef
        if inverse_root(gram, penalty) is None:
            return None
        model = _expanded(gram, score, step.objective - float(penalty @ np.square(step.coef)), step.coef)
        return model._replace(expected=step.model.gram)

    def _local(self, step: _Step, rho: Array) -> tuple[Model, Point] | None:
        """The criterion's model at converged coefficients."""
        raw, penalty = self.basis @ step.coef, np.exp(rho) @ self.criterion.penalties
        model = (None if self.family.is_canonical else self._observed(step, penalty)) or step.model
        # As in mgcv, a likelihood's determinant has the observed weights, and degrees of freedom the expected ones.
        is_likelihood = self.criterion.method != "GCV.Cp"
        if (found := determinant_root(self.criterion, (model if is_likelihood else step.model).gram, penalty)) is None:
            return None
        root = found[0] if is_likelihood else (found[0] @ found[0].T * np.sqrt(penalty))[:, penalty > 0]
        lifted, is_observed = self.basis @ root, is_likelihood and model is not step.model

        def drift(block: Block) -> Array:
            slopes = _information(self.family, block, block.linear_predictor(raw), is_observed)[1]
            return block.cross(slopes * block.squared_norms(lifted))

        model = model._replace(drift=self.rows.reduce(drift) @ self.basis, anchor=step.coef)
        point = evaluate(self.criterion, model, rho)
        return point and (model, point)

    def fit(self, start: Model, rho: Array, bounds: Bounds) -> Optimum:
        """`start` is the working problem at the family's starting means."""
        # The working problem is too rough to choose the parameters, but a few loose steps make it good enough.
        found = self._converge(self._starts(start, rho), rho, slack=1e8)
        if found is None:
            raise FitError(
                f"Found no coefficients that give every row a possible mean under the {self.family.link.name} link."
            )
        target = fit_gaussian(self.criterion, found[0].model, rho, bounds).point
        # The first round is rough too, so its criterion is no standard for the next.
        rough = self._toward(target, found[0], None, slack=1e5)
        if rough is not None:
            target = minimise(self.criterion, rough.model, rough.point, bounds)[0]
        best = self._toward(target, found[0] if rough is None else rough.step, None)
        if best is None and self.family.is_bounded:
            raise FitError(
                f"The means reach the edge of what the {self.family.link.name} link allows. Use the default link."
            )
        if best is None:
            raise unsolvable()
        for _round in range(_MAX_ROUNDS):
            target = minimise(self.criterion, best.model, best.point, bounds)[0]
            if best.point.value - target.value < _SETTLED or not (
                following := self._toward(target, best.step, best.point)
            ):
                break
            best = following
        step, is_solved, _, current = best
        converged = is_solved and current.value - target.value < 1e-3
        return Optimum(
            current,
            step.model,
            step.proposal if is_solved and not self.family.is_bounded else step.coef,
            converged,
            step.proposal - step.coef,
        )

    def _toward(self, target: Point, step: _Step, current: Point | None, slack: float = 1.0) -> _Round | None:
        rho, guess = target.rho, target.coef
        for _ in range(_MAX_HALVINGS):
            found = self._converge([guess, step.coef], rho, slack)
            local = found and self._local(found[0], rho)
            if found and local and (current is None or local[1].value <= current.value + 1e-7):
                return _Round(*found, *local)
            rho, guess = (rho + (rho + 6 if current is None else current.rho)) / 2, (guess + step.coef) / 2
        return None

    def _starts(self, start: Model, rho: Array) -> Iterator[Array]:
        """From the data, and should that give an impossible mean, from a constant."""
        penalty = np.exp(rho) @ self.criterion.penalties
        level = self.family.link.of_mean(np.array([self.rows.census.mean_y]))
        if found := inverse_root(start.gram, penalty):
            yield found[0] @ (start.cross @ found[0])
        gram = self.rows.reduce(
            lambda block: block.gram(
                level - (np.zeros(len(block)) if block.offset is None else block.offset), None, self.lift.extra
            )
        )
        flat = self._model(0.0, gram, np.zeros(len(penalty)))
        if found := inverse_root(flat.gram, 1e6 * flat.gram.diagonal() * (penalty > 0) + penalty):
            yield found[0] @ (flat.cross @ found[0])


def _expanded(gram: Array, score: Array, deviance: float, coef: Array) -> Model:
    """The quadratic with this value, and this negative gradient of half of it, at `coef`."""
    pulled = gram @ coef
    return Model(gram, score + pulled, deviance + float(coef @ (2 * score + pulled)))
