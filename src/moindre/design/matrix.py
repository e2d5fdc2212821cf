"""Predictors as one matrix in memory, for models that read it by columns: wide or sparse elastic nets.

Both kinds stand in for `Rows` with a single block, which is themselves. Column 0 is the intercept's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Summary, merge
from moindre.core.threads import map_reduce, n_threads
from moindre.design.standardisation import Standardisation, scale_for

_PANEL_NUMBERS = 120_000
_SLAB_NUMBERS = 300_000
# Irregular, since a periodic column could fall in with even steps.
_TYPICAL_PLACES = np.array([0.0831, 0.3179, 0.4643, 0.7283, 0.9127])
_NONE = np.empty(0, np.intp)


class Moments(NamedTuple):
    """Weighted means of each column and of its square, with a row for each set of weights."""

    mean: Array
    square: Array


class Responses(NamedTuple):
    y: Array
    weights: Array | None
    offset: Array | None
    positions: Array


def _typical_rows(weights: Array) -> Array:
    """A few rows, drawn by their weights."""
    totals = weights.cumsum()
    rows: Array = np.searchsorted(totals, _TYPICAL_PLACES * totals[-1])
    return rows


def _middle(values: Array) -> Array:
    """Columns are shifted by a median, because one wild value would drag a mean far from every other row."""
    middle: Array = np.sort(values, axis=0)[len(values) // 2]
    return middle


@dataclass(frozen=True)
class Matrix:
    """`x` has no column of ones, and is never changed: `standardisation` is applied to what is taken from it."""

    x: Any
    standardisation: Standardisation
    y: Array
    weights: Array | None
    offset: Array | None
    positions: Array

    def reduce(self, summarise: Callable[[Any], Summary]) -> Summary:
        return summarise(self)

    def focused(self, columns: Array) -> Self:
        """The same matrix, ready for coefficients that are zero outside these increasing columns."""
        raise NotImplementedError

    def times(self, coef: Array) -> Array:
        raise NotImplementedError

    def cross(self, values: Array) -> Array:
        raise NotImplementedError

    def only_columns(self, columns: Array) -> Block:
        raise NotImplementedError

    def compressed(self, columns: Array) -> Any:
        """These columns, which leave out the intercept's, as a CSC matrix."""
        raise NotImplementedError

    def _block(self, dense: Array, sparse: Any, n_dense: int, n_columns: int) -> Block:
        at = np.arange(n_columns)
        return Block(dense, sparse, at[:n_dense], at[n_dense:], self.y, self.weights, self.offset, 0, shared=True)


