"""scikit-learn estimators. Each keeps its whole fit as `fit_`, with its `summary()` and `plot()`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        'These estimators need scikit-learn. Install the extra: pip install ".[sklearn]" in a clone of moindre.'
    )

from moindre.sklearn.estimators import (
    GAMClassifier,
    GAMRegressor,
    GLMClassifier,
    GlmnetClassifier,
    GlmnetRegressor,
    GLMRegressor,
    LinearRegressor,
    NeuralNetClassifier,
    NeuralNetRegressor,
    PerceptronClassifier,
    PPRRegressor,
)

__all__ = [
    "GAMClassifier",
    "GAMRegressor",
    "GLMClassifier",
    "GLMRegressor",
    "GlmnetClassifier",
    "GlmnetRegressor",
    "LinearRegressor",
    "NeuralNetClassifier",
    "NeuralNetRegressor",
    "PPRRegressor",
    "PerceptronClassifier",
]
