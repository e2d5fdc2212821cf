"""Rows that describe the data are left out and counted, and rows that are data stay."""

import re

import pandas as pd
import pytest

import moindre as md
from moindre.data import files
from moindre.data.reading import decoding
from moindre.data.reading.options import ReadOptions


def rows(spell, count=14):
    return "".join(f"{spell(at)}\n" for at in range(count))


QUARTERS = rows(lambda at: f"{2020 + at // 4}-Q{at % 4 + 1},{at}.5")
YEARS = rows(lambda at: f"{2000 + at},{at}.5")
DAYS = rows(lambda at: f"2024-03-{at + 1:02d},{at}.5")
NAMED = rows(lambda at: f"r{at},{at}.5")
ANSWERS = rows(lambda at: f"{'FM'[at % 2]},{at}.5")
WIDER = rows(lambda at: f"r{at},{at}.5,{at}")
HALVES = [at + 0.5 for at in range(14)]
# Each has a column v that holds HALVES, and so many other rows besides its header.
FILES = {
    "a series number": (f"Label,v\nidBank,001688527\nLast update,14/02/2024 07:30\nPeriod,\n{QUARTERS}", 3),
    "a series number without a zero": (f"Label,v\nSeries,101688527\n{YEARS}", 1),
    "a series number beside labels": (f"region,v\ncode,010700001\n{NAMED}", 1),
    "a long description": (f"Title,v\nID,MGSX\nPreUnit,\nUnit,%\nDecimals,1\nNotes,\n{YEARS}", 5),
    "a description above the names": (f"Series,Yield\nMultiplier:,1\nCurrency:,NA\nTime Period,v\n{DAYS}", 3),
    "a row of tickers": (f"Price,v\nTicker,ABC\nDate,\n{DAYS}", 2),
    "questions": (f"sex,v\nYour sex,How happy are you?\n{ANSWERS}", 1),
    "questions and keys": (f'sex,v\nSex,Mood\n"{{""Id"":""a""}}","{{""Id"":""b""}}"\n{ANSWERS}', 2),
    "kinds of answer": (f"Your sex?,v\nResponse,Open-Ended Response\n{ANSWERS}", 1),
    "comments above": (f"# Free, for all\n#\n# a, b\nt,v\n{YEARS}", 3),
    "many comments": ("# One line of many, all about the data\n" * 300 + f"t,v\n{YEARS}", 300),
    "comments among the rows": (f"t,v\n# moved, sorry\n#1999,4.5\n{YEARS}# the end\n", 3),
    "comments as wide as the rows": (f"g,v\n{NAMED}#checked,ok\n", 1),
    "names in a comment": ("# Readings\n#\n#   t    v\n" + YEARS.replace(",", "   "), 2),
    "a preamble": (f"Station,Vienna\nLatitude,48.2\nLongitude,16.3\n\nt,v\n{YEARS}", 3),
    "one row of facts": (f"latitude,longitude,zone\n52.5,13.4,GMT\n\nt,v\n{DAYS}", 2),
    "a second table": (f"t,v\n{YEARS}\nAnnual figures\nt,w\n{YEARS}", 16),
    "an open quote in a comment": ('# From "a report\nt v\n' + YEARS.replace(",", " ") + '# and "another\n', 2),
    "a wider and longer table": (f"t,v\n{YEARS}\na,b,c\n" + rows(lambda at: f"{at},1,2", 60), 61),
    "a padded second table": (f"g,v,\n{NAMED.replace(chr(10), ',' + chr(10))},,\nstatistic,a,b\nmean,1,2\n", 2),
    "totals above a second table": (f"g,v\n{NAMED}Total,98\n\nOthers\ng,v\n{NAMED}", 17),
    "the header again": (f"t,v\n{YEARS.replace('2007', 't,v' + chr(10) + '2007')}", 1),
    "formatted totals": (f"g,v,n\n{rows(lambda at: f'r{at},{at}.5,${at}')}Total sales,,$91\n", 1),
    "a rule under the names": (f"g,v\n--,-----\n{NAMED}\n(14 rows affected)\n", 2),
    "a rule between bars": (" g | v\n---+---\n" + NAMED.replace(",", " | ") + "(14 rows)\n", 2),
    "a frame of rules": ("+--+--+\n|g|v|\n+--+--+\n" + rows(lambda at: f"|r{at}|{at}.5|") + "+--+--+\n", 3),
    "Markdown": ("| g | v |\n|:--|--:|\n" + rows(lambda at: f"| r{at} | {at}.5 |"), 1),
    "names and units in comments": ("#t v\n#yr m/s\n" + YEARS.replace(",", " "), 1),
    "the numbers of the columns": (f"g,v,n\n1,2,3\n{WIDER}", 1),
    "those in brackets": (f"g,v,n\n(1),(2),(3)\n{WIDER}", 1),
    "a key and its value": (f"g,v,n\n{WIDER}\nRecords:,14,\n:,not available,\n", 2),
    "statistics under a mean": (f"g,v\n{NAMED}Mean,7\nSD,4.18\nMin,0.5\nMax,13.5\n", 4),
    "a rounded mean": (f"g,v,n\n{rows(lambda at: f'r{at},{at}.5,{at % 3}')}Mean,,0.9\n", 1),
}


