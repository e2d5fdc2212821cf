"""glmnet's objective beside R's on awkward problems: python -m benchmarks.agreement_penalised [COUNT [FIRST_SEED]]

Ours runs at its default thresh. R runs at 1e-12, and is led down a path to any lambda that ours gets on its own.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import moindre as md
from benchmarks.awkward_paths import case, objectives, solved

CLOSE, FAR = 1e-6, 1e-2
RECORDED = Path(__file__).parents[1] / "tests" / "recorded" / "awkward_paths.json"
_LEAD_IN = 0.7 ** -np.arange(1.0, 34)
_IN_R = """
suppressMessages(library(glmnet))
for (name in Sys.glob(file.path(commandArgs(TRUE), "*.json"))) {
  job <- jsonlite::fromJSON(name)
  numbers <- function(part) { path <- paste0(name, ".", part); readBin(path, "double", file.size(path) / 8) }
  arguments <- c(job$options, sapply(job$arrays, numbers, simplify = FALSE))
  arguments$x <- matrix(arguments$x, job$n_rows)
  if (job$is_sparse) arguments$x <- Matrix::Matrix(arguments$x, sparse = TRUE)
  if (length(arguments$offset) > job$n_rows) arguments$offset <- matrix(arguments$offset, job$n_rows)
  fit <- try(suppressWarnings(do.call(glmnet, c(arguments, list(control = list(thresh = 1e-12))))), silent = TRUE)
  coefs <- try(coef(fit), silent = TRUE)
  if (inherits(coefs, "try-error")) next
  if (is.list(coefs)) coefs <- do.call(rbind, coefs)
  writeBin(as.vector(as.matrix(coefs)), paste0(name, ".coefs"))
}
"""


def _write_job(folder, problem, lambdas):
    """Gives the lambdas of R's path."""
    path = lambdas if problem.request == "grid" else np.union1d(lambdas, lambdas[-1] * _LEAD_IN)[::-1]
    is_sparse = sparse.issparse(problem.x)
    arrays = {"x": problem.x.toarray() if is_sparse else problem.x, "y": problem.y, "lambda": path}
    options = {"family": problem.family}
    for name, value in problem.options.items():
        is_per_row = name in ("weights", "offset")
        (arrays if np.ndim(value) else options)[name.replace("_", ".")] = (
            value[problem.complete] if is_per_row else value
        )
    job = {"options": options, "arrays": list(arrays), "n_rows": len(problem.y), "is_sparse": is_sparse}
    (folder / f"{problem.seed}.json").write_text(json.dumps(job))
    for name, values in arrays.items():
        np.asarray(values, float).T.tofile(folder / f"{problem.seed}.json.{name}")
    return path


def objectives_in_r(requests):
    """For each problem and its lambdas, R's objective at each; NaN where R gave up."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [_write_job(folder, problem, lambdas) for problem, lambdas in requests]
        subprocess.run(["Rscript", "-", name], input=_IN_R, text=True, check=True)
        for (problem, lambdas), path in zip(requests, paths):
            file, values = folder / f"{problem.seed}.json.coefs", np.full(len(lambdas), np.nan)
            if file.exists():
                n_outputs = problem.y.max() + 1 if problem.family == "multinomial" else 1
                coefs = np.fromfile(file).reshape(-1, n_outputs, problem.x.shape[1] + 1).transpose(0, 2, 1)
                places = np.searchsorted(-path, -lambdas)
                places = places[places < len(coefs)]
                values[: len(places)] = objectives(problem, lambdas, coefs[places])
            yield values


def compared(seeds):
    """A row per problem. `excess` is how far ours lies above R's, relatively, at the worst lambda."""
    rows, requests, ours = [], [], []
    for problem in map(case, seeds):
        rows.append({"seed": problem.seed, "shape": problem.shape, "family": problem.family, "refused": True})
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                lambdas, coefs = solved(problem)
            except md.MoindreError:
                continue
        rows[-1] |= {"request": problem.request, "refused": False, "warned": bool(caught)}
        requests.append((problem, lambdas))
        ours.append((rows[-1], objectives(problem, lambdas, coefs)))
    for (row, values), theirs in zip(ours, objectives_in_r(requests)):
        row["excess"] = pd.Series(np.nan_to_num(values, nan=np.inf) / theirs - 1).max()
    return rows


def record():
    """Writes R's objectives for the quicker problems, which the tests compare with."""
    problems = [case(seed) for seed in (*range(24), *range(36, 44), *range(52, 59), 60, 61, 181, 188, 230, 317)]
    requests, answers = [(problem, solved(problem)[0]) for problem in problems], {}
    for (problem, lambdas), values in zip(requests, objectives_in_r(requests)):
        if (is_solved := np.isfinite(values)).any():
            answers[problem.seed] = {"lambdas": lambdas[is_solved].tolist(), "objectives": values[is_solved].tolist()}
    RECORDED.write_text(json.dumps(answers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=320)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--record", action="store_true", help=record.__doc__)
    arguments = parser.parse_args()
    if arguments.record:
        record()
        return
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    with np.errstate(all="ignore"):
        found = pd.DataFrame([row for start in range(0, len(seeds), 32) for row in compared(seeds[start : start + 32])])
    print(found[found.refused | (found.excess > CLOSE) | found.warned].to_string(index=False))
    counts = {
        "problems": len(found),
        "refused here": found.refused.sum(),
        "not solved by R": (found.excess.isna() & ~found.refused).sum(),
        "within 1e-6 of R, or lower": (found.excess <= CLOSE).sum(),
        "higher": (found.excess > CLOSE).sum(),
        "over 1% higher": (found.excess > FAR).sum(),
        "over 1% higher, with no warning": ((found.excess > FAR) & found.warned.eq(False)).sum(),
    }
    print(pd.Series(counts).to_string())


if __name__ == "__main__":
    main()
