"""Projection pursuit regression."""

from typing import Any

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import Doubt, OptionError, check_choice, check_count, counted
from moindre.core.families import GAUSSIAN
from moindre.core.progress import Progress
from moindre.core.summaries import merge
from moindre.core.threads import map_reduce, single_threaded_blas
from moindre.design.learning import Inputs, check_offsets, check_response, learn_design
from moindre.design.rows import Rows
from moindre.models.extrapolation import response_range
from moindre.models.folds import random_folds
from moindre.models.origin import fitter
from moindre.models.pursuit.fit import Directions, PursuitFit
from moindre.models.pursuit.whitening import Whitened, whiten
from moindre.solvers.pursuit import Pursuit
from moindre.solvers.ridge_functions import SMOOTHERS

MAX_COLUMNS, MAX_TERMS = 1_000, 100
_AUTO_TERMS, _FOLDS = 5, 5
_AS_GOOD = 1.02  # fewer terms are preferred within this factor of the least held-out error


@fitter
def ppr(
    formula: Any,
    data: Any,
    nterms: int | str = 2,
    max_terms: int | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    smoother: str = "spline",
    seed: int = 0,
) -> PursuitFit:
    """Fits a sum of `nterms` smooth functions of projections, from `(formula, data)` or `(x, y)`.

    It grows to `max_terms` terms first, and drops the least important. `nterms="auto"` chooses by cross-validation,
    whose folds `seed` fixes. `smoother` is "spline" or "supsmu". Several responses are `cbind(a, b)`, or columns of y.
    """
    check_choice("smoother", smoother, SMOOTHERS)
    fewest, most = _term_counts(nterms, max_terms)
    with np.errstate(all="ignore"), single_threaded_blas():
        learning = learn_design(Inputs(formula, data, weights, offset), MAX_COLUMNS)
        design = learning.design.with_intercept()
        check_offsets(design)
        notes = [*learning.notes, *(check_response(design, "ppr", False) if design.response.levels else ())]
        rows = Rows(design, learning.source, GAUSSIAN)
        table = whiten(rows, notes)
        counts = table.weights > 0
        z, target, shares = (
            each if counts.all() else np.ascontiguousarray(each[..., counts])
            for each in (table.z, table.target, table.weights)
        )
        with Progress("ppr", (2 * most - fewest) * (1 + _FOLDS * (nterms == "auto"))) as progress:
            validated = _validate(z, target, shares, smoother, most, seed, progress) if nterms == "auto" else None
            fewest = fewest if validated is None else int(np.argmax(validated <= _AS_GOOD * validated.min())) + 1
            pursuit = Pursuit(z, target, shares, smoother, progress)
            pruned = dict(pursuit.stages(fewest, most))
            errors = pursuit.early_errors | pruned
        stage = pursuit.stage()
        projections = stage.directions @ table.z
        fitted = stage.predict(projections) * table.scales + table.centres + table.offset[:, None]
        glance = _glance(rows, table, errors[fewest], fewest)
    if fewest * (len(z) + 2) >= rows.census.nobs * len(target):
        notes.append(
            Doubt(f"{counted(fewest, 'term')} of {len(z)} columns can fit these few rows by chance. Use fewer.")
        )
    slopes = table.whitening @ stage.directions.T
    directions = Directions(rows.standardisation, slopes, rows.standardisation.in_data_units(slopes))
    return PursuitFit(
        notes=tuple(notes),
        _learning=learning._replace(design=design),
        _glance=glance,
        _stage=stage,
        _directions=directions,
        _table=table._replace(z=projections),
        _fitted=fitted,
        _errors=errors,
        _validated=validated,
        _labels=rows.labels(),
        _response_range=response_range((table.y - table.offset).T, table.weights),
    )


def _term_counts(nterms: Any, max_terms: Any) -> tuple[int, int]:
    if is_auto := isinstance(nterms, str):
        check_choice("nterms, unless a number,", nterms, ("auto",))
    fewest = 1 if is_auto else nterms
    check_count("nterms", fewest)
    most = max_terms if max_terms is not None else _AUTO_TERMS if is_auto else fewest
    check_count("max_terms", most, fewest)
    if most > MAX_TERMS:
        raise OptionError(f"A model is limited to {MAX_TERMS} terms.")
    return int(fewest), int(most)


def _validate(z: Array, y: Array, weights: Array, smoother: str, most: int, seed: int, progress: Progress) -> Array:
    """The held-out mean squared error of the standardised responses, for 1 to `most` terms."""
    folds = random_folds(np.zeros(len(weights), np.int8), _FOLDS, seed)

    def of_fold(fold: int) -> Array:
        held, errors = folds == fold, np.empty(most)
        own = weights[~held]
        pursuit = Pursuit(np.ascontiguousarray(z[:, ~held]), y[:, ~held], own / own.sum(), smoother, progress)
        for count, _ in pursuit.stages(1, most):
            stage = pursuit.stage()
            errors[count - 1] = (
                np.square(y[:, held] - stage.predict(stage.directions @ z[:, held]).T).mean(axis=0) @ weights[held]
            )
        return np.nan_to_num(errors, nan=np.inf)

    errors: Array = map_reduce(of_fold, range(1, _FOLDS + 1), merge)
    return errors


def _glance(rows: Rows, table: Whitened, error: float, n_terms: int) -> dict[str, float]:
    """With several responses, sums of squares are those of the standardised ones."""
    unit = float(table.scales[0]) if len(table.scales) == 1 else 1.0
    null = rows.census.total_weight * len(table.scales) * unit * unit
    share = error / len(table.scales)
    return {
        "r_squared": 1 - share,
        "deviance": null * share,
        "null_deviance": null,
        "nterms": n_terms,
        "nobs": rows.census.nobs,
    }
