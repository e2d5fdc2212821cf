"""How rows are stored, chunked or threaded never changes an answer."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info

import moindre as md
from moindre.design import layout


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((600, 3)) + np.array([0, 100, 0]), columns=["a", "b", "c"])
    frame["g"] = np.sort(rng.choice([f"level {number:02}" for number in range(30)], 600))
    frame["h"] = rng.choice(["u", "v", "w"], 600)
    frame["w"] = rng.integers(0, 4, 600)
    frame["y"] = rng.poisson(np.exp(1 + frame.a / 3))
    frame.loc[40:75, "c"] = np.nan
    frame.loc[::50, "h"] = None
    return frame


def results(fit, data):
    tables = [fit.tidy().iloc[:, 1:], fit.glance(), fit.augment(), fit.vcov("HC1"), md.anova(fit), md.drop1(fit)]
    return [*tables, fit.predict(data.dropna().head(40), se=True)]


FORMULAS = ["y ~ a + b + c + h", "y ~ poly(a, 2) * h + g + I(a - b) + b + offset(c / 9)", "y ~ 0 + g + g:b + ns(c, 3)"]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("fitter", [md.lm, lambda *given, **options: md.glm(*given, "poisson", **options)])
@pytest.mark.parametrize(("rows", "sparse"), [(13, False), (599, False), (97, True), (600, True)])
@pytest.mark.filterwarnings("ignore:Nearly collinear")
def test_chunks_and_sparse_storage(data, chunk_rows, monkeypatch, fitter, formula, rows, sparse):
    monkeypatch.setattr(layout, "_FEWEST_SPARSE_NUMBERS", np.inf)
    whole = fitter(formula, data, weights="w")
    expected = results(whole, data)
    chunk_rows(rows)
    monkeypatch.setattr(layout, "_FEWEST_SPARSE_NUMBERS", 0 if sparse else np.inf)
    fit = fitter(formula, data, weights="w")
    assert fit.notes == whole.notes
    for found, wanted in zip(results(fit, data), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)


def test_one_row_per_chunk(base, chunk_rows):
    expected = md.lm("y ~ .", base).summary()
    chunk_rows(1)
    assert md.lm("y ~ .", base).summary() == expected


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrow in pieces": lambda frame: pa.Table.from_batches(pa.Table.from_pandas(frame).to_batches(77)),
    "lists": lambda frame: frame.to_dict("list"),
    "series": lambda frame: dict(frame.items()),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "categorical": lambda frame: frame.astype({"h": "category"}),
    "records": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_fit(data, container):
    data = data.assign(flag=data.a > 0, when=pd.date_range("2001-01-01", periods=600))
    formula, other = "y ~ a + c + h + flag + when + factor(w)", CONTAINERS[container](data)
    expected, fit = md.lm(formula, data), md.lm(formula, other)
    assert fit.summary() == expected.summary()
    np.testing.assert_allclose(expected.predict(other), expected.predict(data))


ARRANGEMENTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, axis=0), 2, axis=1)[::2, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: x.astype(np.int16),
    "frame": lambda x: pd.DataFrame(x, copy=False),
    "mixed frame": lambda x: pd.DataFrame(x).astype({1: int, 3: np.float32}),
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_any_memory_order(chunk_rows, arrangement):
    rng = np.random.default_rng(1)
    x, y = rng.integers(-99, 99, (300, 9)).astype(float), rng.standard_normal(300)
    chunk_rows(64)
    expected = np.linalg.lstsq(np.column_stack([np.ones(300), x]), y)[0]
    np.testing.assert_allclose(md.lm(ARRANGEMENTS[arrangement](x), y).coef, expected, rtol=1e-10)


def test_inputs_are_not_modified_and_results_cannot_be(data):
    before = data.copy()
    fit = md.glm("y ~ a + c + h", data, "poisson", weights="w")
    pd.testing.assert_frame_equal(data, before)
    summary, fitted = fit.summary(), fit.fitted.copy()
    coef, values = fit.coef, fit.fitted
    coef[:] = values[:] = 0
    assert fit.summary() == summary
    np.testing.assert_array_equal(fit.fitted, fitted)
    with pytest.raises(AttributeError):
        fit.notes = ()


@pytest.mark.parametrize("fitter", [md.lm, md.glm])
def test_small_data_may_change_after_the_fit(base, fitter):
    x, y, weights = base[["x", "z"]].to_numpy(copy=True), base.y.to_numpy(copy=True), np.ones(50)
    fit = fitter(x, y, weights=weights)
    before = fit.augment()
    x[:], y[:], weights[:] = 1, 2, 3
    pd.testing.assert_frame_equal(fit.augment(), before)


@pytest.mark.parametrize(
    "change", [lambda x, y: x.__setitem__((31, 1), 0.5), lambda x, y: y[:2].sort(), lambda x, y: x[3].sort()]
)
def test_changed_rows_are_refused(base, chunk_rows, change):
    chunk_rows(20)
    x, y = base[["x", "z"]].to_numpy(copy=True), base.y.to_numpy(copy=True)
    x[3], y[:2] = (2, 1), (2, 1)
    fit = md.lm(x, y)
    summary = fit.summary()
    change(x, y)
    assert fit.summary() == summary
    with pytest.raises(md.FitError, match="have changed"):
        fit.augment()


@pytest.mark.parametrize("rows", [100, 1000])
def test_pickle(data, chunk_rows, rows):
    chunk_rows(rows)
    fit = md.glm("y ~ ns(a, 3) + h", data, "poisson")
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.summary() == fit.summary()
    pd.testing.assert_frame_equal(copy.augment(), fit.augment())


def test_fits_from_many_threads(data, chunk_rows):
    chunk_rows(50)

    def fit(number):
        return md.glm("y ~ a * h + c", data[number:], "poisson").coef.tolist()

    expected, limits = [fit(number) for number in range(12)], threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fit, range(12))) == expected
    assert threadpool_info() == limits


def slope(data):
    return md.lm("y ~ x", data).coef["x"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_pool_works_after_a_fork(base, chunk_rows):
    chunk_rows(10)
    expected = slope(base)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(slope, [base]).get(60) == expected


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("origin", [0, 30, 1e9])
def test_many_rows_predict_and_summarise_as_few_do(order, origin):
    rng = np.random.default_rng(0)
    x = np.array(rng.standard_normal((60_003, 3)) + origin, order=order)
    y = x[:, 0] - origin + rng.standard_normal(len(x))
    y[5] = np.nan
    fit = md.lm(x, y)
    np.testing.assert_allclose(fit.predict(x)[:50], fit.predict(x[:50]), atol=1e-12)
    np.testing.assert_allclose(fit._quantiles, np.quantile(fit.residuals, [0, 0.25, 0.5, 0.75, 1]), atol=1e-12)
    x[7, 1] = np.nan
    assert np.flatnonzero(np.isnan(fit.predict(x))).tolist() == [7]
    x[9, 2] = np.inf
    with pytest.raises(md.DataError, match="x3 is infinite in row 9"):
        fit.predict(x)


@pytest.mark.parametrize("origin", [0, 60, 1e9])
@pytest.mark.parametrize("noise", [1, 1e-9])
def test_many_complete_rows_are_refined_as_few_are(origin, noise, chunk_rows):
    rng = np.random.default_rng(1)
    x, weights = rng.standard_normal((900, 3)) + origin, rng.integers(0, 3, 900)
    y = x[:, 0] - origin + noise * rng.standard_normal(len(x))
    few = md.lm(x, y, weights=weights)
    chunk_rows(100)
    many = md.lm(x, y, weights=weights)
    np.testing.assert_allclose(many.coef[1:], few.coef[1:], rtol=0, atol=1e-14)
    np.testing.assert_allclose(many._quantiles, few._quantiles, rtol=0, atol=1e-13)
    np.testing.assert_allclose(many.glance().sigma, few.glance().sigma, rtol=0, atol=1e-14)
