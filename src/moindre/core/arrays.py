"""A name for arrays, a hash of them, and an irregular sample of their positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def scrambled(bits: Array) -> Array:
    """SplitMix64's mixing function, of unsigned 64-bit integers."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def spread_positions(size: int, count: int) -> Array:
    """One position in each of `count` equal runs of `size`, or all of them if they are fewer.

    Its place in the run is irregular, though always the same: grids and periodic columns defeat a fixed stride.
    """
    if size <= count:
        return np.arange(size)
    edges = np.arange(count + 1) * size // count
    places = scrambled(np.arange(1, count + 1, dtype=np.uint64)) % np.diff(edges).astype(np.uint64)
    return edges[:-1] + places.astype(np.intp)
