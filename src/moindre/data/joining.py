"""Makes one column, with one list of levels, from its pieces."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from moindre.core.errors import DataError, listing
from moindre.data.collation import collation_key
from moindre.data.columns import Column, Factor, Kind, Level, label, recode

MOST_LEVELS = 200_000


class Distinct:
    """A summary: the values met, in order. It stops growing past `MOST_LEVELS`."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.seen = dict.fromkeys(values)

    def __add__(self, other: "Distinct") -> "Distinct":
        if len(self.seen) > MOST_LEVELS or other.seen.keys() <= self.seen.keys():
            return self
        return Distinct([*self.seen, *other.seen])


class PieceLevels:
    """A summary of factors. `longest` are the longest lists of levels among them: two, if those disagree."""

    def __init__(self, distinct: Distinct, longest: list[tuple[Level, ...]], kinds: set[Kind]) -> None:
        self.distinct, self.longest, self.kinds = distinct, longest, kinds

    @classmethod
    def of(cls, factor: Factor) -> "PieceLevels":
        return cls(Distinct(factor.levels), [factor.levels], {factor.kind})

    def __add__(self, other: "PieceLevels") -> "PieceLevels":
        size = max(len(self.longest[0]), len(other.longest[0]))
        longest = [levels for levels in dict.fromkeys(self.longest + other.longest) if len(levels) == size]
        return PieceLevels(self.distinct + other.distinct, longest[:2], self.kinds | other.kinds)

    def settled(self, name: str | None) -> tuple[tuple[Level, ...], Kind]:
        """The order of a piece that has every level, or else sorted. Without a `name`, nothing is refused."""
        kind = next(iter(self.kinds)) if len(self.kinds) == 1 else "text" if "text" in self.kinds else "factor"
        if kind != "text" and len(self.longest) == 1 and len(self.longest[0]) == len(self.distinct.seen):
            return self.longest[0], kind
        is_text = any(isinstance(level, str) for level in self.distinct.seen)
        is_rising = not is_text and all(list(levels) == sorted(levels) for levels in self.longest)
        if kind == "ordered" and name is not None and not is_rising:
            raise DataError(
                f"Column {name!r} is ordered, but its files or partitions do not agree on one order of "
                f"{listing(map(repr, self.distinct.seen))}. Give each the same categories."
            )
        return tuple(sorted(self.distinct.seen, key=_text_key if is_text else float)), kind


def _text_key(level: Level) -> Any:
    return collation_key(label(level))


def joined(parts: Sequence[Column], name: str | None = None) -> Column:
    """One after another. A part with no values may be of any kind."""
    factors = [PieceLevels.of(part) for part in parts if isinstance(part, Factor)]
    if not factors:
        return np.concatenate(parts)  # type: ignore[arg-type]
    found = reduce(add, factors)
    found.distinct = Distinct([level for each in factors for level in each.distinct.seen])
    levels, kind = found.settled(name)
    return Factor(np.concatenate([recode(part, levels) for part in parts]), levels, kind)
