"""Re-expresses a thin-plate basis on knots that are not the data's values, so that a fit does not hold its rows.

The new functions follow the old on a grid of knots. Whether they are near enough depends on the standard errors, so the
fit is checked afterwards, and repeated on a finer grid, or on the data's own knots, where they are not.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dptsv

from moindre.core.arrays import Array
from moindre.data.columns import Column
from moindre.design.smooths.cubic import Basis, Cubics, Functions
from moindre.design.smooths.specification import Margin, Specification
from moindre.design.smooths.thin_plate import Radial

# By the number of predictors, each grid's knots for each function. With more, no affordable grid comes near enough.
_KNOTS_PER_FUNCTION = {1: (8, 64), 2: (10,)}
_FEWEST_FUNCTIONS = {1: 8, 2: 30}
_MOST_BREAKS, _MOST_RADIAL_KNOTS = 4_000, 1_000
# Past this, standard errors are so small that a grid near enough to a surface would cost more than the fit.
_MOST_SURFACE_POINTS = 1_000
_FEWEST_ANCHORS, _MOST_ANCHORS, _VALUES_PER_ANCHOR = 7, 21, 10
# Sparse shells around the data, in half-ranges from their centre, carry the functions on beyond them.
_SHELLS = (1.3, 1.7, 2.5, 5.0)
# Of a knot, beside a point of the data, as a place where the functions should agree.
_KNOT_WEIGHT = 0.4
# In standard errors: less than the hundredth that is promised, since the coefficients move a little too.
_NEGLIGIBLE = 0.008


@dataclass(frozen=True, eq=False)
class Approximation:
    """Acts as the new functions, and keeps the exact ones for the check."""

    functions: Functions
    exact: Functions

    def __call__(self, *columns: Column) -> Array:
        return self.functions(*columns)

    def combined(self, matrix: Array) -> Self:
        return replace(self, functions=self.functions.combined(matrix), exact=self.exact.combined(matrix))


@dataclass
class Attempts:
    """Which grid each term is to try, and the exact bases, which serve every attempt."""

    grids: Counter[Specification] = field(default_factory=Counter)
    exact: dict[Margin, Basis] = field(default_factory=dict)


class Discrepancy(NamedTuple):
    """A term's functions at some of the data's points, each of shape (functions, points)."""

    values: Array
    errors: Array

    def is_negligible(self, coef: Array, covariance: Array) -> bool:
        """Whether the fitted smooth and its standard error are both as good as unchanged."""
        variances = (self.values * (covariance @ self.values)).sum(axis=0)
        # Where a centred line crosses zero it has no error of its own, but a prediction has the intercept's.
        variances = np.maximum(variances, np.partition(variances, len(variances) // 4)[len(variances) // 4])
        squares = np.square(coef @ self.errors) + (self.errors * (covariance @ self.errors)).sum(axis=0)
        return bool((squares <= _NEGLIGIBLE**2 * variances).all())


def _spread(values: Array, count: int) -> Array:
    """Points from the least of these sorted values to the greatest, closer together where the values are.

    The local wavelength of a thin-plate basis goes as the fourth root of the gaps between its knots. Only a few anchors
    follow that, with even steps between them: points that followed every gap would give the values away.
    """
    progress = np.append(0.0, np.cumsum((values[1:] - values[:-1]) ** 0.75))
    n_anchors = min(max(len(values) // _VALUES_PER_ANCHOR, _FEWEST_ANCHORS), _MOST_ANCHORS)
    shares = np.arange(n_anchors) / (n_anchors - 1)
    anchors = np.interp(shares * progress[-1], progress, values)
    return np.interp(np.arange(count) / (count - 1), shares, anchors)  # type: ignore[no-any-return]


def on_other_knots(exact: Functions, points: Array, k: int, grid: int) -> Functions:
    """For a thin-plate basis of k functions on `points`, (dimension, points). Past the last grid it is unchanged."""
    grids = _KNOTS_PER_FUNCTION.get(len(points), ())
    if grid >= len(grids) or (len(points) > 1 and points.shape[1] > _MOST_SURFACE_POINTS):
        return exact
    count = grids[grid] * max(k, _FEWEST_FUNCTIONS[len(points)])
    if isinstance(exact, Cubics):
        return Approximation(_natural_spline(exact, min(count, _MOST_BREAKS)), exact)
    assert isinstance(exact, Radial)
    return Approximation(_radial_spline(exact, points, min(count, _MOST_RADIAL_KNOTS)), exact)


def _natural_spline(exact: Cubics, count: int) -> Cubics:
    breaks = _spread(exact.breaks, count)
    values = replace(exact, origin=0.0, unit=1.0)(breaks).T
    widths = breaks[1:] - breaks[:-1]
    slopes = (values[1:] - values[:-1]) / widths[:, None]
    curvatures = np.zeros(values.shape)
    curvatures[1:-1] = dptsv(2 * (widths[:-1] + widths[1:]), widths[1:-1], 6 * (slopes[1:] - slopes[:-1]))[2]
    before, after, widths = curvatures[:-1], curvatures[1:], widths[:, None]
    pieces = [values[:-1], slopes - widths * (2 * before + after) / 6, before / 2, (after - before) / (6 * widths)]
    return Cubics.of(exact.origin, exact.unit, breaks, np.array(pieces))


def _radial_spline(exact: Radial, points: Array, count: int) -> Radial:
    dimension = len(points)
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    centre = (low + high) / 2
    reach = np.where(high > low, high - low, (high - low).max()) / 2
    # The basis treats all directions alike, so it has most detail along the predictor of widest range.
    sides = (reach / reach.max()) ** 0.75
    sides *= (count / sides.prod()) ** (1 / dimension)
    sides = np.clip(sides, 4, count / 4 ** (dimension - 1)).round()
    axes = []
    for values, side in zip(np.sort((points - centre) / reach), sides.ravel()):
        inner = _spread(values, int(side)) if values[0] < values[-1] else np.linspace(-1, 1, int(side))
        axes.append(np.concatenate([[-1 - 1 / side], inner, [1 + 1 / side]]))
    lattice = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=dimension))).T
    shell = lattice[:, np.abs(lattice).max(axis=0) == 1]
    knots = np.hstack([np.array(np.meshgrid(*axes)).reshape(dimension, -1), *(size * shell for size in _SHELLS)])
    places = np.hstack([points, centre + reach * knots])
    weights = np.append(np.ones(points.shape[1]), np.full(knots.shape[1], _KNOT_WEIGHT))
    # In these units the grid's cells are about square.
    stretch = sides / sides.max()
    like = replace(exact, origin=centre.ravel(), unit=reach / stretch, knots=knots * stretch)
    return Radial.nearest(like, places, exact(*places), weights)
