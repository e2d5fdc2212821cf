"""BLAS is held to one thread wherever a fit starts, and its limits are left as they were found."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import add
from types import SimpleNamespace

import pytest

from moindre.core import threads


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
    monkeypatch.setattr(threads, "WORKERS", 2)

    def seen():
        before = limits()
        return threads.map_reduce(lambda _: [limits()], range(5), add), limits() == before

    with ThreadPoolExecutor(1) as other:
        assert seen() == other.submit(seen).result() == seen() == ([{1}] * 5, True)
