"""Fits are computed on shifted, and if need be scaled, columns, so that neither origin nor units cost digits."""

from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block

# Between these, squares and their sums neither overflow nor underflow, and scaling would change nothing.
_SMALLEST, _LARGEST = 1e-50, 1e50


class Standardisation(NamedTuple):
    """A model column x becomes x * scale - shift. Only a model with an intercept, its first column, is shifted."""

    shift: Array
    scale: Array | None = None  # powers of two, which multiply exactly
    is_shifted: bool = True

    @classmethod
    def choose(cls, means: Array, extents: Array, scale: Array | None) -> "Standardisation":
        """Only a column that lies far from zero is shifted. There it matters, and there subtraction is exact."""
        is_far = np.abs(means + means) > extents
        return cls(means * is_far, scale, bool(np.count_nonzero(is_far)))

    def apply(self, block: Block) -> None:
        columns, dense_at = block.dense[:, :-1], slice(None) if block.sparse is None else block.dense_at
        if self.scale is not None:
            columns *= self.scale[dense_at]
            if block.sparse is not None:
                block.sparse.data *= self.scale[block.sparse_at][block.sparse.indices]
        if self.is_shifted:
            columns -= self.shift[dense_at]

    def unshifted(self, coef: Array) -> Array:
        """Coefficients, of shape (columns,) or (columns, k), for the columns before their shift."""
        coef = coef.copy()
        if self.is_shifted and len(coef):
            coef[0] -= self.shift @ coef
        return coef

    def unscaled(self, coef: Array) -> Array:
        return coef if self.scale is None else (coef.T * self.scale).T

    def in_data_units(self, coef: Array) -> Array:
        return self.unscaled(self.unshifted(coef))

    def from_data_units(self, coef: Array) -> Array:
        coef = coef.copy() if self.scale is None else (coef.T / self.scale).T
        coef[:1] += self.shift @ coef
        return coef

    def then(self, following: "Standardisation") -> "Standardisation":
        """This, and then another."""
        scale = following.unscaled(np.ones(len(self.shift)) if self.scale is None else self.scale)
        return Standardisation(following.unscaled(self.shift) + following.shift, scale)

    def of_columns(self, columns: list[int] | Array) -> "Standardisation":
        return self._replace(shift=self.shift[columns], scale=None if self.scale is None else self.scale[columns])


def is_extreme(extents: list[float]) -> bool:
    return any(extent and not _SMALLEST < extent < _LARGEST for extent in extents)


def scale_for(extents: Array) -> Array:
    """Powers of two that bring the extreme ones among these largest absolute values near one."""
    scale = np.ldexp(1.0, -np.clip(np.frexp(extents)[1], -1000, 1000))
    return np.where((extents > _SMALLEST) & (extents < _LARGEST), 1.0, scale)


def centre(values: Array, weights: Array | None) -> Array:
    """The weighted mean over the first axis, or zero if no row has weight."""
    total = len(values) if weights is None else weights.sum()
    mean: Array = (values.sum(axis=0) if weights is None else weights @ values) / (total or 1.0)
    return mean
