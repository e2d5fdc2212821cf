"""The result of `glmnet`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_choice, counted, warn_of_doubts
from moindre.core.progress import Progress
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.notes import convergence_notes
from moindre.models.elastic_net.options import Options, PerColumn, checked_lambdas
from moindre.models.elastic_net.problem import Problem
from moindre.models.fit import Fit, class_labels
from moindre.models.tables import by_row, untested
from moindre.report.penalised import coefficient_lines, path_lines
from moindre.report.text import Printout, printable, with_notes
from moindre.solvers.penalised.path import Path

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def path_glance(data: NetData, path: Path, at: int) -> dict[str, float]:
    null, explained = path.null_deviance * data.rows.census.total_weight, float(path.dev_ratio[at])
    return {
        "lambda": float(path.lambdas[at]),
        "df": int(path.coefs[1:, at].any(axis=1).sum()),
        **({"r_squared": explained} if data.family == "gaussian" else {}),
        "deviance": null * (1 - explained),
        "null_deviance": null,
        "deviance_explained": explained,
        "nobs": data.rows.census.nobs,
    }


@dataclass(frozen=True, eq=False, repr=False)
class PathFit(Fit):
    """The result of `glmnet`. Where a method takes `s`, that is one lambda or several.

    Without `s`, predictions have a column per lambda, and `glance` and `augment` describe the smallest lambda.
    """

    _data: NetData
    _options: Options
    _columns: PerColumn
    _path: Path

    @property
    def lambdas(self) -> Array:
        """From the largest down."""
        return self._path.lambdas.copy()

    @property
    def df(self) -> Array:
        """How many predictors have a coefficient other than zero, in any class."""
        counts: Array = self._path.coefs[1:].any(axis=2).sum(axis=0)
        return counts

    @property
    def dev_ratio(self) -> Array:
        """The share of the null deviance that is explained."""
        return self._path.dev_ratio.copy()

    @property
    def converged(self) -> Array:
        """An entry per lambda."""
        return self._path.converged.copy()

    @property
    def classes(self) -> list[Any]:
        return list(self._data.classes)

    def _default(self) -> Any:
        return self._path.lambdas if len(self._path.lambdas) > 1 else self._path.lambdas[0]

    def _resolve(self, s: Any) -> tuple[Array, bool]:
        """The lambdas that `s` stands for, and whether it is a single one."""
        s = self._default() if s is None else s
        return checked_lambdas("s", s), np.ndim(s) == 0

    def _interpolated(self, path: Path, lambdas: Array) -> Array:
        """Shape (columns, lambdas, outputs). Linear in lambda, as in glmnet."""
        coefs = np.zeros((len(self._data.names), len(lambdas), path.coefs.shape[2]))
        place = np.interp(-lambdas, -path.lambdas, np.arange(len(path.lambdas)))
        # A lambda of the path that rounding has moved must not bring in a trace of its neighbour's variables.
        place = np.where(np.abs(place - np.rint(place)) < 1e-6, np.rint(place), place)
        left, right, share = place.astype(np.intp), np.ceil(place).astype(np.intp), (place % 1)[:, None]
        coefs[path.columns] = path.coefs[:, left] * (1 - share) + path.coefs[:, right] * share
        return coefs

    def _is_beyond(self, lambdas: Array) -> Array:
        """Above a first lambda that keeps no variable, nothing changes."""
        first, last = self._path.lambdas[[0, -1]]
        beyond: Array = (lambdas < last * (1 - 1e-6)) | (lambdas > first * (1 + 1e-6)) & self._path.coefs[1:, 0].any()
        return beyond

    def _coefs(self, lambdas: Array, exact: bool = False) -> Array:
        coefs = self._interpolated(self._path, lambdas)
        if len(wanted := np.flatnonzero(self._is_beyond(lambdas) | exact)):
            wanted = wanted[np.argsort(-lambdas[wanted])]
            with np.errstate(all="ignore"), Progress("glmnet", 1) as progress:
                problem = Problem(self._data, self._options, self._columns, verify=True)
                solved = problem.in_data_units(problem.path(0, lambdas[wanted], progress))
            warn_of_doubts(convergence_notes(solved.lambdas, solved.converged))
            coefs[:, wanted] = 0.0
            coefs[np.ix_(solved.columns, wanted)] = solved.coefs
        return coefs

    def _frame(self, lambdas: Array, coefs: Array) -> "pd.DataFrame":
        import pandas as pd

        index = pd.Index(self._data.names, name="term")
        if coefs.shape[2] > 1:
            index = pd.MultiIndex.from_product([self.classes, index], names=["class", "term"])
        return pd.DataFrame(coefs.transpose(2, 0, 1).reshape(len(index), -1), index, pd.Index(lambdas, name="lambda"))

    @property
    def coef(self) -> "pd.DataFrame":
        """Terms by lambdas, in the data's units. A multinomial fit has a row per class and term."""
        return self._frame(self.lambdas, self._coefs(self._path.lambdas))

    def coef_at(self, s: Any = None, *, exact: bool = False) -> Any:
        """A Series for one lambda, or terms by classes for a multinomial fit; for several lambdas, as `coef`.

        With `exact`, and always beyond the ends of the path, it solves at `s` instead of interpolating.
        """
        import pandas as pd

        lambdas, is_single = self._resolve(s)
        coefs = self._coefs(lambdas, exact)
        if not is_single:
            return self._frame(lambdas, coefs)
        if coefs.shape[2] > 1:
            return pd.DataFrame(coefs[:, 0], list(self._data.names), self.classes)
        return pd.Series(coefs[:, 0, 0], list(self._data.names), name="estimate")

    def predict(
        self, new: Any = None, type: str = "response", *, s: Any = None, exact: bool = False, offset: Any = None
    ) -> Array:
        """An entry per row of `new`, or per row used. Further axes hold the classes, then the lambdas, if several."""
        check_choice("type", type, ("response", "link", "class"))
        lambdas, is_single = self._resolve(s)
        coefs = self._coefs(lambdas, exact)
        with np.errstate(all="ignore"):
            return self._on_scale(self._data.eta(coefs, new, offset), type, is_single)

    def _on_scale(self, eta: Array, type: str, is_single: bool) -> Array:
        """`eta` is (rows, lambdas, outputs)."""
        data = self._data
        if type == "class":
            if data.family == "multinomial":
                codes = eta.argmax(axis=2)
            else:
                codes = eta[..., 0] > (0.5 if data.family == "gaussian" else 0.0)
            result = class_labels(np.where(np.isnan(eta[..., 0]), np.nan, codes), data.classes)
        else:
            result = (eta if type == "link" else data.loss.mean(eta)).transpose(0, 2, 1)
            result = result if eta.shape[2] > 1 else result[:, 0]
        return result[..., 0] if is_single else result

    @property
    def fitted(self) -> Array:
        """The predictions for the rows used."""
        return self.predict()

    @property
    def residuals(self) -> Array:
        """The response, or each class's indicator, less the fitted values."""
        return self._residuals(self.fitted)

    def _residuals(self, fitted: Array) -> Array:
        y = self._data.rows.collect(lambda block: block.y)
        observed = self._data.loss.observed(y) if self._data.family == "multinomial" else y
        residuals: Array = (observed.T - fitted.T).T
        return residuals

    def augment(self, s: Any = None) -> "pd.DataFrame":
        """A row per row used, at one lambda. For a multinomial fit, the figures are those of the row's own class."""

        lambdas, is_single = self._resolve(self._glance["lambda"] if s is None else s)
        if not is_single:
            raise OptionError("augment takes one lambda.")
        fitted = self.predict(s=lambdas[0])
        resid = self._residuals(fitted)
        if fitted.ndim > 1:
            resid = resid.max(axis=1)
            fitted = 1 - resid
        return by_row(fitted, resid, self._data.rows.labels(), self._responses)

    def tidy(self, s: Any = None) -> "pd.DataFrame":
        """A row per lambda and term; along a path, zeros are left out. A penalised estimate has no error or test."""
        lambdas, is_single = self._resolve(s)
        long = self._frame(lambdas, self._coefs(lambdas)).melt(value_name="estimate", ignore_index=False).reset_index()
        long = untested(long.astype({"lambda": float}))
        return long if is_single else long[long.estimate != 0].reset_index(drop=True)

    def _call(self, function: str) -> list[str]:
        options = f'family = "{self._options.family}", alpha = {self._options.alpha:g}'
        return ["Call:", printable(f"{function}({self._arguments}, {options})"), ""]

    def _kept_lines(self, at: int) -> list[str]:
        path, names = self._path, self._data.names
        kept = np.flatnonzero(path.coefs[:, at].any(axis=1) | (path.columns == 0) & self._data.intercept)
        headers = self._data.rows.design.response.suffixes if path.coefs.shape[2] > 1 else ("Estimate",)
        title = f"At lambda = {path.lambdas[at]:.4g}, {self.df[at]:,} of {counted(len(names) - 1, 'variable')} kept:"
        return [
            title,
            *coefficient_lines([names[column] for column in path.columns[kept]], headers, path.coefs[kept, at]),
        ]

    def summary(self) -> Printout:
        """R's table of the path, and for a single lambda the coefficients."""
        lines = [*self._call("glmnet"), *path_lines(self.df, self._path.dev_ratio, self._path.lambdas)]
        return with_notes([*lines, "", *self._kept_lines(0)] if len(self._path.lambdas) == 1 else lines, self.notes)

    def _tables(self) -> dict[str, "pd.DataFrame"]:
        kept = self.tidy(at := self._glance["lambda"]).query("estimate != 0").drop(columns="lambda")
        return {f"Coefficients kept at lambda = {at:.4g}": kept.set_index("term")}

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Coefficient paths": self.plot_path} if len(self._path.lambdas) > 1 else {}

    def plot(self) -> "Figure":
        """Each coefficient against log lambda."""
        return self.plot_path()

    def plot_path(self) -> "Figure":
        """Each coefficient, in the data's units, against log lambda."""
        from moindre.report.paths import path_plot

        path = self._path
        names = [self._data.names[column] for column in path.columns[1:]]
        titles = self._data.rows.design.response.suffixes if path.coefs.shape[2] > 1 else ("",)
        return path_plot(path.lambdas, path.coefs[1:], names, titles)
