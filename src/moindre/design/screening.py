"""Finds the rows of a block that hold something other than finite numbers, and says why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, FitError
from moindre.data.columns import missing, recode, to_values
from moindre.data.table import Chunk
from moindre.design.freezing import check_finite
from moindre.design.variables import Variable
from moindre.formula.evaluation import UnseenLevelError, evaluate


@lru_cache(maxsize=8)
def _probe(log_length: int) -> Array:
    """Irregular weights between 1 and 2: the fractional parts of multiples of the golden ratio."""
    return 1.0 + (np.arange(1 << log_length) * 0.6180339887498949) % 1.0


def probe(length: int) -> Array:
    return _probe(length.bit_length())[:length]


def fingerprint(block: Block) -> Array:
    """One irregularly weighted sum per column. A change to any value shows in it, and so does a NaN or an infinity."""
    weights = probe(len(block))
    sums: Array = weights @ block.dense
    if block.sparse is None and block.weights is None and block.offset is None:
        return sums
    others = [np.atleast_1d(weights @ values) for values in (block.weights, block.offset) if values is not None]
    return np.concatenate([sums, *others, () if block.sparse is None else weights @ block.sparse])


def same_fingerprint(block: Block, found: Array, recorded: Array) -> bool:
    """To rounding, because another BLAS, or another number of threads, may add in another order."""
    if found.tobytes() == recorded.tobytes():
        return True
    parts = {name: getattr(block, name) for name in ("dense", "sparse", "weights", "offset")}
    sizes = fingerprint(replace(block, **{name: abs(part) for name, part in parts.items() if part is not None}))
    return bool((np.abs(found - recorded) <= 1e-14 * sizes).all())


def finite_rows(block: Block) -> Array:
    # Any weight but zero keeps a NaN or an infinity, and this one lets no sum of finite numbers overflow.
    tiny = 2.0**-40
    total = block.dense @ np.full(block.dense.shape[1], tiny)
    if block.sparse is not None:
        total += block.sparse @ np.full(block.sparse.shape[1], tiny)
    for values in (block.weights, block.offset):
        if values is not None:
            total += values * tiny if values.ndim == 1 else (values * tiny).sum(axis=1)
    finite: Array = np.isfinite(total)
    return finite


def rows_changed() -> FitError:
    return FitError(
        "The data have changed since this model was fitted, and this result needs its rows. "
        "Fit it again, on a copy of data that you mean to change, or a Dask frame that is persisted."
    )


def explain_gaps(variables: Sequence[Variable], gaps: Chunk) -> Counter[tuple[str, str]]:
    """Counts these rows by ("missing", column) and ("undefined", variable). Any other cause is an error."""
    causes: Counter[tuple[str, str]] = Counter()
    values = [evaluate(variable.expression, gaps) for variable in variables]
    absent = {name: missing(gaps.column(name)) for variable in variables for name in variable.columns}
    blamed = {name: np.zeros(gaps.n_rows, dtype=bool) for name in absent}
    explained = np.zeros(gaps.n_rows, dtype=bool)
    for variable, value in zip(variables, values):
        undefined = lacking = missing(value)
        if lacking.any():
            explained |= lacking
            for name in variable.columns:
                blamed[name] |= lacking & absent[name]
                undefined = undefined & ~absent[name]
            if undefined.any():
                for name in variable.columns:
                    check_finite(name, gaps.column(name)[undefined], gaps.take(np.flatnonzero(undefined)))
                causes["undefined", variable.label] = int(undefined.sum())
    if not explained.all():
        _raise_cause(variables, gaps.take(np.flatnonzero(~explained)))
    causes.update({("missing", name): int(rows.sum()) for name, rows in blamed.items() if rows.any()})
    return causes


def _raise_cause(variables: Sequence[Variable], rows: Chunk) -> None:
    for variable in variables:
        value = evaluate(variable.expression, rows)
        if not variable.levels:
            check_finite(variable.label, value, rows)
        elif (unseen := recode(value, variable.levels) < 0).any():
            row = int(unseen.argmax())
            level = to_values(value[row : row + 1])[0]
            raise UnseenLevelError(row, level, variable.levels).explained(variable.label, rows)
    raise DataError(f"A product of variables overflows in {rows.row_name(0)}. Use smaller units.")
