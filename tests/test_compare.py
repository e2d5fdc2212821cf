"""The recipe: which model it picks for which data, and that no fold sees its own rows."""

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.comparison import candidates
from moindre.comparison.advice import good_enough

LINEAR = ["lm", "ridge", "lasso"]


def simulated(n_rows, width, signal, noise=0.3):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, (n_rows, width))
    return pd.DataFrame(x).add_prefix("x").assign(y=signal(x) + noise * rng.standard_normal(n_rows))


@pytest.mark.parametrize(
    ("data", "choices", "reason"),
    [
        (simulated(200, 3, lambda x: x @ [1, 2, 3]), ["lm"], "curvature gains nothing"),
        (simulated(200, 3, lambda x: 0, 1), ["baseline"], "tell little"),
        (simulated(60, 150, lambda x: x[:, :3] @ [1, 2, 3]), ["lasso"], "more columns (150) than rows"),
        (simulated(200, 3, lambda x: x[:, 0] * x[:, 1]), ["polynomial"], "curvature"),
        (simulated(300, 3, lambda x: np.sin(2 * x[:, 0]) + np.tanh(2 * x[:, 1])), ["gam"], "curvature"),
        (simulated(400, 4, lambda x: 2 * np.sin(x @ [2, 1, -1, 0])), ["ppr"], "curvature"),
    ],
)
def test_the_recipe(data, choices, reason):
    found = md.compare("y ~ .", data)
    assert found.recommended in choices
    assert reason in found.advice
    assert found.table.error.is_monotonic_increasing
    assert found.best.glance().nobs == len(data)


def test_the_table_is_that_of_a_loop_by_hand(base):
    weights = 1.0 + np.arange(50) % 3
    found = md.compare("y ~ x + z", base, 5, models="lm", weights=weights)
    errors, totals = np.empty((2, 5)), np.bincount(found.foldid, weights)[1:]
    for fold in range(5):
        held = found.foldid == fold + 1
        for at, formula in enumerate(["y ~ x + z", "y ~ 1"]):
            predicted = md.lm(formula, base[~held], weights=weights[~held]).predict(base[held])
            errors[at, fold] = np.average((predicted - base.y[held]) ** 2, weights=weights[held])
    root = np.sqrt(errors @ totals / totals.sum())
    spread = np.sqrt(np.cov(errors / (2 * root[:, None]), aweights=totals, ddof=0) / 4 + 0j) ** 2
    np.testing.assert_allclose(found.table.error, root)
    np.testing.assert_allclose(found.table.std_error**2, spread.diagonal().real)
    assert found.table.difference_se["baseline"] ** 2 == pytest.approx((spread @ [1, -1] @ [1, -1]).real)


def test_tuning_stays_inside_the_folds():
    """Selecting among 300 columns of noise on all the rows would beat the baseline by far."""
    table = md.compare("y ~ .", simulated(40, 300, lambda x: 0, 1), models=LINEAR).table
    assert table.error.min() > 0.9 * table.error["baseline"]


@pytest.mark.filterwarnings("ignore:In the recommended fit")
@pytest.mark.parametrize(("formula", "count"), [("Species ~ .", 6), ('(Species == "versicolor") ~ .', 7)])
def test_classes(formula, count):
    iris = md.datasets.load("iris")
    found = md.compare(formula, iris, 5)
    assert len(found.table) == count
    assert found.table.accuracy[found.recommended] > 0.93
    assert found.table.error["baseline"] == pytest.approx(np.log(3) if count == 6 else 0.6365, abs=1e-3)
    assert found.predict(iris[:1], "class")[0] in ("setosa", False)


@pytest.mark.parametrize("labels", [(3, 7), (2, 4, 8)])
def test_numbers_as_classes_from_arrays(labels):
    x = np.random.default_rng(0).standard_normal((150, 2))
    y = np.array(labels)[np.digitize(x[:, 0] + np.random.default_rng(1).normal(0, 0.5, 150), [0, 1][: len(labels) - 1])]
    found = md.compare(x, y, 3, task="classification")
    assert "failure" not in found.table
    assert np.mean(found.best.predict(x, "class") == y) > 0.7


def test_dated_rows_go_forward():
    data = md.datasets.load("economics").sample(frac=1, random_state=0)
    forward = md.compare("unemploy ~ uempmed + psavert + pop", data, models=["lm", "gam"])
    assert "Shuffled folds would let a model see the future and flatter" in forward.notes[0]
    assert (np.diff(forward.foldid[np.argsort(data.date.to_numpy())]) >= 0).all()
    with pytest.warns(md.FitWarning, match="flatters"):
        shuffled = md.compare("unemploy ~ uempmed + psavert + pop", data, models=["lm", "gam"], folds="random")
    assert shuffled.table.error.min() < 0.6 * forward.table.error.min()


