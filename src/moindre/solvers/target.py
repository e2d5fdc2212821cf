"""The response of a least-squares problem, moved and scaled so that its squares keep their digits."""

from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Gram
from moindre.design.standardisation import centre, is_extreme, scale_for


class Target(NamedTuple):
    """(y - offset - origin) * scale."""

    origin: float = 0.0
    scale: float = 1.0

    @classmethod
    def choose(cls, glimpse: Block, has_intercept: bool) -> "Target":
        values, weights, origin = cls().of(glimpse), glimpse.weights, 0.0
        if len(values) and has_intercept:
            # Measured from one of its own values, a constant response becomes exactly zero.
            anchor = values[0 if weights is None else weights.argmax()]
            origin = float(anchor + centre(values - anchor, None if weights is None else np.abs(weights)))
        largest = np.abs(values).max(initial=0.0)
        return cls(origin, float(scale_for(largest)) if is_extreme([float(largest)]) else 1.0)

    def of(self, block: Any) -> Array:
        values: Array = block.y - (self.origin if block.offset is None else block.offset + self.origin)
        return values if self.scale == 1.0 else values * self.scale

    def gram(self, block: Block, extra: Array | None = None) -> Gram:
        if block.weights is None:
            return block.gram(self.of(block), None, extra)
        root = np.sqrt(block.weights)
        return block.gram(root * self.of(block), root, extra)
