"""Decides whether a column that was read as text holds numbers, dates, booleans or labels."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.reading import patterns
from moindre.data.reading.dates import read_dates
from moindre.data.reading.options import ReadOptions, option
from moindre.data.spelling import UnclearDatesError, is_stray_text

_SAMPLE = 2_000


def _matches(cells: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _blanked(column: Any, marks: tuple[str, ...]) -> Any:
    is_marked = pc.is_in(column, pa.array(marks))
    return pc.if_else(is_marked, None, column) if pc.any(is_marked).as_py() else column


def _respelled(column: Any, change: Callable[[str], str]) -> Any:
    if pc.all(pc.string_is_ascii(column)).as_py() is not False:
        return column
    distinct = pc.unique(column).drop_null()
    return pa.array(list(map(change, distinct.to_pylist())), pa.string()).take(pc.index_in(column, distinct))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class CellReader:
    """Reads the columns of one file, piece by piece. What an earlier piece settles holds for the later ones."""

    def __init__(self, options: ReadOptions, decimal: str | None, sep: str, file: str, notes: list[str]) -> None:
        self._options, self._decimal, self._file, self._notes = options, decimal, file, notes
        # Semicolons go with decimal commas, so there 1.234 may well be a thousand and more.
        self._point_is_decimal = sep != ";"
        self._marks: dict[str, str] = {}
        self._orders = options.date_orders

    def typed(self, name: str, column: Any, first_row: int) -> Any:
        if pa.types.is_null(column.type):
            return column.cast(pa.float64())
        if not pa.types.is_string(column.type):
            return column.cast(pa.string()) if pa.types.is_time(column.type) else column
        column = self._tidied(column)
        if self._options.is_text(name):
            return column
        sample = pc.unique(column.slice(0, _SAMPLE)).drop_null().to_pylist()
        words = [cell for cell in sample if cell not in patterns.MISSING_AMONG_VALUES]
        if len(words) > 1 and not any(map(patterns.is_value, words[:100])):
            return column
        known = _blanked(column, patterns.MISSING_AMONG_VALUES)
        distinct = pc.unique(known).drop_null()
        if not len(distinct):
            return column if column.null_count < len(column) else column.cast(pa.float64())

        def cell(at: int) -> tuple[str, str]:
            """One of the distinct cells, and where it first stands."""
            row = first_row + pc.index(column, distinct[at]).as_py() + 1
            text = distinct[at].as_py()[:80]
            return text, f"Column {name!r} has {text!r} in row {row} of {self._file}"

        values = self._values(name, _respelled(distinct, patterns.plain), cell)
        if values is None:
            return column
        if known.null_count > column.null_count:
            for mark in pc.unique(column.filter(known.is_null())).drop_null().to_pylist():
                self.note(f"In {self._file}, {mark!r} among numbers or dates is taken for a missing value.")
        return values.take(pc.index_in(known, distinct))

    def _tidied(self, column: Any) -> Any:
        """Labels repeat, so it is quicker to see that the distinct ones need nothing."""
        distinct = pc.unique(column) if 4 * len(pc.unique(column.slice(0, _SAMPLE))) < _SAMPLE < len(column) else column
        tidy = _respelled(
            _blanked(pc.utf8_trim_whitespace(distinct), (*patterns.MISSING, *self._options.na)), _composed
        )
        if distinct is column:
            return tidy
        return column if tidy.equals(distinct) else tidy.take(pc.index_in(column, distinct))

    def note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def _values(self, name: str, cells: Any, cell: Callable[[int], tuple[str, str]]) -> Any:
        """What each distinct cell stands for, or None if they are labels."""
        if _matches(cells, "(?i:true|false)").all():
            return pc.equal(pc.utf8_lower(cells), "true")
        if _matches(cells, patterns.CODE).any() and _matches(cells, "[0-9a-fA-FxX]+").all():
            return None
        is_date = _matches(cells, f"(?:{'|'.join(patterns.DATES)}){patterns.TIME}")
        if 2 * is_date.sum() <= len(cells):
            return self._numbers(name, cells, cell)
        dayfirst = self._options.dayfirst
        order = self._orders.get(name) if dayfirst is None else "dmy" if dayfirst else "mdy"
        readings = {each: read_dates(cells, each) for each in ([order] if order else ["dmy", "mdy"])}
        best = min(readings, key=lambda each: np.isnat(readings[each]).sum())
        if not order and (is_short := _matches(cells, "[0-9]{2}-[0-9]{2}-[0-9]{2}")).all():
            raise UnclearDatesError(
                f"{cell(int(is_short.argmax()))[1]}, which may start with the year, the day or the month. "
                f"Write the year in full, or give {option('dayfirst', True)} or {option('dayfirst', False)}."
            )
        if (is_unread := np.isnat(readings[best])).any():
            raise self._stray(name, *cell(int(is_unread.argmax())), "which is not a date as the others are")
        if len(readings) > 1 and (differs := readings["dmy"] != readings["mdy"]).any():
            if not any(np.isnat(each).any() for each in readings.values() if each is not readings[best]):
                raise UnclearDatesError(
                    f"{cell(int(differs.argmax()))[1]}, and no date there shows whether the day or the month "
                    f"comes first. Give {option('dayfirst', True)} or {option('dayfirst', False)}."
                )
            self._orders[name] = best
        return pa.array(readings[best])

    def _numbers(self, name: str, cells: Any, cell: Callable[[int], tuple[str, str]]) -> Any:
        units = pc.unique(pc.struct_field(pc.extract_regex(cells, f"(?P<unit>{patterns.UNITS})"), 0)).drop_null()
        if len(units) == 1:
            cells = pc.replace_substring_regex(cells, f" ?{patterns.UNITS} ?", "")
        # Accountants write -5 as (5) or 5-.
        signed = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*[0-9])-$", r"-\1\2")
        cells = cells if pc.all(pc.not_equal(signed, cells)).as_py() else signed
        fits = {mark: _matches(cells, pattern) for mark, pattern in patterns.NUMBERS.items()}
        settled = self._options.decimal or self._marks.get(name)
        mark = settled or max(fits, key=lambda each: (fits[each].sum(), each == (self._decimal or ".")))
        other = "," if mark == "." else "."
        digits = pc.replace_substring_regex(cells.filter(pa.array(fits[mark])), f"[ '\u2019+{other}]", "")
        digits = pc.replace_substring(digits, ",", ".")
        values = np.asarray(digits.cast(pa.float64()))
        if not fits[mark].all():
            at = int(fits[mark].argmin())
            if (fits[mark] | fits[other]).all() or is_stray_text(values, int((~fits[mark]).sum())):
                cause = f"among numbers whose decimal mark is {mark!r}" if fits[other][at] else "among numbers"
                raise self._stray(name, *cell(at), cause)
            return None
        if not fits[other].all():
            self._marks[name] = mark
        elif (
            not (settled or self._decimal)
            and (is_open := _matches(cells, ".*,.*" if self._point_is_decimal else ".*[.,].*")).any()
        ):
            raise DataError(
                f"{cell(int(is_open.argmax()))[1]}, and nothing shows whether that mark is a decimal or separates "
                f"thousands. Give {option('decimal', '.')} or {option('decimal', ',')}."
            )
        if len(units) == 1:
            self.note(f"{name} is read without its {units[0].as_py()} signs.")
        is_whole = _matches(digits, "-?[0-9]{1,18}").all()
        return digits.cast(pa.int64()) if is_whole else pa.array(values)

    def _stray(self, name: str, text: str, where: str, cause: str) -> DataError:
        return DataError(
            f"{where}, {cause}. Correct it, or mark it missing with {option('na', text)}; "
            f"if the column holds labels, give {option('text', name)}."
        )
