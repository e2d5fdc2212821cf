"""Remembers how a fit was asked for, so that a report can give the call that reproduces it."""

import os
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from moindre.core.errors import OptionError, warn_of_doubts
from moindre.core.families import FAMILIES
from moindre.core.threads import blas_within_limit
from moindre.data.frames import Query, is_row
from moindre.data.pairing import computed_together, holds_rows, is_lazy, is_query, may_be_lazy
from moindre.data.streams.stream import Stream
from moindre.data.table import Table

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_BESIDE = frozenset({"weights", "offset", "foldid", "groups", "time"})
_PER_ROW = _BESIDE | {"validation"}
_MOST_SPELLED = 200


class Origin(NamedTuple):
    """Python source. `data` is empty for a fit of x and y."""

    function: str
    data: str
    options: tuple[str, ...]

    def code(self, formula: str) -> str:
        inputs = (repr(formula), self.data) if self.data else ("x", "y")
        return f"md.{self.function}({', '.join((*inputs, *self.options))})"


def _spelled(name: str, value: Any) -> str:
    """A value, or where that holds rows or code, its name."""
    if value is None or type(value) in (str, int, float, bool):
        return "float('inf')".join(repr(value).split("inf")) if type(value) is float else repr(value)
    if (
        name in _PER_ROW
        or callable(value)
        or (hasattr(value, "__len__") and np.ndim(value) and len(value) > _MOST_SPELLED)
    ):
        return name
    if isinstance(value, Mapping) or is_row(value):
        parts = [f"{str(key)!r}: {_spelled(name, each)}" for key, each in value.items()]
        return f"{{{', '.join(parts)}}}"
    if hasattr(value, "tolist"):
        return _spelled(name, value.tolist())
    if isinstance(value, list | tuple | range):
        return name if any(map(callable, value)) else f"[{', '.join(_spelled(name, each) for each in value)}]"
    return repr(str(value)) if isinstance(value, str) else name


def data_code(data: Any) -> str:
    if isinstance(data, Table | Stream):
        return data.code
    return repr(os.fspath(data)) if isinstance(data, str | os.PathLike) else "data"


def _respell(keywords: dict[str, Any], own: tuple[str, ...]) -> None:
    """Every fitter takes `formula` and `data`, or `x` and `y`, whichever pair its signature has."""
    for spellings, name in zip((("formula", "x"), ("data", "y")), own):
        for spelling in spellings:
            if spelling in keywords and name not in keywords:
                keywords[name] = keywords.pop(spelling)


def _with_rows_paired(given: dict[str, Any], first: str, second: str) -> dict[str, Any]:
    """Computes the lazy arguments that go row by row with others. `first` and `second` name x and y."""
    has_formula = isinstance(given.get(first), str)
    paired = {
        name: value
        for name, value in given.items()
        if name == second or ((name == first or name in _BESIDE) and holds_rows(value))
    }
    if len(paired) < 2:
        return given
    if has_formula and [name for name, value in paired.items() if is_lazy(value)] == [second]:
        # Only the formula's columns need be computed, once it is known which they are.
        return given | {second: Query(given[second], has_partners=True)} if is_query(given[second]) else given
    return given | computed_together(paired)


def _refuse_family_before_data(function: str, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
    """R's order is formula, family, data. The second argument is text, which could also be a path."""
    word = arguments[1]
    is_family = word.lower().replace(".", "_") in (*FAMILIES, "multinomial")
    data_follow = "data" in keywords or (len(arguments) > 2 and not isinstance(arguments[2], str | None))
    if (is_family or data_follow) and not os.path.exists(word):
        raise OptionError(f"The data come before the family, unlike in R: write {function}(formula, data, {word!r}).")


def fitter(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a public function of a formula and data. Its result gets its origin, and its doubts become warnings."""
    names = function.__code__.co_varnames
    takes_family = "family" in names[: function.__code__.co_argcount]

    @wraps(function)
    def fit(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if len(arguments) < 2:
            _respell(keywords, names[:2])
        elif takes_family and isinstance(arguments[1], str):
            _refuse_family_before_data(function.__name__, arguments, keywords)
        given: Any = arguments, keywords
        if may_be_lazy((*arguments, *keywords.values())):
            paired = _with_rows_paired(dict(zip(names, arguments)) | keywords, *names[:2])
            given = [paired[name] for name in names[: len(arguments)]], {name: paired[name] for name in keywords}
        if isinstance(held_out := keywords.get("validation"), tuple) and may_be_lazy(held_out):
            pair = tuple(computed_together(dict(zip("xy", held_out))).values())
            given = given[0], given[1] | {"validation": pair}
        with blas_within_limit():
            result: Any = function(*given[0], **given[1])
        (_, first), (_, data), *others = [
            *zip(names, arguments),
            *sorted(keywords.items(), key=lambda item: names.index(item[0])),
        ]
        options = tuple([f"{name}={_spelled(name, value)}" for name, value in others if value is not None])
        object.__setattr__(
            result, "_origin", Origin(function.__name__, data_code(data) * isinstance(first, str), options)
        )
        warn_of_doubts(result.notes)
        return result  # type: ignore[no-any-return]

    return fit
