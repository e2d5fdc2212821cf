"""gam. The error is the mean squared error on held-out rows."""

from functools import partial

import numpy as np
import pandas as pd

import moindre as md
from benchmarks.harness import Contender, InR, Workload
from benchmarks.simulated import TEST_ROWS, squared_error

_R_ERROR = 'mean((predict(m, test, type = "response") - test$y)^2)'


def _simulate(n_rows, n_columns, family, has_groups):
    """A sum of sines of uniform columns."""
    rng, total = np.random.default_rng(0), n_rows + TEST_ROWS
    frame = pd.DataFrame({f"x{number}": rng.random(total) for number in range(1, n_columns + 1)})
    signal = np.sin(frame.to_numpy() * np.pi * np.linspace(1, 3, n_columns)).sum(axis=1) - 0.8
    if has_groups:
        frame["g"] = pd.Categorical.from_codes(rng.integers(500, size=total), [f"g{code:03}" for code in range(500)])
        signal += rng.normal(0, 0.5, 500)[frame.g.cat.codes]
    frame["y"] = (signal + rng.logistic(size=total) > 0) * 1.0 if family == "binomial" else rng.normal(signal, 0.5)
    return frame[:n_rows].copy(), frame[n_rows:].reset_index(drop=True)


def _mgcv_rust(train, test, family):
    from mgcv_rust import Gam

    x, y = train.drop(columns="y"), train.y.to_numpy()
    return Contender(
        lambda: Gam(family=family).fit(x, y), lambda fit: squared_error(fit.predict(test[x.columns]), test.y)
    )


def workload(n_rows, n_columns, goal, basis="cr", family="gaussian", method="REML", terms=None):
    train, test = _simulate(n_rows, n_columns, family, terms is not None and "re" in terms)
    formula = "y ~ " + (terms or " + ".join(f's(x{number}, bs = "{basis}")' for number in range(1, n_columns + 1)))
    fit = partial(md.gam, formula, train, family, method=method)
    ours = Contender(fit, lambda model: squared_error(model.predict(test), test.y))
    load = "suppressMessages(library(mgcv))"
    # bam's quickest form bins the covariates, which it can do only under REML.
    quickest = "discrete = TRUE" if method == "REML" else f'method = "{method}"'
    peers = {"bam": InR(f"bam({formula}, {family}, train, {quickest})", _R_ERROR, load)}
    if n_rows <= 10_000 and "g" not in train:
        peers["gam"] = InR(f'gam({formula}, {family}, train, method = "{method}")', _R_ERROR, load)
    if (basis, method, terms) == ("cr", "REML", None):
        peers["mgcv-rust"] = partial(_mgcv_rust, train, test, family)
    size = train.memory_usage().sum() * (n_rows >= 100_000)
    return Workload(f"{n_rows:,} x {n_columns}", goal, ours, peers, {"train": train, "test": test}, size)


WORKLOADS = {
    "gam-small": partial(workload, 150, 3, goal=2),
    "gam-mid": partial(workload, 10_000, 4, goal=3),
    "gam-thin-plate": partial(workload, 10_000, 4, goal=4, basis="tp"),
    "gam-large": partial(workload, 1_000_000, 4, goal=20),
    "gam-logit": partial(workload, 100_000, 4, goal=4, family="binomial"),
    "gam-gcv": partial(workload, 10_000, 4, goal=2, basis="tp", method="GCV.Cp"),
    "gam-tensor": partial(workload, 10_000, 2, goal=2, terms="te(x1, x2)"),
    "gam-surface": partial(workload, 10_000, 2, goal=2, terms="s(x1, x2)"),
    "gam-random": partial(workload, 10_000, 1, goal=2, terms='s(x1, bs = "cr") + s(g, bs = "re")'),
}
