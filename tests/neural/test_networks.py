"""Nets with hidden layers: their defaults, their results, and what they refuse."""

import pickle

import numpy as np
import pandas as pd
import pytest

import moindre as md
from moindre.solvers.neural import weight_decay
from moindre.solvers.neural.examples import Columns, Examples
from moindre.solvers.neural.network import Network
from moindre.solvers.neural.objective import Objective

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
IRIS = md.datasets.load("iris")
unconverged = pytest.mark.filterwarnings("ignore:The fit did not converge")


def curve(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, n_rows))
    truth = np.sin(2 * a) + a * b
    return pd.DataFrame({"a": 1e6 + 1e3 * a, "b": b / 1e4, "y": 500 + 100 * rng.normal(truth, 0.1)})


@pytest.mark.parametrize("hidden", [3, 6])
def test_xor_for_every_seed(hidden):
    assert all((md.neuralnet(*XOR, hidden, seed=seed).predict(type="class") == XOR[1]).all() for seed in range(20))


def test_setosa_with_softplus():
    fit = md.neuralnet('(Species == "setosa") ~ Petal.Length + Petal.Width', IRIS, (3, 2), activation="softplus")
    assert fit.glance().accuracy == 1
    assert [layer.shape for layer in fit.weights] == [(3, 3), (4, 2), (3, 1)]
    assert sum(text.get_text() == f"{fit.weights[2][0, 0]:.3g}" for text in fit.plot().axes[0].texts) >= 1


@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_defaults_reach_the_noise_on_raw_columns(n_rows):
    fit, test = md.neuralnet("y ~ .", curve(n_rows)), curve(2000, seed=1)
    assert fit.converged
    assert np.std(fit.predict(test) - test.y) < (12.5 if n_rows < 1000 else 10.7)
    assert ("val_loss" in fit.history) == (n_rows > 1000)


@unconverged
@pytest.mark.parametrize("optimizer", ["gd", "sgd", "adam", "rprop", "lbfgs"])
@pytest.mark.parametrize("activation", ["tanh", "relu", (np.sin, np.cos)])
def test_every_optimiser_learns_and_a_seed_fixes_it(optimizer, activation):
    fits = [
        md.neuralnet("Species ~ .", IRIS, 6, activation=activation, optimizer=optimizer, epochs=400, l2=1e-3, seed=seed)
        for seed in (1, 1, 2)
    ]
    assert fits[0].glance().accuracy > 0.95
    assert list(fits[0].history) == ["loss", "accuracy", "objective"]
    np.testing.assert_array_equal(fits[0].fitted, fits[1].fitted)
    assert not np.array_equal(fits[0].fitted, fits[2].fitted)


def test_weights_are_in_the_units_of_the_data():
    data = curve(100)
    fit = md.neuralnet("y ~ .", data, (4, 3))
    values = data[["a", "b"]].to_numpy()
    for layer in fit.weights:
        values = np.tanh(scores := layer[0] + values @ layer[1:])
    np.testing.assert_allclose(scores[:, 0], fit.fitted, rtol=1e-9)
    assert fit.tidy().estimate.tolist() == np.concatenate([layer.T.ravel() for layer in fit.weights]).tolist()


def test_the_output_layer_follows_the_response():
    counts = IRIS.assign(k=np.repeat([3, 5, 9], 50))
    assert md.neuralnet("k ~ Petal.Width", counts).classes == []
    assert set(md.neuralnet("k ~ Petal.Width", counts, task="classification").predict(type="class")) == {3, 5, 9}
    np.testing.assert_allclose(md.neuralnet("Species ~ .", IRIS, loss="squared").fitted.sum(axis=1), 1)
    both = md.neuralnet("cbind(Petal.Width, Petal.Length) ~ .", IRIS)
    assert (both.augment().resid.std() < [0.2, 0.3]).all()
    flags = md.neuralnet("cbind(a = Petal.Width > 1, b = Sepal.Width > 3) ~ Petal.Width + Sepal.Width", IRIS)
    assert (flags.predict(IRIS, "class") == (IRIS[["Petal.Width", "Sepal.Width"]] > [1, 3])).all(axis=None)


def test_a_weight_of_zero_drops_a_row():
    data, weights = curve(120), np.arange(120) < 100
    data.loc[100:, "y"] = 1e9
    np.testing.assert_allclose(
        md.neuralnet("y ~ .", data, weights=weights).fitted[:100], md.neuralnet("y ~ .", data[:100]).fitted
    )


@unconverged
def test_early_stopping_keeps_the_best_on_validation():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((160, 5))
    y = x[:, 0] + rng.logistic(size=160) > 0
    fit = md.neuralnet(x[:80], y[:80], 30, l2=0, early_stopping=True, validation=(x[80:], y[80:]))
    chances = np.where(y[80:], fit.predict(x[80:]), 1 - fit.predict(x[80:]))
    assert -np.log(chances).mean() == pytest.approx(fit.history.val_loss.min())
    assert fit.history.val_loss.iloc[-1] > fit.history.val_loss.min()
    assert np.trace(fit.confusion(x[80:], y[80:])) / 80 == pytest.approx(fit.glance().val_accuracy)


def test_the_limit_is_a_warning_and_divergence_an_error(base):
    with pytest.warns(md.FitWarning, match="did not converge in 3 epochs"):
        assert len(md.neuralnet("y ~ .", base, optimizer="adam", epochs=3).history) == 4
    for optimizer in ("gd", "sgd", "adam"):
        with pytest.raises(md.FitError, match=r"diverged at iteration \d+: learning_rate = 300 "):
            md.neuralnet("y ~ .", base, optimizer=optimizer, learning_rate=300, epochs=50)


