"""From cases and a plan to trained weights: what `neuralnet` and `gradient_descent` share."""

import math
from typing import Any, NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError, Doubt, check_between, counted, listing
from moindre.core.progress import Progress
from moindre.models.neural.cases import Cases
from moindre.solvers.neural import full_batch
from moindre.solvers.neural.examples import Columns, Examples
from moindre.solvers.neural.minibatch import Schedule, minibatch
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective
from moindre.solvers.neural.single_layer import SingleLayer

OPTIMIZERS = ("gd", "sgd", "adam", "rprop", "lbfgs")
# The largest slope, on standardised inputs, that counts as none.
_FLAT, _FLAT_WITH_HIDDEN = 1e-8, 1e-5


class Plan(NamedTuple):
    optimizer: str
    limit: int
    rate: float | None = None  # None lets the optimiser choose, and adapt
    batch_size: int | None = None
    l2: float | None = 0.0  # None, without hidden layers: only if there is no unique answer
    stops_early: bool = False
    may_stop: bool = True
    restarts: int = 1
    is_summed: bool = False  # the user's rate and losses are for the sum over the rows


class Units(NamedTuple):
    """How the data are scaled for the network."""

    scaling: Array
    centres: Array
    scales: Array


class Trained(NamedTuple):
    params: Array
    history: Array  # (records, the monitor's figures)
    best_at: int
    converged: bool
    plan: Plan


