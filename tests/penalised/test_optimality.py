"""The optimality conditions, computed from the raw data, hold for every column at every lambda, by every route."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import moindre as md
from moindre.kernels.active_set import MOST_WORKING
from moindre.solvers.penalised import newton, small, wide

FAMILIES = ["gaussian", "binomial", "poisson", "multinomial"]


def simulate(rng, n_rows, width, family, density=1.0):
    x = rng.standard_normal((n_rows, width)) + rng.choice([0, 1, 3]) * rng.standard_normal((n_rows, 1))
    x = (x + rng.normal(0, 2, width)) * np.exp(rng.normal(0, 1, width)) * (rng.random(x.shape) < density)
    signal = x[:, :5] @ (rng.standard_normal(5) / x[:, :5].std(axis=0))
    eta = (signal - signal.mean()) / signal.std()
    y = {
        "gaussian": 10 + 3 * eta + rng.standard_normal(n_rows),
        "binomial": rng.binomial(1, special.expit(2 * eta)),
        "poisson": rng.poisson(np.exp(1 + eta / 2)),
        "multinomial": (np.outer(eta, [-1, 0, 1, 0.5]) + rng.gumbel(size=(n_rows, 4))).argmax(axis=1),
    }[family]
    return x, y


def random_options(rng, x, family):
    n_rows, width = x.shape
    choices = {
        "standardize": False,
        "intercept": False,
        "weights": rng.integers(0, 4, n_rows) * 0.7,
        "offset": rng.normal(0, 0.3, (n_rows, 4) if family == "multinomial" else n_rows),
        "penalty_factor": np.append(0, rng.uniform(0.3, 2, width - 1)),
        "lower_limits": -rng.choice([0, 0.05, np.inf], width),
        "upper_limits": 0.2,
    }
    return {"alpha": rng.choice([1, 1, 0.5, 0.1, 0])} | {
        key: value for key, value in choices.items() if rng.random() < 0.3
    }


def worst_violation(fit, x, y, family, **options):
    """In units of the response's deviation, per deviation of the column."""
    weights = options.get("weights", np.ones(len(y)))
    shares, alpha, intercept = weights / weights.sum(), options.get("alpha", 1), options.get("intercept", True)
    offset = np.reshape(options.get("offset", np.zeros(len(y))), (len(y), -1))
    deviations = np.sqrt(shares @ (x - shares @ x) ** 2)[:, None]
    unit = deviations if options.get("standardize", True) else 1.0
    factors = options.get("penalty_factor", np.ones(x.shape[1]))[:, None]
    lower, upper = (
        np.reshape(options.get(f"{end}_limits", sign * np.inf), (-1, 1)) for end, sign in (("lower", -1), ("upper", 1))
    )
    observed = np.eye(4)[y] if family == "multinomial" else y[:, None]
    target = y - offset[:, 0]
    spread = np.sqrt(shares @ (target - intercept * (shares @ target)) ** 2) if family == "gaussian" else 1.0
    mean = {"gaussian": np.asarray, "binomial": special.expit, "poisson": np.exp}.get(
        family, lambda eta: special.softmax(eta, 1)
    )
    worst = 0.0
    for lam, column in fit.coef.items():
        coef = column.to_numpy().reshape(-1, x.shape[1] + 1).T
        slopes, weight = coef[1:], lam * unit * factors / factors.mean()
        scores = shares[:, None] * (observed - mean(coef[0] + x @ slopes + offset))
        assert ((slopes >= lower - 1e-12) & (slopes <= upper + 1e-12)).all()
        assert intercept or not coef[0].any()
        pull = (x - intercept * (shares @ x)).T @ scores - weight * unit * (1 - alpha) * slopes / spread
        upward = (pull - alpha * weight * np.where(slopes >= 0, 1, -1)) * (slopes < upper - 1e-12)
        downward = (-pull - alpha * weight * np.where(slopes <= 0, 1, -1)) * (slopes > lower + 1e-12)
        gaps = np.maximum(upward, downward) / np.where(deviations > 0, deviations, np.inf)
        worst = max(worst, gaps.max(), intercept * np.abs(scores.sum(axis=0)).max())
    return worst / spread


@pytest.fixture(params=[*FAMILIES, "binomial, in Python", "poisson, in Python", "multinomial, in Python"])
def family(request, monkeypatch):
    if "Python" in request.param:
        monkeypatch.setattr(small, "_MOST_ROWS", 0)
    return request.param.partition(",")[0]


def violation_by(route, family, seed, lowest=0.02):
    rng = np.random.default_rng([seed, len(route), len(family)])
    shape = {"tall": (200, 12), "chunks": (200, 70), "square": (70, 80)}.get(route, (80, 400))
    x, y = simulate(rng, *shape, family, density=0.3 if "sparse" in route else 1.0)
    options = random_options(rng, x, family)
    given = sparse.csc_matrix(x) if "sparse" in route else x
    fit = md.glmnet(given, y, family, nlambda=15, lambda_min_ratio=lowest, thresh=1e-14, **options)
    return worst_violation(fit, x, y, family, **options)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("route", ["tall", "chunks", "square", "wide", "sparse"])
