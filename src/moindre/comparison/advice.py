"""Picks a model from the table, and says why in plain words."""

from typing import Any

import numpy as np

from moindre.comparison.candidates import Candidate
from moindre.comparison.study import Study
from moindre.core.errors import listing

CLEAR_DIFFERENCE = 2.0  # in paired standard errors
_COLLINEAR = 10.0  # a variance inflation factor
_MOST_INSPECTED = 1_000
_JOINT = "predictors that act together"


def good_enough(table: Any, candidates: dict[str, Candidate]) -> list[str]:
    """Those that the lowest does not clearly beat on the same folds, from the simplest.

    One wild fold makes a paired difference no larger than its own standard error, however large it is. So the error
    must also be within one standard error of the lowest. Errors that are only rounding tie.
    """
    rounding = 1e-9 * table.error.get("baseline", table.error.iloc[0])
    limits = np.minimum(CLEAR_DIFFERENCE * table.difference_se, table.std_error.iloc[0]) + rounding
    is_good = table.difference <= limits
    return [name for name in candidates if is_good.get(name, False)]


def _collinear_terms(study: Study) -> list[str]:
    design, rows = study.learning.design, study.rows
    if not design.intercept or not 2 < design.width < min(len(study.y), _MOST_INSPECTED):
        return []
    gram = rows.matrix(rows.reduce(lambda block: block.gram(np.zeros(len(block)), np.sqrt(block.row_weights))))[
        :-1, :-1
    ]
    covariance = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / gram[0, 0])
    sizes = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    correlation = covariance / sizes / sizes[:, None]
    np.fill_diagonal(correlation, 1 + 1e-9)
    inflation = np.linalg.pinv(correlation, hermitian=True).diagonal()
    return [term.label for term in design.terms if term.width == 1 and inflation[term.start - 1] > _COLLINEAR]


def advise(study: Study, table: Any, candidates: dict[str, Candidate], chosen: str, best: Any) -> str:
    errors = table.error.dropna()
    sentences = [f"Use {candidates[chosen].title} ({chosen})."]
    if len(errors) == 1:
        return f"{sentences[0]} No other model could be scored, so this says nothing about the predictors."
    lowest = errors.index[0]
    if chosen == lowest:
        sentences.append(f"It has the lowest error, {errors[chosen]:.4g}, and no simpler model comes close to it.")
    else:
        sentences.append(
            f"It is the simplest model whose error, {errors[chosen]:.4g}, is not clearly above the lowest, "
            f"{errors[lowest]:.4g} ({lowest}), on the same folds."
        )
    if failed := table.index[table.error.isna()].tolist():
        sentences.append(f"This leaves out {listing(failed)}, which failed.")
    tried = [name for name in candidates if name in errors.index and name != "baseline"]
    linear = [name for name in tried if candidates[name].is_linear]
    flexible = [name for name in tried if name not in linear]
    sentences.append(_about_shape(study, errors, chosen, linear, flexible))
    return " ".join([*sentences, *_about_columns(study, errors, chosen, best)])


def _about_shape(study: Study, errors: Any, chosen: str, linear: list[str], flexible: list[str]) -> str:
    """It speaks only of what the models that were scored could have found."""
    if chosen == "baseline":
        conclusion = ", so these predictors tell little about new rows" if linear and flexible else ""
        return f"Nothing that was tried ({listing(linear + flexible)}) clearly beats it{conclusion}."
    if not flexible:
        return "Only linear models were scored."
    if not linear:
        return "No linear model was scored, so one may do as well."
    # Where every predictor is a label, there is nothing to curve along.
    freedom = "curvature" if study.has_measurements() else _JOINT
    if chosen in linear:
        return f"Allowing for {freedom} gains nothing clear ({listing(flexible)})."
    least = errors[linear].min()
    if errors[chosen] >= least:
        return f"The best linear model has an error of {least:.4g}."
    if freedom != _JOINT and chosen != "gam" and len(study.learning.design.predictor_columns) > 1:
        freedom += f", or {_JOINT}"
    return f"The data show {freedom}: the best linear model has an error of {least:.4g}."


def _about_columns(study: Study, errors: Any, chosen: str, best: Any) -> list[str]:
    count, n_rows = study.learning.design.width - study.learning.design.intercept, len(study.y)
    sentences = []
    if count >= n_rows:
        sentences.append(
            f"There are more columns ({count:,}) than rows ({n_rows:,}) can determine, so a penalty is needed."
        )
    elif 5 * count > n_rows and chosen in ("ridge", "lasso") and {"lm", "glm"} & set(errors.index):
        sentences.append(f"There are many columns ({count:,}) for the rows ({n_rows:,}), so a penalty helps.")
    if chosen == "lasso":
        sentences.append(f"The lasso keeps {best.df[0]:,} of the {count:,} columns.")
    if collinear := _collinear_terms(study):
        effect = (
            "the penalty steadies them"
            if chosen in ("ridge", "lasso")
            else "do not read much into any one of their effects"
        )
        sentences.append(f"There is collinearity among {listing(collinear, 6)}; {effect}.")
    return sentences
