"""How well a network's outputs match its targets."""

import math

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.solvers.neural.network import Network


def deviances(network: Network, scores: Array, means: Array, observed: Array, weights: Array) -> dict[str, float]:
    """The first three arrays are (rows, outputs)."""
    total = float(weights.sum())
    shares = weights / total
    average = shares @ observed
    if network.loss == "squared":
        unit = np.abs(observed - average).max(axis=0)
        left, null = (shares @ np.square((observed - each) / unit) for each in (means, average))
        sums = {"deviance": float(left @ unit**2) * total, "null_deviance": float(null @ unit**2) * total}
        return {"r_squared": 1 - float((left / null).mean())} | sums
    if network.output == "sigmoid":
        scores, observed = np.stack([0 * scores, scores], axis=2), np.stack([1 - observed, observed], axis=2)
        average = np.stack([1 - average, average], axis=1)
    best = special.xlogy(observed, observed)
    deviance, null = (
        2 * total * float(np.tensordot(shares, best - each, 1).sum())
        for each in (observed * special.log_softmax(scores, axis=-1), special.xlogy(observed, average))
    )
    return {
        "deviance": deviance,
        "null_deviance": null,
        "deviance_explained": 1 - deviance / null if null else math.nan,
    }
