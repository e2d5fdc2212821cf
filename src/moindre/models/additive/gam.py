"""Generalised additive models."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, Doubt, OptionError, check_between, check_choice, check_flag, listing
from moindre.core.families import GAUSSIAN, Family, family_named
from moindre.core.summaries import Gram
from moindre.core.threads import single_threaded_blas
from moindre.data.table import Chunk, Table
from moindre.design.census import census_notes, check_response_varies
from moindre.design.layout import layout_of
from moindre.design.learning import Inputs, Learning, check_response, learn_design
from moindre.design.offsets import unlogged_offset_notes
from moindre.design.rows import Rows
from moindre.design.smooths.building import MAX_COLUMNS, Smooth, Smooths, add_smooths, check_margins
from moindre.design.smooths.covariates import Covariates, StreamedCovariates
from moindre.design.smooths.other_knots import Attempts
from moindre.design.smooths.specification import Specification, split_smooths
from moindre.formula.terms import Terms
from moindre.models.additive.automatic import with_smooths
from moindre.models.additive.coordinates import Coordinates, coordinates_of, given_sp, sp_units
from moindre.models.additive.fit import AdditiveFit
from moindre.models.additive.statistics import Smoothing
from moindre.models.collinearity import near_collinearity_notes
from moindre.models.origin import fitter
from moindre.solvers.additive import OuterIteration, fit_gaussian, working_model
from moindre.solvers.least_squares import solve
from moindre.solvers.newton import Reparameterisation
from moindre.solvers.penalised_irls import PenalisedIRLS
from moindre.solvers.scale_profiles import GammaProfile, NormalProfile
from moindre.solvers.separation import Separation
from moindre.solvers.smoothness import METHODS, REACH, Bounds, Criterion
from moindre.solvers.target import Target

_ROUGHER_MINIMUM = Doubt(
    "The criterion is lower for a much rougher fit that all but separates some rows, and which is not used. "
    "Check the result with another method, or a smaller k."
)


@fitter
def gam(
    formula: Any,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    *,
    method: str = "GCV.Cp",
    weights: Any = None,
    offset: Any = None,
    select: bool = False,
    gamma: float = 1.0,
    knots: Mapping[str, Any] | None = None,
    sp: Any = None,
) -> AdditiveFit:
    """Fits smooth terms `s()`, `te()` and `ti()` beside parametric ones, and chooses how smooth each is.

    `method` is "GCV.Cp", "REML" or "ML". `select` lets a penalty remove a term altogether, and a `gamma` above one
    gives smoother fits. `knots` maps predictors to their knots. `sp` has a number per penalty, negative to estimate it.
    Given `(x, y)` instead of a formula, every column with enough distinct values is smoothed.
    """
    check_choice("method", method, METHODS)
    check_between("gamma", gamma, 0, math.inf)
    if not isinstance(knots, Mapping | None):
        raise OptionError("knots must map predictors to their knots, as in {'month': [0, 12]}.")
    check_flag("select", select)
    chosen = family_named(family, link)
    # The work is many small products, for which BLAS's own threads cost more than they save.
    with np.errstate(all="ignore"), single_threaded_blas():
        learning, specifications = _learn(Inputs(formula, data, weights, offset), chosen)
        covariates = _covariates(learning, chosen, check_margins(learning.design, specifications))
        options = _Options(chosen, method, gamma, select, sp)
        attempts = Attempts()
        while True:
            terms = add_smooths(learning.design, specifications, covariates, knots or {}, attempts)
            fit = _fit(learning, terms, options)
            coarse = {
                each for each, discrepancy in terms.discrepancies.items() if not fit._tolerates(each, discrepancy)
            }
            if not coarse:
                return fit
            attempts.grids.update(coarse)


class _Options(NamedTuple):
    family: Family
    method: str
    gamma: float
    select: bool
    sp: Any


def _fit(learning: Learning, terms: Smooths, options: _Options) -> AdditiveFit:
    source = learning.source.rechunked(len(layout_of(terms.design, learning.n_rows).dense_at))
    learning = learning._replace(design=terms.design, source=source, notes=[*learning.notes, *terms.notes])
    rows = Rows(terms.design, source, options.family)
    passes = rows if options.family == GAUSSIAN else rows.cached()
    offset_notes = unlogged_offset_notes(passes)
    smoothing, separation, notes = _solve(passes, terms.smooths, options)
    notes = [*learning.notes, *census_notes(rows.census, rows.source.n_rows), *offset_notes, *notes]
    return AdditiveFit._of(learning, rows, passes, smoothing, separation, notes, terms.revealing)


def _solve(rows: Rows, smooths: list[Smooth], options: _Options) -> tuple[Smoothing, Separation | None, list[str]]:
    is_linear = rows.family == GAUSSIAN
    n_parametric = smooths[0].term.start if smooths else rows.design.width
    target = Target.choose(rows.glimpse, rows.design.intercept) if is_linear else Target()
    whole, sums = _first_pass(rows, target)
    coordinates = coordinates_of(rows, smooths, n_parametric, sums, options.select)
    given = given_sp(smooths, coordinates, options.sp)
    coordinates.penalties[given == 0] = 0.0
    coordinates, is_weak, notes = _identified(rows, smooths, coordinates, whole)
    change = Reparameterisation(coordinates.basis, is_weak)
    criterion = _criterion(rows, coordinates, options.method, options.gamma)
    model = working_model(change, _first_pass(rows, target, change.extra)[0] if is_weak else whole)
    rho, is_estimated = _balanced(model.gram, coordinates.penalties), given < 0
    if (given > 0).any():
        rho = np.where(given > 0, np.log(given * sp_units(rows, smooths, coordinates)), rho)
    bounds = Bounds(rho - REACH * is_estimated, rho + REACH * is_estimated)
    separation = None
    if is_linear:
        optimum = fit_gaussian(criterion, model, rho, bounds)
    else:
        search = OuterIteration(PenalisedIRLS(rows, change, criterion.penalties), criterion, bounds)
        optimum = search.fit(model, rho)
        coordinates = coordinates._replace(basis=search.inner.coordinates.basis)
        separation = search.inner.escape and search.inner.escape.separation
        if search.least_passed_over < optimum.point.value:
            notes.append(_ROUGHER_MINIMUM)
    return Smoothing(smooths, n_parametric, coordinates, criterion, optimum, target, is_estimated), separation, notes


def _learn(inputs: Inputs, family: Family) -> tuple[Learning, tuple[Specification, ...]]:
    """Knots come from the complete rows, so a design of the parametric terms and the smooths' arguments comes first."""
    specifications: tuple[Specification, ...] = ()

    def rewrite(terms: Terms, table: Table) -> tuple[Terms, set[int]]:
        nonlocal specifications
        parametric, specifications = split_smooths(
            terms if isinstance(inputs.formula_or_x, str) else with_smooths(terms, table)
        )
        margins = [margin for each in specifications for margin in each.margins if margin.basis != "re"]
        return parametric, {at for margin in margins for at in margin.variables}

    learning = learn_design(inputs, MAX_COLUMNS, rewrite=rewrite, streams=True)
    learning.notes.extend(check_response(learning.design, family.name, family.base_name == "binomial"))
    return learning, specifications


