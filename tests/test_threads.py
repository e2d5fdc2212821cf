"""The pool obeys every limit. BLAS is held to one thread, and its limits are left as they were found."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import add
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import moindre as md
from moindre.core import threads
from moindre.core.pool import Pool


class Blas:
    def __init__(self, state):
        self.state = state

    def get_num_threads(self):
        return getattr(self.state, "count", 4)

    def set_num_threads(self, count):
        self.state.count = count


@pytest.fixture(params=["installed", "for the process", "for each thread"])
def limits(request, monkeypatch):
    """Call it for the limits that the calling thread sees, which start above one."""
    if request.param != "installed":
        library = Blas(threading.local() if request.param == "for each thread" else SimpleNamespace())
        monkeypatch.setattr(threads, "_blas_libraries", lambda: [library])
    before = {library: library.get_num_threads() for library in threads._blas_libraries()}
    threads._set_blas_threads(dict.fromkeys(before, 4))
    yield lambda: {library.get_num_threads() for library in before}
    threads._set_blas_threads(before)


@pytest.mark.parametrize("first_out", [0, 1])
def test_holders_that_overlap(limits, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        callers = [(one, ExitStack()), (two, ExitStack())]
        before = [thread.submit(limits).result() for thread, _ in callers]
        for thread, stack in callers:
            thread.submit(stack.enter_context, threads.single_threaded_blas()).result()
        for thread, stack in callers[first_out], callers[1 - first_out]:
            assert thread.submit(limits).result() == {1}
            thread.submit(stack.close).result()
        assert [thread.submit(limits).result() for thread, _ in callers] == before


def test_the_pool_is_limited_whichever_thread_calls(limits, monkeypatch):
    monkeypatch.setattr(threads, "_chosen", 2)

    def seen():
        before = limits()
        return threads.map_reduce(lambda _: [limits()], range(5), add), limits() == before

    with ThreadPoolExecutor(1) as other:
        assert seen() == other.submit(seen).result() == seen() == ([{1}] * 5, True)


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr(threads, "_count_cores", lambda: 16)
    library = Blas(SimpleNamespace(count=12))
    monkeypatch.setattr(threads, "_blas_libraries", lambda: [library])
    monkeypatch.setattr(threads, "_chosen", None)
    for name in threads._LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("many_cores")
def test_the_lowest_limit_holds_unless_one_is_chosen(monkeypatch):
    assert threads.n_threads() == 12
    with threads.single_threaded_blas():
        assert threads.n_threads() == 12
    for name, value, expected in [("MKL_NUM_THREADS", "many", 12), ("OMP_NUM_THREADS", "3,2", 3)]:
        monkeypatch.setenv(name, value)
        assert threads.n_threads() == expected
    md.set_threads(20)
    assert threads.n_threads() == 20
    md.set_threads(None)
    assert threads.n_threads() == 3
    for wrong in (0, -1, 1.5, "2"):
        with pytest.raises(md.OptionError, match="number of threads"):
            md.set_threads(wrong)


def test_threadpoolctl_and_joblib_limit_the_pool():
    with threadpool_limits(1):
        assert threads.n_threads() == 1
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(threads.n_threads)()]) == [1]


@pytest.mark.usefixtures("many_cores")
def test_a_chosen_limit_holds_blas_during_a_fit():
    md.set_threads(2)
    with threads.blas_within_limit():
        assert set(threads._blas_counts().values()) == {1}
    assert set(threads._blas_counts().values()) == {12}


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize(("item_bytes", "result_bytes"), [(2**26, 0), (1, 2**25 - 1)])
def test_what_is_in_flight_is_bounded_by_bytes(item_bytes, result_bytes, monkeypatch):
    md.set_threads(64)
    submit, given, in_flight = Pool.submit, [], []
    monkeypatch.setattr(Pool, "submit", lambda *arguments: given.append(None) or submit(*arguments))

    def merge(first, second):
        in_flight.append(len(given) - len(in_flight) - 1)
        return first

    threads.map_reduce(lambda _: np.broadcast_to(np.uint8(0), result_bytes), range(100), merge, item_bytes)
    assert max(in_flight[10:]) == 4


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize(
    "fitter",
    [
        md.lm,
        lambda x, y: md.glm(x, y > 0, "binomial"),
        lambda x, y: md.gam(x, y),
        lambda x, y: md.cv_glmnet(x, y, nfolds=3, nlambda=5),
    ],
)
def test_results_do_not_depend_on_the_number_of_threads(fitter):
    x = np.random.default_rng(0).normal(size=(100_000, 4))
    predictions = []
    for count in (1, 7):
        md.set_threads(count)
        predictions.append(fitter(x[:, :3], np.sin(x[:, 0]) + x[:, 3]).predict(x[:20, :3]))
    np.testing.assert_allclose(*predictions, rtol=1e-9)


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert not done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("before", ["", "md.set_threads(2); fit()"])
def test_a_fit_outlives_the_main_thread(before):
    code = f"""if True:
        import threading, numpy as np, moindre as md
        x = np.random.default_rng(0).normal(size=(100_000, 3))
        def fit():
            return md.lm(x[:, 1:], x[:, 0]).glance().nobs
        {before}
        threading.Thread(target=lambda: threading.main_thread().join() or print(fit())).start()"""
    assert run(code) == ["100000.0"]


def test_a_small_fit_does_not_count_the_cores():
    code = "import sys, moindre as md; md.lm([1, 2, 4], [1, 3, 4]); print('joblib' in sys.modules)"
    assert run(code) == ["False"]
