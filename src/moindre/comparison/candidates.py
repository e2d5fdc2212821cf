"""The models of the recipe, from the simplest. Each makes all its choices from the rows that it is given."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from moindre.comparison.splits import INNER_FOLDS
from moindre.comparison.study import Study
from moindre.core.arrays import Array
from moindre.data.columns import numbers
from moindre.data.table import Table
from moindre.formula.evaluation import evaluate
from moindre.models.additive.gam import gam
from moindre.models.elastic_net.cv_glmnet import cv_glmnet
from moindre.models.elastic_net.glmnet import glmnet
from moindre.models.glm import glm
from moindre.models.lm import lm
from moindre.models.neural.neuralnet import neuralnet
from moindre.models.pursuit.ppr import ppr

_MOST_CURVES, _MOST_CROSSED, _MOST_PROJECTED = 40, 8, 100
_FEWEST_CURVED_VALUES, _MOST_TUNED_ROWS, _ENOUGH_FOR_A_NET = 6, 10_000, 100


class InapplicableError(Exception):
    """These data give a model nothing to do."""


class Sample(NamedTuple):
    """Training rows, as the fitters take them."""

    study: Study
    table: Table
    options: dict[str, Any]
    n_rows: int
    inner_folds: Array | None
    seed: int
    is_final: bool

    @property
    def family(self) -> str:
        return {0: "gaussian", 2: "binomial"}.get(self.study.n_classes, "multinomial")

    def curvable(self) -> dict[str, int]:
        """The terms that are one number, and how many different values each has."""
        design, counts = self.study.learning.design, {}
        if len(design.terms) > 10 * _MOST_CURVES:
            raise InapplicableError("there are too many columns")
        for term in design.terms:
            if len(term.parts) == 1 and term.parts[0].coding == "numbers" and term.width == 1:
                values = numbers(evaluate(design.variables[term.variables[0]].expression, self.table.whole()))
                counts[term.label] = len(np.unique(values[np.isfinite(values)]))
        if not (counts := {name: count for name, count in counts.items() if count >= _FEWEST_CURVED_VALUES}):
            raise InapplicableError("no predictor is a number with enough different values")
        if len(counts) > _MOST_CURVES or 2 * (design.width + len(counts)) > self.n_rows:
            raise InapplicableError("there are too many columns for the rows")
        return counts

    def formula(self, curves: list[str], replaced: dict[str, int]) -> str:
        terms = self.study.learning.terms
        kept = [terms.label(term) for term in terms.terms if terms.label(term) not in replaced]
        return f"{terms.labels[0]} ~ {' + '.join([*curves, *kept, *(terms.labels[at] for at in terms.offsets)])}"


def _unpenalised(sample: Sample, formula: str) -> Any:
    if sample.family == "gaussian":
        return lm(formula, sample.table, **sample.options)
    if sample.family == "binomial":
        return glm(_with_factor_response(sample, formula), sample.table, "binomial", **sample.options)
    return neuralnet(formula, sample.table, 0, task="classification", **sample.options)


def _with_factor_response(sample: Sample, formula: str) -> str:
    """Two numbers other than 0 and 1 are classes only if the formula says so."""
    response = sample.study.learning.design.response
    is_numeric = (
        response.levels and type(response.levels[0]) in (int, float) and not response.label.startswith("factor(")
    )
    return f"factor({response.label}){formula[len(response.label) :]}" if is_numeric else formula


def _baseline(sample: Sample) -> Any:
    if sample.family == "multinomial":
        return glmnet(sample.study.formula, sample.table, sample.family, lambda_=1e10, **sample.options)
    return _unpenalised(sample, sample.study.learning.terms.with_terms(()).text.removesuffix(" - 1"))


def _penalised(sample: Sample, alpha: int) -> Any:
    formula, table, family = sample.study.formula, sample.table, sample.family
    folds: dict[str, Any] = (
        {"foldid": sample.inner_folds}
        if sample.inner_folds is not None
        else {"nfolds": min(INNER_FOLDS, sample.n_rows)}
    )
    # Ridge's usual path stops well short of least squares, which nearly collinear but precise data need.
    ratio = 1e-8 if alpha == 0 and sample.study.learning.design.width < sample.n_rows else None
    tuning: dict[str, Any] = {"nlambda": 50, "lambda_min_ratio": ratio, "seed": sample.seed, **folds}
    tuned = cv_glmnet(formula, table, family, alpha=alpha, **tuning, **sample.options)
    return (
        glmnet(formula, table, family, alpha=alpha, lambda_=tuned.lambda_min, **sample.options)
        if sample.is_final
        else tuned
    )


def _polynomial(sample: Sample) -> Any:
    """Of degree two, with the products of pairs where the rows allow."""
    curved = sample.curvable()
    width = sample.study.learning.design.width + len(curved) * (len(curved) + 1) // 2
    curves = [f"poly({name}, 2)" for name in curved]
    if 1 < len(curved) <= _MOST_CROSSED and 4 * width <= sample.n_rows:
        curves = [f"poly({', '.join(curved)}, degree = 2)"]
    return _unpenalised(sample, sample.formula(curves, curved))


def _additive(sample: Sample) -> Any:
    if sample.family == "multinomial":
        raise InapplicableError("it takes at most two classes")
    curved = sample.curvable()
    most = min(max((sample.n_rows // 2 - sample.study.learning.design.width) // len(curved) + 2, 3), 10)
    formula = sample.formula(
        [f's({name}, bs = "cr", k = {min(most, count)})' for name, count in curved.items()], curved
    )
    return gam(_with_factor_response(sample, formula), sample.table, sample.family, method="REML", **sample.options)


def _pursuit(sample: Sample) -> Any:
    width = sample.study.learning.design.width
    if sample.study.n_classes:
        raise InapplicableError("it does not give probabilities")
    if width > _MOST_PROJECTED or 3 * width > sample.n_rows:
        raise InapplicableError("there are too many columns for the rows")
    most = min(max(sample.n_rows // (8 * width), 1), 4)
    nterms = "auto" if most > 1 and sample.n_rows <= _MOST_TUNED_ROWS else most
    return ppr(sample.study.formula, sample.table, nterms, most, seed=sample.seed, **sample.options)


def _network(sample: Sample) -> Any:
    if sample.study.learning.design.offsets:
        raise InapplicableError("it takes no offset")
    if sample.n_rows < min(3 * sample.study.learning.design.width, _ENOUGH_FOR_A_NET):
        raise InapplicableError("there are too many columns for the rows")
    task = "classification" if sample.study.n_classes else "regression"
    return neuralnet(sample.study.formula, sample.table, task=task, seed=sample.seed, **sample.options)


class Candidate(NamedTuple):
    title: str
    fit: Callable[[Sample], Any]
    is_linear: bool


def candidates(study: Study) -> dict[str, Candidate]:
    plain = ("glm", "logistic regression") if study.n_classes else ("lm", "least squares")
    return {
        "baseline": Candidate("the baseline, which ignores every predictor", _baseline, True),
        plain[0]: Candidate(plain[1], lambda sample: _unpenalised(sample, study.formula), True),
        "ridge": Candidate("ridge regression", lambda sample: _penalised(sample, 0), True),
        "lasso": Candidate("the lasso", lambda sample: _penalised(sample, 1), True),
        "polynomial": Candidate("a polynomial of degree two", _polynomial, False),
        "gam": Candidate("an additive model", _additive, False),
        "ppr": Candidate("projection pursuit", _pursuit, False),
        "neuralnet": Candidate("a neural network", _network, False),
    }
