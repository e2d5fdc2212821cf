"""Held-out losses, and the table that they make."""

import math
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from moindre.comparison.candidates import Candidate, Sample
from moindre.comparison.splits import Scheme
from moindre.comparison.study import Study
from moindre.core.arrays import Array
from moindre.core.errors import DataError, FitError, counted
from moindre.core.progress import Progress
from moindre.data.columns import Factor, recode

if TYPE_CHECKING:
    import pandas as pd

# As in glmnet, one confident mistake must not decide the result.
_LEAST_CHANCE = 1e-5


class Scores(NamedTuple):
    """Means, for each fold."""

    losses: Array
    accuracies: Array
    seconds: float


class Trial:
    """The folds, opened once for all the models."""

    def __init__(self, study: Study, scheme: Scheme, seed: int) -> None:
        self.study, self.folds, self.notes = study, [], []
        self._unit, factors, n_unseen = 1.0 if study.n_classes else float(np.ptp(study.y)), study.factor_codes(), 0
        for fold in range(1, int(scheme.folds.max()) + 1):
            train, held = scheme.training(fold), np.flatnonzero(scheme.folds == fold)
            is_known = np.logical_and.reduce([held >= 0, *(np.isin(codes[held], codes[train]) for codes in factors)])
            n_unseen += int((~is_known).sum())
            if is_known.any():
                sample = Sample(
                    study, study.table(train), study.options(train), len(train), scheme.inner(train), seed, False
                )
                self.folds.append((sample, held[is_known], study.table(held[is_known])))
        if len(self.folds) < 2:
            raise DataError(
                "The held-out rows have levels that no training row has. Leave that factor out of the formula."
            )
        if n_unseen:
            self.notes.append(f"Not scored: {counted(n_unseen, 'row')}, with a level that the training rows lack.")
        totals = np.array([study.weights[held].sum() for _, held, _ in self.folds])
        self._shares = totals / totals.sum()

    def run(self, candidate: Candidate, progress: Progress) -> Scores:
        start, means = time.perf_counter(), []
        for sample, held, table in self.folds:
            fit = candidate.fit(sample)
            predicted = fit.predict(table, s="lambda_min") if hasattr(fit, "lambda_min") else fit.predict(table)
            means.append(
                np.average(self._losses(fit, predicted, self.study.y[held]), axis=1, weights=self.study.weights[held])
            )
            progress.advance(1)
        if not np.isfinite(means).all():
            raise FitError("Some held-out rows got no prediction. If they lie beyond a cut(), give it its breaks.")
        return Scores(*np.array(means).T, time.perf_counter() - start)  # type: ignore[call-arg]

    def _losses(self, fit: Any, predicted: Array, y: Array) -> Array:
        if not self.study.n_classes:
            return np.array([np.square((predicted - y) / self._unit), np.zeros(len(y))])
        chances = np.zeros((len(y), self.study.n_classes))
        # The training rows may lack a class.
        own = tuple(fit._learning.design.response.levels) or (0, 1)
        levels = self.study.learning.design.response.levels or (0, 1)
        places = recode(Factor(np.arange(len(own)), own, "factor"), levels)
        chances[:, places] = predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
        given = chances[np.arange(len(y)), y.astype(np.intp)]
        return np.array([-np.log(np.maximum(given, _LEAST_CHANCE)), chances.argmax(axis=1) == y])

    def _standard_error(self, per_fold: Array) -> float:
        return math.sqrt(self._shares @ np.square(per_fold - self._shares @ per_fold) / (len(per_fold) - 1))

    def table(self, scores: dict[str, Scores], failures: dict[str, str]) -> "pd.DataFrame":
        import pandas as pd

        def error_and_parts(found: Scores) -> tuple[float, Array]:
            """Each fold's part in a root mean square is by the delta method."""
            mean = float(self._shares @ found.losses)
            if self.study.n_classes:
                return mean, found.losses
            return self._unit * math.sqrt(mean), self._unit * found.losses / (2 * math.sqrt(mean) or 1.0)

        errors, rows = {name: error_and_parts(found) for name, found in scores.items()}, {}
        lowest, lowest_parts = min(errors.values(), key=lambda pair: pair[0])
        for name, (error, parts) in errors.items():
            rows[name] = {
                "error": error,
                "std_error": self._standard_error(parts),
                "difference": error - lowest,
                "difference_se": self._standard_error(parts - lowest_parts),
            }
            if self.study.n_classes:
                rows[name]["accuracy"] = float(self._shares @ scores[name].accuracies)
            rows[name]["seconds"] = scores[name].seconds
        table = pd.DataFrame.from_dict(rows, "index").sort_values("error", kind="stable")
        table = table.reindex([*table.index, *failures]).rename_axis("model")
        return table.assign(failure=[failures.get(name, "") for name in table.index]) if failures else table
