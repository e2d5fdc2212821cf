"""Freezes an expression: whatever it takes from the data as a whole becomes a constant, so rows evaluate alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FormulaError, suggestion
from moindre.data.columns import Column, Factor, from_values, missing, numbers, to_values
from moindre.data.table import Chunk
from moindre.design import factors, polynomials, splines
from moindre.design.arguments import Argument, columns, flag, known_numbers, matched, vector
from moindre.design.date_cuts import learn_date_cut
from moindre.design.numbers import Numbers, Streamed, distinct_rows
from moindre.formula.evaluation import evaluate, explain_errors
from moindre.formula.functions import CONSTANT_FUNCTIONS, FUNCTIONS
from moindre.formula.operators import MAX_SEQUENCE
from moindre.formula.parser import unknown_function
from moindre.formula.syntax import (
    Call,
    Chain,
    Constant,
    Group,
    Learned,
    Name,
    Node,
    Transform,
    Unary,
    deparse,
    names_in,
    walk,
)

BUILT_IN = {"pi": Constant((math.pi,)), "T": Constant((True,)), "F": Constant((False,))}
_ADVICE = {
    "C": " For a categorical term, write factor(x).",
    "Q": " Put an awkward column name in backticks.",
    **dict.fromkeys(("s", "te", "ti"), " A smooth is a whole term of gam(); elsewhere, write ns(x, df = 4)."),
}
# These read a factor's labels and never its order, so a column needs no frozen levels to pass through them.
_READS_LABELS = frozenset({"as.character", "is.na", "ifelse", "==", "!=", "%in%"})


@dataclass(frozen=True)
class AsText:
    """A column that held text is read as text, even where new data bring it as a factor."""

    def __call__(self, *columns: Column) -> Column:
        x = columns[0]
        return FUNCTIONS["as.character"](x) if isinstance(x, Factor) and x.kind in ("factor", "ordered") else x


@dataclass(frozen=True)
class Bind:
    """`cbind()`."""

    suffixes: tuple[str, ...]

    def __call__(self, *columns: Column) -> Column:
        return np.array(np.broadcast_arrays(*[x for column in columns for x in np.atleast_2d(numbers(column))]))


def column_suffixes(expression: Node, width: int) -> tuple[str, ...]:
    """What R appends to a variable's name for each of its columns."""
    if width == 1:
        return ("",)
    named = (getattr(part.transform, "suffixes", ()) for part in walk(expression) if isinstance(part, Learned))
    return next((names for names in named if len(names) == width), tuple(map(str, range(1, width + 1))))


def _aggregate(
    statistic: Callable[[Numbers], Any], pool: Callable[[Array], Any] | None = None
) -> Callable[..., Constant]:
    """Missing values are always left out: R's NA would only drop every row. `pool` joins several arguments' results."""

    def learn(x: Argument, *more: Argument, na_rm: Argument = (True,)) -> Constant:
        flag(na_rm, "na.rm")
        if more and pool is None:
            raise FormulaError("this summarises one column; name any other argument")
        parts: list[Numbers] = []
        for each in (x, *more):
            if isinstance(each, tuple):
                parts.append(Numbers.of([vector(each, "x")]))
            else:
                parts += map(known_numbers, columns(each) if pool else [each])
        if not (results := np.array([statistic(part) for part in parts if part.count])).size:
            raise FormulaError("there are no values to summarise")
        return Constant(tuple(np.ravel(results if pool is None else pool(results)).astype(float).tolist()))

    return learn


def _quantile(
    x: Argument, probs: Argument = (0.0, 0.25, 0.5, 0.75, 1.0), na_rm: Argument = (True,), names: Argument = (True,)
) -> Constant:
    flag(names, "names")
    at = vector(probs, "probs")
    if ((at < 0) | (at > 1)).any():
        raise FormulaError("probs must lie between 0 and 1")
    return _aggregate(lambda values: values.quantiles(at))(x, na_rm=na_rm)


def _deviation(values: Numbers) -> float:
    return values.deviation(values.mean) if values.count > 1 else math.nan


