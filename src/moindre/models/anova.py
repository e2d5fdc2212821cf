"""Tests between nested models: `anova` and `drop1`."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from moindre.core.arrays import Array
from moindre.core.blocks import Block
from moindre.core.errors import FitError, OptionError, check_between, check_choice
from moindre.formula.terms import outermost
from moindre.models.glm import GeneralisedFit
from moindre.models.lm import LinearFit
from moindre.models.parametric import ParametricFit, Submodel

if TYPE_CHECKING:
    import pandas as pd

_PROJECTIONS = 4


def anova(*fits: ParametricFit, test: str | None = None) -> "pd.DataFrame":
    """For one fit, each term after those before it. For several nested fits, each against the one before.

    `test` is "F", the default where the dispersion is estimated, or "Chisq".
    """
    check_fits("anova", fits)
    with np.errstate(all="ignore"):
        if len(fits) > 1:
            return _nested(fits, test)
        return _sequential_lm(fits[0], test) if isinstance(fits[0], LinearFit) else _sequential_glm(fits[0], test)


def drop1(fit: ParametricFit, *, test: str | None = None, k: float = 2.0) -> "pd.DataFrame":
    """The effect of dropping each term that no interaction contains. `k` is the AIC's penalty per coefficient."""
    check_fits("drop1", [fit])
    check_penalty(k)
    terms = fit._rows.design.terms
    droppable = set(outermost([term.variables for term in terms]))
    dropped = [term for term in terms if term.variables in droppable]
    with np.errstate(all="ignore"):
        models = [_whole(fit)] + [fit._submodel([other for other in terms if other is not term]) for term in dropped]
        deviance, rank = np.array(models).T
        df, change, nobs = rank[0] - rank, np.maximum(deviance - deviance[0], 0.0), fit._glance["nobs"]
        df[0] = change[0] = np.nan
        is_gaussian = fit._rows.family.name == "gaussian"
        scaled = nobs * np.log(deviance / deviance[0]) if is_gaussian else (deviance - deviance[0]) / fit._sigma**2
        if _uses_f(fit, test):
            # Here R divides by the mean deviance, where its anova divides by the dispersion.
            df_residual = fit._glance["df_residual"]
            tests = _tests(change / (deviance[0] / df_residual), df, df_residual)
        else:
            tests = _tests(scaled, df, None)
            tests["statistic"][df == 0] = 0.0
        aic = selection_aic(fit, k) + scaled + k * (rank - rank[0])
    columns = {"sum_sq": change, "rss": deviance} if isinstance(fit, LinearFit) else {"deviance": deviance}
    return _frame({"df": df, **columns, "aic": aic, **tests}, ["<none>", *(term.label for term in dropped)])


def check_fits(function: str, fits: Sequence[Any]) -> None:
    if not fits or not all(isinstance(fit, LinearFit | GeneralisedFit) for fit in fits):
        raise OptionError(
            f"{function} takes the results of lm or glm. For a gam, see its smooths, and compare fits by AIC."
        )
    if any(0 < fit._sigma < 1e-153 or math.isinf(fit._glance["deviance"]) for fit in fits):
        raise FitError(f"{function} needs sums of squares, which are out of range. Change the units of the response.")


def check_penalty(k: float) -> None:
    if k != 0:
        check_between("k", k, 0, math.inf)


def linear_aic(model: Submodel, nobs: float, k: float) -> float:
    """R's `extractAIC`, which differs from the AIC of `glance` by a constant."""
    return (nobs * math.log(model.deviance / nobs) if model.deviance else -math.inf) + k * model.rank


def selection_aic(fit: ParametricFit, k: float) -> float:
    if isinstance(fit, LinearFit):
        return linear_aic(_whole(fit), fit._glance["nobs"], k)
    return fit._glance["aic"] + (k - 2) * _whole(fit).rank


def _whole(fit: ParametricFit) -> Submodel:
    return Submodel(fit._glance["deviance"], int(fit._glance["nobs"] - fit._glance["df_residual"]))


def _uses_f(fit: ParametricFit, test: str | None) -> bool:
    if test is None:
        return fit._rows.family.estimates_dispersion
    check_choice("test", test, ("F", "Chisq", "LRT") if fit._rows.family.estimates_dispersion else ("Chisq", "LRT"))
    return test == "F"


def _tests(scaled: Array, df: Array, df_residual: float | None) -> dict[str, Array]:
    """From changes in the scaled deviance: F tests, or without `df_residual` chi-squared ones."""
    scaled, df = np.where(np.abs(df) > 0, np.maximum(scaled * np.sign(df), 0.0), np.nan), np.abs(df)
    if df_residual is None:
        return {"statistic": scaled, "p_value": special.chdtrc(df, scaled)}
    return {"statistic": scaled / df, "p_value": special.fdtrc(df, df_residual, scaled / df)}


