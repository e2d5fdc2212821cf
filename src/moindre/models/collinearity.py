"""Explains aliased and nearly collinear columns, and measures variance inflation."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import Doubt, FitError, counted, listing
from moindre.design.design import INTERCEPT, Design
from moindre.design.rows import Rows
from moindre.solvers.least_squares import Solution, dependencies

# Standard errors are 10,000 times what unrelated columns would give.
_SEVERE_INFLATION = 1e8
_MOST_EXPLAINED = 10
_NEGLIGIBLE = 1e-7
_REMEDY = "Use fewer terms, or a penalty (ridge or lasso)."


def collinearity_notes(rows: Rows, solution: Solution) -> list[str]:
    names, nobs = rows.design.names, rows.census.nobs
    if solution.rank == nobs < len(names):
        surplus = listing(names[at] for at in np.flatnonzero(~solution.kept))
        excess = f"There are more columns ({len(names):,}) than rows ({nobs:,}), so the fit is exact and proves nothing"
        return [Doubt(f"{excess}. Aliased, with no estimate: {surplus}. {_REMEDY}")]
    notes = _aliased_notes(rows, solution) if solution.rank < len(names) else []
    return notes + near_collinearity_notes(solution, names)


def constant_note(names: Sequence[str], is_constant: Array, effect: str) -> list[str]:
    """For a model that keeps such columns, rather than aliasing them."""
    constant = [names[at] for at in np.flatnonzero(is_constant).tolist()]
    return [f"{listing(constant)} {'is' if len(constant) == 1 else 'are'} constant, and {effect}."] if constant else []


def near_collinearity_notes(solution: Solution, names: Sequence[str]) -> list[str]:
    if solution.sweep is None:
        return []
    inflation = solution.squares * np.square(solution.root).sum(axis=1)
    severe = dict.fromkeys(name for name in compress(names, inflation > _SEVERE_INFLATION) if name != INTERCEPT)
    advice = "Drop one, centre a variable before taking products, or use poly()."
    effect = f"Their coefficients are unstable (variance inflation {inflation.max():.0e})."
    return [Doubt(f"Nearly collinear columns: {listing(severe)}. {effect} {advice}")] if severe else []


def _null_directions(solution: Solution, count: int | None = None) -> Array:
    """Shape (columns, aliased columns): X @ each is zero."""
    aliased = np.flatnonzero(~solution.kept)[:count]
    directions = np.zeros((len(solution.kept), len(aliased)))
    directions[solution.kept] = -dependencies(solution)[:, :count]
    directions[aliased, np.arange(len(aliased))] = 1.0
    return directions


def _sizes(rows: Rows, solution: Solution) -> Array:
    """Each column's length, and no less than what its origin lets us know of it."""
    sizes: Array = np.sqrt(solution.squares) + 1e-8 * np.sqrt(solution.gram[0, 0]) * np.abs(rows.standardisation.shift)
    return sizes


def _aliased_notes(rows: Rows, solution: Solution) -> list[str]:
    names, aliased = rows.design.names, np.flatnonzero(~solution.kept).tolist()
    shifted, sizes = _null_directions(solution, _MOST_EXPLAINED), _sizes(rows, solution)
    # A part is named where it is a visible share of the column; the intercept's part depends on every origin.
    shares = np.abs(shifted) * sizes[:, None]
    limits = _NEGLIGIBLE * sizes[aliased[:_MOST_EXPLAINED]]
    if rows.design.intercept:
        shares[0] = np.abs(rows.standardisation.unshifted(shifted)[0]) * sizes[0]
    notes = []
    for column, share, limit in zip(aliased, shares.T, limits):
        parts = [at for at in np.flatnonzero(share > limit).tolist() if at < column]
        if not parts:
            cause = "is constant: zero in every row"
        elif parts == [0] and rows.design.intercept:
            cause = "is constant"
        else:
            cause = f"is a combination of {listing(names[at] for at in parts)}"
        notes.append(f"{names[column]} {cause}, so it is aliased and has no estimate.")
    if rest := aliased[_MOST_EXPLAINED:]:
        notes.append(f"Also aliased, {counted(len(rest), 'column')}: {listing(names[at] for at in rest)}.")
    return notes


def estimability_probe(rows: Rows, solution: Solution) -> Array | None:
    """A direction v for which |x @ v| exceeds one at a new row x that breaks a relation among the aliased columns."""
    if solution.rank == len(solution.kept):
        return None
    combinations, sizes, kept = dependencies(solution), _sizes(rows, solution), solution.kept
    typical = (sizes[~kept] + sizes[kept] @ np.abs(combinations)) / np.sqrt(solution.gram[0, 0] or 1.0)
    mix = np.random.default_rng(0).uniform(1e5, 2e5, len(typical)) / np.where(typical > 0, typical, 1e-100)
    probe = np.zeros(len(kept))
    probe[~kept], probe[kept] = mix, -combinations @ mix
    return probe


def variance_inflation(design: Design, solution: Solution) -> list[float]:
    """The generalised variance inflation factor of each term (Fox and Monette, 1992)."""
    if not design.intercept:
        raise FitError("Variance inflation compares centred columns, so it needs a model with an intercept.")
    if solution.rank < design.width:
        aliased = listing(design.names[at] for at in np.flatnonzero(~solution.kept))
        raise FitError(f"Variance inflation is infinite where columns are aliased. Remove {aliased} first.")
    gram, factors = solution.gram, []
    for term in design.terms:
        own = slice(term.start, term.stop)
        centred = gram[own, own] - np.outer(gram[0, own], gram[0, own] / gram[0, 0])
        covariance = solution.root[own] @ solution.root[own].T
        factors.append(float(np.exp(np.linalg.slogdet(centred).logabsdet + np.linalg.slogdet(covariance).logabsdet)))
    return factors
