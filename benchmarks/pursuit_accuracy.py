"""Cross-validated error of ppr beside R's, on R's own data sets: python -m benchmarks.pursuit_accuracy"""

import io
import subprocess
import warnings

import numpy as np
import pandas as pd

import moindre as md

# An R expression for the table, its response, and the number of terms.
DATA_SETS = {
    "airquality": ("na.omit(airquality)", "Ozone", 2),
    "USArrests": ("USArrests", "Murder", 1),
    "attitude": ("attitude", "rating", 1),
    "Boston": ("MASS::Boston", "medv", 3),
    "cpus": ("transform(MASS::cpus[2:8], perf = log(perf))", "perf", 2),
    "crabs": ("MASS::crabs[-3]", "FL", 2),
    "iris": ("iris", "Petal.Length", 5),
    "LifeCycleSavings": ("LifeCycleSavings", "sr", 1),
    "mtcars": ("mtcars[c(1, 3:7)]", "mpg", 2),
    "quakes": ("quakes", "depth", 4),
    "rock": ("transform(rock, area = area / 1e4, peri = peri / 1e4, perm = log(perm))", "perm", 2),
    "stackloss": ("stackloss", "stack.loss", 1),
    "swiss": ("swiss", "Fertility", 2),
    "trees": ("trees", "Volume", 1),
}
_IN_R = """
d <- {table}; fold <- (seq_len(nrow(d)) - 1) %% 5; d$by_r <- NA
for (k in 0:4)
  d$by_r[fold == k] <- predict(ppr({y} ~ ., data = d[fold != k, -ncol(d)], nterms = {nterms}), d[fold == k, ])
write.csv(d, row.names = FALSE)
"""


def errors(table, response, nterms):
    script = _IN_R.format(table=table, y=response, nterms=nterms)
    data = pd.read_csv(
        io.StringIO(subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True).stdout)
    )
    predictions, fold = {"R": data.pop("by_r")}, np.arange(len(data)) % 5
    for smoother in ("spline", "supsmu"):
        predictions[smoother] = np.empty(len(data))
        for k in range(5):
            fit = md.ppr(f"{response} ~ .", data[fold != k], nterms, smoother=smoother)
            predictions[smoother][fold == k] = fit.predict(data[fold == k])
    return {name: np.sqrt(np.mean((each - data[response]) ** 2)) for name, each in predictions.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.FitWarning)
    found = pd.DataFrame({name: errors(*entry) for name, entry in DATA_SETS.items()}).T
    ratios = found[["spline", "supsmu"]].div(found.R, axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    print(ratios.join(found.R.rename("R's RMSE")).round(3))
