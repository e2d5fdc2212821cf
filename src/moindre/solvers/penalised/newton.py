"""The path for any family and any storage: proximal Newton steps in the shared reweighting loop.

Every step takes the gradient of all the columns, so the working set never hides a variable that should enter. The
Hessian of the working set is costly and changes slowly, so it is kept until its slow steps cost more than a new one.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.progress import Progress
from moindre.core.summaries import Extent, Gram
from moindre.design.matrix import Matrix, SparseMatrix
from moindre.design.rows import Rows
from moindre.kernels.active_set import LONG_MOVE, ROUNDING
from moindre.solvers.penalised.columns import ColumnModel
from moindre.solvers.penalised.losses import Loss
from moindre.solvers.penalised.penalty import Penalty, Piece
from moindre.solvers.penalised.quadratic import Quadratic, inner_tolerance
from moindre.solvers.reweighting import reweight

# Past these many working variables, coordinate descent on the columns replaces their Gram matrix.
MOST_GRAM_VARIABLES, _MOST_SPARSE_GRAM_VARIABLES = 3_000, 500
# Screening in float32 is off by far less than this share of a threshold.
NEARLY = 0.999
_SPARE_VARIABLES = 50
_MAX_ITERATIONS = 2_000
_SLOW = 0.2
# A step's gain over all variables must be this much smaller than what glmnet allows its largest single change.
STRICTER = 0.3
_ORDER = 4  # how many solutions foretell the next
# On a fine grid of lambdas, very many active variables are held only to glmnet's own rule: each may have this share of
# `thresh` left to gain. Solving for their sum would take several times as long.
_FINE_GRID, _EACH = 0.85, 0.02
NO_START = "The model of the intercept alone did not converge. Check the response, and the units of any offset."


class Training(NamedTuple):
    """Which rows count, and by how much."""

    weights_of: Callable[[Any], Array | None]  # given a block
    total_weight: float

    def shares(self, block: Any) -> Array:
        weights = self.weights_of(block)
        return (np.ones(len(block.y)) if weights is None else weights) / self.total_weight


class _Step(NamedTuple):
    coef: Array
    objective: float
    proposal: Array
    decrement: float
    negligible: float
    gradient: Array
    deviance: float
    proposed_deviance: float


def _extrapolation(known: list[float], lam: float) -> list[float]:
    """The share of each known value in the polynomial through them, at `lam` (Lagrange's form)."""
    return [math.prod([(lam - other) / (own - other) for other in known if other != own]) for own in known]


class NewtonPath:
    def __init__(
        self, data: Rows | Matrix, training: Training, loss: Loss, penalty: Penalty, thresh: float, progress: Progress
    ) -> None:
        self.data, self.training, self.loss, self.penalty, self.thresh = data, training, loss, penalty, thresh
        self.progress = progress
        self._is_on_fine_grid = False
        self.coef = np.zeros(len(penalty.l1))
        self.width = len(self.coef) // loss.n_outputs
        self.null_deviance = math.nan
        self.gradient = np.zeros_like(self.coef)
        self._extents = np.full(self.width, np.nan)  # each column's largest size, once it is needed
        self._most = _MOST_SPARSE_GRAM_VARIABLES if isinstance(data, SparseMatrix) else MOST_GRAM_VARIABLES
        self._quadratic: Quadratic | None = None
        self._deviance = self._hessian_deviance = 0.0  # where it last looked, and where the Hessian was made
        self._use(penalty)

    def _use(self, penalty: Penalty) -> None:
        self._penalty, self._entry_scales = penalty, penalty.entry_scales()
        self._always = (penalty.l1 == 0) & penalty.is_movable
        self._n_movable = int(penalty.is_movable.sum())
        is_few = self._n_movable <= _SPARE_VARIABLES
        self._work_on(np.flatnonzero((penalty.is_movable if is_few else self._always) | (self.coef != 0)))

    def rest(self, is_free: Array) -> tuple[Array, float]:
        self._use(self.penalty.holding(is_free))
        if math.isnan(self.null_deviance):
            self.coef[:: self.width] = self._starting_intercepts() * self._always[:: self.width]
        self._anchor = self.coef
        if not self._solve(self.coef, 0.0, self.thresh * 1e-6)[1] and math.isnan(self.null_deviance):
            raise FitError(NO_START)
        deviance, self.gradient = self._evaluate(self.coef)
        if math.isnan(self.null_deviance):
            self.null_deviance = deviance
        return self.gradient, deviance

    def _starting_intercepts(self) -> Array:
        def summarise(block: Any) -> tuple[float, Array]:
            shares = self.training.shares(block)
            return float(shares @ block.y), np.zeros(1) if block.offset is None else shares @ block.offset

        y, offset = map(np.asarray, self.data.reduce(summarise))
        return self.loss.starting_intercepts(y, offset)

    def pieces(self, lambdas: Array) -> Iterator[Piece]:
        self._use(self.penalty)
        steps: list[_Step] = []
        for at, lam in enumerate(lambdas.tolist()):
            guess, self._anchor = self.coef, self.coef
            known = lambdas[at - len(steps) : at].tolist()
            if len(known) >= 2 and all(0 < known[-1] - lam <= 1.5 * (a - b) for a, b in pairwise(known)):
                guess = self._foresee(steps, known, lam)
            self._is_on_fine_grid = len(known) >= 2 and lam > _FINE_GRID * known[-1] > _FINE_GRID**2 * known[-2]
            step, converged = self._solve(guess, lam, self.thresh, 1.1 * steps[-1].objective if steps else math.inf)
            steps = [*steps[1 - _ORDER :], step]
            coefs = self.coef[None, self._working]
            deviance = step.proposed_deviance if converged else step.deviance
            yield Piece(self._working, coefs, np.array([deviance]), np.array([converged]))

    def _foresee(self, steps: list[_Step], lambdas: list[float], lam: float) -> Array:
        """Guesses the next solution from the last few, usually so well that one pass confirms it."""
        if self._is_by_columns:
            # These solutions are too rough for a curve. A line stops at zero or at a bound.
            line = -_extrapolation(lambdas[-2:], lam)[0]
            guess, now = np.zeros(len(self.coef)), self.coef[self._working]
            onward = now + line * (now - steps[-2].proposal[self._working])
            guess[self._working] = np.clip(onward * (onward * now > 0), self._own.lower, self._own.upper)
            return guess
        shares = _extrapolation(lambdas, lam)
        last, gradient = steps[-1], np.dot(shares, [step.gradient for step in steps])
        self._widen(last.coef, gradient, lam)
        working, guess = self._working, np.zeros(len(self.coef))
        if self._is_by_columns:
            return self.coef
        # Only what the quadratic model missed is extrapolated. The model itself knows where variables enter.
        quadratic, before = self._model(last.coef), last.coef[working]
        onward = np.dot(shares, [step.coef[working] for step in steps])
        guess[working] = self._minimum(
            quadratic, before, gradient[working] + quadratic.hessian @ (onward - before), lam
        )
        return guess

    def _solve(self, guess: Array, lam: float, thresh: float, ceiling: float = math.inf) -> tuple[_Step, bool]:
        self._last_decrement = math.inf
        step_at = partial(self._step_at, lam=lam, thresh=thresh)
        first = step_at(guess)
        if first is None or first.objective > ceiling:
            first = step_at(self.coef)
        if first is None:
            raise FitError("The deviance overflows. Check the units of the response, and of any offset.")
        step, _, converged = reweight(step_at, first, _MAX_ITERATIONS)
        if not converged:
            step, converged = self._retry(step_at, step)
        self.coef = step.proposal if converged else step.coef
        return step, converged

    def _retry(self, step_at: Callable[[Array], _Step | None], stalled: _Step) -> tuple[_Step, bool]:
        """An old Hessian may be to blame, or the guess. No result is worse than the solution before."""
        ends = []
        for start in (stalled.coef, self.coef):
            self._quadratic = None
            end, _, converged = reweight(step_at, step_at(start) or stalled, _MAX_ITERATIONS)
            if converged:
                return end, True
            ends.append(end)
        return min(ends, key=lambda end: end.objective), False

    def _eta(self, block: Any, coef: Array) -> Array:
        eta: Array = block.times(coef if self.loss.n_outputs == 1 else coef.reshape(self.loss.n_outputs, -1).T)
        return eta if block.offset is None else eta + block.offset

    def _evaluate(self, coef: Array) -> tuple[float, Array]:
        """The deviance, and the negative gradient of half of it, both per unit of weight."""
        weights_of, total_weight = self.training

        def summarise(block: Any) -> tuple[float, Array]:
            eta = self._eta(block, coef)
            deviance, score = self.loss.score(block.y, weights_of(block), eta)
            if block is self.data:
                self._last_eta = eta
            return deviance, block.cross(score)

        deviance, cross = self.data.reduce(summarise)
        return deviance / total_weight, cross.T.ravel() / total_weight

    def _step_at(self, coef: Array, lam: float, thresh: float) -> _Step | None:
        self.progress.advance(0)
        deviance, gradient = self._evaluate(coef)
        if not math.isfinite(deviance):
            return None
        # A Hessian from a step that overshot would make every later step look small.
        if deviance < self._hessian_deviance / 2:
            self._quadratic = None
        self._deviance = deviance
        self._scale = deviance if math.isnan(self.null_deviance) else self.null_deviance
        self._widen(coef, gradient, lam)
        working, proposal = self._working, coef.copy()
        before, pull = coef[working], gradient[working]
        costs = self._own.values(before)
        # Near an exact fit the objective is flat, so what is left of the deviance is the better yardstick.
        negligible = max(thresh * STRICTER * max(deviance, self._scale / 100), ROUNDING * self._scale)
        if self._is_by_columns:
            n_active = int(np.count_nonzero(before))
            if is_rough := self._is_on_fine_grid and n_active > MOST_GRAM_VARIABLES:
                negligible = thresh * _EACH * n_active * self._scale
            after, decrement = self._by_columns().minimum(before, pull, self._last_eta, lam, negligible, is_rough)
        else:
            after = self._minimum(self._model(coef), before, pull, lam)
            # This lies between the model's gain and twice that (Tseng and Yun, 2009).
            decrement = float(pull @ (after - before)) - lam * float((self._own.values(after) - costs).sum())
            if decrement <= negligible and self._is_long(after - before):
                negligible = ROUNDING * self._scale
            self._age(decrement, negligible)
        proposal[working] = after
        return _Step(
            coef=coef,
            objective=deviance / 2 + lam * float(costs.sum()),
            proposal=proposal,
            decrement=decrement,
            negligible=negligible,
            gradient=gradient,
            deviance=deviance,
            proposed_deviance=max(deviance - 2 * float(pull @ (after - before)), 0.0),
        )

    def _minimum(self, quadratic: Quadratic, coef: Array, gradient: Array, lam: float) -> Array:
        coefs, _, _ = quadratic.solve(coef, gradient, np.array([lam]), inner_tolerance(self.thresh, self._scale))
        minimum: Array = coefs[0]
        return minimum

    def _is_long(self, step: Array) -> bool:
        """Whether this step of the working variables may move some row's eta far enough to change its curvature."""
        if self.loss.is_quadratic:
            return False
        columns = self._working % self.width
        if np.isnan(self._extents[columns]).any():
            unknown = self._columns[np.isnan(self._extents[self._columns])]
            found = self.data.reduce(lambda block: Extent(0.0, block.only_columns(unknown).extents()))
            self._extents[unknown] = found.high
        return bool((np.abs(step) * self._extents[columns]).max(initial=0.0) > LONG_MOVE)

    def _age(self, decrement: float, negligible: float) -> None:
        """Counts the passes that a fresh Hessian might have saved against the passes that one costs."""
        # A step that ends the search still ages the Hessian: too old a one would make any step look small.
        is_last = decrement <= negligible
        self._wasted += 0.25 if is_last else 1
        cost = 1 + len(self._working) ** 2 / (50 * self.width)
        if self._wasted > cost or (not is_last and decrement > _SLOW * self._last_decrement):
            self._quadratic = None
        self._last_decrement = decrement

    def _widen(self, coef: Array, gradient: Array, lam: float) -> None:
        """If a variable outside the working set should enter, takes the active ones and the nearest to entering."""
        if len(self._working) >= self._n_movable:
            return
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
        spare = min((count // 2 if is_large else count) + _SPARE_VARIABLES, len(entry) - 1)
        nearest = np.argpartition(entry, -spare)[-spare:]
        nearest = (
            nearest[entry[nearest] > 0]
            if 1.4 * (count + spare) < self._n_movable or is_large
            else self._penalty.is_movable
        )
        is_working = is_active.copy()
        is_working[nearest] = True
        self._work_on(np.flatnonzero(is_working))

    def _work_on(self, variables: Array) -> None:
        self._working, self._own = variables, self._penalty.of(variables)
        self._columns = np.unique(variables % self.width) if self.loss.n_outputs > 1 else variables
        self._is_by_columns = len(variables) > self._most and isinstance(self.data, Matrix)
        self._quadratic = None
        self._column_model: ColumnModel | None = None
        if isinstance(self.data, Matrix):
            self.data = self.data.focused(self._columns)

    def _model(self, coef: Array) -> Quadratic:
        """The quadratic in use, or else a new one at `coef`."""
        weights_of, total_weight = self.training

        def summarise(block: Any) -> tuple[tuple[Gram, ...], list[tuple[Array, Array]]]:
            narrow = block.only_columns(self._columns)
            eta = self._eta(narrow, coef.reshape(-1, self.width)[:, self._columns].ravel())
            grams = tuple(narrow.gram(root, root) for root in self.loss.curvatures(block.y, weights_of(block), eta))
            return grams, [(narrow.dense_at, narrow.sparse_at)]

        if self._quadratic is None:
            grams, (places, *_) = self.data.reduce(summarise)
            outputs, columns = np.divmod(self._working, self.width)
            matrices = [gram.matrix(*places)[:-1, :-1] / total_weight for gram in grams]
            hessian = self.loss.hessian(matrices, outputs, np.searchsorted(self._columns, columns))
            self._quadratic, self._wasted = Quadratic(hessian, self._own), 0.0
            self._hessian_deviance = self._deviance
        return self._quadratic

    def _by_columns(self) -> ColumnModel:
        assert isinstance(self.data, Matrix)
        if self._column_model is None:
            shares = self.training.shares(self.data)
            self._column_model = ColumnModel(self.data, shares, self.loss, self._working, self._own, self.width)
        return self._column_model
