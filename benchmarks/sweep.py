"""Times every step of every model through each interface, with no peers: python -m benchmarks.sweep [SHAPE ...]

The columns have heavy tails and their own origins and units, unlike those of the workloads.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import moindre as md
from benchmarks.harness import Contender, peak_memory
from benchmarks.results import milliseconds
from moindre import sklearn

# Rows, numeric columns, and text columns of nine levels.
SHAPES = {"small": (237, 6, 0), "large": (400_000, 14, 0), "wide": (400, 3_000, 0), "factors": (60_000, 4, 12)}
# The fitter, the estimator, and the command's options.
MODELS = {
    "lm": (md.lm, sklearn.LinearRegressor(), ""),
    "logistic glm": (partial(md.glm, family="binomial"), sklearn.GLMClassifier(), "--family binomial"),
    "cv_glmnet": (md.cv_glmnet, sklearn.GlmnetRegressor(), "--model lasso"),
    "logistic cv_glmnet": (
        partial(md.cv_glmnet, family="binomial"),
        sklearn.GlmnetClassifier(),
        "--model lasso --family binomial",
    ),
    "gam": (md.gam, sklearn.GAMRegressor(), "--model gam"),
    "ppr": (md.ppr, sklearn.PPRRegressor(2), "--model ppr"),
    "neuralnet": (md.neuralnet, sklearn.NeuralNetRegressor(), "--model neuralnet"),
    "logistic perceptron": (md.perceptron, sklearn.PerceptronClassifier(), "--model perceptron"),
}


def simulate(n_rows, n_columns, n_factors, is_binary):
    rng = np.random.default_rng(5)
    z = rng.standard_t(8, (n_columns, n_rows))
    y = np.sin(z[0]) + 0.7 * z[1] - 0.3 * z[2] ** 2 + rng.normal(0, 0.7, n_rows)
    x = pd.DataFrame(z.T * rng.uniform(0.5, 20, n_columns) + rng.normal(0, 30, n_columns)).add_prefix("v")
    for number in range(n_factors):
        codes = rng.integers(9, size=n_rows)
        x[f"f{number}"], y = np.array(list("abcdefghi"))[codes], y + rng.normal(0, 0.3, 9)[codes]
    return x, (y > 0) * 1.0 if is_binary else y


def quickest(action):
    times = []
    while not times or (sum(times) < 2 and len(times) < 5):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def steps(name, x, y, folder):
    fitter, estimator, options = MODELS[name]
    fit, data, model, file = fitter(x, y), x.assign(y=y), folder / "model", folder / "data.parquet"
    data.to_parquet(file)
    formula = "y ~ " + " + ".join(f"s({each})" if name == "gam" and each[0] == "v" else each for each in x)
    array = None if "f0" in x else np.ascontiguousarray(x)
    command = [sys.executable, "-m", "moindre", "fit", file, *options.split()]
    return {
        "formula": partial(fitter, formula, data),
        "array": None if array is None else partial(fitter, array, y),
        "estimator": partial(estimator.fit, x, y),
        "command": partial(subprocess.run, command, check=True, capture_output=True),
        "predict": partial(fit.predict, x),
        "summary": fit.summary,
        "save": partial(fit.save, model),
        "load": partial(md.load, model),
    }


def sweep(shape, folder):
    for name in MODELS:
        try:
            actions = steps(name, *simulate(*SHAPES[shape], "logistic" in name), folder)
        except md.MoindreError:
            continue  # gam and ppr refuse more columns than rows
        cells = [milliseconds(quickest(action)) if action else "" for action in actions.values()]
        print(f"| {shape} | {name.replace('logistic perc', 'perc')} | {' | '.join(cells)} |", flush=True)


def growth():
    """Time, and memory above the input, at two sizes."""
    print("| Model | Rows x columns | ms | MB | Ten times the rows: ms | MB |\n|---|---|---|---|---|---|")
    for name, (fitter, *_) in MODELS.items():
        n_rows, cells = 1_000_000 if name in ("lm", "logistic glm", "cv_glmnet") else 100_000, []
        for count in (n_rows, 10 * n_rows):
            fit = partial(fitter, *simulate(count, 10, 0, "logistic" in name))
            cells += [milliseconds(quickest(fit)), f"{peak_memory(Contender(fit, None)) / 1e6:,.0f}"]
        print(f"| {name.replace('logistic perc', 'perc')} | {n_rows:,} x 10 | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, "growth"], help=f"{', '.join(SHAPES)} or growth")
    shapes = parser.parse_args().shapes
    print("| Data | Model | Formula | Array | Estimator | Command | `predict` | `summary` | `save` | `load` |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for shape in shapes:
            growth() if shape == "growth" else sweep(shape, Path(folder))


if __name__ == "__main__":
    main()
