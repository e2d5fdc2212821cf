"""The result of `gam`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from moindre.core.arrays import Array, spread_positions
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, FitError, OptionError, check_choice, listing
from moindre.core.summaries import Extent
from moindre.data.columns import numbers
from moindre.data.table import Table
from moindre.design.learning import Learning
from moindre.design.prediction import map_new_rows, open_new
from moindre.design.rows import Rows
from moindre.design.smooths.building import Smooth
from moindre.design.smooths.covariates import points_of
from moindre.design.smooths.other_knots import Discrepancy
from moindre.design.smooths.specification import Specification
from moindre.formula.evaluation import evaluate
from moindre.models.additive.coordinates import sp_units
from moindre.models.additive.significance import Posterior, Test, k_index, random_effect_test, smooth_test
from moindre.models.additive.statistics import (
    Degrees,
    Smoothing,
    aic_degrees,
    complete_separation,
    degrees_of,
    describe,
    few_events_notes,
    prediction_score,
    separation_note,
)
from moindre.models.collinearity import estimability_probe
from moindre.models.extrapolation import extrapolation_notes, response_range
from moindre.models.influence import FittedRows
from moindre.models.parametric import ParametricFit
from moindre.report.additive import gam_printout
from moindre.report.linear import Coefficients
from moindre.report.text import Printout
from moindre.solvers.additive import unsolvable
from moindre.solvers.least_squares import Solution
from moindre.solvers.linear import LinearProblem
from moindre.solvers.separation import Separation
from moindre.solvers.smoothness import inverse_root

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_CHECKED_ROWS = 5_000
_NOT_CONVERGED = Doubt(
    "The fit did not converge; these are its best values. Try another method or link, or a smaller k."
)


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveFit(ParametricFit):
    """Standard errors and intervals are Bayesian, as in mgcv. `coef` also holds the smooths' basis coefficients."""

    converged: bool
    _smoothing: Smoothing
    _covariance: Array  # of the coordinates, where the scale is one
    _degrees: Degrees
    _is_separated: bool  # so completely that nothing can be tested
    _infinite: Array | None = None  # under separation, the columns that have no finite estimate
    _revealing: tuple[str, ...] | None = None  # the smooths whose knots are the data's values; version 1 did not say
    _response_range: Extent | None = None  # less any offset

    @classmethod
    def _of(
        cls,
        learning: Learning,
        rows: Rows,
        passes: Rows,
        smoothing: Smoothing,
        separation: Separation | None,
        notes: list[str],
        revealing: tuple[str, ...],
    ) -> Self:
        """`passes` are the same rows, perhaps with their blocks kept, which the fit must not hold on to."""
        optimum, basis = smoothing.optimum, smoothing.coordinates.basis
        if (found := inverse_root(optimum.model.gram, smoothing.penalty)) is None:
            raise unsolvable()
        covariance = found[0] @ found[0].T
        degrees = degrees_of(covariance, optimum.model.gram)
        if degrees.effective.min(initial=0.0) < -1e-2:
            raise unsolvable()
        if rows.family.estimates_dispersion and degrees.effective.sum() > rows.census.nobs - 1e-3:
            raise FitError(f"The smooths use up all {rows.census.nobs:,} rows. Use a smaller k, or method='REML'.")
        coef = basis @ optimum.coef / smoothing.target.scale
        coef[:1] += smoothing.target.origin
        glance, sigma, more = describe(passes, smoothing, coef, degrees)
        separation = complete_separation(rows, glance) or separation
        is_separated = separation is not None and separation.n_perfect == rows.census.nobs
        if separation:
            more.append(separation_note(passes, smoothing, coef, separation))
        else:
            more += few_events_notes(passes, smoothing)
        if not optimum.converged and not is_separated:
            more.append(_NOT_CONVERGED)
        kept = basis.any(axis=1) | (np.arange(len(basis)) >= smoothing.n_parametric)
        solution = Solution(coef, kept, basis @ found[0], optimum.coef, optimum.model.gram)
        return cls(
            notes=(*notes, *more),
            _learning=learning,
            _glance=glance,
            _fitted=FittedRows(rows, coef, solution, glance["edf"]),
            _sigma=sigma,
            _probe=_estimability_probe(passes, smoothing.n_parametric, kept),
            converged=optimum.converged and not is_separated,
            _smoothing=smoothing,
            _covariance=covariance,
            _degrees=degrees,
            _is_separated=is_separated,
            _infinite=separation and separation.infinite,
            _revealing=revealing,
            _response_range=_range_without_offset(passes),
        )

    def _tolerates(self, specification: Specification, discrepancy: Discrepancy) -> bool:
        """Whether this term's re-expression on other knots makes no difference that matters."""
        standardisation = self._rows.standardisation
        for smooth in self._smoothing.smooths:
            if smooth.specification == specification:
                coef = standardisation.unscaled(self._fitted.coef)[smooth.columns]
                root = self._sigma * standardisation.unscaled(self._fitted.solution.root)[smooth.columns]
                if not discrepancy.is_negligible(coef, root @ root.T):
                    return False
        return True

    def _check_savable(self) -> None:
        revealing = self._revealing
        if revealing is None:
            terms = (smooth.specification for smooth in self._smoothing.smooths)
            revealing = tuple({term.label: 0 for term in terms if any(each.basis == "tp" for each in term.margins)})
        if revealing:
            raise FitError(
                f"The knots of {listing(revealing)} are the values that its predictors had in the training rows. "
                "To save them with the model, give keep_values=True (in the command, "
                '--keep-values). Or fit with te() or bs = "cr", whose knots are a few quantiles.'
            )

    @property
    def _has_error(self) -> Array:
        kept = self._fitted.solution.kept
        return kept if self._infinite is None else kept & ~self._infinite

    def _tests(self, errors: Array) -> tuple[Array, Array]:
        return super()._tests(errors * np.nan if self._is_separated else errors)

    def _range_notes(self, table: Table, eta: Array) -> list[str]:
        design, family = self._rows.design, self._rows.family
        if self._response_range is None:
            return []
        for at in design.offsets:
            eta = eta - numbers(evaluate(design.variables[at].expression, table.whole()))
        return extrapolation_notes(family.link.mean(eta), self._response_range, design.response.label)

    def _root(self, vcov: str | None) -> Array:
        if vcov is not None:
            raise OptionError("An additive model has Bayesian standard errors only.")
        return super()._root(None)

    def _coefficients(self, vcov: str | None) -> Coefficients:
        """The parametric ones."""
        whole, count = super()._coefficients(vcov), self._smoothing.n_parametric
        n_aliased = int((~self._fitted.solution.kept).sum())
        return whole._replace(**{name: getattr(whole, name)[:count] for name in whole._fields[:5]}, n_aliased=n_aliased)

    def glance(self) -> "pd.Series[float]":
        import pandas as pd

        with np.errstate(all="ignore"):
            count = aic_degrees(self._smoothing, self._degrees, (self._sigma * self._smoothing.target.scale) ** 2)
        count, log_lik = count + (not self._rows.family.discrete), self._glance["log_lik"]
        criteria = {"aic": 2 * count - 2 * log_lik, "bic": math.log(self._glance["nobs"]) * count - 2 * log_lik}
        return pd.Series({**self._glance, **criteria}, dtype=float)

    def vif(self) -> "pd.Series[float]":
        raise FitError("Variance inflation is for lm and glm fits.")

    def _test(self, number: int) -> Test:
        smoothing, owners = self._smoothing, self._smoothing.coordinates.owners
        own, penalty = np.flatnonzero(owners == number), smoothing.penalty
        coef = smoothing.optimum.coef / (self._sigma * smoothing.target.scale)
        df = math.inf if self._test_df == math.inf else max(round(self._test_df), 1)
        posterior = Posterior(coef, smoothing.optimum.model.gram, self._covariance, penalty, df)
        if not len(own):
            return Test(0.0, math.nan, math.nan)
        if not penalty[own].all():
            return smooth_test(posterior, own, float(self._degrees.reference[own].sum()))
        random = [at for at, smooth in enumerate(smoothing.smooths) if smooth.rotation is None and at != number]
        return random_effect_test(posterior, own, np.flatnonzero(np.isin(owners, random) & (penalty > 0)))

    @cached_property
    def _smooth_table(self) -> Array:
        table = np.empty((len(self._smoothing.smooths), 4))
        with np.errstate(all="ignore"):
            for number, row in enumerate(table):
                ref_df, statistic, p_value = self._test(number)
                statistic = statistic if self._test_df == math.inf else statistic / (ref_df or math.nan)
                row[:] = (
                    self._degrees.effective[self._smoothing.coordinates.owners == number].sum(),
                    ref_df,
                    statistic,
                    p_value,
                )
        if self._is_separated:
            table[:, 2:] = np.nan
        elif self._infinite is not None:
            table[[self._infinite[smooth.columns].any() for smooth in self._smoothing.smooths], 2:] = np.nan
        return table

    @property
    def _labels(self) -> list[str]:
        return [smooth.label for smooth in self._smoothing.smooths]

    @property
    def smooths(self) -> "pd.DataFrame":
        """A row per smooth. The statistic is F where the scale is estimated, and otherwise chi-squared."""
        import pandas as pd

        return pd.DataFrame(self._smooth_table, self._labels, ["edf", "ref_df", "statistic", "p_value"], copy=True)

    @cached_property
    def _sp_units(self) -> Array:
        with np.errstate(all="ignore"):
            return sp_units(self._rows, self._smoothing.smooths, self._smoothing.coordinates)

    @property
    def sp(self) -> "pd.Series[float]":
        """The smoothing parameters, on mgcv's scale. They may be given back to `gam`."""
        import pandas as pd

        smoothing, owners = self._smoothing, self._smoothing.coordinates.penalty_owners
        values = np.exp(smoothing.optimum.point.rho) / self._sp_units
        numbers = [str(at - owners.index(owner) + 1) * (owners.count(owner) > 1) for at, owner in enumerate(owners)]
        names = [self._labels[owner] + number for owner, number in zip(owners, numbers)]
        return pd.Series(values * smoothing.coordinates.penalties.any(axis=1), names, name="sp", dtype=float)

    def _points(self, smooth: Smooth, positions: Array) -> Array:
        """Shape (predictors, rows)."""
        return np.array(points_of(self._rows.design, smooth.specification.variables, self._rows.source.take(positions)))

    def k_check(self, seed: int = 0) -> "pd.DataFrame":
        """Whether each basis is large enough: a low `k_index` and `p_value`, with `edf` near `k`, say to raise k."""
        import pandas as pd

        with np.errstate(all="ignore"):
            fit = self._sampled()
        chosen = spread_positions(fit._rows.census.n_complete, _CHECKED_ROWS)
        residuals, positions = fit.resid()[chosen], fit._rows.positions()[chosen]
        table = []
        for number, smooth in enumerate(self._smoothing.smooths):
            size, is_random = int((self._smoothing.coordinates.owners == number).sum()), smooth.rotation is None
            with np.errstate(all="ignore"):
                found = (math.nan, math.nan) if is_random else k_index(fit._points(smooth, positions), residuals, seed)
            table.append((size, self._smooth_table[number, 0], *found))
        return pd.DataFrame(table, self._labels, ["k", "edf", "k_index", "p_value"])

    def _term_values(self, block: Block, spans: list[slice], with_errors: bool) -> Array:
        """Each span's part of the linear predictor, and then their standard errors. `block` is not standardised."""
        standardisation = self._rows.standardisation
        coef, root = (standardisation.in_data_units(each) for each in (self._fitted.coef, self._fitted.solution.root))
        parts = [(block.only_columns(np.arange(span.start, span.stop)), span) for span in spans]
        columns = [part.times(coef[span]) for part, span in parts]
        if with_errors:
            columns += [self._sigma * np.sqrt(part.squared_norms(root[span])) for part, span in parts]
        return np.array(columns).reshape(len(columns), len(block)).T

    def predict(self, new: Any = None, type: str = "response", *, se: bool = False, **options: Any) -> Any:
        """As for `glm`. `type="terms"` gives a frame with each term's part of the linear predictor.

        The intercept and any offset make up the rest. With `se`, its columns are grouped under "fit" and "se".
        """
        check_choice("type", type, ("response", "link", "class", "terms"))
        if type != "terms":
            return super().predict(new, type, se=se, **options)
        import pandas as pd

        if set(options) - {"offset"}:
            raise OptionError(f"type='terms' takes se and offset, not {', '.join(set(options) - {'offset'})}.")
        rows, design = self._rows, self._rows.design
        spans = {
            term.label: slice(term.start, term.stop)
            for term in design.terms
            if term.start < self._smoothing.n_parametric
        }
        spans |= {smooth.label: smooth.columns for smooth in self._smoothing.smooths}
        if new is None:
            chunk = rows.source.take(rows.collect(lambda block: block.positions))
            table = chunk.table.select(design.predictor_columns, rows=chunk.position(np.arange(chunk.n_rows)))
        else:
            table = open_new(design, new, self._learning.unnamed_columns, options.get("offset"))
        with np.errstate(all="ignore"):
            values = map_new_rows(design, None, table, lambda block: self._term_values(block, list(spans.values()), se))
        return pd.DataFrame(
            values, table.index, pd.MultiIndex.from_product([["fit", "se"], spans]) if se else list(spans)
        )

    def summary(self) -> Printout:
        """mgcv's printout."""
        family, glance = self._rows.family, self._glance
        method = self._smoothing.criterion.method
        if method == "GCV.Cp":
            value = prediction_score(family, self._smoothing.criterion, glance)
            score = f"{'GCV' if family.estimates_dispersion else 'UBRE'} = {value:.5g}"
        elif math.isfinite(glance.get("score", math.nan)):
            score = f"-{method} = {glance['score']:6.5g}"
        else:
            score = f"Method: {method}"
        heading = family.name, family.link.name, self.formula
        return gam_printout(
            heading, self._coefficients(None), self._labels, self._smooth_table, glance, score, self.notes
        )

    def _tables(self) -> dict[str, "pd.DataFrame"]:
        return super()._tables() | {"Smooths": self.smooths}

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        smooths = {"Smooths and partial residuals": partial(self.plot, residuals=True)} if self._labels else {}
        return {**smooths, "Residuals": self.plot_diagnostics}

    def plot(self, *, residuals: bool = False, level: float = 0.95) -> "Figure":
        """Each smooth with its band and a rug, and optionally its partial residuals; contours for two predictors."""
        from moindre.models.additive.pictures import smooth_plots

        return self._drawn(smooth_plots, residuals, level) if self._labels else self.plot_diagnostics()

    def plot_diagnostics(self) -> "Figure":
        """The four diagnostic panels of a `glm`."""
        return super().plot()


def _estimability_probe(rows: Rows, n_parametric: int, kept: Array) -> Array | None:
    """As for a linear model, where parametric columns are aliased. A penalty determines the others."""
    if kept.all():
        return None
    parametric = rows.narrowed([term for term in rows.design.terms if term.start < n_parametric])
    probe = estimability_probe(parametric, LinearProblem(parametric).fit_columns(None).solution)
    return None if probe is None else np.pad(probe, (0, len(kept) - n_parametric))


def _range_without_offset(rows: Rows) -> Extent | None:
    """None for probabilities, which no prediction can take far."""
    link = rows.family.link
    if link.tails is not None:
        return None
    if not rows.design.offsets:
        return rows.census.y

    def of_block(block: Block) -> Extent:
        values = link.mean(link.of_mean(block.y) - block.offset)
        return response_range(values, block.row_weights * ~np.isnan(values))

    return rows.reduce(of_block)
