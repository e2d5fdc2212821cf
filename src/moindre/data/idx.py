"""Reads the IDX files in which MNIST and its kin are distributed."""

import gzip
import math
import os
import zlib
from pathlib import Path

import numpy as np

from moindre.core.arrays import Array
from moindre.core.errors import DataError

MAX_BYTES = 16 * 2**30
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | os.PathLike[str]) -> Array:
    """The array in an IDX file, gzipped or not, in its own shape and type: MNIST's images are (60000, 28, 28) bytes."""
    file = Path(path).expanduser()
    try:
        with file.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            head = stream.read(4)
            if len(head) < 4 or any(head[:2]) or head[2] not in _TYPES or not 0 < head[3] <= 32:
                raise DataError(f"{file.name} is not an IDX file.")
            shape, dtype = [int.from_bytes(stream.read(4)) for _ in range(head[3])], np.dtype(_TYPES[head[2]])
            if (size := math.prod(shape) * dtype.itemsize) > MAX_BYTES:
                raise DataError(f"{file.name} says that it holds {size:,} bytes; the limit is {MAX_BYTES:,}.")
            values = np.empty(size, np.uint8)
            if stream.readinto(values.data) < size or stream.read(1) or not size:
                raise DataError(
                    f"{file.name} does not hold the {size:,} bytes that its header gives. It may be cut short."
                )
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {str(path)!r}: {getattr(error, 'strerror', None) or error}.") from None
    return values.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
