"""Each option that a message advises gives the right table, in Python's spelling and in the command's."""

import ast
import re
import shlex

import pytest

import moindre as md

ADVICE = re.compile(r"(\w+)=(\[.*?\]|'.*?'|\w+) \((--.*?)\)[,.; ]")
ROWS = "".join(f"{at}.5,{at}\n" for at in range(9))
XS = [at + 0.5 for at in range(9)]
NAN = float("nan")


def advice_in(message):
    return [(name, ast.literal_eval(value), shlex.split(flags)) for name, value, flags in ADVICE.findall(message)]


# For each file, the first column that each piece of advice must give, in the order of the message.
REFUSED = {
    "units": (f"x,y\nkg,cm\n{ROWS}", [XS]),
    "groups above the names": (f"size,size\nx,y\n{ROWS}", [XS]),
    "groups, names and units": (f"Title\nsize,size\nx,y\ncm,kg\n{ROWS}", [XS]),
    "comments, names and formats": ("# About\n" * 250 + f"x,y\n5s,14n\n{ROWS}", [XS]),
    "a word for missing in the first row": (f"x,y\nnone,none\n{ROWS}", [XS, [NAN, *XS]]),
    "a short row": (f"x,y\n{ROWS}7\n", [[*XS, 7], XS]),
    "a long row": (f"x,y\n{ROWS}7,8,9\n", [XS]),
    "a short and a long row": (f"x,y\n{ROWS}7\n7,8,9\n", [XS]),
    "every row short": (f"x,y,z,w\n{ROWS}", [XS]),
    "every row long": ("x,y,z\n" + ROWS.replace("\n", ",1,2\n"), [XS]),
    "a word": (f"x,y\n{ROWS}oops,9\n", [[*XS, NAN], [*map(str, XS), "oops"]]),
    "several words": (f"x,y\n{ROWS}oops,9\nlost,9\n", [[*XS, NAN, NAN], [*map(str, XS), "oops", "lost"]]),
    "a mark": ('x,y\n"1,234",1\n"5,678",2\n', [[1234, 5678], [1.234, 5.678]]),
    "an order": ("x,y\n1/2/2024,1\n3/4/2024,2\n", [["2024-02-01", "2024-04-03"], ["2024-01-02", "2024-03-04"]]),
    "months before points": (
        "x,y\n01.13.2024,1\n01.02.2024,2\n",
        [["2024-01-13", "2024-01-02"], [NAN, "2024-02-01"], ["01.13.2024", "01.02.2024"]],
    ),
    "percentages": ("x,y\n5%,1\n0.5,2\n", [[0.05, 0.5], [5, 0.5], ["5%", "0.5"]]),
    "currencies": ("x,y\n$5,1\n€6,2\n", [["$5", "€6"]]),
}


def first_column(frame):
    assert frame.columns[0] in ("x", "V1")
    column = frame.iloc[:, 0]
    return (column.dt.strftime("%Y-%m-%d") if column.dtype.kind == "M" else column).tolist()


@pytest.mark.parametrize("name", REFUSED)
def test_the_advice_of_an_error(name, saved):
    text, expected = REFUSED[name]
    with pytest.raises(md.DataError) as caught:
        md.read_table(path := saved(text))
    advice = advice_in(str(caught.value))
    assert len(advice) == len(expected)
    for (option, value, flags), column in zip(advice, expected):
        assert first_column(md.read_table(path, **{option: value})) == pytest.approx(column, nan_ok=True)
        if isinstance(value, bool):
            assert flags == ["--dayfirst" if value else "--monthfirst"]
        else:
            values = value if isinstance(value, list) else [value]
            assert flags == [word for each in values for word in (f"--{option}", str(each))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"a,b\n1,2\n3,4\n\nThe second table\nx,y\n{ROWS}", XS),
        (f"a,b\n1,2\n3,4\n\nx,y\n{ROWS}\nc,d\n5,6\n7,8\n", XS),
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "A", "B"]),
        ("x,y\na,1\nb,4\nc,7\nTotal,12\n", ["a", "b", "c", "Total"]),
    ],
)
def test_the_advice_of_a_note(text, expected, saved):
    ((option, value, _),) = advice_in(" ".join(md.read_table(path := saved(text)).attrs["notes"]))
    assert first_column(md.read_table(path, **{option: value})) == expected


def test_advice_keeps_what_was_given(saved):
    path = saved(f"x,y\n{ROWS}oops,9\n10,lost\n")
    with pytest.raises(md.DataError, match=r"na=\['oops', 'lost'\]"):
        md.read_table(path, na="oops")


def test_rows_are_never_all_skipped(saved):
    with pytest.raises(md.DataError, match="header=0"):
        md.read_table(saved("x,y,z\n" + ROWS.replace("\n", ",1,2\n")), ragged="skip")
