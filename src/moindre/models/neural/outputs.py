"""Chooses a network's output layer and loss from its response."""

from moindre.core.errors import DataError
from moindre.design.learning import check_response
from moindre.models.neural.cases import Cases

TASKS, LOSSES = ("auto", "regression", "classification"), ("squared", "cross_entropy")


def check_proportions(cases: Cases) -> None:
    low, high = cases.y[cases.counted].min(), cases.y[cases.counted].max()
    if low < 0 or high > 1:
        name = cases.coding.learning.design.response.label
        raise DataError(f"A sigmoid lies between 0 and 1, but the response {name} runs from {low:g} to {high:g}.")


def output_layer(cases: Cases, task: str, loss: str) -> tuple[int, str, str, bool]:
    """The number of outputs, their activation, the loss, and whether the net classifies."""
    design, classes = cases.coding.learning.design, cases.coding.classes
    if task == "classification" and not classes:
        raise DataError(f"To classify by several responses, each column of {design.response.label} must be 0 or 1.")
    if classes and task != "regression":
        loss = "cross_entropy" if loss == "auto" else loss
        return (len(classes), "softmax", loss, True) if len(classes) > 2 else (cases.y.shape[1], "sigmoid", loss, True)
    if len(classes) > 2:
        check_response(design, "regression", takes_counts=False)
    if loss != "cross_entropy":
        return cases.y.shape[1], "identity", "squared", False
    check_proportions(cases)
    return cases.y.shape[1], "sigmoid", loss, False
