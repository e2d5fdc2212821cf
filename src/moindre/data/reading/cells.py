"""Decides, from all of its cells, whether a column that was read as text holds numbers, dates, booleans or labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.data.reading import patterns
from moindre.data.reading.codes import are_plainly_codes, has_codes, has_measurements
from moindre.data.reading.dates import are_dates, read_dates
from moindre.data.reading.matching import MOST_STRAY_WORDS, Cells, blanked, chunk_bytes, matches
from moindre.data.reading.numbers import NumberReader
from moindre.data.reading.options import ReadOptions
from moindre.data.spelling import tidied
from moindre.data.units import PLAIN, is_sign

_GLANCE = 2 * MOST_STRAY_WORDS
_FEW = 20
_LOWER_CASE_BIT = 0x20
# In UTF-8: the letters below this byte are composed already, and the only spaces among them end in those two.
_FIRST_COMBINING_BYTE = 0xCC
_ENDS_OF_WIDE_SPACES = (0x85, 0xA0)


def _respelled(column: Any, change: Callable[[str], str]) -> Any:
    if pc.all(pc.string_is_ascii(column)).as_py() is not False:
        return column
    distinct = pc.unique(column).drop_null()
    return pa.array(list(map(change, distinct.to_pylist())), pa.string()).take(pc.index_in(column, distinct))


def _has_values(texts: Any) -> bool:
    return any(patterns.is_value(text.strip()) for text in texts.to_pylist())


def _are_tidy_words(column: Any) -> bool:
    """Whether the bytes alone show that no cell is a number or a date, or needs tidying. Most labels pass."""
    for content, bounds in chunk_bytes(column):
        firsts = content.take(bounds[:-1], mode="clip") | _LOWER_CASE_BIT
        lasts = content.take(bounds[1:] - 1, mode="clip")
        if firsts.min() < ord("a") or firsts.max() > ord("z") or lasts.min() <= ord(" "):
            return False
        if content.max() >= _FIRST_COMBINING_BYTE or any(byte in lasts for byte in _ENDS_OF_WIDE_SPACES):
            return False
        if np.diff(bounds).max() >= len("Jan 1 24") and ((content >= ord("0")) & (content <= ord("9"))).any():
            return False
    return True


def holds_numbers(column: Any) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


class CellReader:
    """Reads the columns of one file, piece by piece. What a piece settles is kept in the options, for the others."""

    def __init__(self, options: ReadOptions, decimal: str | None, sep: str, file: str, notes: list[str]) -> None:
        self.numbers = NumberReader(options, decimal, sep, file)
        self._options = options
        self._settled = options.settled
        self._file = file
        self._notes = notes

    def is_text(self, name: str) -> bool:
        """Whether the column is known to hold labels."""
        return self._options.is_text(name) or (self._file, name) in self._settled.with_labels

    def holds_codes(self, name: str) -> bool:
        """As far as the rows so far show."""
        return name in self._settled.with_codes and name not in self._settled.with_measurements

    def typed(self, name: str, column: Any, first_row: int) -> Any:
        if pa.types.is_null(column.type):
            return column.cast(pa.float64())
        if not pa.types.is_string(column.type):
            self._accept(name, column)
            return column
        # The first cells suggest a quick test, which spares most columns of labels a full reading.
        glance = pc.unique(column[:_GLANCE]).drop_null()
        if name not in self._settled.with_measurements and are_plainly_codes(column, glance):
            self._settled.with_codes.add(name)
            return column
        if any(map(patterns.is_word, glance[:_FEW].to_pylist())) and _are_tidy_words(column):
            self._settled.with_labels.add((self._file, name))
            return column
        if len(glance) > MOST_STRAY_WORDS and (self.is_text(name) or not _has_values(glance)):
            self._settled.with_labels.add((self._file, name))
            return self._tidied(name, column)
        return self._read_distinct(name, column, first_row)

    def _read_distinct(self, name: str, column: Any, first_row: int) -> Any:
        """Cells repeat, so it is quicker to read each once."""
        distinct = pc.unique(column)
        tidy = self._tidied(name, distinct)

        def row_of(text: Any) -> int:
            return int(first_row + pc.index(column, distinct[pc.index(tidy, text).as_py()]).as_py() + 1)

        read = tidy if self.is_text(name) else self._read(name, tidy, row_of)
        return column if read.equals(distinct) else read.take(pc.index_in(column, distinct))

    def _accept(self, name: str, column: Any) -> None:
        """A column that Arrow has typed."""
        self._settled.with_values.add(name)
        if holds_numbers(column) and len(column) and (column[0].as_py() or pc.any(pc.not_equal(column, 0)).as_py()):
            self.numbers.settle_unit(name, PLAIN, f"Column {name!r} has plain numbers in {self._file}")

    def _tidied(self, name: str, texts: Any) -> Any:
        return _respelled(blanked(pc.utf8_trim_whitespace(texts), self._options.missing_marks(name)), tidied)

    def _read(self, name: str, texts: Any, row_of: Callable[[Any], int]) -> Any:
        """What each of the texts stands for."""
        is_mark = pa.array(matches(texts, patterns.MISSING_AMONG_VALUES))
        marks = pc.unique(texts.filter(is_mark)).to_pylist()
        known = pc.if_else(is_mark, None, texts)
        written = pc.unique(known).drop_null()
        if len(written):
            plain = _respelled(written, patterns.plain)
            cells = Cells(name, self._file, self._options, written, plain, lambda at: row_of(written[at]))
            if (values := self._values(cells)) is None:
                if not self.holds_codes(name):
                    self._settled.with_labels.add((self._file, name))
                return texts
            self._settled.with_values.add(name)
        elif marks and (name not in self._settled.with_values or self.holds_codes(name)):
            return texts
        else:
            values = pa.array([], pa.float64())
        for mark in marks:
            self.note(f"In {self._file}, {mark!r} among numbers or dates is taken for a missing value.")
        return values.take(pc.index_in(known, written))

    def _values(self, cells: Cells) -> Any:
        """Or None, if they are labels."""
        if len(cells.texts) <= _GLANCE and not _has_values(cells.texts):
            return None
        if cells.match("(?i:true|false)").all():
            return pc.equal(pc.utf8_lower(cells.texts), "true")
        n_dates = are_dates(cells).sum()
        if len(cells.texts) - n_dates < min(n_dates, MOST_STRAY_WORDS + 1):
            return read_dates(cells)
        if has_codes(cells.texts):
            self._settled.with_codes.add(cells.name)
        if cells.name in self._settled.with_codes and has_measurements(cells.texts):
            self._settled.with_measurements.add(cells.name)
        if self.holds_codes(cells.name):
            return None
        numbers = self.numbers.read(cells)
        if numbers is not None and is_sign(unit := self._settled.units.get(cells.name, PLAIN)):
            self.note(f"{cells.name} is read without its {unit} signs.")
        return numbers

    def note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)