def _covariates(learning: Learning, family: Family, margins: list[tuple[int, ...]]) -> Covariates:
    if learning.source.is_streamed:
        return StreamedCovariates(Rows(learning.design, learning.source, family), margins)
    return Covariates(learning.design, _complete_rows(learning, family))


def _complete_rows(learning: Learning, family: Family) -> Chunk:
    table, variables = learning.source.table, learning.design.variables
    is_plain = table.n_rows > 1 and all(each.is_plain for each in variables)
    if is_plain and math.isfinite(sum([table.column(each.columns[0]).sum() for each in variables])):  # type: ignore[union-attr]
        return table.whole()
    plain = Rows(learning.design, learning.source, family)
    return table.whole() if plain.census.n_complete == table.n_rows else table.whole().take(plain.positions())


def _first_pass(rows: Rows, target: Target, extra: Array | None = None) -> tuple[Array, Array]:
    """The cross-products of the columns and the working response at the start, and the columns' plain sums."""
    family = rows.family
    is_plain = family == GAUSSIAN and rows.design.intercept and rows.glimpse.weights is None
    stand_in = np.zeros(1)
    if family != GAUSSIAN and not family.discrete:
        # A Gaussian response may lie where its link has no value, as may any response in a row of no weight.
        census = rows.census
        stand_in = family.link.of_mean(np.array([census.mean_y if census.mean_y > 0 else census.y.high - census.y.low]))

    def summarise(block: Block) -> tuple[Gram, Array | None]:
        sums = None if is_plain else block.cross(np.ones(len(block)))
        if family == GAUSSIAN:
            return target.gram(block, extra), sums
        eta = family.link.of_mean(family.starting_mean(block.y, block.weights))
        eta = np.where(np.isfinite(eta), eta, stand_in)
        _, root, pearson = family.working(block.y, block.weights, eta)
        return block.gram(root * (eta if block.offset is None else eta - block.offset) + pearson, root, extra), sums

    gram, sums = rows.reduce(summarise)
    check_response_varies(rows.census, rows.design, family)
    whole = rows.matrix(gram)
    if not np.isfinite(whole).all():
        raise DataError(f"The response or the weights overflow under the {family.link.name} link. Check their units.")
    return whole, whole[0, : rows.design.width] if sums is None else sums


