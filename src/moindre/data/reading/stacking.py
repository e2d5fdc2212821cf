"""Tells apart tables that stand one below another. A new one starts with a gap or a title, and then a header."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from moindre.data.reading.patterns import is_value, is_word
from moindre.data.reading.records import Record

_MOST_HEADING_ROWS = 50


def numbered(records: Iterable[Record], header: Record | None = None) -> Iterator[tuple[int, Record]]:
    """Each record, after the number of its table from 0. `header` is that of the first, if they begin below it."""
    number = 0
    previous = None  # the last row that had a value
    waiting: list[Record] = []
    for record in records:
        waiting.append(record)
        has_values = any(map(is_value, record.cells))
        if has_values and previous is not None:
            is_new = _is_heading(waiting, previous, header)
        elif previous is None and record.n_filled > 1:
            # In a table of labels alone, only the same names can show another.
            is_new = header is not None and record.cells == header.cells and len(waiting) > 1
        elif has_values or len(waiting) >= _MOST_HEADING_ROWS:
            is_new = False
        else:
            continue
        start = _first_gap(waiting) if is_new else 0
        yield from ((number, each) for each in waiting[:start])
        number += is_new
        yield from ((number, each) for each in waiting[start:])
        waiting.clear()
        previous = record if has_values else previous
    yield from ((number, each) for each in waiting)


def _first_gap(records: list[Record]) -> int:
    """The first that is empty or a title, or else the last."""
    return next((at for at, each in enumerate(records) if each.n_filled < 2), len(records) - 1)


def _is_heading(records: list[Record], previous: Record, header: Record | None) -> bool:
    """Whether a table starts among these. Only the last has values."""
    gap = _first_gap(records)
    if gap == len(records) - 1:
        return False
    row = records[-1].cells
    places = [at for at, cell in enumerate(row) if is_value(cell)]
    beside = {*places, *(at for at, cell in enumerate(previous.cells) if is_value(cell))}
    for at, record in enumerate(records[gap + 1 :], gap + 1):
        cells = record.cells
        if header is not None and _is_like(cells, header.cells):
            return True
        words = {cells[place] for place in beside if place < len(cells) and is_word(cells[place])}
        # One word may be a remark in a row of data, unless the table has room for no more, or something else changes.
        has_title = any(each.n_filled == 1 for each in records[:at])
        is_pair = len(cells) == 2 and all(map(is_word, cells))
        is_set_off = has_title or is_pair or _reach(cells) != _reach(previous.cells)
        if record.n_filled > 1 and len(words) >= max(len(places) - (0 in places), 1 if is_set_off else 2):
            return True
    return False


def _is_like(cells: list[str], names: list[str]) -> bool:
    """The same names again, or for a header of years, the same first name."""
    return len(names) > 1 and (cells[1:] == names[1:] or (cells[:1] == names[:1] and is_word(names[0])))


def _reach(cells: list[str]) -> int:
    return max((at for at, cell in enumerate(cells) if cell), default=0)


def main_table(records: list[Record], is_first: bool) -> list[Record]:
    """The filled records of the first table; unless `is_first`, of the first that is more than a preamble."""
    groups = groupby(numbered(records), itemgetter(0))
    tables = [[each for _, each in group if any(each.cells)] for _, group in groups]
    while len(tables) > 1 and not is_first and _is_preamble(tables[0], tables[1]):
        del tables[0]
    return tables[0]


def _is_preamble(table: list[Record], following: list[Record]) -> bool:
    """A single row of facts, or a short list of them with a name before each."""
    facts = [each for each in table if any(map(is_value, each.cells))]
    is_list = all(each.n_filled <= 2 and is_word(each.cells[0]) for each in facts)
    return len(facts) < 2 or (is_list and 2 * len(table) < len(following))
