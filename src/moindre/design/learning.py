"""From a fitter's arguments to a frozen design and its source."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from moindre.core.errors import DataError, Doubt, FormulaError, OptionError, listing
from moindre.core.numerals import quote_name
from moindre.data.columns import Factor, numbers
from moindre.data.frames import has_column_names, open_matrix, open_rows, open_table
from moindre.data.source import Source
from moindre.data.streams.stream import Stream
from moindre.data.table import Chunk, Table
from moindre.design.dates import utc_day_notes
from moindre.design.design import Design, assemble
from moindre.design.freezing import BUILT_IN
from moindre.design.layout import layout_of
from moindre.design.variables import (
    Variable,
    as_classes,
    as_read_from,
    drop_unused_levels,
    learn_variable,
    plain_variable,
    vet_labels,
)
from moindre.formula.evaluation import not_numbers
from moindre.formula.parser import parse
from moindre.formula.syntax import Call, Name, names_in
from moindre.formula.terms import Terms, expand

WEIGHTS, OFFSET, FOLDS = "(weights)", "(offset)", "(foldid)"


class Inputs(NamedTuple):
    """What a user gave a fitter: a formula and data, or x and y."""

    formula_or_x: Any
    data_or_y: Any
    weights: Any = None
    offset: Any = None
    folds: Any = None


class Learning(NamedTuple):
    terms: Terms
    design: Design
    source: Source
    n_rows: int
    notes: list[str]
    unnamed_columns: tuple[str, ...] | None  # what the columns of a bare array stand for, if the fit was on x and y

    def with_terms(self, terms: Terms) -> "Learning":
        """Another model of the same variables and rows."""
        design = self.design
        has_offset = len(design.offsets) > len(terms.offsets)
        return self._replace(
            terms=terms, design=assemble(terms, design.variables, design.weights is not None, has_offset)
        )


def learn_design(
    inputs: Inputs,
    max_columns: int,
    prefix: str = "x",
    most_classes: int = 0,
    rewrite: Callable[[Terms, Table], tuple[Terms, set[int]]] | None = None,
    streams: bool = False,
) -> Learning:
    """Callers silence NumPy's floating-point warnings.

    `prefix` names the columns of a bare array. A numeric response of up to `most_classes` values is taken as classes.
    `rewrite` takes out the terms that the caller will add itself, and says which variables those need checked. With
    `streams`, large files and Dask frames are left where they are.
    """
    terms, table, unnamed_columns = _open(inputs, prefix, streams)
    if not table.n_rows:
        raise DataError("There are no rows to fit: the data are empty.")
    terms, also_used = (terms, set[int]()) if rewrite is None else rewrite(terms, table)
    rows = table.whole()
    notes: list[str] = []
    if terms.response_was_predictor:
        notes.append(Doubt(f"The response {terms.labels[0]} also stood among the predictors, and was dropped there."))
    variables = [learn_variable(node, label, rows) for node, label in zip(terms.variables, terms.labels)]
    for node, variable in zip(terms.variables, variables):
        if variable.dates:
            notes += utc_day_notes(node, rows)
    if most_classes:
        variables[0] = as_classes(variables[0], terms.variables[0], rows, most_classes)
    if inputs.weights is not None:
        name = attach_numbers(table, inputs.weights, WEIGHTS)
        variables.append(plain_variable(name, name))
    if inputs.offset is not None:
        variables.append(_offset_variable(attach_offset(table, inputs.offset), rows))
    if any(variable.levels for variable in variables):
        for at in {0}.union(also_used, *terms.terms):
            if variables[at].levels:
                variables[at] = vet_labels(variables[at], rows, notes, is_response=at == 0)
        variables = drop_unused_levels(variables, table)
    if table.units or table.is_tidied:
        variables = as_read_from(table, variables)
    design = assemble(terms, tuple(variables), inputs.weights is not None, inputs.offset is not None)
    if design.width > max_columns:
        widest = max(design.terms, key=lambda term: term.width)
        culprit = f", {widest.width:,} of them for {widest.label}" if widest.width > 1 else ""
        raise FormulaError(f"The model has {design.width:,} columns{culprit}; the limit is {max_columns:,}.")
    columns = [column for variable in variables for column in variable.columns]
    if inputs.folds is not None and table.stream is None:
        table.attach(FOLDS, table.column(inputs.folds) if isinstance(inputs.folds, str) else inputs.folds, "foldid")
        columns.append(FOLDS)
    source = Source.of(table, columns, len(layout_of(design, (table.stream or table).n_rows).dense_at))
    return Learning(terms, design, source, source.n_rows, [*table.notes, *notes], unnamed_columns)


def _open(inputs: Inputs, prefix: str, streams: bool) -> tuple[Terms, Table, tuple[str, ...] | None]:
    x, y = inputs.formula_or_x, inputs.data_or_y
    if isinstance(x, str):
        rows = open_rows(y)
        adopt_formula_spellings(x, rows)
        terms = expand(x, _other_columns(rows, inputs.folds) if "." in x else ())
        table = rows if isinstance(rows, Table) else _from_stream(rows, terms, inputs, streams)
        if rows is not y and not isinstance(y, Table):
            table.is_from_path = bool(rows.file)
        return terms, table, table.unnamed_columns
    if isinstance(y, str):
        raise OptionError("The formula comes first and the data second, as in lm('y ~ x', data).")
    if not has_column_names(x) and hasattr(x, "to_frame") and isinstance(x.name, str):
        x = x.to_frame()
    table = open_table(x) if has_column_names(x) else open_matrix(x, None, prefix)
    predictors = _other_columns(table, inputs.weights, inputs.offset, inputs.folds)
    return expand(f"{_attach_response(table, y)} ~ .", predictors), table, predictors


def with_formula(x: Any, y: Any, predictors: str) -> tuple[str, Table]:
    """A formula and its data, from x, y and the formula's right side. The fit still predicts from a bare array."""
    table = open_table(x) if has_column_names(x) else open_matrix(x)
    table.unnamed_columns = table.names
    return f"{_attach_response(table, y)} ~ {predictors.strip().removeprefix('~')}", table


