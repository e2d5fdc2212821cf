"""The kinds of record in a model file. Nothing else is ever built from one.

A record's fields are those of its class. One that an older file lacks takes the class's default, which must therefore
mean what that file meant.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

VERSION = 2


class Kind(NamedTuple):
    home: str  # "module:class", imported when first met, so that a linear model never loads Numba
    absent: tuple[str, ...] = ()  # fields that hold rows
    cached: tuple[str, ...] = ()  # properties that need the rows, and so are stored
    attributes: tuple[str, ...] = ()  # for a class that has no declared fields


def _kinds(module: str, *names: str) -> dict[str, Kind]:
    return {name.lstrip("_"): Kind(f"{module}:{name}") for name in names}


KINDS = {
    **_kinds("core.families", "Family", "Binomial", "Poisson", "Gamma", "InverseGaussian"),
    **_kinds("core.summaries", "Extent"),
    **_kinds("data.images", "ImageRecipe"),
    **_kinds("formula.syntax", "Name", "Constant", "Call", "Unary", "Chain", "Group", "Learned"),
    **_kinds("formula.terms", "Terms"),
    **_kinds("design.design", "Design", "ModelTerm", "Part"),
    **_kinds("design.variables", "Variable"),
    **_kinds("design.factors", "Levels", "Cut", "Interaction"),
    **_kinds("design.dates", "FromText", "FromClock", "DateLabels"),
    **_kinds("design.freezing", "AsText", "Bind"),
    **_kinds("design.polynomials", "Scale", "Recurrence", "Polynomial"),
    **_kinds("design.splines", "Spline"),
    **_kinds("design.standardisation", "Standardisation"),
    **_kinds("design.smooths.building", "Smooth", "Tensor"),
    **_kinds("design.smooths.cubic", "Cubics"),
    **_kinds("design.smooths.thin_plate", "Radial"),
    **_kinds("design.smooths.specification", "Specification", "Margin"),
    "Learning": Kind("design.learning:Learning", ("source",)),
    "Census": Kind("design.census:Census", ("fingerprints",)),
    "BareMatrix": Kind("design.bare:BareMatrix", ("values", "index", "checksum")),
    "Rows": Kind(
        "design.rows:Rows", ("source", "glimpse"), attributes=("design", "family", "standardisation", "_census")
    ),
    **_kinds("models.origin", "Origin"),
    # lm and glm
    **_kinds("solvers.least_squares", "Solution", "Sweep"),
    **_kinds("solvers.target", "Target"),
    **_kinds("solvers.separation", "Separation"),
    **_kinds("models.influence", "FittedRows"),
    **_kinds("models.lm", "LinearFit"),
    **_kinds("models.glm", "GeneralisedFit", "_Control"),
    "LinearProblem": Kind("solvers.linear:LinearProblem", attributes=("rows", "target", "_gram")),
    # glmnet
    **_kinds("solvers.penalised.path", "Path"),
    **_kinds("solvers.penalised.losses", "Loss", "MultinomialLoss"),
    **_kinds("models.elastic_net.data", "NetData"),
    **_kinds("models.elastic_net.options", "Options", "PerColumn"),
    **_kinds("models.elastic_net.path_fit", "PathFit"),
    **_kinds("models.elastic_net.validated_fit", "CrossValidatedFit"),
    "Validation": Kind("models.elastic_net.validation:Validation", ("folds", "paths")),
    # gam
    **_kinds("solvers.smoothness", "Model", "Point"),
    **_kinds("solvers.additive", "Optimum"),
    **_kinds("models.additive.coordinates", "Coordinates"),
    **_kinds("models.additive.statistics", "Smoothing", "Degrees"),
    "Criterion": Kind("solvers.smoothness:Criterion", ("profile",)),
    "AdditiveFit": Kind("models.additive.fit:AdditiveFit", cached=("_sp_units",)),
    # ppr
    **_kinds("solvers.pursuit", "Stage"),
    **_kinds("solvers.ridge_functions", "RidgeFunction"),
    **_kinds("models.pursuit.fit", "Directions"),
    "Whitened": Kind("models.pursuit.whitening:Whitened", ("z", "y", "target", "weights", "offset")),
    "PursuitFit": Kind("models.pursuit.fit:PursuitFit", ("_fitted", "_labels")),
    # networks
    **_kinds("solvers.neural.network", "Network"),
    **_kinds("models.neural.cases", "Coding"),
    **_kinds("models.neural.plan", "Plan", "Units", "Trained"),
    "Trace": Kind("solvers.neural.perceptron:Trace", ("updates",)),
    "NetworkFit": Kind("models.neural.fit:NetworkFit", ("_cases",), ("_quality",)),
    "PerceptronFit": Kind("models.neural.perceptron:PerceptronFit", ("_cases",), ("_quality",)),
}
NAMES = {f"moindre.{kind.home}": name for name, kind in KINDS.items()}


@cache
def class_and_fields(name: str) -> tuple[Any, tuple[str, ...]]:
    """The fields that are stored."""
    kind = KINDS[name]
    module, _, inner = kind.home.partition(":")
    cls = getattr(import_module(f"moindre.{module}"), inner)
    declared = kind.attributes or (tuple(each.name for each in fields(cls)) if is_dataclass(cls) else cls._fields)
    return cls, (*(each for each in declared if each not in kind.absent), *kind.cached)
