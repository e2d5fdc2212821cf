"""Every awkward input, against every model that it can reach."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import moindre as md

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")


class Model(NamedTuple):
    fitter: Callable
    traits: str = ""

    def __call__(self, data, formula="y ~ x + z", **options):
        """A classifier gets the sign of a numeric y."""
        if "classes" in self.traits and data.y.dtype == float:
            data = data.assign(y=(data.y > 1).astype(float).where(data.y.notna()))
        return self.fitter(
            re.sub(r"\bx\b", "s(x)", formula) if "smooth" in self.traits else formula, data=data, **options
        )


MODELS = {
    "lm": Model(md.lm),
    "glm": Model(md.glm),
    "logistic": Model(partial(md.glm, family="binomial"), "classes"),
    "lasso": Model(partial(md.glmnet, lambda_=0.01), "penalised"),
    "ridge": Model(partial(md.glmnet, alpha=0, lambda_=0.01), "penalised"),
    "logistic lasso": Model(partial(md.glmnet, family="binomial", lambda_=0.02), "classes penalised"),
    "cv_glmnet": Model(md.cv_glmnet, "penalised folds"),
    "logistic cv_glmnet": Model(partial(md.cv_glmnet, family="binomial"), "classes penalised folds"),
    "gam": Model(md.gam, "smooth"),
    "logistic gam": Model(partial(md.gam, family="binomial", method="REML"), "classes smooth"),
    "ppr": Model(partial(md.ppr, nterms=1)),
    "neuron": Model(partial(md.neuralnet, hidden=0), "penalised"),
    "neuralnet": Model(partial(md.neuralnet, hidden=3, l2=0.01), "penalised iterative"),
    "classifier": Model(partial(md.neuralnet, hidden=3, l2=0.01), "classes penalised iterative"),
    "gradient_descent": Model(md.gradient_descent, "raw penalised iterative"),
    "perceptron": Model(partial(md.perceptron, epochs=60), "classes raw penalised unweighted iterative"),
    "compare": Model(partial(md.compare, nfolds=3, models=["lasso"]), "penalised folds"),
}


def each_model(having="", without=""):
    names = [
        name
        for name, model in MODELS.items()
        if having in model.traits and not set(without.split()) & set(model.traits.split())
    ]
    return pytest.mark.parametrize("model", [MODELS[name] for name in names], ids=names)


@pytest.fixture
def base(base):
    """With enough noise that the classes overlap."""
    return base.assign(y=base.y + np.random.default_rng(2).normal(0, 1.2, 50))


def notes(fit):
    return " ".join([*fit.notes, *getattr(fit, "best", fit).notes])


def assert_alike(model, fit, data, other, other_data):
    np.testing.assert_allclose(
        fit.predict(data), other.predict(other_data), atol=2e-2 if "iterative" in model.traits else 2e-5
    )


@each_model(without="penalised")
def test_exact_collinearity_is_named_and_changes_nothing(model, base):
    data = base.assign(twice=2 * base.z)
    fit = model(data, "y ~ x + z + twice")
    assert "twice" in notes(fit)
    assert_alike(model, fit, data, model(base), base)


@each_model("penalised")
@pytest.mark.parametrize("gap", [0, 1e-9, 1e-6])
def test_a_repeated_column_does_no_harm(model, base, gap):
    data = base.assign(twin=base.z + gap * np.random.default_rng(3).standard_normal(50))
    assert np.corrcoef(model(data, "y ~ x + z + twin").predict(data), model(base).predict(base))[0, 1] > 0.85


@each_model(without="penalised")
@pytest.mark.parametrize("gap", [1e-9, 1e-6])
def test_near_collinearity_warns(model, base, gap):
    data = base.assign(twin=base.z + gap * np.random.default_rng(3).standard_normal(50))
    with pytest.warns(md.FitWarning, match="Nearly collinear columns: z and twin"):
        model(data, "y ~ x + z + twin")


@each_model()
@pytest.mark.parametrize("value", [0.0, 3.0, "same"])
def test_constant_column_is_named(model, base, value):
    data = base.assign(flat=value)
    fit = model(data, "y ~ x + z + flat")
    assert "flat" in notes(fit)
    assert np.isfinite(fit.predict(data)).all()


@each_model(without="classes")
def test_constant_response(model, base):
    if model.fitter is md.lm:
        assert "constant" in notes(model(base.assign(y=2.5)))
        return
    with pytest.raises(md.DataError, match="response y is constant"):
        model(base.assign(y=2.5))


@each_model("classes")
@pytest.mark.parametrize("value", [1, "yes", True])
def test_single_class(model, base, value):
    with pytest.raises(md.DataError, match="response y (has a single class, '?(1|yes|TRUE)|is constant, 1)"):
        model(base.assign(y=value))


@each_model()
def test_more_columns_than_rows(model, base):
    noise = pd.DataFrame(np.random.default_rng(3).standard_normal((50, 60))).add_prefix("v")
    data, formula = base.join(noise), "y ~ x + z + " + " + ".join(noise)
    if "penalised" in model.traits:
        assert np.isfinite(model(data, formula).predict(data)).all()
    elif model.fitter is md.gam or getattr(model.fitter, "func", None) in (md.gam, md.ppr):
        with pytest.raises(md.DataError, match="rows"):
            model(data, formula)
    else:
        with pytest.warns(md.FitWarning, match="more columns .* lasso"):
            model(data, formula)


@each_model()
@pytest.mark.parametrize(("count", "message"), [(0, "no rows"), (1, "too few rows")])
def test_too_few_rows(model, base, count, message):
    with pytest.raises(md.DataError, match=message):
        model(base.head(count))


@each_model()
@pytest.mark.parametrize("name", ["x", "z", "y"])
def test_column_with_no_values(model, base, name):
    with pytest.raises(md.DataError, match=f"{name}'? is missing in every row"):
        model(base.assign(**{name: np.nan}))


@each_model()
def test_missing_cell(model, base):
    data = base.assign(x=base.x.drop(3))
    fit = model(data)
    assert "Dropped 1 of 50 rows; missing values: x (1)" in notes(fit)
    assert np.flatnonzero(np.isnan(fit.predict(data))).tolist() == [3]
    assert_alike(model, fit, base, model(data.dropna()), base)


@each_model()
@pytest.mark.parametrize("name", ["x", "z"])
def test_infinity(model, base, name):
    data = base.copy()
    data.loc[33, name] = np.inf
    with pytest.raises(md.DataError, match=f"{name} is infinite in row 33"):
        model(data)
    with pytest.raises(md.DataError, match=f"{name} is infinite in row 33"):
        model(base).predict(data)


@each_model(without="raw")
@pytest.mark.parametrize("name", ["x", "z"])
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e7), (0, 1e-150), (0, 1e150)])
def test_origin_and_units_do_not_matter(model, base, name, origin, unit):
    data = base.assign(**{name: origin + unit * base[name]})
    assert_alike(model, model(data), data, model(base), base)


@each_model("raw")
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e7), (0, 1e-150)])
def test_a_rule_on_raw_columns_admits_when_units_defeat_it(model, base, origin, unit):
    assert not model(base.assign(x=origin + unit * base.x)).converged


@each_model(without="raw")
def test_integers_do_not_overflow(model, base):
    data = base.assign(z=(1e9 * (base.z + 3)).astype(np.int64))
    squared = data.assign(z=data.z.astype(float) ** 2)
    assert_alike(model, model(data, "y ~ x + I(z * z)"), data, model(squared), squared)


@each_model(without="unweighted folds")
def test_rows_of_zero_weight_do_not_count(model, base):
    weights, junk = np.repeat([0, 1], [10, 40]), base.assign(z=np.r_[np.full(10, 50.0), base.z[10:]])
    fit = model(junk, weights=weights)
    assert fit.glance().nobs == 40
    # As in mgcv, such rows still place a smooth's knots.
    kept = model(base, weights=weights) if "smooth" in model.traits else model(base[10:])
    assert_alike(model, fit, base, kept, base)


@each_model(without="unweighted")
def test_bad_weights(model, base):
    with pytest.raises(md.DataError, match="Every weight is zero"):
        model(base, weights=np.zeros(50))
    with pytest.raises(md.DataError, match="negative in row 17"):
        model(base, weights=np.where(np.arange(50) == 17, -1, 1))


UNPENALISED = {
    "glm": partial(md.glm, family="binomial"),
    "gam": partial(md.gam, family="binomial"),
    "glmnet at zero": partial(md.glmnet, family="binomial", lambda_=0),
    "glmnet, one free column": partial(md.glmnet, family="binomial", lambda_=0.05, penalty_factor={"flag": 0}),
    "glmnet, wide": lambda _, data: md.glmnet(
        pd.DataFrame(np.random.default_rng(0).standard_normal((50, 400))).assign(flag=data.flag),
        data.y > 1,
        "binomial",
        lambda_=0.3,
        penalty_factor={"flag": 0},
    ),
    "neuron": partial(md.neuralnet, hidden=0, l2=0),
}


@pytest.mark.parametrize("fitter", UNPENALISED.values(), ids=UNPENALISED)
@pytest.mark.parametrize("least", [1, 3], ids=["complete", "quasi"])
def test_separation_is_named(fitter, base, least):
    with pytest.warns(md.FitWarning, match="(?i)separa.*flag"):
        fitter("(y > 1) ~ z + flag", base.assign(flag=(base.y > least) * 1.0))


@pytest.mark.parametrize("fitter", [partial(md.cv_glmnet, family="binomial"), md.compare])
def test_two_positives_cannot_be_cross_validated(fitter, base):
    with pytest.raises(md.DataError, match="1 has 2 and 0 has 48"):
        fitter("y ~ x + z", base.assign(y=np.repeat([1, 0], [2, 48])))


@each_model()
def test_identifier(model, base):
    with pytest.raises(md.DataError, match="'id' .* identifier .* - id"):
        model(base.assign(id=[f"p{number}" for number in range(50)]), "y ~ x + id")


@each_model()
@pytest.mark.parametrize("name", ["x", "z"])
def test_stray_text(model, base, name):
    data = base.astype({name: object})
    data.loc[12, name] = "oops"
    with pytest.raises(md.DataError, match=f"{name}.* 'oops' in row 12.* missing"):
        model(data)


@each_model()
def test_unseen_level(model, base):
    fit = model(base.assign(g=list("ab") * 25), "y ~ x + g")
    with pytest.raises(md.DataError, match="g has the level 'c' in row 1.* 'a' and 'b'"):
        fit.predict({"g": ["a", "c"], "x": [0, 0]})


@each_model()
def test_columns_are_matched_by_name(model, base):
    x, y = base[["x", "z"]], (base.y > 1) * 1 if "classes" in model.traits else base.y
    fit = model.fitter(x=x, y=y)
    np.testing.assert_array_equal(fit.predict(base[["z", "y", "x"]]), fit.predict(x))
    with pytest.raises(md.DataError, match="fitted on 2 columns, but this x has 3"):
        model.fitter(x.to_numpy(), y).predict(base.to_numpy())


@each_model(without="folds")
def test_dates_are_days(model, base):
    days = 18262 + 7 * base.z.rank().astype(int)
    dated, counted = base.assign(z=pd.to_datetime(days, unit="D")), base.assign(z=days)
    assert_alike(model, model(dated), dated, model(counted), counted)


def test_dates_as_text_can_be_smoothed(base):
    days = pd.date_range("2020-01-01", periods=50)
    fits = [md.gam("y ~ s(day)", base.assign(day=each)) for each in (days, days.astype(str))]
    np.testing.assert_allclose(fits[0].fitted, fits[1].fitted)


@each_model("classes")
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True)])
def test_second_level_is_the_success(model, base, labels):
    fit = model(base.assign(y=np.array(labels)[(base.y > 1).astype(int)]))
    assert_alike(model, fit, base, model(base), base)
    assert "as the success" in notes(fit)
    assert fit.predict({"x": [-2, 2], "z": 0}, "class").tolist() == list(labels)


@pytest.mark.parametrize(
    "fitter",
    [
        partial(md.gradient_descent, step=10),
        partial(md.neuralnet, hidden=0, optimizer="gd", learning_rate=10),
        partial(md.neuralnet, hidden=3, optimizer="gd", learning_rate=100),
        partial(md.neuralnet, hidden=3, optimizer="sgd", learning_rate=100),
        partial(md.neuralnet, hidden=3, optimizer="adam", learning_rate=1e4),
    ],
)
def test_step_too_large(fitter, base):
    with pytest.raises(md.FitError, match=r"diverged at iteration \d+: \w+ = 10+ is too large"):
        fitter("y ~ x + z", base)


@pytest.mark.parametrize("optimizer", ["gd", "sgd", "adam", "rprop", "lbfgs"])
def test_iteration_limit(base, optimizer):
    with pytest.warns(md.FitWarning, match="did not converge in 3"):
        fit = md.neuralnet("y ~ x + z", base, 3, optimizer=optimizer, epochs=3)
    assert not fit.converged


@each_model()
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ " + "z + " * 30_000 + "z", "limit is 100,000"),
        ("y ~ " + "(" * 101 + "z" + ")" * 101, "limit is 100"),
        ("y ~ " + "*".join(f"I(z + {at})" for at in range(30)), "limit is 100,000"),
        ("y ~ __import__('os').getcwd()", "unknown function"),
        ("y ~ x + incme", "Did you mean 'income'"),
    ],
    ids=["long", "deep", "vast", "Python", "misspelt"],
)
def test_bad_formula(model, base, formula, message):
    with pytest.raises(md.MoindreError, match=message):
        model(base.assign(income=base.z), formula)
