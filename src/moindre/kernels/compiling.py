"""The decorators for kernels."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compiles on first use, releases the GIL, and caches on disk wherever some directory is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A scalar function that becomes part of the loop which calls it, so that the loop can be vectorised."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compiled only into the kernels that call it, which is sooner done. Called from Python, it is plain Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, event: Any) -> None:
        is_ours = event.data["dispatcher"].py_func.__module__.startswith("moindre.")
        if is_ours and not self.announced and sys.stderr is not None and sys.stderr.isatty():
            self.announced = True
            print("Compiling for this machine. This takes a few seconds, once.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
