"""Digits that are labels, as 02134 and 0x1A are. One such cell, in any row, makes its column one of labels."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.data.reading import patterns
from moindre.data.reading.matching import matches

_HEXADECIMAL = "[0-9a-fA-F]+"
_NUMBER = "|".join(patterns.NUMBERS.values())
_LEAST_OF_19_DIGITS = 10**18
_BLOCK_BYTES = 2**18


def has_codes(texts: Any) -> bool:
    if matches(texts, patterns.CODE).any():
        return True
    is_one_length = len(pc.unique(pc.binary_length(texts))) == 1
    return bool(is_one_length and matches(texts, _HEXADECIMAL).all() and (~matches(texts, _NUMBER)).sum() > 1)


def has_measurements(texts: Any) -> bool:
    """A number with a sign or a decimal mark shows that the zeros before the others are only padding."""
    return bool((matches(texts, _NUMBER) & ~matches(texts, _HEXADECIMAL)).any())


def are_plainly_codes(column: Any, some: Any) -> bool:
    """A quick test, which most columns of codes pass: nothing but digits, and a code among `some` of its cells."""
    if not pc.all(pc.ascii_is_decimal(some)).as_py() or not matches(some, patterns.CODE).any():
        return False
    return bool(pc.all(pc.ascii_is_decimal(column)).as_py())


def may_hide_codes(table: Any, body: Any, sep: str, known: set[int]) -> list[int]:
    """The fields that Arrow may have turned from codes into numbers. Those in `known` were left as text.

    To read every whole number as text would be slow. A long code shows in its value, and one with a leading zero
    in the bytes: they then hold more of those than the known fields account for.
    """
    whole = [at for at, column in enumerate(table.columns) if _starts_whole(column)]
    if not whole:
        return []
    n_known = sum(_count_padded(table.column(at)) for at in known if at < table.num_columns)
    if _count_leading_zeros(np.frombuffer(body, np.uint8), ord(sep)) > n_known:
        return whole
    return [at for at in whole if (pc.max(table.column(at)).as_py() or 0) >= _LEAST_OF_19_DIGITS]


def _count_padded(texts: Any) -> int:
    is_padded = pc.and_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 3))
    return int(pc.sum(pc.and_(is_padded, pc.ascii_is_decimal(texts))).as_py() or 0)


def _starts_whole(column: Any) -> bool:
    if not pa.types.is_floating(column.type):
        return bool(pa.types.is_integer(column.type))
    return all(value is None or value.is_integer() for value in column[:8].to_pylist())


def _count_leading_zeros(values: Any, sep: int) -> int:
    """How many cells start with 0x, or with a zero and three digits. It may count some that lie within a cell."""
    count = 0
    for start in range(0, len(values), _BLOCK_BYTES):
        block = values[max(start - 1, 0) : start + _BLOCK_BYTES + 3]
        if not start or start + _BLOCK_BYTES + 3 > len(values):
            block = np.pad(block, (int(not start), 3))[: _BLOCK_BYTES + 4]
        before, first, second = block[:-4], block[1:-3], block[2:-2]
        # Line ends, spaces, the quote and the comma all come before the digits and letters.
        is_start = before <= ord(",") if sep <= ord(",") else (before <= ord(",")) | (before == sep)
        is_padded = is_start & (first == ord("0")) & (second >= ord("0"))
        if not is_padded.any():
            continue
        at = np.flatnonzero(is_padded)
        are_digits = [block[at + offset] - np.uint8(ord("0")) < 10 for offset in (2, 3, 4)]
        is_hexadecimal = (second[at] == ord("x")) | (second[at] == ord("X"))
        count += int(np.count_nonzero(np.logical_and.reduce(are_digits) | is_hexadecimal))
    return count
