"""Seeded elastic-net problems on awkward data, with their objective computed from the raw columns."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

import moindre as md

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")
N_CLASSES = 3
# Storage, rows and columns, on both sides of each size at which the solver changes its route.
SHAPES = {
    "few rows": ("array", 40, 8),
    "small": ("array", 300, 20),
    "small, with factors": ("formula", 400, 8),
    "classes in the kernel": ("array", 440, 12),
    "classes past the kernel": ("array", 450, 12),
    "last in the kernel": ("array", 4_000, 10),
    "past the kernel": ("formula", 4_400, 10),
    "one chunk": ("array", 30_000, 6),
    "several chunks": ("formula", 36_000, 5),
    "last tall": ("array", 100, 300),
    "first wide": ("array", 100, 301),
    "wide": ("array", 60, 1_200),
    "wide, past the kernel": ("array", 180, 3_400),
    "small and sparse": ("sparse", 200, 150),
    "sparse": ("sparse", 1_500, 450),
    "sparse, by columns": ("sparse", 2_500, 2_000),
}
# Each lambda as a share of the first that keeps no variable. "beyond" asks a short path for a lambda below its end.
REQUESTS = {"grid": (), "lone": (1e-3,), "tiny": (1e-5,), "gappy": (0.9, 0.5, 3e-3, 2e-3), "beyond": (2e-3,)}


class Case(NamedTuple):
    seed: int
    shape: str
    family: str
    request: str
    given: tuple[Any, Any]  # the first two arguments of glmnet
    options: dict[str, Any]  # with an entry per row given, where they have one
    complete: Any  # a mask of the rows given
    x: Any  # the model's columns on the complete rows
    y: Any

    def per_row(self, name, default):
        return self.options[name][self.complete] if name in self.options else np.full(len(self.y), default)


def _column(rng, n_rows):
    position, noise = np.arange(n_rows), rng.standard_normal(n_rows)
    kinds = [
        lambda: noise,
        lambda: np.exp(rng.uniform(1, 2.5) * noise),
        lambda: np.sort(noise),
        lambda: position // int(np.sqrt(n_rows)),
        lambda: position % rng.choice([2, 7, 12, 24]),
        lambda: (position >= n_rows - rng.integers(2, 6)) * 1.0,
        lambda: rng.poisson(0.2, n_rows),
        lambda: 1e4 + noise,
    ]
    return kinds[rng.integers(len(kinds))]() * 10 ** rng.uniform(-2, 2)


def _word_counts(rng, n_rows, width):
    """A few words are everywhere, and most are in two or three rows."""
    counts = np.maximum(n_rows // 3 // np.arange(1, width + 1) ** 0.8, 2).astype(int)
    rows = np.concatenate([rng.choice(n_rows, count, replace=False) for count in counts])
    values = rng.geometric(0.6, len(rows)) * 1.0
    return sparse.csc_array((values, (rows, np.repeat(np.arange(width), counts))), shape=(n_rows, width))


def _response(rng, leading, family):
    ranks = pd.DataFrame(leading).rank().to_numpy()
    signal = (ranks - ranks.mean(axis=0)) @ rng.standard_normal(leading.shape[1])
    eta, n_rows = rng.choice([0.5, 1.5, 3]) * signal / (signal.std() or 1.0), len(leading)
    if family == "gaussian":
        return eta + rng.lognormal(0, rng.uniform(0.3, 2), n_rows)
    if family == "poisson":
        return rng.poisson(np.exp(np.minimum(rng.uniform(-1, 3) + eta, 12)) * rng.gamma(2, 0.5, n_rows))
    scores = np.outer(eta, np.arange(N_CLASSES)) - rng.choice([0, 2]) * np.arange(N_CLASSES)
    n_classes = 2 if family == "binomial" else N_CLASSES
    y = (scores + rng.gumbel(size=scores.shape))[:, :n_classes].argmax(axis=1)
    y[-3 * n_classes :] = np.arange(3 * n_classes) % n_classes
    return y


def _options(rng, n_rows, width, family):
    factors = rng.uniform(0.3, 2, width)
    factors[[0, -1]] = rng.choice([0, 1]), rng.choice([1, np.inf])
    choices = {
        "standardize": False,
        "intercept": False,
        "weights": rng.lognormal(0, 1, n_rows),
        "offset": rng.normal(0, 0.5, (n_rows, N_CLASSES) if family == "multinomial" else n_rows),
        "penalty_factor": factors,
        "lower_limits": 0.0,
    }
    chances = {"intercept": 0.07, "lower_limits": 0.07}
    chosen = {name: value for name, value in choices.items() if rng.random() < chances.get(name, 0.25)}
    return chosen | {"alpha": float(rng.choice([1, 1, 1, 0.5, 0.1, 0]))}


def case(seed):
    """Consecutive seeds go through every family, then every shape, then every request."""
    rng = np.random.default_rng(seed)
    family, shape = FAMILIES[seed % 4], list(SHAPES)[seed // 4 % len(SHAPES)]
    request = list(REQUESTS)[(seed // 4 // len(SHAPES) + seed) % len(REQUESTS)]
    storage, n_rows, width = SHAPES[shape]
    if storage == "sparse":
        x = _word_counts(rng, n_rows, width)
    else:
        x = np.column_stack([_column(rng, n_rows) for _ in range(width)])
    y = _response(rng, x[:, :5].toarray() if storage == "sparse" else x[:, :5], family)
    complete, given = np.ones(n_rows, dtype=bool), (x, y)
    if storage == "formula":
        gap = rng.integers(n_rows // 2)
        complete[gap : gap + n_rows // 12] = False
        labels = pd.Series(np.minimum(rng.zipf(1.7, n_rows), 60)).map("{:02}".format)
        data = pd.DataFrame(x).add_prefix("x").assign(g=labels.where(complete), y=y)
        given = "y ~ .", data
        x = np.column_stack([x[complete], pd.get_dummies(labels[complete], drop_first=True)])
    options = _options(rng, n_rows, x.shape[1], family)
    return Case(seed, shape, family, request, given, options, complete, x, y[complete])


def solved(case, **options):
    """The lambdas asked for, and the coefficients as (lambdas, 1 + columns, outputs)."""
    options |= case.options
    if case.request == "grid":
        fit = md.glmnet(*case.given, case.family, nlambda=30, **options)
        lambdas = fit.lambdas
    else:
        fit = md.glmnet(*case.given, case.family, nlambda=2, lambda_min_ratio=0.5, **options)
        lambdas = float(f"{fit.lambdas[0]:.2g}") * np.array(REQUESTS[case.request])
        if case.request != "beyond":
            fit = md.glmnet(*case.given, case.family, lambda_=lambdas, **options)
    coefs = fit.coef_at(lambdas).to_numpy().T
    return lambdas, coefs.reshape(len(lambdas), -1, case.x.shape[1] + 1).transpose(0, 2, 1)


def _half_deviances(family, y, eta):
    if family == "gaussian":
        return np.square(y - eta[:, 0]) / 2
    if family == "poisson":
        return special.xlogy(y, y) - y * eta[:, 0] - y + np.exp(eta[:, 0])
    if family == "binomial":
        return np.logaddexp(0, eta[:, 0] * (1 - 2 * y))
    return special.logsumexp(eta, axis=1) - eta[np.arange(len(y)), y]


def objectives(case, lambdas, coefs):
    """The manual's objective at each lambda."""
    x, options = case.x.toarray() if sparse.issparse(case.x) else case.x, case.options
    weights, offset = case.per_row("weights", 1.0), case.per_row("offset", 0.0).reshape(len(x), -1)
    shares, alpha, spread = weights / weights.sum(), options["alpha"], 1.0
    units = np.sqrt(shares @ np.square(x - shares @ x)) if options.get("standardize", True) else np.ones(x.shape[1])
    factors = np.nan_to_num(options.get("penalty_factor", np.ones(x.shape[1])), posinf=1.0)
    if case.family == "gaussian":
        target = case.y - offset[:, 0]
        spread = np.sqrt(shares @ np.square(target - options.get("intercept", True) * (shares @ target)))
    values = []
    for lam, coef in zip(lambdas, coefs):
        sizes = np.abs(coef[1:]) * units[:, None]
        penalty = factors / factors.mean() @ (alpha * sizes + (1 - alpha) * sizes**2 / (2 * spread)).sum(axis=1)
        values.append(shares @ _half_deviances(case.family, case.y, coef[0] + x @ coef[1:] + offset) + lam * penalty)
    return np.array(values)
