"""Learns a formula's variables from the data: which are factors, with what levels, and how wide the others are."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FormulaError
from moindre.data.columns import LOGICAL_LEVELS, Factor, Level, label, missing, numbers, recode
from moindre.data.joining import Distinct
from moindre.data.source import Source, rows_per_chunk
from moindre.data.spelling import first_unreadable, lookalike_note, read_date, read_number, stray_text_row
from moindre.data.table import Chunk, Table
from moindre.data.times import Dates
from moindre.data.units import PLAIN, spelled_as
from moindre.design.dates import involves_dates, with_dates_written_out, zones_in
from moindre.design.freezing import column_suffixes, freeze, on_first_row
from moindre.design.numbers import distinct_rows
from moindre.formula.evaluation import evaluate
from moindre.formula.syntax import Call, Constant, Name, Node, names_in

# Below this many rows, a level per row is a small table of groups, not an identifier.
_FEWEST_IDENTIFIED_ROWS = 12
_IDENTIFIER_SHARE = 0.9
_GLANCE_ROWS = 1_000


@dataclass(frozen=True, slots=True)
class Variable:
    label: str
    expression: Node
    columns: tuple[str, ...]  # those of the data that it reads
    numeric_columns: tuple[str, ...]  # those among them that held numbers
    suffixes: tuple[str, ...] = ("",)  # one per column of numbers, or per level
    levels: tuple[Level, ...] = ()
    ordered: bool = False
    dates: tuple[tuple[str, str], ...] | None = None  # the columns that held dates, with their zones; None if unknown
    units: tuple[tuple[str, str], ...] = ()  # the columns whose numbers had a sign such as %, with that sign
    is_tidied: bool = False  # of a response: whether the data's labels were read from text

    @property
    def is_plain(self) -> bool:
        """A column of numbers, used as it is."""
        return isinstance(self.expression, Name) and not self.levels

    @property
    def column_names(self) -> list[str]:
        """Of a response, with a column for each number or level."""
        return (
            [self.label] if len(self.suffixes) == 1 else [name or str(at + 1) for at, name in enumerate(self.suffixes)]
        )

    def with_levels(self, levels: tuple[Level, ...]) -> "Variable":
        return replace(self, levels=levels, suffixes=tuple(map(label, levels)))


@lru_cache(maxsize=4096)
def plain_variable(name: str, column: str) -> Variable:
    return Variable(name, Name(column), (column,), (column,), dates=())


def learn_variable(node: Node, name: str, rows: Chunk) -> Variable:
    """`rows` are all the rows of the data."""
    if isinstance(node, Name):
        column = rows.table.column(node.text)
        if isinstance(column, Dates):
            return replace(plain_variable(name, node.text), dates=((node.text, column.zone),))
        if not isinstance(column, Factor):
            return plain_variable(name, node.text)
        levels = column.levels or LOGICAL_LEVELS
        suffixes = tuple(map(label, levels))
        return Variable(name, node, (node.text,), (), suffixes, levels, ordered=column.kind == "ordered", dates=())
    has_dates = involves_dates(node, rows)
    expression = freeze(with_dates_written_out(node, rows) if has_dates else node, rows)
    if isinstance(expression, Constant):
        raise FormulaError(f"{name[:200]} uses no column of the data row by row, so it cannot be a term.")
    columns = tuple(names_in(expression))
    numeric = tuple(column for column in columns if not isinstance(rows.column(column), Factor))
    variable = Variable(name, expression, columns, numeric, dates=zones_in(node, columns, rows) if has_dates else ())
    value = on_first_row(expression, rows)
    if not isinstance(value, Factor):
        return replace(variable, suffixes=column_suffixes(expression, len(value)) if value.ndim == 2 else ("",))
    if value.kind == "text":
        (value,) = distinct_rows([expression], rows)
        assert isinstance(value, Factor)
    return replace(variable, ordered=value.kind == "ordered").with_levels(value.levels or LOGICAL_LEVELS)


def as_read_from(table: Table, variables: list[Variable]) -> list[Variable]:
    """With what a file showed about its cells, which new rows must match."""
    signs = {name: unit for name, unit in table.units.items() if unit != PLAIN}
    recorded = [replace(variables[0], is_tidied=table.is_tidied), *variables[1:]]
    for at, variable in enumerate(recorded if signs else ()):
        spellings = {name: spelled_as(name, table.units) for name in variable.numeric_columns}
        if units := tuple((name, signs[own]) for name, own in spellings.items() if own in signs):
            recorded[at] = replace(variable, units=units)
    return recorded


def as_classes(response: Variable, node: Node, rows: Chunk, most: int) -> Variable:
    """Numbers that label classes become a factor. Zeros and ones, and proportions, already suit two classes."""
    if len(response.suffixes) == 1 and not response.levels:
        if most == 2 and not _is_two_labels(response, rows):
            return response
        response = learn_variable(Call("factor", (node,), ("",)), response.label, rows)
    if most > 2 and not 0 < len(response.levels) <= most:
        found = f"{len(response.levels):,} different values" if response.levels else "several columns"
        raise DataError(f"The response {response.label} has {found}, but must be one column of up to {most} classes.")
    return response


def _is_two_labels(response: Variable, rows: Chunk) -> bool:
    """Whether it has just two values, and those are not proportions; or none, which `factor()` then refuses."""

    def few_values(chunk: Chunk) -> Distinct:
        values = numbers(evaluate(response.expression, chunk))
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        between = values[(low < values) & (values < high)][:1]
        return Distinct([] if np.isnan(low) else [low, high, *between])

    found = few_values(rows).seen
    # More rows can add values, and so cannot turn three, or 0 and 1, into two labels.
    if rows.table.stream is not None and len(found) < 3 and set(found) != {0, 1}:
        found = rows.table.stream.reduce(few_values, rows_per_chunk(1), response.columns).seen
    return not found or (len(found) == 2 and not 0 <= min(found) <= max(found) <= 1)


def vet_labels(variable: Variable, rows: Chunk, notes: list[str], is_response: bool) -> Variable:
    """Catches a column of labels that was not meant as a factor. Writing `factor(x)` gets past these checks."""
    name = variable.columns[0]
    column = rows.column(name)
    if not isinstance(variable.expression, Name) or not isinstance(column, Factor) or column.kind == "logical":
        return variable
    if column.kind == "text" and (cell := _stray_text_cell(name, column, rows.table)):
        raise DataError(
            f"{cell}, among numbers. Correct it, or mark it missing with "
            f"as.numeric({variable.label}); if these are categories, write factor({variable.label})."
        )
    if note := lookalike_note(variable.label, column.levels):
        notes.append(note)
    if len(column.levels) < _FEWEST_IDENTIFIED_ROWS * _IDENTIFIER_SHARE:
        return variable
    n_levels, n_rows = _levels_and_rows(name, column, rows.table)
    labels = [label(level) for level in column.levels]
    is_identifier = n_rows >= _FEWEST_IDENTIFIED_ROWS and n_levels > _IDENTIFIER_SHARE * n_rows
    if is_identifier and not any(math.isnan(read_date(each)) for each in labels):
        notes.append(f"{variable.label} holds dates as text; they are taken as days since 1970.")
        return Variable(variable.label, Call("as.Date", (Name(name),), ("",)), (name,), (), dates=((name, ""),))
    if column.kind == "text" and not any(math.isnan(read_number(each)) for each in labels):
        advice = f"write as.numeric({variable.label}) for the numbers, or factor({variable.label}) for categories"
        if is_identifier or any("." in each for each in labels):
            raise DataError(f"Column {name!r} holds numbers as text: {advice}.")
        notes.append(f"{variable.label} holds numbers as text, and is taken as {n_levels} categories: {advice}.")
    if is_identifier and not is_response:
        raise DataError(
            f"Column {name!r} has {n_levels:,} different labels in {n_rows:,} rows, such as {labels[0]!r}, so it looks "
            f"like an identifier and would fit every row exactly. Exclude it, as in 'y ~ . - {variable.label}'."
        )
    return variable


def _stray_text_cell(name: str, column: Factor, table: Table) -> str:
    """Describes the first cell of text in a column that otherwise holds measurements, if there is one."""
    if table.stream is None or name in table.identifiers:
        row = stray_text_row(column)
        return "" if row is None else table.text_cell(name, column, row)
    # A stream's sample has every level, but may lack the row.
    if stray_text_row(Factor(np.arange(len(column.levels)), column.levels, "text")) is None:
        return ""

    def first_cell(piece: Table) -> list[str]:
        own = piece.column(name)
        if not isinstance(own, Factor):
            return []
        row = first_unreadable(own, np.array([read_number(label(level)) for level in own.levels]))
        return [] if row is None else [piece.text_cell(name, own, row)]

    return str(table.stream.map(first_cell, [name])[0])


def _levels_and_rows(name: str, column: Factor, table: Table) -> tuple[int, int]:
    """How many levels occur, and in how many rows. A stream is counted only if it could be an identifier."""
    n_rows = int((~missing(column)).sum())
    if table.stream is None or name in table.identifiers:
        return int(column.present().sum()), n_rows
    levels = column.levels
    if len(levels) <= _IDENTIFIER_SHARE * n_rows:
        return len(levels), n_rows

    def tally(piece: Table) -> Array:
        codes = recode(piece.column(name), levels)
        return np.bincount(codes[codes >= 0], minlength=len(levels))

    counts = table.stream.map(tally, [name])
    return int(np.count_nonzero(counts)), int(counts.sum())


def drop_unused_levels(variables: list[Variable], table: Table) -> list[Variable]:
    """Keeps the levels that occur in complete rows. Usually the first rows show them all."""
    # R keeps both levels of a logical variable.
    factors = [at for at, each in enumerate(variables) if each.levels and each.suffixes != ("FALSE", "TRUE")]
    plain = tuple(variable.columns[0] for variable in variables if variable.is_plain)
    chunk_rows = rows_per_chunk(len(variables))

    def levels_seen(chunk: Chunk) -> tuple[Array, ...]:
        values = {at: evaluate(each.expression, chunk) for at, each in enumerate(variables) if not each.is_plain}
        block = np.empty((chunk.n_rows, len(plain)), order="F")
        if plain:
            chunk.copy_numbers(plain, block)
        absent = np.isnan(block).any(axis=1)
        for value in values.values():
            absent |= missing(value)
        return tuple(
            Factor(recode(values[at], variables[at].levels)[~absent], variables[at].levels, "factor").present()
            for at in factors
        )

    for glance in (_GLANCE_ROWS, chunk_rows):
        seen = levels_seen(next(table.chunks(glance))) if factors else ()
        if all(all(found.tolist()) for found in seen):
            return variables
    if table.stream is not None or table.n_rows > chunk_rows:
        seen = Source.of(table, [name for each in variables for name in each.columns], len(variables)).reduce(
            levels_seen
        )
    kept = list(variables)
    for at, found in zip(factors, seen):
        if found.any() and not found.all():
            kept[at] = variables[at].with_levels(tuple(compress(variables[at].levels, found)))
    return kept
