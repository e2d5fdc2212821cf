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


def fit(
    data: Annotated[str, typer.Argument(help="A CSV or Parquet file, or a bundled data set such as prestige.")],
    formula: Annotated[str | None, typer.Argument(help="As in R. The default is the last column on the rest.")] = None,
    model: Annotated[Model | None, typer.Option(help="The default is lm, or glm if a family or link is given.")] = None,
    family: Annotated[str | None, typer.Option(help="For glm: binomial, poisson, gamma and so on.")] = None,
    link: Annotated[str | None, typer.Option(help="For glm. The default is the family's.")] = None,
    weights: Annotated[str | None, typer.Option(help="The column that holds each row's weight.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the summary.")] = False,
) -> None:
    """Fit a model and print its summary."""
    model = model or (Model.GLM if family or link else Model.LM)
    if model is Model.LM and (family or link):
        raise OptionError("--family and --link need --model glm.")
    table = _open(data)
    if formula is None:
        formula = _default_formula(table.names, weights)
        _tell(f"Formula: {formula}")
    with warnings.catch_warnings():
        # Every warning is also among the fit's notes.
        warnings.simplefilter("ignore", md.FitWarning)
        if model is Model.LM:
            result: Any = md.lm(formula, table, weights=weights)
        else:
            result = md.glm(formula, table, family or "gaussian", link, weights=weights)
    print(json.dumps(_record(result, model), indent=2, allow_nan=False) if as_json else result.summary().body)
    for note in result.notes:
        _tell(f"Note: {note}")


def _tell(message: str) -> None:
    typer.echo(printable(message), err=True)


def _open(data: str) -> Any:
    from moindre.data.frames import open_table

    names = md.datasets.NAMES
    if not os.path.isfile(data) and data.lower() in names:
        return open_table(md.datasets.load(data.lower()))
    if not os.path.exists(os.path.expanduser(data)):
        raise DataError(
            f"{data!r} is neither a file nor a bundled data set ({listing(names)}).{suggestion(data, names)}"
        )
    return open_table(data)


def _default_formula(names: tuple[str, ...], weights: str | None) -> str:
    others = [name for name in names if name != weights]
    if not others:
        raise DataError("The data have no column to be the response.")
    return f"{quote_name(others[-1])} ~ ." + (f" - {quote_name(weights)}" if weights else "")


def _record(result: Any, model: Model) -> Any:
    record = {"model": model.value, "formula": result.formula}
    if model is Model.GLM:
        record |= {"family": result.family, "link": result.link, "converged": result.converged}
    record |= {
        "coefficients": result.coef.to_dict(),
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
