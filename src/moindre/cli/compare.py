"""`moindre compare`."""

import warnings
from typing import Annotated

import typer

import moindre as md
from moindre.cli import data as given
from moindre.cli.terminal import print_json, tell


def compare(
    context: typer.Context,
    data: given.Data,
    formula: given.Formula = None,
    nfolds: Annotated[int | None, typer.Option(help="10 by default.")] = None,
    folds: Annotated[str | None, typer.Option(help="random or forward. By default, forward if rows are dated.")] = None,
    time: Annotated[str | None, typer.Option(help="The column that orders forward folds.")] = None,
    groups: Annotated[str | None, typer.Option(help="A column whose groups each stay in one fold.")] = None,
    foldid: Annotated[str | None, typer.Option(help="The column that holds each row's fold.")] = None,
    task: Annotated[str | None, typer.Option(help="regression or classification.")] = None,
    models: Annotated[str | None, typer.Option(help="Only these, such as lm,lasso,gam.")] = None,
    weights: given.Weights = None,
    seed: Annotated[int | None, typer.Option(help="For the folds, and the models that are random.")] = None,
    as_json: given.Json = False,
    report: given.Report = None,
    save: given.Save = None,
    keep_values: given.KeepValues = False,
    sheet: given.Sheet = None,
    sep: given.Separator = None,
    decimal: given.Decimal = None,
    dayfirst: given.DayFirst = None,
    header: given.Header = None,
    na: given.Missing = None,
    text: given.Text = None,
    ragged: given.Ragged = None,
    encoding: given.Encoding = None,
    keep_footer: given.KeepFooter = None,
    multiline: given.Multiline = None,
    percent: given.Percent = None,
) -> None:
    """Cross-validate every model that applies, and recommend one."""
    given.check_outputs({"--save": save, "--report": report}, data)
    table, response = given.open_data(data, given.reading_options(context.params))
    if formula is None:
        others = [name for name in table.names if name not in (weights, groups, foldid, time)]
        tell(f"Formula: {(formula := given.default_formula(response, others, weights))}")
    names = ("nfolds", "folds", "time", "groups", "foldid", "task", "weights", "seed")
    options = {name: context.params[name] for name in names if context.params[name] is not None}
    with warnings.catch_warnings(action="ignore", category=md.FitWarning):
        result = md.compare(formula, table, models=models.replace(",", " ").split() if models else None, **options)
        given.write_outputs(result, save, report, keep_values)
    if as_json:
        record = {name: getattr(result, name) for name in ("formula", "measure", "recommended", "advice")}
        print_json(record | {"table": result.table.reset_index().to_dict("records"), "notes": list(result.notes)})
    else:
        print(result.summary().body)
    for note in result.notes:
        tell(f"Note: {note}")