def count_left_out(notes):
    return sum(int(count) for note in notes for count in re.findall(r"^(?:Skipped|Left out the last) (\d+) row", note))


@pytest.mark.parametrize("name", FILES)
def test_what_is_left_out_is_counted(name, saved):
    text, n_left_out = FILES[name]
    frame = md.read_table(saved(text))
    assert frame.v.tolist() == HALVES
    assert count_left_out(frame.attrs["notes"]) == n_left_out


@pytest.mark.parametrize("ending", ["\nOthers\nt,v\n1,2\n3,4\n", "\r\nt,w\r\n1,2\r\n3,4\r\n", "# one, two\n"])
@pytest.mark.parametrize("piece_bytes", [900, 10**6])
def test_far_below_the_first_rows(ending, piece_bytes, saved, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", piece_bytes)
    text = "t,v\n" + rows(lambda at: f"{at},{at}.5", 450)
    path = saved(text.replace("\n", "\r\n") + ending if "\r" in ending else text + ending)
    pieces = list(files.read_pieces(path, ReadOptions()))
    assert sum(piece.n_rows for piece in pieces) == 450
    assert count_left_out(pieces[-1].notes) == len([line for line in ending.splitlines() if line])


def test_a_second_table_that_may_be_a_second_page(saved):
    path = saved(f"t,v\n{YEARS}\nt,v\n{YEARS}")
    with pytest.warns(md.FitWarning, match="Skipped 15 rows .* keep_footer=True"):
        assert md.read_table(path).v.tolist() == HALVES
    assert md.read_table(path, keep_footer=True).v.tolist() == 2 * HALVES


def test_a_second_table_of_two_columns_without_a_title(saved):
    path = saved(f"country,v\n{NAMED}\nregion,w\n{NAMED}")
    with pytest.warns(md.FitWarning, match="Skipped 15 rows .* header=17"):
        assert md.read_table(path).v.tolist() == HALVES
    assert md.read_table(path, header=17).w.tolist() == HALVES


@pytest.mark.parametrize(("between", "n_rows"), [("", 28), ("\nOthers\n", 14)])
def test_the_header_again_among_labels_alone(between, n_rows, saved):
    table = "sex,answer\n" + rows(lambda at: f"{'FM'[at % 2]},yes")
    assert md.read_table(saved(table + between + table), header=1).answer.tolist() == ["yes"] * n_rows


def test_a_last_row_without_values_stays_in_its_table(saved):
    assert md.read_table(saved(f"g,v\n{NAMED}last,NA\n\nOthers\ng,w\n{NAMED}")).g.iloc[-1] == "last"


def test_a_second_table_under_years(saved):
    table = "Region,2019,2020\n" + rows(lambda at: f"r{at},{at}.5,{at}")
    assert len(md.read_table(saved(f"{table},,\n{table.replace('2019,2020', '2021,2022')}"))) == 14


FIRMS = "firm,year,sales\n" + rows(lambda at: f"f{at},{2015 + at % 9},{50 + 7 * at}")


@pytest.mark.parametrize(
    "text",
    [
        *(f"{FIRMS}{last}\n" for last in ("Total SA,2019,3", "Total SA,2023,9000", "Mean Machine,2019,50")),
        "id,firm,sales\n" + rows(lambda at: f'{at},f{at},"${1000 + at:,}.50"') + '15,Total SA,"$1,003.25"\n',
        "age,n\nUnder 1,NA\n" + rows(lambda at: f"{5 * at}-{5 * at + 4},{at}"),
        "built,n\nBefore 1900,5\nUnknown,7\n" + rows(lambda at: f"{1900 + 10 * at}s,{at}"),
        f"year,n\n{YEARS.replace('2003,3.5', 'unknown,NA')}".replace("200", "c. 200"),
        "price,miles\n11950,NA\n6851,NA\n" + rows(lambda at: f"{16145 + at},{at}"),
        "colour,n\n" + rows(lambda at: f"#FF00{at:02d},{at}"),
        "rank,n\n" + rows(lambda at: f"# {at},{at}"),
        "#,name\n" + rows(lambda at: f"{at},n{at}"),
        f"# of items,price\n{YEARS}",
        "id,text\n1,Why not?\n" + rows(lambda at: f"{at + 2},no"),
        "id,text,n\na,Why is it so slow?,NA\n" + rows(lambda at: f"r{at},no,{at}"),
        "who,text\nann,Why is it so slow?\n" + rows(lambda at: f"r{at},no"),
        "a,b,c\n1,2,3\n" + rows(lambda at: f"{at},{at}.5,{at}"),
        f"g,v\n---,---\n{NAMED}Min,3\nMax,4\n",
        "a,b\n1,2\nNA,NA\n3,4\n",
    ],
)
def test_rows_that_are_data_stay(text, saved):
    frame = md.read_table(path := saved(text))
    assert frame.shape == pd.read_csv(path).shape
    assert not count_left_out(frame.attrs.get("notes", []))


@pytest.mark.parametrize(
    ("text", "last_row"),
    [
        (rows(lambda at: f'{at}.0   8   {3000 + at}.  1\t"model, {at}"'), [13, 8, 3013, 1, "model, 13"]),
        (rows(lambda at: f"{at}.5\t{chr(9) * (at % 5 == 0)}14.8\t1"), [13.5, 14.8, 1]),
        ('"body mass"\t"car name"  n\n' + rows(lambda at: f'{at}.5 "a\tb"\t{at}'), [13.5, "a\tb", 13]),
        ("name\tplace\n" + rows(lambda at: f"n{at}\t48.2 16.{at}"), ["n13", "48.2 16.13"]),
        ("first name\tage\n" + rows(lambda at: f"Ann Lee\t{at}"), ["Ann Lee", 13]),
    ],
)
def test_tabs_among_spaces(text, last_row, saved):
    frame = md.read_table(saved(text))
    assert (len(frame), frame.iloc[-1].tolist()) == (14, last_row)


@pytest.mark.parametrize("before", range(2**20 // 8 - 2, 2**20 // 8 + 1))
def test_a_cell_that_spans_lines_where_arrow_cuts_its_blocks(before, saved):
    frame = md.read_table(saved("n,g\n" + '1,"abc"\n' * before + '2,"a\nb, and so on"\n' + '3,"abc"\n' * 9))
    assert (len(frame), frame.g[before]) == (before + 10, "a\nb, and so on")


@pytest.mark.parametrize("first", ["", "region"])
def test_years_under_the_names_are_no_data(first, saved):
    path = saved(f"region,sales,\n{first},2019,2020\n{WIDER}")
    with pytest.raises(md.DataError, match="more than one header row.*header=2"):
        md.read_table(path)
    assert md.read_table(path, header=2)["2019"].tolist() == HALVES
    assert md.read_table(path, header=1).sales.tolist() == HALVES


def test_totals_without_a_label_below_a_large_file(saved, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 900)
    path = saved("g,v\n" + "abc,2\n" * 400 + ",800\n")
    assert sum(piece.n_rows for piece in files.read_pieces(path, ReadOptions())) == 400
