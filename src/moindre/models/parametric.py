"""What `lm` and `glm` fits share: coefficients, their uncertainty, and predictions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, overload

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import DataError, Doubt, OptionError, check_between, check_choice, counted, warn_of_doubts
from moindre.core.families import GAUSSIAN
from moindre.data.columns import numbers
from moindre.data.source import Source
from moindre.data.table import Table
from moindre.design.design import ModelTerm
from moindre.design.learning import WEIGHTS, Learning, attach_numbers
from moindre.design.prediction import map_new_rows, open_new, predict_in_place
from moindre.design.rows import Rows
from moindre.models.collinearity import variance_inflation
from moindre.models.fit import Fit, class_labels
from moindre.models.influence import ROBUST_TYPES, FittedRows
from moindre.models.tables import TIDY_COLUMNS
from moindre.report.linear import Coefficients

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The cross-products of this many columns take 800 MB.
MAX_COLUMNS = 10_000
_MOST_DRAWN_ROWS = 100_000
NO_RESIDUAL_DF = Doubt("There are no residual degrees of freedom, so the fit is exact and nothing can be tested.")
PERFECT_FIT = "The fit is essentially perfect, so its standard errors and tests reflect only rounding."


class Submodel(NamedTuple):
    deviance: float
    rank: int


@dataclass(frozen=True, eq=False, repr=False)
class ParametricFit(Fit):
    _fitted: FittedRows
    _sigma: float  # the square root of the dispersion
    _probe: Array | None

    def _submodel(self, terms: Sequence[ModelTerm]) -> Submodel:
        """The fit of the intercept and these terms alone, coded as they are here."""
        raise NotImplementedError

    def _refit(self, learning: Learning, notes: Sequence[str] = ()) -> Self:
        raise NotImplementedError

    @property
    def family(self) -> str:
        """Its name."""
        return self._rows.family.name

    @property
    def link(self) -> str:
        """Its name."""
        return self._rows.family.link.name

    @property
    def classes(self) -> list[Any]:
        return super().classes or [0, 1] * (self._rows.family.base_name == "binomial")

    @property
    def _rows(self) -> Rows:
        return self._fitted.rows

    @property
    def _test_df(self) -> float:
        return self._glance["df_residual"] if self._rows.family.estimates_dispersion else math.inf

    @property
    def _n_dropped(self) -> int:
        return self._learning.n_rows - self._rows.census.n_complete

    @cached_property
    def _estimates(self) -> Array:
        estimates = self._rows.standardisation.in_data_units(self._fitted.coef)
        estimates[~self._fitted.solution.kept] = np.nan
        return estimates

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients under R's names; NaN where a column is aliased."""
        import pandas as pd

        return pd.Series(self._estimates, index=list(self._rows.design.names), name="estimate", copy=True)

    @property
    def fitted(self) -> Array:
        """A value per row used, on the response's scale."""
        return self._fitted.fitted()

    @property
    def residuals(self) -> Array:
        """The response less the fitted values."""
        return self._fitted.residuals("response")

    def resid(self, type: str = "deviance") -> Array:
        """Residuals of the type "deviance", "pearson", "working" or "response"."""
        return self._fitted.residuals(type)

    def _root(self, vcov: str | None) -> Array:
        """R, before the scaling of columns, for which the covariance is sigma^2 R R'. Rows with no estimate are NaN."""
        if vcov is not None:
            check_choice("The covariance type", vcov, ROBUST_TYPES)
        fitted = self._fitted
        is_robust = vcov is not None and self._sigma > 0 and self._glance["df_residual"] > 0
        root = fitted.robust_root(vcov or "", self._sigma) if is_robust else fitted.solution.root
        root = self._rows.standardisation.unshifted(root)
        root[~self._has_error] = np.nan
        return root

    @property
    def _has_error(self) -> Array:
        return self._fitted.solution.kept

    def _errors(self, vcov: str | None) -> Array:
        root = self._root(vcov)
        return self._rows.standardisation.unscaled(self._sigma * np.sqrt((root * root).sum(axis=1)))

    def _tests(self, errors: Array) -> tuple[Array, Array]:
        statistics, df = self._estimates / errors, self._test_df
        tail = special.ndtr(-np.abs(statistics)) if df == math.inf else special.stdtr(df, -np.abs(statistics))
        return statistics, tail + tail

    def _coefficients(self, vcov: str | None) -> Coefficients:
        with np.errstate(all="ignore"):
            errors = self._errors(vcov)
            statistics, p_values = self._tests(errors)
        names = self._rows.design.names
        return Coefficients(
            names,
            self._estimates.tolist(),
            errors.tolist(),
            statistics.tolist(),
            p_values.tolist(),
            "z" if self._test_df == math.inf else "t",
            len(names) - self._fitted.solution.rank,
            vcov,
        )

    def tidy(self, vcov: str | None = None) -> "pd.DataFrame":
        """A row per coefficient. For lm and glm, a `vcov` of "HC0" to "HC3" allows unequal variances."""
        import pandas as pd

        return pd.DataFrame(dict(zip(TIDY_COLUMNS, self._coefficients(vcov))))

    def vcov(self, type: str | None = None) -> "pd.DataFrame":
        """The covariance of the coefficients: the usual one, or for lm and glm the sandwich "HC0" to "HC3"."""
        import pandas as pd

        names = list(self._rows.design.names)
        with np.errstate(all="ignore"):
            root = self._rows.standardisation.unscaled(self._sigma * self._root(type))
            return pd.DataFrame(root @ root.T, index=names, columns=names)

    def _quantile(self, level: float, df: float | None = None) -> float:
        check_between("level", level, 0, 1)
        df, p = df or self._test_df, (1 + level) / 2
        return float(special.ndtri(p) if df == math.inf else special.stdtrit(df, p))

    def _interval_frame(self, limits: Array) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(limits, index=list(self._rows.design.names), columns=["lwr", "upr"])

    def confint(self, level: float = 0.95, *, vcov: str | None = None) -> "pd.DataFrame":
        """Confidence intervals for the coefficients, in the columns `lwr` and `upr`."""
        # R's Wald intervals for a glm use the normal quantile, even where its tests use t.
        is_linear = "sigma" in self._glance
        margins = self._quantile(level, None if is_linear else math.inf) * self._errors(vcov)
        return self._interval_frame(self._estimates[:, None] + margins[:, None] * [-1, 1])

    def vif(self) -> "pd.Series[float]":
        """Each term's variance inflation factor; the generalised one for a term of several columns."""
        import pandas as pd

        design = self._rows.design
        factors = variance_inflation(design, self._fitted.solution)
        return pd.Series(factors, index=[term.label for term in design.terms], name="vif", dtype=float)

    def augment(self) -> "pd.DataFrame":
        """A row per row used, on the data's index."""
        import pandas as pd

        each = self._fitted.influence(self._sigma)
        columns = {name: getattr(each, name) for name in ("fitted", "resid", "hat", "cooksd")}
        return pd.DataFrame(columns | {"std_resid": each.std_deviance}, index=self._rows.labels())

    @overload
    def predict(
        self, new: Any = ..., type: str = ..., *, se: Literal[False] = ..., interval: None = ..., offset: Any = ...
    ) -> Array: ...
    @overload
    def predict(
        self,
        new: Any = ...,
        type: str = ...,
        *,
        se: bool = ...,
        interval: str | None = ...,
        level: float = ...,
        offset: Any = ...,
        weights: Any = ...,
    ) -> "pd.DataFrame": ...
    def predict(
        self,
        new: Any = None,
        type: str = "response",
        *,
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        weights: Any = None,
    ) -> "Array | pd.DataFrame":
        """An entry per row of `new`, or without it per row used; NaN where a predictor is missing.

        `type` is "response", "link" or "class". With `se`, or an `interval` of "confidence" or "prediction", the
        result is a frame. `offset` is for a model fitted with an array as its offset, and `weights` are the new rows'
        in a prediction interval.
        """
        check_choice("type", type, ("response", "link", "class"))
        needs_spread = se or interval is not None
        if needs_spread and type == "class":
            raise OptionError("A class has no standard error or interval. Use type='response'.")
        table = (
            None
            if new is None
            else open_new(self._rows.design, new, self._learning.unnamed_columns, offset, weights is None)
        )
        with np.errstate(all="ignore"):
            eta, spread, notes = self._linear_predictor(table, needs_spread)
            if table is not None:
                notes += self._range_notes(table, eta)
            if not needs_spread:
                result: Array | pd.DataFrame = self._on_scale(eta, type)
            else:
                noise = self._noise(interval, table, weights, notes)
                columns = self._uncertainty(eta, spread, type, se, None if interval is None else noise, level)
                result = _frame(columns, self._rows.labels() if table is None else table.index)
        warn_of_doubts(notes)
        return result

    def _linear_predictor(self, table: Table | None, with_spread: bool) -> tuple[Array, Array, list[str]]:
        """Its values, their standard errors in units of sigma if asked for, and notes."""
        rows, probe = self._rows, self._probe
        if table is not None and probe is None and not with_spread:
            eta = predict_in_place(rows.design, rows.standardisation, table, self._fitted.coef)
            if eta is not None:
                return eta, eta, []

        def of_block(block: Block) -> Array:
            columns = [block.linear_predictor(self._fitted.coef)]
            if with_spread:
                columns.append(np.sqrt(block.squared_norms(self._fitted.solution.root)))
            if probe is not None:
                columns.append(block.times(probe))
            return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)

        found = (
            rows.collect(of_block)
            if table is None
            else map_new_rows(rows.design, rows.standardisation, table, of_block)
        )
        notes: list[str] = []
        if probe is not None and (count := int((np.abs(found[:, -1]) > 1).sum())):
            cause = "they break a relation that made some column aliased, whose effect is taken as zero"
            notes.append(Doubt(f"The data do not determine the predictions for {counted(count, 'row')}: {cause}."))
        return found[:, 0], found[:, int(with_spread)], notes

    def _range_notes(self, table: Table, eta: Array) -> list[str]:
        """A flexible model doubts predictions far outside the training responses. A straight one is meant to go on."""
        return []

    def _on_scale(self, eta: Array, type: str) -> Array:
        if type == "link":
            return eta
        family = self._rows.family
        mu = eta if family is GAUSSIAN else family.link.mean(eta)
        if type == "response":
            return mu
        return class_labels(np.where(np.isnan(mu), np.nan, mu > 0.5), tuple(self.classes))

    def _noise(self, interval: str | None, table: Table | None, weights: Any, notes: list[str]) -> Array | float:
        """The variance, in units of sigma squared, that an interval adds for a new observation."""
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if interval != "prediction":
            return 0.0
        if self._rows.family != GAUSSIAN:
            raise OptionError("A prediction interval needs a Gaussian linear model. Use interval='confidence'.")
        if table is None:
            return 1 / self._rows.collect(lambda block: block.row_weights)
        if weights is None:
            if self._rows.design.weights is not None:
                notes.append(Doubt("The fit is weighted, but these intervals assume a weight of 1. Pass weights=."))
            return 1.0
        values = numbers(table.column(attach_numbers(table, weights, WEIGHTS)))
        if (values < 0).any():
            raise DataError(f"The weight is negative in {table.row_name(int((values < 0).argmax()))}.")
        return 1 / values

    def _uncertainty(
        self, eta: Array, spread: Array, type: str, se: bool, noise: Array | float | None, level: float
    ) -> dict[str, Array]:
        link = GAUSSIAN.link if type == "link" else self._rows.family.link
        fit, slope = link.mean_and_slope(eta)
        columns = {"fit": fit}
        if se:
            columns["se"] = self._sigma * spread * np.abs(slope)
        if noise is not None:
            margin = self._quantile(level) * self._sigma * np.sqrt(spread * spread + noise)
            columns["lwr"], columns["upr"] = link.mean_limits(eta, margin)
        return columns

    def _sampled(self) -> Self:
        """For pictures and checks: the same fit, with no more of a stream's rows than memory easily holds."""
        rows = self._rows
        if not rows.source.is_streamed or rows.census.n_complete <= _MOST_DRAWN_ROWS:
            return self
        sample = Source(rows.source.take(rows.spaced_positions(_MOST_DRAWN_ROWS)).table, rows.source.chunk_rows)
        return replace(
            self, _fitted=replace(self._fitted, rows=Rows(rows.design, sample, rows.family, rows.standardisation))
        )

    def _drawn(self, draw: Callable[..., "Figure"], *options: Any) -> "Figure":
        with np.errstate(all="ignore"):
            sampled = self._sampled()
        figure = draw(sampled, *options)
        if sampled is not self:
            figure.supxlabel(f"From a sample of the {self._rows.census.n_complete:,} rows", fontsize=9)
        return figure

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        along = {"The fit": self.plot_fit} if len(self._rows.design.predictor_columns) == 1 else {}
        return along | {"Residuals": self.plot}

    def plot(self) -> "Figure":
        """R's four diagnostic panels."""
        from moindre.models.pictures import diagnostic_plot

        return self._drawn(diagnostic_plot)

    def plot_fit(self, column: str | None = None, *, interval: str = "confidence", level: float = 0.95) -> "Figure":
        """The fitted curve and its band over the data, along one column. Others are held at their median or mode."""
        from moindre.models.pictures import fit_plot

        return self._drawn(fit_plot, column, interval, level)


def _frame(columns: dict[str, Array], index: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=index)
