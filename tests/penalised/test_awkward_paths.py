"""Skewed, sorted, periodic and gappy data, lone lambdas and exact fits: the optimum is found from any start."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import moindre as md
from benchmarks.awkward_paths import case, objectives, solved
from moindre.solvers.penalised import newton, small, wide

FAMILIES = ["gaussian", "binomial", "poisson", "multinomial"]
# Written by python -m benchmarks.agreement_penalised --record
RECORDED = json.loads((Path(__file__).parents[1] / "recorded" / "awkward_paths.json").read_text())


@pytest.fixture(params=["kernel", "Python", "by columns"])
def route(request, monkeypatch):
    if request.param != "kernel":
        monkeypatch.setattr(small, "_MOST_ROWS", 0)
    if request.param == "by columns":
        monkeypatch.setattr(newton, "_MOST_SPARSE_GRAM_VARIABLES", 5)
        monkeypatch.setattr(wide, "MOST_GRAM_VARIABLES", 5)
    return sparse.csc_array if request.param == "by columns" else np.asarray


def simulate(n_rows, width, family, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, width))
    eta = x[:, 0] - x[:, 1] / 2
    y = {
        "gaussian": eta + rng.standard_normal(n_rows),
        "binomial": (eta + rng.logistic(size=n_rows) > 0) * 1,
        "poisson": rng.poisson(np.exp(eta)),
        "multinomial": np.digitize(eta + rng.logistic(size=n_rows), [-0.7, 0.7]),
    }[family]
    return x, y


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("seed", RECORDED)
def test_the_objective_is_as_low_as_glmnets(seed):
    problem = case(int(seed))
    lambdas, coefs = solved(problem)
    count = len(RECORDED[seed]["objectives"])
    np.testing.assert_allclose(lambdas[:count], RECORDED[seed]["lambdas"], rtol=1e-5)
    assert (objectives(problem, lambdas, coefs)[:count] / RECORDED[seed]["objectives"]).max() < 1 + 1e-6


@pytest.mark.parametrize("family", FAMILIES)
def test_a_lambda_far_below_the_last_is_solved_as_on_a_path(route, family):
    rng = np.random.default_rng(0)
    x, y = simulate(120, 90, family)
    x = route(np.exp(x) * (rng.random(x.shape) < 0.1))
    path = md.glmnet(x, y, family, lambda_=np.geomspace(0.5, 1e-4, 40), thresh=1e-10)
    short = md.glmnet(x, y, family, lambda_=[0.5, 0.2])
    for fit in (md.glmnet(x, y, family, lambda_=each) for each in (1e-4, [0.5, 0.2, 1e-4])):
        assert fit.converged.all()
        assert fit.dev_ratio[-1] == pytest.approx(path.dev_ratio[-1], abs=1e-5)
    np.testing.assert_allclose(short.predict(s=1e-4), path.predict(s=1e-4), atol=0.01)


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("width", [60, 310])
@pytest.mark.parametrize("seed", range(3))
def test_no_penalty_on_more_columns_than_rows_fits_exactly(family, width, seed):
    x, y = simulate(25, width, family, seed)
    x = np.exp(2 * x) + 1e4 * (np.arange(width) % 5 == 0)
    fit = md.glmnet(x, y, family, lambda_=0, intercept=False)
    assert fit.converged.all()
    np.testing.assert_allclose(fit.fitted, y, atol=1e-4)


def test_a_wide_path_goes_on_past_an_exact_fit():
    x, y = simulate(25, 1000, "gaussian")
    fit = md.glmnet(x, y, lambda_=[*np.geomspace(1, 1e-13, 50), 0], thresh=1e-12)
    assert fit.dev_ratio[-1] == pytest.approx(1)


@pytest.mark.parametrize("most_rows", [0, 4000])
@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("size", [1e6, 1e9, 1e12])
def test_one_far_out_row_does_not_pass_for_convergence(most_rows, family, size, monkeypatch):
    monkeypatch.setattr(small, "_MOST_ROWS", most_rows)
    x, y = simulate(300, 3, family)
    x[0, 0], y[0] = -size, 0
    fit = md.glmnet(x, y, family, lambda_=1e-3, standardize=False)
    rest = md.glmnet(x[1:], y[1:], family, lambda_=1e-3 * 300 / 299, standardize=False)
    assert fit.glance().deviance == pytest.approx(rest.glance().deviance, rel=1e-5)


def test_a_fit_that_stalls_reports_the_deviance_of_its_coefficients(monkeypatch):
    monkeypatch.setattr(small, "_MOST_ROWS", 0)
    monkeypatch.setattr(newton, "_MAX_ITERATIONS", 1)
    x, y = simulate(100, 3, "poisson")
    with pytest.warns(md.FitWarning, match="did not converge"):
        fit = md.glmnet(x, y, "poisson", alpha=0, lambda_=0.01)
    deviance = 2 * np.sum(y * np.log(np.maximum(y, 1) / fit.fitted) - y + fit.fitted)
    assert fit.glance().deviance == pytest.approx(deviance)
    assert deviance <= fit.glance().null_deviance * (1 + 1e-12)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("width", [6, 320])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_no_trace_of_a_variable_is_kept(route, family, width, unit):
    x, y = simulate(80, width, family)
    x = np.column_stack([x, x[:, :3], -3 * x[:, :3]]) * unit
    fit = md.glmnet(route(x), y, family, nlambda=20, lambda_min_ratio=0.1)
    moved = np.concatenate([fit.lambdas, fit.lambdas * (1 - 1e-14)])
    for coefs in (fit.coef, fit.coef_at(moved), fit.coef_at(moved, exact=True)):
        sizes = coefs.drop("(Intercept)", level="term" if family == "multinomial" else None).abs().to_numpy() * unit
        assert sizes[sizes > 0].min() > 1e-11
    assert fit.df[0] == 0


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("fitter", [md.glmnet, md.cv_glmnet])
@pytest.mark.parametrize("n_chunk_rows", [500, 5000])
def test_rows_of_little_or_no_weight_do_not_set_the_origins(family, fitter, n_chunk_rows, chunk_rows):
    chunk_rows(n_chunk_rows)
    x, y = simulate(3000, 2, family)
    weights = np.full(3000, 1e-40)
    weights[np.arange(3000) // 20 == 71] = 1
    origin = 1.7e9 * (weights == 1)
    far_y = y + origin if family == "gaussian" else y
    options = {"lambda_": 0.01, "weights": weights} | (
        {"foldid": np.arange(3000) % 3} if fitter is md.cv_glmnet else {}
    )
    far, near = fitter(x + origin[:, None], far_y, family, **options), fitter(x, y, family, **options)
    np.testing.assert_allclose(far.coef_at(0.01)[1:], near.coef_at(0.01)[1:], atol=1e-5)


class TestRareEvents:
    def counts(self, rows):
        x, _ = simulate(60, 3, "poisson")
        return x, np.isin(np.arange(60), rows) * 2

    @pytest.mark.parametrize("seed", range(6))
    def test_random_folds_share_them(self, seed):
        fit = md.cv_glmnet(*self.counts([4, 9]), "poisson", nfolds=2, nlambda=5, lambda_min_ratio=0.5, seed=seed)
        assert fit.foldid[4] != fit.foldid[9]

    def test_given_folds_that_do_not_are_refused(self):
        x, y = self.counts([4, 9])
        with pytest.raises(md.DataError, match="above zero in only one of the folds"):
            md.cv_glmnet(x, y, "poisson", foldid=np.arange(60) % 5)
        assert np.isfinite(md.cv_glmnet(x, y, "poisson", foldid=np.arange(60) % 4, lambda_=[1, 0.1]).cvm).all()

    def test_a_single_one_is_refused(self):
        x, y = self.counts([4])
        with pytest.raises(md.DataError, match="above zero in only one row"):
            md.cv_glmnet(x, y, "poisson")
        with pytest.raises(md.DataError, match="below one in only one row"):
            md.cv_glmnet(x, 1 - y / 4, "binomial", weights=np.full(60, 2))
        assert md.glmnet(x, y, "poisson", lambda_=0.01).converged.all()


@pytest.mark.parametrize("fitter", [md.glmnet, md.cv_glmnet])
def test_an_exposure_given_as_the_offset(fitter):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "days": rng.integers(1, 20, 200)})
    data["y"] = rng.poisson(data.days * np.exp(data.x / 2))
    with pytest.warns(md.FitWarning, match=r"offset\(log\(days\)\)"):
        fitter("y ~ x + offset(days)", data, "poisson")
    with pytest.raises(md.DataError, match=r"overflows.*offset\(log\(days\)\)"):
        fitter("y ~ x + offset(days)", data.assign(days=data.days * 1000), "poisson")
    with warnings.catch_warnings(action="error"):
        assert fitter("y ~ x + offset(log(days))", data, "poisson").converged.all()


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_a_free_rare_level_that_separates_is_named(family, storage):
    x, y = simulate(200, 4, family)
    x[:, 3] = (y == 0) & (np.arange(200) < 15)
    with pytest.warns(md.FitWarning, match="without a penalty on V4 no"):
        fit = md.glmnet(storage(x), y, family, penalty_factor=[1, 1, 1, 0])
    assert fit.converged.all()
