"""Picks a model from the table, and says why in plain words."""

from typing import Any

import numpy as np

from moindre.comparison.candidates import Candidate
from moindre.comparison.study import Study
from moindre.core.errors import listing

_COLLINEAR = 10.0  # a variance inflation factor
_MOST_INSPECTED = 1_000


def good_enough(table: Any, candidates: dict[str, Candidate]) -> list[str]:
    """Those within one standard error of the lowest, from the simplest. Errors that are only rounding tie."""
    rounding = 1e-9 * table.error.get("baseline", table.error.iloc[0])
    limit = table.error.iloc[0] + table.std_error.iloc[0] + rounding
    return [name for name in candidates if table.error.get(name, np.inf) <= limit]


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
    lowest, error, good = table.index[0], table.error, good_enough(table, candidates)
    sentences = [f"Use {candidates[chosen].title} ({chosen})."]
    if chosen == lowest:
        sentences.append(
            f"It has the lowest error, {error[chosen]:.4g}, and no simpler model comes within one standard error."
        )
    else:
        sentences.append(
            f"It is the simplest model whose error, {error[chosen]:.4g}, is within one standard error of the lowest, "
            f"{error[lowest]:.4g} ({lowest})."
        )
    linear = error[[name for name in error.dropna().index if candidates[name].is_linear]]
    if failed := table.index[error.isna()].tolist():
        sentences.append(f"This leaves out {listing(failed)}, which failed.")
    if error.count() == 1:
        return " ".join([*sentences[:1], "No other model could be scored, so this says nothing about the predictors."])
    if chosen == "baseline":
        sentences.append("No model clearly beats it, so these predictors tell little about new rows.")
    elif not candidates[chosen].is_linear and len(linear) and not set(good) & set(linear.index):
        shape = "curvature" if chosen == "gam" else "curvature, or predictors that act together"
        sentences.append(f"The data show {shape}: the best linear model has an error of {linear.min():.4g}.")
    elif len(linear) < error.count():
        sentences.append("Allowing for curvature gains nothing clear.")
    return " ".join([*sentences, *_about_columns(study, chosen, best)])


def _about_columns(study: Study, chosen: str, best: Any) -> list[str]:
    count, n_rows = study.learning.design.width - study.learning.design.intercept, len(study.y)
    sentences = []
    if count >= n_rows:
        sentences.append(
            f"There are more columns ({count:,}) than rows ({n_rows:,}) can determine, so a penalty is needed."
        )
    elif 5 * count > n_rows and chosen in ("ridge", "lasso"):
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