@unconverged
def test_a_large_matrix_is_read_in_place_and_missing_rows_are_dropped():
    x = np.random.default_rng(0).random((3000, 200), np.float32)
    y, options = x[:, 0] > 0.5, {"hidden": 4, "epochs": 3}
    fit = md.neuralnet(x, y, **options)
    for same in (np.asfortranarray(x), pd.DataFrame(x), x.reshape(-1, 10, 20)):
        np.testing.assert_array_equal(md.neuralnet(same, y, **options).predict(same), fit.fitted)
    x[7, 3] = np.nan
    with pytest.raises(md.FitError, match="data have changed"):
        fit.augment()
    assert np.isnan(fit.predict(x)).nonzero()[0].tolist() == [7]
    assert "Dropped 1 of 3,000 rows; missing values: x4" in md.neuralnet(x, y, **options).notes[0]


def test_prediction_matches_names_and_survives_pickle():
    fit = md.neuralnet("Petal.Length ~ .", IRIS)
    copy = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(copy.predict(IRIS.iloc[:, ::-1]), fit.fitted)
    assert copy.summary() == fit.summary()
    assert fit.predict(IRIS[:0]).shape == (0,)
    with pytest.raises(md.DataError, match="level 'rose'"):
        fit.predict(IRIS.assign(Species="rose"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"hidden": (3, 0)}, "width in hidden"),
        ("y ~ x", {"hidden": (10**5, 10**5)}, "limit"),
        ("y ~ x", {"activation": "rleu"}, "relu"),
        ("y ~ x", {"activation": (np.tanh, lambda a: 1 - a * a)}, "derivative does not match"),
        ("y ~ x", {"loss": "cross_entropy"}, "between 0 and 1"),
        ("y ~ x", {"task": "classification"}, "fractions"),
        ("y ~ x", {"optimizer": "lbfgs", "learning_rate": 1}, "no learning_rate"),
        ("y ~ x", {"optimizer": "gd", "batch_size": 5}, "batch_size is for"),
        ("y ~ x", {"l2": -1}, "l2"),
        ("y ~ x", {"validation": 0.001}, "too few rows"),
        ("(y > 0) ~ x", {"validation": {"x": [1.0]}}, "no column 'y'"),
        ("y ~ x + offset(z)", {}, "no offset"),
        ("y ~ 1", {}, "no predictors"),
        ("y ~ I(0 * x)", {}, "Every predictor is constant"),
        ("(y > 99) ~ x", {}, "single class"),
        ("I(0 * y) ~ x", {}, "constant"),
        ("y ~ I(1 / (x > 0))", {}, "infinite in row"),
    ],
)
def test_refusals(formula, options, message, base):
    with pytest.raises(md.MoindreError, match=message):
        md.neuralnet(formula, base, **options)


def test_plots_show_the_fit_and_keep_text_as_text():
    data = IRIS.rename(columns={"Petal.Width": "$w$"})
    fit = md.neuralnet("Species ~ Petal.Length + `$w$`", data, 3, validation=0.2)
    assert fit.plot_boundary().axes[0].get_ylabel() == r"\$w\$"
    assert [text.get_text() for text in fit.plot_confusion().axes[0].texts] == list(
        map(str, fit.confusion().to_numpy().flat)
    )
    np.testing.assert_array_equal(fit.plot_history().axes[1].lines[1].get_ydata(), fit.history.val_accuracy)
    assert len(fit.plot_weights((1, 2)).axes) == 3
    with pytest.raises(md.FitError, match="exactly two"):
        md.neuralnet("Species ~ .", IRIS).plot_boundary()


@pytest.mark.parametrize(("n_rows", "shape"), [(10, np.square), (100, lambda x: np.sin(3 * np.pi * x))])
def test_the_penalty_search_is_not_stopped_by_a_flat_start(n_rows, shape):
    x = np.linspace(-1, 1, n_rows)
    assert md.neuralnet(x, shape(x)).glance().r_squared > 0.95


def test_parity():
    bits = np.arange(64)[:, None] >> np.arange(6) & 1
    assert md.neuralnet(bits, bits.sum(axis=1) % 2).glance().accuracy == 1


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "rprop", "learning_rate": 1000},
        {"learning_rate": 1e-7},
        {"optimizer": "adam", "standardize": False},
        {"hidden": 0, "optimizer": "adam", "standardize": False},
    ],
)
def test_a_stall_is_not_convergence(options):
    with pytest.warns(md.FitWarning, match="did not converge"):
        assert not md.neuralnet("prestige ~ education + income", md.datasets.load("prestige"), **options).converged


@unconverged
def test_the_default_rate_adapts_and_separation_is_found_under_any_optimiser():
    x = np.random.default_rng(0).standard_normal((300, 40))
    assert md.neuralnet(x, x[:, 0], 0, optimizer="sgd", batch_size=1, epochs=30).glance().r_squared > 0.99
    fit = md.neuralnet('(Species == "setosa") ~ Petal.Length', IRIS, 0, optimizer="rprop")
    assert "separable (by Petal.Length)" in fit.notes[-1]


def test_a_wide_net_is_the_same_within_the_span_of_its_rows():
    rng, network = np.random.default_rng(0), Network((30, 4, 1), "tanh", "identity", "squared")
    x, rows, start = rng.normal(3, 2, (8, 30)), np.arange(8), network.initial(rng)
    examples = Examples(x, x[:, :1].copy(), np.ones(8), rows, Columns.of(x, rows).scaling(True, True))
    narrow, rotated, (params,) = weight_decay._within_the_rows(network, examples, [start])
    assert narrow.sizes == (8, 4, 1)
    assert Objective(narrow, rotated).at(params).loss == pytest.approx(Objective(network, examples).at(start).loss)
