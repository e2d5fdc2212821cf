"""One neuron: gradient descent, a net without hidden layers, and the perceptron."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

import moindre as md

LINE = {"x": np.arange(10.0), "y": 2 * np.arange(10.0) + 3}
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


@pytest.fixture
def clouds():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(-2, 1, 100), rng.normal(2, 1, 100)])
    return pd.DataFrame({"x": x / np.abs(x).max(), "y": np.repeat([0, 1], 100)})


def test_twenty_steps_toward_a_line():
    with pytest.warns(md.FitWarning, match="did not converge in 20 iterations"):
        fit = md.gradient_descent("y ~ x", LINE, step=0.001, iterations=20)
    assert (len(fit.history), list(fit.history), fit.converged) == (21, ["loss"], False)
    np.testing.assert_allclose(fit.history.loss[:3], [885, 448.280062, 229.449595], atol=1e-6)
    np.testing.assert_allclose(fit.coef, [0.528816, 2.391622], atol=1e-6)


def test_the_largest_stable_step():
    assert md.gradient_descent("y ~ x", LINE, step=0.00684, iterations=50_000).converged
    with pytest.raises(md.FitError, match="diverged at iteration 1: step = 0.00685 .* below 0.006845"):
        md.gradient_descent("y ~ x", LINE, step=0.00685, iterations=5)


@pytest.mark.filterwarnings("ignore:The fit did not converge")
@pytest.mark.parametrize("activation", ["identity", "tanh", "relu", "softplus", np.sinh])
def test_the_default_step_never_raises_the_loss(activation, base):
    losses = md.gradient_descent("y ~ I(30 * x) + z", base, activation, iterations=200).history.loss
    assert (np.diff(losses) <= 1e-12 * losses[0]).all()
    assert losses.iloc[-1] < 0.9 * losses[0]


def test_a_far_off_column_is_not_mistaken_for_convergence(base):
    with pytest.warns(md.FitWarning, match="scale"):
        assert not md.gradient_descent("y ~ I(x + 1e9)", base).converged


def test_a_sigmoid_neuron_on_two_clouds(clouds):
    with pytest.warns(md.FitWarning):
        history = md.gradient_descent("y ~ x", clouds, "sigmoid", step=0.1, iterations=20).history
    assert history.loss[0] == 25
    assert history.loss[20] == pytest.approx(3.6, abs=0.6)
    assert history.accuracy[20] == pytest.approx(0.977, abs=0.02)


def test_cross_entropy_converges_to_glm(base):
    formula, weights = "(y > 1) ~ x", np.arange(50) % 3
    fit = md.gradient_descent(formula, base, "sigmoid", "cross_entropy", iterations=20_000, weights=weights)
    exact = md.glm(formula, base, "binomial", weights=weights)
    np.testing.assert_allclose(fit.coef, exact.coef, rtol=1e-5)
    assert 2 * fit.history.loss.iloc[-1] == pytest.approx(exact.glance().deviance)
    np.testing.assert_allclose(*(each.glance()[["deviance", "null_deviance"]] for each in (fit, exact)))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("prestige", "prestige ~ education + income + women"),
        ("prestige", "prestige ~ log(income) * type - 1"),
        ("prestige", "prestige ~ I(income + 1e9) + I(women * 1e150) + I(census * 1e-170)"),
        ("longley", "Employed ~ Year + I(Year^2) + I(Year^3)"),
        ("longley", "Employed ~ ."),
        ("economics", "unemploy ~ ."),
    ],
)
@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.filterwarnings("ignore:Nearly collinear")
def test_no_hidden_layer_gives_lm(name, formula, seed):
    data = md.datasets.load(name)
    fit, exact = md.neuralnet(formula, data, hidden=0, seed=seed), md.lm(formula, data)
    pd.testing.assert_series_equal(fit.coef, exact.coef, rtol=1e-7, atol=0)
    assert fit.glance().r_squared == pytest.approx(1 - exact.glance().deviance / fit.glance().null_deviance)


def test_two_points_give_their_line():
    np.testing.assert_allclose(md.neuralnet([-1, 1], [-1, 1], hidden=0).coef, [0, 1], atol=1e-10)


@pytest.mark.parametrize("seed", range(25))
def test_no_hidden_layer_gives_glm_unless_that_has_no_answer(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([25, 60, 2000]))
    data = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.lognormal(size=n_rows)})
    data["g"] = rng.choice(list("uvw"), n_rows, p=[0.6, 0.4 - 4 / n_rows, 4 / n_rows])
    data["y"] = rng.choice([1, 6]) * data.a + rng.logistic(size=n_rows) > 0
    fit = md.neuralnet("y ~ .", data, hidden=0)
    with warnings.catch_warnings(action="ignore", category=md.FitWarning):
        exact = md.glm("y ~ .", data, "binomial")
    is_separated = any("separation" in note for note in exact.notes)
    assert any("separable (by" in note for note in fit.notes) == is_separated
    if not is_separated:
        np.testing.assert_allclose(fit.coef, exact.coef, rtol=1e-5, atol=1e-6)


def test_ambiguous_columns_get_a_small_penalty(base):
    fit = md.neuralnet("y ~ x + z + I(x + z)", base, hidden=0)
    assert "collinear columns (I(x + z)), so a small L2 penalty" in fit.notes[0]
    np.testing.assert_allclose(fit.fitted, md.lm("y ~ x + z", base).fitted, atol=5e-3)
    wide = np.random.default_rng(0).standard_normal((10, 40))
    assert "more columns than rows" in md.neuralnet(wide, wide[:, 0], hidden=0).notes[0]


def test_the_perceptron_learns_a_pattern():
    fit = md.perceptron([[1, 0, 0, 1], [1, 1, 1, 1], [1, 0, 0, 1]], [1, 0, 1], threshold=2)
    assert fit.history.iloc[:, 3:].to_numpy().tolist() == [[1, 0, 0, 1, 1], [0, -1, -1, 0, 2], [1, -1, -1, 1, 1]]
    assert (fit.weights.tolist(), fit.threshold, fit.converged, fit.separable) == ([1, -1, -1, 1], 1, True, True)
    patterns = np.array(list(itertools.product([0, 1], repeat=4)))
    assert fit.predict(patterns).tolist() == [float(at == 0b1001) for at in range(16)]


def test_the_perceptron_knows_that_xor_is_hopeless():
    with pytest.warns(md.FitWarning, match="No hyperplane separates"):
        fit = md.perceptron(*XOR)
    assert (fit.converged, fit.separable) == (False, False)
    assert fit.glance().epochs < 100


def test_the_perceptron_keeps_the_best_weights_of_its_trace():
    x = np.random.default_rng(0).integers(-9, 10, (80, 3))
    y = np.where(x @ [1, -2, 1] + np.random.default_rng(1).normal(0, 5, 80) > 0, "yes", "no")
    with pytest.warns(md.FitWarning, match="best weights"):
        fit = md.perceptron(x, y)
    trace = fit.history
    right = (x @ trace[["x1", "x2", "x3"]].to_numpy().T > trace.threshold.to_numpy()) == (y == "yes")[:, None]
    assert np.mean(fit.predict(x, "class") == y) == right.mean(axis=0).max()


@pytest.mark.parametrize("flipped", [False, True])
def test_separability_of_many_rows(flipped):
    x = np.random.default_rng(0).standard_normal((20_000, 3))
    y = x @ [1, 2, 3] > 0.5
    y[12_345] ^= flipped
    with pytest.warns(md.FitWarning, match="not linearly separable" if flipped else "are linearly separable"):
        assert md.perceptron(x, y, epochs=2).separable is not flipped
