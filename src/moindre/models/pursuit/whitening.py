"""The rows of a projection pursuit, in the form that its search needs."""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError
from moindre.core.summaries import Gram
from moindre.design.census import census_notes
from moindre.design.rows import Rows
from moindre.models.collinearity import collinearity_notes
from moindre.solvers.least_squares import solve

_FEWEST_ROWS = 6


class Whitened(NamedTuple):
    """The complete rows, whitened and standardised."""

    z: Array  # (columns, rows)
    y: Array  # (responses, rows), in the data's units
    target: Array  # the same less any offset, standardised
    weights: Array  # they sum to one
    whitening: Array  # (the design's columns, columns of z)
    centres: Array
    scales: Array
    offset: Array


def whiten(rows: Rows, notes: list[str]) -> Whitened:
    """Whitened columns make the search indifferent to units and to correlation."""

    def summarise(block: Block, extra: Array | None) -> Gram:
        return block.gram(np.zeros(len(block)), None if block.weights is None else np.sqrt(block.weights), extra)

    solution = solve(
        lambda extra: rows.matrix(rows.reduce(lambda block: summarise(block, extra))),
        rows.standardisation.shift,
        lambda: rows.census.nobs,
    )
    census = rows.census
    if census.nobs < max(_FEWEST_ROWS, min(solution.rank + 1, rows.design.width)):
        raise DataError(f"There are too few rows ({census.nobs:,}) to project these columns. Use lm, or a lasso.")
    if solution.rank < 2:
        raise DataError("No predictor varies, so there is nothing to project.")
    notes += census_notes(census, rows.source.n_rows) + collinearity_notes(rows, solution)
    whitening = solution.root[:, 1:] * math.sqrt(census.total_weight)
    z = np.ascontiguousarray(np.concatenate(rows.reduce(lambda block: [block.times(whitening).T]), axis=1))
    weights = rows.collect(lambda block: block.row_weights) / census.total_weight
    y = np.array(rows.layout.response(rows.source.take(rows.positions())), ndmin=2)
    offset = rows.collect(lambda block: np.asarray(block.offset)) if rows.design.offsets else np.zeros(1)
    target = y - offset
    centres, scales = _moments(target, weights)
    if not scales.all():
        name = rows.design.response.label
        raise DataError(
            f"The response {name} is constant{' in some column' * (len(y) > 1)}: there is nothing to explain."
        )
    return Whitened(z, y, (target - centres[:, None]) / scales[:, None], weights, whitening, centres, scales, offset)


def _moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Each row's mean and deviation. Measured from one of its own values, a constant's deviation is exactly zero."""
    anchors = values[:, weights.argmax()]
    gaps = np.where(weights > 0, values - anchors[:, None], 0.0)
    means, sizes = gaps @ weights, np.maximum(np.abs(gaps).max(axis=1), 1e-300)
    return anchors + means, sizes * np.sqrt(np.square((gaps - means[:, None]) / sizes[:, None]) @ weights)
