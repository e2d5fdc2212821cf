"""Keeps together the rows of things that are given apart, such as x, y and weights."""

from collections.abc import Sequence
from typing import Any

from moindre.core.memory import check_room


def computed_together(values: Sequence[Any]) -> Sequence[Any]:
    """Collections that are to be paired row by row. Computed apart, a shuffle could give each its own order."""
    places = [at for at, value in enumerate(values) if hasattr(type(value), "to_delayed")]
    if len(places) < 2:
        return values
    import dask

    check_room(sum(8.0 * len(values[at]) * len(getattr(values[at], "columns", "1")) for at in places))
    computed = dict(zip(places, dask.compute(*(values[at] for at in places))))
    return [computed.get(at, value) for at, value in enumerate(values)]
