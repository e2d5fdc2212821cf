"""Formats besides delimited text give the frame that was saved, or say why not."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from datetime import time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import moindre as md

R_FILES = Path(__file__).parent / "r"
LEVELS = {1: "low", 2: "mid", 3: "high"}
FRAME = pd.DataFrame({"y": np.sin(np.arange(30.0)).round(3), "x": np.arange(30.0), "name": ["a", "é", None] * 10})
CSV = FRAME.to_csv(index=False).encode()


def zipped(members):
    with zipfile.ZipFile(raw := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return raw.getvalue()


WRITERS = {
    "stata": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "old stata": lambda path: FRAME.to_stata(path, write_index=False, version=114),
    "zipped stata": lambda path: FRAME.to_stata(path, write_index=False, version=118, compression="zip"),
    "spss": lambda path: pyreadstat.write_sav(FRAME, path),
    "compressed spss": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "sas transport": lambda path: pyreadstat.write_xport(FRAME, path),
    "sas": lambda path: pyreadstat.write_sas7bdat(FRAME, path),
    "feather": FRAME.to_feather,
    "json lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "gzipped json lines": lambda path: FRAME.to_json(path, orient="records", lines=True, compression="gzip"),
    "bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "zip": lambda path: path.write_bytes(zipped({"d/t.csv": CSV, "__MACOSX/._t.csv": "", "README.txt": "About"})),
    "gzip in a zip": lambda path: path.write_bytes(zipped({"t.csv.gz": gzip.compress(CSV)})),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_its_frame_whatever_its_name(name, tmp_path):
    WRITERS[name](path := tmp_path / "table")
    pd.testing.assert_frame_equal(md.read_table(path), FRAME)
    np.testing.assert_allclose(md.lm("y ~ X + name", [path, path]).coef, md.lm("y ~ x + name", FRAME).coef)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short(name, tmp_path):
    WRITERS[name](path := tmp_path / "table")
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(md.DataError, match="Cannot read table"):
        md.read_table(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), "holds 'a.csv' and 'b.csv', but must hold one table"),
        (FRAME.to_json(orient="records"), "is a JSON array"),
        ('# Exported today\n{"x": 1}\n{"x": 2}\n', "looks like JSON Lines"),
        ('{"x": 1}\n{"x": "a"}\n', "changed from number to string"),
    ],
)
def test_what_is_not_one_table(content, message, saved):
    with pytest.raises(md.DataError, match=message):
        md.read_table(saved(content))


def test_json_lines_with_inner_objects_and_late_fields(saved):
    frame = md.read_table(saved('{"a": {"b": 1}}\n{"a": {"b": 2.5}, "c": "NaN"}\n{"c": NaN}\n'))
    assert frame.astype(object).fillna("").to_dict("list") == {"a.b": [1, 2.5, ""], "c": ["", "NaN", ""]}


@pytest.fixture(params=["stata", "spss"])
def labelled(request, tmp_path):
    def write(values, labels):
        frame = pd.DataFrame({"v": values, "y": np.sin(np.arange(len(values)))})
        writer = pyreadstat.write_dta if request.param == "stata" else pyreadstat.write_sav
        writer(frame, tmp_path / "table", variable_value_labels={"v": labels})
        return tmp_path / "table"

    return write


@pytest.mark.parametrize(
    ("labels", "levels"),
    [(LEVELS, ["low", "mid", "high"]), ({1: "low", 3: "high"}, ["low", "2", "high"]), ({1: "b", 2: "a", 3: "a"}, "ba")],
)
def test_value_labels_are_levels_in_their_order(labels, levels, labelled):
    path = labelled([3, 1, 2, np.nan] * 4, labels)
    assert md.read_table(path).v.cat.categories.tolist() == list(levels)
    assert md.lm("y ~ v", path).coef.index[1:].tolist() == [f"v{level}" for level in levels[1:]]


def test_measurements_with_a_code_for_no_answer(labelled):
    path = labelled([*range(20, 40), 99], {99: "Refused"})
    with pytest.warns(md.FitWarning, match="99 is 'Refused'") as caught:
        assert md.lm("y ~ v", path).glance().nobs == 21
    advised = str(caught[0].message).partition("write ")[2].removesuffix(".")
    with pytest.warns(md.FitWarning):
        assert md.lm(f"y ~ {advised}", path).glance().nobs == 20


def test_a_scale_whose_ends_have_labels(labelled):
    frame = md.read_table(labelled(list(range(11)), {0: "never", 10: "always"}))
    assert frame.v.tolist() == list(range(11))
    assert "0 is 'never' and 10 is 'always'" in frame.attrs["notes"][0]


def test_the_kinds_of_an_r_data_frame():
    frame = md.read_table(R_FILES / "kinds.rds")
    assert frame.loc["a"].to_dict() == {
        "y": 1.5,
        "n": 1,
        "flag": True,
        "text": "é",
        "level": "low",
        "rank": "b",
        "day": pd.Timestamp("2024-01-31"),
        "time": pd.Timestamp("2024-01-31 10:00", tz="Europe/Paris"),
        "answer": "no",
        "scaled": -2,
        "pair.left": 1,
        "pair.right": 5,
    }
    assert {name: frame.index[gaps].item() for name, gaps in frame.isna().items() if gaps.any()} == {
        **dict.fromkeys(["y", "level", "day"], "c"),
        **dict.fromkeys(["n", "flag", "text"], "b"),
    }
    assert frame.level.dtype == pd.CategoricalDtype(["low", "mid", "high"])
    assert frame["rank"].dtype == pd.CategoricalDtype(["b", "a"], ordered=True)
    assert "Left out the column 'nested'" in frame.attrs["notes"][0]


def test_one_of_several_r_data_frames():
    with pytest.raises(md.DataError, match="'tibble' and 'women'. Name one, as in sheet='tibble'"):
        md.read_table(R_FILES / "several.RData")
    fit = md.lm("breaks ~ tension", md.scan_table(R_FILES / "several.RData", sheet="tibble"))
    assert fit.coef.to_dict() == pytest.approx({"(Intercept)": 36.38889, "tensionM": -10, "tensionH": -14.72222})
    with pytest.raises(md.DataError, match="holds no data frame"):
        md.read_table(R_FILES / "vector.rds")


def test_a_format_that_needs_the_extra_says_so(tmp_path, monkeypatch):
    WRITERS["spss"](tmp_path / "table")
    for library, path in [("pyreadstat", tmp_path / "table"), ("rdata", R_FILES / "kinds.rds")]:
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(md.DataError, match=rf"needs {library}.*pip install {library}, or .*\.\[formats\]"):
            md.read_table(path)


def test_an_option_for_text_is_not_ignored(tmp_path):
    WRITERS["stata"](tmp_path / "table")
    with pytest.raises(md.OptionError, match="is a Stata file, so na"):
        md.read_table(tmp_path / "table", na="1")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state, tmp_path):
    book = workbook(Old=[["x"], [1], [2]], Empty=[], New=[["x"], ["a"], ["b"]])
    book["Old"].sheet_state, book.active = state, 2
    book.save(path := tmp_path / "book.xlsx")
    assert md.read_table(path).x.tolist() == ["a", "b"]
    assert md.read_table(path, sheet="old").x.tolist() == [1, 2]


def test_merged_cells_fill_their_rows(tmp_path):
    rows = [
        ["Sales"],
        [],
        ["region", "year", "v"],
        ["North", 2023, 1],
        [None, None, 2],
        [None, 2024, 3],
        [None, 2025, 4],
    ]
    book = workbook(Data=rows)
    for cells in ("A1:C2", "A4:A6", "B4:B5"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "book.xlsx")
    assert md.read_table(path).fillna("").to_dict("list") == {
        "region": ["North", "North", "North", ""],
        "year": [2023, 2023, 2024, 2025],
        "v": [1, 2, 3, 4],
    }


def test_durations_are_days_and_times_are_labels(tmp_path):
    rows = [[timedelta(hours=36), time(0, 36), time(18)], [timedelta(hours=6), time(0, 18), time(0, 30)]]
    workbook(Data=[["long", "lap", "clock"], *rows]).save(path := tmp_path / "book.xlsx")
    expected = {"long": [1.5, 0.25], "lap": [0.025, 0.0125], "clock": ["18:00:00", "00:30:00"]}
    assert md.read_table(path).to_dict("list") == expected


def test_a_cell_in_the_far_corner(tmp_path):
    book = workbook(Data=[["x"], [1], [2]])
    book.active["XFD1048576"] = 1
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(md.DataError, match="Delete the cells that lie far from the table"):
        md.read_table(path)


def test_a_workbooks_percentages_are_not_those_of_its_text(saved, tmp_path):
    workbook(Data=[["rate", "y"], [0.01, 1], [0.02, 2.1], [0.03, 3]]).save(path := tmp_path / "book.xlsx")
    with pytest.raises(md.DataError, match="holds percentages, but the model was fitted on plain numbers"):
        md.lm("y ~ rate", path).predict(saved("rate\n2%\n"))


def test_a_frame_saved_as_one_json_object_is_not_one_row(saved):
    with pytest.raises(md.DataError, match="pandas.read_json"):
        md.read_table(saved(pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_json()))
