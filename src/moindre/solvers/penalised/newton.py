"""The path for any family and any storage: proximal Newton steps in the shared reweighting loop.

Every step takes the gradient of all the columns, so the working set never hides a variable that should enter. The
Hessian of the working set is costly and changes slowly, so it is kept until its slow steps cost more than a new one.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.summaries import Gram
from moindre.design.matrix import Matrix, SparseMatrix
from moindre.design.rows import Rows
from moindre.kernels.coordinate import descend
from moindre.solvers.penalised.losses import Loss
from moindre.solvers.penalised.penalty import Penalty, Piece
from moindre.solvers.penalised.quadratic import Quadratic, inner_tolerance
from moindre.solvers.reweighting import reweight

# Past these many working variables, coordinate descent on the columns replaces their Gram matrix.
MOST_GRAM_VARIABLES, _MOST_SPARSE_GRAM_VARIABLES = 3_000, 500
# Screening in float32 is off by far less than this share of a threshold.
NEARLY = 0.999
_SPARE_VARIABLES = 50
_MAX_ITERATIONS = 300
_SLOW = 0.2


class Training(NamedTuple):
    """Which rows count, and by how much."""

    weights_of: Callable[[Any], Array | None]  # given a block
    total_weight: float


class _Step(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float
    gradient: Array
    deviance: float  # at the proposal


class NewtonPath:
    def __init__(self, data: Rows | Matrix, training: Training, loss: Loss, penalty: Penalty, thresh: float) -> None:
        self.data, self.training, self.loss, self.penalty, self.thresh = data, training, loss, penalty, thresh
        self.coef = np.zeros(len(penalty.l1))
        self.width = len(self.coef) // loss.n_outputs
        self.null_deviance = math.nan
        self.gradient = np.zeros_like(self.coef)
        self._most = _MOST_SPARSE_GRAM_VARIABLES if isinstance(data, SparseMatrix) else MOST_GRAM_VARIABLES
        self._quadratic: Quadratic | None = None
        self._use(penalty)

    def _use(self, penalty: Penalty) -> None:
        self._penalty, self._entry_scales = penalty, penalty.entry_scales()
        self._always = (penalty.l1 == 0) & penalty.is_movable
        self._n_movable = int(penalty.is_movable.sum())
        self._work_on(np.flatnonzero(self._always | (self.coef != 0)))

    def rest(self, is_free: Array) -> tuple[Array, float]:
        self._use(self.penalty.holding(is_free))
        self._solve(self.coef, 0.0, self.thresh * 1e-6)
        deviance, self.gradient = self._evaluate(self.coef)
        if math.isnan(self.null_deviance):
            self.null_deviance = deviance
        return self.gradient, deviance

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        self._use(self.penalty)
        earlier, gaps = self.coef, -np.diff(lambdas, prepend=lambdas[0])
        for at, lam in enumerate(lambdas.tolist()):
            guess = self.coef
            if at >= 2 and gaps[at - 1] > 0:
                # The path is nearly straight, but a variable stops at zero or at a bound.
                guess = guess + (guess - earlier) * min(gaps[at] / gaps[at - 1], 1.0)
                guess = np.minimum(np.maximum(guess * (guess * self.coef > 0), self.penalty.lower), self.penalty.upper)
            earlier = self.coef
            deviance, converged = self._solve(guess, lam, self.thresh)
            variables = np.flatnonzero(self.coef)
            yield Piece(variables, self.coef[None, variables], np.array([deviance]), np.array([converged]))

    def _solve(self, guess: Array, lam: float, thresh: float) -> tuple[float, bool]:
        self._last_decrement, self._anchor = math.inf, self.coef
        step_at = partial(self._step_at, lam=lam, thresh=thresh)
        first = step_at(guess) or step_at(self.coef)
        if first is None:
            raise FitError("The deviance overflows. Check the units of the response and of the offset.")
        step, _, converged = reweight(step_at, first, _MAX_ITERATIONS)
        if not converged:
            # An old Hessian may be to blame.
            self._quadratic = None
            step, _, converged = reweight(step_at, step_at(step.coef) or step, _MAX_ITERATIONS)
        self.coef = step.proposal if converged else step.coef
        return step.deviance, converged

    def _eta(self, block: Any, coef: Array) -> Array:
        eta: Array = block.times(coef if self.loss.n_outputs == 1 else coef.reshape(-1, self.width).T)
        return eta if block.offset is None else eta + block.offset

    def _evaluate(self, coef: Array) -> tuple[float, Array]:
        """The deviance, and the negative gradient of half of it, both per unit of weight."""
        weights_of, total_weight = self.training

        def summarise(block: Any) -> tuple[float, Array]:
            eta = self._eta(block, coef)
            deviance, score = self.loss.score(block.y, weights_of(block), eta)
            if block is self.data:
                self._by_row = eta, score
            return deviance, block.cross(score)

        deviance, cross = self.data.reduce(summarise)
        return deviance / total_weight, cross.T.ravel() / total_weight

    def _step_at(self, coef: Array, lam: float, thresh: float) -> _Step | None:
        deviance, gradient = self._evaluate(coef)
        if not math.isfinite(deviance):
            return None
        if len(self._working) < self._n_movable:
            self._widen(coef, gradient, lam)
        scale = deviance if math.isnan(self.null_deviance) else self.null_deviance
        working, proposal = self._working, coef.copy()
        before, pull = coef[working], gradient[working]
        is_by_columns = len(working) > self._most and isinstance(self.data, Matrix)
        if is_by_columns:
            negligible = thresh * scale
            decrement = self._descend(proposal, lam, negligible)
            after = proposal[working]
        else:
            negligible = max(thresh * 0.02, 1e-15) * scale
            self._quadratic = self._quadratic or self._new_quadratic(coef)
            after = proposal[working] = self._quadratic.solve(
                before, pull, np.array([lam]), inner_tolerance(thresh, scale)
            )[0][0]
        costs, fall = self._own.values(before), float(pull @ (after - before))
        if not is_by_columns:
            # This lies between the model's gain and twice that (Tseng and Yun, 2009).
            decrement = fall - lam * float((self._own.values(after) - costs).sum())
            self._age(decrement, negligible)
        objective = deviance / 2 + lam * float(costs.sum())
        return _Step(coef, objective, proposal, decrement, negligible, gradient, max(deviance - 2 * fall, 0.0))

    def _age(self, decrement: float, negligible: float) -> None:
        """Counts the passes that a fresh Hessian might have saved against the passes that one costs."""
        if decrement > negligible:
            self._wasted += 1 if math.isfinite(self._last_decrement) else 0.3
            cost = 1 + len(self._working) ** 2 / (40 * self.width)
            if self._wasted > cost or decrement > _SLOW * self._last_decrement:
                self._quadratic = None
        self._last_decrement = decrement

    def _widen(self, coef: Array, gradient: Array, lam: float) -> None:
        """If a variable outside the working set should enter, takes the active ones and the nearest to entering."""
        entry = np.maximum(gradient * self._entry_scales[0], gradient * self._entry_scales[1])
        inside = entry[self._working]
        entry[self._working] = 0.0
        if not entry.max() > NEARLY * lam:
            return
        entry[self._working] = inside
        # Halving a step goes back toward earlier coefficients, so their variables must stay too.
        is_active = self._always | (coef != 0) | (self._anchor != 0)
        self._anchor = is_active
        count, entry[is_active] = int(is_active.sum()), 0.0
        is_large = 2 * count > self._most and isinstance(self.data, Matrix)
        spare = min((count // 3 if is_large else count) + _SPARE_VARIABLES, len(entry) - 1)
        nearest = np.argpartition(entry, -spare)[-spare:]
        nearest = nearest[entry[nearest] > 0] if count + spare < self._n_movable else self._penalty.is_movable
        is_working = is_active.copy()
        is_working[nearest] = True
        self._work_on(np.flatnonzero(is_working))

    def _work_on(self, variables: Array) -> None:
        self._working, self._own = variables, self._penalty.of(variables)
        self._columns = np.unique(variables % self.width) if self.loss.n_outputs > 1 else variables
        self._quadratic = None
        self._compressed: dict[int, Any] = {}
        if isinstance(self.data, Matrix):
            self.data = self.data.focused(self._columns)

    def _new_quadratic(self, coef: Array) -> Quadratic:
        weights_of, total_weight = self.training

        def summarise(block: Any) -> tuple[tuple[Gram, ...], list[tuple[Array, Array]]]:
            roots = self.loss.curvatures(block.y, weights_of(block), self._eta(block, coef))
            narrow = block.only_columns(self._columns)
            return tuple(narrow.gram(root, root) for root in roots), [(narrow.dense_at, narrow.sparse_at)]

        grams, (places, *_) = self.data.reduce(summarise)
        outputs, columns = np.divmod(self._working, self.width)
        matrices = [gram.matrix(*places)[:-1, :-1] for gram in grams]
        self._wasted = 0.0
        return Quadratic(
            self.loss.hessian(matrices, outputs, np.searchsorted(self._columns, columns)) / total_weight, self._own
        )

    def _descend(self, coef: Array, lam: float, tolerance: float) -> float:
        """Coordinate descent on the quadratic model, one output after another. Gives the largest first change."""
        data, (weights_of, total_weight), (eta, scores) = self.data, self.training, self._by_row
        assert isinstance(data, Matrix)
        scores, largest = scores.reshape(len(eta), -1), 0.0
        for output in range(self.loss.n_outputs):
            intercept = output * self.width
            own = self._working[(self._working > intercept) & (self._working < intercept + self.width)]
            if output not in self._compressed:
                self._compressed[output] = data.compressed(own - intercept), np.array(self._penalty.of(own))
            matrix, terms = self._compressed[output]
            weights, spill = self.loss.own_curvature(data.y, weights_of(data), eta, output)
            score, values = scores[:, output].copy(), coef[own]
            change, first = descend(
                *(matrix.indptr, matrix.indices, matrix.data, weights, score, values),
                terms * [[lam * total_weight], [lam * total_weight], [1.0], [1.0]],
                bool(self._always[intercept]),
                tolerance * total_weight,
            )
            coef[own], coef[intercept], largest = values, coef[intercept] + change, max(largest, first / total_weight)
            if spill is not None:
                scores = scores + spill * (scores[:, output] - score)[:, None]
        return largest
