"""Dates in formulas and in new rows. Names and counts are R's, for the same calls."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dask import dataframe as dd
from dateutil import tz

import moindre as md

DAYS = pd.Timestamp("2024-12-01") + pd.to_timedelta([*range(41), 75], unit="D")
HOURS = pd.date_range("2020-01-31", periods=8, freq="6h", tz="Asia/Tokyo")


def frame(dates):
    return pd.DataFrame({"d": dates, "y": np.random.default_rng(0).normal(size=len(dates))})


def counts(term, data):
    """How many rows each level has."""
    fit = md.lm(f"y ~ 0 + {term}", data)
    sizes = (fit.glance().sigma / fit.tidy().std_error) ** 2
    return {name.rpartition(")")[2]: round(size) for name, size in zip(fit.coef.index, sizes) if size == size}


BREAKS = "as.Date(c('2024-12-01', '2024-12-29', '2025-02-14'))"
ON_DAYS = {
    "cut(d, 3)": {"2024-12-01": 25, "2024-12-26": 16, "2025-02-14": 1},
    "cut(d, 'month')": {"2024-12-01": 31, "2025-01-01": 10, "2025-02-01": 1},
    "cut(d, 'month', right = TRUE)": {"2024-12-01": 31, "2025-01-01": 9, "2025-02-01": 1},
    "cut(d, '2 months')": {"2024-12-01": 41, "2025-02-01": 1},
    "cut(d, 'quarter')": {"2024-10-01": 31, "2025-01-01": 11},
    "cut(d, 'year')": {"2024-01-01": 31, "2025-01-01": 11},
    "cut(d, '30 days')": {"2024-12-01": 30, "2024-12-31": 11, "2025-01-30": 1},
    "cut(d, '2 weeks')": {"2024-11-25": 8, "2024-12-09": 14, "2024-12-23": 14, "2025-01-06": 5, "2025-02-03": 1},
    f"cut(d, {BREAKS})": {"2024-12-01": 28, "2024-12-29": 13},
    f"cut(breaks = {BREAKS}, d, include.lowest = TRUE)": {"2024-12-01": 28, "2024-12-29": 14},
    "cut(d, c('2024-12-01', '2024-12-29', '2025-02-14'))": {"2024-12-01": 28, "2024-12-29": 13},
    "factor(pmin(d + 1, as.Date('2024-12-03')))": {"2024-12-02": 1, "2024-12-03": 41},
}


@pytest.mark.filterwarnings("ignore:Rows were dropped")
@pytest.mark.parametrize("term", ON_DAYS)
def test_levels_of_days(term):
    assert counts(term, frame(DAYS)) == ON_DAYS[term]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("cut(d, 'day')", {"2020-01-31": 4, "2020-02-01": 4}),
        ("cut(d, 2)", {"2020-01-31": 4, "2020-02-01": 4}),
        ("cut(d, as.Date(c('2020-01-31', '2020-02-01', '2020-02-02')))", {"2020-01-31": 4, "2020-02-01": 4}),
        ("cut(d, '18 hours')", {"2020-01-31": 3, "2020-01-31 18:00:00": 3, "2020-02-01 12:00:00": 2}),
        ("factor(as.Date(d, tz = 'Asia/Tokyo'))", {"2020-01-31": 4, "2020-02-01": 4}),
    ],
)
def test_levels_follow_the_columns_clock(term, expected):
    assert counts(term, frame(HOURS)) == expected


def test_as_date_takes_the_day_in_utc_and_says_so():
    with pytest.warns(md.FitWarning, match='tz = "Asia/Tokyo"'):
        assert counts("factor(as.Date(d))", frame(HOURS)) == {"2020-01-30": 2, "2020-01-31": 4, "2020-02-01": 2}
    with pytest.raises(md.FormulaError, match="no time zone 'Tokio'"):
        md.lm("y ~ as.Date(d, tz = 'Tokio')", frame(HOURS))


def test_a_day_of_23_hours_is_one_interval():
    hours = pd.date_range("2024-03-30", periods=71, freq="h", tz="Europe/Paris")
    assert counts("cut(d, 'day')", frame(hours)) == {"2024-03-30": 24, "2024-03-31": 23, "2024-04-01": 24}


SPELLINGS = {
    "pandas": lambda data: data,
    "objects": lambda data: data.assign(d=data.d.astype(object)),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "dask": lambda data: dd.from_pandas(data, npartitions=3),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    ("test", "rows"),
    [
        ("d %in% c('2020-02-01', '2020/1/31 6:00')", [1, 4]),
        ("d %in% as.Date('2020-02-01')", [4]),
        ("as.character(d) == '2020-01-31 12:00:00'", [2]),
        ("'2020-02-01' <= d", [4, 5, 6, 7]),
        ("(d - 1) >= as.Date('2020-01-31') & d != max(d)", [4, 5, 6]),
        ("d - as.Date('2020-01-31') == 0.5", [2]),
    ],
)
def test_comparisons_read_the_columns_clock(test, rows, zone, spell):
    is_chosen = np.isin(np.arange(8), rows)
    data = frame(HOURS.tz_localize(None).tz_localize(zone))
    fit = md.lm(f"y ~ I({test})", spell(data))
    assert fit.coef.iloc[1] == pytest.approx(data.y[is_chosen].mean() - data.y[~is_chosen].mean())


@pytest.mark.parametrize("kind", ["dates", object])
@pytest.mark.parametrize("zone", [tz.tzoffset("JST", 9 * 3600), tz.gettz("Asia/Tokyo")])
def test_zones_of_another_library(zone, kind):
    dates = HOURS.tz_convert(zone)
    data = {"d": dates.to_pydatetime() if kind is object else dates, "y": frame(HOURS).y}
    assert counts("cut(d, 'day')", data) == {"2020-01-31": 4, "2020-02-01": 4}


def test_streamed_files_keep_their_zone(tmp_path, monkeypatch):
    monkeypatch.setattr("moindre.data.streams.files.is_large", lambda size: True)
    data = frame(HOURS)
    for at in (0, 4):
        data[at : at + 4].to_parquet(tmp_path / f"{at}.parquet")
    assert counts("cut(d, 2)", str(tmp_path / "*.parquet")) == {"2020-01-31": 4, "2020-02-01": 4}


@pytest.mark.parametrize("term", ["d", "I(d >= '2020-02-01')", "cut(d, 'day')", "factor(pmin(d, '2020-01-31 12:00'))"])
def test_new_rows_mean_the_same_however_they_are_written(term, tmp_path):
    fit = md.lm(f"y ~ {term}", frame(HOURS))
    fit.save(tmp_path / "model")
    clock = HOURS.tz_localize(None)
    for model in (fit, md.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit))):
        for new in (HOURS.tz_convert("America/Lima"), clock, clock.astype(str), HOURS.tz_convert("UTC").astype(str)):
            np.testing.assert_allclose(model.predict({"d": new}), fit.fitted)


def test_a_zone_that_the_fit_lacked_is_refused():
    fit = md.lm("y ~ d", frame(HOURS.tz_localize(None)))
    with pytest.raises(md.DataError, match=r"Asia/Tokyo.*tz_localize\(None\)"):
        fit.predict(frame(HOURS))
    np.testing.assert_allclose(fit.predict({"d": HOURS.tz_localize(None).tz_localize("UTC")}), fit.fitted)


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [(md.lm, "y ~ d"), (md.glm, "y ~ ns(d, 2)"), (md.gam, "y ~ s(d)"), (md.ppr, "y ~ d"), (md.lm, "y ~ as.Date(d)")],
)
@pytest.mark.parametrize("dates", [DAYS, DAYS.astype(str)], ids=["dates", "text"])
def test_numbers_are_not_dates(fitter, formula, dates):
    fit = fitter(formula.replace("ns(d", "ns(as.Date(d)"), frame(dates))
    for new in ([45322], ["45322"]):
        with pytest.raises(md.DataError, match="d"):
            fit.predict({"d": new})
    assert fit.predict({"d": pd.to_datetime([20058], unit="D")})[0] == pytest.approx(fit.fitted[0])
    assert np.isnan(fit.predict({"d": [np.nan]})).all()


def test_dates_are_not_numbers():
    with pytest.raises(md.DataError, match="'d' holds dates"):
        md.lm("y ~ d", frame(np.arange(2000, 2020))).predict({"d": DAYS})


def test_dates_match_labels_that_were_dates():
    data = frame(DAYS[:3].repeat(4))
    fit = md.lm("y ~ d", data.astype({"d": str}))
    np.testing.assert_allclose(fit.predict(data), fit.fitted)


@pytest.mark.parametrize("term", ["I(d == '25/12/2024')", "I(d %in% c('2024-12-25', '2024-13-01'))", "cut(d, 'moon')"])
def test_text_that_is_no_date_is_refused(term):
    with pytest.raises(md.FormulaError, match="is not a date|a period such as"):
        md.lm(f"y ~ {term}", frame(DAYS))


def test_days_as_plain_numbers_stay_numbers():
    assert list(counts("factor(pmin(as.numeric(d), 20059))", frame(DAYS))) == ["20058", "20059"]
    assert md.lm("y ~ cut(d, c(20000, 20070, 20200))", frame(DAYS)).coef.index[1].endswith("2.02e+04]")


@pytest.mark.parametrize("term", ["d", "factor(d)"])
def test_a_fit_is_drawn_along_its_dates(term):
    fit = md.lm(f"y ~ {term} + x", frame(HOURS.repeat(3)).assign(x=np.arange(24) % 5))
    assert all(fit.plot_fit(along).axes for along in ("d", "x"))