def _from_stream(stream: Stream, terms: Terms, inputs: Inputs, streams: bool) -> Table:
    """The used columns: loaded, or as a sample that stands for them."""
    beside = [given for given in (inputs.weights, inputs.offset, inputs.folds) if given is not None]
    named = [given for given in beside if isinstance(given, str)]
    for role, given in (("weights", inputs.weights), ("offset", inputs.offset)):
        if isinstance(given, str) and given not in stream.names:
            _refuse_expression(given, role, stream.names)
    known, used = set(stream.names), {*named, *(name for node in terms.variables for name in names_in(node))}
    # A name that is no column may be a constant, such as pi. If not, the error should list them all.
    unknown = sorted(used - known - set(BUILT_IN))
    names = unknown or [name for name in stream.names if name in used] or list(stream.names[:1])
    if streams and len(named) == len(beside) and stream.is_large(names):
        table = stream.select(names).prototype()
        if not table.n_rows or not any(
            isinstance(table.column(name), Factor) for name in named if name != inputs.folds
        ):
            return table
    return stream.load(names)


def adopt_formula_spellings(formula: str, table: Table | Stream) -> None:
    if table.file:
        names = [name for side in parse(formula) if side is not None for name in names_in(side)]
        table.adopt_spellings([name for name in names if name not in BUILT_IN])


def _other_columns(table: Table | Stream, *beside: Any) -> tuple[str, ...]:
    """Those that are not named as weights, offset or folds."""
    taken = [given for given in beside if isinstance(given, str)]
    return tuple(name for name in table.names if name not in taken) if taken else table.names


