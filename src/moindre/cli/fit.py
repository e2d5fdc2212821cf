"""`moindre fit`."""

import re
import warnings
from enum import StrEnum
from typing import Annotated, Any

import typer

import moindre as md
from moindre.cli import data as given
from moindre.cli.terminal import print_json, tell
from moindre.core.errors import OptionError


class Model(StrEnum):
    LM = "lm"
    GLM = "glm"
    RIDGE = "ridge"
    LASSO = "lasso"
    ELASTIC_NET = "elastic-net"
    GAM = "gam"
    PPR = "ppr"
    NEURALNET = "neuralnet"
    PERCEPTRON = "perceptron"


_ALPHAS = {Model.RIDGE: 0.0, Model.LASSO: 1.0, Model.ELASTIC_NET: 0.5}
_FOLD_OPTIONS = ("nfolds", "foldid", "measure", "seed")
_PENALTY_OPTIONS = ("weights", "family", "lambda_", *_FOLD_OPTIONS)
_NET_OPTIONS = ("hidden", "activation", "task", "loss", "optimizer", "learning_rate", "batch_size", "epochs", "l2")
_OPTIONS = {
    Model.LM: ("weights",),
    Model.GLM: ("weights", "family", "link"),
    Model.GAM: ("weights", "family", "link", "method"),
    Model.PPR: ("weights", "nterms", "max_terms", "smoother", "seed"),
    Model.RIDGE: _PENALTY_OPTIONS,
    Model.LASSO: _PENALTY_OPTIONS,
    Model.ELASTIC_NET: ("alpha", *_PENALTY_OPTIONS),
    Model.NEURALNET: ("weights", *_NET_OPTIONS, "validation", "seed"),
    Model.PERCEPTRON: ("epochs",),
}
_ALL_OPTIONS = frozenset().union(*_OPTIONS.values())


