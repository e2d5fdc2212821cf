"""lm, glm and their predictions. The error is the mean squared error on held-out rows."""

from functools import partial

import numpy as np

import moindre as md
from benchmarks.harness import Contender, InR, Workload
from benchmarks.simulated import linear, squared_error


def _fitters(formula, train, family):
    """For each Python contender, a function that imports it and gives (fit, predict)."""
    x, y, binary = train.drop(columns="y"), train.y, family == "binomial"

    def moindre():
        def fit():
            model = md.glm(formula, train, family) if binary else md.lm(formula, train)
            model.summary()
            return model

        return fit, lambda model, new: model.predict(new)

    def glum():
        from glum import GeneralizedLinearRegressor

        options = {"family": family, "alpha": 0, "drop_first": True}
        return lambda: GeneralizedLinearRegressor(**options).fit(x, y), lambda model, new: model.predict(new)

    def scikit_learn(solver, x=x, y=y):
        from sklearn.compose import make_column_transformer
        from sklearn.linear_model import LinearRegression, LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        def fit():
            model = LogisticRegression(C=np.inf, solver=solver) if binary else LinearRegression()
            if "g" in train:
                coder = make_column_transformer((OneHotEncoder(drop="first"), ["g"]), remainder="passthrough")
                model = make_pipeline(coder, model)
            return model.fit(x, y)

        return fit, lambda model, new: model.predict_proba(new)[:, 1] if binary else model.predict(new)

    def statsmodels():
        from statsmodels.formula import api

        def fit():
            model = api.logit(formula, train).fit(disp=0) if binary else api.ols(formula, train).fit()
            model.summary()
            return model

        return fit, lambda model, new: model.predict(new)

    fitters = {"moindre": moindre, "glum": glum, "scikit-learn": partial(scikit_learn, "lbfgs")}
    if len(x) < 10_000 and "g" not in x:
        fitters["scikit-learn (arrays)"] = partial(scikit_learn, "newton-cholesky", x.to_numpy(), y.to_numpy())
    if binary:
        fitters["scikit-learn (Newton)"] = partial(scikit_learn, "newton-cholesky")
    # statsmodels and R would expand a large factor to a dense matrix of many gigabytes.
    return fitters if "g" in x and len(x) * x.g.nunique() > 1e8 else fitters | {"statsmodels": statsmodels}


def _problem(n_rows, n_columns, family, levels):
    train, test = linear(n_rows, n_columns, family == "binomial", levels=levels)
    formula = "y ~ " + " + ".join(train.columns[:-1])
    in_r = f"glm({formula}, binomial, train)" if family == "binomial" else f"lm({formula}, train)"
    return train, test, in_r, _fitters(formula, train, family)


def fitting(n_rows, n_columns, goal, family="gaussian", levels=0):
    train, test, in_r, fitters = _problem(n_rows, n_columns, family, levels)

    def contender(fitter):
        fit, predict = fitter()
        return Contender(fit, lambda model: squared_error(predict(model, test.drop(columns="y")), test.y))

    ours = contender(fitters.pop("moindre"))
    peers = {name: partial(contender, fitter) for name, fitter in fitters.items()}
    if "statsmodels" in peers:
        peers["R"] = InR(f"m <- {in_r}; summary(m); m", 'mean((predict(m, test, type = "response") - test$y)^2)')
    shape = f"{n_rows:,} x {n_columns}" + f" + {levels} levels" * bool(levels)
    size = train.memory_usage().sum() * (n_rows >= 100_000)
    return Workload(shape, goal, ours, peers, {"train": train, "test": test}, size)


def predicting(n_rows, n_columns):
    train, _, in_r, fitters = _problem(n_rows + 1_000, n_columns, "gaussian", 0)
    test = train[:n_rows]
    new = test.drop(columns="y")

    def contender(fitter):
        fit, predict = fitter()
        return Contender(partial(predict, fit(), new), partial(squared_error, y=test.y))

    ours = contender(fitters.pop("moindre"))
    peers = {name: partial(contender, fitter) for name, fitter in fitters.items()}
    peers["R"] = InR("predict(model, test)", "mean((m - test$y)^2)", setup=f"model <- {in_r}")
    return Workload(f"{n_rows:,} x {n_columns}", None, ours, peers, {"train": train, "test": test})


WORKLOADS = {
    "lm-small": partial(fitting, 100, 4, goal=2),
    "lm-small-factor": partial(fitting, 100, 4, goal=2, levels=4),
    "lm-large": partial(fitting, 1_000_000, 50, goal=3),
    "lm-factor": partial(fitting, 1_000_000, 10, goal=None, levels=500),
    "glm-small": partial(fitting, 500, 8, goal=2, family="binomial"),
    "glm-large": partial(fitting, 500_000, 50, goal=4, family="binomial"),
    "glm-factor": partial(fitting, 1_000_000, 10, goal=None, family="binomial", levels=500),
    "predict-one": partial(predicting, 1, 10),
    "predict-million": partial(predicting, 1_000_000, 50),
}
