"""Runs the recipe: every model on the same folds, and then the simplest good one on all the rows."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from moindre.comparison.advice import advise, good_enough
from moindre.comparison.candidates import Candidate, InapplicableError, Sample, candidates
from moindre.comparison.result import Comparison
from moindre.comparison.scoring import Scores, Trial
from moindre.comparison.splits import Scheme, choose_scheme
from moindre.comparison.study import Study
from moindre.core.errors import Doubt, FitError, FitWarning, MoindreError, OptionError, check_choice, listing
from moindre.core.progress import Progress
from moindre.data.frames import has_column_names, open_matrix, open_table
from moindre.design.learning import Inputs
from moindre.models.neural.outputs import TASKS
from moindre.models.origin import data_code, fitter


@fitter
def compare(
    formula: Any,
    data: Any,
    nfolds: int = 10,
    *,
    folds: str = "auto",
    time: Any = None,
    groups: Any = None,
    foldid: Any = None,
    task: str = "auto",
    models: Sequence[str] | None = None,
    weights: Any = None,
    seed: int = 0,
) -> Comparison:
    """Cross-validates each model that applies, and recommends the simplest that the best does not clearly beat.

    `folds` is "random" or "forward"; by default, forward if the data have a date column. `time` orders forward folds,
    `groups` are kept whole, and `foldid` gives the folds outright: each is a column's name, or an entry per row.
    """
    check_choice("task", task, TASKS)
    check_choice("folds", folds, ("auto", "random", "forward"))
    if (
        sum(each is not None for each in (time, groups, foldid))
        + (folds == "random" or (folds == "forward" and time is None))
        > 1
    ):
        raise OptionError("Give only one of folds, time, groups and foldid.")
    given = data if isinstance(formula, str) else formula
    table = open_table(given) if isinstance(formula, str) or has_column_names(given) else open_matrix(given)
    first, second = (formula, table) if isinstance(formula, str) else (table, data)
    table.code = data_code(data)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=FitWarning):
        study = Study.of(Inputs(first, second, weights, None, foldid if groups is None else groups), task)
        scheme = choose_scheme(study, table, folds, nfolds, time, groups is not None, seed)
        trial, entrants = Trial(study, scheme, seed), _chosen(candidates(study), models)
        scores, failures, skipped = _run(trial, entrants)
        while True:
            if not scores:
                raise FitError(f"No model could be fitted. {next(iter((failures or skipped).values()))}")
            results = trial.table(scores, failures)
            name = good_enough(results, entrants)[0]
            try:
                best = entrants[name].fit(_all_rows(study, scheme, seed))
                break
            except (MoindreError, InapplicableError) as error:
                failures[name] = f"On all the rows: {error}"
                del scores[name]
        advice = advise(study, results, entrants, name, best)
    notes = list(dict.fromkeys([*study.notes, *table.notes, *scheme.notes, *trial.notes]))
    for why in dict.fromkeys(skipped.values()):
        notes.append(f"Not tried, because {why}: {listing(other for other in skipped if skipped[other] == why)}.")
    notes += [
        Doubt(f"In the recommended fit: {note}") for note in best.notes if isinstance(note, Doubt) and note not in notes
    ]
    return Comparison(tuple(notes), best, name, advice, results, study.learning, scheme, study.n_classes > 0)


def _chosen(known: dict[str, Candidate], names: Sequence[str] | None) -> dict[str, Candidate]:
    names = list(known) if names is None else [names] if isinstance(names, str) else names
    for name in names:
        check_choice("A model", name, known)
    return {name: candidate for name, candidate in known.items() if name in (*names, "baseline")}


def _run(trial: Trial, entrants: dict[str, Candidate]) -> tuple[dict[str, Scores], dict[str, str], dict[str, str]]:
    scores, failures, skipped = {}, {}, {}
    with Progress("compare", len(entrants) * len(trial.folds)) as progress:
        for name, candidate in entrants.items():
            try:
                scores[name] = trial.run(candidate, progress)
            except InapplicableError as reason:
                skipped[name] = str(reason)
                progress.advance(len(trial.folds))
            except (MoindreError, np.linalg.LinAlgError) as error:
                failures[name] = str(error)
    return scores, failures, skipped


def _all_rows(study: Study, scheme: Scheme, seed: int) -> Sample:
    """The data as given, so that the fit reports the rows that it drops, and its call reproduces it."""
    table, inner = study.table(), scheme.inner(np.arange(len(study.y)))
    if inner is not None:
        inner, own = np.ones(table.n_rows, np.intp), inner
        inner[study.positions] = own
    return Sample(study, table, study.options(), len(study.y), inner, seed, True)
