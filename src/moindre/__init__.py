"""Regression with R's formulas and R's numbers."""

# pandas needs this module, which cannot be imported once the main thread has ended; a fit's thread may outlive that.
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

from moindre.core.errors import DataError, FitError, FitWarning, FormulaError, MoindreError, OptionError
from moindre.core.version import __version__

if TYPE_CHECKING:
    from moindre import datasets, games
    from moindre.comparison.compare import compare
    from moindre.comparison.result import Comparison
    from moindre.core.threads import set_threads
    from moindre.data.files import read_table, scan_table
    from moindre.data.idx import read_idx
    from moindre.data.images import read_images
    from moindre.models.additive.fit import AdditiveFit
    from moindre.models.additive.gam import gam
    from moindre.models.anova import anova, drop1
    from moindre.models.elastic_net.cv_glmnet import cv_glmnet
    from moindre.models.elastic_net.glmnet import glmnet
    from moindre.models.elastic_net.path_fit import PathFit
    from moindre.models.elastic_net.validated_fit import CrossValidatedFit
    from moindre.models.glm import GeneralisedFit, glm
    from moindre.models.lm import LinearFit, lm
    from moindre.models.neural.fit import NetworkFit
    from moindre.models.neural.gradient_descent import gradient_descent
    from moindre.models.neural.neuralnet import neuralnet
    from moindre.models.neural.perceptron import PerceptronFit, perceptron
    from moindre.models.pursuit.fit import PursuitFit
    from moindre.models.pursuit.ppr import ppr
    from moindre.models.stepwise import step
    from moindre.models.storage.files import load
    from moindre.report.pairs import pairs

__all__ = [
    "AdditiveFit",
    "Comparison",
    "CrossValidatedFit",
    "DataError",
    "FitError",
    "FitWarning",
    "FormulaError",
    "GeneralisedFit",
    "LinearFit",
    "MoindreError",
    "NetworkFit",
    "OptionError",
    "PathFit",
    "PerceptronFit",
    "PursuitFit",
    "__version__",
    "anova",
    "compare",
    "cv_glmnet",
    "datasets",
    "drop1",
    "gam",
    "games",
    "glm",
    "glmnet",
    "gradient_descent",
    "lm",
    "load",
    "neuralnet",
    "pairs",
    "perceptron",
    "ppr",
    "read_idx",
    "read_images",
    "read_table",
    "scan_table",
    "set_threads",
    "step",
]

# Each is imported on first use, so that importing the package does not load NumPy.
_HOMES = {
    "comparison.compare": ("compare",),
    "comparison.result": ("Comparison",),
    "core.threads": ("set_threads",),
    "data.files": ("read_table", "scan_table"),
    "data.idx": ("read_idx",),
    "data.images": ("read_images",),
    "models.additive.fit": ("AdditiveFit",),
    "models.additive.gam": ("gam",),
    "models.anova": ("anova", "drop1"),
    "models.elastic_net.cv_glmnet": ("cv_glmnet",),
    "models.elastic_net.glmnet": ("glmnet",),
    "models.elastic_net.path_fit": ("PathFit",),
    "models.elastic_net.validated_fit": ("CrossValidatedFit",),
    "models.glm": ("GeneralisedFit", "glm"),
    "models.lm": ("LinearFit", "lm"),
    "models.neural.fit": ("NetworkFit",),
    "models.neural.gradient_descent": ("gradient_descent",),
    "models.neural.neuralnet": ("neuralnet",),
    "models.neural.perceptron": ("PerceptronFit", "perceptron"),
    "models.pursuit.fit": ("PursuitFit",),
    "models.pursuit.ppr": ("ppr",),
    "models.stepwise": ("step",),
    "models.storage.files": ("load",),
    "report.pairs": ("pairs",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("datasets", "games"):
            return import_module(f"moindre.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"moindre.{home}"), name))
        raise AttributeError(f"module 'moindre' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
