"""Rows that are given apart keep their partners."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask import dataframe as dd

import moindre as md
from moindre.sklearn import GLMClassifier, LinearRegressor

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"id": np.arange(6000), "x": RNG.normal(size=6000), "z": RNG.normal(size=6000)})
DATA = DATA.assign(y=2 * DATA.x + RNG.normal(size=6000), w=np.exp(DATA.x), o=DATA.z**3)
QUERY = pl.from_pandas(DATA).lazy()
GROUPED = QUERY.group_by("id").mean()
SHUFFLED = dd.from_pandas(DATA, npartitions=6).shuffle("id", ignore_index=True)
SMALL = DATA[:30]


@pytest.mark.parametrize(("fitter", "options"), [(md.lm, {}), (md.glm, {}), (md.glmnet, {"lambda_": 0.01})])
@pytest.mark.parametrize("take", [GROUPED.select, SHUFFLED.__getitem__], ids=["polars", "dask"])
def test_lazy_parts_of_one_query(fitter, options, take):
    fit = fitter(take(["x", "z"]), take(["y"]), weights=take(["w"]), **options)
    expected = fitter(DATA[["x", "z"]], DATA.y, weights=DATA.w, **options)
    np.testing.assert_allclose(fit.predict(SMALL), expected.predict(SMALL), atol=1e-8)


@pytest.mark.parametrize("take", [GROUPED.select, SHUFFLED.__getitem__], ids=["polars", "dask"])
def test_lazy_parts_for_a_model_whose_knots_follow_the_order_of_the_rows(take):
    fit = md.ppr(take(["x", "z"]), take(["y"]), weights=take(["w"]), nterms=1)
    assert np.corrcoef(fit.predict(SMALL), SMALL.x)[0, 1] > 0.999


def test_a_lazy_offset_beside_a_formula():
    fit = md.lm("y ~ x", GROUPED, offset=GROUPED.select("o"))
    np.testing.assert_allclose(fit.coef, md.lm("y ~ x + offset(o)", DATA).coef)
    predicted = fit.predict(GROUPED, offset=GROUPED.select("o"))
    np.testing.assert_allclose(np.sort(predicted), np.sort(fit.fitted))


def test_compare_pairs_lazy_frames():
    found = md.compare(GROUPED.select("x"), GROUPED.select("y"), models="lm")
    assert found.best.coef["x"] == pytest.approx(md.lm("y ~ x", DATA).coef["x"])


@pytest.mark.parametrize("take", [GROUPED.select, SHUFFLED.__getitem__], ids=["polars", "dask"])
def test_estimators_pair_lazy_frames(take):
    fitted = LinearRegressor().fit(take(["x"]), take("y"), sample_weight=take("w"))
    expected = LinearRegressor().fit(DATA[["x"]], DATA.y, sample_weight=DATA.w)
    assert fitted.coef_ == pytest.approx(expected.coef_)
    assert fitted.score(take(["x"]), take("y")) == pytest.approx(expected.score(DATA[["x"]], DATA.y))
    x, y = SHUFFLED[["x"]], SHUFFLED.y > 0
    assert GLMClassifier().fit(x, y).score(x, y) > 0.8


def test_rows_that_change_from_run_to_run_are_refused():
    sampled = QUERY.filter(pl.int_range(pl.len()).shuffle() < 3000)
    shuffled = QUERY.select(pl.all().gather(pl.int_range(pl.len()).shuffle()))
    for fit in (
        lambda: md.lm(sampled.select("x"), sampled.select("y")),
        lambda: md.lm(shuffled.select("x"), DATA.y.to_numpy()),
        lambda: md.lm("y ~ x", shuffled, weights=DATA.w.to_numpy()),
    ):
        with pytest.raises(md.DataError, match=r"Call \.collect\(\) once"):
            fit()


def test_a_query_that_keeps_its_order_goes_with_an_array():
    expected = md.lm("y ~ x", DATA, weights="w").coef
    np.testing.assert_allclose(md.lm("y ~ x", QUERY, weights=DATA.w.to_numpy()).coef, expected)
    np.testing.assert_allclose(md.lm(QUERY.select("x"), DATA.y, weights=QUERY.select("w")).coef, expected)


CALLS = {
    "y": lambda ours, theirs: md.lm(ours[["x"]], theirs.y),
    "y as a frame": lambda ours, theirs: md.glm(ours[["x"]], theirs[["y"]]),
    "y in a dict": lambda ours, theirs: md.lm(ours[["x"]], {"y": theirs.y}),
    "a dict": lambda ours, theirs: md.lm("y ~ x", {"x": ours.x, "y": theirs.y}),
    "weights": lambda ours, theirs: md.gam("y ~ s(x, k = 4)", ours, weights=theirs.w),
    "weights beside y": lambda ours, theirs: md.lm(ours[["x"]].to_numpy(), ours.y, weights=theirs.w),
    "offset": lambda ours, theirs: md.glmnet("y ~ x + z", ours, offset=theirs[["o"]], lambda_=0.1),
    "a wide x": lambda ours, theirs: md.glmnet(pd.DataFrame(np.eye(29, 400), ours.index), theirs.y, lambda_=0.1),
    "time": lambda ours, theirs: md.compare("y ~ x", ours, time=theirs.id, models="lm"),
    "new rows": lambda ours, theirs: md.lm("y ~ x", SMALL, offset=SMALL.o).predict(ours, offset=theirs.o),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_shifted_row_labels(call):
    with pytest.warns(md.FitWarning, match="other row labels than the data: 1 stands beside 0"):
        call(SMALL[:-1], SMALL[1:])
    with pytest.raises(md.DataError, match="other row labels"):
        call(SMALL.drop(index=3), SMALL.drop(index=20))


def test_an_estimator_pairs_by_position_and_warns():
    x, y = SMALL[["x"]], SMALL.y[::-1]
    with pytest.warns(md.FitWarning, match="y has other row labels"):
        fitted = LinearRegressor().fit(x, y)
    assert fitted.coef_ == pytest.approx(LinearRegressor().fit(x, y.to_numpy()).coef_)


def test_labels_that_cannot_be_compared_pair_by_position():
    dated = SMALL.set_axis(pd.date_range("2020-01-01", periods=30))
    for y in (dated.y, SMALL.y.to_numpy(), SMALL.set_index(["id", "w"]).y):
        assert not md.lm(SMALL[["x"]], y).notes