def fit(
    context: typer.Context,
    data: Annotated[
        str, typer.Argument(help="A file, - for standard input, a folder of images, or a bundled data set.")
    ],
    formula: given.Formula = None,
    model: Annotated[Model | None, typer.Option(help="The default is lm, or glm if a family or link is given.")] = None,
    family: Annotated[str | None, typer.Option(help="gaussian (the default), binomial, poisson and so on.")] = None,
    link: Annotated[str | None, typer.Option(help="For glm and gam. The default is the family's.")] = None,
    weights: given.Weights = None,
    method: Annotated[
        str | None, typer.Option(help="How gam chooses smoothness: GCV.Cp (the default), REML or ML.")
    ] = None,
    nterms: Annotated[str | None, typer.Option(help="For ppr: how many ridge terms (2 by default), or auto.")] = None,
    max_terms: Annotated[int | None, typer.Option(help="For ppr: how many terms to grow before dropping.")] = None,
    smoother: Annotated[str | None, typer.Option(help="For ppr: spline (the default) or supsmu.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The lasso's share of an elastic net; 0.5 by default.")] = None,
    lambda_: Annotated[float | None, typer.Option("--lambda", help="The penalty. By default, cross-validated.")] = None,
    nfolds: Annotated[int | None, typer.Option(help="How many folds choose the penalty; 10 by default.")] = None,
    foldid: Annotated[str | None, typer.Option(help="The column that holds each row's fold.")] = None,
    measure: Annotated[str | None, typer.Option(help="deviance (the default), mse, mae, class or auc.")] = None,
    hidden: Annotated[str | None, typer.Option(help="For neuralnet: the widths, such as 32,16; 0 for none.")] = None,
    activation: Annotated[
        str | None, typer.Option(help="tanh (the default), relu, sigmoid, softplus, identity.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="For neuralnet: regression or classification.")] = None,
    loss: Annotated[str | None, typer.Option(help="For neuralnet: squared or cross_entropy.")] = None,
    optimizer: Annotated[str | None, typer.Option(help="For neuralnet: gd, sgd, adam, rprop or lbfgs.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="For neuralnet.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="For sgd and adam.")] = None,
    epochs: Annotated[int | None, typer.Option(help="For neuralnet and perceptron: the most passes.")] = None,
    l2: Annotated[float | None, typer.Option("--l2", help="For neuralnet: the penalty on the weights.")] = None,
    validation: Annotated[float | None, typer.Option(help="For neuralnet: the share of rows to hold out.")] = None,
    features: Annotated[str | None, typer.Option(help="For images: hog (the default) or pixels.")] = None,
    size: Annotated[str | None, typer.Option(help="For images: HEIGHTxWIDTH, such as 28x14.")] = None,
    seed: Annotated[int | None, typer.Option(help="For whatever is random.")] = None,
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
    """Fit a model and print its summary."""
    is_folder = given.holds_images(data)
    model = model or (Model.NEURALNET if is_folder else Model.GLM if family or link else Model.LM)
    given.check_outputs({"--save": save, "--report": report}, data)
    chosen = {name: value for name, value in context.params.items() if value is not None and name in _ALL_OPTIONS}
    if nterms and nterms.isdecimal():
        chosen["nterms"] = int(nterms)
    if hidden not in (None, "auto"):
        chosen["hidden"] = _whole_numbers("--hidden", hidden)
    extras: dict[str, Any] = {}
    with warnings.catch_warnings():
        # Every warning is also among the fit's notes.
        warnings.simplefilter("ignore", md.FitWarning)
        if is_folder:
            from moindre.cli.images import fit_images

            if formula or weights or model not in (Model.NEURALNET, Model.PERCEPTRON):
                raise OptionError(
                    "A folder of images takes no formula or weights, and --model neuralnet or perceptron."
                )
            options = _checked(model, {name: value for name, value in chosen.items() if name != "seed"})
            result, extras = fit_images(
                data, model, options, features, size and _whole_numbers("--size", size), seed or 0
            )
        elif features or size:
            raise OptionError("--features and --size are for a folder of images.")
        else:
            result = _fit_table(data, given.reading_options(context.params), formula, model, _checked(model, chosen))
        given.write_outputs(result, save, report, keep_values)
    if as_json:
        print_json(_record(result, model, extras))
    else:
        print(result.summary().body)
        if extras:
            print(f"Accuracy on {extras['test_nobs']:,} held-out images: {extras['test_accuracy']:.3f}")
    for note in result.notes:
        tell(f"Note: {note}")


def _fit_table(data: str, reading: dict[str, Any], asked: str | None, model: Model, options: dict[str, Any]) -> Any:
    (table, response), weights = given.open_data(data, reading), options.get("weights")
    others = [name for name in table.names if name not in (weights, options.get("foldid"))]
    formula = asked or given.default_formula(response, others, weights)
    if model is Model.GAM:
        from moindre.models.additive.automatic import smoothed_formula

        formula = smoothed_formula(formula, table)
    if formula != asked:
        tell(f"Formula: {formula}")
    fitter = getattr(md, "glmnet" if "lambda_" in options else "cv_glmnet" if model in _ALPHAS else model)
    return fitter(formula, table, **options)


def _whole_numbers(option: str, text: Any) -> Any:
    parts = re.split(r"[\s,x-]+", text.strip("()[], ").lower())
    if not all(part.isdecimal() for part in parts):
        raise OptionError(f"{option} takes whole numbers, such as {'28x14' if option == '--size' else '32,16'}.")
    return tuple(map(int, parts)) if len(parts) > 1 else int(parts[0])


def _checked(model: Model, options: dict[str, Any]) -> dict[str, Any]:
    for name in options:
        if name not in _OPTIONS[model]:
            takers = ", ".join(each for each in Model if name in _OPTIONS[each])
            raise OptionError(
                f"--{name.rstrip('_').replace('_', '-')} does not apply to --model {model}; it is for {takers}."
            )
        if name in _FOLD_OPTIONS and "lambda_" in options:
            raise OptionError(f"--{name} is for choosing lambda by cross-validation, so it cannot go with --lambda.")
    return {"alpha": _ALPHAS[model]} | options if model in _ALPHAS else options


def _record(result: Any, model: Model, extras: dict[str, Any]) -> Any:
    record = {"model": model.value, "formula": result.formula}
    if model is Model.GAM:
        record["smooths"] = result.smooths.to_dict("index")
    if model is Model.PERCEPTRON:
        record |= {"threshold": result.threshold, "converged": result.converged}
    if model in (Model.GLM, Model.GAM):
        record |= {"family": result.family, "link": result.link, "converged": result.converged}
    if model is Model.PPR:
        estimates = result.directions
    elif model is Model.NEURALNET:
        record |= {"settings": result.settings, "converged": result.converged}
        units = result.tidy().groupby("unit", sort=False) if result.hidden else ()
        estimates = {unit: dict(zip(own.term, own.estimate)) for unit, own in units} or result.coef
    else:
        estimates = result.coef_at() if model in _ALPHAS else result.tidy().set_index("term").estimate
    record |= {
        "coefficients": estimates if isinstance(estimates, dict) else estimates.to_dict(),
        "tidy": result.tidy().to_dict("records"),
        "glance": result.glance().to_dict() | extras,
        "notes": list(result.notes),
    }
    return record
