"""Keeps parsed columns on disk, in a file that has no name, so that nothing stays behind however the process ends."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

import pyarrow as pa

from moindre.core.errors import DataError


class Spill:
    """It lasts as long as any function that `keep` gave."""

    def __init__(self) -> None:
        with _writing():
            self._file = tempfile.TemporaryFile(prefix="moindre-")  # noqa: SIM115
        weakref.finalize(self, _close, self._file)

    def keep(self, table: Any) -> Callable[[], Any]:
        """Gives a function that maps the table back into memory, from any thread."""
        with _writing():
            # A map can only begin at the start of a page.
            self._file.write(bytes(-self._file.tell() % mmap.ALLOCATIONGRANULARITY))
            start = self._file.tell()
            with pa.ipc.new_stream(self._file, table.schema) as writer:
                writer.write_table(table.combine_chunks())
            self._file.flush()
        return partial(self._mapped, start, self._file.tell() - start)

    def _mapped(self, start: int, length: int) -> Any:
        mapped = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_READ, offset=start)
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot keep the columns of a large file in a temporary one: {error}. Set TMPDIR.") from None


def _close(file: IO[bytes]) -> None:
    # A full disk, which `keep` has reported, would fail the last flush too.
    with suppress(OSError):
        file.close()
