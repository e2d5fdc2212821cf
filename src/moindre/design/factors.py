"""`factor()` and its kin, `cut()` and `interaction()`. Levels are learned once, so a single new row is coded alike."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from moindre.core.errors import FormulaError, listing
from moindre.data.columns import Column, Factor, Kind, Level, as_factor, label, missing, numbers, recode, to_values
from moindre.design.arguments import Argument, column, constants, flag, known_numbers, vector, whole
from moindre.formula.evaluation import UnseenLevelError

MAX_LEVELS = 100_000


@dataclass(frozen=True)
class Levels:
    levels: tuple[Level, ...]
    kind: Kind
    labels: tuple[Level, ...] = ()  # one per level; equal labels merge their levels
    others_are_missing: bool = False
    excluded: tuple[Level, ...] = ()
    missing_is_level: bool = False

    def __call__(self, *columns: Column) -> Factor:
        x = columns[0]
        factor = Factor(recode(x, self.levels), self.levels, self.kind)
        if (
            not self.others_are_missing
            and (absent := factor.codes < 0).any()
            and (unseen := absent & ~missing(x) & (recode(x, self.excluded) < 0)).any()
        ):
            row = int(unseen.argmax())
            raise UnseenLevelError(row, to_values(x[row : row + 1])[0], self.levels)
        if self.missing_is_level:
            factor = Factor(np.where(missing(x), len(self.levels), factor.codes), (*self.levels, "NA"), self.kind)
        return _relabelled(factor, self.labels) if self.labels else factor


def _relabelled(factor: Factor, labels: tuple[Level, ...]) -> Factor:
    merged = tuple(dict.fromkeys(labels))
    return Factor(recode(Factor(factor.codes, labels, factor.kind), merged), merged, factor.kind)


def _kind(ordered: bool) -> Kind:
    return "ordered" if ordered else "factor"


def _is_na(value: Level | None) -> bool:
    return value is None or value != value


def _given(argument: Argument, name: str) -> tuple[Level, ...]:
    return tuple(value for value in constants(argument, name) if value is not None and not _is_na(value))


def _labels(labels: Argument, count: int) -> tuple[Level, ...]:
    given = tuple(map(label, _given(labels, "labels")))
    if len(given) == 1 < count:
        return tuple(f"{given[0]}{number}" for number in range(1, count + 1))
    if given and len(given) != count:
        raise FormulaError(f"there are {len(given)} labels for {count} levels")
    return given


def learn_factor(
    x: Argument, levels: Argument = (), labels: Argument = (), exclude: Argument = (None,), ordered: Argument = ()
) -> Levels:
    found = as_factor(column(x))
    chosen = _given(levels, "levels") or tuple(itertools.compress(found.levels, found.present()))
    if len(set(chosen)) < len(chosen):
        raise FormulaError("a level is given twice")
    if excluded := _given(exclude, "exclude"):
        unwanted = set(map(label, excluded))
        chosen = tuple(level for level in chosen if label(level) not in unwanted)
    keeps_missing = not any(map(_is_na, constants(exclude, "exclude"))) and bool(
        any(map(_is_na, constants(levels, "levels"))) if len(levels) else missing(found).any()
    )
    if keeps_missing and "NA" in chosen:
        raise FormulaError("missing values and the label 'NA' would get the same name")
    kind = _kind(flag(ordered, "ordered") if len(ordered) else found.kind == "ordered")
    names = _labels(labels, len(chosen) + keeps_missing)
    return Levels(chosen, kind, names, bool(len(levels)), excluded, keeps_missing)


def learn_ordered(x: Argument, levels: Argument = (), labels: Argument = ()) -> Levels:
    return learn_factor(x, levels, labels, ordered=(True,))


def learn_as_factor(x: Argument) -> Levels:
    """Unlike `factor()`, this keeps a factor's unused levels."""
    if isinstance(x, Factor) and x.kind in ("factor", "ordered"):
        return Levels(x.levels, x.kind)
    return learn_factor(x)


def learn_relevel(x: Argument, ref: Argument) -> Levels:
    if not isinstance(x, Factor) or x.kind == "ordered":
        raise FormulaError("relevel() needs an unordered factor; write relevel(factor(x, ordered = FALSE), ...)")
    levels = learn_as_factor(x).levels
    labels = [label(level) for level in levels]
    match constants(ref, "ref"):
        case (str(name),) if name in labels:
            first = labels.index(name)
        case (float(position),) if position in range(1, len(levels) + 1):
            first = int(position) - 1
        case _:
            raise FormulaError(f"ref must be a level in quotes, or its position: {listing(map(repr, labels), 20)}")
    return Levels((levels[first], *levels[:first], *levels[first + 1 :]), "factor")


