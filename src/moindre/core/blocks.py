"""A chunk of rows as numbers. Solvers use its products and never ask how the columns are stored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.summaries import Gram

_RUN, _MOST_NARROW = 512, 32


def _cross_products(columns: Array) -> Array:
    """On few columns, BLAS's symmetric product takes twice as long as its plain ones of small matrices.

    Leaving the last column out of one side is what keeps NumPy from choosing the symmetric one.
    """
    n_rows, width = columns.shape
    if not 1 < width <= _MOST_NARROW or n_rows < 4 * _RUN:
        return columns.T @ columns
    head, rest, last = columns[: n_rows // _RUN * _RUN], columns[n_rows // _RUN * _RUN :], columns[:, -1]
    runs, total = head.T.reshape(width, -1, _RUN).transpose(1, 0, 2), np.empty((width, width))
    total[:-1] = (runs[:, :-1] @ runs.transpose(0, 2, 1)).sum(axis=0) + rest[:, :-1].T @ rest
    total[-1, :-1], total[-1, -1] = total[:-1, -1], last @ last
    return (total + total.T) / 2


@dataclass(slots=True)
class Block:
    """The model's columns on the complete rows of one chunk.

    `dense` is (rows, dense columns + 1), in either order: the spare last column lets one product give X'X and X'y.
    `sparse` holds the columns of large factors as a CSR matrix. `dense_at` and `sparse_at` say which of the model's
    columns each holds. Weights and offset are None where there are none.
    """

    dense: Array
    sparse: Any
    dense_at: Array
    sparse_at: Array
    y: Array
    weights: Array | None
    offset: Array | None
    start: int  # where the chunk begins in the source
    complete: Array | None = None  # which of the chunk's rows these are, unless all
    trials: Array | None = None  # for a response of successes and failures
    shared: bool = False  # kept for later passes, so never overwritten

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def positions(self) -> Array:
        """Each row's position in the source."""
        return self.start + (np.arange(len(self)) if self.complete is None else np.flatnonzero(self.complete))

    @property
    def row_weights(self) -> Array:
        """The weights, or ones where there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def only_rows(self, keep: Array) -> "Block":
        """`keep` is a mask."""
        rows, complete = np.flatnonzero(keep), keep
        if self.complete is not None:
            complete = self.complete.copy()
            complete[self.complete] = keep
        parts = {name: getattr(self, name) for name in ("sparse", "y", "weights", "offset", "trials")}
        kept = {name: part[rows] for name, part in parts.items() if part is not None}
        dense = self.dense.take(rows, axis=0) if self.dense.flags.c_contiguous else self.dense.T.take(rows, axis=1).T
        return replace(self, dense=dense, complete=complete, shared=False, **kept)

    def only_columns(self, columns: Array) -> "Block":
        """`columns` are increasing, and are numbered from zero in the result. It may be used any number of times."""
        places = np.full(len(self.dense_at) + len(self.sparse_at), -1)
        places[columns] = np.arange(len(columns))
        if len(columns) == len(places):
            return replace(self, shared=True)
        in_dense, in_sparse = (np.flatnonzero(places[at] >= 0) for at in (self.dense_at, self.sparse_at))
        return replace(
            self,
            dense=self.dense[:, np.append(in_dense, -1)],
            sparse=self.sparse[:, in_sparse] if len(in_sparse) else None,
            dense_at=places[self.dense_at[in_dense]],
            sparse_at=places[self.sparse_at[in_sparse]],
            shared=True,
        )

    def as_matrix(self) -> Array:
        if self.sparse is None:
            return self.dense[:, :-1]
        return self._in_order(self.dense[:, :-1].T, self.sparse.T.toarray()).T

    def squared(self) -> "Block":
        return replace(self, dense=np.square(self.dense), sparse=None if self.sparse is None else self.sparse.power(2))

    def times(self, coef: Array) -> Array:
        """X @ coef, for coef of shape (columns,) or (columns, k). BLAS is quicker with the thin factor first."""
        product: Array
        if self.sparse is None:
            product = (coef.T @ self.dense[:, :-1].T).T
        else:
            product = self.dense[:, :-1] @ coef[self.dense_at] + self.sparse @ coef[self.sparse_at]
        return product

    def linear_predictor(self, coef: Array) -> Array:
        eta = self.times(coef)
        if self.offset is not None:
            eta += self.offset
        return eta

    def cross(self, values: Array) -> Array:
        """X' @ values, for values of shape (rows,) or (rows, k)."""
        product: Array = (values.T @ self.dense[:, :-1]).T
        return product if self.sparse is None else self._in_order(product, self.sparse.T @ values)

    def squared_norms(self, root: Array) -> Array:
        """The squared length of each row of X @ root, a few columns at a time, since X may be sparse and wide."""
        total = np.zeros(len(self))
        for start in range(0, root.shape[1], 64):
            part = self.times(root[:, start : start + 64])
            total += np.einsum("ij,ij->i", part, part)
        return total

    def extents(self) -> Array:
        """The largest absolute value in each column."""
        largest: Array = np.abs(self.dense[:, :-1]).max(axis=0, initial=0.0)
        if self.sparse is None:
            return largest
        sparse_largest = np.zeros(len(self.sparse_at))
        np.maximum.at(sparse_largest, self.sparse.indices, np.abs(self.sparse.data))
        return self._in_order(largest, sparse_largest)

    def gram(self, target: Array, root_weights: Array | None, extra: Array | None = None) -> Gram:
        """The cross-products of [root_weights * X, target, root_weights * X @ extra].

        Call this last: unless the block is shared, it is weighted in place, while it is still in cache.
        """
        columns = self.dense if extra is None else np.concatenate([self.dense.T, self.times(extra).T]).T
        out = None if self.shared and extra is None else columns
        if root_weights is not None:
            columns = np.multiply(columns, root_weights[:, None], out=out)
        elif out is None:
            columns = columns.copy(order="F")
        columns[:, len(self.dense_at)] = target
        if self.sparse is None:
            return Gram(_cross_products(columns))
        sparse = self.sparse
        if root_weights is not None:
            data = sparse.data * np.repeat(root_weights, np.diff(sparse.indptr))
            sparse = type(sparse)((data, sparse.indices, sparse.indptr), shape=sparse.shape)
        transposed = sparse.T
        return Gram(_cross_products(columns), transposed @ columns, transposed @ sparse)

    def _in_order(self, of_dense: Array, of_sparse: Array) -> Array:
        ordered = np.empty((len(of_dense) + len(of_sparse), *of_dense.shape[1:]))
        ordered[self.dense_at], ordered[self.sparse_at] = of_dense, of_sparse
        return ordered
