"""Reads numbers as people write them: with either decimal mark, separators of thousands, brackets and units."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.reading import patterns
from moindre.data.reading.matching import MOST_STRAY_WORDS, Cells, matches
from moindre.data.reading.options import ReadOptions, option
from moindre.data.spelling import is_stray_text
from moindre.data.units import PERCENT, PLAIN, are_compatible, described, remedy


class NumberReader:
    """Of one file. `decimal` is the mark that the file as a whole shows."""

    def __init__(self, options: ReadOptions, decimal: str | None, sep: str, file: str) -> None:
        self.decimal = decimal
        self._options = options
        self._file = file
        # Semicolons go with decimal commas, so there 1.234 may well be a thousand and more.
        self._doubtful = ".*[.,].*" if sep == ";" else ".*,.*"

    def read(self, cells: Cells) -> Any:
        """The number in each cell, or None if they are labels."""
        texts = _undecorated(cells.texts)
        fits = {mark: matches(texts, pattern) for mark, pattern in patterns.NUMBERS.items()}
        known = self._options.decimal or self._options.settled.decimal_marks.get((self._file, cells.name))
        mark = known or max(fits, key=lambda each: (fits[each].sum(), each == (self.decimal or ".")))
        other = "," if mark == "." else "."
        digits = pc.replace_substring_regex(texts.filter(pa.array(fits[mark])), f"[ '\u2019+{other}]", "")
        digits = pc.replace_substring(digits, ",", ".")
        values = np.asarray(digits.cast(pa.float64()))
        if n_words := int((~fits[mark]).sum()):
            at = int(fits[mark].argmin())
            if (fits[mark] | fits[other]).all() or (n_words <= MOST_STRAY_WORDS and is_stray_text(values, n_words)):
                raise cells.stray(
                    ~fits[mark], "among numbers" + f" whose decimal mark is {mark!r}" * bool(fits[other][at])
                )
            return None
        if not fits[other].all():
            self._options.settled.decimal_marks[self._file, cells.name] = mark
        elif not (known or self.decimal) and (is_open := matches(texts, self._doubtful)).any():
            raise DataError(
                f"{cells.place(int(is_open.argmax()))}, and nothing shows whether that mark is a decimal or separates "
                f"thousands. Give {option('decimal', '.')} or {option('decimal', ',')}."
            )
        is_percentage = self._check_units(cells, values) == PERCENT
        if self._options.percent == "fraction" and is_percentage.any():
            return pa.array(np.where(is_percentage, values / 100, values))
        return digits.cast(pa.int64()) if matches(digits, "-?[0-9]{1,18}").all() else pa.array(values)

    def _check_units(self, cells: Cells, values: Array) -> Array:
        """Gives each cell's sign. A bare zero is the same in any unit."""
        found = pc.struct_field(pc.extract_regex(cells.texts, f"(?P<unit>{patterns.UNITS})"), 0).fill_null(PLAIN)
        signs: Array = found.to_numpy(zero_copy_only=False)
        telling = np.flatnonzero((signs != PLAIN) | (values != 0))
        _, firsts = np.unique(signs[telling].astype(str), return_index=True)
        for at in np.sort(telling[firsts]).tolist():
            self.settle_unit(cells.name, signs[at], cells.place(at))
        return signs

    def settle_unit(self, name: str, sign: str, place: str) -> None:
        """Refuses a unit that the column's other cells contradict, in this file or another."""
        settled = self._options.settled
        unit = (self._options.percent or sign) if sign in (PERCENT, PLAIN) else sign
        earlier = settled.units.setdefault(name, unit)
        file = settled.unit_files.setdefault(name, self._file)
        if not are_compatible(earlier, unit):
            as_text = option("text", [*self._options.text, name])
            raise DataError(
                f"{place}, but {described(earlier)} {'above it' if file == self._file else f'in {file}'}. "
                f"{remedy(earlier, unit)} If the column holds labels, give {as_text}."
            )
        if sign not in (PERCENT, PLAIN):
            settled.units[name] = sign
            settled.unit_files[name] = self._file


def _undecorated(texts: Any) -> Any:
    texts = pc.replace_substring_regex(texts, f" ?{patterns.UNITS} ?", "", max_replacements=1)
    # Accountants write -5 as (5) or 5-. If every cell is so, they are more likely references.
    signed = pc.replace_substring_regex(texts, r"^\((.*)\)$|^(.*[0-9])-$", r"-\1\2")
    return texts if pc.all(pc.not_equal(signed, texts)).as_py() else signed
