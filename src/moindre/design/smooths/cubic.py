"""Bases of one predictor that are piecewise cubic: `cr`, `cc` and `ps`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.data.columns import Column, numbers
from moindre.kernels.piecewise import evaluate_cubics


class Functions(Protocol):
    """Gives (functions, rows)."""

    def __call__(self, *columns: Column) -> Array: ...

    def combined(self, matrix: Array) -> Self:
        """The combinations of these functions that the matrix's columns give."""


class Basis(NamedTuple):
    functions: Functions
    penalty: Array
    n_unpenalised: int


@dataclass(frozen=True, eq=False)
class Cubics:
    """Of u = (x - origin) / unit. Beyond the breaks they go on as lines, or repeat if `is_cyclic`."""

    origin: float
    unit: float
    breaks: Array
    coefs: Array  # (breaks + 1, 4, functions)
    is_cyclic: bool = False

    @classmethod
    def of(cls, origin: float, unit: float, breaks: Array, inner: Array, is_cyclic: bool = False) -> Self:
        """`inner` is (4, pieces between the breaks, functions)."""
        coefs, last = np.zeros((len(breaks) + 1, 4, inner.shape[2])), breaks[-1] - breaks[-2]
        coefs[1:-1], coefs[0, :2] = inner.transpose(1, 0, 2), inner[:2, 0]
        coefs[-1, :2] = np.array([[1, last, last**2, last**3], [0, 1, 2 * last, 3 * last**2]]) @ inner[:, -1]
        return cls(origin, unit, breaks, coefs, is_cyclic)

    def __call__(self, *columns: Column) -> Array:
        values = np.empty((self.coefs.shape[2], len(columns[0])))
        self.write(columns[0], values)
        return values

    def write(self, column: Column, out: Array) -> None:
        """A layout calls this to fill a block in place."""
        u = (numbers(column) - self.origin) / self.unit
        evaluate_cubics(u % 1.0 if self.is_cyclic else u, self.breaks, self.coefs, out)

    def combined(self, matrix: Array) -> Self:
        coefs = self.coefs.reshape(-1, len(matrix)) @ matrix
        return replace(self, coefs=coefs.reshape(len(self.coefs), 4, -1))


def _even_ranks(distinct: Array, count: int) -> Array:
    """Quantiles of sorted values, from the least to the greatest."""
    place = np.arange(count) * ((len(distinct) - 1) / (count - 1))
    low = np.minimum(place.astype(np.intp), len(distinct) - 2)
    return distinct[low] + (place - low) * (distinct[low + 1] - distinct[low])  # type: ignore[no-any-return]


def cubic_regression(distinct: Array, k: int, knots: Array | None, is_cyclic: bool) -> Basis:
    """Each function is one at its own knot and zero at the others; the penalty is the integrated squared curvature."""
    if knots is not None and is_cyclic and len(knots) == 2:
        distinct, knots = np.union1d(distinct, knots), None
    knots = _even_ranks(distinct, k) if knots is None else knots
    if len(knots) != k:
        raise FormulaError(f"k is {k}, but there are {len(knots)} knots")
    origin, unit = float(knots[0]), float(knots[-1] - knots[0])
    breaks = (knots - origin) / unit
    widths = (breaks[1:] - breaks[:-1])[:, None]
    values = np.eye(k - 1)[np.arange(k) % (k - 1)] if is_cyclic else np.eye(k)
    # Which curvatures are free: all around a cycle, and the inner ones of a natural spline.
    free = values if is_cyclic else values[:, 1:-1]
    slopes, left, right = (values[1:] - values[:-1]) / widths, free[:-1], free[1:]
    bends = (left - right).T @ slopes
    masses = (left.T @ ((2 * left + right) * widths) + right.T @ ((left + 2 * right) * widths)) / 6
    solved = np.linalg.solve(masses, bends)
    before, after = left @ solved, right @ solved
    inner = np.array(
        [values[:-1], slopes - widths * (2 * before + after) / 6, before / 2, (after - before) / (6 * widths)]
    )
    return Basis(Cubics.of(origin, unit, breaks, inner, is_cyclic), bends.T @ solved, 1 if is_cyclic else 2)


# The uniform B-splines that overlap one piece, by degree: a row per power, and a column per function.
_B_SPLINES = {
    1: np.array([[1.0, 0], [-1, 1], [0, 0], [0, 0]]),
    2: np.array([[1, 1, 0], [-2, 2, 0], [1, -2, 1], [0, 0, 0]]) / 2,
    3: np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6,
}


def p_spline(distinct: Array, k: int, knots: Array | None, orders: tuple[int, ...]) -> Basis:
    """B-splines on even knots, with a penalty on differences of their coefficients (Eilers and Marx, 1996)."""
    degree, differences = (orders or (2,))[0] + 1, (orders or (2,))[-1]
    if degree not in _B_SPLINES or k <= max(degree, differences):
        raise FormulaError(f"a P-spline needs an m of at most 2, and a k above {max(degree, differences)}")
    count = k - degree
    if knots is not None and len(knots) == k + degree + 1 and np.allclose(np.diff(knots), knots[1] - knots[0], atol=0):
        low, high = knots[degree], knots[k]
    else:
        low, high = distinct[[0, -1]] if knots is None else knots[[0, -1]]
        if (knots is not None and len(knots) != 2) or low > distinct[0] or high < distinct[-1]:
            raise FormulaError(f"the knots must be two that span the data, or {k + degree + 1} evenly spaced ones")
        low, high = low - (high - low) / 1000, high + (high - low) / 1000
    inner = np.zeros((4, count, k))
    for at in range(degree + 1):
        inner[:, np.arange(count), np.arange(count) + at] = _B_SPLINES[degree][:, at, None]
    steps = np.diff(np.eye(k), differences, axis=0)
    return Basis(
        Cubics.of(float(low), float(high - low) / count, np.arange(count + 1.0), inner), steps.T @ steps, differences
    )
