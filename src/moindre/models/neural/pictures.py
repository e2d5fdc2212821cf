"""Gathers from a network or a perceptron the numbers that its plots show."""

import math
from typing import TYPE_CHECKING

import numpy as np

from moindre.core.errors import FitError, OptionError
from moindre.data.columns import Factor, label, numbers
from moindre.report.classification import boundary_plot
from moindre.report.figures import Plot, thinned
from moindre.report.networks import weights_plot

if TYPE_CHECKING:
    from moindre.models.neural.neurons import NeuronFit

_GRID_POINTS = 300


def boundary(fit: "NeuronFit") -> Plot:
    cases, table, names = fit._cases, fit._learning.source.table, fit._learning.design.predictor_columns
    if len(names) != 2 or any(isinstance(table.column(name), Factor) for name in names) or cases.y.shape[1] > 1:
        raise FitError("A decision boundary needs one response, and exactly two numeric columns as inputs.")
    shown = thinned(len(cases.y))
    points = np.array([numbers(table.column(name)[cases.positions[shown]]) for name in names])
    low, high = points.min(axis=1), points.max(axis=1)
    margin = 0.08 * np.where(high > low, high - low, 1.0)
    first, second = np.meshgrid(*np.linspace(low - margin, high + margin, _GRID_POINTS).T)
    with np.errstate(all="ignore"):
        means = fit._means(fit._scores(fit._coding.inputs(dict(zip(names, (first.ravel(), second.ravel()))))))
    surface = (fit._codes(means) if fit._classifies else means).reshape(first.shape)
    classes, response = list(map(label, fit.classes)), fit._learning.design.response.label
    return boundary_plot((first, second, surface), points, cases.y[shown, 0], classes, (*names, response))


def weight_pictures(fit: "NeuronFit", shape: tuple[int, ...] | None) -> Plot:
    count, images = fit._network.sizes[0], fit._images
    if images is not None and images.features != "pixels":
        raise FitError("These inputs are HOG features, so their weights do not make a picture.")
    shape = shape or fit._coding.image_shape or (images and images.size) or (math.isqrt(count),) * 2
    if np.ndim(shape) != 1 or len(shape) not in (2, 3) or min(shape) < 1 or math.prod(shape) != count:
        raise OptionError(f"Give shape=(height, width), whose product must be the number of inputs, {count:,}.")
    # On the standardised pixels, where a weight's size is its influence.
    layer = fit._network.layers(fit._params)[0][:, 1:] * (fit._units.scaling[1, 1:] != 0)
    pictures = layer.reshape(len(layer), *shape[:2], -1).mean(axis=3)
    return weights_plot(pictures, None if fit._network.has_hidden else fit._outputs)
