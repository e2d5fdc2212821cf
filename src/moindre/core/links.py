"""Link functions. Probabilities keep both tails accurate, so that nothing is clamped at machine precision."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from moindre.core.arrays import Array

# Tails stop at about exp(-300), so that the product of two of them is still a normal number.
_LOG_TAIL, _PROBIT_TAIL = 300.0, 24.0
_RUN = 15_000
_ROOT_TWO_PI = float(np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class Link:
    name: str
    of_mean: Callable[[Array], Array]
    mean_and_slope: Callable[[Array], tuple[Array, Array]]  # eta -> mu, d mu / d eta
    slope_growth: Callable[[Array], Array]  # eta -> the derivative of log |d mu / d eta|
    tails: Callable[[Array], tuple[Array, Array, Array]] | None = None  # eta -> mu, 1 - mu, d mu / d eta
    needs_positive: bool = False  # eta must be above zero

    def mean(self, eta: Array) -> Array:
        if self.tails is None or eta.ndim != 1 or len(eta) <= 2 * _RUN:
            return self.mean_and_slope(eta)[0]
        # The tails make several arrays, which in short runs stay in the cache.
        return np.concatenate([self.tails(eta[at : at + _RUN])[0] for at in range(0, len(eta), _RUN)])

    def mean_limits(self, eta: Array, margin: Array) -> tuple[Array, Array]:
        """The least and greatest mean within `margin` of `eta`."""
        low, high = eta - margin, eta + margin
        if self.needs_positive or self.name == "inverse":
            # Past zero there is no mean, so the interval stops there.
            low, high = np.where(eta > 0, np.maximum(low, 0.0), low), np.where(eta < 0, np.minimum(high, -0.0), high)
        first, second = self.mean(low), self.mean(high)
        return np.minimum(first, second), np.maximum(first, second)

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _clip(eta: Array, low: float, high: float) -> Array:
    clipped: Array = np.minimum(np.maximum(eta, low), high)
    return clipped


def _logit_tails(eta: Array) -> tuple[Array, Array, Array]:
    odds = np.exp(_clip(eta, -_LOG_TAIL, _LOG_TAIL))
    total = odds + 1.0
    mu, rest = odds / total, np.reciprocal(total)
    return mu, rest, mu * rest


def _probit_tails(eta: Array) -> tuple[Array, Array, Array]:
    eta = _clip(eta, -_PROBIT_TAIL, _PROBIT_TAIL)
    far = special.ndtr(-np.abs(eta))
    return *_both_tails(eta, far), np.exp(-0.5 * eta * eta) / _ROOT_TWO_PI


def _cauchit_tails(eta: Array) -> tuple[Array, Array, Array]:
    eta = _clip(eta, -1e60, 1e60)
    far = np.arctan2(1.0, np.abs(eta)) / np.pi
    return *_both_tails(eta, far), 1 / (np.pi * (1 + eta * eta))


def _both_tails(eta: Array, far: Array) -> tuple[Array, Array]:
    """For a symmetric distribution, from the smaller of the two."""
    near, below = 1 - far, eta < 0
    return np.where(below, far, near), np.where(below, near, far)


def _hazard(eta: Array) -> Array:
    hazard: Array = np.exp(_clip(eta, -_LOG_TAIL, np.log(_LOG_TAIL)))
    return hazard


def _cloglog_tails(eta: Array) -> tuple[Array, Array, Array]:
    hazard = _hazard(eta)
    survival = np.exp(-hazard)
    return -np.expm1(-hazard), survival, hazard * survival


def _probability_link(
    name: str,
    of_mean: Callable[[Array], Array],
    slope_growth: Callable[[Array], Array],
    tails: Callable[[Array], tuple[Array, Array, Array]],
) -> Link:
    return Link(name, of_mean, lambda eta: tails(eta)[::2], slope_growth, tails)


def _exp_and_slope(eta: Array) -> tuple[Array, Array]:
    mu = np.exp(np.maximum(eta, -700.0))
    return mu, mu


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda mu: mu, lambda eta: (eta, np.ones_like(eta)), np.zeros_like),
        Link("log", np.log, _exp_and_slope, np.ones_like),
        Link("inverse", lambda mu: 1 / mu, lambda eta: (1 / eta, -1 / (eta * eta)), lambda eta: -2 / eta),
        Link("sqrt", np.sqrt, lambda eta: (eta * eta, 2 * eta), lambda eta: 1 / eta, needs_positive=True),
        Link(
            "1/mu^2",
            lambda mu: 1 / (mu * mu),
            lambda eta: (eta**-0.5, -0.5 * eta**-1.5),
            lambda eta: -1.5 / eta,
            needs_positive=True,
        ),
        _probability_link("logit", lambda mu: np.log(mu / (1 - mu)), lambda eta: -np.tanh(eta / 2), _logit_tails),
        _probability_link("probit", special.ndtri, lambda eta: -_clip(eta, -_PROBIT_TAIL, _PROBIT_TAIL), _probit_tails),
        _probability_link(
            "cauchit", lambda mu: np.tan(np.pi * (mu - 0.5)), lambda eta: -2 * eta / (1 + eta * eta), _cauchit_tails
        ),
        _probability_link("cloglog", lambda mu: np.log(-np.log1p(-mu)), lambda eta: 1 - _hazard(eta), _cloglog_tails),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]
