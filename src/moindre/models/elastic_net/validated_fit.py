"""The result of `cv_glmnet`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_choice
from moindre.models.elastic_net.measures import TITLES
from moindre.models.elastic_net.path_fit import PathFit
from moindre.models.elastic_net.validation import Validation
from moindre.report.penalised import choice_lines
from moindre.report.text import Printout, with_notes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidatedFit(PathFit):
    """The result of `cv_glmnet`. `s` may also be "lambda_min" or, the default, "lambda_1se"."""

    _validation: Validation

    @property
    def cvm(self) -> Array:
        """The mean of the measure over the held-out rows, at each lambda."""
        return self._validation.cvm.copy()

    @property
    def cvsd(self) -> Array:
        """The standard error of `cvm`."""
        return self._validation.cvsd.copy()

    @property
    def lambda_min(self) -> float:
        """The lambda with the best `cvm`."""
        return self._glance["lambda_min"]

    @property
    def lambda_1se(self) -> float:
        """The largest lambda within one standard error of the best."""
        return self._glance["lambda_1se"]

    @property
    def foldid(self) -> Array:
        """The fold of each row used."""
        return self._validation.folds[self._data.positions]

    def _default(self) -> float:
        return self.lambda_1se

    def _resolve(self, s: Any) -> tuple[Array, bool]:
        if isinstance(s, str):
            check_choice("s", name := s.replace(".", "_"), ("lambda_min", "lambda_1se"))
            s = self._glance[name]
        return super()._resolve(s)

    def out_of_fold(self, s: Any = None, type: str = "response") -> Array:
        """Each row's prediction by the fit that left its fold out, shaped as by `predict`."""
        check_choice("type", type, ("response", "link", "class"))
        (lambdas, is_single), found = self._resolve(s), self._validation
        if self._is_beyond(lambdas).any():
            raise OptionError(
                f"The folds were solved at lambdas from {self.lambdas[-1]:.4g} to {self.lambdas[0]:.4g} only."
            )
        folds = self.foldid
        eta = np.empty((len(folds), len(lambdas), self._data.loss.n_outputs))
        with np.errstate(all="ignore"):
            for fold, path in enumerate(found.paths, start=1):
                eta[folds == fold] = self._data.eta(self._interpolated(path, lambdas))[folds == fold]
            return self._on_scale(eta, type, is_single)

    def _title(self) -> str:
        measure, family = self._validation.measure, self._options.family
        return f"{family.title()} Deviance" if measure == "deviance" else TITLES[measure]

    def summary(self) -> Printout:
        """R's table of the two chosen lambdas, the fit in and out of sample, and the variables kept."""
        found, path = self._validation, self._path
        figures = (path.lambdas, found.cvm, found.cvsd, self.df, path.dev_ratio, found.explained)
        chosen = [found.at_min, found.at_1se]
        lines = [
            *self._call("cv_glmnet"),
            f"Measure: {self._title()}, over {found.n_folds} folds",
            "",
            *choice_lines(chosen, [each[chosen] for each in figures], self._options.family == "gaussian"),
            "",
            *self._kept_lines(found.at_1se),
        ]
        return with_notes(lines, self.notes)

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Cross-validation": self.plot, **super()._plots()}

    def plot(self) -> "Figure":
        """The cross-validation curve with its error bars. `plot_path` draws the coefficients."""
        from moindre.report.paths import validation_plot

        found = self._validation
        return validation_plot(
            self.lambdas, found.cvm, found.cvsd, self.df, (found.at_min, found.at_1se), self._title()
        )
