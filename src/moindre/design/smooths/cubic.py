"""Bases of one predictor that are piecewise cubic: `cr`, `cc` and `ps`."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg.lapack import dposv

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.data.columns import Column, numbers
from moindre.kernels.bases import cardinal_pieces, curvature_system, even_ranks
from moindre.kernels.piecewise import evaluate_cubics, with_straight_ends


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
        return cls(origin, unit, breaks, with_straight_ends(breaks, np.ascontiguousarray(inner)), is_cyclic)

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
        return type(self)(self.origin, self.unit, self.breaks, coefs.reshape(len(self.coefs), 4, -1), self.is_cyclic)


def cubic_regression(distinct: Array, k: int, knots: Array | None, is_cyclic: bool) -> Basis:
    """Each function is one at its own knot and zero at the others; the penalty is the integrated squared curvature."""
    if knots is not None and is_cyclic and len(knots) == 2:
        distinct, knots = np.union1d(distinct, knots), None
    knots = even_ranks(distinct, k) if knots is None else knots
    if len(knots) != k:
        raise FormulaError(f"k is {k}, but there are {len(knots)} knots")
    origin, unit = float(knots[0]), float(knots[-1] - knots[0])
    breaks = (knots - origin) / unit
    masses, bends = curvature_system(breaks, is_cyclic)
    curvatures = dposv(masses, bends)[1]
    cubics = Cubics.of(origin, unit, breaks, cardinal_pieces(breaks, curvatures), is_cyclic)
    return Basis(cubics, bends.T @ curvatures, 1 if is_cyclic else 2)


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
