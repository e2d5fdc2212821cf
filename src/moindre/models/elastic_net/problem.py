"""Chooses how an elastic net's rows are read, and solves its path on all of them or on all but one fold."""

import math
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError
from moindre.core.progress import Progress
from moindre.core.summaries import Gram
from moindre.core.threads import single_threaded_blas
from moindre.design.bare import is_sparse
from moindre.design.matrix import DenseMatrix, Matrix, Moments, Responses, SparseMatrix
from moindre.design.rows import Rows
from moindre.design.standardisation import Standardisation
from moindre.models.elastic_net.data import NetData, is_tall
from moindre.models.elastic_net.options import Options, PerColumn
from moindre.models.folds import Folds
from moindre.solvers.penalised import small
from moindre.solvers.penalised.newton import MOST_GRAM_VARIABLES, NewtonPath, Training
from moindre.solvers.penalised.path import Grid, Path, follow
from moindre.solvers.penalised.penalty import PathSolver, Penalty
from moindre.solvers.penalised.quadratic import GramPath
from moindre.solvers.penalised.wide import WidePath, WideRidgePath
from moindre.solvers.target import Target

_CONSTANT = 1e-13  # a variance below this share of the mean square is rounding
_OFF_CENTRE = 1e-6  # and below this share, it has lost digits
_TRACE = 1e-10  # a lasso's term that moves eta by less than this share of the response's deviation is rounding
_MOST_FOLD_GRAM_NUMBERS = 50_000_000
_FEWEST_THREADED_NUMBERS = 200_000
_LEAST_ALPHA = 1e-3  # ridge never zeroes a coefficient, so glmnet starts its grid where this alpha would


def _far_means(moments: Moments, origins: Array | float) -> Array:
    """The means over all the rows that dwarf their deviations, and are not just the rounding of a constant; else 0."""
    mean, square = moments.mean[0], moments.square[0]
    is_far = (square - mean * mean < _OFF_CENTRE * square) & (np.abs(mean) > _CONSTANT * np.abs(origins))
    return np.where(is_far, mean, 0.0)


