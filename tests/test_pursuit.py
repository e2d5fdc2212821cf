"""Projection pursuit has many local optima, so it is held to the truth of simulations, and to doing as well as R."""

import pickle

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.kernels.pursuit import super_smooth

DIRECTIONS = np.array([[1, 1, 0, 0, 0], [0, 1, -1, 1, 0], [1, -1, 0, 0, 2]]) / np.sqrt([[2], [3], [6]])


@pytest.fixture(params=["spline", "supsmu"])
def smoother(request):
    return request.param


def simulate(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 5))
    first, second, third = DIRECTIONS @ x.T
    signal = 2 * np.sin(1.5 * first) + 0.7 * second**2 + np.tanh(2 * third)
    return pd.DataFrame(x, columns=list("abcde")).assign(y=rng.normal(signal, 0.2))


@pytest.mark.parametrize("seed", range(3))
def test_true_directions_are_recovered(smoother, seed):
    fit, new = md.ppr("y ~ .", simulate(2000, seed), 3, 5, smoother=smoother), simulate(1000, 9)
    assert np.abs(DIRECTIONS @ fit.directions.to_numpy()).max(axis=1).min() > 0.995
    assert np.median(np.abs(fit.predict(new) - new.y)) < 0.17
    assert fit.fits.index.tolist() == [1, 2, 3, 4, 5]
    assert fit.fits.rss[3] == pytest.approx(np.sum(fit.residuals**2)) == fit.glance().deviance
    assert fit.importance.iloc[0].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("name", "formula", "nterms"), [("iris", "Petal.Length ~ .", 5), ("economics", "unemploy ~ . - date", 3)]
)
def test_it_predicts_better_than_or_as_well_as_a_linear_model(name, formula, nterms):
    data = md.datasets.load(name)
    fold, errors = np.arange(len(data)) % 5, np.zeros(2)
    for k in range(5):
        for at, fit in enumerate([md.ppr(formula, data[fold != k], nterms), md.lm(formula, data[fold != k])]):
            errors[at] += np.sum((fit.predict(data[fold == k]) - data[formula.split()[0]][fold == k]) ** 2)
    assert np.sqrt(errors[0] / errors[1]) < (1.15 if name == "iris" else 0.6)


def test_super_smoother_keeps_a_line_and_follows_a_curve():
    rng = np.random.default_rng(1)
    x, weights = np.sort(rng.uniform(-2, 2, 400)), rng.uniform(0.5, 2, 400)
    np.testing.assert_allclose(super_smooth(x, 3 * x + 1, weights), 3 * x + 1, atol=1e-8)
    assert np.abs(super_smooth(x, rng.normal(np.sin(3 * x), 0.2), weights) - np.sin(3 * x)).mean() < 0.06


def test_auto_chooses_enough_terms():
    fit = md.ppr("y ~ .", simulate(1500), "auto")
    assert fit.nterms >= 3
    assert fit.fits.cv_r_squared[fit.nterms] == pytest.approx(fit.fits.cv_r_squared.max(), abs=1e-3)


@pytest.mark.parametrize(("unit", "origin"), [(1e-150, 0), (1e150, 0), (-3, 1e6)])
def test_units_do_not_matter(smoother, unit, origin):
    data = simulate(300)
    moved = data.assign(a=data.a * unit + origin, y=data.y * abs(unit) + origin)
    plain, fit = (md.ppr("y ~ .", each, smoother=smoother) for each in (data, moved))
    np.testing.assert_allclose((fit.predict(moved) - origin) / abs(unit), plain.fitted, atol=1e-5)


def test_chunks_weights_of_zero_and_missing_rows(smoother, chunk_rows):
    data = simulate(300)
    kept = md.ppr("y ~ .", data[20:], smoother=smoother)
    chunk_rows(64)
    junk = data.assign(y=data.y.mask(data.index < 10, 1e9), a=data.a.mask(data.index.isin(range(10, 20))))
    fit = md.ppr("y ~ .", junk, weights=(data.index >= 10) * 2.0, smoother=smoother)
    np.testing.assert_allclose(fit.fitted[10:], kept.fitted, atol=1e-6)
    assert np.isnan(fit.predict(junk)).sum() == 10
    assert fit.augment().index.equals(junk.dropna().index)


def test_weights_move_the_fit(smoother):
    x = np.tile(np.linspace(0, 1, 50), 2)
    fit = md.ppr(x, x + np.repeat([0, 1], 50), 1, weights=np.repeat([3, 1], 50), smoother=smoother)
    np.testing.assert_allclose(fit.fitted, x + 0.25, atol=0.08)


def test_several_responses_share_their_terms(smoother):
    data = simulate(1500).assign(other=lambda d: 100 * np.tanh(2 * d[list("abcde")] @ DIRECTIONS[2]))
    fit = md.ppr("cbind(y, other) ~ .", data, 3, 5, smoother=smoother)
    assert (fit.residuals.std(axis=0) / data[["y", "other"]].std() < 0.2).all()
    np.testing.assert_allclose(fit.predict(data), fit.fitted, atol=1e-9)
    np.testing.assert_allclose(
        md.ppr(data.iloc[:, :5], data[["y", "other"]], 3, 5, smoother=smoother).fitted, fit.fitted
    )
    assert fit.importance.index.tolist() == ["y", "other"]


