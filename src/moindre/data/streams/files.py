"""Parquet or delimited files, one or many.

Text is parsed once, and its used columns are kept as Arrow in a temporary file, so that every later pass is as
quick as one over Parquet.
"""

import bisect
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from moindre.core.errors import DataError, FitError, listing
from moindre.core.memory import check_room
from moindre.core.progress import Progress
from moindre.core.summaries import Summary, merge
from moindre.core.threads import map_reduce, n_threads
from moindre.data.files import open_file, read_pieces, reading
from moindre.data.joining import joined
from moindre.data.reading.columnar import FrameSchema, open_parquet
from moindre.data.reading.options import ReadOptions, option
from moindre.data.streams.kinds import concatenated, kind_of, parquet_kinds
from moindre.data.streams.partitions import partition_keys
from moindre.data.streams.paths import Located, is_large, is_parquet, is_read_at_once, locate, stamp_of, unpacked_size
from moindre.data.streams.spill import Spill
from moindre.data.streams.stream import Stream
from moindre.data.table import Table, respelled
from moindre.data.units import PERCENT, PLAIN, remedy

_BATCH_NUMBERS, _PART_ROWS, _SAMPLED_PARTS = 2_700_000, 250_000, 8
_MOST_SETTLING_PASSES = 2  # one may find a code, and the next a measurement that overrules it
_PART_BYTES = 16 * _BATCH_NUMBERS  # a batch of float64, and the next as it is decoded


class _Part(NamedTuple):
    """What one thread reads at a time."""

    file: str
    first_row: int  # in its file
    n_rows: int
    batches: Callable[[Sequence[str], int], Iterator[Any]]


def open_paths(given: Any, options: ReadOptions) -> "Table | Files":
    """A path, a pattern, a folder, or a list of them."""
    located = locate(given)
    return open_file(located.paths[0], options) if is_read_at_once(located.paths) else Files(located, options)


