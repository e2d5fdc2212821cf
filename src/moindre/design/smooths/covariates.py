"""What a smooth learns from its predictors on the complete rows, wherever those are."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array, scrambled, spread_positions
from moindre.core.summaries import Summary
from moindre.data.columns import numbers
from moindre.data.table import Chunk
from moindre.design.design import Design
from moindre.design.freezing import check_finite
from moindre.design.rows import Rows
from moindre.formula.evaluation import evaluate

# How many distinct points of a stream are kept: for one smooth, and for all together.
_MOST_POINTS, _MOST_IN_ALL = 2**20, 2**22


class Distinct(NamedTuple):
    """The different points among some rows, in order. Nothing learned from them depends on the order of the rows."""

    points: Array  # (dimension, points)
    counts: Array | None  # how many rows each stands for, unless one

    @classmethod
    def of(cls, columns: Sequence[Array], counts: Array | None = None) -> "Distinct":
        if len(columns) == 1 and counts is None:
            points = np.sort(columns[0])[None]
        else:
            order = np.lexsort(columns[::-1])
            points, counts = np.array(columns)[:, order], None if counts is None else counts[order]
        differs = points[:, 1:] != points[:, :-1]
        is_new = differs[0] if len(columns) == 1 else differs.any(axis=0)
        if np.count_nonzero(is_new) == len(is_new):
            return cls(points, counts)
        firsts = np.flatnonzero(np.append(True, is_new))
        return cls(points[:, firsts], np.add.reduceat(cls(points, counts).row_counts, firsts))

    @classmethod
    def joined(cls, parts: Sequence["Distinct"]) -> "Distinct":
        points = list(np.hstack([part.points for part in parts]))
        is_counted = any(part.counts is not None for part in parts)
        return cls.of(points, np.concatenate([part.row_counts for part in parts]) if is_counted else None)

    @property
    def size(self) -> int:
        return self.points.shape[1]  # type: ignore[no-any-return]

    @property
    def row_counts(self) -> Array:
        return np.ones(self.size) if self.counts is None else self.counts

    def mean(self, values: Array) -> Array:
        """Over the rows, of `values` that have a column for each point."""
        if self.counts is None:
            return values.sum(axis=1) / self.size  # type: ignore[no-any-return]
        return values @ self.counts / self.counts.sum()  # type: ignore[no-any-return]

    def only(self, keep: Array) -> "Distinct":
        return Distinct(self.points[:, keep], None if self.counts is None else self.counts[keep])

    def extremes(self) -> Array:
        """Which points have the least or greatest value of some predictor."""
        return np.unique([self.points.argmin(axis=1), self.points.argmax(axis=1)])

    def thinned(self, most: int) -> "Distinct":
        """A point from each of `most` equal runs, standing for the run's rows, and each predictor's extremes.

        With several predictors its place in the run is irregular, since a grid would fall in with any fixed stride.
        """
        if self.size <= most:
            return self
        firsts = np.arange(most) * self.size // most
        counts = np.diff(firsts, append=self.size) if self.counts is None else np.add.reduceat(self.counts, firsts)
        if len(self.points) == 1:
            return Distinct(self.points[:, np.linspace(0, self.size - 1, most).round().astype(np.intp)], counts)
        chosen = spread_positions(self.size, most)
        extremes = np.setdiff1d(self.extremes(), chosen)
        return Distinct(self.points[:, np.append(chosen, extremes)], np.append(counts, np.zeros(len(extremes))))


def points_of(design: Design, variables: Sequence[int], chunk: Chunk) -> list[Array]:
    return [numbers(evaluate(design.variables[at].expression, chunk)) for at in variables]


def _checked_points(design: Design, variables: Sequence[int], chunk: Chunk) -> list[Array]:
    points = points_of(design, variables, chunk)
    for at, values in zip(variables, points):
        check_finite(design.variables[at].label, values, chunk)
    return points


class Covariates:
    """In memory."""

    def __init__(self, design: Design, rows: Chunk) -> None:
        self.design, self.n_rows, self._rows, self.notes = design, rows.n_rows, rows, list[str]()

    def distinct(self, variables: tuple[int, ...]) -> Distinct:
        found = Distinct.of(points_of(self.design, variables, self._rows))
        if len(variables) > 1 or not np.isfinite(found.points.item(0) + found.points.item(-1)):
            _checked_points(self.design, variables, self._rows)
        return found

    def reduce(self, variables: tuple[int, ...], summarise: Callable[[list[Array]], Summary]) -> Summary:
        return summarise(points_of(self.design, variables, self._rows))


def _hashes(points: Array) -> Array:
    mixed = np.zeros(points.shape[1], np.uint64)
    for values in points:
        mixed = scrambled(mixed + (values + 0.0).view(np.uint64))
    return mixed


class _Sketch:
    """A summary: the distinct points, or past `most` of them those with the lowest hashes, and the extremes.

    Which are kept does not depend on how the rows were split (Bar-Yossef and others, 2002).
    """

    def __init__(self, parts: list[Distinct], ends: Distinct, most: int, bound: Any = None) -> None:
        self.parts, self.most, self.bound = parts, most, bound
        extremes = ends.extremes()
        self.ends = Distinct(ends.points[:, extremes], np.zeros(len(extremes)))

    def __add__(self, other: "_Sketch") -> "_Sketch":
        bound = min((each.bound for each in (self, other) if each.bound is not None), default=None)
        parts = [
            part if each.bound == bound else part.only(_hashes(part.points) <= bound)
            for each in (self, other)
            for part in each.parts
        ]
        total = _Sketch(parts, Distinct.joined([self.ends, other.ends]), self.most, bound)
        return total.compacted() if 2 * sum(part.size for part in parts) > 3 * self.most else total

    def compacted(self) -> "_Sketch":
        found, bound = Distinct.joined(self.parts), self.bound
        if found.size > self.most:
            hashes = _hashes(found.points)
            bound = np.partition(hashes, self.most - 1)[self.most - 1]
            found = found.only(hashes <= bound)
        return _Sketch([found], self.ends, self.most, bound)


class StreamedCovariates(Covariates):
    """One pass finds the distinct points of every margin."""

    def __init__(self, rows: Rows, margins: Sequence[tuple[int, ...]]) -> None:
        design, margins = rows.design, list(dict.fromkeys(margins))
        self.design, self.n_rows, self._plain, self.notes = design, 0, rows, []
        most = min(_MOST_POINTS, _MOST_IN_ALL // max(sum(map(len, margins)), 1))

        def sketches(chunk: Chunk) -> tuple[_Sketch, ...]:
            found = (Distinct.of(_checked_points(design, variables, chunk)) for variables in margins)
            return tuple(_Sketch([each], each, most) for each in found)

        self._sketches = dict(zip(margins, map(_Sketch.compacted, rows.reduce_complete(sketches) or ())))
        if sampled := [
            design.variables[at].label for key, each in self._sketches.items() if each.bound is not None for at in key
        ]:
            self.notes.append(
                f"The knots for {', '.join(sampled)} are placed among {most:,} distinct values drawn from all rows."
            )

    def distinct(self, variables: tuple[int, ...]) -> Distinct:
        sketch = self._sketches[variables]
        return sketch.parts[0] if sketch.bound is None else Distinct.joined([*sketch.parts, sketch.ends])

    def reduce(self, variables: tuple[int, ...], summarise: Callable[[list[Array]], Summary]) -> Summary:
        design = self.design
        return self._plain.reduce_complete(lambda chunk: summarise(points_of(design, variables, chunk)))  # type: ignore[return-value]
