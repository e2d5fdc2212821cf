"""`glm` on skewed, gappy and overdispersed data, and from bad starts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import moindre as md
from moindre.core.families import FAMILIES

CONTINUOUS = [(name, link) for name, family in FAMILIES.items() if not family.discrete for link in family.links]


@pytest.mark.parametrize("fitter", [md.glm, md.gam])
@pytest.mark.parametrize(("family", "link"), CONTINUOUS)
def test_one_factor_gives_the_group_means_however_skewed(fitter, family, link):
    rng = np.random.default_rng(0)
    for _ in range(10):
        g = np.repeat(list("abc"), 4)
        y = rng.lognormal(0, 2.5, 12)
        fit = fitter("y ~ g", {"g": g, "y": y}, family, link)
        assert fit.converged
        np.testing.assert_allclose(fit.fitted, pd.Series(y).groupby(g).transform("mean"), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize("maxit", [1, 200])
@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize(("family", "link"), CONTINUOUS)
def test_no_fit_is_worse_than_its_null_model(family, link, offset, maxit):
    rng = np.random.default_rng(1)
    for _ in range(10):
        x, y = rng.lognormal(0, 1.5, (12, 2)), rng.lognormal(0, 2, 12)
        offsets = rng.uniform(0, 0.01, 12) if offset else None
        glance = md.glm(x, y, family, link, offset=offsets, maxit=maxit).glance()
        assert glance.deviance <= glance.null_deviance * (1 + 1e-9)


@pytest.mark.parametrize("start", [[200, 0], [-200, 0], [0, 100], [40, -90]])
@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log"), ("gamma", "log"), ("inverse_gaussian", "log")],
)
def test_any_start_leads_to_the_maximum(family, link, start):
    rng = np.random.default_rng(2)
    x = rng.random(80)
    y = {"binomial": rng.random(80) < x, "poisson": rng.poisson(3 * x)}.get(family, rng.gamma(2, np.exp(x)))
    fit = md.glm(x, y, family, link, start=start)
    assert fit.converged
    np.testing.assert_allclose(fit.coef, md.glm(x, y, family, link).coef, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Nearly collinear")
def test_a_small_group_is_solved_beside_a_huge_one():
    y = np.array([1e-3, 2e-3, 9e-3, 1e3, 3e3, 5e3])
    fit = md.glm("y ~ g", {"g": list("aaabbb"), "y": y}, "gaussian", "log")
    np.testing.assert_allclose(fit.predict({"g": ["a", "b"]}), [4e-3, 3e3], rtol=1e-5)


def test_a_mean_that_runs_to_zero_has_not_converged():
    with pytest.warns(md.FitWarning, match="did not converge.*running to zero"):
        fit = md.glm("y ~ g", {"g": list("aaabbb"), "y": [5, 6, 7, -2, 1, -1]}, "gaussian", "log")
    assert not fit.converged


@pytest.mark.parametrize("seed", range(5))
def test_a_maximum_on_the_boundary_is_the_constrained_one(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(40), rng.random((40, 2))])
    y = rng.poisson(6 * (x[:, 1] * x[:, 2]) ** 2)

    def half_deviance(coef):
        mu = np.maximum(x @ coef, 1e-12)
        return (special.xlogy(y, y / mu) - y + mu).sum()

    inside = optimize.LinearConstraint(x, lb=0)
    truth = optimize.minimize(half_deviance, [y.mean(), 0, 0], method="SLSQP", constraints=inside, tol=1e-13)
    with pytest.warns(md.FitWarning, match="boundary"):
        fit = md.glm(x[:, 1:], y, "poisson", "identity")
    assert fit.converged
    assert fit.glance().deviance == pytest.approx(2 * truth.fun, rel=1e-7)


def test_an_offset_does_not_hide_every_valid_start():
    rng = np.random.default_rng(3)
    x, offset = rng.random(200), rng.normal(0, 1, 200)
    y = rng.random(200) < np.exp(offset - 3.5 + 0.5 * x)
    with warnings.catch_warnings(action="ignore", category=md.FitWarning):
        assert md.glm(x, y, "binomial", "log", offset=offset).converged


@pytest.mark.parametrize(("family", "link"), [("binomial", "logit"), ("binomial", "probit"), ("poisson", "log")])
@pytest.mark.parametrize("level", ["a0", "z"], ids=["reference", "other"])
def test_one_rare_level_leaves_the_rest_their_tests_among_rare_events(family, link, level):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(size=60_000), "g": rng.choice(["b", "c"], 60_000)})
    data["y"] = 1 * (rng.random(60_000) < special.expit(2 * data.x - 7))
    rest = md.glm("y ~ x + g", data, family, link).tidy().set_index("term")
    data.loc[60_000] = [0.0, level, 0]
    with pytest.warns(md.FitWarning, match="g predicts 1 row exactly"):
        fit = md.glm("y ~ x + g", data, family, link)
    table = fit.tidy().set_index("term").dropna()
    assert fit.converged
    assert table.index.tolist() == (["x"] if level == "a0" else ["(Intercept)", "x", "gc"])
    pd.testing.assert_frame_equal(table.iloc[:, :3], rest.loc[table.index].iloc[:, :3], rtol=1e-4)


@pytest.mark.parametrize("fitter", [md.glm, md.gam])
def test_gross_overdispersion_is_a_warning_whose_advice_works(fitter):
    rng = np.random.default_rng(5)
    data = {"x": rng.random(300), "count": rng.negative_binomial(1, 0.05, 300)}
    data["hits"] = rng.binomial(40, rng.beta(2, 2, 300))
    for formula, family in [("count ~ x", "poisson"), ("cbind(hits, 40 - hits) ~ x", "binomial")]:
        with pytest.warns(md.FitWarning, match=f"Overdispersion.* quasi{family}"):
            fitter(formula, data, family)
        assert not fitter(formula, data, f"quasi{family}").notes


def test_frequency_weights_and_one_unlikely_event_are_no_overdispersion():
    rng = np.random.default_rng(6)
    x = rng.normal(size=500)
    counts = rng.poisson(np.exp(3 * x - 2))
    counts[x.argmin()] = 1
    assert not md.glm(x, counts, "poisson", weights=np.full(500, 20)).notes
    assert not md.glm(x, 1 * (counts > 0), "binomial", weights=np.full(500, 20)).notes


@pytest.mark.parametrize("fitter", [md.glm, md.gam])
def test_an_offset_that_looks_unlogged_is_a_warning(fitter):
    rng = np.random.default_rng(7)
    data = {"x": rng.random(300), "years": rng.uniform(0.1, 8, 300)}
    data["y"] = rng.poisson(data["years"])
    with pytest.warns(md.FitWarning, match=r"offset\(log\(years\)\)"):
        fitter("y ~ x + offset(years)", data, "quasipoisson")
    assert not fitter("y ~ x + offset(log(years))", data, "poisson").notes


@pytest.mark.filterwarnings("ignore:Only 300 of")
@pytest.mark.parametrize("how", ["missing", "no weight"])
@pytest.mark.parametrize("fitter", [md.lm, md.glmnet])
def test_the_centre_comes_from_rows_that_count_however_few(fitter, how):
    rng, kept = np.random.default_rng(8), slice(100, 400)
    data = pd.DataFrame({"t": 1.7e9 + rng.uniform(0, 300, 200_000), "z": rng.normal(size=200_000), "w": 0.0})
    data["y"] = (data.t - 1.7e9) / 100 + data.z + rng.normal(size=200_000)
    data.iloc[kept, 2] = 1.0
    gappy = data.assign(y=data.y.where(data.w > 0), w=1.0) if how == "missing" else data
    fits = [fitter("y ~ t + z", each, weights="w") for each in (gappy, data[kept])]
    np.testing.assert_allclose(*(fit.predict(data[:5]) for fit in fits), atol=1e-6)


def test_a_tiny_column_that_only_late_rows_hold_is_not_constant():
    x, y = np.zeros(100_000), np.random.default_rng(9).normal(size=100_000)
    x[-3:] = 1e-200
    assert md.lm(x, y).coef.iloc[1] * 1e-200 == pytest.approx(y[-3:].mean() - y[:-3].mean())


@pytest.mark.parametrize("fitter", [md.glm, md.gam])
def test_an_exposure_too_large_for_an_offset_is_named(fitter):
    holders = np.arange(1.0, 41) * 100
    with pytest.raises(md.DataError, match=r"offset\(log\(holders\)\)"):
        fitter("y ~ offset(holders)", {"y": holders // 30, "holders": holders}, "poisson")


@pytest.mark.parametrize("fitter", [md.glm, md.gam])
def test_separation_of_the_reference_level_under_a_heavy_tail(fitter):
    rng = np.random.default_rng(0)
    data = {
        "x": rng.normal(size=600),
        "g": ["a"] * 3 + list("bcd") * 199,
        "y": np.append([0] * 3, rng.random(597) < 0.4),
    }
    with pytest.warns(md.FitWarning, match="3 rows exactly"):
        fit = fitter("y ~ x + g", data, "binomial", "cauchit")
    assert fit.tidy().dropna().term.tolist() == ["x"]


def test_separated_rows_do_not_dilute_the_dispersion():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=600), "g": ["z"] * 400 + ["a", "b"] * 100})
    data["y"] = rng.negative_binomial(1, 0.15, 600) * (data.g != "z")
    with pytest.warns(md.FitWarning, match="separation"):
        scale = md.glm("y ~ x + g", data, "quasipoisson").glance().scale
    assert scale == pytest.approx(md.glm("y ~ x + g", data[400:], "quasipoisson").glance().scale)
    with pytest.warns(md.FitWarning, match="separation"), pytest.warns(md.FitWarning, match="Overdispersion"):
        md.glm("y ~ x + g", data, "poisson")


def test_means_on_both_sides_of_the_pole_are_a_warning():
    x = np.array([-3, -2, -1, 1, 2, 3.0])
    with pytest.warns(md.FitWarning, match="both signs"):
        md.glm(x, 1 / x + 0.01 * x**2, "gaussian", "inverse")


def test_a_smooth_of_a_positive_response_stays_off_the_pole():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 1, 300)
        data = {"x": x, "g": rng.geometric(0.3, 300), "y": rng.gamma(2, np.exp(np.sin(2 * x)) / 2)}
        assert md.gam("y ~ s(x) + factor(g)", data, "gaussian", "inverse").fitted.min() > 0


def test_drop1_goes_on_past_a_model_that_cannot_be_fitted():
    data = {"g": list("ab") * 10, "h": list("uuvv") * 5, "y": np.arange(1.0, 21)}
    with pytest.warns(md.FitWarning, match="No coefficients of the model with h"):
        table = md.drop1(md.glm("y ~ g + h - 1", data, "gamma"))
    assert table.deviance.isna().tolist() == [False, True, False]
