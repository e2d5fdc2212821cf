"""Coefficients, residuals, covariances, intervals and predictions, against R's."""

import numpy as np
import pytest
from inference_cases import assert_close, fit_of, is_glm, recorded, table
from scipy import special

import moindre as md


def assert_covariance(ours, theirs):
    """On the scale of correlations, so that an entry near zero is held to the same standard as the others."""
    theirs = np.array(theirs, dtype=float)
    scale = np.sqrt(np.outer(np.diag(theirs), np.diag(theirs)))
    assert_close(np.asarray(ours) / scale, theirs / scale, rtol=0, atol=1e-6)


@recorded("fit")
def test_coefficients(case):
    tidy = fit_of(**case["model"]).tidy()
    assert list(tidy.term) == case["terms"]
    assert_close(tidy.estimate, case["estimate"])
    errors, statistics, p_values = np.array(case["table"]).T
    tidy = tidy.dropna(subset="estimate")
    assert_close(tidy.std_error, errors)
    assert_close(tidy.statistic, statistics)
    assert_close(np.log(tidy.p_value + 1e-300), np.log(p_values + 1e-300))


@recorded("fit", where=is_glm)
@pytest.mark.filterwarnings("ignore:Overdispersion")
def test_default_tolerance_is_enough(case):
    fit = md.glm(**case["model"] | {"data": table(case["model"]["data"])})
    assert fit.converged
    gaps = (fit.coef - np.array(case["estimate"], dtype=float)).dropna()
    # The fit stops once the deviance would fall by under 1e-11 of itself, which is a step of this many errors.
    promised = np.sqrt(1e-11 * case["glance"]["deviance"] / case["glance"]["scale"])
    assert np.abs(gaps / np.array(case["table"])[:, 0]).max() < promised


@recorded("fit")
def test_glance(case):
    expected = case["glance"]
    assert_close(fit_of(**case["model"]).glance()[list(expected)], list(expected.values()), atol=1e-12)


@recorded("fit")
def test_values_per_row(case):
    fit, expected = fit_of(**case["model"]), case["rows"]
    kinds = ("deviance", "pearson", "working", "response")
    rows = fit.augment().assign(**{kind: fit.resid(kind) for kind in kinds}).loc[expected["index"]]
    for name in (*kinds, "fitted", "hat", "cooksd", "std_resid"):
        theirs = np.array(expected[name], dtype=float)
        if name == "hat":
            theirs = np.nan_to_num(theirs)  # R leaves out a row of zero weight, whose leverage is zero
        assert_close(rows[name], theirs, atol=1e-6 * np.nanmax(np.abs(theirs)))
    assert_close(rows.resid, rows.response, atol=1e-12)


@recorded("fit")
def test_covariances(case):
    fit = fit_of(**case["model"])
    assert_covariance(fit.vcov(), case["vcov"])
    kept = fit.coef.notna()
    for kind, expected in case["robust"].items():
        assert_covariance(fit.vcov(kind).loc[kept, kept], expected)
        assert_close(fit.tidy(vcov=kind).std_error[kept.to_numpy()], np.sqrt(np.diag(expected)))


@recorded("fit")
def test_wald_intervals(case):
    fit = fit_of(**case["model"])
    if not is_glm(case):
        assert_close(fit.confint(0.9), case["confint"])
        return
    limits = np.array(case["wald"], dtype=float)
    assert_close(fit.confint(0.9, method="wald"), limits, atol=1e-6 * np.nanmin(np.ptp(limits, axis=1)))


@recorded("fit", where=lambda case: is_glm(case) and case["confint"])
def test_profile_intervals(case):
    ours, theirs = fit_of(**case["model"]).confint(0.9).to_numpy(), np.array(case["confint"], dtype=float)
    width = np.ptp(theirs, axis=1, keepdims=True)
    # R interpolates between a few points of the profile.
    assert_close(ours / width, theirs / width, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("data", "response", "names", "options"),
    [
        ("birthwt", "low", ["lwt", "ht"], {"family": "binomial"}),
        ("birthwt", "low", ["lwt", "smoke"], {"family": "binomial", "link": "cauchit", "weights": "w0"}),
        ("mtcars", "am", ["wt", "hp"], {"family": "binomial"}),
        ("mtcars", "carb", ["wt", "hp"], {"family": "poisson", "link": "sqrt"}),
        ("mtcars", "carb", ["wt", "hp"], {"family": "quasipoisson"}),
        ("mtcars", "mpg", ["wt", "hp"], {"family": "gamma", "link": "log"}),
    ],
)
def test_deviance_at_a_profile_limit_has_risen_by_the_quantile(data, response, names, options):
    fit = fit_of(data, f"{response} ~ {' + '.join(names)}", **options)
    limits, glance = fit.confint(0.95), fit.glance()
    for name, other in (names, names[::-1]):
        assert limits.lwr[name] < fit.coef[name] < limits.upr[name]
        for limit in limits.loc[name]:
            held = md.glm(f"{response} ~ {other}", table(data), offset=limit * table(data)[name], **options)
            assert_close((held.glance().deviance - glance.deviance) / glance.scale, special.chdtri(1, 0.05))


@recorded("fit", where=lambda case: case["vif"])
def test_variance_inflation(case):
    assert_close(fit_of(**case["model"]).vif(), case["vif"])


@recorded("fit")
def test_predictions(case):
    fit, expected = fit_of(**case["model"]), case["predict"]
    new = table(case["model"]["data"]).iloc[[1, 4, 10]]
    if is_glm(case):
        for type in ("link", "response"):
            assert_close(fit.predict(new, type, se=True).T, [expected[type]["fit"], expected[type]["se.fit"]])
        return
    assert_close(fit.predict(new, se=True).se, expected["se"])
    assert_close(fit.predict(new, interval="confidence", level=0.9), expected["confidence"])
    assert_close(fit.predict(new, interval="prediction", weights="w"), expected["prediction"])


@pytest.mark.parametrize(("link", "mean"), [("log", np.exp), ("inverse", np.reciprocal)])
def test_confidence_band_of_a_glm_is_made_on_the_link_scale(link, mean):
    fit = fit_of("mtcars", "mpg ~ wt + hp", family="gamma", link=link)
    eta = fit.predict(type="link", se=True)
    margin = special.stdtrit(29, 0.975) * eta.se
    expected = np.sort([mean(eta.fit - margin), mean(eta.fit + margin)], axis=0)
    assert_close(fit.predict(interval="confidence")[["lwr", "upr"]].T, expected, rtol=1e-12)
