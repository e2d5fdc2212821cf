"""Evaluates a frozen expression on a chunk. A matrix has the shape (columns, rows), so that vectors broadcast."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from moindre.core.errors import DataError, FormulaError, MoindreError, listing
from moindre.data.columns import Column, Factor, Level, NotNumbersError, from_values, label
from moindre.data.spelling import first_unreadable, read_number_or_date
from moindre.data.table import Chunk
from moindre.formula.functions import FUNCTIONS
from moindre.formula.operators import BINARY, UNARY
from moindre.formula.syntax import Call, Chain, Constant, Group, Learned, Name, Node, Unary, children, deparse

Result = TypeVar("Result")


class UnseenLevelError(Exception):
    """Raised by a learned factor. Whoever knows the variable's name turns it into a `DataError`."""

    def __init__(self, row: int, level: Level | None, known: Sequence[Level]) -> None:
        self.row, self.level, self.known = row, level, known

    def explained(self, name: str, chunk: Chunk) -> DataError:
        found = "NA" if self.level is None else label(self.level)
        return DataError(
            f"{name} has the level {found!r} in {chunk.row_name(self.row)}, which the model was not fitted on. "
            f"The known levels are {listing((repr(label(level)) for level in self.known), 20)}."
        )


def evaluate(node: Node, chunk: Chunk) -> Column:
    if isinstance(node, Name):
        return chunk.column(node.text)
    if isinstance(node, Constant):
        return from_values(node.values)
    values = [evaluate(child, chunk) for child in children(node)]
    return explain_errors(lambda: _apply(node, values), node, values, chunk)


def _apply(node: Call | Unary | Chain | Group | Learned, values: list[Column]) -> Column:
    match node:
        case Call(function, _, keywords):
            named = {key: value for key, value in zip(keywords, values) if key}
            return FUNCTIONS[function](*[value for key, value in zip(keywords, values) if not key], **named)
        case Unary(operator):
            return UNARY[operator](values[0])
        case Chain(operators):
            result = values[0]
            for operator, value in zip(operators, values[1:]):
                result = BINARY[operator](result, value)
            return result
        case Learned(transform):
            result = transform(*values)
            # A matrix of one column is a vector, and so can be a response or an offset.
            return result[0] if not isinstance(result, Factor) and result.ndim == 2 and len(result) == 1 else result
        case Group():
            return values[0]


def explain_errors(action: Callable[[], Result], node: Node, values: Sequence[Column], chunk: Chunk) -> Result:
    """Runs one function or operator on `values`, the node's children, and names the culprit if it fails."""
    try:
        return action()
    except NotNumbersError:
        labelled = [
            (child, value)
            for child, value in zip(children(node), values)
            if isinstance(value, Factor) and value.kind != "logical"
        ]
        child, value = min(labelled, key=lambda pair: isinstance(pair[0], Constant))
        raise not_numbers(deparse(node), child, value, chunk) from None
    except UnseenLevelError as error:
        raise error.explained(deparse(node), chunk) from None
    except FormulaError as error:
        raise FormulaError(f"In {deparse(node)[:200]}: {error}.") from None
    except MoindreError:
        raise
    except ValueError:
        # NumPy's own complaint, which here can only be about shapes.
        raise FormulaError(f"In {deparse(node)[:200]}: the arguments' lengths or widths do not fit.") from None


def not_numbers(needer: str, node: Node, value: Factor, chunk: Chunk) -> DataError:
    name = deparse(node)[:200]
    row = first_unreadable(value, np.array([read_number_or_date(label(level)) for level in value.levels]))
    # as.numeric() reads text, but would give a factor's codes.
    reader = f"as.numeric({name})" if value.kind == "text" else f"as.numeric(as.character({name}))"
    if row is None or isinstance(node, Constant):
        return DataError(f"{needer[:200]} needs numbers, but {name} holds labels. Write {reader} or as.Date({name}).")
    cell = label(value.levels[value.codes[row]])
    return DataError(
        f"{needer[:200]} needs numbers, but {name} has the text {cell!r} in {chunk.row_name(row)}. "
        f"Correct it, or mark it missing: {reader} does so for all text."
    )
