"""What the diagnostic panels, the fitted curve and the scatter-plot matrix draw."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from inference_cases import assert_close, fit_of, table
from matplotlib.text import Text
from scipy import special

import moindre as md


def points(axes):
    return np.asarray(axes.collections[0].get_offsets()).T


def texts(artists):
    return [each.get_text() for each in artists]


def render(figure):
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=40)
    assert picture.getvalue().startswith(b"\x89PNG")


def test_panels_of_a_linear_model():
    fit = fit_of("mtcars", "mpg ~ wt + hp")
    rows = fit.augment()
    fitted, quantiles, spread, leverage = fit.plot().axes
    assert_close(points(fitted), [rows.fitted, rows.resid])
    assert_close(points(quantiles), [special.ndtri((rows.std_resid.rank() - 0.5) / 32), rows.std_resid])
    assert_close(points(spread), [rows.fitted, np.sqrt(rows.std_resid.abs())])
    assert_close(points(leverage), [rows.hat, rows.std_resid])
    assert texts(fitted.texts) == [str(row) for row in rows.resid.abs().nlargest(3).index]
    assert texts(leverage.texts) == [str(row) for row in rows.cooksd.nlargest(3).index]
    (contour,) = (line for line in leverage.lines if line.get_label() == "Cook's distance 0.5")
    hat, residual = contour.get_data()
    assert_close(residual**2 * hat / (3 * (1 - hat)), np.full(len(hat), 0.5))


def test_panels_of_a_logistic_model():
    fit = fit_of("birthwt", "low ~ lwt + smoke", family="binomial")
    fitted, quantiles, _, leverage = fit.plot().axes
    assert_close(points(fitted), [fit.predict(type="link"), fit.resid("pearson")])
    assert_close(points(quantiles)[1], fit.augment().std_resid.abs())
    assert points(quantiles)[0].min() > 0
    assert leverage.get_legend() is None  # no row comes near a Cook's distance of 0.5


def test_the_names_of_close_rows_do_not_overlap():
    figure = md.lm("unemploy ~ poly(date, 3)", table("economics")).plot()
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [Text.get_window_extent(name) for name in axes.texts]
        assert len(boxes) == 3
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_rows_of_zero_weight_are_not_drawn():
    fit = fit_of("mtcars", "mpg ~ wt", weights="w0")
    assert [points(axes).shape[1] for axes in (*fit.plot().axes, *fit.plot_fit().axes)] == [24] * 5


def test_a_balanced_design_has_no_leverage_to_show():
    fit = fit_of("warpbreaks", "breaks ~ wool * tension")
    last = fit.plot().axes[-1]
    assert last.get_title().startswith("Constant Leverage")
    assert_close(points(last), [np.arange(54), fit.augment().std_resid])


def test_panels_of_a_fit_with_no_residual_degrees_of_freedom():
    with pytest.warns(md.FitWarning):
        figure = md.lm("y ~ x", {"x": [0, 1], "y": [3, 5]}).plot()
    assert [texts(axes.texts) for axes in figure.axes[1:]] == [["The fit is exact"]] * 3
    render(figure)


def test_many_rows_are_thinned_but_keep_their_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    y[123_456] = 50
    fit = md.lm("y ~ x", {"x": x, "y": y})
    figure = fit.plot()
    assert "4,000 of 200,000 rows" in figure.get_suptitle()
    for axes in figure.axes:
        assert 4_000 <= points(axes).shape[1] <= 4_050
        assert "123456" in texts(axes.texts)
    assert "4,000 of 200,000 rows" in fit.plot_fit().axes[0].get_title()


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_the_curve_holds_other_columns_at_typical_values(interval):
    fit, data = fit_of("prestige", "prestige ~ education + log(income) + type"), table("prestige").dropna()
    (axes,) = fit.plot_fit("income", interval=interval, level=0.8).axes
    x, y = axes.lines[0].get_data()
    new = pd.DataFrame({"income": x, "education": data.education.median(), "type": "bc"})
    expected = fit.predict(new, interval=interval, level=0.8)
    assert_close(y, expected.fit)
    assert_close(np.unique(axes.collections[1].get_paths()[0].vertices[:, 1]), np.unique(expected[["lwr", "upr"]]))
    assert_close(points(axes), [data.income, data.prestige])
    assert axes.get_title() == f"Fit and 80% {interval} band\nat education = 10.61, type = bc"


def test_a_factor_has_a_point_per_level():
    (axes,) = fit_of("mtcars", "carb ~ factor(cyl)", family="poisson").plot_fit().axes
    assert texts(axes.get_xticklabels()) == ["4", "6", "8"]
    assert_close(axes.lines[0].get_ydata(), table("mtcars").groupby("cyl").carb.mean())


def test_the_axis_of_a_logistic_curve_names_the_success():
    (axes,) = md.glm("wool ~ breaks", table("warpbreaks"), "binomial").plot_fit().axes
    assert axes.get_ylabel() == "P(wool = B)"
    assert set(points(axes)[1]) == {0, 1}


def test_an_offset_given_beside_the_formula_is_held_too():
    fit = md.lm("mpg ~ wt", table("mtcars"), offset=table("mtcars").qsec.to_numpy())
    x, y = fit.plot_fit().axes[0].lines[0].get_data()
    assert_close(y, fit.coef.iloc[0] + fit.coef.wt * x + table("mtcars").qsec.median())


def test_there_is_no_curve_without_a_predictor():
    with pytest.raises(md.FitError, match="no predictor"):
        fit_of("mtcars", "mpg ~ 1").plot_fit()


def test_names_are_never_read_as_mathematics():
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    data = pd.DataFrame({"$x$": x, "a$_$b": ["$_$", "<i>"] * 6, "<b>": y}, index=[f"$_{row}_$" for row in range(12)])
    fit = md.lm("`<b>` ~ `$x$` + `a$_$b`", data)
    curve = fit.plot_fit()
    assert (curve.axes[0].get_xlabel(), curve.axes[0].get_ylabel()) == (r"\$x\$", "<b>")
    for figure in (fit.plot(), curve, fit.plot_fit("a$_$b"), md.pairs(data)):
        render(figure)  # Matplotlib cannot parse $_$


def test_pairs():
    data = table("iris")
    figure = md.pairs(data, ["Sepal.Length", "Petal.Width", "Species"])
    grid = np.reshape(figure.axes[:9], (3, 3))
    assert_close(points(grid[1, 0]), [data["Sepal.Length"], data["Petal.Width"]])
    assert_close(points(grid[2, 0])[1], np.repeat([1, 2, 3], 50))
    assert texts(grid[2, 0].get_yticklabels()) == ["setosa", "versicolor", "virginica"]
    assert [sum(bar.get_height() for bar in axes.patches) for axes in figure.axes[9:]] == [150] * 3


def test_pairs_needs_two_columns_that_exist():
    with pytest.raises(md.OptionError, match="2 to 15 columns"):
        md.pairs(table("iris"), "Species")
    with pytest.raises(md.DataError, match="Did you mean 'Species'"):
        md.pairs(table("iris"), ["species", "Petal.Width"])


def test_pairs_takes_constant_and_empty_columns():
    figure = md.pairs({"constant": [1e18] * 3, "empty": [np.nan] * 3, "partly": [1.0, np.inf, 2.0]})
    assert [sum(bar.get_height() for bar in axes.patches) for axes in figure.axes[9:]] == [0, 0, 2]
    render(figure)
