"""Statistics of a whole column, wherever its rows are. The functions that learn from the data are written on these."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.core.summaries import Extent
from moindre.data.columns import Column, Factor, as_factor, from_values, missing, numbers, recode, text, to_values
from moindre.data.joining import MOST_LEVELS, Distinct
from moindre.data.table import Chunk
from moindre.formula.evaluation import evaluate
from moindre.formula.syntax import Node, deparse, names_in

_CHUNK_ROWS = 100_000
_RADIX_BITS = 16
Reduce = Callable[[Callable[[Array], Any]], Any]


@dataclass(frozen=True)
class Streamed:
    """A column, or a matrix, that is computed piece by piece. `example` is its value on the stream's sample."""

    stream: Any
    names: tuple[str, ...]
    value: Callable[[Chunk], Column]
    example: Column

    @property
    def ndim(self) -> int:
        return 1 if isinstance(self.example, Factor) else self.example.ndim

    def __len__(self) -> int:
        return int(self.stream.n_rows)

    def then(self, function: Callable[[Any], Column]) -> "Streamed":
        value = self.value
        return replace(self, value=lambda chunk: function(value(chunk)), example=function(self.example))


class Numbers:
    """The known values of a column. `reduce(f)` merges f(values) over runs of them, which may be empty."""

    def __init__(self, reduce: Reduce, values: Array | None = None) -> None:
        self.reduce, self._values = reduce, values

    @classmethod
    def of(cls, columns: Sequence[Any], at: int = 0) -> "Numbers":
        """Of one among these columns, on the rows where none is missing."""

        def known(own: list[Array]) -> Array:
            absent = np.logical_or.reduce([missing(each) for each in own])
            return own[at][~absent] if absent.any() else own[at]

        if not isinstance(columns[0], Streamed):
            values = known(list(map(numbers, columns)))
            return cls(lambda summarise: summarise(values), values)
        columns = [each.then(numbers) for each in columns]
        names = tuple(dict.fromkeys(name for each in columns for name in each.names))
        makers = [each.value for each in columns]
        stream = columns[0].stream
        return cls(
            lambda summarise: stream.reduce(
                lambda chunk: summarise(known([make(chunk) for make in makers])), _CHUNK_ROWS, names
            )
        )

    def between(self, low: float, high: float) -> "Numbers":
        if low <= self.low and self.high <= high:
            return self

        def inside(values: Array) -> Array:
            return values[(values >= low) & (values <= high)]

        whole = self.reduce
        return Numbers(
            lambda summarise: whole(lambda values: summarise(inside(values))),
            None if self._values is None else inside(self._values),
        )

    @cached_property
    def _first_pass(self) -> tuple[int, Extent]:
        found: tuple[int, Extent] = self.reduce(lambda values: (len(values), Extent.of(values)))
        return found

    @property
    def count(self) -> int:
        return self._first_pass[0]

    @property
    def low(self) -> float:
        return float(self._first_pass[1].low)

    @property
    def high(self) -> float:
        return float(self._first_pass[1].high)

    def total(self) -> float:
        return float(self.reduce(np.sum))

    @cached_property
    def mean(self) -> float:
        """Measured from the value nearest zero, that of a constant column is exact."""
        anchor = min(max(0.0, self.low), self.high)
        return anchor + float(self.reduce(lambda values: (values - anchor).sum())) / self.count

    def reach(self, origin: float) -> float:
        return max(self.high - origin, origin - self.low)

    def deviation(self, origin: float) -> float:
        """The root mean square about `origin`, over one fewer than the count, without overflow."""
        unit = self.reach(origin)
        squares = unit and float(self.reduce(lambda values: np.square((values - origin) / unit).sum()))
        return unit * math.sqrt(squares / max(self.count - 1, 1))

    def count_distinct(self, most: int) -> int:
        """Or `most`, if there are more."""

        def few(values: Array) -> Counter[float]:
            found = np.unique(values[:1000])
            return Counter((found if len(found) >= most else np.unique(values))[:most].tolist())

        return min(len(self.reduce(few)), most)

    def quantiles(self, probabilities: Array) -> Array:
        """By R's default rule."""
        if self._values is not None:
            return np.quantile(self._values, probabilities)
        places = probabilities * (self.count - 1)
        below, above = np.split(self._ranked(np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)), 2)
        return below + (places % 1) * (above - below)  # type: ignore[no-any-return]

    def _ranked(self, ranks: Array) -> Array:
        """The values that would have these places if sorted. Each pass counts by 16 more bits of their keys."""
        prefixes, ranks = np.zeros(len(ranks), np.uint64), ranks.copy()
        for shift in range(64 - _RADIX_BITS, -1, -_RADIX_BITS) if len(ranks) else ():

            def tally(values: Array, wanted: Array = np.unique(prefixes), shift: int = shift) -> _Tally:  # noqa: B008
                keys = _keys(values) >> np.uint64(shift)
                return _Tally(*np.unique(keys[np.isin(keys >> np.uint64(_RADIX_BITS), wanted)], return_counts=True))

            found = self.reduce(tally)
            before = np.append(0, found.counts.cumsum())
            ranks += before[np.searchsorted(found.keys, prefixes << np.uint64(_RADIX_BITS))]
            at = np.searchsorted(before, ranks, "right") - 1
            prefixes, ranks = found.keys[at], ranks - before[at]
        return np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64)


_SIGN = np.uint64(1 << 63)


def _keys(values: Array) -> Array:
    """Integers in the order of the numbers."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


@dataclass(frozen=True)
class _Tally:
    keys: Array
    counts: Array

    def __add__(self, other: "_Tally") -> "_Tally":
        keys, at = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        return _Tally(keys, np.bincount(at, np.concatenate([self.counts, other.counts])).astype(np.int64))


def distinct_rows(nodes: Sequence[Node], rows: Chunk) -> list[Column]:
    """Columns in which every combination of these expressions' values occurs. In memory, simply their values."""
    examples, stream = [evaluate(node, rows) for node in nodes], rows.table.stream
    if stream is None:
        return examples

    def combinations(chunk: Chunk) -> Distinct:
        columns, cells = [evaluate(node, chunk) for node in nodes], np.zeros(chunk.n_rows, np.int64)
        for factor in map(as_factor, columns):
            _, firsts, cells = np.unique(cells * (len(factor.levels) + 1) + factor.codes + 1, True, True)
        values = (to_values(each[firsts]) if isinstance(each, Factor) else each[firsts].tolist() for each in columns)
        return Distinct([tuple(None if value != value else value for value in row) for row in zip(*values)])

    names = tuple(dict.fromkeys(name for node in nodes for name in names_in(node)))
    if len(found := stream.reduce(combinations, _CHUNK_ROWS, names).seen) > MOST_LEVELS:
        raise FormulaError(f"{deparse(nodes[0])[:200]} makes more than the limit of {MOST_LEVELS:,} levels.")
    return [_like(example, values) for example, values in zip(examples, zip(*found))]


def _like(example: Column, values: tuple[Any, ...]) -> Column:
    if not isinstance(example, Factor):
        return np.array(values, example.dtype if all(type(value) is int for value in values) else float)
    found = from_values(values)
    if example.kind == "text":
        return found if isinstance(found, Factor) and found.kind == "text" else text(np.full(len(values), -1), [])
    return Factor(recode(found, example.levels), example.levels, example.kind)
