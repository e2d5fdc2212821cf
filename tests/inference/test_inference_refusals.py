"""Comparisons that would mean nothing, and options with values that they cannot take."""

import numpy as np
import pytest
from inference_cases import assert_close, fit_of, table

import moindre as md


def cars(formula, **options):
    return fit_of("mtcars", formula, **options)


@pytest.mark.parametrize("options", [{}, {"weights": "w0"}, {"family": "gamma", "link": "log"}])
@pytest.mark.parametrize("small", ["mpg ~ qsec", "mpg ~ log(wt)", "mpg ~ wt + offset(drat / 10)"])
def test_anova_refuses_fits_that_are_not_nested(small, options):
    for formulas in ((small, "mpg ~ wt + hp"), ("mpg ~ wt + hp", small)):
        with pytest.raises(md.FitError, match="not nested"):
            md.anova(*(cars(formula, **options) for formula in formulas))


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize(
    ("data", "small", "large", "options"),
    [
        ("longley", "Employed ~ poly(Year, 2)", "Employed ~ Year + I(Year^2) + I(Year^3)", {}),
        ("mtcars", "am ~ wt", "am ~ wt + factor(gear)", {"family": "binomial"}),
        ("mtcars", "mpg ~ wt", "mpg ~ wt + hp", {"family": "gamma", "link": "identity", "epsilon": 1e-2}),
    ],
    ids=["nearly collinear", "separated", "loosely converged"],
)
def test_anova_recognises_nesting_in_awkward_fits(data, small, large, options):
    fits = [fit_of(data, formula, **options) for formula in (small, large)]
    assert 0 < md.anova(*fits).p_value.iloc[1] < 1


def test_anova_gives_no_test_between_fits_of_one_size():
    assert md.anova(cars("mpg ~ wt"), cars("mpg ~ hp")).p_value.isna().all()


def test_anova_refuses_different_rows():
    with pytest.raises(md.FitError, match=r"different rows \(116 and 111\)"):
        md.anova(fit_of("airquality", "Ozone ~ Wind"), fit_of("airquality", "Ozone ~ Wind + Solar.R"))
    with pytest.raises(md.FitError, match="different responses, weights or rows"):
        md.anova(md.lm("mpg ~ wt", table("mtcars")[:16]), md.lm("mpg ~ wt + hp", table("mtcars")[16:]))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("log(mpg) ~ wt + hp", {}, "different responses"),
        ("mpg ~ wt + hp", {"weights": "w"}, "weights"),
        ("mpg ~ wt + hp", {"family": "gamma"}, "different families"),
        ("mpg ~ wt + hp", {"family": "gaussian", "link": "log"}, "or links"),
    ],
)
def test_anova_refuses_another_likelihood(formula, options, cause):
    with pytest.raises(md.FitError, match=cause):
        md.anova(cars("mpg ~ wt"), cars(formula, **options))


@pytest.mark.parametrize("options", [{}, {"family": "poisson"}])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: md.anova(), "takes the results of lm or glm"),
        (lambda fit: md.anova(fit, "carb ~ wt"), "takes the results of lm or glm"),
        (lambda fit: md.anova(fit, test="chisq"), "Did you mean 'Chisq'"),
        (lambda fit: md.drop1(fit, test="t"), "test cannot be 't'"),
        (lambda fit: md.drop1(fit, k="bic"), "k must be a number"),
        (lambda fit: md.step(fit, k=-1), "k must be a number"),
        (lambda fit: md.step(fit, "~ wt + hp"), "takes the results of lm or glm"),
        (lambda fit: md.step(fit, direction="up"), "direction cannot be 'up'"),
        (lambda fit: md.step(fit, direction="forward"), "needs a scope"),
        (lambda fit: md.step(fit, keep=["qsec"]), "keep cannot be 'qsec'"),
        (lambda fit: md.step(fit, cars("carb ~ wt")), "lacks hp"),
        (lambda fit: md.step(fit, cars("mpg ~ wt * hp")), "must share their response"),
        (lambda fit: fit.resid("studentised"), "type cannot be 'studentised'"),
        (lambda fit: fit.vcov("HC9"), "covariance type cannot be 'HC9'"),
        (lambda fit: fit.summary(vcov="hc3"), "Did you mean 'HC3'"),
        (lambda fit: fit.confint(95), "level must be a number between 0 and 1"),
        (lambda fit: fit.predict(type="terms"), "type cannot be 'terms'"),
        (lambda fit: fit.predict(type="class"), "needs a response of classes"),
        (lambda fit: fit.predict(type="class", se=True), "no standard error"),
        (lambda fit: fit.predict(interval="conf"), "interval cannot be 'conf'"),
        (lambda fit: fit.predict(interval="confidence", level=0), "level must be"),
        (lambda fit: fit.plot_fit("qsec"), "column cannot be 'qsec'"),
        (lambda fit: fit.plot_fit(interval=None), "interval cannot be None"),
    ],
)
def test_bad_options(call, message, options):
    with pytest.raises(md.OptionError, match=message):
        call(cars("carb ~ wt + hp", **options))


