"""The distinct cells of a column, to match against patterns and to name in errors."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from moindre.core.arrays import Array
from moindre.core.errors import DataError
from moindre.data.reading.options import ReadOptions, option

# A column with more different words than this holds labels, however many numbers it has.
MOST_STRAY_WORDS = 1_000
_MOST_ADVISED_MARKS, _LONGEST_MARK = 8, 200


def matches(texts: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def chunk_bytes(texts: Any) -> Iterator[tuple[Array, Array]]:
    """For each chunk of Arrow strings that has any: its bytes, and where its cells begin and end among them."""
    for chunk in getattr(texts, "chunks", [texts]):
        if len(chunk):
            _, offsets, content = chunk.buffers()
            bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            if bounds[0] < bounds[-1]:
                yield np.frombuffer(content, np.uint8)[bounds[0] : bounds[-1]], bounds - np.intp(bounds[0])


def blanked(texts: Any, marks: tuple[str, ...]) -> Any:
    is_marked = pc.is_in(texts, pa.array(marks))
    return pc.if_else(is_marked, None, texts) if pc.any(is_marked).as_py() else texts


class Cells(NamedTuple):
    name: str
    file: str
    options: ReadOptions
    written: Any  # Arrow strings, none of them missing
    texts: Any  # the same, in plain characters
    row_of: Callable[[int], int]  # where one of them first stands, from 1

    def match(self, pattern: str) -> Array:
        return matches(self.texts, pattern)

    def place(self, at: int) -> str:
        return f"Column {self.name!r} has {self.written[at].as_py()[:80]!r} in row {self.row_of(at)} of {self.file}"

    def stray(self, is_stray: Array, cause: str) -> DataError:
        """It names the first. Its advice settles them all, and keeps what the user has given already."""
        words = self.written.filter(pa.array(is_stray))[: _MOST_ADVISED_MARKS + 1].to_pylist()
        marking = ""
        if len(words) <= _MOST_ADVISED_MARKS and max(map(len, words)) <= _LONGEST_MARK:
            marking = f", or mark it missing with {option('na', [*self.options.na, *words])}"
        return DataError(
            f"{self.place(int(is_stray.argmax()))}, {cause}. Correct it{marking}; "
            f"if the column holds labels, give {option('text', [*self.options.text, self.name])}."
        )
