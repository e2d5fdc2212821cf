"""The upper tail of a weighted sum of chi-squared variables."""

import math

import numpy as np

from moindre.core.arrays import Array

_SPACING = 0.04
_NODES = _SPACING * (np.arange(700) + 0.5)


def weighted_tail(statistic: float, weights: Array, df_scale: float = math.inf) -> float:
    """P(sum(weights * chi2(1)) > statistic * chi2(df_scale) / df_scale).

    It inverts the moment generating function along a contour through the saddlepoint (Rice, 1980), which keeps the
    relative accuracy far into the tail. The contour bends toward where the integrand decays.
    """
    if not 0 < statistic < math.inf:
        return math.nan if math.isnan(statistic) else float(statistic <= 0)
    statistic, weights = statistic / weights.max(), weights / weights.max()

    def log_integrand(t: Array) -> Array:
        scale = statistic * t if df_scale == math.inf else df_scale / 2 * np.log1p(2 * statistic / df_scale * t)
        return -0.5 * np.log(1 - 2 * t[:, None] * weights).sum(axis=1) - scale - np.log(t)  # type: ignore[no-any-return]

    candidates = 0.5 / (1 + np.exp(np.linspace(-14, 14, 561)))
    saddle = candidates[log_integrand(candidates).argmin()]
    width = 1 / math.sqrt(2 * np.square(weights / (1 - 2 * saddle * weights)).sum() + saddle**-2)
    contour = saddle + width * (1j * np.sinh(_NODES) + 0.4 * (np.cosh(_NODES) - 1))
    tangent = width * (1j * np.cosh(_NODES) + 0.4 * np.sinh(_NODES))
    return float(np.clip((np.exp(log_integrand(contour)) * tangent).imag.sum() * _SPACING / math.pi, 0.0, 1.0))
