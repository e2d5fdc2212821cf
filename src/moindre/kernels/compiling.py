"""The decorators for kernels."""

import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so whatever goes wrong with its files, the kernel is compiled instead."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            # Unpickling damaged bytes can raise nearly anything. An empty index lets the new code be saved.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code can unpickle, and then crash the process. So it is stored with a checksum."""

    def save(self, key: Any, data: Any) -> None:
        pickled = dumps((key, data))
        super().save(key, (zlib.crc32(pickled), pickled))

    def load(self, key: Any) -> Any:
        if (stored := super().load(key)) is None:
            return None
        checksum, pickled = stored
        if zlib.crc32(pickled) != checksum:
            return None
        # A damaged index may point to the code for other types.
        own_key, data = pickle.loads(pickled)
        return data if own_key == key else None


def kernel(function: Function) -> Function:
    """Compiles on first use, releases the GIL, and caches on disk wherever some directory is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Numba raises an error if no directory is. It has no public way to choose a cache's class.
    with suppress(RuntimeError, OSError):
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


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
