"""Writes out what an expression does with dates, before it is frozen.

Operators and functions see a date only as a number. So where one meets text, another zone or a function of labels, a
conversion is put into the tree. It is frozen with its zone, and so treats new rows alike.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from moindre.core.errors import Doubt, FormulaError
from moindre.data.columns import Column, Factor, label, numbers
from moindre.data.spelling import first_unreadable
from moindre.data.table import Chunk
from moindre.data.times import Dates, from_clock, level_times, time_labels
from moindre.design.arguments import matched
from moindre.design.date_cuts import learn_date_cut
from moindre.formula.evaluation import explain_errors
from moindre.formula.operators import COMPARISONS
from moindre.formula.syntax import Call, Chain, Constant, Group, Learned, Name, Node, Transform, Unary, deparse, walk

_SAME_AS_UTC = frozenset({"", "UTC", "Etc/UTC", "GMT", "+00:00"})
_TAKES_LABELS = frozenset({"factor", "as.factor", "ordered", "as.ordered", "interaction", "as.character"})
_TAKES_TEXT = frozenset({"c", "pmin", "pmax", "min", "max", "range"})
_GIVES_DATES = _TAKES_TEXT | {"I", "ifelse", "seq", "mean", "median", "quantile"}


@dataclass(frozen=True)
class FromText:
    """Reads labels as dates, by a zone's clock. Numbers are days already."""

    zone: str

    def __call__(self, *columns: Column) -> Column:
        x = columns[0]
        if not isinstance(x, Factor) or x.kind == "logical":
            return x
        days = level_times(x, self.zone)
        if (row := first_unreadable(x, days)) is not None:
            found = label(x.levels[x.codes[row]])
            raise FormulaError(f"{found!r} is not a date. Write it as '2024-12-25' or '2024-12-25 18:30'")
        return x.lookup(days)


@dataclass(frozen=True)
class FromClock:
    """Takes dates without a zone to be in this one."""

    zone: str

    def __call__(self, *columns: Column) -> Column:
        return from_clock(numbers(columns[0]), self.zone)


@dataclass(frozen=True)
class DateLabels:
    zone: str

    def __call__(self, *columns: Column) -> Column:
        return time_labels(numbers(columns[0]), self.zone)


class _Typed(NamedTuple):
    node: Node
    zone: str | None = None  # None unless the node gives dates

    def converted(self, transform: Transform) -> Node:
        return Learned(transform, (self.node,), deparse(self.node))

    def labels(self) -> Node:
        return self.node if self.zone is None else self.converted(DateLabels(self.zone))

    def in_zone(self, zone: str, reads_text: bool) -> Node:
        if self.zone is None:
            return self.converted(FromText(zone)) if reads_text else self.node
        return self.converted(FromClock(zone)) if zone and not self.zone else self.node


def involves_dates(node: Node, rows: Chunk) -> bool:
    return any(_is_dates(part, rows) for part in walk(node))


def with_dates_written_out(node: Node, rows: Chunk) -> Node:
    return _typed(node, rows).node


def _is_dates(node: Node, rows: Chunk) -> bool:
    if isinstance(node, Name):
        return node.text in rows.table and isinstance(rows.table.column(node.text), Dates)
    return isinstance(node, Call) and node.function.endswith("as.Date")


def _typed(node: Node, rows: Chunk) -> _Typed:
    match node:
        case Name(text) if text in rows.table:
            return _Typed(node, getattr(rows.table.column(text), "zone", None))
        case Group(inner):
            found = _typed(inner, rows)
            return _Typed(Group(found.node), found.zone)
        case Unary(operator, operand):
            return _Typed(Unary(operator, _typed(operand, rows).node))
        case Chain(operators, operands):
            return _typed_chain(operators, [_typed(each, rows) for each in operands])
        case Call():
            return _typed_call(node, rows)
    return _Typed(node)


def _common_zone(parts: list[_Typed]) -> str | None:
    """The first that has a name; or "" if there are only dates without one."""
    return max((part.zone for part in parts if part.zone is not None), key=bool, default=None)


