"""A column's kind depends on all of its rows, and never on their order."""

import itertools

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.data.reading import codes, decoding
from moindre.data.streams import paths

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")

# The usual cell of a column, a rare one that decides its kind, and that kind.
COLUMNS = {
    "postcode": (lambda at: f"{10001 + at % 40}", "02134", "O"),
    "padded postcode": (lambda at: f" {10001 + at % 40}", " 02134", "O"),
    "quoted postcode": (lambda at: f'"{10001 + at % 40}"', '"02134"', "O"),
    "postcode with a suffix": (lambda at: f"{10001 + at % 40}-{1000 + at % 2}" if at % 99 else "10001", "02134", "O"),
    "identifier of 19 digits": (lambda at: f"{10**17 + at}", f"{10**18 + 1}", "O"),
    "identifier past 64 bits": (str, f"{10**22 + 1}", "O"),
    "hexadecimal": (str, "0x1A", "O"),
    "hexadecimal that looks like a power": (lambda at: f"{10 + at % 9}e{at % 7}", "0123", "O"),
    "count": (str, "7", "i"),
    "month": (lambda at: f"{at % 12 + 1:02d}", "07", "i"),
    "fraction": (str, "0.5", "f"),
    "padded measurement": (lambda at: f"{at:05d}", "0012.5", "f"),
    "mostly missing": (lambda at: "", "1.5", "f"),
    "mostly marked": (lambda at: (":", "***", "---")[at % 3], "1.5", "f"),
    "few numbers and a word": (lambda at: f"{at % 3}", "4+", "O"),
    "boolean": (lambda at: "", "TRUE", "O"),
    "date": (lambda at: f"{at % 12 + 1}/{at % 11 + 1}/2024", "13/1/2024", "M"),
    "time of day": (lambda at: f"{at % 3 + 9:02d}:30" if at > 300 else "", "18:00", "O"),
    "time with points": (lambda at: f"{at % 12 + 1:02d}.{at % 11 + 1:02d}.30", "18.00.00", "O"),
}


def shuffled(names, seed, n_rows=600, sep=","):
    """The rare cells share three rows, which seed 0 puts last and seed 1 first."""
    rows = [[*(COLUMNS[name][0](at) for name in names), f"{at % 7}"] for at in range(n_rows)]
    rows += [[*(COLUMNS[name][1] for name in names), y] for y in "356"]
    order = {0: range(len(rows)), 1: reversed(range(len(rows)))}.get(seed)
    order = np.random.default_rng(seed).permutation(len(rows)) if order is None else order
    return "".join(sep.join(row) + "\n" for row in [[*names, "y"], *(rows[at] for at in order)])


@pytest.mark.parametrize("seed", range(40))
def test_shuffling_the_rows_never_changes_a_kind(seed, saved):
    rng = np.random.default_rng(seed)
    names = list(COLUMNS) if seed < 2 else rng.choice(list(COLUMNS), 5, replace=False).tolist()
    sep = str(rng.choice([",", "\t", "|"]))
    frames = [md.read_table(saved(shuffled(names, order, sep=sep)))[names] for order in (seed, 1)]
    assert [dtype.kind for dtype in frames[0].dtypes] == [COLUMNS[name][2] for name in names]
    for name in names:
        assert frames[0][name].value_counts().to_dict() == frames[1][name].value_counts().to_dict()


@pytest.mark.parametrize("name", [name for name in COLUMNS if not name.startswith(("identifier", "hexa"))])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_pieces_of_a_large_file_settle_a_kind_together(name, seed, saved, monkeypatch):
    path, formula = saved(shuffled([name], seed)), f"y ~ `{name}`"
    expected = md.lm(formula, md.read_table(path)).coef
    monkeypatch.setattr(paths, "_LARGE_BYTES", 0)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 500)
    pd.testing.assert_series_equal(md.lm(formula, path).coef, expected)


@pytest.mark.parametrize("late", [" é", "é ", "é\u00a0", "e\u0301", "ne\u0301 ", "ne\u0301", "né\u00a0", "né\t"])
def test_a_late_label_is_tidied(late, saved):
    frame = md.read_table(saved("g,y\n" + "a,1\nné,2\n" * 1500 + f"{late},3\n"))
    assert frame.g.iloc[-1] in ("é", "né")