class Files(Stream):
    def __init__(self, located: Located, options: ReadOptions) -> None:
        # The rows may be read again after a change of directory.
        self._paths = paths = list(map(os.path.abspath, located.paths))
        self._options = options
        self._folder_notes = located.notes
        self._labels = {path: os.path.relpath(path, located.root) for path in paths}
        self._stamps = {path: stamp_of(path) for path in paths}
        self._parquet = {path: _open_parquet(path) for path in paths if is_parquet(path)}
        self._schemas = {path: FrameSchema(source.schema_arrow) for path, source in self._parquet.items()}
        self._keys = partition_keys(self._schemas, located.root)
        if len(self._parquet) == len(set(paths)):
            options.check_none_given("The files are Parquet")
        self.file = self._labels[paths[0]]
        self._columns = self._names_in(paths[0])
        self.adopt_spellings(())
        self._starts = [0]
        self._parts: list[_Part] | None = None
        self._kinds: dict[str, tuple[str, str]] = {}  # with the file that first showed it
        self._typed_file = next((self._labels[path] for path in self._parquet), "")  # one that is not text
        self._spill: Spill | None = None
        self._passes = 0
        self._seconds = 0.0

    def _names_in(self, path: str) -> list[str]:
        if path not in self._parquet:
            return next(read_pieces(path, self._options, self._labels[path])).names
        schema = self._schemas[path]
        names = dict.fromkeys([*schema.names, *self._keys[path]])
        # In the frame's order, where that was recorded.
        return list(dict.fromkeys([*(name for name in schema.pandas_columns if name in names), *names]))

    @property
    def index_names(self) -> list[str]:
        """The columns that hold a pandas frame's row labels."""
        return self._schemas[self._paths[0]].index if self._paths[0] in self._schemas else []

    def adopt_spellings(self, wanted: Sequence[str]) -> None:
        """Row labels are among the `names` only if they are wanted."""
        folded = set(map(str.casefold, wanted))
        own = (*self._columns, *(name for name in self.index_names if name.casefold() in folded))
        self.names = respelled(own, wanted)
        self._own_names = dict(zip(self.names, own))  # from a formula's spelling to the files'

    def _size(self, names: Sequence[str]) -> float:
        return sum(
            8 * self._parquet[path].metadata.num_rows * len(names)
            if path in self._parquet
            else unpacked_size(path) * len(names) / len(self._own_names)
            for path in self._paths
        )

    def is_large(self, names: Sequence[str]) -> bool:
        return is_large(self._size(names))

    def select(self, names: Sequence[str]) -> Self:
        return self._selected(names, may_spill=True)

    def _selected(self, names: Sequence[str], may_spill: bool) -> Self:
        self.check_names(names)
        chosen = object.__new__(type(self))
        vars(chosen).update(vars(self), names=tuple(names))
        if self._parts is None:
            chosen._parts = chosen._all_parts(may_spill)
        chosen._starts = [0, *itertools.accumulate(part.n_rows for part in chosen._parts or ())]
        chosen.n_rows = chosen._starts[-1]
        chosen.name_row = _RowNames(chosen._starts, [(part.file, part.first_row) for part in chosen._parts or ()])
        return chosen

    def _all_parts(self, may_spill: bool) -> list[_Part]:
        """A piece of text may be unclear until later ones settle it. Then all are parsed again, in that knowledge."""
        for _ in range(_MOST_SETTLING_PASSES):
            known = deepcopy(self._options.settled)
            try:
                return self._parts_in_order(may_spill)
            except DataError:
                self._settle()
                if self._options.settled == known:
                    raise
        return self._parts_in_order(may_spill)

    def _settle(self) -> None:
        """Shows every piece of text to the reader, whatever it makes of each."""
        for path in filter(lambda each: each not in self._parquet, self._paths):
            for piece in read_pieces(path, self._options, self._labels[path]):
                for name in set(piece.names).intersection(map(self._own_names.__getitem__, self.names)):
                    with suppress(DataError):
                        piece.column(piece.names.index(name))

    def _parts_in_order(self, may_spill: bool) -> list[_Part]:
        self._kinds = {}
        self.notes = self._folder_notes
        self._spill = Spill() if may_spill and len(self._parquet) < len(self._paths) else None
        with Progress("reading", sum(map(unpacked_size, self._paths))) as progress:
            parts = [part for path in self._paths for part in self._parts_of(path, progress) if part.n_rows]
        self._check_units()
        return parts

    def _check_units(self) -> None:
        """The numbers of a format with its own types are plain, and so cannot be pooled with percentages."""
        settled = self._options.settled
        for name in map(self._own_names.__getitem__, self.names):
            if settled.units.get(name) == PERCENT and self._typed_file:
                raise DataError(
                    f"Column {name!r} has plain numbers in {self._typed_file}, but percentages in "
                    f"{settled.unit_files[name]}. {remedy(PERCENT, PLAIN)}"
                )

    def _parts_of(self, path: str, progress: Progress) -> list[_Part]:
        if path not in self._parquet:
            return self._parse(path, progress)
        source, file = self._parquet[path], self._labels[path]
        own, keys = {name: self._own_names[name] for name in self.names}, self._keys[path]
        self._check_columns(file, self._names_in(path), self._schemas[path].index)
        self._check_kinds(file, parquet_kinds(source, {name: own[name] for name in own if own[name] not in keys}))
        self._check_kinds(file, {name: kind_of(keys[own[name]].type) for name in own if own[name] in keys})
        parts, groups, first, count = [], [], 0, 0
        for group in range(source.num_row_groups):
            groups.append(group)
            count += source.metadata.row_group(group).num_rows
            if count >= _PART_ROWS or group == source.num_row_groups - 1:
                parts.append(_Part(file, first, count, self._parquet_reader(path, groups)))
                groups, first, count = [], first + count, 0
        return parts

    def _parquet_reader(self, path: str, groups: list[int]) -> Callable[[Sequence[str], int], Iterator[Any]]:
        metadata = self._parquet[path].metadata
        stamp = self._stamps[path]
        keys = self._keys[path]
        schema = self._schemas[path]
        is_alone = self._parquet[path].num_row_groups < n_threads()

        def batches(names: Sequence[str], size: int) -> Iterator[Any]:
            if stamp_of(path) != stamp:
                raise FitError(
                    f"{path!r} has changed since it was opened, and this needs its rows. Fit the model again."
                )
            with reading(path), _open_parquet(path, metadata, close=False) as source:
                stored = [name for name in names if name not in keys]
                for batch in source.iter_batches(size, groups, stored, use_threads=is_alone):
                    columns = {name: schema.restored(name, batch.column(name)) for name in stored}
                    for name in keys.keys() & names:
                        columns[name] = keys[name].take(np.zeros(batch.num_rows, np.int8))
                    yield pa.record_batch(columns)

        return batches

    def _parse(self, path: str, progress: Progress) -> list[_Part]:
        file, parts = self._labels[path], []
        for piece in read_pieces(path, self._options, file, on_bytes=progress.advance):
            self._check_columns(file, piece.names)
            if piece.units is None:
                self._typed_file = file
            table = piece.table()
            columns = {name: table.raw(self._own_names[name]) for name in self.names}
            filled = {name: column for name, column in columns.items() if column.null_count < piece.n_rows}
            self._check_kinds(file, {name: kind_of(column.type) for name, column in filled.items()})
            kept = self._kept(pa.table({self._own_names[name]: column for name, column in columns.items()}))
            parts.append(_Part(file, piece.first_row, piece.n_rows, kept))
        self.notes = [*self.notes, *piece.notes]
        return parts

    def _kept(self, table: Any) -> Callable[[Sequence[str], int], Iterator[Any]]:
        if self._spill is None:
            return lambda names, _: iter([table.select(names)])
        mapped = self._spill.keep(table)
        return lambda names, _: iter([mapped().select(names)])

    def _check_columns(self, file: str, names: list[str], index: Sequence[str] = ()) -> None:
        known = {*names, *index}
        if lacking := [name for name in self._own_names.values() if name not in known]:
            raise DataError(f"The files disagree: {file} lacks {listing(map(repr, lacking))}, which {self.file} has.")
        if extra := set(names).difference(self._own_names.values()):
            raise DataError(
                f"The files disagree: {file} has {listing(map(repr, sorted(extra)))}, which {self.file} lacks."
            )

    def _check_kinds(self, file: str, kinds: dict[str, str | None]) -> None:
        for name, kind in kinds.items():
            if kind is not None and (first := self._kinds.setdefault(name, (kind, file)))[0] != kind:
                hint = f" If it holds labels, give {option('text', name)}." * (not self._parquet)
                raise DataError(
                    f"The files disagree: {name!r} holds {first[0]} in {first[1]}, but {kind} in {file}.{hint}"
                )

    def labelled_columns(self) -> list[str]:
        categorical = {name for schema in self._schemas.values() for name in schema.categorical}
        return [
            name
            for name in self.names
            if self._kinds.get(name, ("",))[0] in ("text", "booleans") or self._own_names[name] in categorical
        ]

    def tables(self) -> Iterator[Table]:
        """The selected rows, in order, as at least one table."""
        if not self.n_rows:
            yield self.load(self.names)
        for at in range(len(self._starts) - 1):
            yield from map(self._described, self._tables(at, self.names))

    def _tables(self, at: int, names: Sequence[str], size: int | None = None) -> Iterator[Table]:
        part, done, own = (self._parts or [])[at], 0, [self._own_names[name] for name in names]
        for batch in part.batches(own, size or max(_BATCH_NUMBERS // max(len(names), 8), 1_000)):
            table = Table(names, batch.num_rows, batch.select(own).column, file=part.file)
            table.first_row, table.start = part.first_row + done, self._starts[at] + done
            done += batch.num_rows
            yield table

    def map(self, summarise: Callable[[Table], Summary], names: Sequence[str] | None = None) -> Summary:
        self._passes, start = self._passes + 1, time.monotonic()
        with Progress(f"pass {self._passes}", self.n_rows, self._seconds) as progress:

            def of_table(table: Table) -> Summary:
                summary = summarise(table)
                progress.advance(table.n_rows)
                return summary

            def of_part(at: int) -> Summary:
                return reduce(merge, map(of_table, self._tables(at, self.names if names is None else names)))

            summary: Summary = map_reduce(of_part, range(len(self._starts) - 1), merge, _PART_BYTES)
        self._seconds += time.monotonic() - start
        return summary

    def sample(self, n_rows: int) -> Table:
        """The first rows of a few parts, since reading the middle of one costs as much as all that comes before."""
        parts = np.unique(np.linspace(0, len(self._starts) - 2, _SAMPLED_PARTS).astype(np.intp)).tolist()
        if self.n_rows <= 16 * n_rows or min(np.diff(self._starts)[parts]) < (size := n_rows // len(parts) + 1):
            return super().sample(n_rows)
        heads = map_reduce(lambda at: [next(self._tables(at, self.names, size))], parts, merge)
        positions = np.concatenate([head.start + np.arange(min(size, head.n_rows)) for head in heads])
        return self._table([[head.column(name)[:size] for head in heads] for name in self.names], positions)

    def load(self, names: Sequence[str]) -> Table:
        check_room(self._size(names))
        chosen = self._selected(names, may_spill=False)
        batches = (
            map_reduce(lambda at: list(chosen._tables(at, names, 2**20)), range(len(chosen._starts) - 1), merge)
            if chosen.n_rows and names
            else []
        )
        columns = [concatenated([batch.raw(name) for batch in batches]) for name in names]
        table = Table(names, chosen.n_rows, columns.__getitem__, file=self.file)
        for name in names:
            if any(pa.types.is_dictionary(batch.raw(name).type) for batch in batches):
                table.columns[name] = joined([batch.column(name) for batch in batches], name)
        table.code = self.code
        table.name_row = chosen.name_row
        return chosen._described(table)

    def prototype(self) -> Table:
        return self._described(super().prototype())

    def _described(self, table: Table) -> Table:
        """With what was learned in reading the files."""
        table.notes = list(self.notes)
        table.units = self._options.settled.units
        table.is_tidied = not self._parquet
        return table


@dataclass(frozen=True)
class _RowNames:
    starts: list[int]
    places: list[tuple[str, int]]

    def __call__(self, position: int) -> str:
        file, first_row = self.places[at := bisect.bisect_right(self.starts, position) - 1]
        return f"row {first_row + position - self.starts[at] + 1} of {file}"


def _open_parquet(path: str, metadata: Any = None, close: bool = True) -> Any:
    """Once closed, it still gives its schema and row counts."""
    with reading(path):
        source = open_parquet(path, metadata=metadata, pre_buffer=False, buffer_size=2**16)
    if close:
        source.close()
    return source
