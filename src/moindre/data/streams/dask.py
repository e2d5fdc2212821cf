"""A Dask frame. Each pass is a task for each partition, and a tree of tasks that merge their summaries."""

import itertools
import pickle
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import dask
import numpy as np
import pandas as pd

from moindre.core.arrays import Array
from moindre.core.errors import FitError
from moindre.core.memory import check_room
from moindre.core.summaries import Summary, merge
from moindre.data.frames import open_table
from moindre.data.joining import joined
from moindre.data.streams.stream import SAMPLE_ROWS, Stream
from moindre.data.table import Table

_FAN_IN = 16


def _summarised(work: bytes, partition: Any, start: int, n_rows: int) -> Any:
    if len(partition) != n_rows:
        raise FitError("The Dask frame gave other rows than before. Persist it, or seed whatever in it is random.")
    table = open_table(partition)
    table.start = start
    with np.errstate(all="ignore"):
        return pickle.loads(work)(table)


def _merged(*summaries: Any) -> Any:
    return reduce(merge, summaries)


def _surveyed(partition: Any, share: int) -> tuple[int, Array, Any]:
    rows = np.unique(np.linspace(0, len(partition) - 1, min(share, len(partition))).astype(np.intp))
    return len(partition), rows, partition.iloc[rows]


class DaskFrame(Stream):
    """It runs on whichever scheduler Dask would use: the current `Client`, if there is one."""

    def __init__(self, frame: Any, names: Sequence[str] | None = None) -> None:
        """Columns are always taken from the whole frame, since Dask's optimiser fails on some nested selections."""
        self._frame, self._labels = frame, dict(zip(map(str, frame.columns), frame.columns))
        self.names = tuple(map(str, frame.columns) if names is None else names)
        self._lengths: list[int] = []
        self._starts = [0]
        self._sample: Any = None
        self._labelled: list[str] = []
        self._partitions: dict[tuple[str, ...], list[Any]] = {}

    def _only(self, names: Sequence[str]) -> Any:
        self.check_names(names)
        return self._frame[[self._labels[name] for name in names]]

    def _delayed(self, names: Sequence[str]) -> list[Any]:
        if (key := tuple(names)) not in self._partitions:
            self._partitions[key] = self._only(names).to_delayed()
        return self._partitions[key]

    def is_large(self, names: Sequence[str]) -> bool:
        return True

    def select(self, names: Sequence[str]) -> Self:
        self.check_names(names)
        chosen = type(self)(self._frame, names)
        partitions = chosen._delayed(names)
        survey: Any = dask.delayed(_surveyed)
        found = dask.compute(*(survey(each, SAMPLE_ROWS // len(partitions) + 1) for each in partitions))
        chosen._lengths = [length for length, _, _ in found]
        chosen._starts = [0, *itertools.accumulate(chosen._lengths)]
        chosen.n_rows = chosen._starts[-1]
        tables = [open_table(rows) for length, _, rows in found if length]
        positions = np.concatenate([start + rows for start, (_, rows, _) in zip(chosen._starts, found)])
        chosen._sample = [[table.column(name) for table in tables] for name in names], positions
        # A frame's declared types may be a guess, so the partitions' own count.
        kinds = zip(*([dtype.kind for dtype in rows.dtypes] for _, _, rows in found))
        chosen._labelled = [name for name, own in zip(names, kinds) if set(own) & set("OUSTb")]
        return chosen

    def sample(self, n_rows: int) -> Table:
        return self._table(*self._sample) if n_rows <= SAMPLE_ROWS else super().sample(n_rows)

    def labelled_columns(self) -> list[str]:
        return self._labelled

    def map(self, summarise: Callable[[Table], Summary], names: Sequence[str] | None = None) -> Summary:
        import cloudpickle

        delayed: Any = dask.delayed
        # As one key of the graph, the function goes to each worker once.
        work, places = delayed(cloudpickle.dumps(summarise), traverse=False), zip(self._starts, self._lengths)
        partitions = self._delayed(self.names if names is None else names)
        tasks = [delayed(_summarised)(work, each, *place) for each, place in zip(partitions, places) if place[1]]
        while len(tasks) > 1:
            tasks = [delayed(_merged)(*tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
        summary: Summary = tasks[0].compute()
        return summary

    def load(self, names: Sequence[str]) -> Table:
        frame = self._only(names)
        check_room(8.0 * len(frame) * len(names))
        parts = dask.compute(*frame.to_delayed())
        table = open_table(pd.concat(parts))
        for name, dtype in zip(names, frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                table.columns[name] = joined([open_table(part).column(name) for part in parts], name)
        return table
