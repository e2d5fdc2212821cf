"""Numbers in different units are never pooled, in a column, across files, or between a fit and new rows."""

import numpy as np
import pandas as pd
import pytest
from saved_models import FOLDER

import moindre as md
from moindre.data.reading import decoding
from moindre.data.streams import paths

RATES = np.arange(1, 13)
SPELLINGS = {
    "percent": "{}%".format,
    "fraction": lambda rate: f"{rate / 100}",
    "number": str,
    "dollars": "${}".format,
    "euros": "{} €".format,
}


@pytest.fixture
def table(saved):
    def write(spelling):
        rows = "".join(f"{SPELLINGS[spelling](rate)},{rate + rate % 2 / 10}\n" for rate in RATES)
        return saved(f"Rate,y\n{rows}", f"{spelling}.csv")

    return write


@pytest.mark.parametrize(("first", "second"), [("percent", "fraction"), ("fraction", "percent"), ("dollars", "euros")])
@pytest.mark.parametrize("is_large", [False, True])
def test_files_in_two_units_are_refused(first, second, is_large, table, monkeypatch):
    monkeypatch.setattr(paths, "_LARGE_BYTES", 0 if is_large else 10**9)
    with pytest.raises(md.DataError, match=f"{second}.csv, but .* in {first}.csv"):
        md.lm("y ~ rate", [table(first), table(second)])


def test_pieces_in_two_units_are_refused(saved, monkeypatch):
    monkeypatch.setattr(paths, "_LARGE_BYTES", 0)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 100)
    with pytest.raises(md.DataError, match="'5%' .* but plain numbers above it"):
        md.lm("y ~ rate", saved("rate,y\n" + "0.05,1\n" * 100 + "5%,2\n" * 100))


@pytest.mark.parametrize("percent", ["fraction", "number"])
def test_the_option_reconciles_files(percent, table):
    both = md.scan_table([table("percent"), table(percent)], percent=percent)
    np.testing.assert_allclose(md.lm("y ~ rate", both).coef, md.lm("y ~ rate", table(percent)).coef)


def test_a_bare_zero_and_a_bare_price_are_in_no_other_unit(saved):
    assert md.read_table(saved("a,b\n5%,$5\n0,6\n")).to_numpy().tolist() == [[5, 5], [0, 6]]


FITTERS = {
    "lm": lambda data: md.lm("y ~ Rate", data),
    "expression": lambda data: md.lm("y ~ log(Rate)", data),
    "gam": lambda data: md.gam("y ~ s(Rate, k = 3)", data),
    "glmnet": lambda data: md.glmnet("y ~ Rate", data, lambda_=0.01),
    "compare": lambda data: md.compare("y ~ Rate", data, 3, models="lm").best,
    "frame": lambda data: md.lm("y ~ Rate", md.read_table(data)),
}


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize(("fitted", "new"), [("fraction", "percent"), ("percent", "fraction"), ("percent", "number")])
def test_new_rows_in_another_unit(fitter, fitted, new, table, tmp_path):
    FITTERS[fitter](table(fitted)).save(tmp_path / "model")
    fit = md.load(tmp_path / "model")
    with pytest.raises(md.DataError, match="but the model was fitted on .*percent='fraction'"):
        fit.predict(table(new))
    percent = "number" if new == "number" else "fraction"
    for rows in (md.scan_table(table(new), percent=percent), md.read_table(table(new), percent=percent)):
        for _ in range(2):
            np.testing.assert_allclose(fit.predict(rows), fit.predict(table(fitted)))


def test_currencies_in_new_rows(table):
    fit = md.lm("y ~ rate", table("dollars"))
    np.testing.assert_allclose(fit.predict(table("number")), fit.fitted)
    with pytest.raises(md.DataError, match="holds amounts in €, but the model was fitted on amounts in [$]"):
        fit.predict(table("euros"))


def test_a_frame_keeps_the_unit_of_its_file(table):
    fit, frame = md.lm("y ~ Rate", table("fraction")), md.read_table(table("percent"))
    with pytest.raises(md.DataError, match="clear the frame's attrs"):
        fit.predict(frame[:3])
    frame["Rate"] /= 100
    frame.attrs.clear()
    np.testing.assert_allclose(fit.predict(frame), fit.fitted)


def test_numbers_of_ones_own_are_taken_as_they_are(table):
    fit = md.lm("y ~ Rate", table("percent"))
    np.testing.assert_allclose(fit.predict(pd.DataFrame({"Rate": RATES})), fit.fitted)


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
def test_a_model_of_the_first_format_takes_percentages_as_written(saved):
    fit, new = md.load(FOLDER / "version-1" / "glm-poisson.moindre"), saved("b\n3%\n4%\n")
    np.testing.assert_array_equal(fit.predict(new), fit.predict({"b": [3, 4]}))


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_percentages_beside_a_format_with_its_own_types(form, table, tmp_path):
    getattr(pd.read_csv(table("fraction")), f"to_{form}")(typed := tmp_path / "typed")
    for both in ([table("percent"), typed], [typed, table("percent")]):
        with pytest.raises(md.DataError, match="plain numbers in typed, but percentages in percent.csv"):
            md.lm("y ~ rate", both)
        fit = md.lm("y ~ rate", md.scan_table(both, percent="fraction"))
        np.testing.assert_allclose(fit.coef, md.lm("y ~ rate", typed).coef)


@pytest.mark.parametrize(("fitted", "other"), [("fraction", "number"), ("number", "fraction")])
def test_a_model_remembers_how_its_percentages_were_read(tmp_path, fitted, other):
    (path := tmp_path / "rates.csv").write_text("rate,y\n1%,1.0\n2%,2.1\n4%,3.9\n")
    fit = md.lm("y ~ rate", md.scan_table(path, percent=fitted))
    with pytest.raises(md.DataError, match=f"Read both with percent='{fitted}'"):
        fit.predict(md.scan_table(path, percent=other))
    for new in (md.scan_table(path, percent=fitted), path, [path]):
        assert fit.predict(new) == pytest.approx(fit.fitted)
