"""One neuron, trained by plain gradient descent."""

import math
from typing import Any

import numpy as np

from moindre.core.errors import OptionError, check_between, check_choice, check_count
from moindre.design.learning import Inputs, check_response
from moindre.models.neural.cases import Cases
from moindre.models.neural.fit import NetworkFit
from moindre.models.neural.outputs import LOSSES, check_proportions
from moindre.models.neural.plan import Plan
from moindre.models.neural.training import Training
from moindre.models.origin import fitter
from moindre.solvers.neural.network import Network, activation_named


@fitter
def gradient_descent(
    formula: Any,
    data: Any,
    activation: Any = "identity",
    loss: str = "squared",
    step: float | None = None,
    iterations: int = 1000,
    *,
    weights: Any = None,
    validation: Any = None,
    seed: int = 0,
) -> NetworkFit:
    """Starts from zero weights on the raw columns, and takes full-batch steps on the loss summed over the rows.

    The loss is half the squared error, or with a sigmoid the "cross_entropy". Without `step`, it picks one that cannot
    diverge. `validation` is a share of the rows, which `seed` draws, or other rows: a table, or a pair (x, y).
    """
    check_choice("loss", loss, LOSSES)
    check_count("iterations", iterations, 0)
    check_count("seed", seed, 0)
    if step is not None:
        check_between("step", step, 0, math.inf)
    with np.errstate(all="ignore"):
        name, own = activation_named(activation)
        if loss == "cross_entropy" and name != "sigmoid":
            raise OptionError("The cross-entropy needs probabilities. Give activation='sigmoid'.")
        cases = Cases.of(Inputs(formula, data, weights))
        check_response(cases.coding.learning.design, "one-neuron", takes_counts=False)
        if name == "sigmoid":
            check_proportions(cases)
        training = Training(cases, Network((cases.x.shape[1], 1), name, name, loss, own), False, seed)
        if validation is not None:
            training.hold_out(validation)
        return NetworkFit._of(
            training, training.run(Plan("gd", iterations, step, is_summed=True)), cases.coding.is_binary
        )
