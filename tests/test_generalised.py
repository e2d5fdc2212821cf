"""The fitting loop against optimality conditions, and separation against a linear programme."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import moindre as md
from moindre.core.families import FAMILIES, family_named

PAIRS = [(name, link) for name, family in FAMILIES.items() for link in family.links if not name.startswith("quasi")]


def simulate(name, link, n_rows, seed):
    rng = np.random.default_rng(seed)
    family = family_named(name, link)
    x = rng.uniform(-1, 1, (n_rows, 3))
    low, high = family.link.of_mean(np.array([0.25, 0.6] if name == "binomial" else [2.0, 5.0]))
    mu = family.link.mean((low + high) / 2 + (high - low) * x @ [0.3, -0.2, 0.0])
    y = {
        "gaussian": lambda: rng.normal(mu, 0.3),
        "binomial": lambda: rng.binomial(1, mu),
        "poisson": lambda: rng.poisson(mu),
        "gamma": lambda: rng.gamma(8, mu / 8),
        "inverse_gaussian": lambda: rng.wald(mu, 30),
    }[name]()
    return x, y.astype(float), family


@pytest.mark.parametrize(("name", "link"), PAIRS)
def test_working_response_is_the_derivative_of_the_deviance(name, link):
    x, y, family = simulate(name, link, 30, seed=0)
    eta, weights = md.glm(x[:, :0], y, name, link).predict(type="link") * (1 + x[:, 0] / 20), x[:, 1] + 2
    _, root, pearson = family.working(y, weights, eta)
    above, below = (family.working(y, weights, eta + step).unit_deviance for step in (1e-6, -1e-6))
    np.testing.assert_allclose((above - below) / 2e-6, -2 * root * pearson, rtol=1e-5, atol=1e-7)
    above, below = (np.multiply(*family.working(y, weights, eta + step)[1:]) for step in (1e-6, -1e-6))
    information = family.information(eta, family.working(y, weights, eta))
    np.testing.assert_allclose((below - above) / 2e-6, information, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("n_rows", [400, 60_000], ids=["small", "from-a-sample"])
@pytest.mark.parametrize(("name", "link"), PAIRS)
def test_score_is_zero_at_the_fit(name, link, n_rows):
    x, y, family = simulate(name, link, n_rows, seed=1)
    fit = md.glm(x, y, name, link)
    columns = np.column_stack([np.ones(n_rows), x])
    unit, root, pearson = family.working(y, None, columns @ fit.coef.to_numpy())
    weighted = columns * root[:, None]
    covariance = np.linalg.inv(weighted.T @ weighted) * fit.glance().scale
    errors = np.sqrt(np.diag(covariance))
    assert fit.converged
    assert np.abs(np.linalg.lstsq(weighted, pearson)[0] / errors).max() < 1e-4
    np.testing.assert_allclose(fit.tidy().std_error, errors, rtol=1e-5)
    assert fit.glance().deviance == pytest.approx(unit.sum(), rel=1e-10)


def test_step_halving_recovers_from_a_bad_start():
    x, y, _ = simulate("binomial", "logit", 200, seed=2)
    np.testing.assert_allclose(
        md.glm(x, y, "binomial", start=[4, -9, 9, 9]).coef, md.glm(x, y, "binomial").coef, atol=1e-7
    )


def test_log_link_with_a_response_of_zero_needs_no_start():
    x = np.linspace(0, 3, 30)
    y = np.exp(x) + np.random.default_rng(3).standard_normal(30)
    y[:2] = 0, -1
    truth = optimize.least_squares(lambda b: np.exp(b[0] + b[1] * x) - y, [0, 1], xtol=1e-14, ftol=1e-14).x
    np.testing.assert_allclose(md.glm(x, y, link="log").coef, truth, atol=1e-6)


def test_maximum_on_the_boundary_is_flagged():
    with pytest.warns(md.FitWarning) as caught:
        fit = md.glm(np.arange(8), [0, 0, 0, 1, 2, 4, 6, 9], "poisson", "identity")
    assert any("boundary" in str(each.message) for each in caught)
    assert (fit.fitted >= 0).all()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation(base, link):
    with pytest.warns(md.FitWarning, match=r"Complete .*separation: x predicts 50 rows.* lasso"):
        fit = md.glm("(x > 0.2) ~ z + x", base, "binomial", link)
    assert not fit.converged
    assert fit.tidy()[["std_error", "statistic", "p_value"]].isna().all(axis=None)
    assert (fit.predict(base, type="class") == (base.x > 0.2)).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("limits", [{}, {"maxit": 3}, {"epsilon": 1e-2}])
def test_quasi_separation_is_found_however_the_fit_stops(base, family, limits):
    data = base.assign(g=list("abcab") * 10, y=np.random.default_rng(5).integers(0, 2, 50))
    data.loc[data.g == "c", "y"] = 0
    with pytest.warns(md.FitWarning, match="Quasi-complete separation: g predicts 10 rows .* estimate for gc,"):
        fit = md.glm("y ~ x + g", data, family, **limits)
    assert fit.converged
    assert fit.tidy().p_value.isna().tolist() == [False, False, False, True]
    others = md.glm("y ~ x + g", data[data.g != "c"], family).tidy()
    pd.testing.assert_frame_equal(fit.tidy().iloc[:3], others, rtol=1e-5)


def is_separated(columns, y):
    signed = columns * (2 * y - 1)[:, None]
    return optimize.linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_agrees_with_a_linear_programme(link):
    rng, verdicts = np.random.default_rng(6), []
    for trial in range(150):
        n_rows, width = rng.integers(8, 60), rng.integers(1, 6)
        x = rng.integers(0, 3, (n_rows, width)).astype(float) if trial % 2 else rng.standard_normal((n_rows, width))
        y = ((x - x.mean(axis=0)) @ rng.normal(0, 3, width) + rng.logistic(size=n_rows) > 0).astype(float)
        if np.ptp(y):
            with warnings.catch_warnings(action="ignore", category=md.FitWarning):
                fit = md.glm(x, y, "binomial", link)
            verdicts.append(is_separated(np.column_stack([np.ones(n_rows), x]), y))
            assert any("separation" in note for note in fit.notes) == verdicts[-1], trial
            assert fit.converged != any(note.startswith("Complete") for note in fit.notes), trial
    assert 30 < sum(verdicts) < 120


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_one_far_row_is_not_separation(base, far):
    y = (base.x + np.random.default_rng(7).logistic(size=50) > 0).astype(int)
    fit = md.glm(np.append(base.x, far), np.append(y, 1), "binomial")
    assert fit.converged
    np.testing.assert_allclose(fit.coef, md.glm(base.x, y, "binomial").coef, rtol=1e-5)


def test_many_columns_from_a_sample():
    rng = np.random.default_rng(9)
    x = rng.standard_normal((60_000, 30))
    y = rng.binomial(1, 1 / (1 + np.exp(-x[:, :4].sum(axis=1))))
    fit = md.glm(x, y, "binomial")
    assert fit.iterations <= 3
    np.testing.assert_allclose(x.T @ fit.residuals, 0, atol=1e-6)


@pytest.mark.parametrize("trouble", ["none", "missing", "far origin", "separated"])
def test_a_start_from_unchecked_rows_is_only_a_start(trouble):
    rng = np.random.default_rng(10)
    x = rng.standard_normal((200_000, 25))
    y = rng.binomial(1, 1 / (1 + np.exp(-x[:, :4].sum(axis=1))))
    if trouble == "separated":
        x[:, 24] = (np.arange(len(y)) % 5000 == 0) & (y == 0)
        with pytest.warns(md.FitWarning, match="separation: x25"):
            md.glm(x, y, "binomial")
        return
    x[::999, 5] = np.nan if trouble == "missing" else x[::999, 5]
    x[:, 6] += 1e9 * (trouble == "far origin")
    fit, exact = (md.glm(x, y, "binomial", epsilon=epsilon).tidy()[1:] for epsilon in (1e-11, 1e-15))
    np.testing.assert_allclose(fit.estimate, exact.estimate, atol=1e-7)
    np.testing.assert_allclose(fit.std_error, exact.std_error, rtol=2e-4)


def test_rare_levels_do_not_mislead_the_start_from_a_sample():
    rng = np.random.default_rng(8)
    g = np.minimum(rng.geometric(0.5, 60_000), 11)
    y = rng.binomial(1, 0.1 + 0.07 * g)
    fit = md.glm("y ~ 0 + factor(g)", {"y": y, "g": g}, "binomial")
    shares = pd.Series(y).groupby(g).mean()
    np.testing.assert_allclose(fit.coef, np.log(shares / (1 - shares)), atol=1e-6)
