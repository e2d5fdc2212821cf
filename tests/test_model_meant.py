"""Warnings and errors for a call that is probably not the one meant."""

import numpy as np
import pandas as pd
import pytest
from dask import dataframe as dd

import moindre as md
from moindre.core.families import family_named
from moindre.design.learning import Inputs, learn_design
from moindre.design.offsets import unlogged_offset_notes
from moindre.design.rows import Rows

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=200), "z": RNG.normal(size=200), "time": RNG.uniform(1, 9, 200)})
DATA["y"] = RNG.poisson(DATA.time)


@pytest.mark.parametrize("fitter", [md.lm, md.glm, md.gam, md.glmnet, md.ppr, md.neuralnet, md.compare])
def test_losing_most_rows_names_the_columns_to_blame(fitter):
    gappy = DATA.assign(z=DATA.z.where(DATA.index < 60), x=DATA.x.where(DATA.index > 1))
    options = {"models": "lm"} if fitter is md.compare else {}
    with pytest.warns(md.FitWarning, match="Only 58 of 200 rows are complete, chiefly because of z,"):
        fitter("y ~ x + z", gappy, **options)
    assert md.lm("y ~ .", gappy.drop(columns="z")).glance().nobs == 198


def offset_notes(formula, data, family="poisson", **beside):
    with np.errstate(all="ignore"):
        learning = learn_design(Inputs(formula, data, **beside), 100, streams=True)
        try:
            return unlogged_offset_notes(Rows(learning.design, learning.source, family_named(family)))
        except md.DataError as too_large:
            return [str(too_large)]


EXPOSURES = {
    "parts of a year": lambda rng: rng.uniform(0.02, 1, 500),
    "years": lambda rng: rng.uniform(1, 12, 500),
    "months": lambda rng: rng.integers(1, 25, 500),
    "populations": lambda rng: rng.lognormal(10, 2, 500),
}


@pytest.mark.parametrize("draw", EXPOSURES.values(), ids=EXPOSURES)
def test_an_unlogged_offset_is_told_from_a_logged_one(draw):
    rng = np.random.default_rng(1)
    exposure, x = draw(rng), rng.normal(size=500)
    data = pd.DataFrame({"x": x, "t": exposure, "y": rng.poisson(5 * exposure / exposure.mean() * np.exp(x / 3))})
    for rows in (data, dd.from_pandas(data, npartitions=3)):
        assert "write offset(log(t))" in offset_notes("y ~ x + offset(t)", rows)[0]
    assert "np.log" in offset_notes("y ~ x", data, offset=exposure)[0]
    assert not offset_notes("y ~ x + offset(log(t))", data)
    assert not offset_notes("y ~ x + offset(t)", data, "gaussian")
    for unit in (1, 365, 1e12):
        assert not offset_notes("y ~ x", data, offset=np.log(unit * exposure))


def test_an_offset_that_explains_nothing_is_no_alarm():
    for offset in (np.full(200, 3.0), np.zeros(200), np.log(RNG.integers(100, 9000, 200))):
        assert not offset_notes("y ~ x", DATA, offset=offset)


@pytest.mark.parametrize("fitter", [md.glm, md.gam, md.glmnet, md.cv_glmnet])
def test_the_family_in_rs_place(fitter):
    for call in (lambda: fitter("y ~ x + z", "poisson", DATA), lambda: fitter("y ~ x + z", "poisson", data=DATA)):
        with pytest.raises(md.OptionError, match=rf"write {fitter.__name__}\(formula, data, 'poisson'\)"):
            call()


@pytest.mark.parametrize("data", [DATA, dd.from_pandas(DATA, npartitions=2)], ids=["memory", "stream"])
def test_an_expression_where_a_column_is_expected(data):
    with pytest.raises(md.OptionError, match=r"an expression. Write it in the formula, as \+ offset\(log\(time\)\)"):
        md.glm("y ~ x", data, "poisson", offset="log(time)")
    assert md.glm("y ~ x + offset(log(time))", data, "poisson").converged
    with pytest.raises(md.OptionError, match="'1/time' is an expression. Compute it"):
        md.lm("y ~ x", data, weights="1/time")
    with pytest.raises(md.DataError, match="Did you mean 'time'"):
        md.lm("y ~ x", data, weights="ti-me")


def test_every_label_counts_in_judging_a_column():
    codes = [f"{number:04}" for number in range(1100)]
    days = pd.date_range("2001-01-01", periods=1100).astype(str).tolist()
    y = RNG.normal(size=2200)
    with pytest.raises(md.DataError, match="looks like an identifier"):
        md.lm("y ~ g", {"y": y[:1101], "g": [*days, "never"]})
    with pytest.raises(md.DataError, match="looks like an identifier"):
        md.lm("y ~ g", {"y": y, "g": codes + [f"a{code}" for code in codes]})


def test_a_stream_is_judged_on_rows_that_its_sample_lacks():
    rng, rows = np.random.default_rng(2), np.arange(20_000)
    data = pd.DataFrame({"y": rng.normal(size=len(rows)), "g": (rows % 40 / 4).astype(str)})
    data.loc[10_001, "g"] = "oops"
    with pytest.raises(md.DataError, match="has the text 'oops'"):
        md.lm("y ~ g", dd.from_pandas(data, npartitions=2))
    data["g"] = pd.Series([f"id{row}" for row in rows]).where(rows < 600)
    with pytest.raises(md.DataError, match="600 different labels in 600 rows"):
        md.lm("y ~ g", dd.from_pandas(data, npartitions=2))
