"""A design on its source: the complete rows, as standardised blocks. Every solver reads its data through `reduce`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from moindre.core.arrays import Array, spread_positions
from moindre.core.blocks import Block
from moindre.core.families import Family
from moindre.core.memory import check_room
from moindre.core.summaries import Extent, Gram, Summary, merge
from moindre.core.threads import map_reduce, n_threads
from moindre.data.source import Source
from moindre.data.table import Chunk
from moindre.design import screening
from moindre.design.census import Census, check_enough_rows, take_census
from moindre.design.design import Design, ModelTerm
from moindre.design.layout import layout_of
from moindre.design.standardisation import Standardisation, centre, is_extreme, scale_for
from moindre.design.views import View

_CENTRING_ROWS, _FEWEST_CENTRING_ROWS = 256, 16
_MOST_CACHED_NUMBERS = 8_000_000


class Rows:
    """The first `reduce` also takes the census, which checks the rows. Later ones refuse rows that have changed.

    Data that make a single chunk are built once and kept. Callers silence NumPy's floating-point warnings.
    """

    def __init__(
        self,
        design: Design,
        source: Source,
        family: Family,
        standardisation: Standardisation | None = None,
        is_centred: bool = True,
    ) -> None:
        self.design, self.source, self.family = design, source, family
        self.layout = layout_of(design, source.n_rows)
        self._is_centred = is_centred
        self._census: Census | None = None
        self._fingerprints: dict[int, tuple[Array, int]] = {}
        self._blocks: list[list[Block]] = []  # if kept, as the tasks that they make
        if source.is_single_chunk:
            block, census = self._first_look(source.table.whole(), None)
            self._record(census)
            self.standardisation = standardisation or self._standardise(block)
            self.standardisation.apply(block)
            self.glimpse = block
        else:
            self.glimpse = self._typical_rows()
            self.standardisation = standardisation or self._standardise(self.glimpse)
            self.standardisation.apply(self.glimpse)
        self.glimpse.shared = True

    @property
    def census(self) -> Census:
        if self._census is None:
            self.reduce(lambda block: None)
        assert self._census is not None
        return self._census

    def reduce(self, summarise: Callable[[Block], Summary]) -> Summary:
        if self.source.is_single_chunk:
            return summarise(self.glimpse)
        if self._blocks:
            merged: Summary = map_reduce(lambda task: reduce(merge, map(summarise, task)), self._blocks, merge)
            return merged
        if self._census is not None:
            return self.source.reduce(lambda chunk: summarise(self._unchanged(chunk)))

        def with_census(chunk: Chunk) -> tuple[Summary, Census]:
            block, census = self._first_look(chunk, self.standardisation)
            return summarise(block), census

        summary, census = self.source.reduce(with_census)
        self._record(census)
        return summary

    def reduce_complete(self, summarise: Callable[[Chunk], Summary]) -> Summary | None:
        """Over the complete rows of each chunk, as columns of the data. It takes the census too."""

        def of_rows(block: Block, chunk: Chunk) -> Summary | None:
            own = chunk if block.complete is None else chunk.take(np.flatnonzero(block.complete))
            return summarise(own) if own.n_rows else None

        def of_chunk(chunk: Chunk) -> tuple[Summary | None, Census]:
            block, census = self._first_look(chunk, self.standardisation)
            return of_rows(block, chunk), census

        if self.source.is_single_chunk:
            return of_rows(self.glimpse, self.source.table.whole())
        if self._census is not None:
            return self.source.reduce(lambda chunk: of_rows(self._unchanged(chunk), chunk))
        summary, census = self.source.reduce(of_chunk)
        self._record(census)
        return summary

    def reduce_roughly(self, summarise: Callable[[Block | View], Summary]) -> Summary | None:
        """Without copying or checking the rows, where the design allows; a missing value then spoils the summary."""
        if (
            self.source.is_streamed
            or self.standardisation.scale is not None
            or not View.suits(self.layout, self.source.table.whole())
        ):
            return None
        return self.source.reduce(lambda chunk: summarise(View.of(self.layout, self.standardisation.shift, chunk)))

    def collect(self, per_row: Callable[[Block], Array]) -> Array:
        """Joins results that have an entry, or a row, for each row of a block."""
        with np.errstate(all="ignore"):
            return np.concatenate(self.reduce(lambda block: [per_row(block)]))

    def matrix(self, gram: Gram) -> Array:
        return gram.matrix(self.layout.dense_at, self.layout.sparse_at)

    def labels(self) -> Any:
        """The data's own labels for the rows used."""
        return self.source.labels(self.positions())

    def positions(self) -> Array:
        """Where the rows used are in the source."""
        count = self.source.n_rows
        return np.arange(count) if self.census.n_complete == count else self.collect(lambda block: block.positions)

    def spaced_positions(self, most: int) -> Array:
        """Of at most so many of the rows used, from all over."""
        ranks = spread_positions(self.census.n_complete, most)
        if self.census.n_complete == self.source.n_rows:
            return ranks
        before = dict(
            zip(self._fingerprints, accumulate((count for _, count in self._fingerprints.values()), initial=0))
        )

        def own(block: Block) -> Array:
            low, high = np.searchsorted(ranks, [before[block.start], before[block.start] + len(block)])
            return block.positions.take(ranks[low:high] - before[block.start])

        return self.collect(own)

    @property
    def keeps_blocks(self) -> bool:
        return self.source.is_single_chunk or bool(self._blocks)

    def cached(self) -> "Rows":
        """For a solver that makes hundreds of passes: the same rows, with their blocks kept if they are few."""
        is_many = self.source.n_rows * len(self.layout.dense_at) > _MOST_CACHED_NUMBERS
        if self.source.is_single_chunk or self.source.is_streamed or is_many:
            return self
        blocks = self.reduce(lambda block: [replace(block, shared=True)])
        kept, count = copy(self), min(n_threads(), len(blocks))
        kept._blocks = [blocks[len(blocks) * at // count : len(blocks) * (at + 1) // count] for at in range(count)]
        return kept

    def predictors(self) -> Any:
        """The standardised columns after the intercept's as one matrix, which is sparse if some of them are."""
        if self.source.is_streamed:
            check_room(8.0 * self.source.n_rows * (len(self.layout.dense_at) + len(self.layout.sparse_terms)))
        if not len(self.layout.sparse_at):
            return self.collect(lambda block: block.dense[:, 1:-1])
        from scipy import sparse

        parts = self.reduce(lambda block: [[sparse.csr_array(block.dense[:, :-1]), block.sparse]])
        order = np.argsort(np.append(self.layout.dense_at, self.layout.sparse_at))
        return sparse.block_array(parts, format="csc")[:, order[1:]].sorted_indices()

    def narrowed(self, terms: Sequence[ModelTerm]) -> "Rows":
        """The same rows, with only these terms."""
        standardisation = self.standardisation.of_columns(self.design.columns_of(terms))
        return Rows(self.design.narrowed(terms), self.source, self.family, standardisation)

    def sample(self, n_rows: int) -> "Rows":
        """Coefficients mean the same in the sample as here."""
        return Rows(self.design, self.source.sample(n_rows), self.family, self.standardisation)

    def _typical_rows(self) -> Block:
        """A few rows that count, from all over, before their standardisation."""
        block = self._screened(self.source.sample(_CENTRING_ROWS).table.whole(), None)[0]
        if np.count_nonzero(block.row_weights) >= _FEWEST_CENTRING_ROWS:
            return block

        def some_that_count(chunk: Chunk) -> list[Array]:
            own = self._screened(chunk, None)[0]
            positions = own.positions[own.row_weights != 0]
            return [positions[spread_positions(len(positions), _CENTRING_ROWS)]]

        positions = np.concatenate(self.source.reduce(some_that_count))
        if not len(positions):
            return block
        return self._screened(self.source.take(positions[spread_positions(len(positions), _CENTRING_ROWS)]), None)[0]

    def _record(self, census: Census) -> None:
        check_enough_rows(census, self.source.n_rows)
        self._fingerprints = dict(census.fingerprints)
        self._census = census

    def _screened(self, chunk: Chunk, standardisation: Standardisation | None) -> tuple[Block, Array]:
        """The chunk's finite rows, and their fingerprint."""
        block = self.layout.block(chunk)
        block.y, block.weights = self.layout.response(chunk), self.layout.weights(chunk)
        if block.y.ndim == 2 and self.family.base_name == "binomial":
            _counts_to_proportions(block)
        elif block.y.ndim == 2:
            # A model of several responses reads them itself. Their sum shows where any is missing.
            block.y = block.y.sum(axis=0)
        block.dense[:, -1] = block.y
        if self.layout.bystanders:
            block.dense[self.layout.missing_elsewhere(chunk), -1] = np.nan
        if standardisation is not None:
            standardisation.apply(block)
        sums = screening.fingerprint(block)
        if not math.isfinite(sums.sum()) and not (finite := screening.finite_rows(block)).all():
            block = block.only_rows(finite)
            sums = screening.fingerprint(block)
        return block, sums

    def _first_look(self, chunk: Chunk, standardisation: Standardisation | None) -> tuple[Block, Census]:
        block, sums = self._screened(chunk, standardisation)
        gaps: Counter[tuple[str, str]] | None = None
        if block.complete is not None:
            gaps = screening.explain_gaps(self.design.variables, chunk.take(np.flatnonzero(~block.complete)))
        return block, take_census(block, gaps, sums, self.design, self.family, chunk.table)

    def _unchanged(self, chunk: Chunk) -> Block:
        block, sums = self._screened(chunk, self.standardisation)
        if not screening.same_fingerprint(block, sums, self._fingerprints[block.start][0]):
            raise screening.rows_changed()
        return block

    def _standardise(self, glimpse: Block) -> Standardisation:
        """Any value near a column's mean serves as its shift, so a few rows are enough to choose it."""
        scale, columns, extents = None, glimpse.dense[:, :-1], glimpse.extents()
        # A column of numbers that is zero in these rows may be of any size in the others.
        is_unseen = not self.source.is_single_chunk and (self.layout.centred & (extents == 0)).any()
        if is_unseen or is_extreme(extents.tolist()):
            largest = self.source.reduce(lambda chunk: Extent(0.0, self._screened(chunk, None)[0].extents())).high
            if is_extreme(largest.tolist()):
                scale = scale_for(largest)
                columns, extents = columns * scale[glimpse.dense_at], extents * scale
        shift = np.zeros(self.design.width)
        shift[glimpse.dense_at] = centre(columns, None if glimpse.weights is None else np.abs(glimpse.weights))
        return Standardisation.choose(shift * (self.layout.centred if self._is_centred else 0.0), extents, scale)


def _counts_to_proportions(block: Block) -> None:
    """cbind(successes, failures) is the proportion of successes, weighted by the number of trials."""
    successes, failures = block.y
    trials = successes + failures
    # An impossible proportion makes the census refuse a row with a negative count.
    proportions = np.where(trials == 0, 0.0, successes / trials)
    block.y = np.where((successes < 0) | (failures < 0), -1.0, proportions)
    block.trials = np.abs(successes) + np.abs(failures)
    block.weights = block.trials if block.weights is None else block.weights * block.trials
