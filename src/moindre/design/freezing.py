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
from moindre.design.arguments import Argument, flag, known_numbers, matched, vector
from moindre.formula.evaluation import evaluate, explain_errors
from moindre.formula.functions import CONSTANT_FUNCTIONS, FUNCTIONS
from moindre.formula.syntax import Call, Chain, Constant, Group, Learned, Name, Node, Unary, deparse, names_in

_BUILT_IN = {"pi": Constant((math.pi,)), "T": Constant((True,)), "F": Constant((False,))}
_ADVICE = {
    "C": " For a categorical term, write factor(x).",
    "Q": " Put an awkward column name in backticks.",
    **dict.fromkeys(("s", "te", "ti"), " This model has no smooth terms; for a curve, write ns(x, df = 4)."),
}


@dataclass(frozen=True)
class Bind:
    """`cbind()`."""

    suffixes: tuple[str, ...]

    def __call__(self, *columns: Column) -> Column:
        return np.vstack(np.broadcast_arrays(*map(numbers, columns)))


def _aggregate(statistic: Callable[[Array], Any]) -> Callable[..., Constant]:
    """Missing values are always left out: R's NA would only drop every row."""

    def learn(x: Argument, *, na_rm: Argument = (True,)) -> Constant:
        flag(na_rm, "na.rm")
        values = vector(x, "x") if isinstance(x, tuple) else known_numbers(x)
        return Constant(tuple(np.atleast_1d(statistic(values)).astype(float).tolist()))

    return learn


def _quantile(x: Argument, probs: Argument = (0.0, 0.25, 0.5, 0.75, 1.0), na_rm: Argument = (True,)) -> Constant:
    at = vector(probs, "probs")
    if ((at < 0) | (at > 1)).any():
        raise FormulaError("probs must lie between 0 and 1")
    return _aggregate(lambda values: np.quantile(values, at))(x, na_rm=na_rm)


def _deviation(values: Array) -> float:
    return polynomials.root_mean_square(values - values.mean(), len(values) - 1) if len(values) > 1 else math.nan


LEARNERS: dict[str, Callable[..., Any]] = {
    "poly": polynomials.learn_poly,
    "scale": polynomials.learn_scale,
    "bs": splines.learn_bs,
    "ns": splines.learn_ns,
    "factor": factors.learn_factor,
    "as.factor": factors.learn_as_factor,
    "ordered": factors.learn_ordered,
    "as.ordered": factors.learn_ordered,
    "relevel": factors.learn_relevel,
    "cut": factors.learn_cut,
    "interaction": factors.learn_interaction,
    **{name: _aggregate(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "sd": _aggregate(_deviation),
    "var": _aggregate(lambda values: np.square(_deviation(values))),
    "range": _aggregate(lambda values: (values.min(), values.max())),
    "quantile": _quantile,
}


def freeze(node: Node, rows: Chunk) -> Node:
    """`rows` are all the rows of the data, incomplete ones too, as in R."""
    match node:
        case Name(text):
            if text in _BUILT_IN and text not in rows.table:
                return _BUILT_IN[text]
            column = rows.column(text)
            if isinstance(column, Factor) and column.kind in ("factor", "ordered"):
                # New data may bring the same labels in another order, or as text.
                return Learned(factors.learn_as_factor(column), (node,), deparse(node))
            return node
        case Group(inner):
            frozen = freeze(inner, rows)
            return frozen if isinstance(frozen, Constant) else Group(frozen)
        case Unary(operator, operand):
            frozen = freeze(operand, rows)
            return _folded(Unary(operator, frozen), (frozen,), rows)
        case Chain(operators, operands):
            return _freeze_chain(Chain(operators, tuple(freeze(operand, rows) for operand in operands)), rows)
        case Call():
            return _freeze_call(node, rows)
    return node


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


def _freeze_call(call: Call, rows: Chunk) -> Node:
    if call.function == "cbind":
        return _freeze_cbind(call, rows)
    function = LEARNERS.get(call.function) or FUNCTIONS.get(call.function)
    if function is None:
        known = [*LEARNERS, *FUNCTIONS, "cbind"]
        hint = _ADVICE.get(call.function) or suggestion(call.function.rpartition(".")[2], known)
        raise FormulaError(f"Unknown function {call.function!r}: a formula uses R's functions, never Python.{hint}")
    frozen = explain_errors(lambda: matched(call, function), call, (), rows)
    frozen = replace(frozen, arguments=tuple(freeze(argument, rows) for argument in frozen.arguments))
    if call.function in LEARNERS:
        return _learn(frozen, deparse(call), rows)
    folded = _folded(frozen, frozen.arguments, rows)
    if call.function in CONSTANT_FUNCTIONS and not isinstance(folded, Constant):
        raise FormulaError(f"In {deparse(call)[:200]}: {call.function}() takes constants, not columns.")
    return folded


def _freeze_cbind(call: Call, rows: Chunk) -> Node:
    arguments = tuple(freeze(argument, rows) for argument in call.arguments)
    if not arguments:
        raise FormulaError("cbind() needs at least one column.")
    names = [key or (part.text if isinstance(part, Name) else "") for key, part in zip(call.keywords, call.arguments)]
    bound = Learned(Bind(tuple(names) if any(names) else ()), arguments, deparse(call))
    return _folded(bound, arguments, rows)


def _learn(call: Call, text: str, rows: Chunk) -> Node:
    values = [each.values if isinstance(each, Constant) else _checked(each, rows) for each in call.arguments]
    learned = explain_errors(
        lambda: LEARNERS[call.function](
            *[value for key, value in zip(call.keywords, values) if not key],
            **{key: value for key, value in zip(call.keywords, values) if key},
        ),
        Learned(Bind(()), call.arguments, text),
        [from_values(value) if isinstance(value, tuple) else value for value in values],
        rows,
    )
    if isinstance(learned, Constant):
        return learned
    return Learned(learned, tuple(each for each in call.arguments if not isinstance(each, Constant)), text)


def _checked(node: Node, rows: Chunk) -> Column:
    column = evaluate(node, rows)
    if missing(column).all():
        raise all_missing(node, rows)
    check_finite(deparse(node), column, rows)
    return column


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