class Problem:
    """`folds` numbers each row of the source from 1. Training set 0 has every row, and set k all but fold k."""

    def __init__(
        self, data: NetData, options: Options, columns: PerColumn, folds: Folds | None = None, verify: bool = False
    ) -> None:
        self.data, self.options, self.columns, self.folds = data, options, columns, folds
        self.n_folds = 0 if folds is None else int(folds.max())
        self.is_gaussian = options.family == "gaussian"
        self.target = Target.choose(data.rows.glimpse, data.intercept) if self.is_gaussian else Target()
        self.fold_grams: Array | None = None
        self._read(data.rows, verify)
        if data.intercept:
            self._recentre()
        self._small = small.SmallTable.of(self.source, len(data.names), data.loss) if self._is_small() else None
        variances = self._moments.square - np.square(self._moments.mean)
        self.deviations = np.sqrt(np.where(variances > _CONSTANT * self._moments.square, variances, 0.0))

    def _read(self, rows: Rows, verify: bool) -> None:
        data, width = self.data, len(self.data.names)
        self.source: Rows | Matrix = rows
        self.standardisation = rows.standardisation
        by_rows = data.bare is None and is_tall(rows.source.n_rows, width - 1)
        if by_rows and self.is_gaussian and self.n_folds * width**2 <= _MOST_FOLD_GRAM_NUMBERS:
            self._summarise(rows)
        elif by_rows and not self.is_gaussian and (width - 1) * data.loss.n_outputs <= MOST_GRAM_VARIABLES:
            self.source = rows.cached()
            self._measure(self.source)
        else:
            self._gather(verify)

    def _recentre(self) -> None:
        """Origins are chosen on a few rows. Where those misled, the rows are read again from their exact means."""
        rows, target = self.data.rows, self.target
        if self.is_gaussian and (mean := float(_far_means(self._y, target.origin * target.scale))):
            self.target = target._replace(origin=target.origin + mean / target.scale)
        # A matrix chooses its origins among the rows that count, and so cannot be misled.
        if isinstance(self.source, Rows):
            shift, scale, _ = rows.standardisation
            if (means := _far_means(self._moments, shift) * rows.layout.centred).any():
                rows = Rows(rows.design, rows.source, rows.family, Standardisation(shift + means, scale))
        if rows is not self.data.rows or self.target is not target:
            self._read(rows, verify=False)

    def _is_small(self) -> bool:
        n_rows, width = self.data.rows.source.n_rows, len(self.data.names)
        if self.is_gaussian or self.data.rows.source.is_streamed:
            return False
        n_moving = width if self.options.alpha == 0 else 1 + int((self.columns.factors == 0).sum())
        return small.is_small(n_rows, width, self.data.loss.n_outputs, n_moving, self.folds is not None)

    def _set_weights(self, block: Any) -> Array:
        """Shape (training sets, rows)."""
        weights = np.ones((1, len(block.y))) if block.weights is None else block.weights[None]
        if self.folds is None:
            return weights
        return weights * (self.folds[block.positions] != np.arange(self.n_folds + 1)[:, None])  # type: ignore[no-any-return]

    def _summarise(self, rows: Rows) -> None:
        """One pass gives a Gram matrix per fold. A training set's is the sum of the others'."""

        def summarise(block: Block) -> tuple[Gram, ...]:
            if self.folds is None:
                return (self.target.gram(block),)
            own = self.folds[block.positions]
            return tuple(self.target.gram(block.only_rows(own == fold)) for fold in range(1, self.n_folds + 1))

        self.fold_grams = np.array([rows.matrix(gram) for gram in rows.reduce(summarise)])
        if not np.isfinite(self.fold_grams).all():
            raise DataError("The values or weights are so large that their squares overflow. Use smaller units.")
        self._members = np.arange(len(self.fold_grams)) + 1 != np.arange(self.n_folds + 1)[:, None]
        sums, squares = self._members @ self.fold_grams[:, 0], self._members @ np.einsum("kii->ki", self.fold_grams)
        self.weights = sums[:, 0]
        self._moments = Moments(sums[:, :-1] / sums[:, :1], squares[:, :-1] / sums[:, :1])
        self._y = Moments(sums[:, -1] / self.weights, squares[:, -1] / self.weights)

    def _measure(self, rows: Rows) -> None:
        def summarise(block: Block) -> tuple[Array, Array]:
            weights = self._set_weights(block).T
            return block.cross(weights).T, block.squared().cross(weights).T

        sums, squares = rows.reduce(summarise)
        self.weights = sums[:, 0]
        self._moments = Moments(sums / sums[:, :1], squares / sums[:, :1])

    def _gather(self, verify: bool) -> None:
        data, rows = self.data, self.data.rows
        x = data.bare.rows(data.positions, verify) if data.bare is not None else rows.predictors()
        has_offset = bool(rows.design.offsets) and not self.is_gaussian
        responses = Responses(
            rows.collect(self.target.of if self.is_gaussian else lambda block: block.y),
            None if rows.glimpse.weights is None else rows.collect(lambda block: np.asarray(block.weights)),
            rows.collect(lambda block: np.asarray(block.offset)) if has_offset else None,
            data.positions,
        )
        shares = self._set_weights(responses)
        self.weights = shares.sum(axis=1)
        shares = shares / self.weights[:, None]
        matrix, self._moments = (SparseMatrix if is_sparse(x) else DenseMatrix).of(x, responses, shares, data.intercept)
        self.source, self.standardisation = matrix, matrix.standardisation
        if data.bare is None:
            self.standardisation = rows.standardisation.then(matrix.standardisation)
        self._y = Moments(shares @ responses.y, shares @ np.square(responses.y))

    def _response_spread(self, training: int) -> float:
        """The scale of eta: a Gaussian response's deviation, and otherwise one."""
        if not self.is_gaussian:
            return 1.0
        variance = self._y.square[training] - self.data.intercept * self._y.mean[training] ** 2
        return math.sqrt(variance) if variance > 0 else 1.0

    def _penalty(self, training: int) -> tuple[Penalty, Array]:
        """And the gradients at which the grid starts."""
        options, deviations, (factors, lower, upper) = self.options, self.deviations[training, 1:], self.columns
        scale = 1.0 if self.standardisation.scale is None else self.standardisation.scale[1:]
        is_movable = (deviations > 0) & (factors < math.inf)
        unit = deviations if options.standardize else scale
        weight = np.where(is_movable, factors, 0.0) * unit
        # glmnet scales a Gaussian response to unit deviation, and lambda with it, which leaves this in the ridge part.
        spread = self._response_spread(training)
        parts = np.zeros((5, len(deviations) + 1))
        parts[0, 1:], parts[1, 1:] = options.alpha * weight, (1 - options.alpha) / spread * weight * unit
        parts[2:4, 1:] = np.where(is_movable, np.array([lower, upper]) * (self.target.scale / scale), 0.0)
        parts[4, 1:] = max(options.alpha, _LEAST_ALPHA) * weight
        if self.data.intercept:
            parts[2:4, 0] = -math.inf, math.inf
        parts = np.tile(parts, self.data.loss.n_outputs) if self.data.loss.n_outputs > 1 else parts
        return Penalty(*parts[:4]), parts[4]

    def _solver(self, training: int, penalty: Penalty, progress: Progress) -> PathSolver:
        total, source, folds = float(self.weights[training]), self.source, self.folds
        if self.fold_grams is not None:
            gram = np.tensordot(self._members[training] / total, self.fold_grams, 1)
            return GramPath(gram, penalty, self.options.thresh)

        known: dict[int, Array] = {}
        is_kept = isinstance(source, Matrix) or source.keeps_blocks

        def weights_of(block: Any) -> Any:
            if not training or folds is None:
                return block.weights
            if (weights := known.get(id(block.y))) is None:
                weights = (folds[block.positions] != training) * (1.0 if block.weights is None else block.weights)
                if is_kept:
                    known[id(block.y)] = weights
            return weights

        kind = NewtonPath
        if isinstance(source, DenseMatrix):
            if WideRidgePath.applies(penalty, len(self.data.names), len(source.y)):
                kind = WideRidgePath
            elif self.is_gaussian and self.options.alpha > 0:
                kind = WidePath
        counting = Training(weights_of, total)
        general = partial(kind, source, counting, self.data.loss, penalty, self.options.thresh, progress)
        if self._small is None:
            return general()
        shares = np.concatenate(source.reduce(lambda block: [counting.shares(block)]))
        return small.SmallPath(self._small, shares, penalty, self.options.thresh, general)

    @property
    def gains_from_threads(self) -> bool:
        """Where Newton steps are mostly Python, folds would only fight over the GIL."""
        if self.fold_grams is None and self.data.rows.source.is_streamed:
            return False
        return (
            self.fold_grams is not None
            or self._small is not None
            or self.data.rows.census.n_complete * len(self.data.names) > _FEWEST_THREADED_NUMBERS
        )

    def grid(self) -> Array | Grid:
        options, (_, lower, upper) = self.options, self.columns
        if options.lambdas is not None:
            return options.lambdas
        ratio = options.lambda_min_ratio or (0.01 if self.data.rows.census.n_complete < len(lower) else 1e-4)
        # Under a bound of zero the path may stay flat for a while, and then go on.
        return Grid(options.nlambda, ratio, options.family, ends_when_flat=bool(lower.all() and upper.all()))

    def path(self, training: int, wanted: Array | Grid, progress: Progress) -> Path:
        """Lambdas are in the data's units, and coefficients and deviances in the problem's."""
        penalty, per_lambda = self._penalty(training)
        scale = self.target.scale
        # Many light passes: starting BLAS's threads for each would cost more than it saves.
        is_light = self._small is not None or (self.fold_grams is None and not isinstance(self.source, DenseMatrix))
        with single_threaded_blas() if is_light else nullcontext():
            scaled = wanted if isinstance(wanted, Grid) else wanted * scale
            solver = self._solver(training, penalty, progress)
            path = follow(solver, penalty, per_lambda, self.data.loss.n_outputs, scaled, progress)
        return path._replace(lambdas=path.lambdas / scale)

    def _common_parts(self, path: Path) -> Array:
        """Only differences between classes matter. Where the penalty leaves the rest free, glmnet centres them."""
        factors, lower, upper = (part[path.columns[1:] - 1, None] for part in self.columns)
        slopes = path.coefs[1:]
        lasso = np.median(slopes, axis=2) if self.options.alpha == 1 else 0.0
        common = np.where(factors * path.lambdas == 0, slopes.mean(axis=2), lasso)
        return np.where(np.isinf(lower) & np.isinf(upper), common, 0.0)[..., None]

    def _clear_traces(self, path: Path, training: int) -> None:
        """Rounding can leave a trace of a variable that is just about to enter, or that has a duplicate."""
        at = path.columns[1:]
        sizes = self.deviations[training, at] if self.data.intercept else np.sqrt(self._moments.square[training, at])
        is_penalised = (self.columns.factors[at - 1] > 0) & (sizes > 0)
        least = np.where(is_penalised, _TRACE * self._response_spread(training) / sizes, 0.0)
        # By lambda, output and column, which is the order in memory.
        slopes = path.coefs[1:, : np.count_nonzero(path.lambdas)].transpose(1, 2, 0)
        slopes[(slopes < least) & (slopes > -least) & (slopes != 0)] = 0.0

    def in_data_units(self, path: Path, training: int = 0) -> Path:
        """This overwrites the coefficients of `path`: a long path of many columns is too large to copy."""
        coefs, (shift, scale, _) = path.coefs, self.standardisation.of_columns(path.columns)
        if self.data.loss.n_outputs > 1:
            coefs[1:] -= self._common_parts(path)
        if self.options.alpha > 0:
            self._clear_traces(path, training)
        coefs[0] -= np.einsum("i,ijk->jk", shift, coefs)
        coefs *= (1.0 if scale is None else scale[:, None, None]) / self.target.scale
        coefs[0] += self.target.origin
        if self.data.loss.n_outputs > 1:
            coefs[0] -= coefs[0].mean(axis=1, keepdims=True)
        return path._replace(null_deviance=path.null_deviance / self.target.scale / self.target.scale)
