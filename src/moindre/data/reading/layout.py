"""Finds the header and the first row of data, from the top of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from moindre.core.errors import DataError, counted
from moindre.data.reading.comments import RowShape
from moindre.data.reading.descriptions import descriptive_rows
from moindre.data.reading.head import MOST_JUDGED_COLUMNS, Head
from moindre.data.reading.options import ReadOptions, option
from moindre.data.reading.patterns import decimal_mark, is_code, is_value
from moindre.data.reading.records import Record
from moindre.data.reading.stacking import main_table

_TIME_OF_DAY = re.compile("[0-9]{2}(:[0-9]{2}){1,2}")
_TOUCHING = re.compile(r"#\w+$")
_RULE = re.compile("[-=+:]*(--|==)[-=+:]*")
_UNNAMED = re.compile(r"Unnamed: \d+")


class Layout(NamedTuple):
    header: Record | None
    names: list[str]  # one per field; empty where it has none
    first_line: int  # of the data
    first_rows: Sequence[Record]
    shape: RowShape
    decimal: str | None
    labelled: set[int]  # the fields whose first rows have codes or times of day, which Arrow must leave as text
    notes: list[str]


def find_layout(top: Sequence[Record], options: ReadOptions, file: str) -> Layout:
    """`top` are the first records of the file, blank ones too."""
    filled = [each for each in top if any(each.cells)]
    if not filled:
        raise DataError(f"{file} is empty.")
    given = _given_header(filled, options.header, file)
    table = main_table([each for each in top if given is None or each.line >= given.line], given is not None)
    shape = RowShape.of(table, options.na)
    records = [each for each in table if each is given or not (shape.is_comment(each.cells) or _is_rule(each))]
    if not records:
        raise DataError(f"{file} holds nothing but comments.")
    header, body, notes = _header_and_body(records, options, file)
    if header is not None and header is given:
        header = shape.as_names(header) or header
    elif options.header is None and (commented := _commented_header(table, header, body, shape)):
        body = [header, *body] if header else body
        header = commented
        notes = []
    width = Counter(len(record.cells) for record in body).most_common(1)[0][0] if body else 0
    if header is None:
        names = [f"V{at + 1}" * any(any(each.cells[at : at + 1]) for each in body) for at in range(width)]
    else:
        names = _names(header.cells, body, width)
    first_line = body[0].line if body else table[-1].next_line
    skipped = [each for each in filled if each.line < first_line and (header is None or each.line != header.line)]
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'row')} above the data in {file}, from {skipped[0].opening!r}.")
    if options.keeps_empty_rows and header is not None and all(each.line < header.line for each in skipped):
        first_line = header.next_line
    cells = [(at, cell) for record in body for at, cell in enumerate(record.cells[:MOST_JUDGED_COLUMNS])]
    return Layout(
        header=header,
        names=names,
        first_line=first_line,
        first_rows=body,
        shape=shape,
        decimal=options.decimal or decimal_mark(cell for _, cell in cells),
        labelled={at for at, cell in cells if is_code(cell) or _TIME_OF_DAY.fullmatch(cell)},
        notes=notes,
    )


def _is_rule(record: Record) -> bool:
    """As databases draw under the names. Dashes that are all alike, and few, may be missing values."""
    cells = set(filter(None, record.cells))
    return all(map(_RULE.fullmatch, cells)) and (len(cells) > 1 or len(min(cells)) > len("---"))


def _given_header(records: Sequence[Record], line: int | None, file: str) -> Record | None:
    if not line:
        return None
    if records[-1].line < line:
        raise DataError(f"There is no header in line {line} of {file}.")
    return next(each for each in records if each.line >= line)


def _header_and_body(
    records: list[Record], options: ReadOptions, file: str
) -> tuple[Record | None, list[Record], list[str]]:
    """And a note, where the header is a guess. One that was given is the first record."""
    head = Head(records, options.na)
    if options.header == 0:
        return None, records[head.first_row() :], []
    if described := descriptive_rows(head):
        return records[0 if options.header else head.best_names(described.headers)], records[described.end :], []
    if options.header:
        start = 1
        while start < len(records) - 1 and (head.is_units(start) or head.is_years(start)):
            start += 1
        return records[0], records[start:], []
    at = head.guess_header(file)
    if at is None:
        body = records[head.first_row() :]
        advice = f"If line {body[0].line} is one, give {option('header', body[0].line)}"
        return None, body, [f"{file} has no header, so its columns are V1, V2 and so on. {advice}."]
    advice = f"If it is data, give {option('header', 0)}"
    note = f"Line {records[at].line} of {file} holds numbers, but is taken for the header. {advice}."
    return records[at], records[at + 1 :], [note] if head.value_columns and not head.is_wordy(at) else []


def _commented_header(table: list[Record], header: Record | None, body: list[Record], shape: RowShape) -> Record | None:
    """The comment just above the rows, if it has a name for each column and no other row has."""
    if header is not None and (shape.value_columns or not body):
        return None
    above = [each for each in table if each.line < (header or body[0]).line]
    if not above or not shape.is_comment(above[-1].cells) or not (names := shape.as_names(above[-1])):
        return None
    # Of two such lines whose signs touch their first words, the lower gives the units.
    if len(above) > 1 and all(_TOUCHING.match(each.cells[0]) for each in above[-2:]):
        return shape.as_names(above[-2]) or names
    return names


def _names(cells: list[str], body: Sequence[Record], width: int) -> list[str]:
    names = ["" if _UNNAMED.fullmatch(cell) else " ".join(cell.split()) for cell in cells]
    while not names[-1] and len(names) > max(width, 1):
        names.pop()
    if (
        len(names) == width - 1
        and all(len(each.cells) == width for each in body)
        and any(each.cells[-1] for each in body)
    ):
        # R's write.table gives its column of row labels no field in the header. Labels never repeat.
        labels = [each.cells[0] for each in body]
        return (
            ["", *names]
            if len(set(labels)) == len(labels) and (labels[0].isdecimal() or not is_value(labels[0]))
            else names
        )
    return names if any(any(each.cells[len(names) :]) for each in body) else names + [""] * (width - len(names))
