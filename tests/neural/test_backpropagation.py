"""The engine against numerical derivatives, and the optimisers against their published rules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special

import moindre as md
from moindre.kernels import network as kernels
from moindre.solvers.neural import minibatch
from moindre.solvers.neural.examples import Examples
from moindre.solvers.neural.network import ACTIVATIONS, Network, activation_named
from moindre.solvers.neural.objective import Objective

pytestmark = pytest.mark.filterwarnings("ignore:The fit did not converge")

FUNCTIONS = {
    "identity": lambda z: z,
    "sigmoid": special.expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "softplus": lambda z: np.logaddexp(0, z),
    "own": np.sin,
    "softmax": lambda z: special.softmax(z, axis=1),
}
OUTPUTS = [
    *((output, "squared") for output in ("identity", "sigmoid", "softmax", "tanh")),
    *((output, "cross_entropy") for output in ("sigmoid", "softmax")),
]


def problem(activation, output, loss, hidden=(4, 3)):
    rng, own = np.random.default_rng(0), activation_named((np.sin, np.cos))[1] if activation == "own" else None
    network = Network((5, *hidden, 3), activation, output, loss, own)
    y = rng.integers(3, size=(37, 1)) * 1.0 if output == "softmax" else rng.random((37, 3))
    scaling = np.array([np.zeros(6), np.ones(6)])
    examples = Examples(rng.standard_normal((37, 5)), y, rng.random(37), np.arange(37), scaling)
    return network, examples, rng.standard_normal(network.n_params)


def plain_loss(network, examples, params):
    values, layers = examples.x, network.layers(params)
    for layer in layers:
        values = FUNCTIONS[network.output if layer is layers[-1] else network.activation](
            values @ layer[:, 1:].T + layer[:, 0]
        )
    y = examples.y == np.arange(3) if network.output == "softmax" else examples.y
    terms = (values - y) ** 2 / 2 if network.loss == "squared" else -special.xlogy(y, values)
    if (network.output, network.loss) == ("sigmoid", "cross_entropy"):
        terms -= (1 - y) * np.log1p(-values)
    return np.mean(examples.weights * terms.sum(axis=1))


@pytest.mark.parametrize("activation", [*ACTIVATIONS, "own"])
@pytest.mark.parametrize(("output", "loss"), OUTPUTS)
@pytest.mark.parametrize("hidden", [(), (4, 3)])
def test_loss_and_gradient(activation, output, loss, hidden):
    network, examples, params = problem(activation, output, loss, hidden)
    params /= 2
    objective = Objective(network, examples, l2=0.1)
    value = objective.at(params)
    assert value.loss == pytest.approx(plain_loss(network, examples, params), rel=1e-11)
    steps = 1e-6 * np.eye(len(params))
    numerical = [
        (objective.at(params + step).objective - objective.at(params - step).objective) / 2e-6 for step in steps
    ]
    np.testing.assert_allclose(value.gradient, numerical, atol=2e-8)
    single = Objective(network, examples, 0.1, np.float32).at(params)
    np.testing.assert_allclose(single.gradient, value.gradient, atol=2e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-6)])
def test_activations_hold_far_out(name, dtype, tolerance):
    z = np.concatenate([np.linspace(-40, 40, 8001), [-1e30, -800, 800, 1e30, np.nan]]).astype(dtype)
    values = z.copy()
    kernels.activate(ACTIVATIONS.index(name), values, np.empty_like(z))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(values, FUNCTIONS[name](z.astype(float)), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_cross_entropy_grows_in_line_with_huge_scores(output):
    network, examples, params = problem("tanh", output, "cross_entropy", ())
    small, large = (Objective(network, examples).at(params * size) for size in (1e6, 2e6))
    assert large.loss == pytest.approx(2 * small.loss)
    assert np.isfinite(large.gradient).all()


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_whole_batches_follow_the_published_rule(optimizer, base):
    x, y = np.column_stack([np.ones(50), base.x, base.z]), base.y.to_numpy()
    w, first, second = np.zeros((3, 3))
    for step in range(1, 10):
        gradient = x.T @ (x @ w - y) / 50 + 0.1 * w * [0, 1, 1]
        if optimizer == "sgd":
            first = 0.9 * first + gradient
            w = w - 0.01 * first
        else:
            first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
            w = w - 0.01 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.999**step))
    options = {"learning_rate": 0.01, "batch_size": 50, "epochs": 9, "l2": 0.1, "standardize": False}
    np.testing.assert_allclose(md.neuralnet("y ~ x + z", base, 0, optimizer=optimizer, **options).coef, w, rtol=1e-4)


def shared_fit():
    x = np.random.default_rng(0).standard_normal((513, 60))
    return md.neuralnet(x, x[:, 0] * x[:, 1], 64, optimizer="adam", batch_size=128, epochs=5).predict(x)


def test_two_threads_take_the_steps_of_one(monkeypatch):
    monkeypatch.setattr(minibatch, "has_spare_cores", lambda: True)
    together = shared_fit()
    with ThreadPoolExecutor(4) as pool:
        for crowded in pool.map(lambda _: shared_fit(), range(4)):
            np.testing.assert_array_equal(crowded, together)
    monkeypatch.setattr(minibatch, "has_spare_cores", lambda: False)
    np.testing.assert_allclose(shared_fit(), together, atol=1e-4)
