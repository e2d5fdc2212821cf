"""From cases and a plan to trained weights: what `neuralnet` and `gradient_descent` share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.errors import DataError, Doubt, FitError, check_between, counted, listing
from moindre.core.progress import Progress
from moindre.design.design import INTERCEPT
from moindre.models.collinearity import constant_note, near_collinearity_notes
from moindre.models.neural.cases import Cases
from moindre.models.neural.plan import Plan, Trained, Units
from moindre.solvers.neural import full_batch
from moindre.solvers.neural.examples import Columns, Examples
from moindre.solvers.neural.minibatch import Schedule, minibatch
from moindre.solvers.neural.monitor import Monitor
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective
from moindre.solvers.neural.single_layer import SingleLayer

# The largest slope, on standardised inputs, that counts as none.
_FLAT, _FLAT_WITH_HIDDEN, _NOISY = 1e-8, 1e-5, 1e-2
_QUICK = 20_000_000  # products in a pass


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
        if not self.columns.scaling(True, has_bias)[1, 1:].any():
            raise DataError("Every predictor is constant, so there is nothing to fit.")
        effect = "ignored" if standardise else "no different from the bias"
        self.notes += constant_note(cases.coding.names, (self.columns.deviation == 0) & has_bias, effect)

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
        network = self.network
        held = self.validation and Objective(network, self.validation, 0.0, self._precision(plan))
        name = "step" if plan.is_summed else "learning_rate"
        step = f"{name} = {plan.rate:g}" if plan.rate else "the default learning_rate"
        with Progress("gradient_descent" if plan.is_summed else "neuralnet", plan.limit * plan.restarts) as progress:

            def new_monitor() -> Monitor:
                return Monitor(held, plan.stops_early, progress, step)

            if network.has_hidden:
                runs = [self._optimise(plan, new_monitor) for _ in range(plan.restarts)]
                # A deep, narrow net can collapse to a constant from one start, and do well from the next.
                while (
                    plan.optimizer == "lbfgs"
                    and len(runs) < 4
                    and min(run[0].lowest for run in runs) > 0.99 * self.constant_loss()
                ):
                    runs.append(self._optimise(plan, new_monitor))
                monitor, converged, plan = min(runs, key=lambda run: run[0].lowest)
            else:
                monitor, converged, plan = self._single_layer(plan, new_monitor)
        converged = self._judge(plan, monitor, converged)
        history = np.array(monitor.history)
        if plan.is_summed:
            history[:, [0, 2, 3]] *= self.total_weight
        return Trained(monitor.best.astype(np.float64), history, monitor.best_at, converged, plan)

    def _precision(self, plan: Plan) -> Any:
        """Noisy steps need few digits, and so do those that take only the gradient's signs."""
        is_rough = plan.optimizer in ("sgd", "adam") or (plan.optimizer == "rprop" and self.network.has_hidden)
        return np.float32 if is_rough else np.float64

    def constant_loss(self) -> float:
        """That of the best prediction which ignores the inputs."""
        network, (_, y, weights, rows, _) = self.network, self.examples
        y, shares = y[rows], weights[rows] / len(rows)
        if network.output != "softmax":
            mean = shares @ y
            if network.loss == "squared":
                return float(shares @ np.square(y - mean).sum(axis=1)) / 2
            return float(special.entr([mean, 1 - mean]).sum())
        chances = np.bincount(y[:, 0].astype(np.intp), shares)
        return float(1 - chances @ chances) / 2 if network.loss == "squared" else float(special.entr(chances).sum())

    def _judge(self, plan: Plan, monitor: Monitor, has_settled: bool) -> bool:
        """A plateau is convergence only if the weights there are any good."""
        network, is_stochastic = self.network, plan.optimizer in ("sgd", "adam")
        share = monitor.history[monitor.best_at][0] / self.constant_loss() if network.has_hidden else 0.0
        is_stalled = share > 1.1 and not plan.stops_early
        if has_settled and is_stochastic and not network.has_hidden and not plan.stops_early:
            is_stalled = not self._is_flat(_NOISY)(
                Objective(network, self.examples, plan.l2 or 0.0).at(monitor.best).gradient
            )
        if has_settled and not is_stalled:
            if share > 0.99:
                self.notes.append(
                    "The network predicts no better than a constant. If there is a pattern, set a smaller l2."
                )
            return True
        if has_settled:
            advice = "Try another learning_rate or optimizer, and let it standardize"
            self.notes.append(Doubt(f"The fit did not converge: it stalled far from a minimum. {advice}."))
            return False
        advice = "Raise iterations, or scale() the columns" if plan.is_summed else "Raise epochs"
        if monitor.best_at < len(monitor.history) - 1 and plan.optimizer == "gd" and not plan.stops_early:
            advice = "The loss rose, so use a smaller step"
        elif monitor.history[-1][1] == 1 and network.output == "sigmoid" and not plan.l2 and not network.has_hidden:
            advice = "The classes are linearly separable, so without a penalty the weights grow for ever"
        limit = counted(plan.limit, "epoch" if is_stochastic else "iteration")
        self.notes.append(Doubt(f"The fit did not converge in {limit}; these are its best weights. {advice}."))
        return False

    def _named(self, inputs: Array) -> str:
        return listing(self.cases.coding.names[at] for at in inputs.tolist())

    def _single_layer(self, plan: Plan, new_monitor: Callable[[], Monitor]) -> tuple[Monitor, bool, Plan]:
        network, is_exact, cause = self.network, plan.optimizer == "lbfgs", ""
        scaling = self.units.scaling if is_exact else self.columns.scaling(True, self.cases.coding.has_bias)
        layer = SingleLayer(network, self.examples._replace(scaling=scaling))
        if layer.is_wide:
            cause = "there are more columns than rows"
        elif len(layer.aliased):
            cause = f"of collinear columns ({self._named(layer.aliased)})"
        elif layer.columns is not None and not plan.l2:
            self.notes += near_collinearity_notes(layer.columns, (INTERCEPT, *self.cases.coding.names))
        may_separate = (
            plan.l2 is None and network.output != "identity" and len(self.examples.rows) * network.n_params < _QUICK
        )
        if is_exact or (may_separate and not cause):
            limit, monitor, converged = plan.limit if is_exact else 1_000, new_monitor(), False
            if not cause or plan.l2 is not None:
                converged, separating = layer.solve(plan.l2 or 0.0, limit, monitor)
                if separating is not None:
                    cause = f"some classes are linearly separable (by {self._named(separating)})"
        # For classes, this is a prior under which the log odds vary by about three, however many the columns.
        small = (0.01 if network.output == "identity" else max(1.0, network.sizes[0] / 10)) / len(self.examples.rows)
        if cause and plan.l2 is None:
            self.notes.append(
                f"There is no unique answer, because {cause}, so a small L2 penalty of {small:.3g} applies."
            )
            if is_exact:
                converged, _ = layer.solve(small, plan.limit, monitor := new_monitor())
        elif cause and not plan.l2:
            note = f"There is no unique answer, because {cause}."
            self.notes.append(Doubt(f"{note} Set l2.") if "separable" in cause else note)
        plan = plan._replace(l2=small if cause and plan.l2 is None else plan.l2 or 0.0)
        return (monitor, converged, plan) if is_exact else self._optimise(plan, new_monitor)

    def _optimise(self, plan: Plan, new_monitor: Callable[[], Monitor]) -> tuple[Monitor, bool, Plan]:
        network, params = self.network, self.network.initial(self.rng)
        if plan.optimizer in ("sgd", "adam"):
            return self._stochastic(params, plan, new_monitor)
        objective, monitor = Objective(network, self.examples, plan.l2 or 0.0, self._precision(plan)), new_monitor()
        if plan.optimizer == "gd":
            return self._descend(objective, params, plan, monitor)
        if plan.optimizer == "rprop":
            converged = full_batch.resilient(objective, params, monitor, plan.limit, self._is_flat(), plan.rate or 0.05)
        else:
            converged = full_batch.quasi_newton(objective, params, monitor, plan.limit, _FLAT_WITH_HIDDEN * self._unit)
        return monitor, converged, plan

    def _stochastic(self, params: Array, plan: Plan, new_monitor: Callable[[], Monitor]) -> tuple[Monitor, bool, Plan]:
        """A rate that the user did not choose is cut until it does not diverge."""
        network = self.network
        is_adam = plan.optimizer == "adam"
        size = min(plan.batch_size or 32, len(self.examples.rows))
        rate = plan.rate or (min(0.03 / math.sqrt(max(network.sizes[:-1])), 0.01) if is_adam else 0.01)
        while True:
            monitor = new_monitor()
            schedule = Schedule(is_adam, rate, size, plan.limit, plan.rate is None, plan.may_stop)
            try:
                converged = minibatch(network, self.examples, params, plan.l2 or 0.0, monitor, schedule, self.rng)
                # Losses of batches are noisy, and the first may come from a sample.
                monitor.check_descent(2 * max(monitor.history[0][2], self.constant_loss()))
                return monitor, converged, plan._replace(rate=rate, batch_size=size)
            except FitError:
                if plan.rate or (rate := rate / 10) < 1e-12:
                    raise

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
        # A sigmoid's gradient is bounded, so a long step overshoots at first, and may yet recover.
        monitor.check_descent(monitor.history[0][2] * (20 if is_flatter else 1 + 1e-9))
        return monitor, converged, plan._replace(rate=rate / per_step)

    def _is_flat(self, slope: float | None = None) -> full_batch.IsFlat:
        """On raw columns, a gradient can be tiny far from the minimum, so it is judged as if they were standardised."""
        standard, (shift, factor) = self.columns.scaling(True, bool(self.units.scaling[1, 0])), self.units.scaling
        ratio = np.where(factor != 0, standard[1] / factor, 0.0)
        moved, shape = (standard[0] - shift) * standard[1], (self.network.sizes[1], len(ratio))
        tolerance = self._unit * (slope or (_FLAT_WITH_HIDDEN if self.network.has_hidden else _FLAT))
        first = math.prod(shape)

        def is_flat(gradient: Array) -> bool:
            if abs(gradient.item(0)) > tolerance:
                return False
            layer = gradient[:first].reshape(shape)
            slopes = np.append(layer * ratio - layer[:, :1] * moved, gradient[first:])
            return bool(np.abs(slopes).max() <= tolerance)

        return is_flat
