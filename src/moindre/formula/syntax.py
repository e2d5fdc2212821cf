"""The tree of a formula, and its text as R would print it. Column names are made from that text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from moindre.core.numerals import quote_name
from moindre.data.columns import Column, Level, label


@dataclass(frozen=True, slots=True)
class Name:
    text: str


@dataclass(frozen=True, slots=True)
class Constant:
    """None is NA. The parser makes single values; freezing makes longer ones, and NULL has none."""

    values: tuple[Level | None, ...]


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[str, ...]  # one per argument, empty where it is positional


@dataclass(frozen=True, slots=True)
class Unary:
    operator: str
    operand: "Node"


@dataclass(frozen=True, slots=True)
class Chain:
    """Operators of one precedence, applied from the left. It is flat, so that a long sum needs no deep recursion."""

    operators: tuple[str, ...]
    operands: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Group:
    inner: "Node"


class Transform(Protocol):
    """A function whose constants were learned from the data: a frozen dataclass of plain values."""

    def __call__(self, *columns: Column) -> Column: ...


@dataclass(frozen=True, slots=True)
class Learned:
    """What a call such as `poly(x, 2)` becomes once it has seen the data."""

    transform: Transform
    arguments: tuple["Node", ...]
    text: str


Node = Name | Constant | Call | Unary | Chain | Group | Learned

_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def deparse(node: Node) -> str:
    match node:
        case Name(text):
            return quote_name(text)
        case Constant(values):
            spelled = ", ".join(map(_spell, values))
            return spelled if len(values) == 1 else f"c({spelled})" if values else "NULL"
        case Call(function, arguments, keywords):
            parts = [(f"{quote_name(key)} = " if key else "") + deparse(part) for key, part in zip(keywords, arguments)]
            return f"{function}({', '.join(parts)})"
        case Unary(operator, operand):
            return operator + deparse(operand)
        case Chain(operators, operands):
            spaced = ["", *(operator if operator in _UNSPACED else f" {operator} " for operator in operators)]
            return "".join([operator + deparse(operand) for operator, operand in zip(spaced, operands)])
        case Group(inner):
            return f"({deparse(inner)})"
        case Learned():
            return node.text


def _spell(value: Level | None) -> str:
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    return "NA" if value is None else label(value)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Call() | Learned():
            return node.arguments
        case Chain():
            return node.operands
        case Unary(_, operand) | Group(operand):
            return (operand,)
    return ()


def walk(node: Node) -> Iterator[Node]:
    """The node and everything in it, from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children(node)))


def names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.text for part in walk(node) if isinstance(part, Name)))
