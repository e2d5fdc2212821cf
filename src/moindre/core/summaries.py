"""Summaries of rows, and how they merge.

A summary is anything that adds (a number, an array, a list, a Counter) or a tuple of summaries. None is the summary
of no rows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from moindre.core.arrays import Array

Summary = TypeVar("Summary")


def merge(first: Summary, second: Summary) -> Summary:
    if first is None or second is None:
        return second if first is None else first
    merged: Any
    if isinstance(first, tuple) and isinstance(second, tuple):
        merged = tuple.__new__(type(first), map(merge, first, second))
    else:
        merged = first + second  # type: ignore[operator]
    return merged  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True)
class Extent:
    """The least and greatest value: numbers, or arrays with an entry per column."""

    low: Any
    high: Any

    @classmethod
    def of(cls, values: Any) -> "Extent":
        """Over the first axis. That of no rows merges as nothing."""
        return cls(values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf))

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Gram(NamedTuple):
    """Weighted cross-products of a block's columns, kept in parts so that a large factor costs little per chunk."""

    dense: Array  # the dense columns, then the target, then any extra columns
    cross: Array | None = None  # sparse columns by dense columns
    sparse: Any = None  # sparse columns by sparse columns, as a SciPy sparse matrix

    def matrix(self, dense_at: Array, sparse_at: Array) -> Array:
        """The whole matrix: the model's columns in their own order, then the target, then any extra columns."""
        if self.cross is None:
            return self.dense
        size = len(self.dense) + len(sparse_at)
        dense_at = np.concatenate([dense_at, np.arange(len(dense_at) + len(sparse_at), size)])
        whole = np.zeros((size, size))
        whole[np.ix_(dense_at, dense_at)] = self.dense
        whole[np.ix_(sparse_at, dense_at)] = self.cross
        whole[np.ix_(dense_at, sparse_at)] = self.cross.T
        entries = self.sparse.tocoo()
        whole[sparse_at[entries.row], sparse_at[entries.col]] = entries.data
        return whole
