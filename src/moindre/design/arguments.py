"""Matches a call's arguments to parameters as R does, and reads the constant ones.

A function that learns from the data gets a tuple for a constant, and a column for an argument that varies by row. If
the rows are a stream, that is `Streamed`; or for a function that makes a factor, a column of the values that occur.
"""

import inspect
import math
from collections.abc import Callable
from functools import cache, partial
from itertools import takewhile
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError, listing
from moindre.data.columns import Column, Factor, Level, numbers
from moindre.design.numbers import Numbers, Streamed
from moindre.formula.syntax import Call, Node

Values = tuple[Level | None, ...]
Argument = Column | Streamed | Values


@cache
def _parameters(function: Callable[..., Any]) -> tuple[list[str], list[str], list[str], bool]:
    """Those that may be positional, all that have names, those that are required, and whether there are dots."""
    found = inspect.signature(function).parameters.values()
    named = [each for each in found if each.kind != each.VAR_POSITIONAL]
    return (
        [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        [each.name for each in named],
        [each.name for each in named if each.default is each.empty],
        len(named) < len(found),
    )


def matched(call: Call, function: Callable[..., Any]) -> Call:
    """The same call under Python's names. Keywords, which may be cut short, match first; the rest fill the gaps."""
    positional, names, required, has_dots = _parameters(function)
    given: dict[str, Node] = {}
    for keyword, argument in zip(call.keywords, call.arguments):
        if keyword:
            name = _full_name(keyword, names)
            if name in given:
                raise FormulaError(f"{keyword} is given twice")
            given[name] = argument
    unnamed = [argument for keyword, argument in zip(call.keywords, call.arguments) if not keyword]
    gaps = [name for name in positional if name not in given]
    given.update(zip(gaps, unnamed))
    dots = unnamed[len(gaps) :]
    if dots and not has_dots:
        raise FormulaError(f"{call.function}() has too many arguments")
    if absent := [name for name in required if name not in given]:
        raise FormulaError(f"{call.function}() needs {listing(map(_r_name, absent))}")
    # What was written by position stays so, because error messages quote the result.
    by_position = takewhile(lambda name: name in given and (has_dots or name in gaps), positional)
    leading = [*[given.pop(name) for name in by_position], *dots]
    rest = [name for name in names if name in given]
    return Call(call.function, (*leading, *(given[name] for name in rest)), (*[""] * len(leading), *rest))


def _r_name(name: str) -> str:
    return name.rstrip("_").replace("_", ".")


def _full_name(keyword: str, names: list[str]) -> str:
    spelled = keyword.lower().replace(".", "_")
    found = [spelled] if spelled in names else [name for name in names if name.startswith(spelled)]
    if len(found) != 1:
        raise FormulaError(f"there is no argument {keyword!r}; the arguments are {listing(map(_r_name, names), 12)}")
    return found[0]


def column(argument: Argument) -> Any:
    if isinstance(argument, tuple):
        raise FormulaError("the first argument must be a column of the data")
    if not isinstance(argument, Factor) and argument.ndim > 1:
        raise FormulaError("the argument must be one column, not several")
    return argument


def columns(argument: Argument) -> list[Any]:
    """Each column of a matrix, or the one column of numbers."""
    if isinstance(argument, Streamed):
        count = len(columns(argument.example))
        return [argument.then(partial(_nth_column, at)) for at in range(count)]
    return list(np.atleast_2d(numbers(column(argument) if isinstance(argument, tuple) else argument)))


def _nth_column(at: int, values: Column) -> Column:
    return np.atleast_2d(numbers(values))[at]  # type: ignore[no-any-return]


def known_numbers(argument: Argument) -> Numbers:
    """The column's values, less the missing ones."""
    return Numbers.of([column(argument)])


def constants(argument: Argument, name: str) -> Values:
    if not isinstance(argument, tuple):
        raise FormulaError(f"{name} must be a constant, not a column")
    return argument


def vector(argument: Argument, name: str) -> Array:
    values = constants(argument, name)
    if any(value is None or isinstance(value, str) or math.isnan(value) for value in values):
        raise FormulaError(f"{name} must be numbers")
    return np.array(values, dtype=np.float64)


def number(argument: Argument, name: str) -> float:
    values = vector(argument, name)
    if len(values) != 1 or not np.isfinite(values[0]):
        raise FormulaError(f"{name} must be one number")
    return float(values[0])


def whole(argument: Argument, name: str, least: int, most: int) -> int:
    value = number(argument, name)
    if not value.is_integer() or not least <= value <= most:
        raise FormulaError(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def flag(argument: Argument, name: str) -> bool:
    values = constants(argument, name)
    if values not in ((True,), (False,)):
        raise FormulaError(f"{name} must be TRUE or FALSE")
    return bool(values[0])