def test_groups_stay_whole_and_out_of_the_formula():
    data = simulated(120, 2, lambda x: x[:, 0]).assign(site=[f"s{at % 13}" for at in range(120)])
    found = md.compare("y ~ .", data, 4, groups="site", models=LINEAR)
    assert (pd.Series(found.foldid).groupby(data.site).nunique() == 1).all()
    assert list(found.best.coef.index) == ["(Intercept)", "x0", "x1"]
    with pytest.raises(md.DataError, match="levels that no training row has"):
        md.compare("y ~ x0 + site", data, groups="site")


def test_a_rare_level_and_a_missing_value_do_not_stop_it(base):
    data = base.assign(g=["rare"] + ["a", "b"] * 24 + [None])
    found = md.compare("y ~ .", data, models=LINEAR)
    assert found.notes[:2] == (
        "Dropped 1 of 50 rows; missing values: g (1).",
        "Not scored: 1 row, with a level that the training rows lack.",
    )


def test_a_model_that_fails_is_listed(base, monkeypatch):
    def fail(*_, **__):
        raise md.FitError("It broke.")

    monkeypatch.setattr(candidates, "ppr", fail)
    found = md.compare("y ~ .", base, models=["lm", "ppr"])
    assert found.table.failure.to_dict() == {"lm": "", "baseline": "", "ppr": "It broke."}
    assert "ppr failed: It broke." in found.summary()


def test_the_exercises():
    trees = md.compare("Volume ~ .", md.datasets.load("trees"))
    assert "curvature" in trees.advice
    longley = md.compare("Employed ~ .", md.datasets.load("longley"))
    assert longley.recommended in LINEAR
    assert "collinearity among GNP.deflator, GNP" in longley.advice


def test_dates_are_found_wherever_they_are(tmp_path):
    data = md.datasets.load("economics")
    for dated in (data.set_index("date"), data.assign(date=data.date.dt.strftime("%Y-%m"))):
        assert "forward" in md.compare("unemploy ~ pop", dated, models="lm").notes[0]
    data.to_csv(tmp_path / "d.csv", index=False, date_format="%d/%m/%Y")
    for unclear in (tmp_path / "d.csv", data.assign(date=data.date.where(data.index > 0))):
        with pytest.raises(md.DataError, match="orward"):
            md.compare("unemploy ~ pop", unclear, models="lm")


def test_the_call_of_the_best_fit_reproduces_it(base):
    data = base.assign(site=np.arange(50) % 7, w=1 + np.arange(50) % 2)
    best = md.compare("y ~ . - w", data, groups="site", weights="w", models="lm").best
    assert eval(best._origin.code(best.formula)).summary() == best.summary()


def test_a_gain_that_every_fold_shows_counts_however_noisy_the_folds():
    rng = np.random.default_rng(1)
    x = rng.normal(size=10_000)
    found = md.compare("y ~ x", {"x": x, "y": x + rng.lognormal(0, 1.3, len(x))}, models="lm")
    assert found.table.difference["baseline"] < found.table.std_error["lm"]
    assert found.recommended == "lm"


def test_one_wild_fold_does_not_excuse_a_model():
    table = pd.DataFrame(
        {"error": [1.0, 50.0], "std_error": [0.1, 49.0], "difference": [0.0, 49.0], "difference_se": [0.0, 49.0]},
        ["ridge", "lm"],
    )
    assert good_enough(table, dict.fromkeys(["lm", "ridge"])) == ["ridge"]


def test_the_advice_speaks_only_of_what_was_tried():
    curved = simulated(200, 2, lambda x: x[:, 0] + x[:, 1] ** 2)
    labels = curved.assign(x0=curved.x0 > 0, x1=np.where(curved.x1 > 0, "a", "b"))
    for data, models, expected in [
        (curved, LINEAR, "Only linear models were scored."),
        (curved, ["gam"], "No linear model was scored"),
        (labels, ["lm", "gam", "ppr"], "Allowing for predictors that act together gains nothing clear (ppr)."),
        (simulated(200, 1, lambda x: x[:, 0] ** 2), ["lm"], "Nothing that was tried (lm) clearly beats it."),
    ]:
        advice = md.compare("y ~ .", data, models=models).advice
        assert expected in advice
        assert "curv" not in advice


def test_dates_are_found_whatever_the_first_row_holds():
    data = simulated(40, 1, lambda x: x[:, 0])
    days = pd.date_range("2020-01-01", periods=40)
    for when in ([None, *days.date[1:]], (days + pd.Timedelta(hours=7)).astype(str)):
        with pytest.warns(md.FitWarning, match="dated by when"):
            md.compare("y ~ x0", data.assign(when=when), models="lm", folds="random")