def test_options_that_a_poisson_model_cannot_take():
    fit = cars("carb ~ wt + hp", family="poisson")
    with pytest.raises(md.OptionError, match="test cannot be 'F'"):
        md.anova(fit, test="F")
    with pytest.raises(md.OptionError, match="needs a Gaussian linear model"):
        fit.predict(interval="prediction")
    with pytest.raises(md.OptionError, match="method cannot be 'profile'"):
        fit.confint(method="profile", vcov="HC0")


def test_step_needs_an_aic():
    with pytest.raises(md.FitError, match="no finite AIC"):
        md.step(cars("carb ~ wt + hp", family="quasipoisson"))


def test_step_keeps_to_the_rows_of_its_scope():
    scope = fit_of("airquality", "Ozone ~ Wind + Temp + Solar.R + Day")
    chosen = md.step(fit_of("airquality", "Ozone ~ 1"), scope, k=10)
    assert chosen.formula == "Ozone ~ Temp + Wind"
    assert_close(chosen.coef, md.lm(chosen.formula, table("airquality").dropna()).coef, rtol=1e-12)


@pytest.mark.parametrize("formula", ["mpg ~ 0 + factor(vs) + factor(cyl) + wt", "mpg ~ (wt + hp + factor(am))^2"])
def test_the_result_of_step_is_the_fit_of_its_formula(formula):
    start = cars(formula)
    chosen = md.step(start)
    again = md.lm(chosen.formula, table("mtcars"))
    assert chosen.glance().aic < start.glance().aic
    assert list(chosen.coef.index) == list(again.coef.index)
    assert_close(chosen.predict(table("mtcars")), again.fitted, rtol=1e-12)


def test_a_row_of_full_leverage():
    fit = cars("mpg ~ wt + I(carb == 8)")
    assert fit.augment().hat[30] == 1
    assert fit.augment().loc[30, ["cooksd", "std_resid"]].isna().all()
    assert np.isfinite(fit.vcov("HC1").to_numpy()).all()
    with pytest.raises(md.FitError, match="HC3 is undefined, because row 30 has leverage 1"):
        fit.vcov("HC3")


@pytest.mark.parametrize(
    ("formula", "cause"), [("mpg ~ 0 + wt + hp", "intercept"), ("mpg ~ wt + I(2 * wt)", "aliased")]
)
def test_vif_is_refused_where_it_means_nothing(formula, cause):
    with pytest.raises(md.FitError, match=cause):
        cars(formula).vif()


def test_a_weighted_fit_warns_of_prediction_intervals_without_weights():
    fit, new = cars("mpg ~ wt", weights="w"), {"wt": [3.0]}
    with pytest.warns(md.FitWarning, match="assume a weight of 1"):
        assumed = fit.predict(new, interval="prediction")
    assert_close(assumed, fit.predict(new, interval="prediction", weights=[1.0]), rtol=1e-15)
