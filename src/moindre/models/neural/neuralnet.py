"""Feed-forward networks, and their defaults."""

import math
from typing import Any

import numpy as np

from moindre.core.errors import OptionError, check_between, check_choice, check_count, check_flag
from moindre.core.threads import single_threaded_blas
from moindre.design.learning import Inputs
from moindre.models.neural import defaults
from moindre.models.neural.cases import Cases
from moindre.models.neural.fit import NetworkFit
from moindre.models.neural.outputs import LOSSES, TASKS, output_layer
from moindre.models.neural.plan import OPTIMIZERS, Plan
from moindre.models.neural.training import Training
from moindre.models.origin import fitter
from moindre.solvers.neural.network import Network, activation_named

MAX_WEIGHTS, MAX_LAYERS = 50_000_000, 100


@fitter
def neuralnet(
    formula: Any,
    data: Any,
    hidden: Any = "auto",
    *,
    activation: Any = "tanh",
    task: str = "auto",
    loss: str = "auto",
    optimizer: str = "auto",
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    l2: float | None = None,
    early_stopping: bool | str = "auto",
    validation: Any = None,
    restarts: int | None = None,
    standardize: bool = True,
    weights: Any = None,
    seed: int = 0,
) -> NetworkFit:
    """Trains a network, from `(formula, data)` or `(x, y)`. Whatever is not given is chosen from the size of the data.

    `hidden` is a width, a tuple of widths, or 0. `activation` is a name, or your own `(function, derivative)`.
    `task` is "regression" or "classification", `loss` "squared" or "cross_entropy", and `optimizer` "gd", "sgd",
    "adam", "rprop" or "lbfgs".

    It minimises the mean loss plus `l2` times half the sum of the squared weights. `validation` is a share of the rows,
    or other rows: a table, or a pair (x, y).
    """
    check_choice("task", task, TASKS)
    check_choice("loss", loss, ("auto", *LOSSES))
    _check_training(optimizer, learning_rate, batch_size, l2, early_stopping, standardize)
    check_count("seed", seed, 0)
    for option, count in {"batch_size": batch_size, "epochs": epochs, "restarts": restarts}.items():
        if count is not None:
            check_count(option, count)
    widths = _widths(hidden)
    with np.errstate(all="ignore"), single_threaded_blas():
        name, own = activation_named(activation)
        cases = Cases.of(Inputs(formula, data, weights), task == "classification")
        n_outputs, output, loss, classifies = output_layer(cases, task, loss)
        n_rows, n_inputs = len(cases.counted), cases.x.shape[1]
        widths = defaults.hidden(n_rows, n_inputs, n_outputs) if widths is None else widths
        network = Network((n_inputs, *widths, n_outputs), name, output, loss, own)
        if network.n_params > MAX_WEIGHTS:
            raise OptionError(f"This network has {network.n_params:,} weights; the limit is {MAX_WEIGHTS:,}.")
        if optimizer == "auto":
            optimizer = "adam" if learning_rate or batch_size else defaults.optimizer(network, n_rows)
        # Without a penalty, scaling cannot change an exact solution, and it saves digits.
        is_exact = optimizer == "lbfgs" and not widths and not l2
        training = Training(cases, network, standardize or is_exact, seed)
        stops_early = defaults.stops_early(network, n_rows) if early_stopping == "auto" else bool(early_stopping)
        if validation is not None or stops_early:
            training.hold_out(defaults.validation_share(n_rows) if validation is None else validation)
        plan = Plan(
            optimizer,
            epochs or defaults.limit(optimizer),
            learning_rate,
            batch_size or defaults.batch_size(n_rows) if optimizer in ("sgd", "adam") else None,
            defaults.penalty(training, optimizer == "lbfgs" and not stops_early) if l2 is None and widths else l2,
            stops_early,
            may_stop=stops_early or epochs is None,
            restarts=(restarts or defaults.restarts(network, n_rows)) if widths else 1,
        )
        return NetworkFit._of(training, training.run(plan), classifies)


def _widths(hidden: Any) -> tuple[int, ...] | None:
    if isinstance(hidden, str):
        check_choice("hidden, unless it gives widths,", hidden, ("auto",))
        return None
    widths = list(hidden) if np.iterable(hidden) else [hidden]
    if len(widths) > MAX_LAYERS:
        raise OptionError(f"A network is limited to {MAX_LAYERS} hidden layers.")
    for width in widths:
        check_count("Each width in hidden", width, int(len(widths) > 1))
    return tuple(int(width) for width in widths if width)


def _check_training(optimizer: str, rate: Any, batch_size: Any, l2: Any, early_stopping: Any, standardize: Any) -> None:
    check_choice("optimizer", optimizer, ("auto", *OPTIMIZERS))
    if rate is not None:
        check_between("learning_rate", rate, 0, math.inf)
        if optimizer == "lbfgs":
            raise OptionError("L-BFGS chooses its own steps, so it takes no learning_rate.")
    if batch_size is not None and optimizer not in ("auto", "sgd", "adam"):
        raise OptionError(f"batch_size is for sgd and adam; {optimizer} reads every row for each step.")
    if l2 is not None and (np.ndim(l2) or l2 != 0):
        check_between("l2", None if np.ndim(l2) else l2, 0, math.inf)  # type: ignore[arg-type]
    if early_stopping != "auto":
        check_flag("early_stopping, unless 'auto',", early_stopping)
    check_flag("standardize", standardize)
