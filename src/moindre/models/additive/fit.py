"""The result of `gam`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import Doubt, FitError, OptionError, check_choice
from moindre.design.learning import Learning
from moindre.design.prediction import map_new_rows, open_new
from moindre.design.rows import Rows
from moindre.design.smooths.building import Smooth
from moindre.design.smooths.covariates import points_of, sample_of
from moindre.models.additive.coordinates import sp_units
from moindre.models.additive.significance import Posterior, Test, k_index, random_effect_test, smooth_test
from moindre.models.additive.statistics import Degrees, Smoothing, aic_degrees, degrees_of, describe, separation_notes
from moindre.models.influence import FittedRows
from moindre.models.parametric import ParametricFit
from moindre.report.additive import gam_printout
from moindre.report.linear import Coefficients
from moindre.report.text import Printout
from moindre.solvers.additive import unsolvable
from moindre.solvers.least_squares import Solution
from moindre.solvers.smoothness import inverse_root

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveFit(ParametricFit):
    """Standard errors and intervals are Bayesian, as in mgcv. `coef` also holds the smooths' basis coefficients."""

    converged: bool
    _smoothing: Smoothing
    _covariance: Array  # of the coordinates, where the scale is one
    _degrees: Degrees
    _is_separated: bool

    @classmethod
    def _of(cls, learning: Learning, rows: Rows, passes: Rows, smoothing: Smoothing, notes: list[str]) -> Self:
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
        separation = separation_notes(passes, smoothing, coef, glance["deviance_explained"])
        if not optimum.converged and not separation:
            more.append(
                Doubt(
                    "The fit did not converge; these are its best values. Try another method or link, or a smaller k."
                )
            )
        kept = basis.any(axis=1) | (np.arange(len(basis)) >= smoothing.n_parametric)
        fitted = FittedRows(
            rows, coef, Solution(coef, kept, basis @ found[0], optimum.coef, optimum.model.gram), glance["edf"]
        )
        return cls(
            *((*notes, *more, *separation), learning, glance, fitted, sigma, None),
            *(optimum.converged and not separation, smoothing, covariance, degrees, bool(separation)),
        )

    def _tests(self, errors: Array) -> tuple[Array, Array]:
        return super()._tests(errors * np.nan if self._is_separated else errors)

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
        residuals, positions = sample_of(fit.resid()), sample_of(fit._rows.positions())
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
        nobs = glance["nobs"]
        charged = self._smoothing.criterion.gamma * glance["edf"]
        score = f"Method: {method}"
        if method == "GCV.Cp" and family.estimates_dispersion:
            score = f"GCV = {nobs * glance['deviance'] / (nobs - charged) ** 2:.5g}"
        elif method == "GCV.Cp":
            score = f"UBRE = {(glance['deviance'] + 2 * charged) / nobs - 1:.5g}"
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
