"""The rows of an elastic net: opened, checked, and able to apply coefficients to themselves or to new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, listing
from moindre.core.families import GAUSSIAN, family_named
from moindre.data.columns import Level
from moindre.design.bare import BareMatrix, is_numeric_matrix, is_sparse
from moindre.design.census import census_notes, check_response_varies
from moindre.design.design import INTERCEPT
from moindre.design.layout import layout_of
from moindre.design.learning import Inputs, Learning, check_offsets, check_response, learn_design
from moindre.design.offsets import unlogged_offset_notes
from moindre.design.prediction import map_new_rows, open_new
from moindre.design.rows import Rows
from moindre.solvers.penalised.losses import Loss, MultinomialLoss
from moindre.solvers.penalised.newton import MOST_GRAM_VARIABLES

MAX_COLUMNS, MAX_CLASSES = 200_000, 100
_ALWAYS_TALL = 300


def is_tall(n_rows: int, width: int) -> bool:
    """Whether cross-products of all the columns are cheaper than reading them one by one."""
    return width <= max(_ALWAYS_TALL, min(n_rows, MOST_GRAM_VARIABLES))


@dataclass(frozen=True)
class NetData:
    """The design always has an intercept's column; without `intercept`, its coefficient is held at zero."""

    learning: Learning
    rows: Rows
    bare: BareMatrix | None
    loss: Loss
    family: str
    intercept: bool

    @classmethod
    def of(cls, inputs: Inputs, family: str, intercept: bool, is_validated: bool = False) -> "NetData":
        x, bare = inputs.formula_or_x, None
        is_named_beside = any(isinstance(given, str) for given in (inputs.weights, inputs.offset, inputs.folds))
        if is_sparse(x) or (is_numeric_matrix(x) and not is_tall(*x.shape) and not is_named_beside):
            bare = BareMatrix.of(x)
            inputs = inputs._replace(formula_or_x=bare.gaps())
        classes = {"binomial": 2, "multinomial": MAX_CLASSES}.get(family, 0)
        learning = learn_design(inputs, MAX_COLUMNS, "V", classes, streams=True)
        if bare is not None:
            learning = learning.with_terms(learning.terms.with_terms(()))
        if not (learning.design.terms if bare is None else bare.names):
            raise DataError("The model has no predictors to penalise.")
        design, intercept = learning.design.with_intercept(), intercept and learning.design.intercept
        n_classes = len(design.response.levels)
        if family != "multinomial" or n_classes < 2:
            learning.notes.extend(check_response(design, family, takes_counts=family == "binomial"))
        loss = MultinomialLoss(GAUSSIAN, n_classes) if family == "multinomial" else Loss(family_named(family))
        check_offsets(design, loss.n_outputs)
        # Each fold has only a share of a chunk's rows, or a thread of its own, so longer chunks serve it better.
        source = learning.source.rechunked(len(layout_of(design, learning.source.n_rows).dense_at), 1 + is_validated)
        rows = Rows(design, source, loss.family, is_centred=intercept)
        return cls(learning, rows, bare, loss, family, intercept)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.rows.design.names if self.bare is None else (INTERCEPT, *self.bare.names)

    @property
    def classes(self) -> tuple[Level, ...]:
        return self.rows.design.response.levels or ((0, 1) if self.family == "binomial" else ())

    @cached_property
    def positions(self) -> Array:
        return self.rows.positions()

    @cached_property
    def class_sizes(self) -> Array | None:
        """Of the rows that have weight. None unless the rows are single cases of classes."""
        if self.family not in ("binomial", "multinomial") or self.rows.census.n_fractional:
            return None
        if self.rows.glimpse.trials is not None:
            return None
        count = len(self.classes)

        def sizes(block: Block) -> tuple[Array, int]:
            y = block.y if block.weights is None else block.y[block.weights > 0]
            return np.bincount(y.astype(np.intp), minlength=count), int(np.count_nonzero(y % 1))

        found, n_fractional = self.rows.reduce(sizes)
        return None if n_fractional else found

    def class_counts(self) -> str:
        counts = self.class_sizes
        assert counts is not None
        return listing((f"{self.classes[at]!r} has {counts[at]:,}" for at in np.argsort(counts, kind="stable")), 10)

    def check(self) -> list[str]:
        """Refuses a response that cannot be fitted, and gives the notes about the rows."""
        rows, census = self.rows, self.rows.census
        check_response_varies(census, rows.design, rows.family)
        if self.class_sizes is not None and self.class_sizes.min() < 2:
            raise DataError(
                f"Each class of {rows.design.response.label} needs at least two rows, but {self.class_counts()}. "
                "Merge the rare classes, or leave them out."
            )
        return [*self.learning.notes, *census_notes(census, rows.source.n_rows), *unlogged_offset_notes(rows)]

    def eta(self, coef: Array, new: Any = None, offset: Any = None) -> Array:
        """For `coef` of shape (columns, lambdas, outputs), in the data's units: (rows, lambdas, outputs)."""
        design, flat = self.rows.design, coef.reshape(len(coef), -1)
        own = flat[: design.width]

        def of_block(block: Block, own: Array) -> Array:
            eta = block.times(own).reshape(len(block), *coef.shape[1:])
            return eta if block.offset is None else eta + block.offset.reshape(len(block), 1, -1)

        if new is None:
            standardised = self.rows.standardisation.from_data_units(own)
            eta = self.rows.collect(lambda block: of_block(block, standardised))
            x = None if self.bare is None else self.bare.rows(self.positions, verify=True)
        else:
            x, unnamed = None, self.learning.unnamed_columns
            if self.bare is not None:
                matrix = BareMatrix.for_new(self.bare.names, new)
                x, new = matrix.values, matrix.gaps()
            table = open_new(design, new.toarray() if is_sparse(new) else new, unnamed, offset)
            eta = map_new_rows(design, None, table, lambda block: of_block(block, own))
        return eta if x is None else eta + (x @ flat[1:]).reshape(eta.shape)
