"""The likelihood's part of REML or ML, minimised over an unknown scale. Each gives that part and the scale."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from moindre.core.arrays import Array


class NormalProfile(NamedTuple):
    """For the Gaussian, inverse Gaussian and quasi families, whose saturated likelihood is linear in log(scale)."""

    df: float
    gamma: float

    def at(self, deviance: float) -> tuple[float, float]:
        scale = max(deviance / self.df, 1e-300)
        return self.df / (2 * self.gamma) * math.log(scale), scale


class GammaProfile(NamedTuple):
    weights: Array  # distinct, and above zero
    counts: Array
    n_free: int  # coefficients that are integrated out under a flat prior
    gamma: float

    def at(self, deviance: float) -> tuple[float, float]:
        scale = max(deviance / self.counts.sum(), 1e-300)
        for _ in range(100):
            shapes = self.weights / scale
            # Each row's share of the degrees of freedom is between one and two, so this settles quickly.
            shares = np.where(shapes > 1e6, 1.0, 2 * shapes * (np.log(shapes) - special.digamma(shapes)))
            previous, scale = scale, max(deviance / (float(self.counts @ shares) - self.gamma * self.n_free), 1e-300)
            if abs(scale - previous) < 1e-9 * scale:
                break
        shapes = self.weights / scale
        exact = shapes * (np.log(shapes) - 1) - special.gammaln(shapes)
        saturated = float(self.counts @ np.where(shapes > 1e6, np.log(shapes / (2 * np.pi)) / 2, exact))
        return (deviance / (2 * scale) - saturated) / self.gamma - self.n_free / 2 * math.log(scale), scale
