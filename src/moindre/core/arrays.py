"""A name for arrays, and a hash of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def scrambled(bits: Array) -> Array:
    """SplitMix64's mixing function, of unsigned 64-bit integers."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits
