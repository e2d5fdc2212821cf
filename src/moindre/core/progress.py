"""A progress bar for long fits, which is also how Ctrl-C reaches the threads that work on them."""

import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 1.0


class Progress:
    """Shown on a terminal or in a notebook, once the work has taken a second. Any thread may advance it."""

    def __init__(self, description: str, total: float, waited: float = 0.0) -> None:
        """`waited` is how long the work before this has taken."""
        self._description, self._total, self._done = description, total, 0.0
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show_at = time.monotonic() + _QUIET_SECONDS - waited if is_watched else None
        self._lock, self._is_over = threading.Lock(), False
        self._bar: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A solver's pass may be sent to Dask's workers with the solver, and a lock cannot go along."""
        return Progress, (self._description, self._total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_over = True
            if self._bar is not None:
                self._bar.close()

    def advance(self, amount: float) -> None:
        """Raises in a worker whose caller has left, by an interrupt or an error, so that the worker stops too."""
        if self._is_over:
            raise InterruptedError
        if self._show_at is None:
            return
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(min(self._done, self._total) - self._bar.n)
            elif not self._is_over and time.monotonic() > self._show_at:
                from tqdm import tqdm

                layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
                self._bar = tqdm(desc=self._description, total=self._total, leave=False, bar_format=layout)
