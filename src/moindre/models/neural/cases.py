"""The rows of a network: from a fitter's arguments to a matrix of inputs and a response, and the same for new rows."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FormulaError, OptionError, listing
from moindre.core.families import GAUSSIAN, family_named
from moindre.core.summaries import Extent, merge
from moindre.core.threads import map_reduce
from moindre.data.columns import Level, missing, recode, to_values
from moindre.data.frames import has_column_names, numbered, open_matrix, open_table
from moindre.data.table import Table
from moindre.design.bare import BareMatrix, is_numeric_matrix
from moindre.design.census import census_notes, check_response_varies
from moindre.design.freezing import check_finite
from moindre.design.layout import layout_of
from moindre.design.learning import Inputs, Learning, check_response, learn_design
from moindre.design.prediction import map_new_rows, open_new, read_as_numbers
from moindre.design.rows import Rows
from moindre.design.standardisation import Standardisation
from moindre.formula.evaluation import UnseenLevelError, evaluate
from moindre.models.extrapolation import response_range

MAX_COLUMNS, MAX_CLASSES, MAX_NUMBERS = 200_000, 1_000, 2_000_000_000
_FEWEST_BARE_COLUMNS = 20
_MOST_LONE_CLASSES = 26  # one picture of each letter


class Coding(NamedTuple):
    """What turns rows into a network's inputs and targets. It holds none of them."""

    learning: Learning
    bare_names: tuple[str, ...] | None  # where x was read as one matrix
    has_bias: bool
    is_binary: bool  # every target is 0 or 1
    image_shape: tuple[int, ...] | None
    response_range: Extent | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.bare_names or self.learning.design.names[1:]

    @property
    def classes(self) -> tuple[Level, ...]:
        return self.learning.design.response.levels or ((0, 1) if self.is_binary else ())

    def inputs(self, new: Any) -> Array:
        return self._open(new)[0]

    def _open(self, new: Any, is_lean: bool = True) -> tuple[Array, Table]:
        design = self.learning.design
        if self.image_shape is not None and getattr(new, "shape", None) == self.image_shape:
            new = new.reshape(1, -1)
        if self.bare_names is not None:
            matrix = BareMatrix.for_new(self.bare_names, _flattened(new))
            return _row_major(matrix.values), matrix.gaps()
        table = open_new(design, _flattened(new), self.learning.unnamed_columns, None, is_lean)
        return _row_major(map_new_rows(design, None, table, lambda block: block.as_matrix()[:, 1:])), table

    def labelled(self, data: Any) -> tuple[Array, Array, Array]:
        """The inputs, targets and complete rows of a table like the fit's, or of a pair (x, y)."""
        response = self.learning.design.response
        if isinstance(data, tuple) and len(data) == 2:
            x, table = self._open(data[0])
            y = data[1]
            given = open_table(y) if has_column_names(y) else open_matrix(y, prefix="y") if np.ndim(y) == 2 else None
            columns = [y] if given is None else [given.column(name) for name in given.names]
            if len(columns) != len(response.columns):
                raise DataError(f"y must have a column for each of {listing(response.columns)}.")
            table = Table((), len(x), None, table.index)
            for name, column in zip(response.columns, columns):
                table.attach(name, column, "y")
        elif has_column_names(data) and self.bare_names is None:
            x, table = self._open(data, is_lean=False)
        else:
            raise OptionError("Labelled rows are a table with the response among its columns, or a pair (x, y).")
        if response.levels:
            labels = evaluate(response.expression, table.whole())
            if (unseen := (recode(labels, response.levels) < 0) & ~missing(labels)).any():
                row = int(unseen.argmax())
                error = UnseenLevelError(row, to_values(labels[row : row + 1])[0], response.levels)
                raise error.explained(response.label, table.whole())
        else:
            read_as_numbers(table, response.numeric_columns)
        y = _targets(self.learning, table)
        check_finite(response.label, y.T, table.whole())
        if not len(rows := np.flatnonzero(np.isfinite(y).all(axis=1) & ~np.isnan(x).any(axis=1))):
            raise DataError("None of these rows is complete.")
        return x, y, rows


