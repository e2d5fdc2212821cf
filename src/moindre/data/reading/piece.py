"""What the reader of every format gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from moindre.data.table import Table


class Piece(NamedTuple):
    """Some rows of a file. A column is typed when it is asked for, so that one which no model uses raises no error."""

    names: list[str]
    n_rows: int
    column: Callable[[int], Any]
    file: str
    notes: list[str]
    labels: Sequence[tuple[str | None, Any]] = ()  # columns of row labels, and their names
    first_row: int = 0
    units: Mapping[str, str] | None = None  # if it is text; a column's is there once it has been typed

    def table(self) -> Table:
        table = Table(self.names, self.n_rows, self.column, file=self.file)
        table.first_row = self.first_row
        table.notes = self.notes
        if self.units is not None:
            table.units = self.units
            table.is_tidied = True
        if self.labels:
            table.row_labels = lambda: self.labels[0][1]
        return table
