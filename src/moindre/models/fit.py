"""What the fit of every model offers."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_flag, listing
from moindre.data.columns import Level
from moindre.design.learning import Learning
from moindre.models.origin import Origin
from moindre.report.text import Printout

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from moindre.report.page import Page

_TITLES = {
    "lm": "Linear model",
    "glm": "Generalised linear model",
    "glmnet": "Penalised regression",
    "cv_glmnet": "Cross-validated penalised regression",
    "gam": "Additive model",
    "ppr": "Projection pursuit regression",
    "neuralnet": "Neural network",
    "gradient_descent": "One neuron, by gradient descent",
    "perceptron": "Perceptron",
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An immutable result. Tables are built when asked for, so changing one never changes the fit.

    `notes` are what the user should know, such as rows dropped. Those that put the result in doubt are also warnings.
    """

    notes: tuple[str, ...]
    _learning: Learning
    _glance: Mapping[str, float]
    _origin: Origin = field(default=Origin("", "", ()), kw_only=True)

    @property
    def formula(self) -> str:
        """As R would print it."""
        return self._learning.design.formula

    @property
    def classes(self) -> list[Any]:
        """The response's labels, if it has any. Of two, the second is the success."""
        return list(self._learning.design.response.levels)

    @property
    def _responses(self) -> list[str]:
        return [self._learning.design.response.label]

    @property
    def _arguments(self) -> str:
        """As a printed call shows them."""
        return self._learning.design.arguments if self._learning.unnamed_columns is None else "x, y"

    def summary(self) -> Printout:
        raise NotImplementedError

    def tidy(self) -> "pd.DataFrame":
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str], *, keep_values: bool = False) -> None:
        """Writes a model file for `load`. It holds no code, and none of the rows.

        A model that cannot do without its predictors' values is refused, unless `keep_values` allows them.
        """
        from moindre.models.storage.files import save

        check_flag("keep_values", keep_values)
        if not keep_values:
            self._check_savable()
        save(self, path)

    def _check_savable(self) -> None:
        """Raises if the model holds values of the training rows."""

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page."""
        from moindre.report.page import write_page

        write_page(self._page(), path)

    def _tables(self) -> dict[str, "pd.DataFrame"]:
        return {"Coefficients": self.tidy().set_index("term")}

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        raise NotImplementedError

    def _page(self) -> "Page":
        from moindre.report.page import Page

        design, glance, total = self._learning.design, self.glance(), self._learning.n_rows
        facts = {"Rows used": f"{glance.nobs:,.0f} of {total:,}", "Rows dropped": f"{total - glance.nobs:,.0f}"}
        facts |= {
            "Response": design.response.label,
            "Predictors": listing(design.predictor_columns, 40) or "none by name",
        }
        return Page(
            _TITLES[self._origin.function],
            self.formula,
            self.notes,
            facts,
            self._tables() | {"Figures": glance.dropna().to_frame("value")},
            self._plots(),
            self.summary().body,
            f"fit = {self._origin.code(self.formula)}",
        )

    def glance(self) -> "pd.Series[float]":
        """The figures that describe the fit as a whole."""
        import pandas as pd

        return pd.Series(self._glance, dtype=float)

    def __repr__(self) -> str:
        return str.__str__(self.summary())


def class_labels(codes: Array, levels: tuple[Level, ...]) -> Array:
    """The original labels for positions among `levels`. NaN gives NaN among numbers, and otherwise None."""
    if not levels:
        raise OptionError("type='class' needs a response of classes.")
    absent = np.isnan(codes)
    positions = np.where(absent, len(levels), codes).astype(np.intp)
    is_text, is_number = isinstance(levels[0], str), type(levels[0]) in (int, float)
    if not absent.any():
        return np.array(levels, dtype=object if is_text else None)[positions]
    return np.array([*levels, np.nan] if is_number else [*levels, None], dtype=None if is_number else object)[positions]
