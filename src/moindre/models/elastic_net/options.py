"""The options that `glmnet` and `cv_glmnet` share, checked once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_between, check_choice, check_count, check_flag, suggestion
from moindre.data.frames import is_row

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")
MAX_LAMBDAS = 10_000


class PerColumn(NamedTuple):
    """An entry per predictor."""

    factors: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Options:
    family: str
    alpha: float
    lambdas: Array | None
    nlambda: int
    lambda_min_ratio: float | None
    standardize: bool
    intercept: bool
    thresh: float

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        if np.ndim(self.alpha):
            raise OptionError("alpha must be one number. To compare several, fit each with the same foldid.")
        if self.alpha not in (0, 1):
            check_between("alpha", self.alpha, 0, 1)
        check_count("nlambda", self.nlambda)
        if max(self.nlambda, 0 if self.lambdas is None else len(self.lambdas)) > MAX_LAMBDAS:
            raise OptionError(f"A path is limited to {MAX_LAMBDAS:,} lambdas.")
        if self.lambda_min_ratio is not None:
            check_between("lambda_min_ratio", self.lambda_min_ratio, 0, 1)
        check_between("thresh", self.thresh, 0, 1)
        check_flag("standardize", self.standardize)
        check_flag("intercept", self.intercept)


def _numbers(name: str, values: Any) -> Array:
    array = np.atleast_1d(values)
    if array.ndim != 1 or array.dtype.kind not in "fiub" or not len(array) or np.isnan(array).any():
        raise OptionError(f"{name} must be a number, or a list of numbers; it is {str(values)[:60]!r}.")
    return array.astype(np.float64)


def checked_lambdas(name: str, values: Any) -> Array:
    lambdas = _numbers(name, values)
    if not ((lambdas >= 0) & (lambdas < math.inf)).all():
        raise OptionError(f"{name} must be finite, and zero or more.")
    return lambdas


def decreasing(lambdas: Any) -> Array | None:
    return None if lambdas is None else -np.sort(-checked_lambdas("lambda_", lambdas))


def _spread(name: str, given: Any, default: float, names: Sequence[str]) -> Array:
    """From one number for all, one per predictor, or a mapping from some predictors' names."""
    if given is None:
        return np.full(len(names), default)
    if isinstance(given, Mapping) or is_row(given):
        named = {str(key): value for key, value in given.items()}
        for unknown in named.keys() - names:
            raise OptionError(f"{name} names {unknown!r}, which is no predictor.{suggestion(str(unknown), names)}")
        given = [named.get(each, default) for each in names]
    values = _numbers(name, given)
    if len(values) not in (1, len(names)):
        raise OptionError(f"{name} has {len(values):,} values, but there are {len(names):,} predictor columns.")
    return np.broadcast_to(values, len(names))


def per_column(names: Sequence[str], factors: Any, lower: Any, upper: Any) -> PerColumn:
    """As in glmnet, the factors are scaled to a mean of one, and an infinite one leaves its column out."""
    factors = _spread("penalty_factor", factors, 1.0, names)
    lower, upper = _spread("lower_limits", lower, -math.inf, names), _spread("upper_limits", upper, math.inf, names)
    if (factors < 0).any() or not factors.any():
        raise OptionError("penalty_factor must be zero or more, and not zero for every column.")
    if (lower > 0).any() or (upper < 0).any():
        raise OptionError("lower_limits must be zero or less, and upper_limits zero or more: a path starts from zero.")
    if (np.isinf(factors) | (lower == upper)).all():
        raise OptionError("Every column is left out, by an infinite penalty_factor or by limits of zero.")
    return PerColumn(factors / np.where(np.isinf(factors), 1.0, factors).mean(), lower, upper)