@dataclass(frozen=True)
class Cut:
    breaks: tuple[float, ...]
    labels: tuple[Level, ...]  # none to give each interval's number
    kind: Kind
    right: bool
    include_lowest: bool

    def __call__(self, *columns: Column) -> Column:
        x, count = numbers(columns[0]), len(self.breaks) - 1
        codes = np.searchsorted(self.breaks, x, side="left" if self.right else "right") - 1
        if self.include_lowest:
            codes[x == self.breaks[0 if self.right else -1]] = 0 if self.right else count - 1
        codes[codes >= count] = -1
        if not self.labels:
            return np.where(codes < 0, np.nan, codes + 1.0)
        return _relabelled(Factor(codes, self.labels, self.kind), self.labels)


def learn_cut(
    x: Argument,
    breaks: Argument,
    labels: Argument = (),
    include_lowest: Argument = (False,),
    right: Argument = (True,),
    dig_lab: Argument = (3.0,),
    ordered_result: Argument = (False,),
) -> Cut:
    values = known_numbers(x)
    if len(breaks) == 1:
        edges = _even_breaks(values.low, values.high, whole(breaks, "breaks", 2, MAX_LEVELS))
    else:
        edges = sorted(vector(breaks, "breaks").tolist())
    if not 2 <= len(set(edges)) == len(edges):
        raise FormulaError("the breaks must be distinct")
    closed_right, lowest = flag(right, "right"), flag(include_lowest, "include.lowest")
    names: tuple[Level, ...] = ()
    if constants(labels, "labels") != (False,):
        if len(labels) not in (0, len(edges) - 1):
            raise FormulaError(f"there are {len(labels)} labels for {len(edges) - 1} intervals")
        names = _labels(labels, len(edges) - 1) or _intervals(
            edges, closed_right, lowest, whole(dig_lab, "dig.lab", 1, 17)
        )
    return Cut(tuple(edges), names, _kind(flag(ordered_result, "ordered_result")), closed_right, lowest)


def _even_breaks(low: float, high: float, count: int) -> list[float]:
    """As R documents it: the outer limits move out by a thousandth of the range."""
    margin = ((high - low) or abs(low) or 1.0) / 1000
    if low == high:
        low, high, margin = low - margin, high + margin, 0.0
    return [low - margin, *np.linspace(low, high, count + 1)[1:-1].tolist(), high + margin]


def _intervals(edges: list[float], right: bool, include_lowest: bool, least_digits: int) -> tuple[str, ...]:
    # R pads Inf to the width of -Inf.
    infinite = {-math.inf: "-Inf", math.inf: " Inf" if edges[0] == -math.inf else "Inf"}
    for digits in range(least_digits, 18):
        spelled = [infinite.get(edge) or f"{edge + 0.0:.{digits}g}" for edge in edges]
        if len(set(spelled)) == len(spelled):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in itertools.pairwise(spelled)]
    if include_lowest:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return tuple(names)


@dataclass(frozen=True)
class Interaction:
    parts: tuple[Levels, ...]
    labels: tuple[str, ...]  # one per combination
    last_varies_fastest: bool
    kept: Levels | None = None  # the combinations that occur, where the others are dropped

    def __call__(self, *columns: Column) -> Factor:
        factors = [part(x) for part, x in zip(self.parts, columns)]
        codes = np.zeros(1, np.intp)
        for factor in factors if self.last_varies_fastest else reversed(factors):
            codes = codes * len(factor.levels) + factor.codes
        absent = np.logical_or.reduce([missing(factor) for factor in factors])
        crossed = Factor(np.where(absent, -1, codes), self.labels, "factor")
        return self.kept(crossed) if self.kept else crossed


def learn_interaction(
    x: Argument, *more: Argument, sep: Argument = (".",), drop: Argument = (False,), lex_order: Argument = (False,)
) -> Interaction:
    columns = [column(each) for each in (x, *more)]
    parts = tuple(map(learn_as_factor, columns))
    if math.prod(len(part.levels) for part in parts) > MAX_LEVELS:
        raise FormulaError(f"this makes more than the limit of {MAX_LEVELS:,} levels")
    separator, step = "".join(map(label, _given(sep, "sep"))), 1 if flag(lex_order, "lex.order") else -1
    cells = itertools.product(*[map(label, part.levels) for part in parts[::step]])
    labels = tuple(separator.join(cell[::step]) for cell in cells)
    if len(set(labels)) < len(labels):
        raise FormulaError("two combinations get the same name; choose another sep")
    crossed = Interaction(parts, labels, step == 1)
    return replace(crossed, kept=learn_factor(crossed(*columns))) if flag(drop, "drop") else crossed
