"""ppr. The error is the mean squared error on held-out rows, or for iris on the training rows."""

from functools import partial

import moindre as md
from benchmarks.harness import Contender, InR, Workload
from benchmarks.simulated import ridge_functions, squared_error


def _workload(train, test, nterms, max_terms, goal):
    fit = partial(md.ppr, "y ~ .", train, nterms, max_terms)
    ours = Contender(fit, lambda model: squared_error(model.predict(test), test.y))
    in_r = InR(
        f"ppr(y ~ ., data = train, nterms = {nterms}, max.terms = {max_terms})", "mean((predict(m, test) - test$y)^2)"
    )
    peers = {"R": in_r} if len(train) <= 200_000 else {}
    return Workload(f"{len(train):,} x {train.shape[1] - 1}", goal, ours, peers, {"train": train, "test": test})


def ridges(n_rows, goal):
    return _workload(*ridge_functions(n_rows), 3, 5, goal)


def iris():
    data = md.datasets.load("iris").astype({"Species": "category"}).rename(columns={"Petal.Length": "y"})
    return _workload(data, data, 5, 5, goal=2)


WORKLOADS = {
    "ppr-iris": iris,
    "ppr": partial(ridges, 20_000, goal=5),
    "ppr-long": partial(ridges, 100_000, goal=None),
    "ppr-million": partial(ridges, 1_000_000, goal=None),
}
