"""The one thread pool, and how many threads it may use. BLAS is held to a single thread while it works."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np

from moindre.core.errors import check_count
from moindre.core.pool import Pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# joblib's and Dask's worker processes are given their share of the cores through these too.
_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_BYTES_IN_FLIGHT = 256 * 2**20
_BLOCK_BYTES = 8 * 2**20  # a block of rows, and what is computed from it
_FEWEST_IN_FLIGHT, _FIRST_IN_FLIGHT = 2, 8
_AHEAD = 2
_THREAD_NAME = "moindre-worker"

_chosen: int | None = None


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _blas_counts() -> dict[Any, int]:
    """Of the libraries that report theirs."""
    return {library: count for library in _blas_libraries() if (count := library.get_num_threads())}


def _set_blas_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)
        # Otherwise threadpoolctl, from 3.8, silently ignores every other thread's calls for OpenBLAS.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _Shared:
    """The pool, how many hold the BLAS limit, and the process-wide limits that the last one out restores."""

    def __init__(self) -> None:
        self.pool = Pool(1, _THREAD_NAME)
        self.lock = threading.Lock()
        self.holders = 0
        self.process_wide: dict[Any, int] = {}
        self.host_limit: int | None = None  # the lowest that BLAS had before the first holder


_shared = _Shared()


def _restart_in_child() -> None:
    """A forked child inherits neither the pool's threads nor the fits that held the limit."""
    global _shared
    if _shared.holders:
        _set_blas_threads(_shared.process_wide)
    _shared = _Shared()
    _count_cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """OpenBLAS has one limit for the process, and MKL one for each thread."""
    shared = _shared
    with shared.lock:
        counts = _blas_counts()
        found = {library: count for library, count in counts.items() if count > 1}
        if not shared.holders:
            shared.host_limit = min(counts.values(), default=None)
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


def set_threads(n: int | None) -> None:
    """Makes every later fit in this process use at most `n` threads. None goes back to the default.

    The default is the fewest of: the cores that the process's affinity and container allow; `OMP_NUM_THREADS` and its
    kin, which joblib sets for its workers; and any limit that threadpoolctl has put on BLAS.
    """
    global _chosen
    if n is not None:
        check_count("The number of threads", n)
    _chosen = None if n is None else int(n)


def asked_threads() -> int:
    """The limit that the user or the host program has set. Unlike `n_threads`, it imports nothing."""
    if _chosen is not None:
        return _chosen
    # OpenMP takes a list, whose first entry is for the outermost loop.
    given = [os.environ.get(name, "").partition(",")[0].strip() for name in _LIMIT_VARIABLES]
    limits = [int(each) for each in given if each.isdecimal()]
    if "threadpoolctl" in sys.modules:
        with _shared.lock:
            limits += [_shared.host_limit or 0] if _shared.holders else _blas_counts().values()
    return min(filter(None, limits), default=sys.maxsize)


@cache
def _count_cores() -> int:
    try:
        from joblib import cpu_count
    except RuntimeError:
        # It cannot be imported once the main thread has ended.
        return 1
    return int(cpu_count())


def n_threads() -> int:
    limit = asked_threads()
    return limit if _chosen is not None or limit == 1 else min(limit, _count_cores())


def blas_within_limit() -> AbstractContextManager[None]:
    """For a whole fit. BLAS obeys the other limits by itself, but knows nothing of `set_threads`."""
    if _chosen is None or (not _shared.holders and max(_blas_counts().values(), default=1) <= _chosen):
        return nullcontext()
    return single_threaded_blas()


def _is_worker() -> bool:
    return threading.current_thread().name == _THREAD_NAME


def has_spare_cores() -> bool:
    return not _is_worker() and n_threads() > 1


def map_reduce(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    item_bytes: int = _BLOCK_BYTES,
) -> Result:
    """Runs `work` on the pool, and merges its results in the order of `items`, so that timing never changes a sum.

    `item_bytes` is about what `work` holds while it runs, beside its result.
    """
    if len(items) == 1 or _is_worker() or (size := n_threads()) == 1:
        return reduce(merge, map(work, items))
    float_errors = np.geterr()

    def work_as_caller(item: Item) -> Result:
        with np.errstate(**float_errors), single_threaded_blas():
            return work(item)

    if (pool := _shared.pool).size != size:
        pool = _shared.pool = Pool(size, _THREAD_NAME)
    with single_threaded_blas():
        return reduce(merge, _in_order(pool, work_as_caller, items, item_bytes))


def _in_order(pool: Pool, work: Callable[[Item], Result], items: Sequence[Item], item_bytes: int) -> Iterator[Result]:
    """Only so many bytes are at work or wait to be merged, however many the items and the threads."""

    def window(result_bytes: int) -> int:
        # A result has about as much again in temporaries.
        most = max(_BYTES_IN_FLIGHT // (item_bytes + 2 * result_bytes), _FEWEST_IN_FLIGHT)
        # An item that is only queued holds nothing, and one that is done only its result.
        return most if most < pool.size else min(_AHEAD * pool.size + 1, most + pool.size)

    pending: deque[Future[Result]] = deque()
    # A result's size is not known until the first is in.
    width = min(window(0), _FIRST_IN_FLIGHT)
    try:
        for item in items:
            while len(pending) >= width:
                result = pending.popleft().result()
                width = window(_bytes_in(result))
                yield result
            pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _bytes_in(summary: Any) -> int:
    """Of the arrays in it."""
    if isinstance(summary, tuple | list):
        return sum(map(_bytes_in, summary))
    return summary.nbytes if isinstance(summary, np.ndarray) else 0
