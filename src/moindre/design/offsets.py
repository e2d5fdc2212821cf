"""Notices an exposure that was given as the offset of a log-link model without taking its logarithm.

Such an offset is never negative. Either it is too spread out to be a logarithm, or the response is clearly in
proportion to it, and not to its exponential. That is judged by the Poisson quasi-likelihood of an intercept and each
candidate offset, which needs only sums.
"""

import math
from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, Doubt
from moindre.core.summaries import Extent
from moindre.design.rows import Rows
from moindre.formula.syntax import Call, Node, deparse, walk

# No two real exposures differ by a factor of e^40.
_WIDEST_LOG_RANGE = 40.0
# Between rows, beyond which the least of their means would round to zero.
_WIDEST_RANGE = 600.0
# Gains in log-likelihood, after allowing for dispersion.
_CLEAR, _LIKELY = 10.0, 2.0


class _Sums(NamedTuple):
    """Weighted, over the rows whose offset is above zero. The arrays have an entry per candidate offset."""

    extent: Extent
    n_rows: int
    n_fractional: int
    y: float
    y_squared_per_exposure: float
    y_times_candidate: Array
    exp_candidate: Array


def unlogged_offset_notes(rows: Rows) -> list[str]:
    """A doubt, an error where no fit is possible, or nothing. Callers silence NumPy's floating-point warnings."""
    offsets = [rows.design.variables[at] for at in rows.design.offsets]
    if not offsets or rows.family.link.name != "log":
        return []
    suspects = [each for each in offsets if not _takes_logarithm(each.expression)]
    if not suspects or (sums := rows.reduce(_sums)) is None or not _looks_unlogged(sums):
        return []
    node = suspects[0].expression
    if isinstance(node, Call) and node.function == "offset":
        name = deparse(node.arguments[0])
        subject, advice = f"The offset {name}", f"write offset(log({name}))"
    else:
        subject, advice = "The offset", "give np.log() of it"
    doubt = Doubt(f"{subject} looks like an exposure, but under a log link it must be its logarithm. If so, {advice}.")
    if sums.extent.high - sums.extent.low > _WIDEST_RANGE:
        raise DataError(f"The exponential of an offset as large as {sums.extent.high:g} overflows. {doubt}")
    return [doubt]


def _takes_logarithm(node: Node) -> bool:
    return any(isinstance(part, Call) and part.function.startswith("log") for part in walk(node))


def _sums(block: Block) -> _Sums | None:
    assert block.offset is not None
    weights = block.row_weights
    if not (is_counted := weights > 0).any():
        return None
    extent = Extent.of(block.offset[is_counted])
    is_used = is_counted & (block.offset > 0)
    offset, y, weights = block.offset[is_used], block.y[is_used], weights[is_used]
    logarithm = np.log(offset)
    candidates = np.array([offset, logarithm, np.zeros(len(offset)), 2 * logarithm])
    return _Sums(
        extent=extent,
        n_rows=len(offset),
        n_fractional=int(np.count_nonzero(offset % 1)),
        y=float(weights @ y),
        y_squared_per_exposure=float(weights @ (y * y / offset)),
        y_times_candidate=candidates @ (weights * y),
        exp_candidate=np.exp(candidates) @ weights,
    )


def _looks_unlogged(sums: _Sums) -> bool:
    if sums.extent.low < 0:
        return False
    if sums.extent.high - sums.extent.low > _WIDEST_LOG_RANGE:
        return True
    if sums.y <= 0 or sums.n_rows < 3:
        return False
    as_given, logged, absent, squared = sums.y_times_candidate - sums.y * np.log(sums.exp_candidate)
    rate = sums.y / sums.exp_candidate[1]
    dispersion = (sums.y_squared_per_exposure / rate - sums.y) / (sums.n_rows - 1)
    # A constant offset ties every candidate, but for rounding.
    unit = max(dispersion, math.sqrt(np.finfo(float).eps) * sums.y)
    # Whole numbers are seldom logarithms.
    if not sums.n_fractional:
        return bool(logged - as_given > _LIKELY * unit)
    # Where another predictor masks a true logarithm's effect, having no offset fits about as well as logging it again.
    return bool(logged - as_given > _CLEAR * unit and logged - absent > _LIKELY * unit and logged > squared)