def _attach_response(table: Table, y: Any) -> str:
    """Adds y to the table under a name that x does not use, and gives the formula's left side."""

    def attach(name: str, values: Any) -> str:
        while name in table:
            name += "_"
        table.attach(name, values, "y")
        return quote_name(name)

    if has_column_names(y) or getattr(y, "ndim", 1) == 2:
        columns = open_table(y) if has_column_names(y) else open_matrix(y, prefix="y")
        table.check_labels(columns, "y")
        raw = [y.iloc[:, at] if hasattr(y, "iloc") else columns.column(name) for at, name in enumerate(columns.names)]
        names = [attach(name, values) for name, values in zip(columns.names, raw)]
        table.notes += columns.notes
        return names[0] if len(names) == 1 else f"cbind({', '.join(names)})"
    name = getattr(y, "name", None)
    return attach(name if isinstance(name, str) and name else "y", y)


def attach_numbers(table: Table, given: Any, key: str) -> str:
    """Takes weights or an offset, as a column's name or as values, and gives the table's name for them."""
    role, name = key.strip("()"), given if isinstance(given, str) else key
    if not isinstance(given, str):
        table.attach(key, np.full(table.n_rows, given) if np.isscalar(given) else given, role)
    elif name not in table:
        _refuse_expression(name, role, table.names)
    column = table.column(name)
    if not isinstance(column, Factor):
        return name
    if column.kind != "logical":
        raise not_numbers(role, Name(name), column, table.whole())
    table.columns[key] = numbers(column)
    return key


def _refuse_expression(given: str, role: str, columns: tuple[str, ...]) -> None:
    """Explains an expression of the data's columns that stands where a column's name should."""
    try:
        node = parse(f"y ~ I({given})")[1]
    except FormulaError:
        return
    used = set(names_in(node)).difference(BUILT_IN)
    # A misspelt name with a hyphen is an expression too, but of no columns.
    if not used or not used.issubset(columns):
        return
    advice = f"Write it in the formula, as + offset({given}), or pass" if role == "offset" else "Compute it, and pass"
    raise OptionError(
        f"{role}= takes a column's name or an array, but {given!r} is an expression. {advice} the values themselves."
    )


def attach_offset(table: Table, given: Any) -> list[str]:
    """As `attach_numbers`, but the offset of a model with several outputs is a matrix."""
    if getattr(given, "ndim", 1) != 2:
        return [attach_numbers(table, given, OFFSET)]
    table.check_labels(given, "offset")
    return [attach_numbers(table, column, OFFSET + "'" * at) for at, column in enumerate(np.asarray(given).T)]


def _offset_variable(names: list[str], rows: Chunk) -> Variable:
    if len(names) == 1:
        return plain_variable(names[0], names[0])
    return learn_variable(Call("cbind", tuple(map(Name, names)), ("",) * len(names)), OFFSET, rows)


def check_offsets(design: Design, n_outputs: int = 1) -> None:
    for at in design.offsets:
        if len(design.variables[at].suffixes) != n_outputs:
            wanted = "be one column" if n_outputs == 1 else f"have a column for each of the {n_outputs} classes"
            raise FormulaError(f"{design.variables[at].label} must {wanted}.")


def check_response(design: Design, family_name: str, takes_counts: bool) -> list[str]:
    """The response is one column of numbers, two labels, or where `takes_counts` two columns. Gives notes."""
    check_offsets(design)
    response = design.response
    labels = [repr(suffix) for suffix in response.suffixes]
    if not response.levels:
        if len(labels) > 1 + takes_counts:
            wanted = "cbind(successes, failures)" if takes_counts else "one column: fit each response on its own"
            raise DataError(f"The response {response.label} has {len(labels)} columns, but must be {wanted}.")
        return []
    if len(labels) == 1:
        raise DataError(f"The response {response.label} has a single class, {labels[0]}: there is nothing to explain.")
    if len(labels) > 2:
        raise DataError(
            f"The response {response.label} has {len(labels):,} classes ({listing(labels)}), but a {family_name} model "
            f"needs numbers or two classes. For one against the rest, write ({response.label} == {labels[0]}) ~ ..."
        )
    return [f"The response {response.label} counts {labels[1]} as the success (1) and {labels[0]} as the failure (0)."]
