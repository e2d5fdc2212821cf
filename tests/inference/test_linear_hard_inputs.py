"""Awkward inputs get a clear error or a note, never a silently wrong number."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import moindre as md


@pytest.fixture(params=[md.lm, md.glm], ids=["lm", "glm"])
def fitter(request):
    return request.param


@pytest.fixture(autouse=True, params=[7, 10_000], ids=["chunks", "whole"])
def _chunked(request, chunk_rows):
    chunk_rows(request.param)


def noted(fit, text):
    return any(text in note for note in fit.notes) and text in fit.summary()


def test_exact_collinearity_aliases_the_later_column(base, fitter):
    fit = fitter("y ~ x + z + x2 + I(z^2)", base.assign(x2=0.1 * base.x - 3 * base.z + 7))
    assert fit.coef.isna().tolist() == [False, False, False, True, False]
    np.testing.assert_allclose(fit.coef.dropna(), fitter("y ~ x + z + I(z^2)", base).coef, rtol=1e-10)
    assert noted(fit, "x2 is a combination of (Intercept), x and z")


def test_collinearity_far_from_the_origin(base, fitter):
    data = base.assign(x=base.x + 1e9, z=base.z + 1e9)
    assert fitter("y ~ x + z + I(x + z)", data).coef.isna().tolist() == [False, False, False, True]


def test_prediction_that_breaks_an_alias_warns(base, fitter):
    data = base.assign(x2=2 * base.x)
    fit = fitter("y ~ x + x2", data)
    np.testing.assert_allclose(fit.predict(data), fit.fitted)
    with pytest.warns(md.FitWarning, match="do not determine"):
        fit.predict({"x": 1.0, "x2": 5.0})


@pytest.mark.parametrize("gap", [1e-6, 1e-9])
def test_near_collinearity_fits_and_warns(base, fitter, gap):
    noise = np.random.default_rng(2).standard_normal(50)
    with pytest.warns(md.FitWarning, match="Nearly collinear columns: x and x2"):
        fit = fitter("y ~ x + x2 + z", base.assign(x2=base.x + gap * noise))
    assert fit.coef["x2"] * gap == pytest.approx(fitter("y ~ x + e + z", base.assign(e=noise)).coef["e"], rel=1e-4)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e9, "same", True])
def test_constant_column(base, fitter, value):
    fit = fitter("y ~ x + k + z", base.assign(k=value))
    assert fit.coef.isna().tolist() == [False, False, True, False]
    assert noted(fit, f"{fit.coef.index[2]} is constant")


def test_constant_response(base):
    with pytest.warns(md.FitWarning, match="response y is constant"):
        fit = md.lm("y ~ x + z", base.assign(y=0.1))
    assert fit.coef.tolist() == [0.1, 0, 0]
    assert np.isnan(fit.glance().r_squared)
    assert "NaN" in fit.summary()
    with pytest.raises(md.DataError, match="response y is constant"):
        md.glm("y ~ x", base.assign(y=3), "poisson")


@pytest.mark.parametrize("width", [12, 300])
def test_more_columns_than_rows(fitter, width):
    rng = np.random.default_rng(3)
    x, y = rng.standard_normal((10, width)), rng.standard_normal(10)
    with pytest.warns(md.FitWarning, match="more columns .* than rows .* lasso"):
        fit = fitter(x, y)
    np.testing.assert_allclose(fit.coef[:10], np.linalg.solve(np.column_stack([np.ones(10), x[:, :9]]), y))
    assert fit.coef[10:].isna().all()
    assert noted(fit, "more columns")


def test_too_few_rows(base, fitter):
    with pytest.raises(md.DataError, match="too few rows"):
        fitter("y ~ x", base.head(1))
    with pytest.raises(md.DataError, match="no rows .* empty"):
        fitter("y ~ x", base.head(0))
    with pytest.raises(md.DataError, match=r"no rows .* missing in x \(25\) and z \(25\)"):
        fitter("y ~ x + z", base.assign(x=base.x[:25], z=base.z[25:]))


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x + poly(z, 2)", "y ~ factor(z)"])
@pytest.mark.parametrize("empty", [np.nan, None])
def test_column_with_no_values(base, fitter, formula, empty):
    with pytest.raises(md.DataError, match=r"z'? is missing in every row"):
        fitter(formula, base.assign(z=empty))


def test_missing_cells_are_dropped_and_counted(base, fitter):
    data = base.copy()
    data.loc[[3, 20], "x"] = data.loc[20, "z"] = np.nan
    fit = fitter("y ~ x + z", data)
    np.testing.assert_allclose(fit.coef, fitter("y ~ x + z", data.dropna()).coef)
    assert noted(fit, "Dropped 2 of 50 rows; missing values: x (2) and z (1)")
    assert fit.augment().index.equals(data.dropna().index)
    assert np.flatnonzero(np.isnan(fit.predict(data))).tolist() == [3, 20]


def test_level_seen_only_in_a_dropped_row_gets_no_column(base, fitter):
    data = base.assign(g=["rare"] + ["a", "b"] * 24 + ["a"], x=base.x[1:])
    fit = fitter("y ~ x + g", data)
    assert fit.coef.index.tolist() == ["(Intercept)", "x", "gb"]
    assert np.isnan(fit.predict(data)[0])


def test_undefined_transform_warns(base, fitter):
    with pytest.warns(md.FitWarning, match=rf"undefined .* log\(x\) \({(base.x < 0).sum()}\)"):
        fitter("y ~ log(x)", base)


@pytest.mark.parametrize("formula", ["y ~ x + z", "x ~ y", "y ~ scale(x)", "y ~ x:z", "y ~ sin(x)"])
def test_infinity_names_column_and_row(base, fitter, formula):
    data = base.set_axis(range(100, 150))
    data.loc[133, "x"] = np.inf
    with pytest.raises(md.DataError, match="x is infinite in row 133"):
        fitter(formula, data)


def test_zero_weights_are_not_observations(base, fitter):
    weights = np.r_[np.zeros(10), np.linspace(1, 2, 40)]
    junk = base.assign(x=np.r_[np.full(10, 1e15), base.x[10:]])
    fit, kept = fitter("y ~ x + z", junk, weights=weights), fitter("y ~ x + z", base[10:], weights=weights[10:])
    assert fit.glance().df_residual == 37
    pd.testing.assert_frame_equal(fit.tidy(), kept.tidy(), rtol=1e-9)
    pd.testing.assert_series_equal(fit.glance(), kept.glance(), rtol=1e-9)


def test_bad_weights(base, fitter):
    fit = partial(fitter, "y ~ x", base)
    with pytest.raises(md.DataError, match="Every weight is zero"):
        fit(weights=np.zeros(50))
    with pytest.raises(md.DataError, match="negative in row 17"):
        fit(weights=np.where(np.arange(50) == 17, -1, 1))
    with pytest.raises(md.DataError, match="weights has 49 values"):
        fit(weights=np.ones(49))
    with pytest.raises(md.DataError, match="another order"):
        fit(weights=base.x.abs().sort_values())


@pytest.mark.parametrize("value", [1, "yes", True])
def test_single_class_response(base, value):
    with pytest.raises(md.DataError, match=r"response y has a single class, '?(1|yes|TRUE)"):
        md.glm("y ~ x", base.assign(y=value), "binomial")


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x", "binomial", "in row 0, .* 0 or 1"),
        ("y ~ x", "poisson", "zero or more"),
        ("pmax(y, 0) ~ x", "gamma", "is 0 in row .* above zero"),
        ("cbind(3, round(y)) ~ x", "binomial", "negative count in row"),
        ("cbind(y, z) ~ x", "gaussian", "2 columns"),
        ("cut(y, 3) ~ x", "binomial", "3 classes"),
    ],
)
def test_response_outside_the_family(base, formula, family, message):
    with pytest.raises(md.DataError, match=message):
        md.glm(formula, base, family)


def test_identifier_is_refused(base, fitter):
    data = base.assign(id=[f"p{number}" for number in range(50)])
    with pytest.raises(md.DataError, match=r"'id' .* identifier .* - id"):
        fitter("y ~ .", data)
    assert len(fitter("y ~ . - id", data).coef) == 3


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(abs(x))", "x ~ y"])
def test_stray_text_among_numbers(base, fitter, formula):
    data = base.astype({"x": object})
    data.loc[12, "x"] = "oops"
    with pytest.raises(md.DataError, match=r"x.* 'oops' in row 12.* missing"):
        fitter(formula, data)
    with pytest.warns(md.FitWarning, match="Rows were dropped"):
        assert fitter("y ~ as.numeric(x)", data).glance().nobs == 49


@pytest.mark.parametrize("term", ["g", "factor(g)", "x:g"])
def test_unseen_level(base, fitter, term):
    fit = fitter(f"y ~ {term}", base.assign(g=list("ab") * 25))
    with pytest.raises(md.DataError, match=r"g\)? has the level 'c' in row 1.* 'a' and 'b'"):
        fit.predict({"g": ["a", "c"], "x": [0, 0]})


def test_columns_are_matched_by_name(base, fitter):
    for fit in (fitter("y ~ x + z", base), fitter(base[["x", "z"]], base.y)):
        np.testing.assert_allclose(fit.predict(base[["z", "y", "x"]]), fit.fitted)
        assert fit.predict(base[["z", "x"]].iloc[4]) == pytest.approx(fit.fitted[4])
        with pytest.raises(md.DataError, match="no column 'z'"):
            fit.predict(base[["x"]])
    with pytest.raises(md.DataError, match="fitted on 2 columns, but this x has 3"):
        fitter(base[["x", "z"]].to_numpy(), base.y).predict(base.to_numpy())
    with pytest.raises(md.DataError, match="named columns"):
        fitter("y ~ x + z", base).predict(base[["x", "z"]].to_numpy())


@pytest.mark.parametrize(
    "spell",
    [lambda d: d, lambda d: d.date, lambda d: d.tz_localize("UTC").tz_convert("Asia/Tokyo"), lambda d: d.astype(str)],
)
def test_dates_are_days_since_1970(base, fitter, spell):
    dates = pd.date_range("2020-01-01", periods=50)
    fit = fitter("y ~ when", base.assign(when=spell(dates)))
    np.testing.assert_allclose(fit.coef, fitter("y ~ when", base.assign(when=18262 + np.arange(50))).coef)
    assert fit.predict({"when": ["2020-01-02T00:00Z"]})[0] == pytest.approx(fit.fitted[1])


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), ("alive", "Dead")])
def test_second_level_is_the_success(base, labels):
    success = base.x + np.random.default_rng(4).logistic(size=50) > 0
    fit = md.glm("y ~ x", base.assign(y=np.array(labels)[success.astype(int)]), "binomial")
    np.testing.assert_allclose(fit.coef, md.glm("y ~ x", base.assign(y=success.astype(int)), "binomial").coef)
    assert noted(fit, f"{labels[1] if labels[1] is not True else 'TRUE'}' as the success")
    assert fit.predict({"x": [-9, 9]}, type="class").tolist() == list(labels)


def test_iteration_limit_is_flagged(base):
    with pytest.warns(md.FitWarning, match="did not converge in 1 iteration"):
        fit = md.glm("round(exp(y / 2)) ~ x", base, "poisson", maxit=1)
    assert not fit.converged
    assert fit.glance().deviance < fit.glance().null_deviance


def test_misspelt_names(base, fitter):
    with pytest.raises(md.DataError, match="Did you mean 'income'"):
        fitter("y ~ incme", base.assign(income=1))
    with pytest.raises(md.OptionError, match="Did you mean 'binomial'"):
        md.glm("y ~ x", base, "binomal")
    with pytest.raises(TypeError):
        fitter("y ~ x", base, weight="z")


def test_too_many_columns_is_refused():
    codes = np.arange(400)
    with pytest.raises(md.FormulaError, match="40,000 of them for a:b; the limit is 10,000"):
        md.lm("y ~ a:b", {"y": codes, "a": (codes // 2).astype(str) + "a", "b": (codes % 200).astype(str) + "b"})