def _typed_chain(operators: tuple[str, ...], operands: list[_Typed]) -> _Typed:
    if (zone := _common_zone(operands)) is None:
        return _Typed(Chain(operators, tuple(each.node for each in operands)))
    compares = all(operator in COMPARISONS or operator == "%in%" for operator in operators)
    chain = Chain(operators, tuple(each.in_zone(zone, reads_text=compares) for each in operands))
    if not {"+", "-"}.issuperset(operators):
        return _Typed(chain)
    # A date plus days is a date, and the difference of two is days.
    signs = [sign for sign, each in zip(("+", *operators), operands) if each.zone is not None]
    return _Typed(chain, zone if signs.count("+") - signs.count("-") == 1 else None)


def _typed_call(call: Call, rows: Chunk) -> _Typed:
    function = call.function.rpartition("::")[2]
    arguments = [_typed(each, rows) for each in call.arguments]
    zone = _common_zone(arguments)
    if function == "as.Date":
        # Only an instant falls on another day in another zone.
        is_clock = zone == "" and len(arguments) == 2 and call.keywords[1] == "tz"
        kept = arguments[:1] if is_clock else arguments
        return _Typed(Call(function, tuple(each.node for each in kept), call.keywords[: len(kept)]), "")
    if zone is None:
        return _Typed(replace(call, arguments=tuple(each.node for each in arguments)))
    if function in _TAKES_LABELS:
        return _Typed(replace(call, arguments=tuple(each.labels() for each in arguments)))
    if function == "cut":
        return _Typed(_date_cut(call, rows))
    # A choice between dates and labels, as in ifelse(late, "none", d), gives labels.
    if function == "ifelse" and any(each.zone is None and _has_text(each.node) for each in arguments[1:]):
        return _Typed(replace(call, arguments=tuple(each.labels() for each in arguments)))
    aligned = tuple(each.in_zone(zone, reads_text=function in _TAKES_TEXT) for each in arguments)
    return _Typed(replace(call, arguments=aligned), zone if function in _GIVES_DATES else None)


def _date_cut(call: Call, rows: Chunk) -> Call:
    """R's method for dates, unless the dates are only breaks, or the breaks are plain numbers."""
    arguments = [_typed(each, rows) for each in call.arguments]
    positions = replace(call, arguments=tuple(Constant((at,)) for at in range(len(arguments))))
    found = explain_errors(lambda: matched(positions, learn_date_cut), call, (), rows)
    x, breaks = (arguments[positions.arguments.index(each)] for each in found.arguments[:2])
    are_numbers = breaks.zone is None and not isinstance(breaks.node, Constant) and not _has_text(breaks.node)
    if x.zone is None or are_numbers:
        return replace(call, arguments=tuple(each.node for each in arguments))
    aligned = tuple(each.in_zone(x.zone, reads_text=False) for each in arguments)
    if not x.zone:
        return Call("cut.Date", aligned, call.keywords)
    return Call("cut.Date", (*aligned, Constant((x.zone,))), (*call.keywords, "tz"))


def _has_text(node: Node) -> bool:
    """Whether it is text written out, as "month" or c("a", "b") is."""
    parts = node.arguments if isinstance(node, Call) and node.function == "c" else (node,)
    return any(isinstance(part, Constant) and str in map(type, part.values) for part in parts)


def zones_in(node: Node, columns: tuple[str, ...], rows: Chunk) -> tuple[tuple[str, str], ...]:
    """Those of the expression's columns that hold dates, or text that it reads as dates, with their zones."""
    read = {name.text for name in _read_by_as_date(node)}
    zones = []
    for name in columns:
        column = rows.table.column(name)
        if isinstance(column, Dates):
            zones.append((name, column.zone))
        elif name in read and isinstance(column, Factor):
            zones.append((name, ""))
    return tuple(zones)


def _read_by_as_date(node: Node) -> list[Name]:
    """The columns that are the sole argument of an as.Date()."""
    calls = [part for part in walk(node) if isinstance(part, Call) and part.function.endswith("as.Date")]
    return [call.arguments[0] for call in calls if len(call.arguments) == 1 and isinstance(call.arguments[0], Name)]


def utc_day_notes(node: Node, rows: Chunk) -> list[str]:
    """R's as.Date() ignores a column's zone, which is seldom what is meant."""
    notes: list[str] = []
    for name in _read_by_as_date(node):
        column = rows.table.column(name.text)
        if isinstance(column, Dates) and column.zone not in _SAME_AS_UTC:
            call = f"as.Date({deparse(name)}"
            advice = f'For the day in its own zone, write {call}, tz = "{column.zone}").'
            notes.append(Doubt(f"{call}) takes the day in UTC, as R does. {advice}"))
    return notes
