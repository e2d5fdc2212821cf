"""glmnet and cv_glmnet. The error is the least mean squared error on held-out rows, over the whole path."""

from functools import partial

import numpy as np
import pandas as pd

import moindre as md
from benchmarks.harness import Contender, InOtherPython, InR, Workload
from benchmarks.simulated import matrices, squared_error

_R_ERROR = """
p <- predict(if (inherits(m, "cv.glmnet")) m$glmnet.fit else m, test_x, type = "response")
if (length(dim(p)) == 3) min(apply(p, 3, function(each) mean((each - outer(test_y$y, 0:4, "=="))^2)))
else min(colMeans(as.matrix(p - test_y$y)^2))
"""
_R_SPARSE = "{0} <- Matrix::sparseMatrix({0}$i, {0}$j, x = {0}$v, dims = c({1}, {2}), index1 = FALSE)"


def _table(x):
    if isinstance(x, np.ndarray):
        return pd.DataFrame(x).add_prefix("x")
    entries = x.tocoo()
    return pd.DataFrame({"i": entries.row, "j": entries.col, "v": entries.data})


def _glmnet(tables, job, family, alpha):
    setup = ["suppressMessages(library(glmnet))"] + [
        f"{name} <- as.matrix({name})" if isinstance(x, np.ndarray) else _R_SPARSE.format(name, *x.shape)
        for name, x in tables.items()
    ]
    return InR(
        f'{"cv." * (job == "cv")}glmnet(x, y$y, family = "{family}", alpha = {alpha})', _R_ERROR, "\n".join(setup)
    )


def _scikit_learn(x, y, test_x, test_y):
    from sklearn.linear_model import LassoCV

    lasso = LassoCV(cv=10, eps=0.01 if len(x) < x.shape[1] else 1e-4)
    return Contender(lambda: lasso.fit(x, y), lambda model: squared_error(model.predict(test_x), test_y))


def workload(job, n_rows, n_columns, goal, family="gaussian", alpha=1, all_peers=False, **shape):
    x, y, test_x, test_y = matrices(n_rows, n_columns, family, **shape)
    truth = test_y[:, None] == np.arange(5) if family == "multinomial" else test_y

    def error(fit):
        return min(squared_error(each, truth) for each in np.moveaxis(fit.predict(test_x, s=fit.lambdas), -1, 0))

    ours = Contender(partial(md.cv_glmnet if job == "cv" else md.glmnet, x, y, family, alpha=alpha), error)
    peers = {"glmnet": _glmnet({"x": x, "test_x": test_x}, job, family, alpha)}
    if all_peers:
        peers["adelie"] = InOtherPython(
            "ADELIE_PYTHON", ["benchmarks.adelie_peer", str(n_rows), str(n_columns), family, job]
        )
        if job == "cv" and n_columns < 1_000:
            peers["scikit-learn"] = partial(_scikit_learn, x, y, test_x, test_y)
    tables = {
        "x": _table(x),
        "test_x": _table(test_x),
        "y": pd.DataFrame({"y": y}),
        "test_y": pd.DataFrame({"y": test_y}),
    }
    return Workload(f"{n_rows:,} x {n_columns:,}", goal, ours, peers, tables, x.nbytes if n_rows >= 100_000 else 0)


WORKLOADS = {
    "cv-small": partial(workload, "cv", 120, 125, goal=5, all_peers=True),
    "cv-tall": partial(workload, "cv", 100_000, 200, goal=40, all_peers=True),
    "path-wide": partial(workload, "path", 500, 20_000, goal=4, all_peers=True),
    "cv-wide": partial(workload, "cv", 500, 20_000, goal=8, all_peers=True),
    "logit-path": partial(workload, "path", 10_000, 500, goal=3, family="binomial", all_peers=True),
    "ridge-tall": partial(workload, "path", 10_000, 500, goal=2, alpha=0),
    "ridge-wide": partial(workload, "path", 500, 20_000, goal=2, alpha=0),
    "elastic-tall": partial(workload, "path", 10_000, 500, goal=2, alpha=0.5),
    "elastic-wide": partial(workload, "path", 500, 20_000, goal=2, alpha=0.5),
    "correlated-tall": partial(workload, "path", 10_000, 500, goal=2, correlation=0.9),
    "correlated-wide": partial(workload, "path", 500, 20_000, goal=2, correlation=0.9),
    "sparse-path": partial(workload, "path", 20_000, 50_000, goal=2, density=0.001),
    "logit-cv": partial(workload, "cv", 5_000, 100, goal=2, family="binomial"),
    "logit-cv-small": partial(workload, "cv", 300, 20, goal=2, family="binomial"),
    "logit-path-small": partial(workload, "path", 300, 20, goal=2, family="binomial"),
    "logit-wide-small": partial(workload, "path", 100, 1_000, goal=2, family="binomial"),
    "logit-cv-wide": partial(workload, "cv", 100, 3_000, goal=2, family="binomial"),
    "multinomial-small": partial(workload, "path", 150, 20, goal=2, family="multinomial"),
    "multinomial-cv-small": partial(workload, "cv", 150, 20, goal=2, family="multinomial"),
    "logit-wide": partial(workload, "path", 500, 20_000, goal=2, family="binomial"),
    "multinomial-path": partial(workload, "path", 5_000, 100, goal=2, family="multinomial"),
}
