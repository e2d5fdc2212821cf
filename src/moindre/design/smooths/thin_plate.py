"""Thin-plate regression splines (Wood, 2003): the leading eigenvectors of the full thin-plate spline."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dsymv

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce
from moindre.data.columns import Column, numbers
from moindre.design.smooths.covariates import Distinct
from moindre.design.smooths.cubic import Basis, Cubics
from moindre.kernels.bases import cubic_sums, squared_distances

MOST_KNOTS = 2_000
_MOST_DENSE_KNOTS = 90
_KERNEL_NUMBERS = 60_000
_RIDGE = 1e-14


def default_order(dimension: int) -> int:
    return (dimension + 1) // 2 + 1


def n_polynomials(dimension: int, order: int) -> int:
    return math.comb(order + dimension - 1, dimension)


def _monomials(points: Array, order: int) -> Array:
    """Shape (monomials, rows), from `points` of shape (dimension, rows)."""
    powers = (each[::-1] for each in itertools.product(range(order), repeat=len(points)) if sum(each) < order)
    return np.array([math.prod(x**power for x, power in zip(points, each)) for each in powers])


def _radial(points: Array, knots: Array, order: int) -> Array:
    """The kernel, of shape (knots, rows), up to a positive constant."""
    squares, half = squared_distances(*map(np.ascontiguousarray, (knots, points))), order - (len(points) + 1) // 2
    values: Array = np.sqrt(squares) if len(points) % 2 else np.log(squares)
    values *= squares if half == 1 else squares**half
    return values if half % 2 else np.negative(values, out=values)


def _radial_at_knots(knots: Array, order: int) -> Array:
    """The lower triangle, a few rows at a time so that they stay in the cache."""
    count = knots.shape[1]
    values, step = np.zeros((count, count)), _KERNEL_NUMBERS // count + 1

    def fill(start: int) -> None:
        stop = start + step
        values[start:stop, :stop] = _radial(knots[:, :stop], knots[:, start:stop], order)

    map_reduce(fill, range(0, count, step), merge)
    return values


@dataclass(frozen=True, eq=False)
class Radial:
    origin: Array
    unit: Any  # a number, or a column with one for each predictor
    knots: Array  # (dimension, knots)
    order: int
    coefs: Array  # (functions, knots + monomials)

    @classmethod
    def nearest(cls, like: "Radial", points: Array, values: Array, weights: Array) -> Self:
        """The splines on the knots of `like` that are nearest to `values`, (functions, points), in least squares."""
        knots, order = like.knots, like.order
        points = (points - like.origin[:, None]) / like.unit
        columns = np.vstack([_radial(points, knots, order), _monomials(points, order)]) * weights
        gram = columns @ columns.T
        size = gram.diagonal().mean()
        # Radial weights that are orthogonal to the polynomials keep a spline from growing faster than they do.
        side = np.linalg.qr(_monomials(knots, order).T).Q
        gram[: len(side), : len(side)] += (size * side) @ side.T
        gram.flat[:: len(gram) + 1] += _RIDGE * size
        coefs = np.linalg.solve(gram, columns @ (values * weights).T)
        return cls(like.origin, like.unit, knots, order, coefs.T)

    def __call__(self, *columns: Column) -> Array:
        points, count = np.array([numbers(column) for column in columns]) - self.origin[:, None], self.knots.shape[1]
        points /= self.unit
        values: Array = self.coefs[:, count:] @ _monomials(points, self.order)
        step = _KERNEL_NUMBERS // count + 1

        def add(start: int) -> None:
            rows = slice(start, start + step)
            values[:, rows] += self.coefs[:, :count] @ _radial(points[:, rows], self.knots, self.order)

        map_reduce(add, range(0, points.shape[1] or 1, step), merge)
        return values

    def combined(self, matrix: Array) -> Self:
        return replace(self, coefs=matrix.T @ self.coefs)


def _leading(knots: Array, order: int, k: int, is_cubic: bool) -> tuple[Array, Array]:
    """The k eigenpairs of largest magnitude, by falling eigenvalue."""
    count = knots.shape[1]
    if count <= max(_MOST_DENSE_KNOTS, 4 * k):
        values, vectors = np.linalg.eigh(_radial_at_knots(knots, order))
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        # The symmetric product reads only half of the matrix.
        product = partial(cubic_sums, knots[0]) if is_cubic else partial(dsymv, 1.0, _radial_at_knots(knots, order).T)
        matrix: Any = LinearOperator((count, count), product, dtype=np.float64)
        values, vectors = eigsh(matrix, k, v0=np.random.default_rng(0).standard_normal((count,)), tol=1e-10)
    chosen = np.argsort(-np.abs(values))[:k]
    chosen = chosen[np.argsort(-values[chosen])]
    return values[chosen], vectors[:, chosen]


def _as_cubics(origin: float, unit: float, u: Array, coefs: Array) -> Cubics:
    """Between neighbouring knots, a sum of |x - u[j]| ** 3 is one cubic, whose derivatives are running sums."""
    weights, (constant, slope), widths = coefs[:, :-2].T, coefs[:, -2:].T, (u[1:] - u[:-1])[:, None]
    inner = np.zeros((4, len(u) - 1, len(coefs)))
    # The weights are orthogonal to lines, so the first knot has no curvature.
    from_first = u - u[0]
    inner[0, 0], inner[1, 0] = from_first**3 @ weights + constant + slope * u[0], slope - 3 * from_first**2 @ weights
    inner[3] = 2 * weights[:-1].cumsum(axis=0)
    third = inner[3] * widths
    inner[2, 1:] = 3 * third[:-1].cumsum(axis=0)
    inner[1, 1:] = inner[1, 0] + (widths * (2 * inner[2] + 3 * third))[:-1].cumsum(axis=0)
    inner[0, 1:] = inner[0, 0] + (widths * (inner[1] + widths * (inner[2] + third)))[:-1].cumsum(axis=0)
    return Cubics.of(origin, unit, u, inner)


def thin_plate(data: Distinct, given: Array | None, k: int, order: int) -> Basis:
    """Its knots are those `given`, of shape (dimension, knots), or else the data's own points."""
    dimension = len(data.points)
    if 2 * order <= dimension or k <= (n_free := n_polynomials(dimension, order)):
        raise FormulaError(f"it needs an m above {dimension // 2}, and a k above {n_polynomials(dimension, order)}")
    typical = data.thinned(MOST_KNOTS)
    places = typical.points if given is None else Distinct.of(list(given)).thinned(MOST_KNOTS).points
    origin = data.mean(data.points)
    knots, is_cubic = places - origin[:, None], (dimension, order) == (1, 2)
    # In an even dimension the basis depends a little on the units, so mgcv's are kept unless they are extreme.
    unit = float(np.abs(knots).max())
    unit = unit if dimension % 2 or not 1e-20 < unit < 1e20 else 1.0
    knots = knots / unit
    values, vectors = _leading(knots, order, k, is_cubic)
    # The radial weights must be orthogonal to the polynomials.
    free = np.linalg.qr((_monomials(knots, order) @ vectors).T[::-1], mode="complete").Q[::-1, : n_free - 1 : -1]
    coefs, penalty = np.zeros((k, knots.shape[1] + n_free)), np.zeros((k, k))
    coefs[:-n_free, :-n_free], coefs[-n_free:, -n_free:] = (vectors @ free).T, np.eye(n_free)
    penalty[:-n_free, :-n_free] = free.T * values @ free
    functions = _as_cubics(origin[0], unit, knots[0], coefs) if is_cubic else Radial(origin, unit, knots, order, coefs)

    # As in mgcv, each function has a mean square of one over the rows.
    radial = (vectors * values @ free).T if given is None else functions(*typical.points)[:-n_free]
    polynomials = _monomials((data.points - origin[:, None]) / unit, order)
    squares = np.append(typical.mean(np.square(radial)), data.mean(np.square(polynomials)))
    per_size = 1 / np.sqrt(squares)
    return Basis(functions.combined(np.diag(per_size)), penalty * per_size * per_size[:, None], n_free)
