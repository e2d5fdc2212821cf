"""The result of `ppr`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import check_choice, check_count, warn_of_doubts
from moindre.core.summaries import Extent
from moindre.design.prediction import map_new_rows, open_new
from moindre.design.standardisation import Standardisation
from moindre.models.extrapolation import extrapolation_notes
from moindre.models.fit import Fit, class_labels
from moindre.models.pursuit.whitening import Whitened
from moindre.models.tables import by_row, untested
from moindre.report.pursuit import ppr_printout
from moindre.report.text import Printout
from moindre.solvers.pursuit import Stage

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Directions(NamedTuple):
    """Each is (the design's columns, terms), and gives projections of mean zero and deviation one."""

    standardisation: Standardisation
    standardised: Array
    in_data_units: Array


@dataclass(frozen=True, eq=False, repr=False)
class PursuitFit(Fit):
    """The result of `ppr`. With several responses, results by row have a column for each."""

    _stage: Stage
    _directions: Directions
    _table: Whitened  # its `z` holds the projections
    _fitted: Array
    _errors: dict[int, float]
    _validated: Array | None
    _labels: Any
    _response_range: Extent | None = None  # less any offset

    @property
    def nterms(self) -> int:
        """How many ridge terms were kept."""
        return len(self._stage.functions)

    @property
    def _terms(self) -> list[str]:
        return [f"term {number}" for number in range(1, self.nterms + 1)]

    @property
    def _responses(self) -> list[str]:
        response = self._learning.design.response
        return [response.label] if response.levels else response.column_names

    @property
    def _lengths(self) -> Array:
        """Signed, so that each direction's largest entry is positive."""
        slopes = self._directions.in_data_units[1:]
        largest = slopes[np.abs(slopes).argmax(axis=0), np.arange(self.nterms)]
        return largest * np.linalg.norm(slopes / largest, axis=0)  # type: ignore[no-any-return]

    @property
    def directions(self) -> "pd.DataFrame":
        """Columns by terms: vectors of length one in the data's units, the most important term first."""
        import pandas as pd

        return pd.DataFrame(
            self._directions.in_data_units[1:] / self._lengths, list(self._learning.design.names[1:]), self._terms
        )

    @property
    def importance(self) -> "pd.DataFrame":
        """Responses by terms: the deviation of each term's part of each response."""
        import pandas as pd

        sizes = np.abs(self._stage.loadings.T) * self._stage.spreads * self._table.scales[:, None]
        return pd.DataFrame(sizes, self._responses, self._terms)

    @property
    def fits(self) -> "pd.DataFrame":
        """For each number of terms that was tried, `rss` and `r_squared`, and `cv_r_squared` if it was validated."""
        import pandas as pd

        shares = pd.Series(self._errors).sort_index().rename_axis("nterms") / len(self._table.scales)
        columns = {"rss": shares * self._glance["null_deviance"], "r_squared": 1 - shares}
        if self._validated is not None:
            columns["cv_r_squared"] = pd.Series(
                1 - self._validated, pd.RangeIndex(1, len(self._validated) + 1, name="nterms")
            )
        return pd.DataFrame(columns)

    def _on_direction(self, term: int, t: Array) -> Array:
        """From a standardised projection to x @ direction."""
        return (t - self._directions.in_data_units[0, term]) / self._lengths[term]  # type: ignore[no-any-return]

    def ridge_functions(self, n_points: int = 200) -> "pd.DataFrame":
        """Each term over its training range: `term`, `projection` (x @ direction), and its part of each response."""
        import pandas as pd

        check_count("n_points", n_points, 2)
        frames = []
        for at, (function, loading) in enumerate(zip(self._stage.functions, self._stage.loadings * self._table.scales)):
            t = np.linspace(function.low, function.high, n_points)[:: int(np.sign(self._lengths[at]))]
            frame = pd.DataFrame(function(t)[:, None] * loading, columns=self._responses)
            frames.append(
                pd.concat(
                    [pd.DataFrame({"term": self._terms[at], "projection": self._on_direction(at, t)}), frame], axis=1
                )
            )
        return pd.concat(frames, ignore_index=True)

    def _by_row(self, values: Array) -> Array:
        return values[:, 0].copy() if values.shape[1] == 1 else values.copy()

    @property
    def fitted(self) -> Array:
        """A value per row used, on the response's scale."""
        return self._by_row(self._fitted)

    @property
    def residuals(self) -> Array:
        """The response less the fitted values."""
        return self._by_row(self._table.y.T - self._fitted)

    def predict(self, new: Any = None, type: str = "response", *, offset: Any = None) -> Array:
        """An entry per row of `new`, or without it per row used. It stays near the response's training range."""
        check_choice("type", type, ("response", "link", "class"))
        design, table, values = self._learning.design, self._table, self._fitted

        def of_block(block: Any) -> Array:
            """(rows, 2, responses): the prediction, and what it would be without its bounds and its offset."""
            terms = self._stage.unbounded_terms(block.times(self._directions.standardised).T)
            both = np.stack([self._stage.bounded_sum(terms), terms.T @ self._stage.loadings], axis=1)
            both = both * table.scales + table.centres
            if block.offset is not None:
                both[:, 0] += block.offset[:, None]
            return both  # type: ignore[no-any-return]

        if new is not None:
            with np.errstate(all="ignore"):
                opened = open_new(design, new, self._learning.unnamed_columns, offset)
                both = map_new_rows(design, self._directions.standardisation, opened, of_block)
            values, unbounded = both[:, 0], both[:, 1]
            label = design.response.label
            warn_of_doubts(extrapolation_notes(unbounded, self._response_range, label, is_held_back=True))
        if type == "class":
            return class_labels(np.where(np.isnan(values[:, 0]), np.nan, values[:, 0] > 0.5), design.response.levels)
        return self._by_row(values)

    def tidy(self) -> "pd.DataFrame":
        """The directions, a row per column and ridge term. They have no standard errors."""
        long = self.directions.rename_axis("term").melt(var_name="ridge", value_name="estimate", ignore_index=False)
        return untested(long.reset_index())

    def augment(self) -> "pd.DataFrame":
        """A row per row used. With several responses, the columns are grouped under `fitted` and `resid`."""
        return by_row(self.fitted, self.residuals, self._labels, self._responses)

    def summary(self) -> Printout:
        """The fit by number of terms, the directions, and their importance."""
        call = f"ppr({self._learning.design.arguments}, nterms = {self.nterms})"
        return ppr_printout(call, self.fits, self.directions, self.importance, self.notes)

    def _tables(self) -> dict[str, "pd.DataFrame"]:
        return {"Directions": self.directions, "Importance": self.importance, "Fit by number of terms": self.fits}

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Ridge functions": self.plot}

    def plot(self, response: str | None = None) -> "Figure":
        """Each ridge function over its partial residuals, for the first response unless another is named."""
        from moindre.report.ridges import ridge_plot

        check_choice("response", response or self._responses[0], self._responses)
        which = self._responses.index(response or self._responses[0])
        residuals, curves, panels = self._table.y[which] - self._fitted[:, which], self.ridge_functions(), []
        for at, (function, t) in enumerate(zip(self._stage.functions, self._table.z)):
            partial = residuals + function(t) * self._stage.loadings[at, which] * self._table.scales[which]
            own = curves[curves.iloc[:, 0] == self._terms[at]].iloc[:, [1, 2 + which]].to_numpy(float).T
            panels.append((self._on_direction(at, t)[self._table.weights > 0], partial[self._table.weights > 0], own))
        return ridge_plot(panels, self._responses[which])
