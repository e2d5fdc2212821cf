"""Writes a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from moindre.core.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Whatever was at `path` stays until the new file is complete."""
    given = Path(path).expanduser()
    target = Path(os.path.realpath(given))
    draft = target.with_name(f".{uuid.uuid4().hex}.part") if target.name else target
    try:
        if given.exists() and not given.is_file():
            # A pipe or a device cannot be replaced.
            with given.open("wb") as stream:
                yield stream
            return
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None
