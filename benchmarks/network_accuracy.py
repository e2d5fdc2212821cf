"""Cross-validated error of neuralnet's defaults beside its peers': python -m benchmarks.network_accuracy

The error is the root mean squared error, or the share of rows misclassified. The peers get standardised data.
"""

import io
import subprocess
import warnings

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier, MLPRegressor

import moindre as md

# An R expression for the table, and its response.
DATA_SETS = {
    "Boston": ("MASS::Boston", "medv"),
    "quakes": ("quakes", "depth"),
    "airquality": ("na.omit(airquality)", "Ozone"),
    "cpus": ("transform(MASS::cpus[2:8], perf = log(perf))", "perf"),
    "Prestige": ("na.omit(carData::Prestige)", "prestige"),
    "mtcars": ("mtcars", "mpg"),
    "SLID": ("na.omit(carData::SLID)", "wages"),
    "iris": ("iris", "Species"),
    "Pima": ("rbind(MASS::Pima.tr, MASS::Pima.te)", "type"),
    "biopsy": ("na.omit(MASS::biopsy[-1])", "class"),
    "fgl": ("MASS::fgl", "type"),
    "Mroz": ("carData::Mroz", "lfp"),
    "Arrests": ("carData::Arrests", "released"),
}
# These played no part in choosing the defaults.
UNSEEN = {
    "swiss": ("swiss", "Fertility"),
    "crabs": ("MASS::crabs[-3]", "FL"),
    "Salaries": ("carData::Salaries", "salary"),
    "CO2": ("as.data.frame(CO2)[-1]", "uptake"),
    "Chile": ("na.omit(carData::Chile)", "vote"),
    "TitanicSurvival": ("na.omit(carData::TitanicSurvival)", "survived"),
    "synth": ("transform(MASS::synth.te, yc = factor(yc, labels = c('a', 'b')))", "yc"),
}
# The better of one and three hidden units. Where neuralnet gives no weights, the fold gets the mean.
_IN_R = """
d <- {table}; y <- d${y}; fold <- (seq_len(nrow(d)) - 1) %% 5; set.seed(1)
x <- model.matrix({y} ~ ., d)[, -1]; colnames(x) <- paste0("x", seq_len(ncol(x)))
error <- function(hidden) {{
  losses <- c()
  for (k in 0:4) {{
    z <- scale(x, colMeans(x[fold != k, ]), apply(x[fold != k, ], 2, sd)); own <- y[fold != k]
    t <- if (is.factor(y)) model.matrix(~ own - 1) else scale(own); colnames(t) <- paste0("y", seq_len(ncol(t)))
    f <- reformulate(colnames(x), str2lang(paste(colnames(t), collapse = "+")))
    m <- suppressWarnings(neuralnet::neuralnet(f, data.frame(z[fold != k, ], t), hidden, stepmax = 2e4,
                                               threshold = max(0.01, nrow(d) / 5000), linear.output = !is.factor(y)))
    p <- if (is.null(m$weights)) matrix(colMeans(t), sum(fold == k), ncol(t), TRUE) else predict(m, z[fold == k, ])
    losses <- c(losses, if (is.factor(y)) max.col(p) != as.integer(y[fold == k])
                        else (p * sd(own) + mean(own) - y[fold == k])^2)
  }}
  if (is.factor(y)) mean(losses) else sqrt(mean(losses))
}}
write.csv(cbind(d, by_r = min(error(1), error(3))), row.names = FALSE)
"""


def table_and_r_error(table, response):
    script = _IN_R.format(table=table, y=response)
    done = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True)
    data = pd.read_csv(io.StringIO(done.stdout))
    return data.drop(columns="by_r"), data.by_r[0]


def cross_validated(predict, data, response):
    fold, y, losses = np.arange(len(data)) % 5, data[response].to_numpy(), []
    for k in range(5):
        predicted = predict(data[fold != k], data[fold == k], response)
        losses.append(predicted != y[fold == k] if y.dtype == object else (predicted - y[fold == k]) ** 2)
    return np.concatenate(losses).mean() ** (1 if y.dtype == object else 0.5)


def ours(train, test, response):
    fit = md.neuralnet(f"{response} ~ .", train)
    return fit.predict(test, "class" if fit.classes else "response")


def scikit_learn(train, test, response):
    x, y = pd.get_dummies(pd.concat([train, test]).drop(columns=response), dtype=float).to_numpy(), train[response]
    x = (x - x[: len(y)].mean(axis=0)) / x[: len(y)].std(axis=0)
    if not pd.api.types.is_numeric_dtype(y):
        return MLPClassifier(random_state=0).fit(x[: len(y)], y).predict(x[len(y) :])
    fit = MLPRegressor(random_state=0).fit(x[: len(y)], (y - y.mean()) / y.std())
    return fit.predict(x[len(y) :]) * y.std() + y.mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, (table, response) in (DATA_SETS | UNSEEN).items():
        data, by_r = table_and_r_error(table, response)
        own, peer = (cross_validated(each, data, response) for each in (ours, scikit_learn))
        print(f"| {name} | {len(data):,} | {own:.4g} | {peer:.4g} | {by_r:.4g} | {own / min(peer, by_r):.2f} |")