class Training:
    def __init__(self, cases: Cases, network: Network, standardise: bool, seed: int) -> None:
        self.cases, self.network, self.rng = cases, network, np.random.default_rng(seed)
        self.notes, rows, width = list(cases.notes), cases.counted, cases.y.shape[1]
        self.columns, has_bias = Columns.of(cases.x, rows), cases.coding.has_bias or network.has_hidden
        self.units = Units(self.columns.scaling(standardise, has_bias), np.zeros(width), np.ones(width))
        self._unit = 1.0
        if network.loss == "squared" and network.output != "softmax":
            mean, deviation, _ = Columns.of(cases.y, rows)
            if standardise and network.output == "identity":
                self.units = self.units._replace(centres=mean * has_bias, scales=deviation)
            self._unit = float((deviation / self.units.scales).min())
        self.examples = self._examples(cases.x, cases.y, cases.weights, rows)
        self.validation: Examples | None = None
        if len(constant := np.flatnonzero(self.units.scaling[1, 1:] == 0)) == len(cases.coding.names):
            raise DataError("Every predictor is constant, so there is nothing to fit.")
        if len(constant):
            names = listing(cases.coding.names[at] for at in constant.tolist())
            self.notes.append(f"{names} {'is' if len(constant) == 1 else 'are'} constant, and ignored.")

    def _examples(self, x: Array, y: Array, weights: Array, rows: Array) -> Examples:
        scaling, centres, scales = self.units
        return Examples(x, (y - centres) / scales, weights, rows, scaling).only(rows)

    def hold_out(self, validation: Any) -> None:
        """A share of the rows, stratified by class, or labelled rows of the user's."""
        if not np.isscalar(validation) or isinstance(validation, str):
            x, y, rows = self.cases.coding.labelled(validation)
            self.validation = self._examples(x, y, np.ones(len(y)), rows)
            return
        check_between("validation", validation, 0, 1)  # type: ignore[arg-type]
        rows, share = self.rng.permutation(self.examples.rows), float(validation)  # type: ignore[arg-type]
        is_held = np.diff(np.floor(np.arange(len(rows) + 1) * share)) > 0
        if self.cases.coding.classes:
            rows = rows[np.argsort(self.cases.y[rows, 0], kind="stable")]
            # The first row of each class stays, so that no class is left out of training.
            is_held &= np.diff(self.cases.y[rows, 0], prepend=-1.0) == 0
        if not 0 < is_held.sum() < len(rows) - 1:
            raise DataError(f"There are too few rows ({len(rows):,}) to hold out {share:.0%} for validation.")
        self.examples, self.validation = (self.examples.only(np.sort(rows[own])) for own in (~is_held, is_held))

    @property
    def total_weight(self) -> float:
        return float(self.cases.weights[self.examples.rows].sum())

    def run(self, plan: Plan) -> Trained:
        network, is_stochastic = self.network, plan.optimizer in ("sgd", "adam")
        held = self.validation and Objective(network, self.validation, 0.0, self._precision(plan))
        name = "step" if plan.is_summed else "learning_rate"
        step = f"{name} = {plan.rate:g}" if plan.rate else "the default learning_rate"
        with Progress("gradient_descent" if plan.is_summed else "neuralnet", plan.limit * plan.restarts) as progress:

            def new_monitor() -> Monitor:
                return Monitor(held, plan.stops_early, progress, step)

            if not network.has_hidden and (plan.optimizer == "lbfgs" or plan.l2 is None):
                monitor, converged, plan = self._single_layer(plan, new_monitor)
            else:
                runs = [self._optimise(plan, new_monitor()) for _ in range(plan.restarts)]
                monitor, converged, plan = min(runs, key=lambda run: run[0].lowest)
        if not converged:
            option, noun = (
                ("iterations", "iteration") if plan.is_summed else ("epochs", "epoch" if is_stochastic else "iteration")
            )
            advice = f"Raise {option}" + ", or scale() the columns" * plan.is_summed
            limit = counted(plan.limit, noun)
            self.notes.append(Doubt(f"The fit did not converge in {limit}; these are its best weights. {advice}."))
        history = np.array(monitor.history)
        if plan.is_summed:
            history[:, [0, 2, 3]] *= self.total_weight
        return Trained(monitor.best.astype(np.float64), history, monitor.best_at, converged, plan)

    def _precision(self, plan: Plan) -> Any:
        """Noisy steps need few digits, and so do those that take only the gradient's signs."""
        is_rough = plan.optimizer in ("sgd", "adam") or (plan.optimizer == "rprop" and self.network.has_hidden)
        return np.float32 if is_rough else np.float64

    def _single_layer(self, plan: Plan, new_monitor: Any) -> tuple[Monitor, bool, Plan]:
        layer, is_linear = SingleLayer(self.network, self.examples), self.network.output == "identity"
        # For classes, this is a prior under which the log odds vary by about three, however many the columns.
        small = (0.01 if is_linear else max(1.0, self.network.sizes[0] / 10)) / len(self.examples.rows)
        cause = layer.ambiguity() if plan.l2 is None else ""
        chosen = plan._replace(l2=small if cause else plan.l2 or 0.0)
        if plan.optimizer != "lbfgs":
            monitor, converged, chosen = self._optimise(chosen, new_monitor())
        else:
            monitor, converged, is_separated = layer.solve(chosen.l2 or 0.0, plan.limit, new_monitor)
            if is_separated and plan.l2 is None:
                cause, chosen = "some classes are linearly separable", plan._replace(l2=small)
                monitor, converged, _ = layer.solve(small, plan.limit, new_monitor)
            elif is_separated:
                self.notes.append(Doubt("Some classes are linearly separable, so no finite weights are best. Set l2."))
        if cause:
            self.notes.append(
                f"There is no unique answer, because {cause}, so a small L2 penalty of {small:.3g} applies."
            )
        return monitor, converged, chosen

    def _optimise(self, plan: Plan, monitor: Monitor) -> tuple[Monitor, bool, Plan]:
        network, params, l2 = self.network, self.network.initial(self.rng), plan.l2 or 0.0
        if plan.optimizer in ("sgd", "adam"):
            is_adam, size = plan.optimizer == "adam", min(plan.batch_size or 32, len(self.examples.rows))
            rate = plan.rate or (min(0.03 / math.sqrt(max(network.sizes[:-1])), 0.01) if is_adam else 0.01)
            schedule = Schedule(is_adam, rate, size, plan.limit, plan.rate is None, plan.may_stop)
            converged = minibatch(network, self.examples, params, l2, monitor, schedule, self.rng)
            # Losses of batches are noisy, and the first may come from a sample.
            level = float(np.square(self.examples.y[self.examples.rows]).mean()) / 2 * (network.output == "identity")
            monitor.check_descent(2 * max(monitor.history[0][2], level))
            return monitor, converged, plan._replace(rate=rate, batch_size=size)
        objective = Objective(network, self.examples, l2, self._precision(plan))
        if plan.optimizer == "gd":
            return self._descend(objective, params, plan, monitor)
        if plan.optimizer == "rprop":
            converged = full_batch.resilient(objective, params, monitor, plan.limit, self._is_flat(), plan.rate or 0.05)
        else:
            converged = full_batch.quasi_newton(objective, params, monitor, plan.limit, _FLAT_WITH_HIDDEN * self._unit)
        return monitor, converged, plan

    def _descend(self, objective: Objective, params: Array, plan: Plan, monitor: Monitor) -> tuple[Monitor, bool, Plan]:
        network, per_step = self.network, self.total_weight if plan.is_summed else 1.0
        is_quadratic = not network.has_hidden and network.output == "identity"
        curvature = full_batch.largest_curvature(objective) if plan.rate is None or is_quadratic else 0.0
        if curvature == math.inf:
            raise DataError("The squares of the inputs overflow. Use smaller units, or scale() them.")
        is_flatter = network.output == "sigmoid" and not network.has_hidden
        rate = plan.rate * per_step if plan.rate else 1 / (curvature / 4 + objective.l2 if is_flatter else curvature)
        if is_quadratic and rate * curvature > 2:
            raise monitor.diverged(1, f"On these data it must be below {2 / curvature / per_step:.4g}.")
        converged = full_batch.descend(objective, params, monitor, plan.limit, self._is_flat(), rate, plan.rate is None)
        monitor.check_descent(monitor.history[0][2] * (1 + 1e-9))
        return monitor, converged, plan._replace(rate=rate / per_step)

    def _is_flat(self) -> full_batch.IsFlat:
        """On raw columns, a gradient can be tiny far from the minimum, so it is judged as if they were standardised."""
        standard, (shift, factor) = self.columns.scaling(True, bool(self.units.scaling[1, 0])), self.units.scaling
        ratio = np.where(factor != 0, standard[1] / factor, 0.0)
        moved, shape = (standard[0] - shift) * standard[1], (self.network.sizes[1], len(ratio))
        tolerance, first = self._unit * (_FLAT_WITH_HIDDEN if self.network.has_hidden else _FLAT), math.prod(shape)

        def is_flat(gradient: Array) -> bool:
            if abs(gradient.item(0)) > tolerance:
                return False
            layer = gradient[:first].reshape(shape)
            slopes = np.append(layer * ratio - layer[:, :1] * moved, gradient[first:])
            return bool(np.abs(slopes).max() <= tolerance)

        return is_flat