@dataclass(frozen=True)
class Cases:
    """The complete rows. `x` may be the user's own array, so later results read it through `checked_x`."""

    coding: Coding
    x: Array
    y: Array  # (rows, responses); labels are their positions among the levels
    weights: Array
    positions: Array  # in the data
    labels: Any
    notes: list[str]
    bare: BareMatrix | None

    @classmethod
    def of(cls, inputs: Inputs, as_classes: bool = False) -> Self:
        given, bare = inputs.formula_or_x, None
        image_shape = given.shape[1:] if isinstance(given, np.ndarray) and given.ndim in (3, 4) else None
        x = _flattened(given)
        if is_numeric_matrix(x) and x.shape[1] >= _FEWEST_BARE_COLUMNS and not isinstance(inputs.weights, str):
            bare = BareMatrix.of(x, numbered("x", x.shape[1]))
            x = bare.gaps()
        learning = learn_classes(inputs._replace(formula_or_x=x), as_classes)
        if bare is not None:
            learning = learning.with_terms(learning.terms.with_terms(()))
        design, table = learning.design.with_intercept(), learning.source.table
        if design.offsets:
            raise FormulaError("A network takes no offset(). Make it an input, or subtract it from the response.")
        if not design.terms and bare is None:
            raise DataError("The model has no predictors.")
        if table.n_rows * design.width > MAX_NUMBERS:
            raise DataError(f"A network holds its inputs in memory, up to {MAX_NUMBERS:,} numbers. Use fewer.")
        rows = Rows(design, learning.source, GAUSSIAN, Standardisation(np.zeros(design.width), None, False))
        positions = rows.positions()
        x = rows.collect(lambda block: block.as_matrix()[:, 1:]) if bare is None else bare.rows(positions, False)
        y, weights = _targets(learning, table)[positions], rows.collect(lambda block: block.row_weights)
        counted = y[weights > 0]
        if y.shape[1] == 1:
            check_response_varies(rows.census, design, family_named("binomial") if as_classes else GAUSSIAN)
        elif (counted == counted[0]).all(axis=0).any():
            raise DataError(f"The response {design.response.label} is constant in some column. Leave that out.")
        notes = [*learning.notes, *census_notes(rows.census, table.n_rows)]
        if len(design.response.levels) == 2:
            notes += check_response(design, "neural", False)
        is_binary = len(design.response.levels) < 3 and not (counted * (1 - counted)).any()
        coding = Coding(
            learning=learning._replace(design=design),
            bare_names=None if bare is None else bare.names,
            has_bias=learning.design.intercept,
            is_binary=is_binary,
            image_shape=image_shape,
            response_range=response_range(counted),
        )
        x = _row_major(x)
        is_borrowed = bare is not None and x is bare.values
        return cls(coding, x, y, weights, positions, table.labels(positions), notes, bare if is_borrowed else None)

    @property
    def counted(self) -> Array:
        return np.flatnonzero(self.weights)

    def checked_x(self) -> Array:
        return self.x if self.bare is None else self.bare.rows(np.arange(len(self.x)), verify=True)


def learn_classes(inputs: Inputs, as_classes: bool) -> Learning:
    """With `as_classes`, whole numbers other than 0 and 1 become labels."""
    learning = learn_design(inputs, MAX_COLUMNS)
    response = learning.design.response
    if as_classes and not response.levels and len(response.suffixes) == 1:
        y = _targets(learning, learning.source.table)
        if (y % 1 > 0).any():
            raise DataError(f"The response {response.label} has fractions, so it does not label classes.")
        if (np.abs(y * (1 - y)) > 0).any():
            learning = learn_design(inputs, MAX_COLUMNS, most_classes=MAX_CLASSES)
    response = learning.design.response
    if len(response.levels) > max(0.9 * learning.n_rows, _MOST_LONE_CLASSES):
        count = f"{len(response.levels):,} different labels in {learning.n_rows:,} rows"
        raise DataError(
            f"The response {response.label} has {count}, so it looks like an identifier, and not like classes."
        )
    if len(response.levels) > MAX_CLASSES:
        raise DataError(
            f"The response {response.label} has {len(response.levels):,} classes; the limit is {MAX_CLASSES:,}."
        )
    return learning


def _targets(learning: Learning, table: Table) -> Array:
    y = layout_of(learning.design, table.n_rows).response(table.whole())
    return np.array(np.atleast_2d(y).T, np.float64, order="C")


def _flattened(x: Any) -> Any:
    """Images become rows."""
    return x.reshape(len(x), math.prod(x.shape[1:])) if isinstance(x, np.ndarray) and x.ndim > 2 else x


def _row_major(x: Any) -> Array:
    """In one of the three types that the kernels are compiled for. It is copied only if it must be."""
    if not isinstance(x, np.ndarray):
        raise DataError("Only the x of glmnet may be sparse. Pass x.toarray().")
    dtype: Any = np.uint8 if x.dtype in (np.uint8, np.bool_) else np.result_type(x.dtype, np.float32)
    dtype = dtype if np.dtype(dtype).itemsize <= 8 else np.float64
    if x.dtype == dtype and x.flags.c_contiguous:
        return x
    copy = np.empty(x.shape, dtype)

    def fill(start: int) -> None:
        copy[start : start + 1024] = x[start : start + 1024]

    map_reduce(fill, range(0, len(x) or 1, 1024), merge)
    return copy
