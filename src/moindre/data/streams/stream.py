"""What files and Dask frames have in common."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from moindre.core.absent import ABSENT
from moindre.core.arrays import Array
from moindre.core.summaries import Summary, merge
from moindre.data.columns import Column, Factor, recode
from moindre.data.joining import MOST_LEVELS, Distinct, PieceLevels, joined
from moindre.data.table import Chunk, Table

SAMPLE_ROWS = 4_096


class Stream:
    """`names` are known from the start. `select` finds `n_rows`, and must come before anything else."""

    names: tuple[str, ...]
    n_rows: int
    code = "data"
    file = ""
    notes: Sequence[str] = ()
    name_row: Callable[[int], str] | None = None

    def select(self, names: Sequence[str]) -> Self:
        """These columns alone."""
        raise NotImplementedError

    def is_large(self, names: Sequence[str]) -> bool:
        """Whether these columns had better not be loaded."""
        raise NotImplementedError

    def load(self, names: Sequence[str]) -> Table:
        raise NotImplementedError

    def map(self, summarise: Callable[[Table], Summary], names: Sequence[str] | None = None) -> Summary:
        """Merges the summaries of the pieces, in order. Each is a table with its `start` set, and none is empty."""
        raise NotImplementedError

    def sample(self, n_rows: int) -> Table:
        """About so many rows, from all over."""
        return self.take(np.unique(np.linspace(0, self.n_rows - 1, min(n_rows, self.n_rows)).astype(np.intp)))

    def labelled_columns(self) -> list[str]:
        """Those of text, factors or booleans. Judged by type, since a sample may hold only missing values."""
        raise NotImplementedError

    def check_names(self, names: Sequence[str]) -> None:
        """Refuses any that is absent, as a table does."""
        known = Table(self.names, 0, lambda _: None)
        for name in names:
            known.raw(name)

    def adopt_spellings(self, wanted: Sequence[str]) -> None:
        """As a table does."""

    def reduce(
        self, summarise: Callable[[Chunk], Summary], chunk_rows: int, names: Sequence[str] | None = None
    ) -> Summary:
        return self.map(lambda table: reduce(merge, map(summarise, table.chunks(chunk_rows))), names)

    def take(self, positions: Array) -> Table:
        """`positions` are increasing."""
        names = self.names

        def own_rows(table: Table) -> tuple[list[Column], ...] | None:
            low, high = np.searchsorted(positions, [table.start, table.start + table.n_rows])
            return (
                tuple([table.column(name)[positions[low:high] - table.start]] for name in names) if high > low else None
            )

        return self._table(self.map(own_rows), positions)

    def _table(self, parts: Any, positions: Array) -> Table:
        table = Table(self.names, len(positions), None, positions)
        table.columns = {name: joined(own) for name, own in zip(self.names, parts)}
        if self.name_row is not None:
            table.name_row = partial(_name_at, self.name_row, positions)
        return table

    def prototype(self) -> Table:
        """A sample that stands for the whole: each column has the kind and the levels that all the rows give it."""
        if not self.n_rows:
            return Table(self.names, 0, None)
        table = self.sample(SAMPLE_ROWS)
        factors = self._empty_factors(table)
        table.stream = self
        for name, factor in factors.items():
            table.columns[name] = Factor(recode(table.column(name), factor.levels), factor.levels, factor.kind)
            if len(factor.levels) > MOST_LEVELS:
                table.identifiers.add(name)
        return table

    def _empty_factors(self, sample: Table) -> dict[str, Factor]:
        """For each column of labels, a factor without rows. Past `MOST_LEVELS`, it has only some of the levels."""
        names = [name for name in self.labelled_columns() if getattr(sample.column(name), "kind", "") != "logical"]

        def levels_in(piece: Table) -> tuple[PieceLevels | None, ...]:
            return tuple(
                PieceLevels.of(each) if isinstance(each, Factor) else None for each in map(piece.column, names)
            )

        factors = {}
        for name, found in zip(names, self.map(levels_in, names) if names else ()):
            if found is None:
                continue
            if isinstance(own := sample.column(name), Factor):
                found.distinct = Distinct([*found.distinct.seen, *own.levels])
            factors[name] = Factor(np.empty(0, np.intp), *found.settled(name))
        return factors

    def __reduce__(self) -> Any:
        """A worker, or a pickled fit, gets no way back to the rows."""
        return _absent, ()


def _name_at(name_row: Callable[[int], str], positions: Array, row: int) -> str:
    return name_row(int(positions[row]))


def _absent() -> Any:
    return ABSENT
