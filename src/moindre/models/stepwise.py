"""Stepwise selection of terms by AIC."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from moindre.core.errors import FitError, OptionError, check_choice, listing, warn_of_doubts
from moindre.design.learning import Learning
from moindre.formula.terms import Term, outermost
from moindre.models.anova import check_fits, check_penalty, linear_aic, selection_aic
from moindre.models.lm import LinearFit
from moindre.models.parametric import ParametricFit

AnyFit = TypeVar("AnyFit", bound=ParametricFit)
_TIE = 1e-7


class _Candidate(NamedTuple):
    aic: float
    rank: int
    terms: tuple[Term, ...]
    move: str
    deviance: float
    dispersion: float  # NaN where ranking the moves does not need it


def step(
    fit: AnyFit, scope: AnyFit | None = None, *, direction: str | None = None, keep: Sequence[str] = (), k: float = 2.0
) -> AnyFit:
    """Starts from `fit`, and adds or drops one term at a time while that lowers the AIC. Gives the final fit.

    `scope` is a fit of the largest model to consider, and its rows are used throughout. `direction` is "backward",
    "forward" or "both"; as in R, it defaults to "backward" without a scope and to "both" with one. The terms in `keep`
    are never dropped. `k` is the penalty per coefficient: log(rows) gives the BIC.
    """
    largest = fit if scope is None else scope
    check_fits("step", [fit, largest])
    direction = direction or ("backward" if scope is None else "both")
    check_choice("direction", direction, ("backward", "forward", "both"))
    if direction == "forward" and scope is None:
        raise OptionError("Forward selection needs a scope: the fit of the largest model to consider.")
    check_penalty(k)
    if not math.isfinite(selection_aic(fit, k)):
        raise FitError("This model has no finite AIC (it is exact, or of a quasi family). Test terms with drop1().")
    start = _terms_within(fit, largest)
    labels = {largest._learning.terms.label(term): term for term in start}
    for label in (keep := [keep] if isinstance(keep, str) else keep):
        check_choice("keep", label, labels)
    with np.errstate(all="ignore"):
        current, path = _scored(largest, start, "", k), []
        while following := _best_move(largest, current, direction, {labels[label] for label in keep}, k):
            before, current = current, following
            path.append(f"{current.move} ({current.aic:.2f})")
            if current.aic >= before.aic + _TIE:
                break  # The move promised more than it gave. R keeps it, and stops.
        moves = listing(path, 50) if path else "no change"
        note = f"Stepwise selection by AIC: {moves}. The tests take no account of the selection."
        chosen = largest._refit(_in_order_of_entry(_learning(largest, current.terms)), [note])
    warn_of_doubts(chosen.notes)
    return replace(chosen, _origin=largest._origin._replace(data=largest._origin.data or "data"))


def _terms_within(fit: ParametricFit, largest: ParametricFit) -> tuple[Term, ...]:
    own, scope = fit._learning.terms, largest._learning.terms
    by_labels = {frozenset(scope.labels[at] for at in term): term for term in scope.terms}
    wanted = [frozenset(own.labels[at] for at in term) for term in own.terms]
    if outside := [own.label(term) for term, labels in zip(own.terms, wanted) if labels not in by_labels]:
        raise OptionError(f"The scope must contain every term of the fit, but lacks {listing(outside)}.")
    frames = [
        (
            terms.labels[0],
            terms.intercept,
            each._rows.family,
            len(each._rows.design.offsets),
            each._rows.design.weights is None,
        )
        for terms, each in ((own, fit), (scope, largest))
    ]
    if frames[0] != frames[1]:
        raise OptionError("The fit and its scope must share their response, family, intercept, weights and offsets.")
    return tuple(by_labels[labels] for labels in wanted)


def _learning(largest: ParametricFit, terms: Sequence[Term]) -> Learning:
    return largest._learning.with_terms(largest._learning.terms.with_terms(terms))


def _in_order_of_entry(learning: Learning) -> Learning:
    """Renumbers the variables as the chosen formula lists them, which decides how R spells an interaction."""
    terms, variables = learning.terms, learning.design.variables
    order = list(dict.fromkeys([0, *(at for term in terms.terms for at in term), *range(len(terms.variables))]))
    moved = {old: new for new, old in enumerate(order)}
    renumbered = replace(
        terms,
        variables=tuple(terms.variables[at] for at in order),
        labels=tuple(terms.labels[at] for at in order),
        offsets=tuple(moved[at] for at in terms.offsets),
    ).with_terms(tuple(sorted(moved[at] for at in term)) for term in terms.terms)
    design = replace(learning.design, variables=(*(variables[at] for at in order), *variables[len(order) :]))
    return learning._replace(design=design).with_terms(renumbered)


def _scored(largest: ParametricFit, terms: tuple[Term, ...], move: str, k: float) -> _Candidate:
    learning = _learning(largest, terms)
    coded_alike = {term.parts: term for term in largest._rows.design.terms}
    if isinstance(largest, LinearFit) and all(term.parts in coded_alike for term in learning.design.terms):
        model = largest._submodel([coded_alike[term.parts] for term in learning.design.terms])
        return _Candidate(
            linear_aic(model, largest._glance["nobs"], k), model.rank, terms, move, model.deviance, math.nan
        )
    fit = largest._refit(learning)
    family, rank = fit._rows.family, int(fit._fitted.solution.kept.sum())
    dispersion = fit._sigma**2 if family.estimates_dispersion and family.name != "gaussian" else math.nan
    return _Candidate(selection_aic(fit, k), rank, terms, move, fit._glance["deviance"], dispersion)


def _moves(
    largest: ParametricFit, terms: tuple[Term, ...], direction: str, keep: set[Term]
) -> Iterator[tuple[tuple[Term, ...], str]]:
    """An interaction is never in a model without the terms that it contains."""
    scope = largest._learning.terms
    if direction != "forward":
        for term in outermost(terms):
            if term not in keep:
                yield tuple(other for other in terms if other != term), f"- {scope.label(term)}"
    if direction != "backward":
        absent = [term for term in scope.terms if term not in terms]
        for term in absent:
            if not any(set(other) < set(term) for other in absent):
                yield (*terms, term), f"+ {scope.label(term)}"


def _best_move(
    largest: ParametricFit, current: _Candidate, direction: str, keep: set[Term], k: float
) -> _Candidate | None:
    candidates = [_scored(largest, *move, k) for move in _moves(largest, current.terms, direction, keep)]
    if aliased := [each for each in candidates if each.rank == current.rank and len(each.terms) < len(current.terms)]:
        return aliased[-1]

    def promised_aic(each: _Candidate) -> float:
        """As in `drop1`, and in R, a gamma or inverse Gaussian move is judged at the current model's dispersion."""
        if math.isnan(current.dispersion):
            return each.aic
        return current.aic + (each.deviance - current.deviance) / current.dispersion + k * (each.rank - current.rank)

    usable = [each for each in candidates if each.rank != current.rank and math.isfinite(each.aic)]
    best = min(usable, key=promised_aic, default=None)
    return best if best and promised_aic(best) < current.aic - _TIE else None
