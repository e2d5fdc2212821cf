"""The rows that a network learns from, and how their columns are scaled on the way in."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.summaries import Extent, Summary, merge
from moindre.core.threads import map_reduce
from moindre.design.standardisation import is_extreme, scale_for
from moindre.kernels.moments import column_sums
from moindre.kernels.network import gather

_BATCH_NUMBERS, _FEWEST_ROWS = 60_000, 256
_SUMMED_NUMBERS = 2_000_000
# A column that is mostly zero, as a rare level's or an outer pixel's is, has a deviation far below its other values.
# It is scaled so that those are typically of this size.
_SPARSE_SIZE = 2.0


class Columns(NamedTuple):
    mean: Array
    deviation: Array
    spread: Array  # what standardising divides by

    @classmethod
    def of(cls, x: Array, rows: Array) -> Self:
        origin, step = x[rows[0]].astype(np.float64), _SUMMED_NUMBERS // max(x.shape[1], 1) + 1

        def sums(unit: Array) -> tuple[Array, Extent]:
            def of_run(start: int) -> tuple[Array, Extent]:
                found = column_sums(x, rows[start : start + step], origin, unit)
                return found, Extent(0.0, found[2])

            return map_reduce(of_run, range(0, len(rows), step), merge)

        totals, extent = sums(unit := np.ones(len(origin)))
        if is_extreme(extent.high.tolist()):
            totals, extent = sums(unit := scale_for(extent.high))
        mean, square, _, zeros = totals / len(rows)
        deviation = np.sqrt(np.maximum(square - mean * mean, 0.0))
        others = np.hypot(deviation, origin * unit + mean) / np.sqrt(np.maximum(1 - zeros, 1 / len(rows)))
        spread = np.maximum(deviation, (zeros > 0.5) * others / _SPARSE_SIZE)
        return cls(origin + mean / unit, deviation / unit, spread / unit)

    def scaling(self, standardise: bool, has_bias: bool) -> Array:
        """Shifts and factors, the bias's first. A constant column is silenced, unless it stands in for the bias."""
        scaling = np.zeros((2, len(self.mean) + 1))
        scaling[1, 0], scaling[1, 1:] = has_bias, 1.0
        if standardise:
            size = self.spread if has_bias else np.hypot(self.mean, self.deviation)
            scaling[:, 1:] = self.mean * has_bias, np.where(size > 0, 1 / size, 0.0)
        return scaling


def map_batches(
    x: Array,
    rows: Array,
    scaling: Array,
    summarise: Callable[[Array, Array], Summary],
    units: int = 0,
    dtype: Any = float,
) -> Summary:
    """Merges summarise(batch, its rows). A batch and the values of that many `units` stay in the cache."""

    def of_run(own: Array) -> Summary:
        return summarise(batch_of(x, own, scaling, dtype), own)

    return map_reduce(of_run, runs(rows, x.shape[1] + 3 * units), merge)


def runs(rows: Array, width: int) -> list[Array]:
    count = -(-len(rows) // max(_BATCH_NUMBERS // (width + 1), _FEWEST_ROWS)) or 1
    return [rows[len(rows) * at // count : len(rows) * (at + 1) // count] for at in range(count)]


def batch_of(x: Array, rows: Array, scaling: Array, dtype: Any = float) -> Array:
    if scaling.shape != (2, x.shape[1] + 1):
        raise ValueError("The shapes of a network's arrays disagree.")
    batch = np.empty((len(rows), x.shape[1] + 1), dtype)
    gather(x, rows, scaling, batch)
    return batch


class Examples(NamedTuple):
    """`rows` are those of `x`, `y` and `weights` that count. For a softmax, `y` is one column of classes."""

    x: Array
    y: Array
    weights: Array
    rows: Array
    scaling: Array

    def only(self, rows: Array) -> Self:
        """Their weights get a mean of one."""
        return self._replace(rows=rows, weights=self.weights / self.weights[rows].mean())

    def mean_gram(self) -> Array:
        def summarise(batch: Array, rows: Array) -> Array:
            batch *= np.sqrt(self.weights[rows])[:, None]
            return batch.T @ batch

        return map_batches(self.x, self.rows, self.scaling, summarise) / len(self.rows)
