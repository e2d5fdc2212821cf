"""Times whole processes of the command, and each model's first compile: python -m benchmarks.startup"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FITS = {
    "lm": ["prestige"],
    "glm": ["prestige", "(prestige > 50) ~ education", "--family", "binomial"],
    "lasso": ["prestige", "--model", "lasso"],
    "logistic lasso": ["prestige", "(prestige > 50) ~ .", "--model", "lasso", "--family", "binomial"],
    "gam": ["iris", "--model", "gam"],
    "ppr": ["iris", "--model", "ppr"],
    "neuralnet": ["iris", "--model", "neuralnet"],
    "neuralnet, Adam": ["iris", "--model", "neuralnet", "--optimizer", "adam"],
    "perceptron": ["iris", '(Species == "setosa") ~ .', "--model", "perceptron"],
}


def seconds(arguments, cache, repeats=5):
    # An installed package has its bytecode; a checkout might not.
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        print(f"import moindre: {seconds(['-c', 'import moindre'], folder):.2f} s")
        print(f"moindre --help: {seconds(['-m', 'moindre', '--help'], folder):.2f} s\n")
        print("| Model | First ever, s | `fit`, s | `predict`, s |\n|---|---|---|---|")
        for name, arguments in FITS.items():
            cache, model = str(Path(folder, name)), str(Path(folder, "model"))
            fit = ["-m", "moindre", "fit", *arguments]
            first, later = seconds([*fit, "--save", model], cache, 1), seconds(fit, cache)
            predict = seconds(["-m", "moindre", "predict", model, arguments[0]], cache)
            print(f"| {name} | {first:.1f} | {later:.2f} | {predict:.2f} |", flush=True)


if __name__ == "__main__":
    main()
