"""`scale()`, `poly()` and polynomial contrasts."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FormulaError
from moindre.data.columns import Column, numbers
from moindre.design.arguments import Argument, columns, constants, flag, known_numbers, number, whole
from moindre.design.numbers import Numbers

MAX_DEGREE = 100
_MAX_MONOMIALS = 10_000
_RUN = 8_192  # rows whose polynomials stay in the cache


@dataclass(frozen=True)
class Scale:
    centers: tuple[float, ...]  # one per column
    scales: tuple[float, ...]

    def __call__(self, *columns: Column) -> Column:
        x = numbers(columns[0])
        if x.ndim == 1:
            return (x - self.centers[0]) / self.scales[0]
        scaled: Array = ((x.T - self.centers) / self.scales).T
        return scaled


def learn_scale(x: Argument, center: Argument = (True,), scale: Argument = (True,)) -> Scale:
    return Scale(*zip(*[_origin_and_unit(known_numbers(each), center, scale) for each in columns(x)]))


def _origin_and_unit(values: Numbers, center: Argument, scale: Argument) -> tuple[float, float]:
    origin, unit = number(center, "center"), number(scale, "scale")
    if isinstance(constants(center, "center")[0], bool):
        origin = origin and values.mean
    if isinstance(constants(scale, "scale")[0], bool):
        # A constant column stays constant, and is then reported as aliased.
        unit = (unit and values.deviation(origin)) or 1.0
    return origin, unit


@dataclass(frozen=True)
class Recurrence:
    """Orthonormal polynomials of t = (x - center) / spread: b[k+1] p[k+1] = (t - a[k]) p[k] - b[k] p[k-1]."""

    center: float
    spread: float
    a: tuple[float, ...]
    b: tuple[float, ...]

    def powers(self, x: Array) -> Array:
        """Shape (degree + 1, rows). The first row is ones, as products of several variables need."""
        t = (x - self.center) / self.spread
        basis = np.empty((len(self.b), len(x)))
        basis[0] = 1 / self.b[0]
        for k, a in enumerate(self.a):
            basis[k + 1] = ((t - a) * basis[k] - (self.b[k] * basis[k - 1] if k else 0.0)) / self.b[k + 1]
        basis[0] = 1.0
        return basis


def _learn_recurrence(values: Numbers, degree: int) -> Recurrence:
    """Stieltjes' procedure (Gautschi, 2004, section 2.2.3), in a pass for each degree."""
    if (distinct := values.count_distinct(degree + 1)) <= degree:
        raise FormulaError(f"the degree must be less than the number of distinct values, which is {distinct}")
    center, spread = values.mean, values.reach(values.mean)
    # The mean of t is zero but for rounding, which matters where the column lies far from zero.
    a = [float(values.reduce(lambda x: ((x - center) / spread).sum())) / values.count]
    b = [math.sqrt(values.count)]
    for _ in range(degree):
        square, moment = values.reduce(partial(_last_moments, Recurrence(center, spread, tuple(a), (*b, 1.0))))
        a.append(moment / square)
        b.append(math.sqrt(square))
    return Recurrence(center, spread, tuple(a[:-1]), tuple(b))


def _last_moments(unscaled: Recurrence, x: Array) -> tuple[float, float]:
    square = moment = 0.0
    for start in range(0, len(x), _RUN):
        run = x[start : start + _RUN]
        squares = np.square(unscaled.powers(run)[-1])
        square = square + float(squares.sum())
        moment = moment + float(squares @ ((run - unscaled.center) / unscaled.spread))
    return square, moment


@dataclass(frozen=True)
class Polynomial:
    exponents: tuple[tuple[int, ...], ...]  # per model column, the degree in each variable
    recurrences: tuple[Recurrence, ...]  # none for raw powers

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(".".join(map(str, exponents)) for exponents in self.exponents)

    def __call__(self, *columns: Column) -> Column:
        result = np.ones((len(self.exponents), 1))
        variables = [x for column in columns for x in np.atleast_2d(numbers(column))]
        for at, (x, degrees) in enumerate(zip(variables, zip(*self.exponents))):
            if self.recurrences:
                result = result * self.recurrences[at].powers(x)[list(degrees)]
            else:
                result = result * np.array([x**degree for degree in degrees])
        return result


def learn_poly(
    x: Argument, *more: Argument, degree: Argument = (1.0,), raw: Argument = (False,), simple: Argument = (False,)
) -> Polynomial:
    flag(simple, "simple")  # In R it only leaves out attributes.
    if len(more) == 1 and isinstance(more[0], tuple):
        degree, more = more[0], ()
    if any(isinstance(each, tuple) for each in more):
        raise FormulaError("name the degree and the options, as in poly(a, b, degree = 2, raw = TRUE)")
    top = whole(degree, "degree", 1, MAX_DEGREE)
    variables = [each for argument in (x, *more) for each in columns(argument)]
    if math.comb(top + len(variables), top) > _MAX_MONOMIALS:
        raise FormulaError(f"this makes more than the limit of {_MAX_MONOMIALS:,} columns")
    picks = itertools.combinations_with_replacement(range(len(variables) + 1), top)
    monomials = [tuple(pick.count(at) for at in range(len(variables))) for pick in picks]
    exponents = tuple(sorted(filter(any, monomials), key=lambda monomial: monomial[::-1]))
    if flag(raw, "raw"):
        return Polynomial(exponents, ())
    return Polynomial(
        exponents, tuple(_learn_recurrence(Numbers.of(variables, at), top) for at in range(len(variables)))
    )


@lru_cache(maxsize=32)
def polynomial_contrasts(n_levels: int) -> Array:
    """R's `contr.poly`, of shape (levels - 1, levels). At full degree only repeated orthogonalisation is stable."""
    scores = np.arange(n_levels) - (n_levels - 1) / 2
    basis = np.full((n_levels, n_levels), n_levels**-0.5)
    for degree in range(1, n_levels):
        following = scores * basis[degree - 1]
        for _ in range(2):
            following -= (basis[:degree] @ following) @ basis[:degree]
        basis[degree] = following / np.linalg.norm(following)
    basis.flags.writeable = False
    return basis[1:]


def polynomial_contrast_names(n_levels: int) -> list[str]:
    return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, n_levels))][: n_levels - 1]
