"""`bs()` and `ns()`: regression splines (Hastie, chapter 7 of Chambers and Hastie, 1992)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.data.columns import Column, numbers
from moindre.design.arguments import Argument, flag, known_numbers, vector, whole

_MAX_DF = 2_000
_MAX_DEGREE = 20


@dataclass(frozen=True)
class Spline:
    """Beyond the boundary, a natural spline goes on as a line, and the others as their last polynomial piece."""

    knots: tuple[float, ...]  # with the two boundary knots
    degree: int
    intercept: bool
    natural: bool

    @cached_property
    def _basis(self) -> Any:
        from scipy.interpolate import BSpline

        knots = np.pad(self._unit(np.array(self.knots)), self.degree, mode="edge")
        coef = np.eye(len(knots) - self.degree - 1)[:, not self.intercept :]
        if self.natural:
            # Keep the combinations with no curvature at either end, in the basis that a Householder QR gives.
            curvature = BSpline(knots, coef, self.degree)([0.0, 1.0], nu=2)
            coef = coef @ np.linalg.qr(curvature.T + 0.0, mode="complete").Q[:, 2:]
        return BSpline(knots, coef, self.degree)

    def _unit(self, x: Array) -> Array:
        return (x - self.knots[0]) / (self.knots[-1] - self.knots[0])

    def __call__(self, *columns: Column) -> Column:
        x = self._unit(numbers(columns[0]))
        inside = np.clip(x, 0.0, 1.0) if self.natural else x
        basis: Array = self._basis(inside)
        if self.natural and (beyond := inside != x).any():
            basis[beyond] += (x - inside)[beyond, None] * self._basis(inside[beyond], nu=1)
        return basis.T


def learn_bs(
    x: Argument,
    df: Argument = (),
    knots: Argument = (),
    degree: Argument = (3.0,),
    intercept: Argument = (False,),
    boundary_knots: Argument = (),
) -> Spline:
    order, constant = whole(degree, "degree", 1, _MAX_DEGREE), flag(intercept, "intercept")
    return Spline(_knots(x, df, knots, boundary_knots, order + constant), order, constant, natural=False)


def learn_ns(
    x: Argument, df: Argument = (), knots: Argument = (), intercept: Argument = (False,), boundary_knots: Argument = ()
) -> Spline:
    constant = flag(intercept, "intercept")
    return Spline(_knots(x, df, knots, boundary_knots, 1 + constant), 3, constant, natural=True)


def _knots(x: Argument, df: Argument, knots: Argument, boundary: Argument, least_df: int) -> tuple[float, ...]:
    values = known_numbers(x)
    ends = np.sort(vector(boundary, "Boundary.knots")) if len(boundary) else np.array([values.low, values.high])
    if len(ends) != 2 or not np.isfinite(ends).all():
        raise FormulaError("Boundary.knots must be two numbers")
    low, high = ends.tolist()
    values = values.between(low, high)
    if low == high or not values.count:
        raise FormulaError("a spline needs values that vary between its boundary knots")
    if len(knots) or not len(df):
        inner = np.sort(vector(knots, "knots"))
    else:
        # As in R, a df too small for the degree gives the basis without inner knots.
        count = max(whole(df, "df", 1, _MAX_DF) - least_df, 0)
        inner = _off_the_boundary(values.quantiles(np.arange(1, count + 1) / (count + 1)), low, high)
    if len(inner) > _MAX_DF or not ((inner > low) & (inner < high)).all():
        raise FormulaError(f"the knots must be at most {_MAX_DF:,}, and lie strictly between {low:g} and {high:g}")
    return (low, *inner.tolist(), high)


def _off_the_boundary(inner: Array, low: float, high: float) -> Array:
    """Ties can put quantiles on the boundary. As in R, those move an eighth of the way to the nearest other knot."""
    if not len(inner):
        return inner
    if (inner == low).all() or (inner == high).all():
        raise FormulaError("so many values are tied that every knot falls on the boundary; give the knots")
    inner = np.where(inner == low, low + (inner[inner > low].min() - low) / 8, inner)
    return np.where(inner == high, high - (high - inner[inner < high].max()) / 8, inner)
