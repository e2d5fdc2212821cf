"""How held-out predictions are scored, with glmnet's conventions."""

from typing import NamedTuple

import numpy as np

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import check_choice
from moindre.core.families import GAUSSIAN
from moindre.models.elastic_net.data import NetData
from moindre.models.elastic_net.problem import Problem
from moindre.solvers.penalised.path import Path

TITLES = {
    "deviance": "Deviance",
    "mse": "Mean-Squared Error",
    "mae": "Mean Absolute Error",
    "class": "Misclassification Error",
    "auc": "AUC",
}
_FOR_CLASSES = {"binomial": ("class", "auc"), "multinomial": ("class",)}
# glmnet keeps one confident mistake from deciding the deviance.
_LEAST_CHANCE = 1e-5


class Scores(NamedTuple):
    """A row for each group, which is a fold or a single row, and a column for each lambda."""

    weights: Array
    measure: Array
    deviance: Array


def measure_named(measure: str, family: str) -> str:
    measure = "class" if measure == "misclassification" else measure
    check_choice(f"The measure of a {family} model", measure, ("deviance", "mse", "mae", *_FOR_CLASSES.get(family, ())))
    return "mse" if (measure, family) == ("deviance", "gaussian") else measure


def _losses(measure: str, data: NetData, y: Array, eta: Array) -> Array:
    """Shape (rows, lambdas), from `eta` of shape (rows, lambdas, outputs)."""
    mu, observed = data.loss.mean(eta), data.loss.observed(y)[:, None]
    if data.family == "binomial":
        mu, observed = np.concatenate([1 - mu, mu], axis=2), np.concatenate([1 - observed, observed], axis=2)
    if measure == "class":
        terms = observed * (mu.argmax(axis=2)[..., None] != np.arange(mu.shape[2]))
    elif measure != "deviance":
        terms = np.abs(observed - mu) if measure == "mae" else np.square(observed - mu)
    elif mu.shape[2] > 1:
        terms = 2 * observed * np.log(np.maximum(observed, 1e-300) / mu.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    else:
        terms = data.loss.family.unit_deviance(observed, mu)
    losses: Array = np.einsum("ijk->ij", terms)
    return losses


def _auc(y: Array, weights: Array, eta: Array) -> float:
    """The chance that a success outranks a failure, with ties counted as half."""
    ranks = np.unique(eta, return_inverse=True)[1]
    successes, failures = np.bincount(ranks, weights * y), np.bincount(ranks, weights * (1 - y))
    return float(successes @ (failures.cumsum() - failures / 2) / (successes.sum() * failures.sum()))


def score_fold(problem: Problem, fold: int, path: Path, measure: str, by_row: bool) -> Scores:
    """`path` was fitted without this fold, and like the scores is in the problem's units."""
    data, folds = problem.data, problem.folds
    assert folds is not None
    flat = path.coefs.reshape(len(path.columns), -1)
    if problem.fold_grams is not None and measure == "mse" and not by_row:
        # The squared errors are a quadratic form in the fold's own cross-products, so no row is read.
        gram, at = problem.fold_grams[fold - 1], np.append(path.columns, -1)
        errors = np.vstack([flat, -np.ones(flat.shape[1])])
        mean = np.einsum("ij,ij->j", errors, gram[at][:, at] @ errors)[None].clip(0.0) / gram[0, 0]
        return Scores(gram[0, :1], mean, mean)

    def summarise(whole: Block) -> list[tuple[Array, ...]]:
        is_held = folds[whole.positions] == fold
        block = whole.only_columns(path.columns).only_rows(
            is_held if whole.weights is None else is_held & (whole.weights > 0)
        )
        y, weights = block.y, block.row_weights
        eta = block.times(flat).reshape(len(block), *path.coefs.shape[1:])
        if data.family == GAUSSIAN.name:
            y = problem.target.of(block) if isinstance(whole, Block) else y
        elif block.offset is not None:
            eta += block.offset[:, None, None] if block.offset.ndim == 1 else block.offset[:, None]
        deviance = _losses("deviance", data, y, eta)
        losses = (
            eta[..., 0] if measure == "auc" else deviance if measure == "deviance" else _losses(measure, data, y, eta)
        )
        if by_row or measure == "auc":
            return [(weights, losses, deviance, y)]
        total = weights.sum(keepdims=True)
        return [
            (total, (weights @ losses)[None] / (total + 1e-300), (weights @ deviance)[None] / (total + 1e-300), total)
        ]

    weights, losses, deviance, y = map(np.concatenate, zip(*problem.source.reduce(summarise)))
    if by_row:
        return Scores(weights, losses, deviance)
    shares = weights / weights.sum()
    mean = np.array([_auc(y, weights, eta) for eta in losses.T]) if measure == "auc" else shares @ losses
    return Scores(weights.sum(keepdims=True), mean[None], (shares @ deviance)[None])