def test_every_column_is_optimal(route, family, seed, chunk_rows):
    if route == "chunks":
        chunk_rows(70)
    assert violation_by(route, family, seed) < 1e-5


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("route", ["sparse by columns", "wide by columns"])
def test_coordinate_descent_on_the_columns_is_optimal(route, family, seed, monkeypatch):
    monkeypatch.setattr(small, "_MOST_ROWS", 0)
    monkeypatch.setattr(newton, "_MOST_SPARSE_GRAM_VARIABLES", 20)
    monkeypatch.setattr(newton, "MOST_GRAM_VARIABLES", 20)
    monkeypatch.setattr(wide, "MOST_GRAM_VARIABLES", 20)
    # Classes that are fitted in turn take long to agree near an exact fit, so one seed goes that far.
    is_slow = (route, family) == ("wide by columns", "multinomial") and seed > 0
    assert violation_by(route, family, seed, 0.2 if is_slow else 0.02) < 1e-5


@pytest.mark.parametrize("width", [30, 500])
@pytest.mark.parametrize("lam", [0.3, 1e-3, 0.0])
def test_one_lambda_from_a_cold_start(width, lam):
    x, y = simulate(np.random.default_rng(0), 60, width, "gaussian")
    assert worst_violation(md.glmnet(x, y, lambda_=lam), x, y, "gaussian") < 1e-5


@pytest.mark.parametrize("width", [8, 320])
def test_duplicated_columns(family, width):
    x, y = simulate(np.random.default_rng(1), 90, width, family)
    x = np.column_stack([x, x[:, :3], x[:, 0] - x[:, 1]])
    assert worst_violation(md.glmnet(x, y, family, thresh=1e-13, lambda_min_ratio=0.01), x, y, family) < 1e-5


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_no_penalty_is_maximum_likelihood(family):
    x, y = simulate(np.random.default_rng(2), 300, 6, family)
    np.testing.assert_allclose(
        md.glmnet(x, y, family, lambda_=0, thresh=1e-14).coef_at(), md.glm(x, y, family).coef, atol=1e-6
    )


@pytest.mark.parametrize("n_rows", [3000, 500], ids=["tall", "wide"])
def test_a_large_factor_is_its_dummy_columns(family, n_rows):
    rng = np.random.default_rng(3)
    x, y = simulate(rng, n_rows, 5, family)
    data = pd.DataFrame(
        {
            "g": [f"g{code:03}" for code in np.arange(n_rows) % 40],
            "h": [f"h{code:02}" for code in rng.integers(0, 20, n_rows)],
        }
    )
    data[["a", "y"]] = np.c_[x[:, 0], y]
    fit = md.glmnet(
        "y ~ g:h + a" if n_rows == 500 else "y ~ g + a", data, family, nlambda=8, lambda_min_ratio=0.1, thresh=1e-14
    )
    names = fit.tidy(fit.lambdas[0]).term.unique()[1:]
    labels = "g" + data.g + (":h" + data.h if n_rows == 500 else "")
    columns = np.column_stack([data.a if name == "a" else labels == name for name in names])
    assert worst_violation(fit, columns, y, family) < 1e-5


def test_more_variables_enter_than_the_kernel_holds():
    x, y = simulate(np.random.default_rng(4), 150, 900, "binomial")
    fit = md.glmnet(x, y, "binomial", alpha=0.01, nlambda=30, lambda_min_ratio=1e-4, thresh=1e-14)
    assert fit.df[0] < MOST_WORKING < fit.df[-1]
    assert worst_violation(fit, x, y, "binomial", alpha=0.01) < 1e-5


@pytest.mark.parametrize("most_rows", [0, 100])
def test_a_guess_that_overshoots(most_rows, monkeypatch):
    """Without an intercept, vast counts bend the path so sharply that extrapolating it overflows the deviance."""
    monkeypatch.setattr(small, "_MOST_ROWS", most_rows)
    for seed in range(12):
        x, y = simulate(np.random.default_rng(seed), 80, 150, "poisson")
        y, options = np.round((y + 0.3) ** 6), {"intercept": False, "standardize": False, "upper_limits": 0.2}
        fit = md.glmnet(x, y, "poisson", **options)
        assert np.diff(fit.dev_ratio).min() > -1e-6


@pytest.mark.parametrize("most_rows", [0, 4000])
def test_a_free_column_that_separates_several_classes(most_rows, monkeypatch):
    monkeypatch.setattr(small, "_MOST_ROWS", most_rows)
    for seed in range(10):
        x, y = simulate(rng := np.random.default_rng(seed), 120, 12, "multinomial")
        x[:, 0] = 3 * y + rng.normal(0, 0.1, len(y))
        with pytest.raises(md.DataError, match="separate the response"):
            md.glmnet(x, y, "multinomial", penalty_factor=np.arange(12) > 0)


def test_a_free_column_that_separates_one_class():
    iris = md.datasets.load("iris")
    with pytest.warns(md.FitWarning, match="without a penalty on Petal.Length no"):
        md.glmnet("Species ~ .", iris, "multinomial", penalty_factor=[1, 1, 0, 1])
    assert not md.glmnet("Species ~ .", iris, "multinomial", penalty_factor=[1, 0, 1, 1]).notes