def _tests_within(fit: ParametricFit, change: Array, df: Array, test: str | None) -> dict[str, Array]:
    return _tests(change / fit._sigma / fit._sigma, df, fit._glance["df_residual"] if _uses_f(fit, test) else None)


def _sequential_lm(fit: LinearFit, test: str | None) -> "pd.DataFrame":
    rows = [(term.label, *found) for term, found in zip(fit._rows.design.terms, fit._sequential()) if found[0]]
    labels, *columns = zip(*rows, ("Residuals", fit._glance["df_residual"], fit._glance["deviance"]))
    df, squares = map(np.array, columns)
    tests = _tests_within(fit, np.append(squares[:-1], np.nan), df, test)
    return _frame({"df": df, "sum_sq": squares, "mean_sq": squares / df, **tests}, list(labels))


def _sequential_glm(fit: ParametricFit, test: str | None) -> "pd.DataFrame":
    terms = fit._rows.design.terms
    null = [Submodel(fit._glance["null_deviance"], int(fit._rows.design.intercept))] if terms else []
    models = [*null, *(fit._submodel(terms[:count]) for count in range(1, len(terms))), _whole(fit)]
    return _changes(fit, models, ["NULL", *(term.label for term in terms)], test)


def _nested(fits: Sequence[ParametricFit], test: str | None) -> "pd.DataFrame":
    for pair in pairwise(fits):
        _check_nested(*sorted(pair, key=lambda fit: _whole(fit).rank))
    largest = max(fits, key=lambda fit: _whole(fit).rank)
    return _changes(largest, [_whole(fit) for fit in fits], [fit.formula for fit in fits], test)


def _changes(largest: ParametricFit, models: list[Submodel], labels: list[str], test: str | None) -> "pd.DataFrame":
    deviance, rank = np.array(models).T
    df, change = np.diff(rank, prepend=np.nan), -np.diff(deviance, prepend=np.nan)
    total, difference = ("rss", "sum_sq") if isinstance(largest, LinearFit) else ("resid_deviance", "deviance")
    columns = {"df_residual": largest._glance["nobs"] - rank, total: deviance, "df": df, difference: change}
    return _frame(columns | _tests_within(largest, change, df, test), labels)


def _check_nested(small: ParametricFit, large: ParametricFit) -> None:
    """R takes this on trust, and prints a meaningless test where it fails."""
    names = f"{small.formula!r} and {large.formula!r}"
    if small._rows.family != large._rows.family:
        raise FitError(f"{names} have different families or links, so no test compares them.")
    counts = [fit._rows.census.n_complete for fit in (small, large)]
    if counts[0] != counts[1]:
        raise FitError(f"{names} use different rows ({counts[0]:,} and {counts[1]:,}). Drop incomplete rows first.")
    first, second = (fit._rows.collect(_response_and_weights) for fit in (small, large))
    if not np.allclose(first, second, rtol=1e-12, atol=0):
        raise FitError(f"{names} have different responses, weights or rows, so no test compares them.")
    if _whole(small).rank < _whole(large).rank and not _can_reproduce(large, small.predict(type="link")):
        raise FitError(f"{names} are not nested: the second cannot reproduce the first. Compare their AIC instead.")


def _response_and_weights(block: Block) -> Array:
    return np.column_stack([block.y, block.row_weights])


def _can_reproduce(fit: ParametricFit, eta: Array) -> bool:
    """Whether some coefficients of this fit give the linear predictor `eta`."""
    rows, root, own = fit._rows, fit._fitted.solution.root, fit._fitted.coef
    target = np.zeros(rows.source.n_rows)
    target[rows.collect(lambda block: block.positions)] = eta

    def summarise(coef: Array, block: Block) -> tuple[Array, float, float]:
        weights = np.square(rows.family.working(block.y, block.weights, block.linear_predictor(own)).root_weights)
        wanted = target[block.positions]
        gap = wanted - block.linear_predictor(coef)
        return block.cross(weights * gap), float(weights @ np.square(gap)), float(weights @ np.square(wanted))

    cross, distance, size = rows.reduce(partial(summarise, own))
    coef = own
    # A glm's `root` is for the weights of its last iteration but one, so one projection may leave a little.
    for _ in range(_PROJECTIONS):
        coef = coef + root @ (cross @ root)
        cross, left, _size = rows.reduce(partial(summarise, coef))
        if left <= 1e-8 * distance + 1e-20 * size:
            return True
    return False


def _frame(columns: dict[str, Array], labels: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=labels)
