"""Finds what separates the cells of delimited text."""

import re
from collections import Counter

from moindre.data.reading import patterns

_SNIFFED_ROWS, _SNIFFED_CHARACTERS = 30, 300
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"|\x00')
_WAS_QUOTED = "q"
NO_SEPARATOR = "\x1f"


def find_separator(head: list[str]) -> str:
    if declared := _DECLARED_SEPARATOR.match(head[0]):
        return declared[1]
    uncommented = [line for line in head if line.strip() and not line.startswith("#")]
    text = _QUOTED.sub(_WAS_QUOTED, "".join(uncommented if len(uncommented) > 1 else head))
    lines = [line.strip(" ") for line in text.splitlines() if line.strip()]
    # Titles would mislead, so of a longer head only the end counts.
    sample = [line[:_SNIFFED_CHARACTERS] for line in lines[-_SNIFFED_ROWS:]]
    present = [each for each in ",;\t|" if 2 * sum(each in line for line in sample) >= len(sample)]
    if len(present) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(sample), delimiters=present)
        present = [dialect.delimiter] if dialect and dialect.delimiter else present[-1:]
    if present == ["\t"] and _tabs_only_align([line for line in lines if "\t" in line]):
        return " "
    # Commas and spaces also stand inside numbers. The line above the first that could be one number decides.
    start = next((at for at, line in enumerate(lines) if patterns.is_value(line)), None)
    above = "" if not start else lines[start - 1]
    if present and (present[0] != "," or start is None or "," in above or (not start and "," in lines[0])):
        return present[0]
    rows = [line.removeprefix("#").split() for line in lines]
    width, count = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0]
    is_regular = width > 1 and count == len(rows) - len(rows) // 2 and len(rows) > 1
    if is_regular and start is not None and all(map(patterns.is_value, sample[-len(sample) // 2 :])):
        is_regular = len(rows[max(start - 1, 0)]) == width and all(map(patterns.marks_of, rows[-1]))
    elif is_regular and not any(map(patterns.is_value, rows[-1])):
        is_regular = (
            all(len(row) == width for row in rows[1:]) and len(rows[0]) in (width, width - 1) and len(rows[0]) > 1
        )
    return " " if is_regular else present[0] if present and start is None else NO_SEPARATOR


def _tabs_only_align(lines: list[str]) -> bool:
    """Every line has as many words, but the tabs differ in number, or leave what look like several cells in one."""
    if len({len(line.split()) for line in lines}) > 1:
        return False
    is_crowded = any(_is_several(cell.strip()) for cell in lines[-1].split("\t"))
    return is_crowded or len({line.rstrip().count("\t") for line in lines}) > 1


def _is_several(cell: str) -> bool:
    words = cell.split()
    n_values = sum(map(patterns.is_value, words))
    return len(words) > 1 and not patterns.is_value(cell) and (n_values > 1 or "  " in cell or _WAS_QUOTED in words)