def test_ties_factors_and_aliased_columns(smoother):
    data = simulate(120).assign(g=list("pqr") * 40, k=1.0, twice=lambda d: 2 * d.a)
    fit = md.ppr("y ~ a + k + twice + g", data, smoother=smoother)
    assert not fit.directions.loc[["k", "twice"]].any(axis=None)
    assert len(fit.notes) == 2
    tied = md.ppr("I(y + 9 * (g == 'q')) ~ g", data, 1, smoother=smoother)
    np.testing.assert_allclose(tied.fitted, (data.y + 9 * (data.g == "q")).groupby(data.g).transform("mean"), atol=1)
    exact = md.ppr("I(a - b) ~ a + b + c", data, 3, smoother=smoother)
    assert np.abs(exact.residuals).max() < 1e-3


@pytest.mark.parametrize(
    ("formula", "n_rows", "options", "message"),
    [
        ("y ~ .", 5, {}, "too few rows"),
        ("I(0 * y + 0.1) ~ a", 50, {}, "constant"),
        ("y ~ I(0 * a)", 50, {}, "No predictor varies"),
        ("y ~ I(1 / (a - min(a)))", 50, {}, "infinite in row"),
        ("y ~ .", 50, {"nterms": 0}, "nterms must be"),
        ("y ~ .", 50, {"nterms": 3, "max_terms": 2}, "max_terms must be .* at least 3"),
        ("y ~ .", 50, {"smoother": "loess"}, "smoother cannot be"),
    ],
)
def test_bad_inputs(formula, n_rows, options, message):
    with pytest.raises(md.MoindreError, match=message):
        md.ppr(formula, simulate(n_rows), **options)


@pytest.mark.parametrize("nterms", [2, "auto"])
def test_very_few_rows_warn(smoother, nterms):
    with pytest.warns(md.FitWarning, match="by chance"):
        assert np.isfinite(md.ppr("y ~ .", simulate(7), nterms, smoother=smoother).fitted).all()


def test_a_projection_that_is_constant_in_a_fold(smoother):
    data = simulate(40).assign(rare=np.arange(40) == 0)
    fit = md.ppr("y ~ rare", data, "auto", 2, smoother=smoother)
    np.testing.assert_allclose(fit.fitted[1:], data.y[1:].mean(), atol=0.5)


def test_skew_and_outliers(smoother):
    rng = np.random.default_rng(2)
    x, z = np.exp(2 * rng.standard_normal(500)), rng.random(500)
    assert md.ppr(x, rng.normal(np.log(x), 0.3), 1, smoother=smoother).glance().r_squared > 0.95
    assert (
        md.ppr(np.append(z[1:], 100), rng.normal(np.sin(6 * np.roll(z, -1)), 0.2), 1, smoother=smoother)
        .glance()
        .r_squared
        > 0.88
    )


def test_a_skewed_periodic_column(smoother):
    """Every 120th row holds the same value."""
    step = np.arange(64 * 120) % 120 / 10
    y = np.random.default_rng(0).normal(np.sin(step), 0.1)
    assert md.ppr(np.exp(step), y, 1, smoother=smoother).glance().r_squared > 0.8


def test_a_grid(smoother):
    """Every tenth row has the same b."""
    a, b = (each.ravel() for each in np.meshgrid(np.linspace(-1, 1, 3999), np.linspace(-1, 1, 10), indexing="ij"))
    y = np.random.default_rng(0).normal(np.cos(3 * a + 6 * b), 0.1)
    assert md.ppr(np.c_[a, b], y, 1, smoother=smoother).glance().r_squared > 0.97


def test_an_offset_is_part_of_the_prediction():
    data = simulate(200)
    fit, plain = md.ppr("y ~ a + b + offset(c)", data), md.ppr("I(y - c) ~ a + b", data)
    np.testing.assert_allclose([fit.fitted, fit.predict(data)], [plain.fitted + data.c] * 2, atol=1e-9)


def test_a_product_needs_two_terms(smoother):
    data = simulate(300).assign(y=lambda d: d.a * d.b + np.random.default_rng(1).normal(0, 0.1, 300))
    assert md.ppr("y ~ .", data, 2, smoother=smoother).glance().r_squared > 0.97


def test_ridge_functions_and_plot():
    data = simulate(300)
    fit = md.ppr("y ~ .", data)
    curves, projections = fit.ridge_functions(5000), data[list("abcde")] @ fit.directions
    parts = sum(np.interp(projections[term], own.projection, own.y) for term, own in curves.groupby("term"))
    np.testing.assert_allclose(parts + data.y.mean(), fit.fitted, atol=1e-4)
    np.testing.assert_allclose(fit.plot().axes[1].collections[0].get_offsets()[:, 0], projections["term 2"])
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary() == md.ppr("y ~ .", data).summary()
