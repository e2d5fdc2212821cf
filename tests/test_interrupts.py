"""Long fits do their work in short calls, so that Ctrl-C stops them, and their other threads stop too."""

import threading

import numpy as np
import pytest

import moindre as md
from moindre.core.progress import Progress
from moindre.kernels import network, perceptron
from moindre.solvers import pursuit
from moindre.solvers.neural import minibatch, objective
from moindre.solvers.penalised import small

pytestmark = pytest.mark.filterwarnings("ignore::moindre.FitWarning")
X = np.random.default_rng(0).standard_normal((6400, 12))
Y = np.sin(X[:, 0] + X[:, 1]) + X[:, 2]
TEAM = {"hidden": 256, "batch_size": 128, "epochs": 2, "early_stopping": False}  # large enough for a second thread


@pytest.fixture
def two_threads():
    md.set_threads(2)
    yield
    md.set_threads(None)


def watch(monkeypatch, module, name, before):
    """Calls `before` ahead of each call to a function."""
    function = getattr(module, name)

    def watched(*arguments):
        before()
        return function(*arguments)

    monkeypatch.setattr(module, name, watched)


def test_short_calls_train_the_same_net(two_threads, monkeypatch):
    whole, calls = md.neuralnet(X, Y, **TEAM), []
    monkeypatch.setattr(minibatch, "_PRODUCTS_PER_CALL", 1)
    watch(monkeypatch, network, "compiled_descend", lambda: calls.append(1))
    np.testing.assert_array_equal(md.neuralnet(X, Y, **TEAM).fitted, whole.fitted)
    assert len(calls) >= 2 * 2 * len(Y) / 128


def test_an_interrupt_stops_the_partner_within_its_epoch(two_threads, monkeypatch):
    calls_of_partner, is_released, caller = [], threading.Event(), threading.current_thread()

    def before():
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        calls_of_partner.append(is_released.wait(60))

    release = minibatch._Team.release
    monkeypatch.setattr(minibatch._Team, "release", lambda team: (release(team), is_released.set()))
    monkeypatch.setattr(minibatch, "_PRODUCTS_PER_CALL", 1)
    watch(monkeypatch, network, "compiled_descend", before)
    with pytest.raises(KeyboardInterrupt):
        md.neuralnet(X, Y, **TEAM)
    assert len(calls_of_partner) <= 1


def test_an_interrupt_stops_the_shares_of_a_full_batch(two_threads, monkeypatch):
    shares = []

    def interrupted(work, items, merge, *_, **__):
        shares.append(lambda: work(items[0]))
        raise KeyboardInterrupt

    monkeypatch.setattr(objective, "map_reduce", interrupted)
    with pytest.raises(KeyboardInterrupt):
        md.neuralnet(X, Y, 256, optimizer="lbfgs", l2=0)
    with pytest.raises(InterruptedError):
        shares[0]()


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_a_net_obeys_a_limit_of_one_thread(optimizer, monkeypatch):
    threads = set()
    for name in ("compiled_descend", "compiled_propagate"):
        watch(monkeypatch, network, name, lambda: threads.add(threading.current_thread()))
    md.set_threads(1)
    try:
        md.neuralnet(X, Y, optimizer=optimizer, **TEAM | {"batch_size": 128 if optimizer == "adam" else None})
    finally:
        md.set_threads(None)
    assert threads == {threading.current_thread()}


def test_short_calls_train_the_same_perceptron(monkeypatch):
    whole = md.perceptron(X[:300], Y[:300] > 0, epochs=3)
    monkeypatch.setattr(perceptron, "_NUMBERS_PER_CALL", 0)
    monkeypatch.setattr(perceptron, "visit", perceptron.visit.py_func)
    split = md.perceptron(X[:300], Y[:300] > 0, epochs=3)
    np.testing.assert_allclose(split.weights, whole.weights)
    assert split.history.row.equals(whole.history.row)


def test_short_calls_pursue_as_well(monkeypatch):
    whole = md.ppr(X, Y)
    monkeypatch.setattr(pursuit, "_WORK_PER_CALL", 0)
    assert md.ppr(X, Y).glance().r_squared == pytest.approx(whole.glance().r_squared, abs=1e-3)


@pytest.mark.parametrize(
    "fit",
    [lambda: md.ppr(X, Y, 2), lambda: md.glmnet(X, Y > 0, "binomial", alpha=0, lambda_=1e-3)],
    ids=["ppr", "path"],
)
def test_a_worker_hears_within_a_term_or_a_lambda_that_its_caller_has_left(fit, monkeypatch):
    amounts = []
    monkeypatch.setattr(small, "_MOST_ROWS", 0)
    monkeypatch.setattr(Progress, "advance", lambda _, amount: amounts.append(amount))
    fit()
    assert amounts.count(0) > np.count_nonzero(amounts)
