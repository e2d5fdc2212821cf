"""The functions of a formula that learn nothing from the data. Parameters carry R's names, in snake_case."""

import math
import re
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.data.columns import (
    Column,
    Factor,
    NotNumbersError,
    as_factor,
    from_values,
    label,
    logical,
    missing,
    numbers,
    one_column,
    text,
    to_values,
)
from moindre.data.spelling import first_unreadable, read_date, read_number
from moindre.data.times import to_clock
from moindre.formula.operators import MAX_SEQUENCE, sequence, truth

_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_TRUTHS = dict.fromkeys(("TRUE", "True", "true", "T"), 1.0) | dict.fromkeys(("FALSE", "False", "false", "F"), 0.0)


def _elementwise(ufunc: Callable[[Array], Array]) -> Callable[[Column], Column]:
    return lambda x: ufunc(numbers(x))


def _single(column: Column, name: str) -> float:
    values = numbers(column)
    if values.size != 1 or not np.isfinite(values).all():
        raise FormulaError(f"{name} must be one number")
    return float(values.item())


def _log(x: Column, base: Column | None = None) -> Column:
    if base is None:
        return np.log(numbers(x))
    bases = numbers(base)
    exact = {2.0: np.log2, 10.0: np.log10}.get(bases.item()) if bases.size == 1 else None
    result: Array = exact(numbers(x)) if exact else np.log(numbers(x)) / np.log(bases)
    return result


def _round(x: Column, digits: Column | None = None) -> Column:
    """As R 4: the nearer of the two candidates as they are stored, and the even one where both are as near."""
    values = numbers(x)
    places = np.zeros(1) if digits is None else np.clip(np.floor(numbers(digits) + 0.5), -300, 300)
    # One of the two is 1. Negative powers of ten are inexact, so they are never formed.
    finer, coarser = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    scaled = values * finer / coarser
    floor = np.floor(scaled)
    low, high = (end / finer * coarser for end in (floor, np.ceil(scaled)))
    down = (values - low < high - values) | (values - low == high - values) & (floor % 2 == 0)
    return np.where(np.abs(scaled) >= 2**52, values, np.where(down, low, high))


def _if_else(test: Column, yes: Column, no: Column) -> Column:
    codes = truth(test).codes
    kinds = {branch.kind if isinstance(branch, Factor) else "number" for branch in (yes, no)}
    if kinds <= {"number", "logical"}:
        chosen = one_column(np.where(codes < 0, np.nan, np.where(codes > 0, numbers(yes), numbers(no))))
        return chosen if "number" in kinds else truth(chosen)
    first, second = as_factor(yes), as_factor(no)
    later = np.where(second.codes < 0, -1, second.codes.astype(np.intp) + len(first.levels))
    chosen = np.where(codes < 0, -1, np.where(codes > 0, first.codes, later))
    return text(chosen, [label(level) for level in first.levels + second.levels])


def _parallel(
    strict: np.ufunc, lenient: np.ufunc, first: Column, *others: Column, na_rm: Column | None = None
) -> Column:
    ufunc = lenient if na_rm is not None and _single(na_rm, "na.rm") else strict
    result: Array = reduce(ufunc, map(numbers, (first, *others)))
    return result


def _as_numeric(x: Column) -> Column:
    """Text is read, and what is no number becomes missing. A factor gives its codes, as in R."""
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    if x.kind == "text":
        return x.lookup([read_number(label(level)) for level in x.levels])
    return x.lookup(np.arange(1.0, len(x.levels) + 1))


def _as_character(x: Column) -> Column:
    factor = as_factor(x)
    return text(factor.codes, [label(level) for level in factor.levels])


def _as_logical(x: Column) -> Column:
    if not isinstance(x, Factor) or x.kind == "logical":
        return truth(x)
    return truth(x.lookup([_TRUTHS.get(label(level), np.nan) for level in x.levels]))


def _as_date(x: Column, *, tz: Column | None = None) -> Column:
    """As in R, an instant falls on its day in UTC, unless `tz` names another zone."""
    zone = "" if tz is None else str(to_values(tz)[0])
    if not isinstance(x, Factor) or x.kind == "logical":
        try:
            return np.floor(to_clock(numbers(x), zone))
        except KeyError:
            raise FormulaError(f"there is no time zone {zone!r}; write one such as 'Asia/Tokyo'") from None
    days = np.array([read_date(_TIME_OF_DAY.sub("", label(level))) for level in x.levels])
    if first_unreadable(x, days) is not None:
        raise NotNumbersError
    return x.lookup(days)


def _combine(*columns: Column) -> Column:
    return from_values([value for column in columns for value in to_values(column)])


def _seq(from_: Column, to: Column | None = None, by: Column | None = None, length_out: Column | None = None) -> Column:
    start, step = _single(from_, "from"), None if by is None else _single(by, "by")
    if length_out is None:
        if to is None and by is not None:
            raise FormulaError("give to, or length.out")
        start, stop = (1.0, start) if to is None else (start, _single(to, "to"))
        return sequence(start, stop, (1.0 if stop >= start else -1.0) if step is None else step)
    count = math.ceil(_single(length_out, "length.out"))
    if (to is not None and by is not None) or not 1 <= count <= MAX_SEQUENCE:
        raise FormulaError(f"give two of to, by and length.out, whose limit is {MAX_SEQUENCE:,}")
    if to is None:
        return start + (1.0 if step is None else step) * np.arange(count)
    return np.linspace(start, _single(to, "to"), count)


def _pole_free(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """R's gamma is undefined, not infinite, at zero and the negative integers."""
    return lambda x: np.where((x <= 0) & (x == np.floor(x)), np.nan, function(x))


_MATHS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in ("abs", "sign", "sqrt", "exp", "expm1", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("floor", "trunc", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceiling": np.ceil,
    "gamma": _pole_free(special.gamma),
    "lgamma": special.gammaln,
    "plogis": special.expit,
    "qlogis": special.logit,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
    "offset": np.asarray,
}
ROW_FUNCTIONS: dict[str, Callable[..., Column]] = {
    **{name: _elementwise(function) for name, function in _MATHS.items()},
    "I": lambda x: x,
    "log": _log,
    "round": _round,
    "atan2": lambda y, x: np.arctan2(numbers(y), numbers(x)),
    "ifelse": _if_else,
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    "is.na": lambda x: logical(missing(x) if isinstance(x, Factor) else np.isnan(x)),
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda x: np.trunc(numbers(_as_numeric(x))),
    "as.logical": _as_logical,
    "as.character": _as_character,
    "as.Date": _as_date,
}
CONSTANT_FUNCTIONS: dict[str, Callable[..., Column]] = {"c": _combine, "seq": _seq}
FUNCTIONS = ROW_FUNCTIONS | CONSTANT_FUNCTIONS