@dataclass(frozen=True)
class DenseMatrix(Matrix):
    """Columns in focus are held in full precision. The rest need only be screened, which a float32 copy does at
    twice the speed: its error is about 1e-7 of a gradient's scale."""

    screen: Array
    focus: Array
    exact: Array  # (columns in focus, rows)

    @classmethod
    def of(cls, x: Array, responses: Responses, shares: Array, centre: bool) -> tuple[Self, Moments]:
        """`shares` is (sets, rows): weights that sum to one, the first over all the rows."""
        n_rows, width = x.shape
        screen = np.empty((n_rows, width + 1), np.float32, order="F" if x.strides[0] < x.strides[1] else "C")
        shift, scale, screen[:, 0] = np.zeros(width + 1), np.ones(width + 1), 1.0
        moments = Moments(np.ones((len(shares), width + 1)), np.ones((len(shares), width + 1)))
        typical = _typical_rows(shares[0])
        step = max(_PANEL_NUMBERS // n_rows, 16)

        def measure(at: slice, values: Array) -> None:
            screen[:, at], moments.mean[:, at] = values, shares @ values
            moments.square[:, at] = shares @ np.square(values, out=values)

        def prepare(start: int) -> None:
            at, part = slice(start + 1, start + step + 1), x[:, start : start + step]
            shift[at] = _middle(part[typical]) * centre
            measure(at, part - shift[at])
            if not ((moments.square[0, at] > 1e-30) & (moments.square[0, at] < 1e30)).all():
                values = part - shift[at]
                scale[at] = np.ldexp(1.0, -np.frexp(np.abs(values).max(axis=0))[1].clip(-1000))
                shift[at] *= scale[at]
                measure(at, values * scale[at])

        map_reduce(prepare, range(0, width, step), merge)
        return cls(x, Standardisation(shift, scale), *responses, screen, _NONE, np.empty((0, n_rows))), moments

    def take(self, columns: Array) -> Array:
        """Shape (columns, rows)."""
        shift, scale, _ = self.standardisation
        assert scale is not None
        taken: Array = self.x.T[np.maximum(columns - 1, 0)] * scale[columns, None]
        taken -= shift[columns, None]
        taken[columns == 0] = 1.0
        return taken

    def focused(self, columns: Array) -> Self:
        return replace(self, focus=columns, exact=self.take(columns))

    def times(self, coef: Array) -> Array:
        product: Array = self.exact.T @ coef[self.focus]
        return product

    def screened(self, values: Array) -> tuple[Array, float]:
        """`values` (k, rows) @ X in float32, and the unit that it is in."""
        unit = float(np.abs(values).max()) or 1.0
        rough = (values / unit).astype(np.float32)
        return rough @ self.screen if self.screen.flags.c_contiguous else (self.screen.T @ rough.T).T, unit

    def cross(self, values: Array) -> Array:
        rough, unit = self.screened(values.T)
        product: Array = rough.T.astype(np.float64) * unit
        product[self.focus] = self.exact @ values
        return product

    def _taken(self, columns: Array) -> Array:
        return self.exact if np.array_equal(columns, self.focus) else self.take(columns)

    def only_columns(self, columns: Array) -> Block:
        dense = np.concatenate([self._taken(columns), np.zeros((1, len(self.y)))]).T
        return self._block(dense, None, len(columns), len(columns))

    def compressed(self, columns: Array) -> Any:
        from scipy.sparse import csc_array

        n_rows, count = len(self.y), len(columns)
        layout = np.tile(np.arange(n_rows, dtype=np.int32), count), np.arange(count + 1, dtype=np.int32) * n_rows
        return csc_array((self.exact[np.searchsorted(self.focus, columns)].ravel(), *layout), shape=(n_rows, count))


@dataclass(frozen=True)
class SparseMatrix(Matrix):
    """`x` is a CSC matrix of our own, already standardised. Only a column with no zeros can need a shift."""

    focus: Array
    exact: Any  # the columns in focus, less the intercept's
    slabs: list[Any]  # x', in a part for each thread

    @classmethod
    def of(cls, x: Any, responses: Responses, shares: Array, centre: bool) -> tuple[Self, Moments]:
        counts = np.diff(x.indptr)
        scale = scale_for(abs(x).max(axis=0).toarray().ravel())
        x = type(x)((x.data * np.repeat(scale, counts), x.indices, x.indptr), shape=x.shape)
        shift = np.zeros(len(counts))
        if centre and (is_full := counts == x.shape[0]).any():
            shift[is_full] = _middle(x.data[x.indptr[:-1][is_full] + _typical_rows(shares[0])[:, None]])
            x.data -= np.repeat(shift, counts)
        ends = np.linspace(0, len(counts), min(n_threads(), 1 + x.nnz // _SLAB_NUMBERS) + 1).astype(int)
        slabs = [x[:, start:stop].T for start, stop in pairwise(ends)]
        moments = Moments(*(np.insert(shares @ part, 0, 1.0, axis=1) for part in (x, x.power(2))))
        standardisation = Standardisation(np.append(0.0, shift), np.append(1.0, scale))
        return cls(x, standardisation, *responses, _NONE, x[:, :0], slabs), moments

    def focused(self, columns: Array) -> Self:
        columns = columns[columns > 0]
        return replace(self, focus=columns, exact=self.x[:, columns - 1])

    def times(self, coef: Array) -> Array:
        product: Array = self.exact @ coef[self.focus] + coef[0]
        return product

    def cross(self, values: Array) -> Array:
        parts = map_reduce(lambda slab: [slab @ values], self.slabs, merge)
        return np.concatenate([values.sum(axis=0, keepdims=True), *parts])

    def only_columns(self, columns: Array) -> Block:
        n_dense = int(0 in columns[:1])
        dense = np.ones((len(self.y), n_dense + 1), order="F")
        sparse = self.compressed(columns[n_dense:]).tocsr() if len(columns) > n_dense else None
        return self._block(dense, sparse, n_dense, len(columns))

    def compressed(self, columns: Array) -> Any:
        return self.exact if np.array_equal(columns, self.focus) else self.x[:, columns - 1]
