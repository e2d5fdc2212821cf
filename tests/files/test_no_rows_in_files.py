"""The files of paths, pursuits and networks hold summaries of columns, and never their rows."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import moindre as md

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")
WIDE = np.random.default_rng(1).lognormal(size=(311, 400))
FITS = {
    "glmnet": lambda d: md.glmnet("y ~ a + b + offset(w)", d, weights=d.w, nlambda=5),
    "glmnet-wide": lambda d: md.glmnet(WIDE[: len(d)], d.y, nlambda=3, offset=d.w),
    "glmnet-sparse": lambda d: md.glmnet(sparse.csc_array(WIDE[: len(d)]), d.y, alpha=0, nlambda=3),
    "cv_glmnet": lambda d: md.cv_glmnet(d[["a", "b"]], d.y > 4, "binomial", nlambda=5, foldid=np.arange(len(d)) % 3),
    "ppr": lambda d: md.ppr("y ~ a + offset(b)", d, 1, weights=d.w),
    "ppr-supsmu": lambda d: md.ppr("y ~ a", d, 1, smoother="supsmu"),
    "ppr-several": lambda d: md.ppr("cbind(y, w) ~ a + b", d, "auto", 2, smoother="supsmu"),
    "neuralnet": lambda d: md.neuralnet("y ~ a + b", d, 2, l2=0.1, epochs=5, weights=d.w, validation=d[:20]),
    "neuralnet-wide": lambda d: md.neuralnet(WIDE[: len(d)], d.y, 1, l2=0.1, epochs=5),
    "gradient_descent": lambda d: md.gradient_descent("y ~ a", d, iterations=5),
    "perceptron": lambda d: md.perceptron("(y > 4) ~ a + b", d, epochs=5),
}


def table(n_rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(1, 0.5, (n_rows, 3)), [f"patient-{at}" for at in range(n_rows)], list("abw"))
    return data.assign(y=data.a + rng.lognormal(size=n_rows))


def contents(path):
    """The text, and the arrays, of which the last holds the text's numbers."""
    text, numbers = zipfile.ZipFile(path).read("model.json").decode(), []
    json.loads(text, parse_float=lambda each: numbers.append(float(each)))
    with np.load(path) as members:
        return text, [*(each for each in members.values() if isinstance(each, np.ndarray)), np.array(numbers)]


def count_matches(stored, values):
    return int(np.isclose(values[:, None], stored, rtol=1e-11, atol=0).any(axis=1).sum())


@pytest.mark.parametrize("n_rows", [47, 311])
@pytest.mark.parametrize("name", FITS)
def test_no_rows_are_stored(name, n_rows, tmp_path):
    data = table(n_rows)
    FITS[name](data).save(tmp_path / "model")
    text, arrays = contents(tmp_path / "model")
    assert "patient" not in text
    assert [each.shape for each in arrays[:-1] if n_rows in each.shape] == []
    stored = np.concatenate([each.ravel() for each in arrays]).astype(float)
    for values in (*data.to_numpy().T, WIDE[0], WIDE[:, 0]):
        assert count_matches(stored, values) <= 3  # the extremes and the median


@pytest.mark.parametrize("n_rows", [20, 311, 3000])
@pytest.mark.parametrize("smoother", ["spline", "supsmu"])
def test_the_knots_of_a_ridge_function_are_not_the_projections(smoother, n_rows, tmp_path):
    data = table(n_rows)
    fit = md.ppr("y ~ a", data, 1, smoother=smoother)
    fit.save(tmp_path / "model")
    loaded = md.load(tmp_path / "model")
    knots = loaded._stage.functions[0].cubics.breaks
    assert len(knots) <= min(n_rows / 2, 101)
    assert count_matches(knots, fit._table.z[0]) <= 3
    np.testing.assert_allclose(loaded.predict(data), fit.fitted, atol=1e-10)
