"""Matches the labels of new rows to those of the fit. A file's lose their padding, and a frame's keep it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from moindre.data.columns import Factor, Level, label, recode
from moindre.data.spelling import tidied
from moindre.data.table import Table
from moindre.design.design import Design
from moindre.design.freezing import AsText
from moindre.design.variables import Variable
from moindre.formula.syntax import Chain, Constant, Learned, Name, walk

_WHOLE_MINUTE = re.compile("^([0-9]{2}:[0-9]{2}):00$")
Labels = dict[str, dict[str, None]]  # for each column of text, its labels in order


@lru_cache(maxsize=8)
def labels_by_column(design: Design, with_constants: bool = True) -> Labels:
    """The levels that the model knows, and the text that its formula compares a column with."""
    found: Labels = defaultdict(dict)
    for variable in design.predictors:
        for name, levels, is_level in _labels_in(variable):
            if name not in variable.numeric_columns and name not in (design.dates or ()):
                found[name] |= dict.fromkeys(levels if is_level or with_constants else ())
    return dict(found)


def _labels_in(variable: Variable) -> Iterator[tuple[str, list[str], bool]]:
    """A column that held text, some of its labels, and whether those are levels."""
    if isinstance(variable.expression, Name) and (levels := _texts(variable.levels)):
        yield variable.expression.text, levels, True
    for node in walk(variable.expression):
        if isinstance(node, Chain):
            constants = [text for each in node.operands if isinstance(each, Constant) for text in _texts(each.values)]
            names = filter(None, map(_column_in, node.operands if constants else ()))
            yield from ((name, constants, False) for name in names)
        elif isinstance(node, Learned):
            # An interaction has a part for each argument.
            for argument, part in zip(node.arguments, getattr(node.transform, "parts", [node.transform])):
                levels = _texts(getattr(part, "levels", ()))
                if (name := _column_in(argument)) and (levels or isinstance(part, AsText)):
                    yield name, levels, True


def _column_in(node: Any) -> str | None:
    """If the node is a column, perhaps as frozen text."""
    if isinstance(node, Learned) and isinstance(node.transform, AsText):
        node = node.arguments[0]
    return node.text if isinstance(node, Name) else None


def _texts(values: tuple[Level | None, ...]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _essence(spelled: str) -> str:
    """Some readers give a time of day its seconds, and so 18:30:00 is 18:30."""
    return _WHOLE_MINUTE.sub(r"\1", tidied(spelled))


def match_labels(table: Table, design: Design) -> None:
    """A label that the model does not know takes the spelling of the one that differs from it only in padding."""
    # Between two frames, a comparison with text is exact, as it was in the fit.
    is_from_text = table.is_tidied or design.response.is_tidied
    for name, known in labels_by_column(design, with_constants=is_from_text).items():
        column = table.column(name)
        if not isinstance(column, Factor) or all(level in known for level in column.levels):
            continue
        alike = defaultdict(list)
        for each in known:
            alike[_essence(each)].append(each)
        twins = {key: own[0] for key, own in alike.items() if len(own) == 1}
        levels = [level if level in known else twins.get(_essence(label(level)), level) for level in column.levels]
        if levels != list(column.levels):
            distinct = tuple(dict.fromkeys(levels))
            codes = recode(Factor(column.codes, tuple(levels), column.kind), distinct)
            table.columns[name] = Factor(codes, distinct, column.kind)
