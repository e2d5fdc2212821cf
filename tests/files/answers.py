"""All that a loaded model says. Run under a release, this records it beside that release's model files."""

import json
import warnings

import numpy as np
import pandas as pd
from saved_models import FOLDER, new_rows

import moindre as md
from moindre.models.storage.schema import VERSION

PREDICTIONS = [
    "predict(new)",
    *(f"predict(new, '{type}')" for type in ("link", "class", "terms")),
    *(f"predict(new, '{type}', se=True)" for type in ("response", "link", "terms")),
    *(f"predict(new, interval='{interval}', level=0.9)" for interval in ("confidence", "prediction")),
    "predict(new, s='lambda_min')",
    "predict(new, s=fit.lambdas[len(fit.lambdas) // 2])",
    "coef_at('lambda_min')",
    "coef_at(fit.lambdas[-1])",
    "confint(method='wald')",
]


def plain(value):
    """As JSON holds it."""
    if isinstance(value, pd.DataFrame | pd.Series):
        axes = [list(map(str, axis)) for axis in value.axes]
        return {"axes": axes, "values": plain(value.to_numpy())}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, str):
        return str.__str__(value).splitlines()
    if value is None or isinstance(value, int | float):
        return value
    raise TypeError(f"{type(value).__name__} is no data")


def answer(path, question):
    with warnings.catch_warnings(action="ignore", category=md.FitWarning):
        return plain(eval(f"fit.{question}", {"fit": md.load(path), "new": new_rows(path.stem)}))


def answers(path):
    """To every question that the model can answer with data."""
    members = [name for name in dir(md.load(path)) if not name.startswith(("_", "plot"))]
    found = {}
    for question in [*members, *(f"{name}()" for name in members), *PREDICTIONS]:
        try:
            found[question] = answer(path, question)
        except (md.MoindreError, TypeError, AttributeError):
            continue
    return found


if __name__ == "__main__":
    for path in sorted((FOLDER / f"version-{VERSION}").glob("*.moindre")):
        lines = [f"{json.dumps(question)}: {json.dumps(value)}" for question, value in answers(path).items()]
        path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
