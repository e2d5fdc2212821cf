"""The scikit-learn estimators."""

import copy
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import moindre as md
import moindre.sklearn as ms

ESTIMATORS = [getattr(ms, name)() for name in ms.__all__]
JOBS = md.datasets.load("prestige").dropna()


def expected_failures(estimator):
    reasons = {
        "Glmnet": "a repeated row is split among the folds, and a weighted one is not",
        "PPR": "the number of terms is cross-validated, over folds of rows",
        "GAM": "generalised cross-validation counts rows, not weights",
        "NeuralNet": "the start is random, and the penalty is cross-validated",
    }
    found = [reason for start, reason in reasons.items() if type(estimator).__name__.startswith(start)]
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for reason in found for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")
@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_feature_names(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_frame_keeps_its_factors_and_gives_the_whole_fit():
    x, y = JOBS[["education", "income", "type"]], JOBS.prestige
    estimator, fit = ms.LinearRegressor().fit(x, y), md.lm("prestige ~ education + income + type", JOBS)
    assert estimator.fit_.tidy().equals(fit.tidy())
    assert [estimator.intercept_, *estimator.coef_] == fit.coef.tolist()
    assert estimator.feature_names_in_.tolist() == list(x)
    smooth = ms.GAMClassifier("s(income) + education").fit(x, (y > 50).map({True: "high", False: "low"}))
    np.testing.assert_allclose(
        smooth.predict_proba(x)[:, 0],
        md.gam("(prestige > 50) ~ s(income) + education", JOBS, "binomial").fitted,
        atol=1e-6,
    )
    with pytest.raises(ValueError, match="NaN.*type"):
        ms.LinearRegressor().fit((raw := md.datasets.load("prestige"))[list(x)], raw.prestige)


def test_a_pipeline_in_a_parallel_search():
    x, y = JOBS[["education", "income", "women"]], JOBS.prestige
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), ms.GlmnetRegressor())
    search = GridSearchCV(clone(pipeline), {"glmnetregressor__penalty": [100, 0.1]}, cv=3, n_jobs=2).fit(x, y)
    assert search.best_params_ == {"glmnetregressor__penalty": 0.1}
    np.testing.assert_allclose(search.predict(x), md.glmnet(x, y, lambda_=0.1).fitted, rtol=1e-6)
    assert "education" in search.best_estimator_[-1].fit_.summary()


def test_without_the_extras_the_rest_works():
    code = (
        "import sys; sys.modules.update(sklearn=None, dask=None); import moindre as md;"
        "print(md.lm('Volume ~ .', md.datasets.load('trees')).coef.size); import moindre.sklearn"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "3\n"
    assert "[sklearn]" in done.stderr


def test_coefficients_follow_the_features():
    x = JOBS[["education", "income", "women"]]
    expected = md.lm("prestige ~ education + women", JOBS).coef
    np.testing.assert_allclose(
        ms.LinearRegressor("women + education").fit(x, JOBS.prestige).coef_, [expected.education, 0, expected.women]
    )


def test_scores_agree_with_classes_under_any_link():
    x, y = JOBS[["education"]], JOBS.prestige > 50
    model = ms.GLMClassifier("cloglog").fit(x, y)
    np.testing.assert_array_equal(model.decision_function(x) > 0, model.predict(x))
    with pytest.raises(md.DataError):
        model.fit(x * np.nan, y.map({True: "a", False: "b"}))
    with pytest.raises(NotFittedError):
        model.predict(x)


SHARED = [
    *(each for each in ESTIMATORS if "GAM" not in repr(each)),
    ms.GAMRegressor('s(c0, bs = "cr") + c1'),
    ms.GAMClassifier('s(c0, bs = "cr") + c1'),
    ms.NeuralNetRegressor(3, activation=(np.sin, np.cos), epochs=5),
]


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize("width", [3, 25])
@pytest.mark.parametrize("estimator", SHARED, ids=repr)
def test_a_pickle_holds_no_rows(estimator, width, tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(200, width)), [f"patient-{at}" for at in range(200)]).add_prefix("c")
    y = x.c0 + rng.normal(size=200)
    fitted = clone(estimator).fit(x, y > 0 if is_classifier(estimator) else y)
    kept = pickle.dumps(fitted)
    assert b"patient-" not in kept
    for column in (x.c0, x.c1, y, fitted.fit_.fitted.astype(float)):
        # Extremes and quantiles are summaries, which a model may keep.
        assert sum(value.tobytes() in kept for value in np.unique(column)) <= 12
    joblib.dump(fitted, tmp_path / "model")
    for other in (pickle.loads(kept), joblib.load(tmp_path / "model"), copy.deepcopy(copy.deepcopy(fitted))):
        np.testing.assert_array_equal(other.predict(x), fitted.predict(x))
        assert other.fit_.summary() == fitted.fit_.summary()
        with pytest.raises(md.FitError, match="pickled estimator"):
            other.fit_.augment()


@pytest.mark.filterwarnings("ignore:The fit did not converge")
def test_an_estimator_pickles_after_its_rows_have_changed():
    x = np.random.default_rng(0).normal(size=(20_000, 25))
    fitted = ms.NeuralNetRegressor(2, epochs=1, optimizer="adam", early_stopping=False).fit(x, x[:, 0].copy())
    x[:] = 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(x[:3]), fitted.predict(x[:3]))
