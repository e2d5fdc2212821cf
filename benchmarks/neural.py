"""neuralnet. The error is the mean squared error on held-out rows, or for images the share misclassified."""

import os
from functools import partial
from pathlib import Path

import numpy as np

import moindre as md
from benchmarks.harness import Contender, InR, Workload
from benchmarks.simulated import ridge_functions, squared_error

_RATE = 1e-3
_FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def _in_jax(x, y, test_x, error, sizes, activation, batch_size, epochs):
    from benchmarks.jax_peer import trainer

    fit, predict = trainer(sizes, activation, batch_size, epochs, _RATE)

    def predicted(params):
        scores = np.asarray(predict(params, test_x))
        return scores.argmax(axis=1) if sizes[-1] > 1 else scores

    return Contender(lambda: fit(x, y), lambda params: error(predicted(params)))


def _in_scikit_learn(x, y, test_x, error, sizes, activation, batch_size, epochs):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    net = (MLPClassifier if sizes[-1] > 1 else MLPRegressor)(
        hidden_layer_sizes=sizes[1:-1], activation=activation, batch_size=batch_size, max_iter=epochs, random_state=0
    )
    return Contender(lambda: net.fit(x, y), lambda fit: error(fit.predict(test_x)))


def _adam(goal, *setting):
    x, y, test_x, error, sizes, activation, batch_size, epochs = setting
    task, kind = ("classification", "class") if sizes[-1] > 1 else ("regression", "response")
    options = {"learning_rate": _RATE, "batch_size": batch_size, "epochs": epochs, "early_stopping": False}
    fit = partial(md.neuralnet, x, y, sizes[1:-1], activation=activation, task=task, optimizer="adam", **options)
    peers = {"JAX": partial(_in_jax, *setting), "scikit-learn": partial(_in_scikit_learn, *setting)}
    ours = Contender(fit, lambda model: error(model.predict(test_x, kind)))
    return Workload(f"{len(x):,} x {sizes[0]}", goal, ours, peers, input_bytes=x.nbytes * (x.nbytes > 1e8))


def small(activation, n_rows=2_000, hidden=(32, 16), batch_size=32, goal=2):
    (x, y), (test_x, test_y) = (
        (np.ascontiguousarray(each.drop(columns="y"), np.float32), each.y.to_numpy(np.float32))
        for each in ridge_functions(n_rows)
    )
    error = partial(squared_error, y=test_y)
    return _adam(goal, x, y, test_x, error, (10, *hidden, 1), activation, batch_size, 50)


def images():
    x, y, test_x, test_y = (
        md.read_idx(_FASHION / f"{part}-{kind}-ubyte.gz")
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    )
    x, test_x = (each.reshape(len(each), -1) / np.float32(255) for each in (x, test_x))
    return _adam(
        1.3, x, y.astype(np.int32), test_x, lambda found: np.mean(found != test_y), (784, 128, 10), "relu", 200, 3
    )


def resilient(n_rows, steps=300):
    """Both take the same number of steps. R gives no weights at its limit, and so has no error to show."""
    train, test = ridge_functions(n_rows)
    options = {"activation": "sigmoid", "optimizer": "rprop", "epochs": steps, "l2": 0, "restarts": 1}

    def error(model):
        assert len(model.history) == steps + 1
        return squared_error(model.predict(test), test.y)

    in_r = InR(f"suppressWarnings(neuralnet::neuralnet(y ~ ., train, 10, stepmax = {steps}))", "-1", "set.seed(1)")
    ours = Contender(partial(md.neuralnet, "y ~ .", train, 10, **options), error)
    return Workload(f"{n_rows:,} x 10", 10, ours, {"R": in_r}, {"train": train})


WORKLOADS = {
    "net-small": partial(small, "tanh"),
    "net-small-relu": partial(small, "relu"),
    "net-middling": partial(small, "relu", 20_000, (64, 64), 128, goal=None),
    "net-images": images,
    "net-rprop": partial(resilient, 2_000),
    "net-rprop-small": partial(resilient, 150),
}
