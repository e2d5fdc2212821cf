"""The rows that every model of a comparison shares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FormulaError, listing
from moindre.core.families import GAUSSIAN
from moindre.core.numerals import quote_name
from moindre.data.columns import numbers, recode
from moindre.data.table import Table
from moindre.design.census import census_notes, check_response_varies
from moindre.design.learning import FOLDS, WEIGHTS, Inputs, Learning
from moindre.design.rows import Rows
from moindre.formula.evaluation import evaluate
from moindre.formula.parser import parse
from moindre.formula.syntax import Name, walk
from moindre.models.neural.cases import learn_classes

_FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Study:
    """`positions` are the table's complete rows that have weight. `y` and `weights` have an entry for each."""

    learning: Learning
    rows: Rows
    positions: Array
    y: Array
    weights: Array
    n_classes: int  # zero for regression
    notes: list[str]
    given_weights: Any
    excluded: list[str]

    @classmethod
    def of(cls, inputs: Inputs, task: str) -> Self:
        learning = learn_classes(inputs, task == "classification")
        design = learning.design
        if not design.response.levels and len(design.response.suffixes) > 1:
            raise DataError(f"compare takes one response, but {design.response.label} has several columns.")
        if not design.terms:
            raise FormulaError("The formula has no predictors, so there is nothing to compare.")
        rows = Rows(design, learning.source, GAUSSIAN)
        check_response_varies(rows.census, design, GAUSSIAN)
        found = rows.collect(lambda block: np.column_stack([block.positions, block.y, block.row_weights]))
        positions, y, weights = found[found[:, 2] > 0].T
        n_classes = len(design.response.levels) or 2 * (not (y * (1 - y)).any())
        if task == "regression" and n_classes > 2:
            raise DataError(f"The response {design.response.label} has {n_classes} classes, so this is no regression.")
        if n_classes and task != "regression" and (counts := np.bincount(y.astype(np.intp))).min() < _FEWEST_OF_A_CLASS:
            levels = design.response.levels or (0, 1)
            found_counts = listing(f"{levels[at]!r} has {counts[at]:,}" for at in np.argsort(counts, kind="stable"))
            raise DataError(
                f"Each class needs {_FEWEST_OF_A_CLASS} rows for the folds, but {found_counts}. Merge the rare ones."
            )
        notes = [*learning.notes, *census_notes(rows.census, learning.n_rows)]
        beside = [inputs.folds] if isinstance(inputs.formula_or_x, str) and isinstance(inputs.folds, str) else []
        has_dot = any(Name(".") in walk(side) for side in parse(learning.terms.text) if side) if beside else False
        excluded = [name for name in beside if has_dot and name not in design.predictor_columns]
        n_classes *= task != "regression"
        return cls(learning, rows, positions.astype(np.intp), y, weights, n_classes, notes, inputs.weights, excluded)

    @property
    def formula(self) -> str:
        """Its `.` leaves out the groups, as it does here."""
        return self.learning.terms.text + "".join(f" - {quote_name(name)}" for name in self.excluded)

    def table(self, rows: Array | None = None) -> Table:
        """Of these rows among `positions`, or else of the data as they were given."""
        whole = self.learning.source.table
        is_beside = {FOLDS, WEIGHTS, self.given_weights if isinstance(self.given_weights, str) else ""}
        used = {
            column
            for each in self.learning.design.variables[: len(self.learning.terms.variables)]
            for column in each.columns
        }
        names = [name for name in whole.names if name in used or name not in is_beside]
        table = whole.select(names, rows=None if rows is None else self.positions[rows])
        # The formula only takes these away, so their values do not matter.
        table.columns |= dict.fromkeys(self.excluded, np.zeros(table.n_rows))
        table.unnamed_columns, table.code = self.learning.unnamed_columns, whole.code
        return table

    def options(self, rows: Array | None = None) -> dict[str, Any]:
        """What a fitter needs beside `table(rows)`."""
        if (at := self.learning.design.weights) is None:
            return {}
        column = self.learning.design.variables[at].columns[0]
        if rows is None and column in self.table().names:
            return {"weights": column}
        return {"weights": self.learning.source.table.column(column) if rows is None else self.weights[rows]}

    def has_measurements(self) -> bool:
        """Whether some predictor is a number with over two values, along which a model could curve."""
        design, chunk = self.learning.design, self.learning.source.take(self.positions)
        used = (design.variables[at] for term in design.terms for at in term.variables)
        return any(len(np.unique(numbers(evaluate(each.expression, chunk)))) > 2 for each in used if not each.levels)

    def factor_codes(self) -> list[Array]:
        chunk = self.learning.source.take(self.positions)
        factors = [
            each for each in self.learning.design.predictors if each.levels and each.suffixes != ("FALSE", "TRUE")
        ]
        return [recode(evaluate(each.expression, chunk), each.levels) for each in factors]
