"""What the fits of networks and perceptrons share: predictions, their quality, and pictures."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, FitError, check_choice, warn_of_doubts
from moindre.data.columns import label
from moindre.data.image_folders import is_image_path
from moindre.data.images import ImageRecipe
from moindre.design.design import INTERCEPT
from moindre.models.extrapolation import extrapolation_notes
from moindre.models.fit import Fit, class_labels
from moindre.models.neural.cases import Cases, Coding
from moindre.models.neural.plan import Units
from moindre.models.neural.quality import deviances
from moindre.models.tables import by_row, untested
from moindre.report.neural import Grid
from moindre.solvers.neural.examples import map_batches
from moindre.solvers.neural.network import Network

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class NeuronFit(Fit):
    """The figures of `glance` take a pass over the rows, so they are found when first asked for."""

    converged: bool
    _coding: Coding
    _cases: Cases
    _network: Network
    _params: Array
    _units: Units
    _classifies: bool
    _images: ImageRecipe | None

    @property
    def classes(self) -> list[Any]:
        return list(self._coding.classes) if self._classifies else []

    @property
    def _outputs(self) -> list[str]:
        response = self._learning.design.response
        return [response.label] if self._network.sizes[-1] == 1 else response.column_names

    @property
    def _responses(self) -> list[str]:
        return super()._responses if self._network.output == "softmax" else self._outputs

    @cached_property
    def _layers(self) -> list[Array]:
        """Each is (units, 1 + inputs), in the data's units."""
        layers, ((shift, factor), centres, scales) = self._network.layers(self._params.copy()), self._units
        layers[0] *= factor
        layers[0][:, 0] -= layers[0] @ shift
        layers[-1] *= scales[:, None]
        layers[-1][:, 0] += centres
        return layers

    def for_images(self, features: str = "pixels", size: Any = None, white: float | None = None) -> Self:
        """The same fit, told how `read_images` made its inputs. It then predicts from a picture or a folder."""
        recipe = ImageRecipe.of(features, size, white)
        if recipe.size is None or recipe.width != self._network.sizes[0]:
            raise DataError(f"Give the size and features that make the model's {self._network.sizes[0]:,} inputs.")
        return replace(self, _images=recipe)

    def _scores(self, x: Array) -> Array:
        """Shape (rows, outputs), in the network's units."""

        def of_batch(batch: Array, _: Array) -> list[Array]:
            scores = self._network.scores(self._params, batch)
            scores[np.isnan(batch.sum(axis=1))] = np.nan
            return [scores]

        if not len(x):
            return np.empty((0, self._network.sizes[-1]))
        return np.concatenate(
            map_batches(x, np.arange(len(x)), self._units.scaling, of_batch, sum(self._network.sizes[1:]))
        )

    def _means(self, scores: Array) -> Array:
        return self._network.outputs(scores) * self._units.scales + self._units.centres  # type: ignore[no-any-return]

    def _codes(self, means: Array) -> Array:
        """Shape (rows, responses): positions among the classes."""
        is_softmax = self._network.output == "softmax"
        return np.where(np.isnan(means[:, :1]), np.nan, means.argmax(axis=1)[:, None] if is_softmax else means > 0.5)

    def predict(self, new: Any = None, type: str = "response") -> Array:
        """An entry per row of `new`, or without it per row used. For two classes, the chance of the second.

        `type` is "response", "link" for the output layer's input, or "class".
        """
        check_choice("type", type, ("response", "link", "class"))
        if isinstance(new, str | os.PathLike) and is_image_path(new):
            if self._images is None:
                raise DataError(
                    "To predict from pictures, first say how they are read: fit.for_images(features, size)."
                )
            new = self._images.read(new)[0]
        with np.errstate(all="ignore"):
            scores = self._scores(self._cases.checked_x() if new is None else self._coding.inputs(new))
            values = scores * self._units.scales + self._units.centres if type == "link" else self._means(scores)
        if new is not None and self._network.has_hidden and self._network.output == "identity":
            response = self._learning.design.response
            warn_of_doubts(extrapolation_notes(values, self._coding.response_range, response.label))
        if type == "class":
            values = class_labels(self._codes(values), self._coding.classes)
        return values[:, 0] if values.shape[1] == 1 else values

    @property
    def fitted(self) -> Array:
        """A value per row used, on the response's scale."""
        return self.predict()

    @property
    def residuals(self) -> Array:
        """The response, or each class's indicator, less the fitted values."""
        return self._residuals(self.fitted)

    def _residuals(self, fitted: Array) -> Array:
        return self._observed(self._cases.y).reshape(fitted.shape) - fitted

    def _observed(self, y: Array) -> Array:
        return (y == np.arange(self._network.sizes[-1])) * 1.0 if self._network.output == "softmax" else y

    def augment(self) -> "pd.DataFrame":
        """A row per row used. With several outputs, the columns are grouped under `fitted` and `resid`."""
        fitted = self.fitted
        return by_row(fitted, self._residuals(fitted), self._cases.labels, self._outputs)

    def tidy(self) -> "pd.DataFrame":
        """A row per weight: `term` is where it comes from, and `unit` where it goes. There are no standard errors."""
        import pandas as pd

        frames, below = [], list(self._coding.names)
        for number, layer in enumerate(self._layers, start=1):
            units = (
                self._outputs if number == len(self._layers) else [f"h{number}.{at + 1}" for at in range(len(layer))]
            )
            skip = int(number == 1 and not self._units.scaling[1, 0])
            terms = [INTERCEPT, *below][skip:]
            columns = {"term": terms * len(layer), "estimate": layer[:, skip:].ravel()}
            frames.append(pd.DataFrame(columns | {"layer": number, "unit": np.repeat(units, len(terms))}))
            below = units
        return untested(pd.concat(frames, ignore_index=True))

    @property
    def _training_figures(self) -> Mapping[str, float]:
        raise NotImplementedError

    @cached_property
    def _quality(self) -> tuple[dict[str, float], Array | None]:
        """On all the rows used: the figures, and the confusion matrix of a single response of classes."""
        cases, rows = self._cases, self._cases.counted
        with np.errstate(all="ignore"):
            scores = self._scores(cases.checked_x())[rows]
            means, y, weights = self._means(scores), cases.y[rows], cases.weights[rows]
            figures = self._deviances(scores, means, self._observed(y), weights)
        if not self._classifies:
            return figures | {"nobs": len(rows)}, None
        codes = self._codes(means)
        figures = (
            {"accuracy": float(np.average((codes == y).mean(axis=1), weights=weights))} | figures | {"nobs": len(rows)}
        )
        return figures, self._counts(y, codes) if y.shape[1] == 1 else None

    def _deviances(self, scores: Array, means: Array, observed: Array, weights: Array) -> dict[str, float]:
        return deviances(self._network, scores, means, observed, weights)

    def _counts(self, y: Array, codes: Array) -> Array:
        count = len(self._coding.classes)
        return np.bincount((y * count + codes).astype(np.intp).ravel(), minlength=count * count).reshape(count, count)

    @property
    def _figures(self) -> dict[str, float]:
        return self._quality[0] | dict(self._training_figures)

    def glance(self) -> "pd.Series[float]":
        """The figures that describe the fit, on all the rows used, those held out for validation included."""
        import pandas as pd

        return pd.Series(self._figures, dtype=float)

    def confusion(self, new: Any = None, y: Any = None) -> "pd.DataFrame":
        """Counts of rows by observed and predicted class: the rows used, a table with the response, or x and y."""
        import pandas as pd

        if (counts := self._quality[1] if new is None else None) is None:
            if not self._classifies or self._network.sizes[-1] not in (1, len(self._learning.design.response.levels)):
                raise FitError("A confusion matrix needs one response of classes.")
            with np.errstate(all="ignore"):
                x, observed, rows = self._coding.labelled(new if y is None else (new, y))
                counts = self._counts(observed[rows], self._codes(self._means(self._scores(x)[rows])))
        return pd.DataFrame(
            counts, pd.Index(self.classes, name="observed"), pd.Index(self.classes, name="predicted"), copy=True
        )

    def _coefficient_table(self, has_bias: bool) -> Grid:
        headers = self._outputs if len(self._outputs) > 1 else ["Estimate"]
        return Grid([INTERCEPT, *self._coding.names][not has_bias :], headers, self._layers[0].T[not has_bias :])

    @property
    def _confusion_table(self) -> Grid | None:
        names = list(map(label, self._coding.classes))
        return None if (counts := self._quality[1]) is None else Grid(names, names, counts)

    def _tables(self) -> dict[str, "pd.DataFrame"]:
        tables = {} if self._network.has_hidden else {"Weights": self.tidy().set_index("term").drop(columns="layer")}
        return tables | ({} if self._quality[1] is None else {"Observed by predicted class": self.confusion()})

    def _plots(self) -> dict[str, Callable[[], "Figure"]]:
        from moindre.report.networks import MOST_UNITS

        plots: dict[str, Callable[[], Figure]] = {"Training": self.plot_history}
        if max(self._network.sizes) <= MOST_UNITS:
            plots["The network"] = self.plot_network
        if self._images is not None or self._coding.image_shape is not None:
            plots["The first layer"] = self.plot_weights
        return plots | {"Predictions over the inputs": self.plot_boundary, "Confusion matrix": self.plot_confusion}

    def plot_history(self) -> "Figure":
        raise NotImplementedError

    def plot_network(self) -> "Figure":
        """Each unit, and each weight as a line: blue if positive, red if negative, and thicker if larger."""
        from moindre.report.networks import network_plot

        return network_plot(self._layers, self._network.layers(self._params), self._coding.names, self._outputs)

    def plot_confusion(self, new: Any = None, y: Any = None) -> "Figure":
        """The counts of `confusion`, shaded by each observed class's shares."""
        from moindre.report.classification import confusion_plot

        return confusion_plot(self.confusion(new, y).to_numpy(), list(map(label, self.classes)))

    def plot_boundary(self) -> "Figure":
        """For a model of two numeric columns: the rows, over the predicted class or value."""
        from moindre.models.neural.pictures import boundary

        return boundary(self)

    def plot_weights(self, shape: tuple[int, int] | None = None) -> "Figure":
        """Each unit of the first layer as a picture. `shape` is (height, width), unless the model knows it."""
        from moindre.models.neural.pictures import weight_pictures

        return weight_pictures(self, shape)
