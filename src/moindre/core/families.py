"""Exponential families: variance, deviance, likelihood and working response (McCullagh and Nelder, 1989).

Methods take one entry per row. `weights` is None where every row counts once.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_choice
from moindre.core.links import LINKS, Link


class Working(NamedTuple):
    """What one round of reweighting needs. The Newton step regresses `pearson` on `root_weights` * X."""

    unit_deviance: Array  # weighted; NaN where the mean is impossible
    root_weights: Array  # signed as d mu / d eta
    pearson: Array


def weighted_sum(values: Array, weights: Array | None) -> float:
    return float(values.sum() if weights is None else values @ weights)


def _y_log_ratio(y: Array, mu: Array) -> Array:
    """y log(y / mu), and zero where y is."""
    terms: Array = y * np.log(np.maximum(y, 1e-200) / mu)
    return terms


@dataclass(frozen=True)
class Family:
    """The Gaussian family, and the base of the others."""

    link: Link
    quasi: bool = False

    base_name: ClassVar[str] = "gaussian"
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse", "sqrt")  # the first is the default
    concave_links: ClassVar[tuple[str, ...]] = ()  # besides the canonical one
    domain: ClassVar[str] = "any number"
    discrete: ClassVar[bool] = False
    positive_mean: ClassVar[bool] = False
    variance_power: ClassVar[int] = 0

    @property
    def name(self) -> str:
        return "quasi" * self.quasi + self.base_name

    @property
    def estimates_dispersion(self) -> bool:
        return self.quasi or not self.discrete

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        return self.link.name == self.links[0]

    @property
    def is_concave(self) -> bool:
        """Whether the log-likelihood is concave in the coefficients, and so has no maximum but the highest."""
        return self.is_canonical or self.link.name in self.concave_links

    @property
    def predictor_edges(self) -> tuple[float, ...]:
        """The finite ends of the linear predictor's range."""
        return (0.0,) if self.link.needs_positive or (self.positive_mean and self.link.name != "log") else ()

    @property
    def is_bounded(self) -> bool:
        """Whether finite coefficients can put a mean on the edge of its range, and the maximum may lie there."""
        return self.discrete and bool(self.predictor_edges)

    def allows(self, y: Any) -> Any:
        return np.isfinite(y)

    def at_boundary(self, y: Array) -> Array:
        """The rows whose likelihood keeps rising as eta runs to infinity."""
        return np.zeros(len(y), dtype=bool)

    def starting_mean(self, y: Array, weights: Array | None) -> Array:
        return y

    def deviation(self, mu: Array) -> Array:
        """The square root of the variance function."""
        return np.ones_like(mu)

    def variance_growth(self, mu: Array) -> Array:
        """The derivative of the logarithm of the variance function."""
        return self.variance_power / mu if self.variance_power else np.zeros_like(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        squares: Array = np.square(y - mu)
        return squares

    def log_likelihood(
        self, y: Array, mu: Array, weights: Array | None, trials: Array | None, dispersion: float
    ) -> float:
        weights = np.ones(len(y)) if weights is None else weights
        terms = np.log(2 * np.pi * dispersion / weights) + weights * np.square(y - mu) / dispersion
        return -0.5 * float(terms[weights > 0].sum())

    def working(self, y: Array, weights: Array | None, eta: Array) -> Working:
        unit, root, pearson = self._unweighted(y, eta)
        if self.link.needs_positive:
            unit[eta <= 0] = np.nan
        if weights is None:
            return Working(unit, root, pearson)
        root_prior = np.sqrt(weights)
        working = Working(unit * weights, root * root_prior, pearson * root_prior)
        if not weights.all():
            for values in working:
                values[weights == 0] = 0.0
        return working

    def information(self, eta: Array, working: Working) -> Array:
        """Each row's observed information: minus the derivative by eta of its score. It may be negative."""
        _, root, pearson = working
        if self.is_canonical:
            return root * root
        growth = self.link.slope_growth(eta) - self._variance_growth_in_predictor(eta)
        return np.where(root == 0, 0.0, root * (root - pearson * growth))

    def _variance_growth_in_predictor(self, eta: Array) -> Array:
        mu, slope = self.link.mean_and_slope(eta)
        return slope * self.variance_growth(mu)

    def _unweighted(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, slope = self.link.mean_and_slope(eta)
        unit, deviation = self.unit_deviance(y, mu), self.deviation(mu)
        if self.positive_mean and self.link.name != "log":
            unit[mu <= 0] = np.nan
        return unit, slope / deviation, (y - mu) / deviation


class Binomial(Family):
    base_name = "binomial"
    links = ("logit", "probit", "cauchit", "cloglog", "log", "identity")
    concave_links = ("probit", "cloglog", "log", "identity")
    domain = "0 or 1, two labels, a proportion with weights, or cbind(successes, failures)"
    discrete = True

    @property
    def predictor_edges(self) -> tuple[float, ...]:
        return {"identity": (0.0, 1.0), "log": (0.0,)}.get(self.link.name, ())

    def allows(self, y: Any) -> Any:
        return (y >= 0) & (y <= 1)

    def at_boundary(self, y: Array) -> Array:
        boundary: Array = (y == 0) & (self.link.name != "identity") | (y == 1) & (self.link.tails is not None)
        return boundary

    def starting_mean(self, y: Array, weights: Array | None) -> Array:
        start: Array = (y + 0.5) / 2 if weights is None else (weights * y + 0.5) / (weights + 1)
        return start

    def deviation(self, mu: Array) -> Array:
        deviation: Array = np.sqrt(mu * (1 - mu))
        return deviation

    def variance_growth(self, mu: Array) -> Array:
        return (1 - 2 * mu) / np.maximum(mu * (1 - mu), 1e-300)  # type: ignore[no-any-return]

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu))  # type: ignore[no-any-return]

    def log_likelihood(
        self, y: Array, mu: Array, weights: Array | None, trials: Array | None, dispersion: float
    ) -> float:
        # As in R, weights stand for the trials unless the response gave them, and counts are rounded.
        weights = np.ones(len(y)) if weights is None else weights
        trials = weights if trials is None else trials
        size, successes = np.rint(trials), np.rint(trials * y)
        failures = size - successes
        terms = special.gammaln(size + 1) - special.gammaln(successes + 1) - special.gammaln(failures + 1)
        terms += special.xlogy(successes, mu) + special.xlog1py(failures, -mu)
        return float((terms * weights / trials)[weights > 0].sum())

    def _tails(self, eta: Array) -> tuple[Array, Array, Array]:
        if self.link.tails is not None:
            return self.link.tails(eta)
        mu, slope = self.link.mean_and_slope(eta)
        return mu, 1 - mu, slope

    def _variance_growth_in_predictor(self, eta: Array) -> Array:
        mu, rest, slope = self._tails(eta)
        return slope / mu - slope / rest

    def _unweighted(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, rest, slope = self._tails(eta)
        deviation = np.sqrt(mu * rest)
        failures = 1.0 - y
        pearson = (y * rest - failures * mu) / deviation
        if y @ failures == 0:
            # With outcomes of 0 and 1 alone, the chance of what happened is 1 / (1 + pearson ** 2).
            unit = 2 * np.log1p(pearson * pearson)
        else:
            unit = 2 * (_y_log_ratio(y, mu) + _y_log_ratio(failures, rest))
        return unit, slope / deviation, pearson


class Poisson(Family):
    base_name = "poisson"
    links = ("log", "identity", "sqrt")
    concave_links = ("identity", "sqrt")
    domain = "zero or more"
    discrete = positive_mean = True
    variance_power = 1

    def allows(self, y: Any) -> Any:
        return y >= 0

    def at_boundary(self, y: Array) -> Array:
        boundary: Array = (y == 0) & (self.link.name == "log")
        return boundary

    def starting_mean(self, y: Array, weights: Array | None) -> Array:
        return y + 0.1

    def deviation(self, mu: Array) -> Array:
        return np.sqrt(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (_y_log_ratio(y, mu) - (y - mu))  # type: ignore[no-any-return]

    def log_likelihood(
        self, y: Array, mu: Array, weights: Array | None, trials: Array | None, dispersion: float
    ) -> float:
        return _sum_of_weighted(y * np.log(mu) - mu - special.gammaln(y + 1), weights)


class Gamma(Family):
    base_name = "gamma"
    links = ("inverse", "identity", "log", "sqrt")
    concave_links = ("log",)
    domain = "above zero"
    variance_power = 2
    positive_mean = True

    def allows(self, y: Any) -> Any:
        return y > 0

    def deviation(self, mu: Array) -> Array:
        return mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * ((y - mu) / mu - np.log(y / mu))  # type: ignore[no-any-return]

    def log_likelihood(
        self, y: Array, mu: Array, weights: Array | None, trials: Array | None, dispersion: float
    ) -> float:
        shape = 1 / dispersion
        scaled = shape * y / mu
        return _sum_of_weighted(shape * np.log(scaled) - scaled - np.log(y) - math.lgamma(shape), weights)


class InverseGaussian(Family):
    base_name = "inverse_gaussian"
    links = ("1/mu^2", "inverse", "identity", "log")
    concave_links = ("inverse",)
    domain = "above zero"
    variance_power = 3
    positive_mean = True

    def allows(self, y: Any) -> Any:
        return y > 0

    def deviation(self, mu: Array) -> Array:
        return mu * np.sqrt(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return np.square((y - mu) / mu) / y  # type: ignore[no-any-return]

    def log_likelihood(
        self, y: Array, mu: Array, weights: Array | None, trials: Array | None, dispersion: float
    ) -> float:
        terms = np.log(2 * np.pi * dispersion) + 3 * np.log(y) + self.unit_deviance(y, mu) / dispersion
        return -0.5 * _sum_of_weighted(terms, weights)


def _sum_of_weighted(terms: Array, weights: Array | None) -> float:
    """A row of no weight may have an impossible mean, and so a term that is not a number."""
    return weighted_sum(terms if weights is None else np.where(weights > 0, terms, 0.0), weights)


FAMILIES: dict[str, type[Family]] = {
    "gaussian": Family,
    "binomial": Binomial,
    "poisson": Poisson,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
    "quasibinomial": Binomial,
    "quasipoisson": Poisson,
}
GAUSSIAN = Family(LINKS["identity"])
_R_SPELLINGS = {"Gamma": "gamma", "inverse.gaussian": "inverse_gaussian"}


def family_named(name: str, link: str | None = None) -> Family:
    name = _R_SPELLINGS.get(name, name) if isinstance(name, str) else name
    if name == "multinomial":
        raise OptionError("The multinomial family is for glmnet, or on the command line --model lasso or ridge.")
    check_choice("family", name, FAMILIES)
    kind = FAMILIES[name]
    link = kind.links[0] if link is None else link
    check_choice(f"The link of a {name} model", link, kind.links)
    return kind(LINKS[link], name.startswith("quasi"))
