"""Files as people save them give the table of their clean twin, or a message that says what to do."""

import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.data import files
from moindre.data.reading import decoding
from moindre.data.reading.options import ReadOptions


def clean(n_rows=30):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"when": pd.date_range("2023-12-25", periods=n_rows, freq="3D")})
    frame["région"] = rng.choice(["Nord", "Süd", "Est, côte; 5€"], n_rows)
    frame["x"], frame["count"] = rng.normal(0, 3000, n_rows).round(2), rng.integers(900, 90_000, n_rows)
    frame["flag"], frame["y"] = rng.random(n_rows) < 0.5, rng.normal(size=n_rows).round(4)
    frame.loc[4, "x"] = np.nan
    return frame


def spelled(sep=",", number="{}".format, date="%Y-%m-%d", missing="", label=str, frame=None, **options):
    def cell(value):
        if isinstance(value, pd.Timestamp):
            return value.strftime(date)
        return label(value) if isinstance(value, str | bool) else missing if value != value else number(value)

    frame, text = clean() if frame is None else frame, io.StringIO()
    rows = [list(frame), *(map(cell, row) for row in frame.itertuples(index=False))]
    csv.writer(text, delimiter=sep, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def grouped(separator, mark):
    return lambda value: f"{value:,}".translate({ord(","): separator, ord("."): mark})


HEADER, _, BODY = spelled().partition("\n")
TWINS = {
    **{f"separator {sep!r}": spelled(sep) for sep in ",;\t|"},
    "spaces": spelled(" ", missing="NA"),
    **{f"dates {date}": spelled(date=date) for date in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y")},
    **{
        f"dates {date}": spelled(date=date) for date in ("%B %d, %Y", "%d %b %Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M")
    },
    **{f"missing {mark}": spelled(missing=mark) for mark in ("NA", "?", "n/a", "#N/A", " ", "-", "NULL")},
    **{f"thousands {marks}": spelled(";", grouped(*marks)) for marks in (" ,", "\u00a0,", "\u202f,", ".,", ",.", "'.")},
    **{
        f"line end {end!r}": spelled().replace("\n", end)
        for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,,,,\n", "\n  \n")
    },
    **{name: spelled(";").encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "decimal comma in quotes": spelled(number=grouped("", ",")),
    "padded": spelled(number=" {} ".format, label="  {} ".format),
    "space before a quote": spelled().replace(',"', ', "'),
    "all quoted": spelled(quoting=csv.QUOTE_ALL),
    "accountant": spelled(number=lambda value: f"(${-value:,})" if value < 0 else f"${value:,}"),
    "typographic minus": spelled(number=lambda value: str(value).replace("-", "\u2212")),
    "decomposed accents": spelled().replace("ü", "u\u0308"),
    "titles": f"Survey of 2024\nExported:,2024-05-01\n\n{spelled()}",
    "padded titles": f"Survey;;;;;\n;;;;;\n{spelled(';')}",
    "groups of columns": f"Where,,Measures,,,\n{spelled()}",
    "declared separator": f"sep=;\n{spelled(';')}",
    "code fence": f"```csv\n{spelled()}```\n",
    "footnotes": f'{spelled()}\nSource: a survey\n"Two\nlines"\n',
    "padded footnote": f"{spelled()}Source: a survey,,,,,\n",
    "totals": f"{spelled()}Total,,1.5,7,,2.5\n",
    "separator after the rows alone": f"{HEADER}\n{BODY.replace(chr(10), ',' + chr(10))}",
    "row numbers": clean().to_csv(),
    "R's write.table": clean().rename(index=lambda at: at + 1).to_csv(sep="\t", index_label=False),
    "gzip": gzip.compress(spelled().encode("utf-16")),
}


def assert_clean(frame, expected=None):
    expected = clean() if expected is None else expected
    pd.testing.assert_frame_equal(frame.astype({"when": expected.when.dtype}), expected, check_exact=True)


@pytest.mark.parametrize("name", TWINS)
def test_twins(name, saved):
    assert_clean(md.read_table(saved(TWINS[name])))


@pytest.mark.parametrize("name", TWINS)
def test_pieces_add_up_to_the_whole(name, saved, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 1400 if name in ("utf-16", "gzip") else 700)
    pieces = list(files.read_pieces(saved(TWINS[name]), ReadOptions()))
    assert len(pieces) > 1
    columns = [np.concatenate([piece.table().column(name) for piece in pieces]) for name in ("x", "count")]
    np.testing.assert_array_equal(columns, clean()[["x", "count"]].T)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, saved, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 2**19)
    path = saved(("g,y\n" + "plain,1\n" * 300_000 + "été,2\n").encode(encoding))
    assert md.read_table(path).g.iloc[-1] == "été"
    assert list(files.read_pieces(path, ReadOptions()))[-1].column(0)[-1].as_py() == "été"


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["The data are on the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        clean().to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        pd.DataFrame({"a": [1.234, 5.678], "b": ["1,5", "2,5"]}).to_excel(book, sheet_name="Mixed", index=False)
    assert_clean(md.read_table(path))
    assert md.read_table(path, sheet=3).to_numpy().tolist() == [[1.234, 1.5], [5.678, 2.5]]
    with pytest.raises(md.DataError, match="no sheet 'Dta'.*Did you mean 'Data'"):
        md.read_table(path, sheet="Dta")


def test_standard_input():
    command = [sys.executable, "-m", "moindre", "fit", "-", "y ~ x"]
    done = subprocess.run(command, input=gzip.compress(spelled(";").encode("cp1252")), capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == md.lm("y ~ x", clean()).summary().body.splitlines()


def test_no_header(saved):
    frame = md.read_table(saved(BODY))
    assert_clean(frame.set_axis(list(clean()), axis=1))
    assert list(frame) == ["V1", "V2", "V3", "V4", "V5", "V6"]
    assert "no header" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("city\nNew York\nOslo\nLos Angeles\n", {"city": ["New York", "Oslo", "Los Angeles"]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("1,2\n3,4\n", {"V1": [1, 3], "V2": [2, 4]}),
        ("0,1\n0.5,2.5\n1.5,3.5\n", {"0": [0.5, 1.5], "1": [2.5, 3.5]}),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
        ("a,b\nu,v\nu,w\n", {"a": ["u", "u"], "b": ["v", "w"]}),
        ("sign,n\n+,1\n-,2\n", {"sign": ["+", "-"], "n": [1, 2]}),
        ("kids,n\n1,1\n2,2\n3+,3\n1,4\n", {"kids": ["1", "2", "3+", "1"], "n": [1, 2, 3, 4]}),
        ("a;b\n1,5;1.234\n2,5;5.678\n", {"a": [1.5, 2.5], "b": [1234, 5678]}),
        ("share,n\n12%,1\n7.5%,2\n", {"share": [12, 7.5], "n": [1, 2]}),
        ("  x    y\n  1  2.5\n 10  3.5\n", {"x": [1, 10], "y": [2.5, 3.5]}),
        ("a,b\n", {"a": [], "b": []}),
        (
            "Sales\nyear,units\n1980,100\n1981,107\n1982,110\n1983,120\n",
            {"year": [1980, 1981, 1982, 1983], "units": [100, 107, 110, 120]},
        ),
        ("age height\n20 150\n21 151\n", {"age": [20, 21], "height": [150, 151]}),
        ("people\n20 150\n21 151\n", {"people": [20150, 21151]}),
        ('"x"\n"1" 150\n"2" 250\n', {"x": [150, 250]}),
        ('"g" "x"\n"1" "a \\"b\\"" 1\n"2" "c" 2\n', {"g": ['a "b"', "c"], "x": [1, 2]}),
        ("# x y\n1.5 2.5\n3.5 4.5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("Report\nx y\n1 2.5\n3 4.5\n5 6.5\n", {"x": [1, 3, 5], "y": [2.5, 4.5, 6.5]}),
        ('"","a","b"\n"1","M","yes"\n"2","F","no"\n"3","F","no"\n', {"a": ["M", "F", "F"], "b": ["yes", "no", "no"]}),
        (",0,1\n0,5,3\n1,2,2\n2,7,1\n", {"0": [5, 2, 7], "1": [3, 2, 1]}),
        ("0,1\n1,2.7\n2,7.4\n", {"V1": [0, 1, 2], "V2": [1, 2.7, 7.4]}),
        (
            "land,2019,2020\nFR,1500,1600\nDE,1700,2500\n",
            {"land": ["FR", "DE"], "2019": [1500, 1700], "2020": [1600, 2500]},
        ),
        (
            "land,2020-01-01,2020-01-02\nFR,1,2\nDE,3,4\n",
            {"land": ["FR", "DE"], "2020-01-01": [1, 3], "2020-01-02": [2, 4]},
        ),
        (
            "zip,id\n02134,12345678901234567890\n10001,12345678901234567891\n",
            {"zip": ["02134", "10001"], "id": ["12345678901234567890", "12345678901234567891"]},
        ),
        ("s,grade\nA,K\nB,1\nC,2\nD,3\nE,K\nF,1\n", {"s": [*"ABCDEF"], "grade": [*"K123K1"]}),
        (
            'n,text,y\n1,"Hi,\nwe got apples, pears, and figs\nThanks",2\n2,no,3\n',
            {"n": [1, 2], "text": ["Hi,\nwe got apples, pears, and figs\nThanks", "no"], "y": [2, 3]},
        ),
    ],
)
def test_small_tables(text, expected, saved):
    assert md.read_table(saved(text)).to_dict("list") == expected


NUMBERS = "".join(f"{at}.5,{at}\n" for at in range(9))


@pytest.mark.parametrize(
    ("text", "message", "options", "first_column"),
    [
        (
            "d,y\n01/02/2024,1\n03/04/2024,2\n",
            "'01/02/2024' in row 1.*dayfirst",
            {"dayfirst": False},
            ["2024-01-02", "2024-03-04"],
        ),
        ('x,y\n"1,234",1\n"5,678",2\n', "'1,234' in row 1.*decimal='.'", {"decimal": "."}, ["1234", "5678"]),
        ("x;y\n1.234;1\n5.678;2\n", "'1.234' in row 1.*decimal", {"decimal": "."}, ["1.234", "5.678"]),
        ("x,y\nkg,cm\n1,2\n3,4\n", "line 1 has 'x' and line 2 has 'kg'.*header=1", {"header": 1}, ["1", "3"]),
        ("x,y,z\n1,2,3\n4,5\n7,8,9\n", "Line 3 .* 2 cells.*ragged='fill'", {"ragged": "fill"}, ["1", "4", "7"]),
        ("x,y\n1,2\n4,5,6\n7,8\n", "Line 3 .* 3 cells.*ragged='skip'", {"ragged": "skip"}, ["1", "7"]),
        (f"x,y\n{NUMBERS}oops,9\n", "'oops' in row 10.*na='oops'", {"na": "oops"}, None),
        (f"x,y\n{NUMBERS}oops,9\n", "text='x'", {"text": "x"}, None),
        ("d,y\n2024-01-31,1\n2024-02-30,2\n2024-03-01,3\n", "'2024-02-30' in row 2", {"text": "d"}, None),
        ("d,y\n31/01/2024,1\n02/13/2024,2\n30/01/2024,3\n", "'02/13/2024' in row 2", {"text": "d"}, None),
        ("x;y\n1,5;1\n2.5;2\n3,5;3\n", "'2.5' in row 2.*decimal mark is ','", {"text": "x"}, None),
    ],
)
def test_what_is_ambiguous_names_the_cell_and_the_option(text, message, options, first_column, saved):
    with pytest.raises(md.DataError, match=message):
        md.read_table(saved(text))
    settled = md.read_table(saved(text), **options)
    assert first_column is None or settled.iloc[:, 0].astype(str).tolist() == first_column


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("g,x\na,1\nb,4\nc,7\nTotal sales,12\n", 3),
        ("g,x,y\na,1,2\nb,4,2\nc,7,5\nTotal,12,9\nAverage,4,3\n", 3),
        ("g,x\na,1\nb,4\nc,7\n,12\n", 3),
        (",,,g,x\n,,,a,1\n,,,b,4\n,,,c,7\n,,,Total,12\n,,,Source: me,\n", 3),
        ("g,x\nBP,280\nShell,380\nExxon,400\nTotal,200\n", 4),
        ("a,b\n1,0\n0,1\n0,0\n0,0\n1,1\n", 5),
        ("name,score\nAnn,1\nBob,2\nCat,3\nDan,\nEve,NA\n", 5),
    ],
)
def test_last_rows(text, n_rows, saved):
    assert len(md.read_table(saved(text))) == n_rows
    assert len(md.read_table(saved(text), keep_footer=True)) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        (gzip.compress(spelled().encode())[:-20], "Cannot read"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (b"PAR1 and no more", "Cannot read"),
        (b'x,y,g\n1,2,"a\n3,4,b\n5,6,c\n', "stray quote"),
        (b'n,x,y\na,1,2\n"b,2,3\nc,3,4\nd",4,5\ne,5,6\n', "stray quote"),
        (b'n,g,y\n1,a,2\n2,",3\n3,",4\n', "stray quote"),
        (b"d,y\n24-01-15,1\n24-01-16,2\n", "may start with the year"),
    ],
)
def test_what_is_no_table(content, message, saved):
    with pytest.raises(md.DataError, match=message):
        md.read_table(saved(content))


def test_a_fit_reads_only_its_columns_in_any_letter_case(saved):
    path = saved("X,Y,junk\n" + "".join(f"{at},{at**2},{at}.5\n" for at in range(9)) + "9,81,oops\n")
    assert list(md.lm("y ~ x", path).coef.index) == ["(Intercept)", "x"]
    with pytest.raises(md.DataError, match="'oops' in row 10 of table.csv"):
        md.lm("y ~ .", path)


def test_lookalike_levels_are_pointed_out(saved):
    path = saved("g,y\nNord,1\nnord,2\nSud,3\nNord,5\n")
    with pytest.warns(md.FitWarning, match="'Nord' and 'nord' differ only by case"):
        md.read_table(path)
    assert "differ only by case" in md.lm("y ~ g", path).notes[0]


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
@pytest.mark.parametrize("seed", range(300))
def test_any_damage_gives_a_table_or_an_error(seed, saved):
    rng, twin = np.random.default_rng(seed), list(TWINS.values())[seed % len(TWINS)]
    content = bytearray((twin if isinstance(twin, bytes) else twin.encode())[: rng.choice([5, 40, 150, 5000])])
    for _ in range(rng.integers(8)):
        at = rng.integers(len(content) + 1)
        content[at : at + rng.integers(12)] = rng.choice(list(b',;"\n\r\t 0.-/\xff\0e'), rng.integers(4)).tolist()
    try:
        assert isinstance(md.read_table(saved(bytes(content))), pd.DataFrame)
    except md.MoindreError as error:
        assert "table.csv" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("name", "options", "shape", "cell"),
    [
        ("spreadsheets/Temp_Tunisie.csv", {}, (16, 15), ("Gabès", "Janv", 12.3)),
        ("spreadsheets/azodyn.csv", {}, (188, 20), (0, "NG/m²", 10505)),
        ("spreadsheets/AnaDo_JeuDonnees_TemperatFrance.csv", {}, (15, 17), ("Brest", "Long", -4.29)),
        ("spreadsheets/data_CA_birth.xlsx", {}, (9, 11), ("Mother -20", "Father 20-24", 9723)),
        ("spreadsheets/destatis_61111-0002.csv", {"header": 5}, (396, 5), (1, "Verbraucherpreisindex", 60.8)),
        ("spreadsheets/destatis_63111-0001.csv", {"header": 9}, (19, 73), (0, "Personenkraftwagen", 74.4)),
        ("spreadsheets/destatis_landwirtschaft.csv", {"na": "137\u00a038"}, (39, 6), (1, "20201", 16595)),
        ("spreadsheets/destatis_personalschluessel.csv", {}, (19, 6), (0, "Land", "Baden-Württemberg")),
        ("communities.data", {}, (1994, 128), (0, "V6", 0.19)),
    ],
)
def test_real_files(name, options, shape, cell, outside_data):
    frame = md.read_table(outside_data / name, **options)
    assert (frame.shape, frame.loc[cell[:2]]) == (shape, cell[2])
    if options:
        with pytest.raises(md.DataError, match=f"{next(iter(options))}="):
            md.read_table(outside_data / name)
