"""Repeatable chunks of rows, and the reduce over them. Models reach their rows through this alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from moindre.core.summaries import Summary, merge
from moindre.core.threads import WORKERS, map_reduce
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

    @classmethod
    def of(cls, table: Table, names: Iterable[str], width: int) -> "Source":
        """The named columns, for blocks of `width` columns. Those that make a single chunk are copied."""
        chunk_rows = rows_per_chunk(width)
        return cls(table.select(names, copy=table.n_rows <= chunk_rows), chunk_rows)

    def rechunked(self, width: int, factor: int = 1) -> "Source":
        """For blocks of `width` columns, `factor` times as long as usual."""
        table, chunk_rows = self.table, rows_per_chunk(width) * factor
        is_newly_single = self.chunk_rows < table.n_rows <= chunk_rows
        return Source(table.select(table.names, copy=True) if is_newly_single else table, chunk_rows)

    @property
    def is_single_chunk(self) -> bool:
        return self.table.n_rows <= self.chunk_rows

    def chunks(self) -> Iterator[Chunk]:
        """Of nearly equal sizes; at least one, even if empty."""
        total = self.table.n_rows
        count = max(-(-total // self.chunk_rows), 1)
        for number in range(count):
            start, stop = total * number // count, total * (number + 1) // count
            yield Chunk(self.table, slice(start, stop), stop - start)

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        """Summarises every chunk on the thread pool, and merges the summaries in the order of the rows."""
        if self.is_single_chunk:
            return summarise(self.table.whole())
        chunks = list(self.chunks())
        size = min(max(len(chunks) // (8 * WORKERS), 1), _MOST_CHUNKS_PER_TASK)
        tasks = [chunks[at : at + size] for at in range(0, len(chunks), size)]
        summary: Summary = map_reduce(lambda task: reduce(merge, map(summarise, task)), tasks, merge)
        return summary

    def sample(self, n_rows: int) -> "Source":
        """About `n_rows` rows, in short runs spread over the whole source, which may be sorted."""
        if self.table.n_rows <= n_rows:
            return self
        runs = min(n_rows, _SAMPLE_RUNS)
        length = n_rows // runs
        rows = (np.arange(runs)[:, None] * self.table.n_rows // runs + np.arange(length)).ravel()
        return Source(self.table.select(self.table.names, rows=rows), self.chunk_rows)
