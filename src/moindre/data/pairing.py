"""Keeps together the rows of things that are given apart, such as x, y and weights."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from moindre.core.errors import DataError, Doubt
from moindre.core.memory import check_room


def is_query(value: Any) -> bool:
    return type(value).__module__.startswith("polars.lazyframe")


def _is_collection(value: Any) -> bool:
    return hasattr(type(value), "to_delayed")


def may_be_lazy(values: Iterable[Any]) -> bool:
    """A quick test, which spares ordinary fits the rest."""
    return ("dask" in sys.modules or "polars" in sys.modules) and any(
        type(value).__module__.startswith(("dask", "polars.lazyframe")) for value in values
    )


def holds_rows(value: Any) -> bool:
    """As opposed to a column's name, one number, or nothing."""
    return value is not None and not np.isscalar(value)


def is_lazy(value: Any) -> bool:
    return is_query(value) or _is_collection(value)


def computed_together(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same things in memory. Run apart, lazy ones could each get their own order from a join or a grouping."""
    queries = {name: value for name, value in given.items() if is_query(value)}
    collections = {name: value for name, value in given.items() if _is_collection(value)}
    computed = dict(given)
    if queries:
        computed.update(zip(queries, collected(list(queries.values()), has_partners=len(queries) < len(given))))
    if collections:
        import dask

        frames = [each for each in collections.values() if hasattr(each, "index")]
        check_room(sum(8.0 * len(each) * len(getattr(each, "columns", "1")) for each in frames))
        computed.update(zip(collections, dask.compute(*collections.values())))
    return computed


def collected(queries: list[Any], has_partners: bool) -> list[Any]:
    """Runs Polars queries as one, so that they share their common steps. `has_partners` if other rows go with them.

    Polars promises neither to share a step nor to keep an order, so a second run must pair the rows alike.
    """
    import polars

    frames: list[Any] = polars.collect_all(queries)
    if (has_partners or len(queries) > 1) and not _pair_alike(frames, polars.collect_all(queries), has_partners):
        raise DataError(
            "A lazy Polars frame gives its rows in another order, or other rows, each time that it runs, so they "
            "cannot be paired with values given beside it. Call .collect() once, and take everything from the result."
        )
    return frames


def _pair_alike(first: list[Any], second: list[Any], in_order: bool) -> bool:
    import polars
    from polars.testing import assert_frame_equal

    def side_by_side(frames: list[Any]) -> Any:
        columns = [column for frame in frames for column in frame if column.dtype != polars.Object]
        return polars.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])

    if len({frame.height for frame in first}) > 1:
        # Whoever pairs them refuses this, and names them.
        return [frame.height for frame in first] == [frame.height for frame in second]
    try:
        # Sums may differ by rounding from run to run.
        assert_frame_equal(side_by_side(first), side_by_side(second), check_row_order=in_order)
    except (AssertionError, polars.exceptions.ShapeError):
        return False
    return True


def label_doubts(index: Any, other: Any, role: str, may_refuse: bool = True) -> list[str]:
    """Rows pair by position. Where pandas would pair them otherwise, by their labels, this refuses or warns."""
    if len(index) != len(other) or index.equals(other):
        return []
    is_shared = other.isin(index) if other.nlevels == index.nlevels else np.zeros(len(other), dtype=bool)
    if not is_shared.any() and index.inferred_type != other.inferred_type:
        return []
    advice = "or pass .to_numpy() to pair the rows by position."
    if may_refuse and is_shared.all():
        raise DataError(
            f"{role} has the data's row labels in another order. Reorder it with .loc[data.index], {advice}"
        )
    at = next((at for at, (ours, theirs) in enumerate(zip(index, other)) if str(ours) != str(theirs)), 0)
    found = f"{role} has other row labels than the data: {other[at]} stands beside {index[at]}."
    # Labels from 0 upwards may only mean that the true ones were dropped, as by reset_index().
    if may_refuse and is_shared.any() and not (_counts_rows(index) or _counts_rows(other)):
        raise DataError(f"{found} Take both from the same rows of one frame, {advice}")
    return [Doubt(f"{found} The rows were paired by position; if that is meant, pass .to_numpy().")]


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
