"""The result of `compare`."""

import os
import textwrap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from moindre.comparison.advice import CLEAR_DIFFERENCE
from moindre.comparison.splits import Scheme
from moindre.core.arrays import Array
from moindre.core.numerals import format_together
from moindre.design.learning import Learning
from moindre.models.origin import Origin
from moindre.report.text import DIGITS, Printout, plain_table, printable, significant, with_notes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`best` is the recommended model, refitted on all the rows, and `recommended` is its name in `table`."""

    notes: tuple[str, ...]
    best: Any
    recommended: str
    advice: str
    _table: "pd.DataFrame"
    _learning: Learning
    _scheme: Scheme
    _classifies: bool
    _origin: Origin = field(default=Origin("compare", "data", ()), kw_only=True)

    @property
    def formula(self) -> str:
        return self._learning.design.formula

    @property
    def measure(self) -> str:
        """What `error` is."""
        return "log loss" if self._classifies else "root mean squared error"

    @property
    def table(self) -> "pd.DataFrame":
        """A row per model, lowest `error` first, with its `std_error`, its paired `difference` from the lowest and
        that one's `difference_se`, and its `seconds`. Any that failed come last, with the reason."""
        return self._table.copy()

    @property
    def foldid(self) -> Array:
        """The fold of each row used. In forward folds, 0 marks the rows that only train."""
        return self._scheme.folds.copy()

    def predict(self, new: Any = None, type: str = "response", **options: Any) -> Any:
        """By the recommended model."""
        return self.best.predict(new, type, **options)

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Saves the recommended model, with the options of its own `save`."""
        self.best.save(path, **options)

    def summary(self) -> Printout:
        """The table, and the advice."""
        scored = self._table.dropna(subset="error").drop(columns="failure", errors="ignore")
        columns = [
            (str(name), [f"{each:.2f}" for each in own] if name == "seconds" else _rounded(own.tolist()))
            for name, own in scored.items()
        ]
        marks = ["<- recommended" * (name == self.recommended) for name in scored.index]
        lines = [
            f"Formula: {printable(self.formula)}",
            f"Error:   {self.measure}, over {printable(self._scheme.description)}",
            "",
            *map(str.rstrip, plain_table(list(scored.index), [*columns, ("", marks)])),
            *(f"{name} failed: {printable(why)}" for name, why in self._table.get("failure", {}).items() if why),
            "",
            *textwrap.wrap(printable(self.advice), 100),
        ]
        return with_notes(lines, self.notes)

    def __repr__(self) -> str:
        return str.__str__(self.summary())

    def plot(self) -> "Figure":
        """Each model's error, with two standard errors of its paired difference from the lowest."""
        from moindre.report.comparison import comparison_plot

        return comparison_plot(self._table, self.recommended, self.measure, CLEAR_DIFFERENCE)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page, of the comparison and then of the recommended model."""
        from moindre.report.page import write_page

        own = self.best._page()
        tables = {f"{self.recommended}: {title.lower()}": table for title, table in own.tables.items()}
        plots = {f"{self.recommended}: {title.lower()}": draw for title, draw in own.plots.items()}
        page = own._replace(
            title="Comparison of models",
            formula=self.formula,
            notes=self.notes,
            advice=self.advice,
            facts={**own.facts, "Error": self.measure, "Folds": self._scheme.description},
            tables={"Models, by cross-validated error": self._table.round({"seconds": 2}), **tables},
            plots={"Cross-validated errors": self.plot, **plots},
            code=f"comparison = {self._origin.code(self.formula)}\nfit = comparison.best",
        )
        write_page(page, path)


def _rounded(values: list[float]) -> list[str]:
    """A wild error must not put the whole column in scientific notation."""
    largest, least = max(values), min([value for value in values if value] or [0.0])
    return (
        format_together(values, DIGITS - 1)
        if largest <= 1e3 * least
        else [significant(value, DIGITS - 1) for value in values]
    )
