"""Translates between scikit-learn's conventions and a fitter's."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from moindre.core.arrays import Array
from moindre.core.errors import DataError, MoindreError, OptionError, counted, warn_of_doubts
from moindre.core.links import LINKS
from moindre.core.numerals import quote_name
from moindre.data.columns import Factor
from moindre.data.frames import numbered
from moindre.data.pairing import computed_together, holds_rows, label_doubts, may_be_lazy
from moindre.design.learning import with_formula
from moindre.models.storage.records import without_rows

_NO_GAPS = "Input contains NaN. An estimator drops no rows, so impute first, or call the fitter itself."


def seed_of(random_state: Any) -> int:
    return (
        int(random_state)
        if hasattr(random_state, "__index__")
        else int(check_random_state(random_state).randint(2**31))
    )


def _in_memory(x: Any, y: Any = None, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    if not may_be_lazy((x, y, sample_weight)):
        return x, y, sample_weight
    given = {"x": x, "y": y, "sample_weight": sample_weight}
    given |= computed_together({name: value for name, value in given.items() if holds_rows(value)})
    # A lazy Polars frame is the only way to give one lazy column.
    for name in ("y", "sample_weight"):
        if hasattr(given[name], "to_series") and given[name].width == 1:
            given[name] = given[name].to_series()
    return given["x"], given["y"], given["sample_weight"]


def _label_doubts(x: Any, beside: dict[str, Any]) -> list[str]:
    """Pairing by position is scikit-learn's rule, so labels that disagree are never refused."""
    labelled = {role: each.index for role, each in beside.items() if hasattr(x, "iloc") and hasattr(each, "iloc")}
    return [note for role, index in labelled.items() for note in label_doubts(x.index, index, role, may_refuse=False)]


