"""The result of `neuralnet` and `gradient_descent`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import FitError, counted
from moindre.design.design import INTERCEPT
from moindre.models.neural.neurons import NeuronFit
from moindre.models.neural.plan import Trained
from moindre.models.neural.training import Training
from moindre.report.neural import network_printout
from moindre.report.text import Printout
from moindre.solvers.neural.monitor import FIGURES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_OPTIMIZERS = {
    "gd": "gradient descent",
    "sgd": "stochastic gradient descent",
    "adam": "Adam",
    "rprop": "resilient backpropagation",
    "lbfgs": "L-BFGS",
}


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFit(NeuronFit):
    """With several outputs or more than two classes, results by row have a column for each."""

    _trained: Trained

    @classmethod
    def _of(cls, training: Training, trained: Trained, classifies: bool) -> Self:
        cases = training.cases
        return cls(
            *(tuple(training.notes), cases.coding.learning, {}, trained.converged, cases.coding, cases),
            *(training.network, trained.params, training.units, classifies, None, trained),
        )

    @property
    def hidden(self) -> tuple[int, ...]:
        """The widths of the hidden layers."""
        return self._network.sizes[1:-1]

    @property
    def weights(self) -> list[Array]:
        """As in R, a matrix per layer, with a row for the bias and each input, and a column per unit.

        They are in the data's units: applied to the raw columns, they give the predictions.
        """
        return [layer.T.copy() for layer in self._layers]

    @property
    def coef(self) -> Any:
        """Without hidden layers, in the data's units: a Series, or terms by outputs if there are several."""
        import pandas as pd

        if self._network.has_hidden:
            raise FitError("A network with hidden layers has no coefficients. See its weights, or fit hidden=0.")
        frame = pd.DataFrame(self._layers[0].T, [INTERCEPT, *self._coding.names], self._outputs, copy=True)
        frame = frame.iloc[int(not self._coding.has_bias) :]
        return frame if frame.shape[1] > 1 else frame.iloc[:, 0].rename("estimate")

    @property
    def history(self) -> "pd.DataFrame":
        """A row per iteration or epoch; row 0 is before any step. Under sgd and adam, an epoch's figures for the
        training rows are means over its batches."""
        import pandas as pd

        history = self._trained.history
        is_held, is_penalised = not np.isnan(history[0, 3]), bool(self._trained.plan.l2)
        shown = np.array([True, self._classifies, is_penalised, is_held, is_held and self._classifies])
        return pd.DataFrame(history[:, shown], columns=np.array(FIGURES)[shown].tolist()).rename_axis("iteration")

    @property
    def settings(self) -> dict[str, Any]:
        """What the training used, with every default filled in."""
        plan, network = self._trained.plan, self._network
        return {
            "hidden": self.hidden,
            "activation": network.activation,
            "output": network.output,
            "loss": network.loss,
            "optimizer": plan.optimizer,
            "step" if plan.is_summed else "learning_rate": plan.rate,
            "batch_size": plan.batch_size,
            "l2": plan.l2,
            "early_stopping": plan.stops_early,
            "restarts": plan.restarts,
        }

    @cached_property
    def _training_figures(self) -> dict[str, float]:
        trained = self._trained
        figures = {"n_weights": self._network.n_params - (not self._units.scaling[1, 0]) * self._network.sizes[1]}
        held = {name: value for name, value in zip(FIGURES, trained.history[trained.best_at].tolist()) if "val" in name}
        held = {name: value for name, value in held.items() if self._classifies or "accuracy" not in name}
        return figures | {"iterations": len(trained.history) - 1} | {k: v for k, v in held.items() if not math.isnan(v)}

    def _description(self) -> list[str]:
        network, plan, count = self._network, self._trained.plan, len(self._trained.history) - 1
        hidden = [f"{units:,} {network.activation}" for units in self.hidden]
        output = counted(network.sizes[-1], f"{network.output.replace('identity', 'linear')} output")
        shape = ", ".join([counted(network.sizes[0], "input"), *hidden, output])
        details = [f"{'step' if plan.is_summed else 'rate'} {plan.rate:.4g}"] * bool(plan.rate) if plan.rate else []
        details += [f"batches of {plan.batch_size}"] * bool(plan.batch_size) + [f"L2 {plan.l2:.3g}"] * bool(plan.l2)
        details += [f"best of {plan.restarts} starts"] * (plan.restarts > 1)
        end = "converged" if self.converged else "not converged"
        if plan.stops_early:
            end += f"; the validation loss was lowest after {self._trained.best_at:,}"
        return [
            f"Network:  {shape} ({counted(int(self._training_figures['n_weights']), 'weight')})",
            f"Training: {', '.join([_OPTIMIZERS[plan.optimizer], network.loss.replace('_', '-') + ' loss', *details])}",
            f"          {counted(count, 'epoch' if plan.batch_size else 'iteration')}, {end}",
        ]

    def summary(self) -> Printout:
        """The network, its training, and how well it fits."""
        call = f"{self._origin.function}({self._arguments})"
        coefficients = None if self._network.has_hidden else self._coefficient_table(self._coding.has_bias)
        return network_printout(
            call, self._description(), coefficients, self._figures, self._confusion_table, self.notes
        )

    def plot(self) -> "Figure":
        """The network with its weights, as in R; or, where it is too large to draw, its learning curves."""
        from moindre.report.networks import MOST_UNITS

        return self.plot_network() if max(self._network.sizes) <= MOST_UNITS else self.plot_history()

    def plot_history(self) -> "Figure":
        """The loss and accuracy at each iteration, on the training rows and any validation rows."""
        from moindre.report.learning_curves import learning_plot

        plan = self._trained.plan
        return learning_plot(
            self.history,
            "Epoch" if plan.batch_size else "Iteration",
            self._trained.best_at if plan.stops_early else None,
        )
