"""The upper tail of a weighted sum of chi-squared variables."""

import math

import numpy as np

from moindre.core.arrays import Array

_SPACING = 0.04
_NODES = _SPACING * (np.arange(700) + 0.5)
_CONTOUR = 1j * np.sinh(_NODES) + 0.4 * (np.cosh(_NODES) - 1)
_TANGENT = 1j * np.cosh(_NODES) + 0.4 * np.sinh(_NODES)
_CANDIDATES = 0.5 / (1 + np.exp(np.linspace(-14, 14, 561)))  # for the saddlepoint


def _log(values: Array) -> Array:
    """NumPy's complex logarithm is several times slower than its two real parts."""
    if values.dtype.kind != "c":
        return np.log(values)
    return np.log(np.abs(values)) + 1j * np.arctan2(values.imag, values.real)  # type: ignore[no-any-return]


def weighted_tail(statistic: float, weights: Array, df_scale: float = math.inf) -> float:
    """P(sum(weights * chi2(1)) > statistic * chi2(df_scale) / df_scale).

    It inverts the moment generating function along a contour through the saddlepoint (Rice, 1980), which keeps the
    relative accuracy far into the tail. The contour bends toward where the integrand decays.
    """
    if not 0 < statistic < math.inf:
        return math.nan if math.isnan(statistic) else float(statistic <= 0)
    statistic, weights = statistic / weights.max(), weights / weights.max()
    # Most of a smooth's weights are equal, and the logarithms are nearly all of the work.
    distinct, counts = np.unique(weights, return_counts=True)

    def log_integrand(t: Array) -> Array:
        scale = statistic * t if df_scale == math.inf else df_scale / 2 * _log(1 + 2 * statistic / df_scale * t)
        return -0.5 * (counts @ _log(1 - 2 * distinct[:, None] * t)) - scale - _log(t)

    saddle = _CANDIDATES[log_integrand(_CANDIDATES).argmin()]
    width = 1 / math.sqrt(2 * np.square(weights / (1 - 2 * saddle * weights)).sum() + saddle**-2)
    contour = saddle + width * _CONTOUR
    tangent = width * _TANGENT
    return float(np.clip((np.exp(log_integrand(contour)) * tangent).imag.sum() * _SPACING / math.pi, 0.0, 1.0))