_FACTOR_LEARNERS: dict[str, Callable[..., Any]] = {
    "factor": factors.learn_factor,
    "as.factor": factors.learn_as_factor,
    "ordered": factors.learn_ordered,
    "as.ordered": factors.learn_ordered,
    "relevel": factors.learn_relevel,
    "interaction": factors.learn_interaction,
}
LEARNERS: dict[str, Callable[..., Any]] = {
    **_FACTOR_LEARNERS,
    "poly": polynomials.learn_poly,
    "scale": polynomials.learn_scale,
    "bs": splines.learn_bs,
    "ns": splines.learn_ns,
    "cut": factors.learn_cut,
    "cut.Date": learn_date_cut,
    "mean": _aggregate(lambda values: values.mean),
    "median": _aggregate(lambda values: values.quantiles(np.array([0.5]))),
    "min": _aggregate(lambda values: values.low, np.min),
    "max": _aggregate(lambda values: values.high, np.max),
    "sum": _aggregate(Numbers.total, np.sum),
    "sd": _aggregate(_deviation),
    "var": _aggregate(lambda values: np.square(_deviation(values))),
    "range": _aggregate(lambda values: (values.low, values.high), lambda ends: (ends.min(), ends.max())),
    "quantile": _quantile,
}


def freeze(node: Node, rows: Chunk, needs_order: bool = True) -> Node:
    """`rows` are all the rows of the data, incomplete ones too, as in R."""
    match node:
        case Name(text):
            if text in BUILT_IN and text not in rows.table:
                return BUILT_IN[text]
            column = rows.column(text)
            if not needs_order or not isinstance(column, Factor) or column.kind == "logical":
                return node
            # New data may bring the same labels in another order, or in another type.
            transform: Transform = AsText() if column.kind == "text" else factors.learn_as_factor(column)
            return Learned(transform, (node,), deparse(node))
        case Group(inner):
            frozen = freeze(inner, rows)
            return frozen if isinstance(frozen, Constant) else Group(frozen)
        case Unary(operator, operand):
            frozen = freeze(operand, rows)
            return _folded(Unary(operator, frozen), (frozen,), rows)
        case Chain(operators, operands):
            parts = _freeze_each(operands, rows, not _READS_LABELS.issuperset(operators))
            return _freeze_chain(Chain(operators, parts), rows)
        case Call(function):
            return _freeze_call(replace(node, function=function.rpartition("::")[2]), deparse(node), rows)
        case Learned(_, arguments):
            parts = _freeze_each(arguments, rows, needs_order=False)
            return _folded(replace(node, arguments=parts), parts, rows)
    return node


def _freeze_each(nodes: tuple[Node, ...], rows: Chunk, needs_order: bool = True) -> tuple[Node, ...]:
    frozen, n_values = [], 0
    for node in nodes:
        frozen.append(part := freeze(node, rows, needs_order))
        n_values += len(part.values) if isinstance(part, Constant) else 0
        if n_values > 2 * MAX_SEQUENCE:
            raise FormulaError(f"The constants of one call have too many values; the limit is {2 * MAX_SEQUENCE:,}.")
    return tuple(frozen)


def _folded(node: Node, arguments: tuple[Node, ...], rows: Chunk, sets: tuple[Node, ...] = ()) -> Node:
    """A constant if every argument is one. Otherwise constants must be single: R would recycle them down the rows."""
    if all(isinstance(argument, Constant) for argument in arguments):
        return Constant(to_values(evaluate(node, rows)))
    for argument in arguments:
        if isinstance(argument, Constant) and len(argument.values) != 1 and argument not in sets:
            raise FormulaError(
                f"In {deparse(node)[:200]}: a column combines with one value, not {len(argument.values)}. "
                "To test for several values, use %in%."
            )
    return node


def _freeze_chain(chain: Chain, rows: Chunk) -> Node:
    sets = tuple(operand for operator, operand in zip(chain.operators, chain.operands[1:]) if operator == "%in%")
    frozen = _folded(chain, chain.operands, rows, sets)
    if not all(isinstance(each, Constant) for each in sets):
        raise FormulaError(f"In {deparse(chain)[:200]}: %in% needs constants on its right, as in x %in% c(1, 2).")
    if ":" in chain.operators and not isinstance(frozen, Constant):
        raise FormulaError(f"In {deparse(chain)[:200]}: inside a function, write a * b or interaction(a, b), not a:b.")
    return frozen


