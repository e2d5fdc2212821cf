"""Threads that work through a queue.

The standard library's pool refuses work once the main thread has ended, although another thread may still be fitting.
"""

import atexit
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")
_Task = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class Pool:
    """A thread starts only when none is idle, since each keeps some of the memory that it frees."""

    def __init__(self, size: int, name: str) -> None:
        self.size = size
        self._name = name
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._idle = threading.Semaphore(0)
        # Its threads end when it is collected.
        weakref.finalize(self, self._tasks.put, None)
        _pools.add(self)

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        self._tasks.put((future, work, arguments))
        with self._lock:
            if len(self._threads) < self.size and not self._idle.acquire(blocking=False):
                thread = threading.Thread(target=_serve, args=(self._tasks, self._idle), name=self._name, daemon=True)
                thread.start()
                self._threads.append(thread)
        return future

    def shutdown(self) -> None:
        """Waits for the tasks that were given."""
        self._tasks.put(None)
        for thread in self._threads:
            thread.join()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


@atexit.register
def _shut_all_down() -> None:
    """A thread that is inside a library's native code may crash an interpreter that is closing."""
    for pool in list(_pools):
        pool.shutdown()


def _serve(tasks: SimpleQueue[_Task | None], idle: threading.Semaphore) -> None:
    while (task := tasks.get()) is not None:
        _run(task, idle)
        # An idle thread must not keep its last rows alive.
        del task
    tasks.put(None)  # for the next thread


def _run(task: _Task, idle: threading.Semaphore) -> None:
    """The thread counts as idle before the result is out, so that the next task does not start another."""
    future, work, arguments = task
    if not future.set_running_or_notify_cancel():
        idle.release()
        return
    try:
        result = work(*arguments)
    except BaseException as error:
        idle.release()
        future.set_exception(error)
    else:
        idle.release()
        future.set_result(result)
