"""Detects complete and quasi-complete separation (Albert and Anderson, 1984) without a linear programme.

After a Newton step, the weighted residuals r - sqrt(w) X step are orthogonal to X. If each row on the boundary keeps
the sign of its residual r, then by Stiemke's lemma no direction separates the rows, and the estimates are finite.
Otherwise some rows are running away, and the columns that only those rows determine are the infinite ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Extent, Gram
from moindre.design.rows import Rows
from moindre.design.screening import probe
from moindre.solvers.least_squares import dependencies, solve
from moindre.solvers.reweighting import Outcome, Step, reweight
from moindre.solvers.scoring import EPSILON, MAX_ITERATIONS, Scoring, ScoringStep

# A running row ends with a deviance near the last decrement; the larger multiple allows for those that lag behind.
_PERFECT, _LAGGING = 10.0, 1e3
# A step removes all of a running row's residual, or half in the cauchit link's tail under the observed information.
_RUNNING = 0.4
# In that tail, a row stops counting long before its deviance is small.
_NO_INFORMATION = 1e-11
# A share of a direction's largest effect that is only rounding.
_NO_PART = 1e-6


class Separation(NamedTuple):
    infinite: Array  # a mask of the columns whose estimates have no finite limit
    n_perfect: int  # rows that are predicted exactly
    n_directions: int = 0  # how many coefficients' worth those rows alone determine


class Escape(NamedTuple):
    """The directions that move none but the rows which are predicted exactly."""

    separation: Separation
    pivots: Array  # for each direction, a coefficient that it moves by one, and that no other moves
    directions: Array  # (coefficients, directions)


def examine(rows: Rows, outcome: Outcome[ScoringStep], kept: Array) -> tuple[Outcome[ScoringStep], Separation | None]:
    """Separation is a fact about the data, so the search for it goes on where the user's limits stopped the fit.

    Under separation, the outcome says whether the fit of the other rows has converged.
    """

    def continued(outcome: Outcome[ScoringStep], epsilon: float) -> Outcome[ScoringStep]:
        scoring = Scoring(rows, epsilon, kept)
        more = reweight(scoring.step_at, scoring.step_at(outcome.step.coef) or outcome.step, MAX_ITERATIONS)
        return more._replace(iterations=outcome.iterations + more.iterations - 1)

    def is_running(step: ScoringStep) -> bool:
        if rows.family.discrete and step.solution.rank < np.count_nonzero(kept):
            # Some rows have run so far that their weights have vanished.
            return True
        return not step.rules_out_separation and has_running_rows(rows, step.coef, step.solution.coef)

    if not is_running(outcome.step):
        return outcome, None
    search = continued(outcome, EPSILON)
    if not is_running(search.step):
        return outcome, None
    if escape := find_escape(rows, search.step, kept):
        has_rest = escape.separation.n_perfect < rows.census.nobs
        # Scoring cannot confirm a maximum that lies on an edge, but neither does it leave one.
        return search._replace(converged=has_rest and (search.converged or outcome.converged)), escape.separation
    if not outcome.converged:
        return outcome, None
    # One far-out row is holding the steps back, which only looks like convergence.
    search = continued(search, EPSILON**2)
    return search._replace(converged=not is_running(search.step)), None


class _BoundaryRows(NamedTuple):
    """An entry per row, NaN unless it lies on the boundary."""

    deviance: Array
    information: Array  # for each unit of weight
    removed: Array  # the share of its residual that a step removes


def _boundary_rows(rows: Rows, block: Block, coef: Array, move: Array) -> _BoundaryRows:
    unit, root, pearson = rows.family.working(block.y, block.weights, block.linear_predictor(coef))
    root = np.where(rows.family.at_boundary(block.y) & (block.row_weights > 0), root, np.nan)
    return _BoundaryRows(unit + 0 * root, root * root / block.row_weights, root * block.times(move) / pearson)


def has_running_rows(rows: Rows, coef: Array, move: Array) -> bool:
    """`move` is the Newton step from `coef`. It may be penalised: the lemma then holds for the unpenalised columns."""
    if not rows.family.discrete:
        return False
    return rows.reduce(lambda block: int((_boundary_rows(rows, block, coef, move).removed > _RUNNING).sum())) > 0


def find_escape(rows: Rows, step: Step, allowed: Array, basis: Array | None = None) -> Escape | None:
    """Among the `allowed` coefficients. None if the rows that are not predicted exactly still determine them all.

    `basis` takes the step's coefficients to those of the rows' columns, unless they are the same.
    """

    def in_columns(coef: Array) -> Array:
        return coef if basis is None else basis @ coef

    coef, move = in_columns(step.coef), in_columns(step.proposal - step.coef)
    small = min(max(step.decrement, step.negligible), 1e-7 * (1 + step.objective))
    n_others = 0

    def summarise(block: Block, extra: Array | None) -> tuple[int, Gram]:
        unit, information, removed = _boundary_rows(rows, block, coef, move)
        is_perfect = (unit < _PERFECT * small) | ((unit < _LAGGING * small) & (removed > 0.1))
        is_perfect |= information < _NO_INFORMATION
        is_other = (block.row_weights > 0) & ~is_perfect
        return int(is_other.sum()), block.gram(np.zeros(len(block)), is_other.astype(float), extra)

    def cross_products(extra: Array | None) -> Array:
        nonlocal n_others
        lifted = None if extra is None else in_columns(extra)
        n_others, gram = rows.reduce(lambda block: summarise(block, lifted))
        whole = rows.matrix(gram)
        if basis is None:
            return whole
        change = block_diag(basis, np.eye(len(whole) - len(basis)))
        return change.T @ whole @ change

    shift = rows.standardisation.shift if basis is None else np.zeros(len(allowed))
    others = solve(cross_products, shift, lambda: n_others, allowed)
    is_free = allowed & ~others.kept
    if not is_free.any():
        return None
    directions = np.zeros((len(allowed), int(is_free.sum())))
    directions[is_free] = np.eye(int(is_free.sum()))
    directions[others.kept] = -dependencies(others)[:, is_free[~others.kept]]
    return Escape(_separation_along(rows, in_columns(directions)), np.flatnonzero(is_free), directions)


def _separation_along(rows: Rows, directions: Array) -> Separation:
    extents = rows.reduce(lambda block: Extent(0.0, block.extents())).high
    sizes = np.abs(rows.standardisation.unshifted(directions)) * extents[:, None]
    largest = sizes.max(axis=0)
    # A row that any direction moves is moved by an irregular mixture of them. Other rows may merely be near certain.
    mixture = directions @ (probe(len(largest)) / largest)

    def count_moved(block: Block) -> int:
        is_moved = np.abs(block.times(mixture)) > 1e-10
        return int(np.count_nonzero(is_moved & rows.family.at_boundary(block.y) & (block.row_weights > 0)))

    return Separation((sizes > _NO_PART * largest).any(axis=1), rows.reduce(count_moved), len(largest))


def separating_terms(rows: Rows, coef: Array, separation: Separation) -> list[str]:
    """A term that separates the rows on its own if there is one, and otherwise all whose estimates are infinite."""
    terms = [term for term in rows.design.terms if separation.infinite[term.start : term.stop].any()]
    if len(terms) > 1 and separation.n_perfect == rows.census.nobs:
        parts = np.zeros((len(coef), len(terms)))
        for at, term in enumerate(terms):
            parts[term.start : term.stop, at] = coef[term.start : term.stop]

        def gap(block: Block) -> Extent:
            effects = block.times(parts)
            counts = True if block.weights is None else block.weights > 0
            lowest_success = effects[(block.y > 0) & counts].min(axis=0, initial=np.inf)
            return Extent(lowest_success, effects[(block.y == 0) & counts].max(axis=0, initial=-np.inf))

        found = rows.reduce(gap)
        terms = [term for term, alone in zip(terms, found.low > found.high) if alone] or terms
    return [term.label for term in terms]
