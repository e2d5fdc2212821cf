"""Seeded problems for `glm` and `gam` whose data are skewed, sorted, gridded, periodic, gappy and full of rare levels.

`benchmarks.agreement` has R solve them, and records its answers to the first few for the tests.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import moindre as md
from moindre.core.families import FAMILIES, family_named

PAIRS = [(name, link) for name, family in FAMILIES.items() for link in family.links]
SHAPES = ("uniform", "skewed", "very skewed", "grid", "periodic", "clumps")
SMALL_SIZES = (25, 60, 89, 91, 150, 400, 800)
# On both sides of where thin-plate knots are thinned, rows are split into chunks, and a sample gives the start.
LARGE_SIZES = {"gam": (1_990, 2_010, 4_990, 5_010, 29_000, 31_000), "glm": (29_000, 31_000, 47_000, 49_000, 90_000)}
TERMS = {
    "glm": ("a", "g", "a + g", "a + b + g", "a * b", "a + b + rare", "a * g", "poly(b, 2) + a", "a + g - 1"),
    "gam": (
        "s(a)",
        "s(a, k = 4) + s(b)",
        's(a, bs = "cr", k = 4) + s(b)',
        's(a, bs = "cr") + s(b, bs = "cr") + g',
        's(a, bs = "ps") + b',
        "te(a, b, k = 4)",
        "s(a, b, k = 15)",
        's(a, k = 5) + s(rare, bs = "re")',
        "s(b, by = g, k = 5) + g + a",
        's(b, bs = "cc", k = 6) + s(a, k = 5) + rare',
        "ti(a) + ti(b) + ti(a, b, k = 3)",
    ),
}


class Problem(NamedTuple):
    model: str
    formula: str
    data: pd.DataFrame
    family: str
    link: str
    method: str

    def fit(self, sp=None):
        options = {"method": self.method, "sp": sp} if self.model == "gam" else {}
        with warnings.catch_warnings(action="ignore", category=md.FitWarning):
            return getattr(md, self.model)(self.formula, self.data, self.family, self.link, weights="w", **options)


def _column(rng, shape, n_rows, is_outer):
    row = np.arange(n_rows)
    side = max(int(n_rows**0.5), 13)
    match shape:
        case "uniform":
            return rng.uniform(size=n_rows)
        case "skewed":
            return rng.lognormal(0, 1, n_rows)
        case "very skewed":
            return rng.lognormal(0, 2.2, n_rows)
        case "grid":
            return (row // max(n_rows // side, 1) if is_outer else row % side) / side
        case "periodic":
            return row % 12 + 1.0
    return rng.choice([0, 1, 10], n_rows, p=[0.6, 0.3, 0.1]) + rng.normal(0, 0.1, n_rows)


def _response(rng, family, signal, trials):
    """The signal acts on a scale that suits the family, whatever the link that will be fitted."""
    if family.base_name == "binomial":
        return rng.binomial(trials, special.expit(signal + rng.choice([0, -1.5]))) / trials
    mean = np.exp(signal * rng.choice([0.3, 1.0]) + rng.choice([0, 1, 5]))
    if family.base_name == "poisson":
        return rng.poisson(mean * rng.gamma(2, 0.5, len(mean)) ** family.quasi)
    spread = rng.choice([0.2, 0.7, 1.5])
    return mean * rng.lognormal(0, spread, len(mean))


def is_large(seed):
    return seed % 10 == 9


def problem(model, seed):
    # NumPy promises that this generator's streams never change, which recorded answers need.
    rng = np.random.RandomState(seed + 100_000 * (model == "gam"))
    name, link = PAIRS[seed % len(PAIRS)]
    if model == "gam" and seed % 3 == 0:
        name, link = [("gaussian", "identity"), ("binomial", "logit"), ("poisson", "log")][rng.choice([0, 0, 1, 2])]
    family = family_named(name, link)
    n_rows = rng.choice(LARGE_SIZES[model] if is_large(seed) else SMALL_SIZES[model == "gam" :])
    data = pd.DataFrame(
        {
            "a": _column(rng, rng.choice(SHAPES), n_rows, is_outer=True),
            "b": _column(rng, rng.choice(["uniform", "skewed", "grid"]), n_rows, is_outer=False),
            "g": rng.choice(list("pqr"), n_rows, p=[0.5, 0.3, 0.2]),
            "rare": [f"r{code:02}" for code in rng.geometric(0.45, n_rows)],
            "w": rng.randint(1, 6, n_rows) if rng.uniform() < 0.25 else 1,
        }
    )
    a, b = (stats.rankdata(data[column]) / n_rows for column in "ab")
    signal = np.sin(rng.choice([2, 6]) * a) + rng.choice([0, 4]) * (b - 0.5) ** 2 + 0.5 * (data.g == "q").to_numpy()
    data["y"] = _response(rng, family, signal, data.w.to_numpy())
    data["o"] = rng.normal(0, 0.3, n_rows)
    if rng.uniform() < 0.4:
        data = data.sort_values(rng.choice(["a", "y", "rare"]), kind="stable", ignore_index=True)
    if rng.uniform() < 0.3:
        is_gap = rng.uniform(size=n_rows) < 0.15 if n_rows < 400 else np.arange(n_rows) % 400 < 150
        data.loc[is_gap, "y"] = np.nan
    has_offset = link in ("log", "logit") and rng.uniform() < 0.2
    formula = f"y ~ {rng.choice(TERMS[model])}{' + offset(o)' * has_offset}"
    return Problem(model, formula, data, name, link, rng.choice(["GCV.Cp", "GCV.Cp", "REML", "REML", "ML"]))


TOLERANCES = {"glm": 1e-6, "gam": 1e-3}


def excess(case, fit, answer):
    """By what share the deviance of a glm, or the criterion of a gam, is above R's."""
    standard = answer["score"]
    if case.model == "glm":
        return (fit.glance().deviance - standard) / max(standard, 1e-6)
    if case.method == "REML" and fit.tidy().std_error.isna().any():
        # An integral over a coefficient with no finite estimate has no value, so ours is taken at mgcv's parameters.
        standard = case.fit(answer["sp"]).glance().score
    return (fit.glance().score - standard) / abs(standard)
