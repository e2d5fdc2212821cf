"""The shape of a network, and its activations. Its weights are kept apart, as one flat vector."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import OptionError, check_choice
from moindre.kernels import network as kernels

ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu", "softplus")
# In the order of the kernels' codes.
_KINDS = (*ACTIVATIONS, "softmax", "own")


class OwnActivation(NamedTuple):
    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array] | None

    def __call__(self, values: Array, slopes: Array) -> None:
        scores = values.astype(np.float64)
        slopes[:] = self.difference(scores) if self.derivative is None else self.derivative(scores.copy())
        values[:] = self.function(scores)

    def difference(self, scores: Array) -> Array:
        gap = 1e-6 * (1 + np.abs(scores))
        return (self.function(scores + gap) - self.function(scores - gap)) / (2 * gap)  # type: ignore[no-any-return]


def activation_named(activation: Any) -> tuple[str, OwnActivation | None]:
    """From a name, a function of an array, or such a function and its derivative."""
    if not callable(activation) and not isinstance(activation, tuple | list):
        check_choice("activation", activation, ACTIVATIONS)
        return activation, None
    functions = (activation, None) if callable(activation) else activation
    if len(functions) != 2 or not (callable(activation) or all(map(callable, functions))):
        raise OptionError("An activation of your own is (function, derivative). All hidden layers share one.")
    own, scores = OwnActivation(*functions), np.linspace(-3.1, 2.9, 17)
    values, slopes = scores.copy(), scores.copy()
    try:
        own(values, slopes)
    except (TypeError, ValueError) as error:
        raise OptionError(f"The activation must take and give a NumPy array, but it failed: {error}") from None
    if not np.isfinite([values, slopes]).all():
        raise OptionError("The activation and its derivative must be finite for any input.")
    if not np.allclose(slopes, own.difference(scores), rtol=1e-3, atol=1e-4):
        raise OptionError("The derivative does not match the activation. It takes the unit's input, not its output.")
    return "own", own


class Network(NamedTuple):
    sizes: tuple[int, ...]  # from the inputs to the outputs
    activation: str
    output: str
    loss: str
    own: OwnActivation | None = None

    @property
    def has_hidden(self) -> bool:
        return len(self.sizes) > 2

    @property
    def n_params(self) -> int:
        return sum((below + 1) * units for below, units in pairwise(self.sizes))

    @property
    def codes(self) -> tuple[Array, Array]:
        """The kernels' `sizes` and `kinds`."""
        kinds = _KINDS.index(self.activation), _KINDS.index(self.output), self.loss == "cross_entropy"
        return np.array(self.sizes, np.intp), np.array(kinds, np.intp)

    def layers(self, params: Array) -> list[Array]:
        """Views of shape (units, 1 + inputs)."""
        layers, at = [], 0
        for below, units in pairwise(self.sizes):
            layers.append(params[at : (at := at + (below + 1) * units)].reshape(units, below + 1))
        return layers

    def is_weight(self) -> Array:
        """One, except for the biases, which are not penalised."""
        mask = np.ones(self.n_params)
        for layer in self.layers(mask):
            layer[:, 0] = 0.0
        return mask

    def initial(self, rng: np.random.Generator) -> Array:
        """Glorot and Bengio's (2010) scale, which keeps signals of one size through the layers."""
        if not self.has_hidden:
            return np.zeros(self.n_params)
        params = rng.uniform(-1, 1, self.n_params)
        for layer in self.layers(params):
            layer *= (6 / (sum(layer.shape) - 1)) ** 0.5
        return params

    def work(self, n_rows: int, dtype: Any) -> Array:
        return np.empty((3, (sum(self.sizes[1:]) + len(self.sizes) - 1) * n_rows), dtype)

    def scores(self, params: Array, batch: Array) -> Array:
        """Shape (rows, outputs), before the output's activation."""
        work = self.work(len(batch), np.float64)
        start, stop = kernels.forward(params, *self.codes, self.own, batch, work)
        return work[0, start:stop].reshape(self.sizes[-1], len(batch)).T.copy()

    def outputs(self, scores: Array) -> Array:
        if self.output == "softmax":
            chances: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
            return chances / chances.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
        values = scores.flatten()
        kernels.apply(_KINDS.index(self.output), self.own, values, np.empty(len(values)))
        return np.where(np.isnan(scores), np.nan, values.reshape(scores.shape))
