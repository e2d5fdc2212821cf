"""Finds the rows under a header that describe its columns: their numbers, a survey's questions, a series' source."""

import re
from typing import NamedTuple

from moindre.data.reading.head import Head
from moindre.data.reading.patterns import is_code, is_value, marks_of

_QUESTION = re.compile(r".+\?.*|(\S+\s+){3}\S.*", re.DOTALL)  # or a sentence
_SURVEY_MARK = re.compile(r'\{".*|(Open-Ended )?Response')  # what survey tools write below the questions
_YEAR = re.compile(r"(?<![0-9])(1[6-9]|20)[0-9]{2}((0[1-9]|1[0-2])([0-3][0-9])?)?(?![0-9])")
_MOST_QUESTION_ROWS = 3
_EXTRA_DIGITS = 3  # than any observation has, which make a whole number that of the series
_SHARE_OF_TIMES = 0.6  # the other rows may be footnotes


class Described(NamedTuple):
    headers: list[int]  # the rows that could name the columns
    end: int  # the first row of data


def descriptive_rows(head: Head) -> Described | None:
    return _about_series(head) or _about_columns(head)


def _about_series(head: Head) -> Described | None:
    """Where the first column holds times, rows that have a word there and no observation beside it."""
    rows = head.rows
    times = [at for at, row in enumerate(rows) if _is_time(row[0])]
    columns = [column for column in head.value_columns if column]
    if len(times) < 2 or not columns:
        return None
    middle = times[len(times) // 2]

    def is_observed(at: int) -> bool:
        return any(_is_like_others(head, at, column, middle) for column in columns)

    def is_data(at: int) -> bool:
        key = rows[at][0]
        has_no_word = head.is_gap(key) or is_value(key) or bool(_YEAR.search(key))
        return (has_no_word and is_observed(at)) or (_is_time(key) and not head.is_wordy(at))

    first = next(filter(is_data, range(len(rows))), 0)
    if sum(at >= first for at in times) < _SHARE_OF_TIMES * (len(rows) - first):
        return None
    headers = [at for at in _block_above(head, first) if _is_full_of_words(head, at, columns)]
    below = range(headers[0] + 1, first) if headers else ()
    if any(not head.is_gap(rows[at][0]) and not is_observed(at) for at in below):
        return Described(headers, first)
    return None


def _about_columns(head: Head) -> Described | None:
    """Rows of questions, or of the numbers of series or columns, under a row of names that is at least as full."""
    rows = head.rows
    n_wordy = next((at for at, row in enumerate(rows) if any(map(is_value, row))), len(rows))
    if n_wordy < len(rows) - 2 and (_has_series_numbers(head, n_wordy) or _counts_columns(head, n_wordy)):
        found = [n_wordy]
    else:
        last = n_wordy if head.value_columns else min(n_wordy, 1 + _MOST_QUESTION_ROWS)
        found = [at for at in range(1, min(last, len(rows) - 2)) if _has_questions(head, at)]
    if not found:
        return None
    fullness = min(head.records[found[0]].n_filled, head.usual)
    headers = [at for at in _block_above(head, found[0]) if head.records[at].n_filled >= max(fullness, 2)]
    end = found[-1] + 1
    while end < len(rows) - 1 and head.is_units(end):
        end += 1
    return Described(headers[:1], end) if headers else None


def _is_time(cell: str) -> bool:
    """Such as 2023, 2023-T4, 202301 and Jan 2023, but not a title that mentions a year."""
    is_date = is_value(cell) and not marks_of(cell) and cell[0].isdecimal()
    return is_date or (bool(_YEAR.search(cell)) and len(cell.split()) < 3 and len(cell) < 20)


def _block_above(head: Head, at: int) -> range:
    """The rows above this one, up to an empty line."""
    top = max(at - 1, 0)
    while top and head.records[top - 1].next_line == head.records[top].line:
        top -= 1
    return range(top, at)


def _is_full_of_words(head: Head, at: int, columns: list[int]) -> bool:
    return 2 * sum(head.is_word(head.rows[at][column]) for column in columns) > len(columns)


def _is_like_others(head: Head, at: int, column: int, start: int) -> bool:
    """Whether a cell is a value of the kind and the size of those from the row `start` on."""
    cell = head.rows[at][column]
    others = [each for each in head.column(column, start) if is_value(each)]
    if not is_value(cell) or not others:
        return False
    if bool(marks_of(cell)) != bool(marks_of(others[0])) or (is_code(cell) and not any(map(is_code, others))):
        return False
    return not cell.isdecimal() or len(cell) < max(map(len, others)) + _EXTRA_DIGITS


def _has_series_numbers(head: Head, at: int) -> bool:
    """Every column of values has a code here, and fractions below."""
    row = head.rows[at]
    return bool(head.value_columns) and all(
        is_code(row[column])
        and not any(map(is_code, below := head.column(column, at + 1)))
        and any(marks_of(cell) and not cell.lstrip("-").isdecimal() for cell in below)
        for column in head.value_columns
    )


def _counts_columns(head: Head, at: int) -> bool:
    """1, 2, 3 or (1), (2), (3), where the other rows start with a word."""
    cells = [cell.strip("()[]") for cell in head.rows[at]]
    is_counting = len(cells) > 2 and cells == [str(number) for number in range(1, len(cells) + 1)]
    return is_counting and not any(cell[:1].isdecimal() for cell in head.column(0, at + 1))


def _has_questions(head: Head, at: int) -> bool:
    """One stands over values or over a few repeated answers, and most of the row is unlike any other."""
    row = head.rows[at]
    filled = [column for column, cell in enumerate(row) if cell]
    unique = [column for column in filled if not head.recurs(at, column)]
    over_values = [row[column] for column in unique if column in head.value_columns]
    over_answers = [row[column] for column in unique if _are_answers(head.column(column, at + 1))]
    if any(map(_SURVEY_MARK.fullmatch, over_values + over_answers)):
        return True
    # One question mark alone may be a respondent's.
    n_signs = sum(cell.endswith("?") for cell in over_answers)
    is_borne_out = n_signs > 1 or (n_signs == 1 and any(map(head.is_word, over_values)))
    is_asking = is_borne_out or any(map(_QUESTION.fullmatch, over_values))
    return is_asking and 2 * len(unique) > len(filled) > 1


def _are_answers(cells: list[str]) -> bool:
    answers = list(filter(None, cells))
    return 2 * len(set(answers)) < len(answers) and not any(each.endswith("?") for each in answers)
