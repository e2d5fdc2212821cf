"""Detects complete and quasi-complete separation (Albert and Anderson, 1984) without a linear programme.

After a Newton step, the weighted residuals r - sqrt(w) X step are orthogonal to X. If each row on the boundary keeps
the sign of its residual r, then by Stiemke's lemma no direction separates the rows, and the estimates are finite.
Otherwise some rows are running away, and the columns that only those rows determine are the infinite ones.
"""

from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.summaries import Extent, Gram
from moindre.design.rows import Rows
from moindre.solvers.least_squares import dependencies, solve
from moindre.solvers.reweighting import Outcome, reweight
from moindre.solvers.scoring import EPSILON, MAX_ITERATIONS, Scoring, ScoringStep

# A running row ends with a squared residual near the last decrement; this allows for rows that lag behind.
_PERFECT = 1e3


class Separation(NamedTuple):
    infinite: Array  # a mask of the columns whose estimates have no finite limit
    n_perfect: int  # rows that are predicted exactly


def examine(rows: Rows, outcome: Outcome[ScoringStep], kept: Array) -> tuple[Outcome[ScoringStep], Separation | None]:
    """Separation is a fact about the data, so the search for it goes on where the user's limits stopped the fit."""

    def continued(outcome: Outcome[ScoringStep], epsilon: float) -> Outcome[ScoringStep]:
        scoring = Scoring(rows, epsilon, kept)
        more = reweight(scoring.step_at, scoring.step_at(outcome.step.coef) or outcome.step, MAX_ITERATIONS)
        return more._replace(iterations=outcome.iterations + more.iterations - 1)

    if not _has_running_rows(rows, outcome.step) or not _has_running_rows(
        rows, (search := continued(outcome, EPSILON)).step
    ):
        return outcome, None
    if separation := _find_separation(rows, search.step, kept):
        return search._replace(converged=False), separation
    if not outcome.converged:
        return outcome, None
    # One far-out row is holding the steps back, which only looks like convergence.
    search = continued(search, EPSILON**2)
    return search._replace(converged=not _has_running_rows(rows, search.step)), None


def _has_running_rows(rows: Rows, step: ScoringStep) -> bool:
    if not rows.family.discrete or step.rules_out_separation:
        return False

    def count(block: Block) -> int:
        _, root, pearson = rows.family.working(block.y, block.weights, block.linear_predictor(step.coef))
        moved = root * block.times(step.solution.coef) / pearson
        return int(np.count_nonzero(rows.family.at_boundary(block.y) & (moved > 0.5)))

    return rows.reduce(count) > 0


def _find_separation(rows: Rows, step: ScoringStep, allowed: Array) -> Separation | None:
    """None if the rows that are not predicted exactly still determine every coefficient."""
    family, n_perfect = rows.family, 0
    threshold = _PERFECT * min(max(step.decrement, step.negligible), 1e-7 * (1 + step.objective))

    def summarise(block: Block, extra: Array | None) -> tuple[int, Gram]:
        unit = family.working(block.y, block.weights, block.linear_predictor(step.coef)).unit_deviance
        counts = np.ones(len(block), dtype=bool) if block.weights is None else block.weights > 0
        perfect = counts & family.at_boundary(block.y) & (unit < threshold)
        return int(perfect.sum()), block.gram(np.zeros(len(block)), (counts & ~perfect).astype(float), extra)

    def cross_products(extra: Array | None) -> Array:
        nonlocal n_perfect
        n_perfect, gram = rows.reduce(lambda block: summarise(block, extra))
        return rows.matrix(gram)

    others = solve(cross_products, rows.standardisation.shift, lambda: rows.census.nobs - n_perfect, allowed)
    free = allowed & ~others.kept
    if not free.any():
        return None
    directions = np.zeros((len(allowed), int(free.sum())))
    directions[free] = np.eye(int(free.sum()))
    directions[others.kept] = -dependencies(others)[:, free[~others.kept]]
    extents = rows.reduce(lambda block: Extent(0.0, block.extents())).high
    sizes = np.abs(rows.standardisation.unshifted(directions)) * extents[:, None]
    return Separation((sizes > 1e-6 * sizes.max(axis=0)).any(axis=1), n_perfect)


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
