"""Generalised linear models by maximum likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import (
    DataError,
    Doubt,
    FitError,
    OptionError,
    check_between,
    check_choice,
    check_count,
    counted,
    listing,
    warn_of_doubts,
)
from moindre.core.families import Family, family_named
from moindre.design.census import census_notes, check_response_varies
from moindre.design.design import ModelTerm
from moindre.design.learning import Inputs, Learning, check_response, learn_design
from moindre.design.offsets import unlogged_offset_notes
from moindre.design.rows import Rows
from moindre.models.collinearity import collinearity_notes, estimability_probe
from moindre.models.influence import FittedRows
from moindre.models.likelihood import Likelihood, likelihood, likelihood_notes
from moindre.models.origin import fitter
from moindre.models.parametric import MAX_COLUMNS, NO_RESIDUAL_DF, PERFECT_FIT, ParametricFit, Submodel
from moindre.report.linear import glm_printout
from moindre.report.text import Printout
from moindre.solvers.maximum import maximise
from moindre.solvers.profiling import profile_limit
from moindre.solvers.reweighting import Outcome
from moindre.solvers.scoring import EPSILON, MAX_ITERATIONS, Scoring, ScoringStep
from moindre.solvers.separation import Separation, examine, separating_terms

if TYPE_CHECKING:
    import pandas as pd


class _Control(NamedTuple):
    family: Family
    maxit: int
    epsilon: float


@fitter
def glm(
    formula: Any,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    start: Any = None,
    maxit: int = MAX_ITERATIONS,
    epsilon: float = EPSILON,
) -> "GeneralisedFit":
    """Fits a generalised linear model, from `(formula, data)` or `(x, y)`.

    `family` is "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial" or "quasipoisson", and
    `link` defaults to the family's, as in R. `weights` and `offset` are a column's name, or an array with an entry per
    row. `start` has a value per coefficient. It stops once the deviance would fall by under `epsilon` of itself.
    """
    check_count("maxit", maxit)
    check_between("epsilon", epsilon, 0, 1)
    control = _Control(family_named(family, link), maxit, epsilon)
    with np.errstate(all="ignore"):
        return GeneralisedFit._of(
            learn_design(Inputs(formula, data, weights, offset), MAX_COLUMNS, streams=True), control, start
        )


@dataclass(frozen=True, eq=False, repr=False)
class GeneralisedFit(ParametricFit):
    """The result of `glm`. Under separation, `converged` is about the other rows, and False if there are none."""

    converged: bool
    iterations: int
    _control: _Control
    _separation: Separation | None

    @classmethod
    def _of(cls, learning: Learning, control: _Control, start: Any = None, more_notes: Sequence[str] = ()) -> Self:
        design, family = learning.design, control.family
        notes = [*more_notes, *learning.notes, *check_response(design, family.name, family.base_name == "binomial")]
        rows = Rows(design, learning.source, family)
        if not rows.source.is_single_chunk and len(np.unique(rows.glimpse.y)) < 2:
            # Worth a pass of its own: a single class would otherwise take the fit's longest path to its error.
            check_response_varies(rows.census, design, family)
        if 0 < (largest := float(np.abs(rows.glimpse.y).max(initial=0.0))) < 1e-152 or largest > 1e152:
            raise DataError(f"The squares of {design.response.label} are out of range. Change its units.")
        notes += unlogged_offset_notes(rows)
        scoring = Scoring(rows, control.epsilon)
        outcome = maximise(scoring, _standardised(start, rows), control.maxit)
        check_response_varies(rows.census, design, family)
        first = scoring.first or outcome.step.solution
        outcome, separation = examine(rows, outcome, first.kept)
        step = outcome.step
        coef, deviance = step.coef, step.objective
        # The last step is too small to need a pass of its own, unless it might cross a boundary.
        if outcome.converged and (not family.is_bounded or scoring.step_at(step.proposal)):
            coef, deviance = step.proposal, max(deviance - step.decrement, 0.0)
        found = likelihood(rows, coef, deviance)
        glance = _glance(rows, found, first.rank, separation)
        notes += census_notes(rows.census, rows.source.n_rows) + collinearity_notes(rows, first)
        notes += likelihood_notes(rows, found, first.rank)
        notes += _convergence_notes(rows, outcome, separation, control.maxit)
        if not glance["df_residual"] and family.estimates_dispersion and first.rank == design.width:
            notes.append(NO_RESIDUAL_DF)
        elif family.estimates_dispersion and found.deviance < 1e-22 * found.null_deviance:
            notes.append(PERFECT_FIT)
        fitted = FittedRows(rows, coef, step.solution._replace(kept=first.kept))
        return cls(
            *(tuple(notes), learning, glance, fitted, math.sqrt(glance["scale"]), estimability_probe(rows, first)),
            *(outcome.converged, outcome.iterations, control, separation),
        )

    def _refit(self, learning: Learning, notes: Sequence[str] = ()) -> Self:
        return self._of(learning, self._control, None, notes)

    def _submodel(self, terms: Sequence[ModelTerm]) -> Submodel:
        scoring = Scoring(self._rows.narrowed(terms), self._control.epsilon)
        names = listing(term.label for term in terms) or "no terms"
        try:
            outcome = maximise(scoring, None, self._control.maxit)
        except FitError:
            warn_of_doubts([Doubt(f"No coefficients of the model with {names} give every row a possible mean.")])
            return Submodel(math.nan, scoring.rows.design.width)
        if not outcome.converged:
            warn_of_doubts([Doubt(f"The model with {names} did not converge, so its deviance may be too high.")])
        return Submodel(outcome.step.objective, (scoring.first or outcome.step.solution).rank)

    @property
    def _has_error(self) -> Array:
        kept = self._fitted.solution.kept
        return kept if self._separation is None else kept & ~self._separation.infinite

    def _tests(self, errors: Array) -> tuple[Array, Array]:
        is_unsettled = self._separation is not None and not self.converged
        return super()._tests(errors * np.nan if is_unsettled else errors)

    def confint(self, level: float = 0.95, *, vcov: str | None = None, method: str | None = None) -> "pd.DataFrame":
        """Profile-likelihood intervals, as in R. `method="wald"`, or a `vcov`, gives Wald intervals.

        A profile takes a few passes over the rows for each end of each interval.
        """
        if method is not None:
            check_choice("method", method, ("profile", "wald") if vcov is None else ("wald",))
        if method == "wald" or vcov is not None:
            return super().confint(level, vcov=vcov)
        rows, limits = self._rows, np.full((self._rows.design.width, 2), np.nan)
        rise = (self._sigma * self._quantile(level, df=math.inf)) ** 2
        with np.errstate(all="ignore"):
            scoring = Scoring(rows, self._control.epsilon, kept=self._fitted.solution.kept)
            best, directions = scoring.step_at(self._fitted.coef), rows.standardisation.unshifted(np.eye(len(limits)))
            for at in np.flatnonzero(self._has_error) if best and rise > 0 else ():
                assert best is not None
                limits[at] = [sign * profile_limit(scoring, best, sign * directions[at], rise) for sign in (-1, 1)]
        if failed := [rows.design.names[at] for at in np.flatnonzero(self._has_error & np.isnan(limits).any(axis=1))]:
            warn_of_doubts([Doubt(f"The profile likelihood gives no limit for {listing(failed)}. Try method='wald'.")])
        return self._interval_frame(rows.standardisation.unscaled(limits))

    def summary(self, vcov: str | None = None) -> Printout:
        """R's printout. `vcov` may be "HC0" to "HC3", for errors that do not rely on the family's variance."""
        call = f'glm({self._learning.design.arguments}, family = {self.family}(link = "{self.link}"))'
        coefficients = self._coefficients(vcov)
        return glm_printout(call, self.family, coefficients, self._glance, self.iterations, self._n_dropped, self.notes)


def _standardised(start: Any, rows: Rows) -> Array | None:
    if start is None:
        return None
    values = np.asarray(start)
    if values.shape != (rows.design.width,) or values.dtype.kind not in "fiu":
        raise OptionError(f"start must have a number for each coefficient: {listing(rows.design.names)}.")
    return rows.standardisation.from_data_units(np.nan_to_num(values.astype(float)))


def _glance(rows: Rows, found: Likelihood, rank: int, separation: Separation | None) -> dict[str, float]:
    family, nobs = rows.family, rows.census.nobs
    scale = 1.0
    if family.estimates_dispersion:
        # Separated rows have no residuals, and counting them would shrink the other coefficients' errors.
        df = nobs - rank - (separation.n_perfect - separation.n_directions if separation else 0)
        scale = found.pearson / df if df > 0 else math.nan
    n_parameters = rank + (not family.discrete)
    return {
        "deviance": found.deviance,
        "null_deviance": found.null_deviance,
        "deviance_explained": 1 - found.deviance / found.null_deviance if found.null_deviance else math.nan,
        "scale": scale,
        "log_lik": found.log_lik,
        "aic": 2 * n_parameters - 2 * found.log_lik,
        "bic": math.log(nobs) * n_parameters - 2 * found.log_lik,
        "df_null": nobs - rows.design.intercept,
        "df_residual": nobs - rank,
        "nobs": nobs,
    }


def _convergence_notes(
    rows: Rows, outcome: Outcome[ScoringStep], separation: Separation | None, max_iterations: int
) -> list[str]:
    notes: list[str] = []
    if separation:
        notes.append(_separation_note(rows, outcome.step.coef, separation))
    if not outcome.converged and not (separation and separation.n_perfect == rows.census.nobs):
        advice = "Raise maxit, or choose another link"
        if outcome.iterations < max_iterations or max_iterations >= MAX_ITERATIONS:
            advice = "Some means may be running to zero or infinity. Look for wild values, or choose another link"
        limit = counted(outcome.iterations, "iteration")
        notes.append(Doubt(f"The fit did not converge in {limit}; these are its best values. {advice}."))
    return notes


def _separation_note(rows: Rows, coef: Array, separation: Separation) -> Doubt:
    terms = separating_terms(rows, coef, separation)
    is_complete = separation.n_perfect == rows.census.nobs
    kind = "Complete (perfect)" if is_complete else "Quasi-complete"
    infinite = listing(rows.design.names[at] for at in np.flatnonzero(separation.infinite))
    tests = "Wald tests are withheld" if is_complete else "only the other coefficients have Wald tests"
    return Doubt(
        f"{kind} separation: {listing(terms) or 'the model'} predict{'s' * (len(terms) < 2)} "
        f"{counted(separation.n_perfect, 'row')} exactly, so there is no finite estimate for {infinite}, and {tests}. "
        "Use a penalty (ridge or lasso), merge sparse levels, or test terms with drop1()."
    )
