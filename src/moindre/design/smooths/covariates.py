"""What a smooth learns from its predictors on the complete rows, wherever those are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from moindre.core.arrays import Array, scrambled
from moindre.core.summaries import Summary
from moindre.data.columns import numbers
from moindre.data.table import Chunk
from moindre.design.design import Design
from moindre.design.freezing import check_finite
from moindre.design.rows import Rows
from moindre.formula.evaluation import evaluate

SAMPLE_ROWS = 5_000
# How many distinct points of a stream are kept: for one smooth, and for all together.
_MOST_POINTS, _MOST_IN_ALL = 2**20, 2**22


def sample_of(values: Array) -> Array:
    return values[..., :: -(-values.shape[-1] // SAMPLE_ROWS)]


def distinct_points(points: Sequence[Array]) -> Array:
    """Shape (dimension, different points), in order."""
    values = np.sort(points[0])[None] if len(points) == 1 else np.array(points)[:, np.lexsort(points[::-1])]
    differs = values[:, 1:] != values[:, :-1]
    is_new = differs[0] if len(points) == 1 else differs.any(axis=0)
    return values if np.count_nonzero(is_new) == len(is_new) else values[:, np.append(True, is_new)]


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

    def distinct(self, variables: tuple[int, ...]) -> Array:
        found = distinct_points(points_of(self.design, variables, self._rows))
        if len(variables) > 1 or not np.isfinite(found.item(0) + found.item(-1)):
            _checked_points(self.design, variables, self._rows)
        return found

    def sample(self, variables: tuple[int, ...]) -> Array:
        return np.array([sample_of(x) for x in points_of(self.design, variables, self._rows)])

    def reduce(self, variables: tuple[int, ...], summarise: Callable[[list[Array]], Summary]) -> Summary:
        return summarise(points_of(self.design, variables, self._rows))


def _hashes(points: Array) -> Array:
    mixed = np.zeros(points.shape[1], np.uint64)
    for values in points:
        mixed = scrambled(mixed + (values + 0.0).view(np.uint64))
    return mixed


class _Sketch:
    """A summary: the distinct points, or past `most` of them those with the lowest hashes, and the two ends.

    Which are kept does not depend on how the rows were split (Bar-Yossef and others, 2002).
    """

    def __init__(self, parts: list[Array], ends: Array, most: int, bound: Any = None) -> None:
        self.parts, self.ends, self.most, self.bound = parts, ends, most, bound

    def __add__(self, other: "_Sketch") -> "_Sketch":
        bound = min((each.bound for each in (self, other) if each.bound is not None), default=None)
        parts = [
            part if each.bound == bound else part[:, _hashes(part) <= bound]
            for each in (self, other)
            for part in each.parts
        ]
        total = _Sketch(parts, distinct_points(list(np.hstack([self.ends, other.ends])))[:, [0, -1]], self.most, bound)
        return total.compacted() if 2 * sum(part.shape[1] for part in parts) > 3 * self.most else total

    def compacted(self) -> "_Sketch":
        points, bound = distinct_points(list(np.hstack(self.parts))), self.bound
        if points.shape[1] > self.most:
            hashes = _hashes(points)
            points = points[:, hashes <= (bound := np.partition(hashes, self.most - 1)[self.most - 1])]
        return _Sketch([points], self.ends, self.most, bound)


class StreamedCovariates(Covariates):
    """One pass finds the distinct points of every margin."""

    def __init__(self, rows: Rows, margins: Sequence[tuple[int, ...]]) -> None:
        design, margins = rows.design, list(dict.fromkeys(margins))
        self.design, self.n_rows, self._plain, self.notes = design, 0, rows, []
        self._sample: Chunk | None = None
        most = min(_MOST_POINTS, _MOST_IN_ALL // max(sum(map(len, margins)), 1))

        def sketches(chunk: Chunk) -> tuple[_Sketch, ...]:
            found = (distinct_points(_checked_points(design, variables, chunk)) for variables in margins)
            return tuple(_Sketch([points], points[:, [0, -1]], most) for points in found)

        self._sketches = dict(zip(margins, map(_Sketch.compacted, rows.reduce_complete(sketches) or ())))
        if sampled := [
            design.variables[at].label for key, each in self._sketches.items() if each.bound is not None for at in key
        ]:
            self.notes.append(
                f"The knots for {', '.join(sampled)} are placed among {most:,} distinct values drawn from all rows."
            )

    def distinct(self, variables: tuple[int, ...]) -> Array:
        sketch = self._sketches[variables]
        return distinct_points(list(np.hstack([*sketch.parts, sketch.ends])))

    def sample(self, variables: tuple[int, ...]) -> Array:
        self._sample = self._sample or self._plain.source.take(self._plain.spaced_positions(SAMPLE_ROWS))
        return np.array(points_of(self.design, variables, self._sample))

    def reduce(self, variables: tuple[int, ...], summarise: Callable[[list[Array]], Summary]) -> Summary:
        design = self.design
        return self._plain.reduce_complete(lambda chunk: summarise(points_of(design, variables, chunk)))  # type: ignore[return-value]