def test_dates_that_start_with_a_month_are_found_below_many_words(saved):
    with pytest.raises(md.DataError, match="'soon' in row 1 "):
        md.read_table(saved("day,y\n" + "soon,1\n" * 3000 + "Jan 1 24,2\nJan 2 24,3\n"))


def test_a_code_in_one_file_makes_labels_of_all(saved, tmp_path):
    saved("zip,y\n10001,1\n94110,2\n10001,4\n", "a.csv")
    saved("zip,y\n02134,1\n94110,5\n02134,3\n", "b.csv")
    assert md.lm("y ~ zip", tmp_path / "*.csv").coef.index[1:].tolist() == ["zip10001", "zip94110"]


@pytest.mark.parametrize("block", range(1, 12))
def test_a_code_is_found_wherever_the_bytes_are_cut(block, saved, monkeypatch):
    monkeypatch.setattr(codes, "_BLOCK_BYTES", block)
    frame = md.read_table(saved("known,late,n\n" + "0042,1234,5\n" * 250 + "0042,0123,0"))
    assert frame.iloc[-1].tolist() == ["0042", "0123", 0]


def test_a_decimal_comma_in_a_late_row_holds_for_the_whole_file(saved):
    frame = md.read_table(saved("a\tb\n" + "1.234\t5\n" * 300 + "2.345\t6,5\n"))
    assert frame.iloc[-1].tolist() == [2345, 6.5]


def test_stray_text_is_found_below_many_words(saved):
    text = "x,y\n" + "low,1\nhigh,2\n" * 1500 + "".join(f"{at}.5,3\n" for at in range(20))
    with pytest.raises(md.DataError, match="'low' in row 1 "):
        md.read_table(saved(text))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["01.02.2024", "03.04.2024"], {}, ["2024-02-01", "2024-04-03"]),
        (["01.02.2024", "03.04.2024"], {"dayfirst": False}, ["2024-01-02", "2024-03-04"]),
        (["31.01.2024 18.30", "01.02.2024 07.05"], {}, ["2024-01-31 18:30:00", "2024-02-01 07:05:00"]),
        (["2024-01-31 18:30:00 UTC"] * 2, {}, ["2024-01-31 18:30:00"] * 2),
        (["18.00.00", "23.59.59"], {}, ["18.00.00", "23.59.59"]),
        (["0a", "10", "11", "1f"], {}, ["0a", "10", "11", "1f"]),
        (["*", "***"], {}, ["*", "***"]),
        (["1.5", ": c", "#DIV/0!", "…"], {}, ["1.5", "nan", "nan", "nan"]),
        (["EU", "NA", "n/a", ""], {"text": "x"}, ["EU", "NA", "n/a", "nan"]),
        (["EU", "NA", "n/a"], {"text": "x", "na": "n/a"}, ["EU", "NA", "nan"]),
    ],
)
def test_cells(cells, options, expected, saved):
    frame = md.read_table(saved("x,other\n" + "".join(f"{cell},NA\n" for cell in cells) + f"{cells[0]},a\n"), **options)
    assert ["nan" if pd.isna(cell) else str(cell).removesuffix(" 00:00:00") for cell in frame.x[:-1]] == expected
    assert frame.other[:-1].isna().all()


@pytest.mark.parametrize("order", list(itertools.permutations(["12", "0034", "7.5"])))
@pytest.mark.parametrize("is_one_file", [True, False])
def test_a_measurement_anywhere_overrules_codes(order, is_one_file, saved, monkeypatch):
    monkeypatch.setattr(paths, "_LARGE_BYTES", 0)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 500)
    parts = [f"{cell},{float(cell) * 2}\n" * 300 for cell in order]
    parts = ["".join(parts)] if is_one_file else parts
    files = [saved(f"x,y\n{part}", f"{at}.csv") for at, part in enumerate(parts)]
    np.testing.assert_allclose(md.lm("y ~ x", files).coef, [0, 2], atol=1e-9)


def test_long_identifiers_keep_their_digits_beside_a_missing_one(saved):
    frame = md.read_table(saved("id,n\n12345678901234567,1\n,2\n12345678901234569,\n"))
    assert frame.id.dropna().tolist() == [12345678901234567, 12345678901234569]
    assert frame.n.dtype == float