def _freeze_call(call: Call, text: str, rows: Chunk) -> Node:
    if call.function == "cbind":
        return _freeze_cbind(call, text, rows)
    function = LEARNERS.get(call.function) or FUNCTIONS.get(call.function)
    if function is None:
        known = [*LEARNERS, *FUNCTIONS, "cbind"]
        hint = _ADVICE.get(call.function) or suggestion(call.function.rpartition(".")[2], known)
        raise unknown_function(call.function, hint)
    frozen = explain_errors(lambda: matched(call, function), call, (), rows)
    frozen = replace(frozen, arguments=_freeze_each(frozen.arguments, rows, call.function not in _READS_LABELS))
    if call.function in LEARNERS:
        return _learn(frozen, text, rows)
    folded = _folded(frozen, frozen.arguments, rows)
    if call.function in CONSTANT_FUNCTIONS and not isinstance(folded, Constant):
        raise FormulaError(f"In {text[:200]}: {call.function}() takes constants, not columns.")
    return folded


def _freeze_cbind(call: Call, text: str, rows: Chunk) -> Node:
    arguments = _freeze_each(call.arguments, rows)
    if all(isinstance(argument, Constant) for argument in arguments):
        raise FormulaError(f"In {text[:200]}: cbind() needs at least one column of the data.")
    names: list[str] = []
    for key, written, argument in zip(call.keywords, call.arguments, arguments):
        value = on_first_row(argument, rows)
        if isinstance(value, Factor) or value.ndim == 1:
            names.append(key or (written.text if isinstance(written, Name) else ""))
        else:
            names += column_suffixes(argument, len(value))
    bound = Learned(Bind(tuple(names) if any(names) else ()), arguments, text)
    return _folded(bound, arguments, rows)


def _learn(call: Call, text: str, rows: Chunk) -> Node:
    varying = [each for each in call.arguments if not isinstance(each, Constant)]
    whole = Learned(Bind(()), call.arguments, text)
    examples = [evaluate(each, rows) for each in varying]
    if rows.table.stream is None or call.function in _FACTOR_LEARNERS:
        found = examples if rows.table.stream is None or not varying else distinct_rows(varying, rows)
        given = iter([_checked(node, column, rows) for node, column in zip(varying, found)])
    else:
        given = iter([_streamed(node, example, rows) for node, example in zip(varying, examples)])
    values = [each.values if isinstance(each, Constant) else next(given) for each in call.arguments]
    learned = explain_errors(
        lambda: LEARNERS[call.function](
            *[value for key, value in zip(call.keywords, values) if not key],
            **{key: value for key, value in zip(call.keywords, values) if key},
        ),
        whole,
        [from_values(value) if isinstance(value, tuple) else getattr(value, "example", value) for value in values],
        rows,
    )
    if isinstance(learned, Constant):
        return learned
    return Learned(learned, tuple(varying), text)


def on_first_row(node: Node, rows: Chunk) -> Column:
    """Enough to tell an expression's kind and width."""
    try:
        return evaluate(node, Chunk(rows.table, slice(0, 1), 1))
    except DataError:
        # It fails on all the rows too, and there the error can name the cell at fault.
        return evaluate(node, rows)


def _checked(node: Node, column: Any, rows: Chunk) -> Any:
    if missing(column).all():
        raise all_missing(node, rows)
    if rows.table.stream is None:
        check_finite(deparse(node), column, rows)
    return column


def _streamed(node: Node, example: Column, rows: Chunk) -> Any:
    def value(chunk: Chunk) -> Column:
        check_finite(deparse(node), column := evaluate(node, chunk), chunk)
        return column

    names = tuple(names_in(node))
    if missing(example).all() and not rows.table.stream.map(
        lambda table: int((~missing(value(table.whole()))).sum()), names
    ):
        raise all_missing(node, rows)
    return Streamed(rows.table.stream, names, value, example)


def all_missing(node: Node, rows: Chunk) -> DataError:
    empty = [name for name in names_in(node) if missing(rows.column(name)).all()]
    subject = f"Column {empty[0]!r} is missing" if empty else f"{deparse(node)[:200]} is missing or undefined"
    return DataError(f"{subject} in every row, so no rows are left to fit. Leave it out of the formula.")


def check_finite(name: str, column: Column, rows: Chunk) -> None:
    if not isinstance(column, Factor) and (infinite := np.isinf(np.atleast_2d(column)).any(axis=0)).any():
        raise DataError(
            f"{name[:200]} is infinite in {rows.row_name(int(np.argmax(infinite)))}. "
            "Correct the value, or make it NaN to leave the row out."
        )
