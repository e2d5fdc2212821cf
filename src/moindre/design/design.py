"""The frozen design: which model columns there are, in R's order and under R's names. It is plain data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from moindre.core.errors import FormulaError
from moindre.design.polynomials import MAX_DEGREE, polynomial_contrast_names
from moindre.design.variables import Variable
from moindre.formula.terms import Term, Terms

INTERCEPT = "(Intercept)"
Coding = Literal["numbers", "treatment", "polynomial", "indicators"]


class Part(NamedTuple):
    variable: int
    coding: Coding
    width: int


class ModelTerm(NamedTuple):
    """Its columns are the products of its parts' columns, those of the first part varying fastest."""

    label: str
    parts: tuple[Part, ...]
    start: int
    stop: int

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def variables(self) -> Term:
        return tuple(part.variable for part in self.parts)


@dataclass(frozen=True, eq=False)
class Design:
    """`variables` starts with the response; `offsets` and `weights` are positions in it."""

    formula: str
    variables: tuple[Variable, ...]
    terms: tuple[ModelTerm, ...]
    intercept: bool
    offsets: tuple[int, ...]
    weights: int | None

    @property
    def response(self) -> Variable:
        return self.variables[0]

    @property
    def width(self) -> int:
        return self.terms[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def arguments(self) -> str:
        """The formula, weights and offset, as they would stand in an R call."""
        beside = {"weights": self.weights, "offset": max(self.offsets, default=None)}
        given = {key: self.variables[at] for key, at in beside.items() if at is not None}
        named = [f"{key} = {each.label.strip('()')}" for key, each in given.items() if each.is_plain]
        return ", ".join([f"formula = {self.formula}", *named])

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = [INTERCEPT] * self.intercept
        for term in self.terms:
            first, *others = map(self._part_names, term.parts)
            for following in others:
                first = [f"{before}:{name}" for name in following for before in first]
            names += first
        return tuple(names)

    def _part_names(self, part: Part) -> list[str]:
        variable = self.variables[part.variable]
        if part.coding == "polynomial":
            return [variable.label + suffix for suffix in polynomial_contrast_names(len(variable.levels))]
        return [variable.label + suffix for suffix in variable.suffixes[part.coding == "treatment" :]]

    @cached_property
    def predictors(self) -> tuple[Variable, ...]:
        """The variables that a prediction needs."""
        used = {part.variable for term in self.terms for part in term.parts}.union(self.offsets)
        return tuple(self.variables[at] for at in sorted(used))

    @cached_property
    def predictor_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for variable in self.predictors for column in variable.columns))

    @cached_property
    def dates(self) -> dict[str, str] | None:
        """The zone of each column that held dates. None for a model file that does not say which did."""
        if self.response.dates is None:
            return None
        return dict(pair for variable in self.variables for pair in variable.dates or ())

    @cached_property
    def units(self) -> dict[str, str]:
        """The sign, such as %, of each column that had one."""
        return dict(pair for variable in self.variables for pair in variable.units)

    def narrowed(self, terms: Sequence[ModelTerm]) -> "Design":
        """Some of the terms, coded as they are here."""
        start, kept = int(self.intercept), []
        for term in terms:
            kept.append(term._replace(start=start, stop=start + term.width))
            start += term.width
        return replace(self, terms=tuple(kept))

    def extended(self, variables: tuple[Variable, ...], term: ModelTerm) -> "Design":
        return Design(self.formula, variables, (*self.terms, term), self.intercept, self.offsets, self.weights)

    def with_intercept(self) -> "Design":
        """For a model that needs a column of ones, whatever the formula says. Terms stay coded as they are."""
        return self if self.intercept else replace(self, intercept=True).narrowed(self.terms)

    def columns_of(self, terms: Sequence[ModelTerm]) -> list[int]:
        """The intercept's column, and those of the terms."""
        return [0] * self.intercept + [column for term in terms for column in range(term.start, term.stop)]


@lru_cache(maxsize=64)
def assemble(terms: Terms, variables: tuple[Variable, ...], weighted: bool, has_offset: bool) -> Design:
    """`variables` are the formula's, then the weights and the offset where these were given beside it."""
    model_terms, start = [], int(terms.intercept)
    margins = _Margins()
    if terms.response_was_predictor:
        # R chooses the codings before it drops the response from the predictors.
        margins.add((0,))
    # Without an intercept, the first factor keeps all its levels and so stands in for it.
    needs_constant = not terms.intercept
    for term in terms.terms:
        parts = []
        for at in term:
            variable = variables[at]
            if not variable.levels:
                parts.append(Part(at, "numbers", len(variable.suffixes)))
                continue
            contrasted = not needs_constant and margins.cover(tuple(other for other in term if other != at))
            parts.append(_factor_part(at, variable, contrasted))
            needs_constant = False
        margins.add(term)
        stop = start + math.prod(part.width for part in parts)
        model_terms.append(ModelTerm(terms.label(term), tuple(parts), start, stop))
        start = stop
    offsets = terms.offsets + (len(variables) - 1,) * has_offset
    weights = len(terms.variables) if weighted else None
    return Design(terms.text, variables, tuple(model_terms), terms.intercept, offsets, weights)


def _factor_part(at: int, variable: Variable, contrasted: bool) -> Part:
    count = len(variable.levels)
    if not contrasted or count == 1:
        return Part(at, "indicators", count)
    if variable.ordered and count > MAX_DEGREE:
        raise FormulaError(
            f"{variable.label} is ordered and has {count:,} levels; polynomial contrasts are limited to {MAX_DEGREE}. "
            f"Write factor({variable.label}, ordered = FALSE)."
        )
    return Part(at, "polynomial" if variable.ordered else "treatment", count - 1)


class _Margins:
    """The terms so far. A factor is coded by contrasts where the rest of its term lies within one of them."""

    def __init__(self) -> None:
        self.containing: dict[int, set[Term]] = {}
        self.terms: set[Term] = {()}

    def add(self, term: Term) -> None:
        self.terms.add(term)
        for variable in term:
            self.containing.setdefault(variable, set()).add(term)

    def cover(self, rest: Term) -> bool:
        return rest in self.terms or bool(set.intersection(*(self.containing.get(at, set()) for at in rest)))
