"""Classic examples, with R's figures."""

import numpy as np
import pandas as pd
import pytest

import moindre as md

TWO_ROWS = {"x1": [1.01, 1], "x2": [1, 1.01], "y": [0, 1]}


def test_straight_line_and_parabola():
    x = np.arange(10)
    np.testing.assert_allclose(md.lm("y ~ x", {"x": x, "y": 2 * x + 3}).coef, [3, 2], rtol=1e-14)
    curved = {"x": x, "y": 2 * x**2 + 3}
    assert np.abs(md.lm("y ~ x", curved).residuals).max() == pytest.approx(24)
    assert np.abs(md.lm("y ~ poly(x, 2)", curved).residuals).max() < 1e-12


def test_prestige():
    data = md.datasets.load("prestige")
    simple, multiple = md.lm("prestige ~ education", data), md.lm("prestige ~ education + income + women", data)
    np.testing.assert_allclose(simple.coef, [-10.731982, 5.360878], atol=5e-7)
    np.testing.assert_allclose(simple.glance()[["r_squared", "adj_r_squared"]], [0.7228, 0.7200], atol=5e-5)
    np.testing.assert_allclose(multiple.coef, [-6.794334203, 4.186637275, 0.001313560, -0.008905157], atol=5e-10)


def test_two_rows():
    with pytest.warns(md.FitWarning, match="more columns"):
        np.testing.assert_allclose(md.lm("y ~ .", TWO_ROWS).coef, [101, -100, np.nan])
    with pytest.warns(md.FitWarning, match="no residual degrees"):
        np.testing.assert_allclose(md.lm("y ~ . - 1", TWO_ROWS).coef, [-49.751244, 50.248756], atol=5e-7)


def test_economics_with_its_dates():
    fit = md.lm("unemploy ~ .", md.datasets.load("economics"))
    assert len(fit.coef) == 6
    assert (fit.coef["date"], fit.glance().r_squared) == pytest.approx((1.6437605, 0.8781556), abs=5e-8)


@pytest.mark.parametrize(
    ("name", "formula", "r_squared"), [("trees", "Volume ~ .", 0.94795), ("longley", "Employed ~ .", 0.995479)]
)
def test_exercises(name, formula, r_squared):
    assert md.lm(formula, md.datasets.load(name)).glance().r_squared == pytest.approx(r_squared, abs=5e-7)


def test_made_variable(outside_data):
    path = outside_data / "500_Person_Gender_Height_Weight_Index.csv"
    found = [
        md.lm(f"Index ~ Height + Weight{more}", path).glance().r_squared
        for more in ("", "+ I(Weight / (Height / 100)^2)")
    ]
    assert found == pytest.approx([0.825907, 0.867323], abs=5e-7)


def test_communities_fit_perfectly(outside_data):
    data = pd.read_csv(outside_data / "communities.data", header=None, na_values="?").drop(columns=3).dropna()
    with pytest.warns(md.FitWarning, match="more columns"):
        fit = md.lm(data.iloc[:, :-1], data.iloc[:, -1])
    assert fit.coef.notna().sum() == 123
    assert np.abs(fit.residuals).max() < 1e-9
