"""Tells a comment from a row that starts with a hash sign, as one of colours or ranks does."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from moindre.data.reading.head import Head
from moindre.data.reading.patterns import is_gap, is_value, is_word
from moindre.data.reading.records import Record

_JUDGED_ROWS = 60
_SET_APART = re.compile(r"#[\s#]")


def is_hashed(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith("#") and not is_gap(cells[0])


class RowShape(NamedTuple):
    """What a row of data looks like."""

    width: int
    value_columns: list[int]
    starts_with_hash: bool

    @classmethod
    def of(cls, records: Sequence[Record], na: tuple[str, ...]) -> Self:
        plain = [each for each in records if not is_hashed(each.cells)]
        # Where no other row has a value, the hash signs start the data.
        starts_with_hash = not any(is_value(cell) for each in plain for cell in each.cells)
        rows = records if starts_with_hash else plain
        widths = Counter(len(each.cells) for each in rows[len(rows) // 2 :])
        return cls(widths.most_common(1)[0][0], Head(rows[-_JUDGED_ROWS:], na).value_columns, starts_with_hash)

    def is_comment(self, cells: list[str]) -> bool:
        if not is_hashed(cells):
            return False
        if len(cells) != self.width or (self.width > 1 and not any(cells[1:])):
            return True
        if _SET_APART.match(cells[0]) and not (self.starts_with_hash and self.value_columns):
            return True
        return any(is_word(cells[at]) for at in self.value_columns if at < len(cells))

    def as_names(self, comment: Record) -> Record | None:
        """If it could be the header. Among cells that are aligned by spaces, the sign stands alone."""
        cells = comment.cells[1:] if comment.cells[0] == "#" and len(comment.cells) > self.width else comment.cells
        words = cells[0].lstrip("# ").split()
        is_prose = len(words) > 3 and self.width == 1
        is_names = len(cells) == self.width and not is_prose and not any(map(is_value, words[:1]))
        return Record(comment.line, cells) if is_names and (any(cells[1:]) or self.width == 1) else None
