"""Derivatives, calibration, hard inputs, and what an additive fit offers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import moindre as md
from moindre.core.chi_squares import weighted_tail
from moindre.solvers import smoothness
from moindre.solvers.scale_profiles import NormalProfile

IRIS = "Petal.Length ~ s(Sepal.Width) + s(Sepal.Length) + s(Petal.Width)"


@pytest.fixture
def curved():
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 200))
    y = np.sin(6 * x) + z + rng.normal(0, 0.3, 200)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": list("ab") * 100, "count": rng.poisson(np.exp(y))})


def test_iris():
    fit = md.gam(IRIS, md.datasets.load("iris"))
    np.testing.assert_allclose(fit.smooths.edf, [1.000, 6.168, 6.280], atol=1e-3)
    assert fit.glance().adj_r_squared == pytest.approx(0.980074, abs=1e-6)
    assert "R-sq.(adj) =   0.98   Deviance explained = 98.2%" in fit.summary()


@pytest.mark.parametrize("method", smoothness.METHODS)
@pytest.mark.parametrize("knows_scale", [True, False])
def test_derivatives_of_the_criteria(method, knows_scale):
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((40, 9)), rng.standard_normal(40)
    penalties = rng.random((3, 9)) * (np.arange(9) > 1)
    model = smoothness.Model(x.T @ x, x.T @ y, y @ y, rng.standard_normal(9), rng.standard_normal(9))
    criterion = smoothness.Criterion(method, penalties, 40, 1.3, None if knows_scale else NormalProfile(37, 1.3).at)
    rho = np.array([1.0, 3.0, -1.0])
    point = smoothness.evaluate(criterion, model, rho)
    for at, step in enumerate(1e-5 * np.eye(3)):
        above, below = (smoothness.evaluate(criterion, model, rho + sign * step) for sign in (1, -1))
        assert (above.value - below.value) / 2e-5 == pytest.approx(point.gradient[at], abs=1e-7)
        np.testing.assert_allclose((above.gradient - below.gradient) / 2e-5, point.hessian[at], atol=1e-7)


@pytest.mark.parametrize("count", [1, 2, 7, 300])
@pytest.mark.parametrize("p", [0.999, 0.5, 0.01, 1e-30])
def test_tail_of_equal_weights(count, p):
    weights = np.full(count, 0.3)
    assert weighted_tail(0.3 * stats.chi2.isf(p, count), weights) == pytest.approx(p, rel=1e-6)
    for df in (3, 5000):
        statistic = stats.f.isf(max(p, 1e-12), count, df)
        assert weighted_tail(0.3 * count * statistic, weights, df) == pytest.approx(
            stats.f.sf(statistic, count, df), rel=1e-6
        )


@pytest.mark.parametrize(
    ("term", "family"), [("s(z)", "gaussian"), ('s(g, bs = "re")', "gaussian"), ("s(z)", "poisson")]
)
def test_null_terms_are_rejected_about_one_time_in_twenty(term, family):
    rng, p_values = np.random.default_rng(2), []
    for _ in range(500):
        x, z = rng.random((2, 150))
        y = rng.poisson(np.exp(1 + np.sin(5 * x))) if family == "poisson" else rng.normal(np.sin(5 * x))
        fit = md.gam(f"y ~ s(x) + {term}", {"y": y, "x": x, "z": z, "g": list("abcdef") * 25}, family, method="REML")
        p_values.append(fit.smooths.p_value.iloc[1])
    assert 0.025 < np.mean(np.array(p_values) < 0.05) < 0.08


@pytest.mark.parametrize("basis", ["tp", "cr", "ps", "cc"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_units_and_origin(curved, basis, unit, origin):
    formula, moved = (
        f'y ~ s(x, bs = "{basis}") + z',
        curved.assign(x=curved.x * unit + origin, y=curved.y * unit + origin),
    )
    plain, fit = md.gam(formula, curved), md.gam(formula, moved)
    np.testing.assert_allclose((fit.predict(moved) - origin) / unit, plain.fitted, atol=1e-4)
    np.testing.assert_allclose(fit.smooths, plain.smooths, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_chunks_and_missing_rows(curved, chunk_rows, response, family):
    formula, gappy = f"{response} ~ s(x, by = g) + te(x, z) + g", curved.assign(z=curved.z.mask(curved.x > 0.9))
    whole = md.gam(formula, gappy.dropna(), family, method="REML")
    chunk_rows(33)
    fit = md.gam(formula, gappy, family, method="REML")
    np.testing.assert_allclose(fit.fitted, whole.fitted, atol=1e-4)
    np.testing.assert_array_equal(np.isnan(fit.predict(gappy)), gappy.z.isna())
    assert fit.augment().hat.sum() == pytest.approx(fit.glance().edf, rel=1e-4)


def test_many_distinct_points_use_a_subset():
    rng = np.random.default_rng(3)
    x = rng.random(6000)
    fit = md.gam("y ~ s(x, k = 20)", {"x": x, "y": rng.normal(np.sin(9 * x), 0.1)})
    np.testing.assert_allclose(fit.fitted, np.sin(9 * x), atol=0.04)


@pytest.mark.parametrize("method", smoothness.METHODS)
def test_a_straight_line_settles(method):
    x = np.linspace(0, 1, 60)
    for y in (2 * x, 2 * x + np.cos(np.pi * np.arange(60)) / 10):
        fit = md.gam("y ~ s(x)", {"x": x, "y": y}, method=method)
        assert fit.converged
        assert fit.smooths.edf.iloc[0] == pytest.approx(1, abs=1e-2)


def test_few_distinct_values(curved):
    data = curved.assign(five=np.arange(200) % 5, two=np.arange(200) % 2)
    assert "s(five) has only 5 distinct values, so its k is 5." in md.gam("y ~ s(five)", data).notes
    with pytest.raises(md.DataError, match=r"s\(five\) has k = 10.* at most 5"):
        md.gam("y ~ s(five, k = 10)", data)
    with pytest.raises(md.DataError, match=r"s\(two\) has only 2 .* linear term"):
        md.gam("y ~ s(two)", data)


def test_more_coefficients_than_rows(curved):
    fit = md.gam("y ~ s(x) + s(z)", curved.head(15), method="REML")
    assert 3 <= fit.glance().edf < 15
    with pytest.raises(md.DataError, match="19 unpenalised coefficients, but only 15 rows"):
        md.gam("y ~ s(x, fx = TRUE) + s(z, fx = TRUE)", curved.head(15))


def test_wild_values(curved):
    def with_first(value):
        return curved.assign(x=curved.x.mask(curved.index == 0, value))

    with pytest.warns(md.FitWarning, match="x has values such as 999"):
        md.gam('y ~ s(x, bs = "ps")', with_first(999), weights=curved.index > 0)
    with pytest.raises(md.DataError, match=r"such as 3e\+06.* s\(x\)"):
        md.gam("y ~ s(x)", with_first(3e6))
    assert md.gam('y ~ s(x, bs = "cr") + z', with_first(1e9)).glance().deviance_explained > 0.7


@pytest.mark.parametrize("unit", [1e-150, 1e150])
@pytest.mark.parametrize("term", ["s(x, m = 3)", "s(x, z)"])
def test_units_of_other_thin_plate_splines(curved, term, unit):
    moved = curved.assign(x=curved.x * unit, z=curved.z * unit)
    np.testing.assert_allclose(md.gam(f"y ~ {term}", moved).fitted, md.gam(f"y ~ {term}", curved).fitted, atol=0.03)


@pytest.mark.parametrize(
    ("response", "family", "link"), [("y", "gaussian", None), ("count", "poisson", None), ("count", "poisson", "sqrt")]
)
def test_near_collinearity_fits_and_warns(curved, response, family, link):
    data = curved.assign(e=np.cos(np.arange(200)))
    with pytest.warns(md.FitWarning, match="Nearly collinear columns: z and z2"):
        fit = md.gam(f"{response} ~ z + z2 + s(x)", data.assign(z2=data.z + 1e-9 * data.e), family, link)
    plain = md.gam(f"{response} ~ z + e + s(x)", data, family, link)
    assert fit.coef["z2"] * 1e-9 == pytest.approx(plain.coef["e"], rel=1e-3)


def test_aliased_terms(curved):
    fit = md.gam("y ~ x + s(x) + z + I(2 * z)", curved)
    assert fit.tidy().estimate.isna().tolist() == [False, False, False, True]
    assert "I(2 * z) and the straight part of s(x)" in fit.notes[0]
    np.testing.assert_allclose(fit.fitted, md.gam("y ~ s(x) + z", curved).fitted, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x):g", "cannot interact"),
        ("y ~ s(g)", "has labels"),
        ("y ~ s(x, bs = cr)", "in quotes"),
        ('y ~ s(x, bs = "ad")', "bs cannot be 'ad'"),
        ('y ~ s(x, z, bs = "cr")', "use te"),
        ("y ~ s(x, id = 1)", "no argument 'id'"),
        ("y ~ s(x, by = 0 * z)", "zero in every row"),
        ("y ~ s()", "one or more"),
        ("y ~ s(x, 4)", "as in k = 4"),
        ('y ~ s(x, "cr")', 'as in bs = "cr"'),
        ("y ~ te(x, z, k = 100)", "the limit is 5,000"),
        ("y ~ log(s(x))", "whole term"),
        ("y ~ s(xx)", "Did you mean 'x'"),
        ("y ~ s(1 / (x - min(x)))", "infinite in row"),
        ("I(0 * y) ~ s(x)", "constant"),
    ],
)
def test_bad_formulas(curved, formula, message):
    with pytest.raises(md.MoindreError, match=message):
        md.gam(formula, curved)


def test_terms_add_up_and_sp_repeats_the_fit(curved):
    fit = md.gam("count ~ g + s(x) + te(x, z)", curved, "poisson", method="REML")
    np.testing.assert_allclose(fit.predict(type="terms").sum(axis=1) + fit.coef.iloc[0], fit.predict(type="link"))
    again = md.gam(fit.formula, curved, "poisson", sp=fit.sp)
    np.testing.assert_allclose(again.fitted, fit.fitted, rtol=1e-5)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_without_smooths_it_is_lm_and_from_arrays_it_smooths(curved):
    pd.testing.assert_frame_equal(md.gam("y ~ x + g", curved).tidy(), md.lm("y ~ x + g", curved).tidy())
    assert md.gam(curved[["x", "g"]], curved.y).formula == "y ~ s(x) + g"


def test_k_check_finds_a_basis_that_is_too_small(curved):
    data = curved.assign(y=curved.y + np.sin(25 * curved.x))
    small, large = (md.gam(f"y ~ s(x, k = {k}) + z", data).k_check().iloc[0] for k in (5, 30))
    assert small.k_index < 0.5 < 0.9 < large.k_index
    assert small.p_value < 0.01 < 0.05 < large.p_value


def test_plots(curved):
    fit = md.gam('y ~ s(x) + ti(x, z) + s(g, bs = "re")', curved)
    figure = fit.plot(residuals=True)
    assert [axes.get_title().split(", ")[0] for axes in figure.axes] == fit.smooths.index.tolist()
    x, effect = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(effect, fit.predict({"x": x, "z": 0.5, "g": "a"}, "terms")["s(x)"])
    assert figure._repr_png_().startswith(b"\x89PNG")
