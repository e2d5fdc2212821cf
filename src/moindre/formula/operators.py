"""R's operators on columns, with its three-valued logic. A column of one value stands for every row."""

from collections.abc import Callable
from functools import partial

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError, listing
from moindre.data.collation import collation_key
from moindre.data.columns import (
    Column,
    Factor,
    NotNumbersError,
    label,
    logical,
    missing,
    numbers,
    recode,
    to_values,
)
from moindre.data.spelling import read_number_or_date

MAX_SEQUENCE = 100_000


def _arithmetic(ufunc: np.ufunc, left: Column, right: Column) -> Column:
    result: Array = ufunc(numbers(left), numbers(right))
    return result


def _power(left: Column, right: Column) -> Column:
    exponent = numbers(right)
    # NumPy has fast loops for squares and roots, but only with a scalar exponent.
    result: Array = numbers(left) ** (exponent.item() if exponent.size == 1 else exponent)
    return result


def _is_labels(column: Column) -> bool:
    return isinstance(column, Factor) and column.kind != "logical"


def _compare(ufunc: np.ufunc, left: Column, right: Column) -> Column:
    if _is_labels(left) or _is_labels(right):
        first, second = _comparable(left, right, needs_order=ufunc not in (np.equal, np.not_equal))
    else:
        first, second = numbers(left), numbers(right)
    return logical(ufunc(first, second), missing(left) | missing(right))


def _comparable(left: Column, right: Column, needs_order: bool) -> tuple[Array, Array]:
    """Two arrays of numbers that compare as the columns do, of which at least one holds labels."""
    if not isinstance(left, Factor) or (isinstance(right, Factor) and right.kind == "ordered" != left.kind):
        return _comparable(right, left, needs_order)[::-1]
    if left.kind == "ordered" and needs_order:
        ranks = recode(right, left.levels)
        if ((ranks < 0) & ~missing(right)).any():
            raise FormulaError(f"an ordered factor compares only with its levels, {listing(map(label, left.levels))}")
        return left.codes, ranks
    if not isinstance(right, Factor):
        if missing(right).all():
            # A piece of a column may hold no values, and so not show that it is one of labels.
            return left.codes, right
        readings = left.lookup([read_number_or_date(label(level)) for level in left.levels])
        if needs_order and (np.isnan(readings) != missing(left)).any():
            raise NotNumbersError
        return readings, numbers(right)
    if needs_order and "factor" in (left.kind, right.kind):
        raise FormulaError("the levels of a factor have no order; use ordered()")
    labels = tuple(sorted({label(level) for level in left.levels + right.levels}, key=collation_key))
    return recode(left, labels), recode(right, labels)


def truth(column: Column) -> Factor:
    if isinstance(column, Factor) and column.kind == "logical":
        return column
    return logical(numbers(column) != 0, missing(column))


def _connect(decisive: int, left: Column, right: Column) -> Column:
    """`and` is decided by one FALSE and `or` by one TRUE, even beside NA."""
    first, second = truth(left).codes, truth(right).codes
    decided = (first == decisive) | (second == decisive)
    return logical(decided if decisive else ~decided, ~decided & ((first < 0) | (second < 0)))


def _is_in(left: Column, right: Column) -> Column:
    values = to_values(right)
    known = tuple(dict.fromkeys(value for value in values if value is not None and value == value))
    found = recode(left, known) >= 0 if _is_labels(left) or _is_labels(right) else np.isin(numbers(left), known)
    return logical(found | missing(left) if missing(right).any() else found)


def sequence(start: float, stop: float, step: float) -> Array:
    count = (stop - start) / step if step else -1.0
    if not 0 <= count < MAX_SEQUENCE:
        raise FormulaError(
            f"a sequence must lead from its start to its end, within the limit of {MAX_SEQUENCE:,} values"
        )
    values = start + step * np.arange(int(count + 1e-10) + 1)
    # Rounding must not carry the last value past the end: seq(0, 0.3, 0.1) stops at 0.3.
    return np.minimum(values, stop) if step > 0 else np.maximum(values, stop)


def _range(left: Column, right: Column) -> Column:
    start, stop = numbers(left), numbers(right)
    if start.size != 1 or stop.size != 1:
        raise FormulaError("inside a function, : makes a sequence from two numbers; for a product write *")
    return sequence(start.item(), stop.item(), 1.0 if stop >= start else -1.0)


def _negate(column: Column) -> Column:
    codes = truth(column).codes
    return logical(codes == 0, codes < 0)


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%%": np.mod, "%/%": np.floor_divide}
COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
BINARY: dict[str, Callable[[Column, Column], Column]] = {
    **{symbol: partial(_arithmetic, ufunc) for symbol, ufunc in _ARITHMETIC.items()},
    **{symbol: partial(_compare, ufunc) for symbol, ufunc in COMPARISONS.items()},
    "^": _power,
    "&": partial(_connect, 0),
    "&&": partial(_connect, 0),
    "|": partial(_connect, 1),
    "||": partial(_connect, 1),
    "%in%": _is_in,
    ":": _range,
}
UNARY: dict[str, Callable[[Column], Column]] = {"-": lambda column: -numbers(column), "+": numbers, "!": _negate}
