"""Rosenblatt's perceptron."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, Doubt, check_between, check_count, counted
from moindre.design.learning import Inputs, check_response
from moindre.models.collinearity import constant_note
from moindre.models.neural.cases import Cases
from moindre.models.neural.neurons import NeuronFit
from moindre.models.neural.plan import Units
from moindre.models.origin import fitter
from moindre.report.neural import Grid, network_printout
from moindre.report.text import Printout
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.perceptron import Trace, train

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@fitter
def perceptron(x: Any, y: Any, threshold: float = 0, epochs: int = 1000) -> "PerceptronFit":
    """Learns two classes, from `(x, y)` or `(formula, data)`. The output is 1 where w @ x - threshold > 0.

    From w = 0 and the given `threshold`, it visits the rows in order. With e = target - output, an update is
    w += e * x and threshold -= e. If it never gets every row right, it keeps the weights that got the most.
    """
    check_between("threshold", threshold, -math.inf, math.inf)
    check_count("epochs", epochs)
    with np.errstate(all="ignore"):
        cases = Cases.of(Inputs(x, y), as_classes=True)
        check_response(cases.coding.learning.design, "perceptron", takes_counts=False)
        width, low, high = cases.x.shape[1], cases.x.min(axis=0), cases.x.max(axis=0)
        constant = constant_note(cases.coding.names, low == high, "no different from the threshold")
        if max(-float(low.min()), float(high.max())) > 1e140:
            raise DataError("The squares of the inputs overflow. Use smaller units, or scale() them.")
        scaling = np.array([np.zeros(width + 1), [cases.coding.has_bias, *np.ones(width)]])
        params, trace = train(cases.x, cases.y[:, 0], np.append(-threshold, np.zeros(width)), scaling[1, 0], epochs)
    scaling[1, 0] = 1.0
    network, units = Network((width, 1), "identity", "identity", "squared"), Units(scaling, np.zeros(1), np.ones(1))
    notes, coding, converged = (*cases.notes, *constant, *_notes(trace)), cases.coding, not trace.mistakes
    return PerceptronFit(
        notes, coding.learning, {}, converged, coding, cases, network, params, units, True, None, trace, threshold
    )


def _notes(trace: Trace) -> list[str]:
    if not trace.mistakes:
        return []
    best = f"The best weights that it met get {counted(trace.mistakes, 'row')} wrong"
    if not trace.is_separable:
        cause = (
            "No hyperplane separates the classes: they are not linearly separable, so the perceptron cannot converge"
        )
        return [Doubt(f"{cause}. {best}. Use a binomial glm, or a neuralnet with a hidden layer.")]
    cause = (
        f"The classes are linearly separable, but the perceptron did not converge in {counted(trace.epochs, 'epoch')}"
    )
    return [Doubt(f"{cause}. {best}. Raise epochs, or scale() the columns.")]


@dataclass(frozen=True, eq=False, repr=False)
class PerceptronFit(NeuronFit):
    """The result of `perceptron`. A prediction is 0 or 1, and its "link" is w @ x - threshold."""

    _trace: Trace
    _first_threshold: float

    @property
    def weights(self) -> Array:
        """One per input, in the order of `tidy`."""
        return self._params[1:].copy()

    @property
    def threshold(self) -> float:
        """What w @ x must exceed."""
        return 0.0 - float(self._params[0])

    @property
    def separable(self) -> bool:
        """Whether some hyperplane separates the classes."""
        return self._trace.is_separable

    @property
    def history(self) -> "pd.DataFrame":
        """A row per update: its `epoch`, `row` and `error`, and after it each weight and the `threshold`."""
        import pandas as pd

        cases, rows = self._cases, self._trace.updates
        errors = 2 * cases.y[rows, 0] - 1
        epochs = np.repeat(np.arange(1, self._trace.epochs + 1), self._trace.counts)
        steps = pd.DataFrame({"epoch": epochs, "row": cases.labels[rows], "error": errors.astype(int)})
        weights = pd.DataFrame(
            (errors[:, None] * cases.checked_x()[rows]).cumsum(axis=0) + 0.0, columns=list(self._coding.names)
        )
        thresholds = pd.Series(self._first_threshold - errors.cumsum() * self._coding.has_bias, name="threshold")
        return pd.concat([steps, weights, thresholds], axis=1)

    def _means(self, scores: Array) -> Array:
        return np.where(np.isnan(scores), np.nan, scores > 0)

    def _deviances(self, *_: Any) -> dict[str, float]:
        return {}

    @cached_property
    def _training_figures(self) -> Mapping[str, float]:
        return {"epochs": self._trace.epochs, "updates": int(self._trace.counts.sum())}

    def summary(self) -> Printout:
        """The weights, and the confusion matrix."""
        work = f"{counted(int(self._trace.counts.sum()), 'update')} in {counted(self._trace.epochs, 'epoch')}"
        lines = [f"Training: {work}, {'converged' if self.converged else 'not converged'}"]
        table = Grid(
            ["(Threshold)", *self._coding.names], ["Estimate"], np.append(self.threshold, self.weights)[:, None]
        )
        return network_printout(
            f"perceptron({self._arguments})", lines, table, self._figures, self._confusion_table, self.notes
        )

    def plot(self) -> "Figure":
        """The decision boundary where there are two numeric inputs, and otherwise the updates in each epoch."""
        variables = self._learning.design.predictors
        is_plane = len(self._learning.design.predictor_columns) == 2 and all(
            each.columns == each.numeric_columns for each in variables
        )
        return self.plot_boundary() if is_plane else self.plot_history()

    def plot_history(self) -> "Figure":
        """The number of updates in each epoch."""
        from moindre.report.learning_curves import updates_plot

        return updates_plot(self._trace.counts)