class Adapter(BaseEstimator):  # type: ignore[misc]
    """A frame goes to the fitter as it is, so that its text and categories become factors.

    scikit-learn's checks would take as long as a small fit, so ordinary arrays skip those that the fitter repeats.
    """

    _takes_sparse: ClassVar[bool] = False
    fit_: Any

    def _fitted(self, x: Any, y: Any, **options: Any) -> Any:
        raise NotImplementedError

    def _response(self, y: Any) -> Any:
        raise NotImplementedError

    def _inputs(self, x: Any, is_fitting: bool) -> Any:
        is_frame = (
            hasattr(x, "columns")
            and (is_fitting or hasattr(self, "feature_names_in_"))
            and all(isinstance(name, str) for name in x.columns)
        )
        is_plain = type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind in "fiu" and min(x.shape) > 0
        if is_plain and is_fitting:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = x.shape[1]
        elif is_frame and is_fitting:
            self.feature_names_in_, self.n_features_in_ = np.array(x.columns, dtype=object), len(x.columns)
        else:
            formats = ("csr", "csc") if self._takes_sparse else False
            return validate_data(
                self, x, reset=is_fitting, skip_check_array=is_frame or is_plain, accept_sparse=formats
            )
        return x

    def _train(self, x: Any, y: Any, sample_weight: Any) -> Self:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        # A fit that fails must not leave the old model under the new names.
        self.__dict__.pop("fit_", None)
        x, y, sample_weight = _in_memory(x, y, sample_weight)
        warn_of_doubts(_label_doubts(x, {"y": y, "sample_weight": sample_weight}))
        x = self._inputs(x, is_fitting=True)
        if x.shape[0] < 2:
            raise DataError(f"A model needs at least two rows, but X has {counted(x.shape[0], 'sample')}.")
        y, options = self._response(y), {}
        if sample_weight is not None:
            weights = np.asarray(sample_weight, dtype=float)
            options["weights"] = weights if weights.ndim else np.full(x.shape[0], weights)
            if weights.ndim > 1:
                raise DataError("sample_weight must have one value per row.")
        formula = getattr(self, "formula", None)
        if formula is not None and (not isinstance(formula, str) or formula.strip().find("~") > 0):
            raise OptionError(f"An estimator's formula is the right side alone, as in 'a + log(b)'; it is {formula!r}.")
        try:
            fit = self._fitted(*((x, y) if formula is None else with_formula(x, y, formula)), **options)
        except MoindreError:
            if isinstance(x, np.ndarray):
                # A missing value may be the real cause.
                check_array(x, input_name="X")
            raise
        if any(note.startswith("Dropped ") for note in fit.notes):
            raise DataError(f"{_NO_GAPS} {next(note for note in fit.notes if note.startswith('Dropped '))}")
        self.fit_ = fit
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._train(X, y, sample_weight)

    def _predicted(self, x: Any, kind: str) -> Array:
        check_is_fitted(self, "fit_")
        values: Array = self.fit_.predict(
            self._inputs(_in_memory(x)[0], is_fitting=False), kind, **self._prediction_options()
        )
        if np.isnan(values).any():
            raise DataError(_NO_GAPS)
        return values

    def _prediction_options(self) -> dict[str, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is how an estimator is shared, so like a model file it holds none of the rows."""
        state = dict(super().__getstate__())
        if "fit_" in state:
            state["fit_"] = without_rows(state["fit_"])
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags


def _one_column(y: Any) -> Array:
    values = np.asarray(y)
    return values if values.ndim == 1 and values.dtype.kind != "c" else column_or_1d(y, warn=True)


class Regressor(RegressorMixin, Adapter):  # type: ignore[misc]
    _takes_several: ClassVar[bool] = False

    def _response(self, y: Any) -> Any:
        """Rows pair by position, as everywhere in scikit-learn, so a Series gives up its index and keeps its name."""
        name = getattr(y, "name", None)
        values = np.asarray(y) if self._takes_several and np.asarray(y).ndim == 2 else _one_column(y)
        if values.dtype.kind not in "fiu":
            values = check_array(values, ensure_2d=False, dtype=float, input_name="y")
        return {name: values} if isinstance(name, str) and name else values

    def predict(self, X: Any) -> Array:
        return self._predicted(X, "response")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(super().score(*_in_memory(X, y, sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several
        return tags


class Classifier(ClassifierMixin, Adapter):  # type: ignore[misc]
    _takes_many: ClassVar[bool] = False

    def _response(self, y: Any) -> Any:
        name, values = getattr(y, "name", None), _one_column(y)
        name = name if isinstance(name, str) and name else "y"
        if (
            values.dtype.kind in "fiu"
            and 0 < np.count_nonzero(is_one := values == 1) < len(values)
            and (is_one == values).all()
        ):
            self.classes_ = np.arange(2, dtype=values.dtype)
            return values if name == "y" else {name: values}
        codes, found = pd.factorize(values)
        if (codes < 0).any() or (values.dtype.kind == "f" and np.isinf(found).any()):
            raise DataError("Input y contains NaN or infinity.")
        if values.dtype.kind == "O" or (values.dtype.kind == "f" and (found % 1).any()):
            check_classification_targets(found[:20] if values.dtype.kind == "O" else values)
        classes, places = np.unique(np.asarray(found, values.dtype), return_inverse=True)
        if len(classes) < 2:
            raise DataError("A classifier needs two or more classes, but y has one class.")
        if len(classes) > 2 and not self._takes_many:
            raise DataError(
                f"Only binary classification is supported. y has {len(classes)} classes; use OneVsRestClassifier."
            )
        self.classes_ = classes
        labels = Factor(
            places[codes],
            tuple(each if type(each) in (int, float, bool) else str(each) for each in classes.tolist()),
            "factor",
        )
        return {name: labels}

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]

    def decision_function(self, X: Any) -> Array:
        return self._predicted(X, "link")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(super().score(*_in_memory(X, y, sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._takes_many
        return tags


class ProbabilityClassifier(Classifier):
    def predict(self, X: Any) -> Array:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]  # type: ignore[no-any-return]

    def decision_function(self, X: Any) -> Array:
        """The linear predictor, less its value at an even chance."""
        return super().decision_function(X) - LINKS[getattr(self, "link", "logit")].of_mean(np.array([0.5]))

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_proba(self, X: Any) -> Array:
        chances = self._predicted(X, "response")
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances


class WithCoefficients:
    """`coef_` has an entry per feature; or where there are factors or transforms, one per column of the model."""

    fit_: Any
    n_features_in_: int

    def _estimates(self) -> Any:
        return self.fit_.coef

    def _parts(self) -> tuple[Array, Array]:
        check_is_fitted(self, "fit_")
        estimates = self._estimates().fillna(0.0)
        is_intercept, values = estimates.index == "(Intercept)", estimates.to_numpy()
        values = values.reshape(len(values), -1) if isinstance(self, Classifier) else values
        slopes, terms = values[~is_intercept], estimates.index[~is_intercept]
        features = getattr(self, "feature_names_in_", None)
        names = pd.Index(numbered("x", self.n_features_in_) if features is None else map(quote_name, features))
        if terms.isin(names).all():
            slopes, given = np.zeros((len(names), *slopes.shape[1:])), slopes
            slopes[names.get_indexer(terms)] = given
        return slopes.T, values[is_intercept].sum(axis=0)

    @property
    def coef_(self) -> Array:
        return self._parts()[0]

    @property
    def intercept_(self) -> Any:
        return self._parts()[1]
