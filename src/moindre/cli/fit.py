"""`moindre fit`."""

import json
import math
import os
import warnings
from enum import StrEnum
from typing import Annotated, Any

import typer

import moindre as md
from moindre.core.errors import DataError, OptionError, listing, suggestion
from moindre.core.numerals import quote_name
from moindre.report.text import printable


class Model(StrEnum):
    LM = "lm"
    GLM = "glm"
    RIDGE = "ridge"
    LASSO = "lasso"
    ELASTIC_NET = "elastic-net"
    GAM = "gam"
    PPR = "ppr"


_ALPHAS = {Model.RIDGE: 0.0, Model.LASSO: 1.0, Model.ELASTIC_NET: 0.5}
_FOLD_OPTIONS = ("nfolds", "foldid", "measure", "seed")
_PENALTY_OPTIONS = ("family", "lambda_", *_FOLD_OPTIONS)
_OPTIONS = {
    Model.LM: (),
    Model.GLM: ("family", "link"),
    Model.GAM: ("family", "link", "method"),
    Model.PPR: ("nterms", "max_terms", "smoother", "seed"),
    Model.RIDGE: _PENALTY_OPTIONS,
    Model.LASSO: _PENALTY_OPTIONS,
    Model.ELASTIC_NET: ("alpha", *_PENALTY_OPTIONS),
}


def fit(
    data: Annotated[str, typer.Argument(help="A CSV or Parquet file, or a bundled data set such as prestige.")],
    formula: Annotated[str | None, typer.Argument(help="As in R. The default is the last column on the rest.")] = None,
    model: Annotated[Model | None, typer.Option(help="The default is lm, or glm if a family or link is given.")] = None,
    family: Annotated[str | None, typer.Option(help="gaussian (the default), binomial, poisson and so on.")] = None,
    link: Annotated[str | None, typer.Option(help="For glm and gam. The default is the family's.")] = None,
    weights: Annotated[str | None, typer.Option(help="The column that holds each row's weight.")] = None,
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
    seed: Annotated[int | None, typer.Option(help="For the random folds.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the summary.")] = False,
) -> None:
    """Fit a model and print its summary."""
    model = model or (Model.GLM if family or link else Model.LM)
    given: dict[str, Any] = {"family": family, "link": link, "method": method, "alpha": alpha, "lambda_": lambda_}
    given |= {
        "nterms": int(nterms) if nterms and nterms.isdecimal() else nterms,
        "max_terms": max_terms,
        "smoother": smoother,
    }
    given |= dict(zip(_FOLD_OPTIONS, (nfolds, foldid, measure, seed)))
    options = _checked(model, {name: value for name, value in given.items() if value is not None})
    table, response = _open(data)
    asked = formula
    formula = formula or _default_formula(
        response, [name for name in table.names if name not in (weights, foldid)], weights
    )
    if model is Model.GAM:
        from moindre.models.additive.automatic import smoothed_formula

        formula = smoothed_formula(formula, table)
    if formula != asked:
        _tell(f"Formula: {formula}")
    with warnings.catch_warnings():
        # Every warning is also among the fit's notes.
        warnings.simplefilter("ignore", md.FitWarning)
        fitter = getattr(md, "glmnet" if "lambda_" in options else "cv_glmnet" if model in _ALPHAS else model)
        result = fitter(formula, table, weights=weights, **options)
    print(json.dumps(_record(result, model), indent=2, allow_nan=False) if as_json else result.summary().body)
    for note in result.notes:
        _tell(f"Note: {note}")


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


def _tell(message: str) -> None:
    typer.echo(printable(message), err=True)


def _open(data: str) -> tuple[Any, str | None]:
    """The table, and for a bundled one its usual response."""
    from moindre.data.frames import open_table

    known = md.datasets.RESPONSES
    if not os.path.isfile(data) and data.lower() in known:
        return open_table(md.datasets.load(data.lower())), known[data.lower()]
    if not os.path.exists(os.path.expanduser(data)):
        raise DataError(
            f"{data!r} is neither a file nor a bundled data set ({listing(known)}).{suggestion(data, known)}"
        )
    return open_table(data), None


def _default_formula(response: str | None, columns: list[str], weights: str | None) -> str:
    if not columns:
        raise DataError("The data have no column to be the response.")
    return f"{quote_name(response or columns[-1])} ~ ." + (f" - {quote_name(weights)}" if weights else "")


def _record(result: Any, model: Model) -> Any:
    record = {"model": model.value, "formula": result.formula}
    if model is Model.GAM:
        record["smooths"] = result.smooths.to_dict("index")
    if model in (Model.GLM, Model.GAM):
        record |= {"family": result.family, "link": result.link, "converged": result.converged}
    if model is Model.PPR:
        estimates = result.directions
    else:
        estimates = result.coef_at() if model in _ALPHAS else result.tidy().set_index("term").estimate
    record |= {
        "coefficients": estimates.to_dict(),
        "tidy": result.tidy().to_dict("records"),
        "glance": result.glance().to_dict(),
        "notes": list(result.notes),
    }
    return _finite(record)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
