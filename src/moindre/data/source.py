"""Repeatable chunks of rows, and the reduce over them. Models reach their rows through this alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from moindre.core.arrays import Array, spread_positions
from moindre.core.summaries import Summary, merge
from moindre.core.threads import map_reduce, n_threads
from moindre.data.columns import Column
from moindre.data.joining import joined
from moindre.data.streams.stream import Stream
from moindre.data.table import Chunk, Table

# A block of this many numbers stays in the outer cache, and is large enough that threads seldom wait for the GIL.
BLOCK_NUMBERS = 450_000
_FEWEST_ROWS, _MOST_ROWS = 1_000, 30_000
_MOST_CHUNKS_PER_TASK = 8
_SAMPLE_RUNS = 256


def rows_per_chunk(width: int) -> int:
    return min(max(BLOCK_NUMBERS // max(width, 1), _FEWEST_ROWS), _MOST_ROWS)


@dataclass(slots=True)
class Source:
    table: Table
    chunk_rows: int
    is_streamed: ClassVar[bool] = False

    @classmethod
    def of(cls, table: Table, names: Iterable[str], width: int) -> "Source":
        """The named columns, for blocks of `width` columns. Those that make a single chunk are copied."""
        chunk_rows = rows_per_chunk(width)
        if table.stream is not None:
            return StreamedSource(
                table.select(names, rows=np.arange(0)),
                chunk_rows,
                table.stream,
                table.stream.n_rows,
                table.stream.name_row,
            )
        return cls(table.select(names, copy=table.n_rows <= chunk_rows), chunk_rows)

    def rechunked(self, width: int, factor: int = 1) -> "Source":
        """For blocks of `width` columns, `factor` times as long as usual."""
        table, chunk_rows = self.table, rows_per_chunk(width) * factor
        is_newly_single = self.chunk_rows < table.n_rows <= chunk_rows
        return Source(table.select(table.names, copy=True) if is_newly_single else table, chunk_rows)

    @property
    def is_single_chunk(self) -> bool:
        return self.table.n_rows <= self.chunk_rows

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    def take(self, positions: Array) -> Chunk:
        """`positions` are increasing."""
        return self.table.whole().take(positions)

    def column(self, name: str) -> Column:
        return self.table.column(name)

    def labels(self, positions: Array) -> Any:
        return self.table.labels(positions)

    def row_name(self, position: int) -> str:
        return self.table.row_name(position)

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        """Summarises every chunk on the thread pool, and merges the summaries in the order of the rows."""
        if self.is_single_chunk:
            return summarise(self.table.whole())
        chunks = list(self.table.chunks(self.chunk_rows))
        size = min(max(len(chunks) // (8 * n_threads()), 1), _MOST_CHUNKS_PER_TASK)
        tasks = [chunks[at : at + size] for at in range(0, len(chunks), size)]
        summary: Summary = map_reduce(lambda task: reduce(merge, map(summarise, task)), tasks, merge)
        return summary

    def sample(self, n_rows: int) -> "Source":
        """About `n_rows` rows, in short runs spread over the whole source, which may be sorted."""
        if self.table.n_rows <= n_rows:
            return self
        runs = min(n_rows, _SAMPLE_RUNS)
        length = n_rows // runs
        rows = (length * spread_positions(self.table.n_rows // length, runs)[:, None] + np.arange(length)).ravel()
        return Source(self.table.select(self.table.names, rows=rows), self.chunk_rows)


@dataclass(slots=True)
class StreamedSource(Source):
    """Its `table` has the columns, but no rows."""

    stream: Stream
    count: int
    name_row: Callable[[int], str] | None
    is_streamed: ClassVar[bool] = True

    def rechunked(self, width: int, factor: int = 1) -> Source:
        return replace(self, chunk_rows=rows_per_chunk(width) * factor)

    @property
    def is_single_chunk(self) -> bool:
        return False

    @property
    def n_rows(self) -> int:
        return self.count

    def take(self, positions: Array) -> Chunk:
        return self.stream.take(positions).whole()

    def column(self, name: str) -> Column:
        return joined(self.stream.map(lambda table: [table.column(name).copy()], [name]))

    def labels(self, positions: Array) -> Any:
        return positions

    def row_name(self, position: int) -> str:
        return f"row {position}" if self.name_row is None else self.name_row(position)

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        return self.stream.reduce(summarise, self.chunk_rows)

    def sample(self, n_rows: int) -> Source:
        return Source(self.stream.sample(n_rows), self.chunk_rows)
