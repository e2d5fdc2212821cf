"""Named columns in memory, converted when first used, and chunks of their rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from moindre.core.arrays import Array
from moindre.core.errors import DataError, listing, suggestion
from moindre.data.columns import Column, Factor, label
from moindre.data.conversion import to_column
from moindre.data.pairing import label_doubts

# With fewer columns, transposing costs less than every later step would lose on short rows.
_FEWEST_ROW_MAJOR = 40


class Table:
    """`read(i)` gives the i-th of `names` in its library's own type. `index` labels the rows of a pandas frame."""

    def __init__(
        self, names: Sequence[str], n_rows: int, read: Callable[[int], Any] | None, index: Any = None, file: str = ""
    ) -> None:
        self.names = tuple(names)
        self.n_rows = n_rows
        self.index = index
        self.file = file
        self.first_row = 0  # where these rows begin in their file
        self.start = 0  # and where in their stream, if they are a piece of one
        self.stream: Any = None  # the stream that they stand for, if they are a sample
        self.identifiers: set[str] = set()  # that stream's columns with too many labels to list
        self.name_row: Callable[[int], str] | None = None
        self.is_from_path = False
        self.row_labels: Callable[[], Any] | None = None  # a file's unnamed first column
        self.code = "data"  # how Python would name these data
        self.unnamed_columns: tuple[str, ...] | None = None  # as in `Learning`, for a table that was made of x and y
        self.notes: list[str] = []  # about how the file was read, or the rows were paired
        self.units: Mapping[str, str] = {}  # as in `data.units`, of the columns whose file shows one
        self.is_tidied = False  # whether its labels were read from text, and so have no padding
        self.columns: dict[str, Column] = {}
        self._read = read
        self._paired_index = index
        self._positions = dict(zip(self.names, range(len(self.names))))
        self._panels: dict[tuple[str, ...], list[Array]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._positions or name in self.columns

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_read": None, "row_labels": None, "_paired_index": None, "_panels": {}}

    def column(self, name: str) -> Column:
        column = self.columns.get(name)
        if column is None:
            column = self.columns[name] = to_column(self.raw(name), name)
            if len(column) != self.n_rows:
                raise DataError(f"Column {name!r} has {len(column)} values, but the data have {self.n_rows} rows.")
        return column

    def raw(self, name: str) -> Any:
        """In its library's own type."""
        if name not in self._positions or self._read is None:
            hint = suggestion(name, self.names) or f" The columns are {listing(map(repr, self.names), 20)}."
            raise DataError(f"There is no column {name!r} in the data.{hint}")
        if len(self._positions) < len(self.names) and self.names.count(name) > 1:
            raise DataError(f"{self.names.count(name)} columns are called {name!r}. Give each its own name.")
        return self._read(self._positions[name])

    def adopt_spellings(self, wanted: Sequence[str]) -> None:
        """A file's header may be in another letter case than the formula. Such a column takes the formula's name."""
        if self.file and not all(name in self for name in wanted):
            self.names = respelled(self.names, wanted)
            self._positions = dict(zip(self.names, range(len(self.names))))

    def attach(self, name: str, values: Any, role: str) -> None:
        """Adds values given beside the data, such as weights. The `.` of a formula does not stand for them."""
        column = to_column(values, role)
        if len(column) != self.n_rows:
            raise DataError(f"{role} has {len(column)} values, but the data have {self.n_rows} rows.")
        self.check_labels(values, role)
        self.columns[name] = column

    def check_labels(self, values: Any, role: str) -> None:
        """Of values given beside the data. Data without row labels take those of the first values to have some."""
        index = getattr(values, "index", None)
        if not hasattr(index, "equals"):
            return
        if self._paired_index is None:
            self._paired_index = index
        self.notes += [note for note in label_doubts(self._paired_index, index, role) if note not in self.notes]

    def select(self, names: Iterable[str], copy: bool = False, rows: Array | None = None) -> "Table":
        """A table of these columns alone, which no longer reads the user's object."""
        columns = {name: self.column(name) for name in names}
        if rows is None:
            selected = Table(tuple(columns), self.n_rows, None, self.index, self.file)
            selected.first_row, selected.code, selected.name_row = self.first_row, self.code, self.name_row
            selected.stream, selected.is_from_path = self.stream, self.is_from_path
            selected.columns = {name: column.copy() for name, column in columns.items()} if copy else columns
        else:
            selected = Table(tuple(columns), len(rows), None, self.labels(rows))
            selected.columns = {name: column[rows] for name, column in columns.items()}
        selected.units = self.units
        selected.is_tidied = self.is_tidied
        return selected

    def panels(self, names: tuple[str, ...]) -> list[Array]:
        """These numeric columns as few (rows, k) views, so that a chunk is copied with few calls and in few strides."""
        if names not in self._panels:
            self._panels[names] = _join_neighbours([np.asarray(self.column(name)) for name in names])
        return self._panels[names]

    def labels(self, positions: Array) -> Any:
        return positions if self.index is None else self.index[positions]

    def row_name(self, position: int) -> str:
        if self.name_row is not None:
            return self.name_row(position)
        if self.file:
            return f"row {self.first_row + position + 1} of {self.file}"
        name = position if self.index is None else self.index[position]
        return f"row {name!r}" if isinstance(name, str) else f"row {name}"

    def text_cell(self, name: str, column: Factor, position: int) -> str:
        cell = label(column.levels[column.codes[position]])
        return f"Column {name!r} has the text {cell!r} in {self.row_name(position)}"

    def chunks(self, chunk_rows: int) -> Iterator["Chunk"]:
        """Of nearly equal sizes; at least one, even if empty."""
        count = max(-(-self.n_rows // chunk_rows), 1)
        for number in range(count):
            start, stop = self.n_rows * number // count, self.n_rows * (number + 1) // count
            yield Chunk(self, slice(start, stop), stop - start)

    def whole(self) -> "Chunk":
        return Chunk(self, slice(0, self.n_rows), self.n_rows)


@dataclass(slots=True)
class Chunk:
    """Some rows of a table: a slice of them, or their positions."""

    table: Table
    rows: slice | Array
    n_rows: int

    def column(self, name: str) -> Column:
        column = self.table.column(name)
        return column if self.n_rows == self.table.n_rows else column[self.rows]

    def copy_numbers(self, names: tuple[str, ...], out: Array) -> None:
        """Writes these numeric columns to `out`, of shape (rows, len(names))."""
        if self.n_rows == self.table.n_rows and self.n_rows * len(names) < 50_000:
            out.T[:] = [self.table.column(name) for name in names]
            return
        at = 0
        for panel in self.table.panels(names):
            out[:, at : at + panel.shape[1]] = panel[self.rows]
            at += panel.shape[1]

    def is_row_major(self, names: tuple[str, ...]) -> bool:
        """Whether these numeric columns are many, and lie in memory row by row."""
        if len(names) < _FEWEST_ROW_MAJOR or self.n_rows == self.table.n_rows:
            return False
        panels = self.table.panels(names)
        return len(panels) < 4 and all(abs(panel.strides[1]) < abs(panel.strides[0]) for panel in panels)

    def position(self, row: Any) -> Any:
        """Where one or several of the chunk's rows are in the table."""
        return self.rows.start + row if isinstance(self.rows, slice) else self.rows[row]

    def take(self, rows: Array) -> "Chunk":
        """`rows` must be increasing."""
        return Chunk(self.table, self.position(rows), len(rows))

    def row_name(self, row: int) -> str:
        return self.table.row_name(int(self.position(row)))


def respelled(names: tuple[str, ...], wanted: Sequence[str]) -> tuple[str, ...]:
    kept, folded = set(wanted), Counter(name.casefold() for name in names)
    absent = {name.casefold(): name for name in kept.difference(names)}
    return tuple(
        name if name in kept or folded[name.casefold()] > 1 else absent.get(name.casefold(), name) for name in names
    )


def _join_neighbours(columns: list[Array]) -> list[Array]:
    """Columns that are evenly spaced views of one array become one two-dimensional view again."""
    if len({id(column.base) for column in columns}) == len(columns):
        return [column[:, None] for column in columns]
    addresses = [column.__array_interface__["data"][0] for column in columns]
    panels, first = [], 0
    while first < len(columns):
        head, stop = columns[first], first + 1
        gap = addresses[stop] - addresses[first] if stop < len(columns) else 0
        while (
            stop < len(columns)
            and head.base is not None
            and columns[stop].base is head.base
            and (columns[stop].dtype, columns[stop].strides) == (head.dtype, head.strides)
            and addresses[stop] - addresses[stop - 1] == gap
        ):
            stop += 1
        panels.append(as_strided(head, (len(head), stop - first), (head.strides[0], gap), writeable=False))
        first = stop
    return panels
