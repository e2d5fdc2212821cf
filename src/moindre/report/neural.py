"""The printed summary of a network or a perceptron."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moindre.core.arrays import Array
from moindre.core.numerals import format_together
from moindre.report.text import DIGITS, Printout, plain_table, printable, significant, with_notes

_MOST_ROWS, _MOST_COLUMNS = 30, 12
_FIGURES = {
    "accuracy": "Accuracy",
    "r_squared": "R-squared",
    "deviance_explained": "Deviance explained",
    "val_loss": "Validation loss",
    "val_accuracy": "Validation accuracy",
}


class Grid(NamedTuple):
    rows: Sequence[str]
    columns: Sequence[str]
    values: Array

    def lines(self) -> list[str]:
        cells = [format_together(column.tolist(), DIGITS + 2) for column in self.values.T * 1.0]
        return plain_table(self.rows, list(zip(self.columns, cells)))


def network_printout(
    call: str,
    description: Sequence[str],
    coefficients: Grid | None,
    figures: Mapping[str, float],
    confusion: Grid | None,
    notes: Sequence[str],
) -> Printout:
    lines = ["Call:", printable(call), "", *description, ""]
    for title, grid in (("Coefficients:", coefficients), ("Observed (rows) by predicted class:", confusion)):
        if grid is not None and len(grid.rows) <= _MOST_ROWS and len(grid.columns) <= _MOST_COLUMNS:
            lines += [title, *grid.lines(), ""]
    own = [f"{title}: {significant(figures[name])}" for name, title in _FIGURES.items() if name in figures]
    inside, outside = ([text for text in own if text.startswith("Val") == is_held] for is_held in (False, True))
    lines.append(f"{',  '.join(inside)},  on the {figures['nobs']:,.0f} rows used")
    return with_notes(lines + [",  ".join(outside)] * bool(outside), notes)
