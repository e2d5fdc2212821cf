"""Holds Arrow's own thread pool to our limit while we read, and then gives its host the pool back as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from moindre.core.threads import asked_threads

_lock = threading.RLock()  # a reader that was left unfinished may be collected while this is held
_found: list[int] = []  # the size that each reader met, so the first is the host's


@contextmanager
def limited_arrow_threads() -> Iterator[None]:
    with _lock:
        _found.append(pa.cpu_count())
        pa.set_cpu_count(min(_found[0], asked_threads()))
    try:
        yield
    finally:
        with _lock:
            size = _found.pop()
            if not _found:
                pa.set_cpu_count(size)
