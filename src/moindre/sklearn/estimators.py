"""The estimators. Their parameters are those of the fitters.

`formula` is the right side alone, over the features' names, which for an array are x1, x2 and so on.
"""

from typing import Any, Self

import numpy as np

import moindre as md
from moindre.core.errors import check_choice
from moindre.sklearn.adapters import Adapter, Classifier, ProbabilityClassifier, Regressor, WithCoefficients, seed_of


class LinearRegressor(WithCoefficients, Regressor):
    """Least squares, by `lm`."""

    def __init__(self, formula: str | None = None) -> None:
        self.formula = formula

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.lm(x, y, **options)


class GLMRegressor(WithCoefficients, Regressor):
    """A generalised linear model, by `glm`."""

    def __init__(self, family: str = "gaussian", link: str | None = None, formula: str | None = None) -> None:
        self.family, self.link, self.formula = family, link, formula

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.glm(x, y, self.family, self.link, **options)


class GLMClassifier(WithCoefficients, ProbabilityClassifier):
    """Unpenalised logistic regression, or that of another link, by `glm`."""

    def __init__(self, link: str = "logit", formula: str | None = None) -> None:
        self.link, self.formula = link, formula

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        fit = md.glm(x, y, "binomial", self.link, **options)
        if fit.converged or self.link in ("log", "identity"):
            return fit
        # Under complete separation the result depends on the start, and R's would tell a weight from a repeated row.
        return md.glm(x, y, "binomial", self.link, start=np.zeros(len(fit.coef)), **options)


class _Glmnet(WithCoefficients, Adapter):
    _takes_sparse = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        penalty: float | None = None,
        s: str = "lambda_min",
        nfolds: int = 10,
        measure: str = "deviance",
        standardize: bool = True,
        fit_intercept: bool = True,
        formula: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha, self.penalty, self.s, self.nfolds, self.measure = alpha, penalty, s, nfolds, measure
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.random_state = random_state

    def _path(self, x: Any, y: Any, family: str, options: dict[str, Any]) -> Any:
        options |= {"alpha": self.alpha, "standardize": self.standardize, "intercept": self.fit_intercept}
        if self.penalty is not None:
            return md.glmnet(x, y, family, lambda_=float(self.penalty), **options)
        if isinstance(self.s, str):
            check_choice("s", self.s, ("lambda_min", "lambda_1se"))
        weights = np.ravel(options.get("weights", ()))
        n_rows = int(np.count_nonzero(weights)) if len(weights) > 1 else y.n_rows if isinstance(x, str) else x.shape[0]
        nfolds = max(min(self.nfolds, n_rows), min(self.nfolds, 2))
        return md.cv_glmnet(
            x, y, family, nfolds=nfolds, measure=self.measure, seed=seed_of(self.random_state), **options
        )

    def _prediction_options(self) -> dict[str, Any]:
        return {"s": self.s} if hasattr(self.fit_, "lambda_min") else {}

    def _estimates(self) -> Any:
        return self.fit_.coef_at(**self._prediction_options())


class GlmnetRegressor(_Glmnet, Regressor):
    """The lasso if `alpha` is 1, and ridge if 0. `penalty` is lambda; without it, `s` is cross-validated."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        family: str = "gaussian",
        penalty: float | None = None,
        s: str = "lambda_min",
        nfolds: int = 10,
        measure: str = "deviance",
        standardize: bool = True,
        fit_intercept: bool = True,
        formula: str | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            alpha,
            penalty=penalty,
            s=s,
            nfolds=nfolds,
            measure=measure,
            standardize=standardize,
            fit_intercept=fit_intercept,
            formula=formula,
            random_state=random_state,
        )
        self.family = family

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return self._path(x, y, self.family, options)


class GlmnetClassifier(_Glmnet, ProbabilityClassifier):
    """Penalised logistic or multinomial regression, with the parameters of `GlmnetRegressor`."""

    _takes_many = True

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return self._path(x, y, "multinomial" if len(self.classes_) > 2 else "binomial", options)


class GAMRegressor(Regressor):
    """An additive model, by `gam`. Without a formula, every feature with enough distinct values is smoothed."""

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = "gaussian",
        link: str | None = None,
        method: str = "GCV.Cp",
        select: bool = False,
        gamma: float = 1.0,
    ) -> None:
        self.formula = formula
        self.family = family
        self.link = link
        self.method = method
        self.select = select
        self.gamma = gamma

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.gam(x, y, self.family, self.link, method=self.method, select=self.select, gamma=self.gamma, **options)


class GAMClassifier(ProbabilityClassifier):
    """An additive model of two classes, as `GAMRegressor`."""

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str = "logit",
        method: str = "GCV.Cp",
        select: bool = False,
        gamma: float = 1.0,
    ) -> None:
        self.formula, self.link, self.method, self.select, self.gamma = formula, link, method, select, gamma

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.gam(x, y, "binomial", self.link, method=self.method, select=self.select, gamma=self.gamma, **options)


class PPRRegressor(Regressor):
    """Projection pursuit, by `ppr`."""

    _takes_several = True

    def __init__(
        self,
        nterms: int | str = "auto",
        max_terms: int | None = None,
        *,
        smoother: str = "spline",
        random_state: Any = 0,
    ) -> None:
        self.nterms, self.max_terms, self.smoother, self.random_state = nterms, max_terms, smoother, random_state

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.ppr(
            x, y, self.nterms, self.max_terms, smoother=self.smoother, seed=seed_of(self.random_state), **options
        )


class _NeuralNet(Adapter):
    def __init__(
        self,
        hidden: Any = "auto",
        *,
        activation: Any = "tanh",
        loss: str = "auto",
        optimizer: str = "auto",
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        l2: float | None = None,
        early_stopping: bool | str = "auto",
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.activation, self.loss, self.optimizer = hidden, activation, loss, optimizer
        self.learning_rate, self.batch_size, self.epochs, self.l2 = learning_rate, batch_size, epochs, l2
        self.early_stopping, self.standardize, self.random_state = early_stopping, standardize, random_state

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        options |= {name: getattr(self, name) for name in _NeuralNet._get_param_names() if name != "random_state"}
        task = "classification" if isinstance(self, Classifier) else "regression"
        return md.neuralnet(x, y, task=task, seed=seed_of(self.random_state), **options)


class NeuralNetRegressor(_NeuralNet, Regressor):
    """A network, by `neuralnet`."""

    _takes_several = True


class NeuralNetClassifier(_NeuralNet, ProbabilityClassifier):
    """A network, by `neuralnet`."""

    _takes_many = True


class PerceptronClassifier(WithCoefficients, Classifier):
    """Rosenblatt's perceptron, for two classes."""

    def __init__(self, threshold: float = 0.0, epochs: int = 1000) -> None:
        self.threshold, self.epochs = threshold, epochs

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        return self._train(X, y, None)

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        return md.perceptron(x, y, self.threshold, self.epochs)

    def _estimates(self) -> Any:
        return self.fit_.tidy().set_index("term").estimate