def _identified(
    rows: Rows, smooths: list[Smooth], coordinates: Coordinates, whole: Array
) -> tuple[Coordinates, bool, list[str]]:
    """A penalty determines its own coefficients. Of the others, those that repeat earlier ones are left out.

    One that nearly does is replaced by its residual, and the second result says whether any was.
    """
    free = np.flatnonzero(~coordinates.penalties.any(axis=0))
    basis, nobs = coordinates.basis[:, free], rows.census.nobs
    if len(free) >= nobs:
        raise DataError(
            f"The model has {len(free):,} unpenalised coefficients, but only {nobs:,} rows. Use fewer terms."
        )

    def cross_products(extra: Array | None) -> Array:
        lifted = np.zeros((len(whole), len(free) + 1))
        lifted[:-1, :-1] = basis
        if extra is None:
            return lifted.T @ whole @ lifted
        columns = np.hstack([lifted[:-1], basis @ extra])

        def summarise(block: Block) -> Array:
            values = block.times(columns) * (1.0 if block.weights is None else np.sqrt(block.weights)[:, None])
            return values.T @ values

        return rows.reduce(summarise)

    solution = solve(cross_products, rows.standardisation.shift[free] * (coordinates.owners[free] < 0), lambda: nobs)
    if solution.sweep is None and solution.rank == len(free):
        return coordinates, False, []
    names = [
        rows.design.names[at] if owner < 0 else f"the straight part of {smooths[owner].label}"
        for at, owner in zip(free.tolist(), coordinates.owners[free].tolist())
    ]
    notes: list[str] = []
    if solution.sweep is not None:
        coordinates.basis[:, free[solution.sweep.columns]] = basis @ solution.sweep.combinations
    if solution.rank < len(free):
        aliased = listing(dict.fromkeys(names[at] for at in np.flatnonzero(~solution.kept)))
        notes.append(f"Aliased, being constant or a combination of earlier terms, and so left out: {aliased}.")
        coordinates = coordinates.only(np.delete(np.arange(len(coordinates.owners)), free[~solution.kept]))
    return coordinates, solution.sweep is not None, notes + near_collinearity_notes(solution, names)


def _balanced(gram: Array, penalties: Array) -> Array:
    """Starting parameters, a little below where each penalty matches the information on its middling coefficient.

    The criteria can have several minima. From here, Newton's method most often finds the one that mgcv does.
    """
    rho = []
    for each in (gram.diagonal() / penalties).tolist():
        ratios = sorted([ratio for ratio in each if 0 < ratio < math.inf])
        rho.append(math.log(ratios[len(ratios) // 2]) - 1 if ratios else 0.0)
    return np.array(rho)


def _criterion(rows: Rows, coordinates: Coordinates, method: str, gamma: float) -> Criterion:
    nobs, penalties = rows.census.nobs, np.ascontiguousarray(coordinates.penalties)
    n_free = penalties.shape[1] - np.count_nonzero(penalties.any(axis=0))
    if not rows.family.estimates_dispersion:
        return Criterion(method, penalties, nobs, gamma, None)
    if nobs <= gamma * n_free:
        raise OptionError(f"gamma = {gamma:g} leaves the {nobs:,} rows no degrees of freedom. Use a smaller one.")
    n_free *= method == "REML"
    if rows.family.name != "gamma":
        return Criterion(method, penalties, nobs, gamma, NormalProfile(nobs - gamma * n_free, gamma).at)
    weights, counts = np.ones(1), np.array([nobs])
    if rows.design.weights is not None:
        weights, counts = np.unique(
            (each := rows.collect(lambda block: block.row_weights))[each > 0], return_counts=True
        )
    profile = GammaProfile(weights, counts, n_free, gamma)
    return Criterion(method, penalties, nobs, gamma, profile.at)
