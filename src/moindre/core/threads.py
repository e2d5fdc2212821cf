"""The one thread pool. BLAS is held to a single thread while it works."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_AHEAD = 2
_THREAD_NAME = "moindre-worker"


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)
        # Otherwise threadpoolctl, from 3.8, silently ignores every other thread's calls for OpenBLAS.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _Shared:
    """The pool, how many hold the BLAS limit, and the process-wide limits that the last one out restores."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(WORKERS, thread_name_prefix=_THREAD_NAME)
        self.lock = threading.Lock()
        self.holders = 0
        self.process_wide: dict[Any, int] = {}


_shared = _Shared()


def _restart_in_child() -> None:
    """A forked child inherits neither the pool's threads nor the fits that held the limit."""
    global _shared
    if _shared.holders:
        _set_blas_threads(_shared.process_wide)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """OpenBLAS has one limit for the process, and MKL one for each thread."""
    shared = _shared
    with shared.lock:
        found = {library: count for library in _blas_libraries() if (count := library.get_num_threads() or 1) > 1}
        # A library that an earlier holder's limit has not reached here is limited thread by thread.
        shared.process_wide = _without(shared.process_wide, found) if shared.holders else found
        shared.holders += 1
        _set_blas_threads(dict.fromkeys(found, 1))
    try:
        yield
    finally:
        with shared.lock:
            shared.holders -= 1
            _set_blas_threads(_without(found, shared.process_wide) if shared.holders else found | shared.process_wide)


def _without(counts: dict[Any, int], others: dict[Any, int]) -> dict[Any, int]:
    return {library: count for library, count in counts.items() if library not in others}


def n_threads() -> int:
    return WORKERS


def has_spare_cores() -> bool:
    return WORKERS > 1 and not threading.current_thread().name.startswith(_THREAD_NAME)


def map_reduce(
    work: Callable[[Item], Result], items: Sequence[Item], merge: Callable[[Result, Result], Result]
) -> Result:
    """Runs `work` on the pool, and merges its results in the order of `items`, so that timing never changes a sum."""
    if len(items) == 1 or not has_spare_cores():
        return reduce(merge, map(work, items))
    float_errors = np.geterr()

    def work_as_caller(item: Item) -> Result:
        with np.errstate(**float_errors), single_threaded_blas():
            return work(item)

    with single_threaded_blas():
        return reduce(merge, _in_order(work_as_caller, items, _AHEAD * WORKERS))


def _in_order(work: Callable[[Item], Result], items: Sequence[Item], ahead: int) -> Iterator[Result]:
    """Only so many results ever wait to be merged, however many the items."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_shared.pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
